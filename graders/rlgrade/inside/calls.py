"""What the grader's expressions use to call a student's function."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from rlgrade.inside.scope import GRADER_CODE, compiled, like
from rlgrade.inside.values import encode


def watched(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, list[int]]:
    """Return the result, and the positions of the arguments that the call changed."""
    given = [*args, *kwargs.values()]
    before = {i: encode(a) for i, a in enumerate(given) if isinstance(a, np.ndarray | list | dict)}
    result = function(*args, **kwargs)
    return result, [i for i, data in before.items() if encode(given[i]) != data]


def already(nb: ModuleType, name: str, value: Any) -> bool:
    """Whether editing the name to this value would change nothing."""
    theirs = getattr(nb, name, None)
    return not callable(value) and encode(theirs) == encode(like(theirs, value))


def borrowed(nb: ModuleType, source: str, name: str) -> Callable[..., Any]:
    """Return a function from `source` that reads the notebook's given names as its globals."""

    class Globals(dict[str, Any]):
        def __missing__(self, key: str) -> Any:
            return vars(nb)[key]

    @cache
    def defined() -> Any:  # not before the given names are set, since defaults may use them
        namespace = Globals(__name__="__main__")
        exec(compiled(source, GRADER_CODE, 1), namespace)
        return namespace[name]

    return lambda *args, **kwargs: defined()(*args, **kwargs)
