"""Load heavy libraries before any student's time runs, and patch those that may come later."""

import gc
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

_tried: set[str] = set()


def warm(modules: Iterable[str]) -> None:
    for name in modules:
        if name not in _tried:
            _tried.add(name)
            with suppress(Exception):  # the notebook's own import will fail too, and say why
                FIRST_USES.get(name, id)(import_module(name))
    gc.freeze()  # or a kernel's first collection would copy every page


def _draw(pyplot: Any) -> None:
    pyplot.close(pyplot.subplots()[0])
    # Like a notebook, start a new figure after each one that is shown.
    pyplot.show = lambda *_, close=pyplot.close, **__: close("all")
    # There is no screen for another backend, or for the frames of an animation.
    for module, name in (pyplot.matplotlib, "use"), (pyplot, "switch_backend"), (pyplot, "pause"):
        setattr(module, name, lambda *_, **__: None)


def _train(torch: Any) -> None:
    """The first optimiser imports as much again as `torch` itself."""
    layer = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(layer.parameters())
    policy = torch.distributions.Categorical(logits=layer(torch.ones(1, 2)))
    policy.log_prob(policy.sample()).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


FIRST_USES: dict[str, Callable[[Any], object]] = {"matplotlib.pyplot": _draw, "torch": _train}


def once_imported(package: str, patch: Callable[[Any], None]) -> None:
    """Call `patch` with the package as soon as anybody has imported it."""

    class Finder:
        def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
            spec: Any = name == package and PathFinder.find_spec(name, path)
            if not (spec and spec.loader):
                return None
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                patch(module)

            spec.loader.exec_module = load_and_patch
            return spec

    sys.meta_path.insert(0, Finder())


def for_each_subclass(base: Any, patch: Callable[[Any], None]) -> None:
    """Call `patch` with every subclass that there is, and with each new one as it is made."""
    found, new = set[Any](), {base}
    while new := {heir for cls in new for heir in cls.__subclasses__()} - found:
        found |= new
    for cls in found:
        patch(cls)
    earlier = vars(base).get("__init_subclass__")

    def patch_new(cls: Any, /, **kwargs: Any) -> None:
        (earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__)(**kwargs)
        patch(cls)

    base.__init_subclass__ = classmethod(patch_new)
