"""Modules that are not installed, and that have no bearing on any mark."""

import ast
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from rlgrade.runtime.recipes import describing

# They only show, film, log or upload.
FOR_SHOW = """seaborn plotly bokeh altair graphviz pydot ipywidgets ipympl livelossplot termcolor
    colorama imageio imageio_ffmpeg moviepy mediapy pyvirtualdisplay pyglet pygame wandb
    tensorboard tensorboardX huggingface_hub huggingface_sb3 torchinfo torchsummary torchviz
    tabulate prettytable celluloid JSAnimation mlflow comet_ml"""
TENSORBOARD = "torch.utils.tensorboard"  # which comes with torch, but needs the package


class Inert(ModuleType):
    """Accepts whatever is done with it, and does nothing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_decorating = len(args) == 1 and isinstance(args[0], FunctionType)
        return args[0] if is_decorating else self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __mro_entries__(self, bases: object) -> tuple[()]:
        return ()

    def _itself(self, *_: object) -> "Inert":
        return self

    def _nothing(self, *_: object) -> None:
        pass

    __enter__ = __getitem__ = __add__ = __radd__ = _itself
    __exit__ = __setitem__ = _nothing


INERT = Inert("pyglet")  # in place of a drawing or a progress bar. It is found again by its name


class InertFinder:
    """For `sys.meta_path`. A library that looks for one of these still finds it missing."""

    def __init__(self, is_submitted: Callable[[str], bool]) -> None:
        self.is_submitted = is_submitted

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package = "tensorboard" if name.startswith(TENSORBOARD) else name.partition(".")[0]
        if package not in FOR_SHOW.split() or PathFinder.find_spec(package):
            return None
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in frame.f_globals.get("__name__", ""):
            frame = frame.f_back
        loader: Any = self
        is_rebuilt = frame.f_globals.get("__name__") == describing.__name__  # as an argument
        is_ours = is_rebuilt or self.is_submitted(frame.f_code.co_filename)
        return ModuleSpec(name, loader, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return Inert(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """It has no code."""


class Lacking:
    """What a submitted file could not import. The error waits until something uses it."""

    def __init__(self, error: ImportError) -> None:
        self._error = error

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise self._error

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else self._error

    __mro_entries__ = __getitem__ = __call__


def flattened_imports(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Split `import a, b`, so that one that fails takes no other with it."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), node) for alias in node.names)
        else:
            yield node


def lacking(node: ast.stmt, error: ModuleNotFoundError) -> dict[str, Lacking]:
    """Return the names of an import that failed. Raise the error if it cannot be put off."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or node.names[0].name == "*":
        raise error
    return {(alias.asname or alias.name).partition(".")[0]: Lacking(error) for alias in node.names}
