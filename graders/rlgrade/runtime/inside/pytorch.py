"""Let PyTorch code run in a kernel, which has one thread, no GPU, no compiler and no processes."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

from rlgrade.runtime import seeding
from rlgrade.runtime.inside.libraries import once_imported

GPUS = ("cuda", "mps", "xpu")
NAMES_A_GPU = re.compile(rf"""(?<![=!]= )(?<![=!]=)["']({"|".join(GPUS)})[:"']""")
TYPED_TENSORS = ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool")

_insists_on_gpu = False


def install() -> None:
    once_imported("torch", _patch)


def expect(source: str) -> None:
    """Say what is about to run. Code that takes a GPU for granted gets the CPU in its place."""
    global _insists_on_gpu
    if NAMES_A_GPU.search(source) and "is_available" not in source:
        _insists_on_gpu = True
        if torch := sys.modules.get("torch"):
            _redirect_devices(torch)


def record_gradients() -> None:
    """A notebook may end by turning them off, to watch its agent play."""
    if torch := sys.modules.get("torch"):
        torch.set_grad_enabled(True)


@contextmanager
def single_precision(wanted: bool) -> Iterator[None]:
    """The library's networks are float32, whatever default the notebook has chosen for its own."""
    if not (wanted and (torch := sys.modules.get("torch"))):
        yield
        return
    theirs = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(theirs)


def _patch(torch: Any) -> None:
    seeding.adopt_torch(torch)
    torch.set_num_threads(1)
    _disable(torch, "set_num_threads", "set_num_interop_threads")
    torch.compile = _uncompiled
    torch.jit.script = lambda code, *args, **kwargs: code  # it would look for a source file
    _load_anything(torch)
    _hide_gpus(torch)
    _load_without_workers(torch.utils.data.DataLoader)
    if _insists_on_gpu:
        _redirect_devices(torch)


def _disable(module: Any, *names: str) -> None:
    for name in names:  # each with a function of its own, or torch's table of them complains
        setattr(module, name, lambda *args, **kwargs: None)


def _uncompiled(model: Any = None, **options: object) -> Any:
    return _uncompiled if model is None else model


def _hide_gpus(torch: Any) -> None:
    for backend in (torch.cuda, torch.backends.mps, torch.mps):
        backend.is_available = lambda: False
    _disable(torch.cuda, "synchronize", "set_device")
    _disable(torch.mps, "synchronize", "empty_cache")
    for name in ("cuda", "pin_memory", "share_memory_"):
        setattr(torch.Tensor, name, lambda self, *args, **kwargs: self)
    for kind in TYPED_TENSORS:
        setattr(torch.cuda, f"{kind}Tensor", getattr(torch, f"{kind}Tensor"))


def _load_anything(torch: Any) -> None:
    """A file may have been saved on a GPU, and hold a whole network, as older releases allowed."""
    load = torch.load

    def load_on_cpu(f: Any, map_location: object = None, *args: Any, **kwargs: Any) -> Any:
        return load(f, "cpu", *args, **{"weights_only": False} | kwargs)

    torch.load = load_on_cpu


def _load_without_workers(loader: Any) -> None:
    construct = loader.__init__
    signature = inspect.signature(construct)
    alone = {"num_workers": 0, "timeout": 0, "persistent_workers": False, "pin_memory": False}

    @wraps(construct)
    def construct_alone(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        call.arguments.update(alone, prefetch_factor=None, multiprocessing_context=None)
        construct(*call.args, **call.kwargs)

    loader.__init__ = construct_alone


@cache
def _redirect_devices(torch: Any) -> None:
    """This slows every operation a little, so it is done only for code that needs it."""

    def on_cpu(value: Any) -> Any:
        is_device = type(value) is str or type(value) is torch.device
        return "cpu" if is_device and str(value).partition(":")[0] in GPUS else value

    class OnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, types: object, args: Any = (), kwargs: Any = None
        ) -> Any:
            named = {key: on_cpu(value) for key, value in kwargs.items()} if kwargs else {}
            return function(*map(on_cpu, args), **named)

    OnCpu().__enter__()
