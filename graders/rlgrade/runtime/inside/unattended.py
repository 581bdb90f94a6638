"""Let code that was written for a person at a desk run with nobody there."""

import builtins
import concurrent.futures
import getpass
import multiprocessing
import multiprocessing.dummy
import multiprocessing.pool
import pdb
import sys
import time
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import gymnasium
import numpy as np
import tqdm

from rlgrade.runtime.inside.absent import Inert
from rlgrade.runtime.inside.libraries import for_each_subclass

LONGEST_ANIMATION_PAUSE = 2.0


def install() -> None:
    vars(builtins).update(input=_nobody, breakpoint=_nobody, exit=sys.exit, quit=sys.exit)
    vars(getpass).update(getpass=_nobody)
    vars(pdb).update(set_trace=_nobody)
    vars(time).update(sleep=_sleep)
    _use_plain_progress_bars()
    _use_threads_for_processes()
    for_each_subclass(gymnasium.Env, _need_no_screen)
    vars(gymnasium.wrappers).update(RecordVideo=_Unrecorded)
    for name in ("utils.save_video", "wrappers.monitoring", "wrappers.monitoring.video_recorder"):
        sys.modules[f"gymnasium.{name}"] = Inert(f"gymnasium.{name}")
    for module in (gymnasium.vector, gymnasium.vector.async_vector_env):
        vars(module).update(AsyncVectorEnv=_InTurn)
    sys.modules.setdefault("jdc", ModuleType("jdc"))  # its `%%add_to` is rewritten as plain Python
    for name in ("rlreference", "rlassignments"):
        sys.modules[name] = None  # type: ignore[assignment]


def _nobody(*args: object, **kwargs: object) -> NoReturn:
    raise EOFError("nobody is at the keyboard during grading: remove input() and debugger calls")


def _sleep(seconds: float, sleep: Any = time.sleep) -> None:
    if seconds > LONGEST_ANIMATION_PAUSE:
        sleep(seconds)


def blank_frame() -> Any:
    return np.zeros((16, 16, 3), np.uint8)


def _need_no_screen(world: Any) -> None:
    if not world.__module__.startswith("gymnasium.envs."):
        return
    render = world.render

    def render_blank(self: Any) -> Any:
        if self.render_mode == "rgb_array":
            return blank_frame()
        return None if self.render_mode == "human" else render(self)

    world.render = render_blank


class _Unrecorded(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, *args: object, **kwargs: object) -> None:
        super().__init__(env)


class _InTurn(gymnasium.vector.SyncVectorEnv):
    """In place of `AsyncVectorEnv`, which starts processes."""

    def __init__(self, env_fns: Any, *args: object, **options: Any) -> None:
        shared = options.keys() & {"copy", "observation_mode", "autoreset_mode"}
        super().__init__(env_fns, **{name: options[name] for name in shared})

    def reset_async(self, seed: Any = None, options: Any = None) -> None:
        self._outcome: Any = self.reset(seed=seed, options=options)

    def step_async(self, actions: Any) -> None:
        self._outcome = self.step(actions)

    def step_wait(self, timeout: object = None) -> Any:
        return self._outcome

    reset_wait = step_wait


def _use_plain_progress_bars() -> None:
    """The notebook kind needs widgets."""
    plain = ModuleType("tqdm.notebook")
    vars(plain).update(tqdm=tqdm.tqdm, tqdm_notebook=tqdm.tqdm, trange=tqdm.trange)
    vars(plain).update(tnrange=tqdm.trange)
    for name in ("notebook", "auto", "autonotebook"):
        sys.modules[f"tqdm.{name}"] = vars(tqdm)[name] = plain


class _Pool:
    """Runs each task at once. Even `ThreadPool` needs semaphores, which a kernel may not make."""

    def __init__(
        self, processes: object = None, initializer: Any = None, initargs: Any = (), **_: Any
    ) -> None:
        if initializer:
            initializer(*initargs)

    def __enter__(self) -> "_Pool":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    close = join = terminate = __exit__

    def apply(self, func: Any, args: Any = (), kwds: Any = None) -> Any:
        return func(*args, **(kwds or {}))

    def starmap(self, func: Any, iterable: Any, chunksize: object = None) -> list[Any]:
        return [func(*args) for args in iterable]

    def map(self, func: Any, iterable: Any, chunksize: object = None) -> list[Any]:
        return [func(item) for item in iterable]

    def imap(self, func: Any, iterable: Any, chunksize: object = None) -> Iterator[Any]:
        return map(func, iterable)

    imap_unordered = imap

    def __getattr__(self, name: str) -> Any:
        if not name.endswith("_async"):
            raise AttributeError(name)

        def finished(
            *args: Any, callback: Any = None, error_callback: Any = None, **kwargs: Any
        ) -> Any:
            result = getattr(self, name.removesuffix("_async"))(*args, **kwargs)
            if callback:
                callback(result)
            return SimpleNamespace(
                get=lambda timeout=None: result, wait=self.join, ready=lambda: True
            )

        return finished


def _use_threads_for_processes() -> None:
    """A kernel may start no process. One thread keeps the tasks from racing on shared globals."""

    def executor(
        max_workers: object = None,
        mp_context: object = None,
        initializer: Any = None,
        initargs: Any = (),
        **_: Any,
    ) -> Any:
        return concurrent.futures.ThreadPoolExecutor(1, "", initializer, initargs)

    vars(concurrent.futures).update(ProcessPoolExecutor=executor)
    vars(multiprocessing.pool).update(Pool=_Pool, ThreadPool=_Pool)
    vars(multiprocessing).update(Pool=_Pool, get_context=lambda method=None: multiprocessing)
    for name in ("Process", "Queue", "Manager", "Lock", "RLock", "Pipe", "Value", "Array"):
        vars(multiprocessing)[name] = getattr(multiprocessing.dummy, name)
