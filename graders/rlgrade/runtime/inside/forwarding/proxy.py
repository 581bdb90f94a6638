"""A student's world or container, as the solution's code sees it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

Use = Callable[..., Any]  # use(method, *args, **kwargs), in the other kernel


class Proxy:
    stays_remote = True  # for `fingerprint`

    def __init__(self, use: Use) -> None:
        vars(self)["_use"] = use

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._use("getattr", name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._use("setattr", name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._use("call", *args, **kwargs)


class Container(Proxy):
    def __getitem__(self, key: Any) -> Any:
        return list(self)[key] if isinstance(key, slice) else self._use("getitem", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._use("setitem", key, value)

    def __delitem__(self, key: Any) -> None:
        self._use("delitem", key)

    def __contains__(self, item: Any) -> bool:
        return bool(self._use("contains", item))

    def __len__(self) -> int:
        return int(self._use("len"))

    def __iter__(self) -> Iterator[Any]:
        yield from self._use("tuple")

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return np.array(list(self), dtype)


Sequence.register(Container)  # for `random.sample`
