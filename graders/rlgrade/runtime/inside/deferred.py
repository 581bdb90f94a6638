"""Read modules now and run them later, since a confined kernel cannot open rlgrade's files."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType
from typing import Any


class Deferred:
    """For `sys.meta_path`: imports a package's modules from memory."""

    def __init__(self, package: ModuleType) -> None:
        names = [module.name for module in iter_modules(package.__path__, f"{package.__name__}.")]
        specs: list[Any] = list(map(find_spec, names))
        self.code = {spec.name: spec.loader.get_code(spec.name) for spec in specs}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in self.code else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes an ordinary one."""

    def exec_module(self, module: ModuleType) -> None:
        code = self.code[module.__name__]
        module.__file__ = code.co_filename
        exec(code, vars(module))


def defer(package: ModuleType) -> None:
    sys.meta_path.insert(0, Deferred(package))
