"""Run the statements one at a time, with a wrapper around each graded name."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import wraps
from types import FunctionType, ModuleType
from typing import Any, Literal

from rlgrade.runtime import seeding
from rlgrade.runtime.inside import pytorch
from rlgrade.runtime.inside.agent import Agent
from rlgrade.runtime.inside.scope import FLAGS
from rlgrade.runtime.inside.watching import hooks
from rlgrade.runtime.inside.watching.cutting import Cutter
from rlgrade.runtime.inside.watching.effort import Effort
from rlgrade.runtime.inside.watching.inputs import Inputs
from rlgrade.runtime.inside.watching.instrumenting import instrumented
from rlgrade.runtime.inside.watching.lives import Lives
from rlgrade.runtime.inside.watching.memory import Life, Making, Memory, Passed, passed, shortened
from rlgrade.runtime.inside.watching.sampling import AT_LEAST, Kept, Sampler, is_due
from rlgrade.runtime.recipes.cases import Call
from rlgrade.runtime.recipes.describing import TooLarge, look_up, name_of
from rlgrade.runtime.recipes.model import Path
from rlgrade.runtime.recipes.plan import Plan, Sample

DESCRIBING_SHARE = 0.4  # of a statement's time, beyond a first tenth of a second for each name
GLIMPSING = 0.06  # seconds of that tenth, for calls that are kept only if they end in a new way
WATCHING, A_CASE, A_UNIT = 1e-5, 1e-4, 1e-8  # the seconds that a call, and describing it, take
LIVES_AT_A_TIME = 3
QUICK = 0.005  # seconds, in which a function that returns a function is only a factory


class Watched:
    """One definition of a graded name."""

    def __init__(self, original: Any) -> None:
        self.original, self.sampler = original, Sampler()
        self.calls: set[str] = set()
        self.obstacle = ""
        self.spent = 0.0  # on describing, in this statement


class Recorder:
    def __init__(self, nb: ModuleType, plan: Plan) -> None:
        self.nb, self.agent, self.effort = nb, Agent.running, Effort()
        self.memory = Memory(nb, plan, self.agent.folder)
        self.watched: dict[str, list[Watched]] = {name: [] for name in plan.names}
        self._by_word: dict[str, list[str]] = {}
        for name in plan.names:
            self._by_word.setdefault(name.rpartition(".")[2], []).append(name)
        self.running: list[str] = []
        self.cutter = Cutter(self.effort, self.running)
        self.lives = Lives(self.memory, self.cutter)
        self.lives.on_entry = self._entered
        self.origin: Literal["notebook", "improvised"] = "notebook"
        self.later_calls: dict[Any, list[Call]] = {}  # of returned functions, by their code
        self.last_passed: dict[str, Any] = {}  # live, by the parameter's name
        self._later_counts: dict[Any, int] = {}
        self._life_cases: dict[int, Kept] = {}
        self._started = 0.0
        hooks.install(self.memory, self.lives, self._is_scarce)
        self.agent.scope.rewrite = instrumented

    def _is_scarce(self, word: str) -> bool:
        """Whether a graded function or method of this name has had hardly any calls."""
        own = (self.watched[name] for name in self._by_word.get(word, ()))
        return any(versions[-1].sampler.total < AT_LEAST for versions in own if versions)

    def run(self, index: int, place: str, line: int, source: str, seconds: float) -> None:
        tree = ast.increment_lineno(ast.parse(source, place), line - 1)
        self.memory.trees.setdefault(place, []).append(tree)
        self.agent.places.add(place)
        code = compile(instrumented(deepcopy(tree)), place, "exec", FLAGS, dont_inherit=True)
        seeding.reseed(index, keep_own=True)
        pytorch.expect(source)
        with self.statement(index, seconds):
            self.agent.scope.execute(code, vars(self.nb))

    @contextmanager
    def statement(self, index: int, seconds: float) -> Iterator[None]:
        self.cutter.allow(seconds)
        self.memory.statement, self._started = index, self.effort.now()
        for versions in filter(None, self.watched.values()):
            versions[-1].spent = 0.0
        try:
            yield
        finally:
            self._keep_lives()
            self._watch_definitions()

    def unseen(self) -> list[str]:
        """Return the graded names that are defined, and that nothing has called since."""
        return [n for n, all in self.watched.items() if all and not all[-1].sampler.kept]

    def has_seen(self, name: str) -> bool:
        """Whether it is graded, and a call of it has been kept."""
        self._keep_lives()
        return name in self.watched and name not in self.unseen()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self.lives.paused = self.lives.paused, True
        try:
            yield
        finally:
            self.lives.paused = before

    def _watch_definitions(self) -> None:
        for name, versions in self.watched.items():
            with suppress(AttributeError, TypeError):
                owner, _, attribute = name.rpartition(".")
                self._watch(name, look_up(self.nb, owner), attribute, versions)
        roots = {name.partition(".")[0] for name in self.watched} | set(self.memory.plan.by_calls)
        for kind in [value for value in vars(self.nb).values() if isinstance(value, type)]:
            if self.memory.is_own(kind) and not roots.isdisjoint(map(name_of, kind.__mro__)):
                self.lives.follow(kind)

    def _watch(self, name: str, owner: Any, attribute: str, versions: list[Watched]) -> None:
        found = inspect.getattr_static(owner, attribute)
        function = getattr(found, "fget", None) or getattr(found, "__func__", found)
        function = found if owner is self.nb else function
        if not callable(function):
            return
        original = function if isinstance(function, type) else inspect.unwrap(function)
        if versions and versions[-1].original is original:
            return
        versions.append(watched := Watched(original))
        if not isinstance(function, type):
            wrapper = self._wrapper(name, function, watched, skip=isinstance(found, classmethod))
            self.memory.graded[wrapper] = name
            if isinstance(found, property):
                wrapper = found.getter(wrapper)
            elif isinstance(found, classmethod | staticmethod):
                wrapper = type(found)(wrapper)
            setattr(owner, attribute, wrapper)

    def _wrapper(self, name: str, function: Any, watched: Watched, skip: bool) -> Any:
        @wraps(function)
        def watch(*args: Any, **kwargs: Any) -> Any:
            if self.lives.paused:
                return function(*args, **kwargs)
            self._entered(name)
            given, kept = passed(function, args[skip:], kwargs, skip), None
            if kind := self._wanted(watched, given):
                kept = self._keep(name, watched, kind, given)
            glimpsed = None
            if not kind and watched.sampler.is_curious and watched.spent < GLIMPSING:
                glimpsed = self._keep(name, watched, ("glimpse", watched.sampler.total), given)
            self.running.append(name)
            started, loops = self.effort.now(), len(self.cutter.loops)
            try:
                result = function(*args, **kwargs)
            except Exception:  # as when a loop that was cut short has left it lists of two lengths
                watched.sampler.drop(kept or glimpsed)
                raise
            finally:
                self.running.pop()
                seconds = self.effort.now() - started
                if kept:
                    kept.sample.seconds, kept.sample.loops = seconds, self.cutter.loops[loops:]
            if kept or glimpsed:
                watched.sampler.saw(result, glimpsed)
            if kept:
                kept.sample.is_lazy = inspect.isgenerator(result)
            making = (
                Making(name, given, ()) if seconds < QUICK or self._is_factory(watched) else None
            )
            return self._with_spies(result, (), making, kept)

        return watch

    def _is_factory(self, watched: Watched) -> bool:
        return any(kept.sample.seconds < QUICK for kept in watched.sampler.kept)

    def _entered(self, name: str) -> None:
        self.effort.spend(WATCHING, is_event=True)
        if self.watched.get(name):
            for caller in self.running:
                if caller != name and self.watched.get(caller):
                    self.watched[caller][-1].calls.add(name)

    def _wanted(self, watched: Watched, given: Passed) -> Any:
        now = self.effort.now()
        kind = watched.sampler.wants(self.memory.statement, given.arguments.values())
        return kind if watched.spent < 0.1 + (now - self._started) * DESCRIBING_SHARE else None

    def _keep(
        self, name: str, watched: Watched, kind: Any, given: Passed, life: Life | None = None
    ) -> Kept | None:
        inputs = Inputs(self.memory)
        if self.origin == "notebook":
            self.last_passed |= given.arguments
        try:
            with self.paused():
                case = inputs.case(name, given if life else shortened(given), life)
        except (TooLarge, RecursionError):
            watched.obstacle = "what it is given is too large to keep"
            return None
        except Exception as error:
            watched.obstacle = (
                f"what it is given cannot be copied ({type(error).__name__}: {error})"
            )
            return None
        finally:
            self.effort.spend(seconds := A_CASE + A_UNIT * inputs.size)
            watched.spent += seconds
        watched.sampler.kept.append(kept := Kept(Sample(case, self.origin), kind, inputs.size))
        kept.is_outdated = inputs.is_outdated
        return kept

    def _keep_lives(self) -> None:
        """A graded class's case is a whole life, as it stands when a statement ends."""
        lives = sorted(self.lives.touched.values(), key=lambda life: -len(life.calls))
        self.lives.touched.clear()
        for name, versions in self.watched.items():
            own = [
                life for life in lives if versions and type(life.instance) is versions[-1].original
            ]
            for life in own[:LIVES_AT_A_TIME]:
                sampler = versions[-1].sampler
                if kept := self._keep(name, versions[-1], self.memory.statement, life.born, life):
                    kept.sample.seconds, kept.sample.loops = life.seconds, life.loops
                    older = self._life_cases.get(id(life))
                    sampler.drop(older)
                    sampler.total += older is None
                    self._life_cases[id(life)] = kept

    def _with_spies(self, result: Any, on: Path, making: Making | None, kept: Kept | None) -> Any:
        """Return the result, with the functions in it made to report their calls."""
        if type(result) is tuple and not on and len(result) < 10:
            if not any(type(item) is FunctionType for item in result):
                return result
            return tuple(self._with_spies(r, (i,), making, kept) for i, r in enumerate(result))
        if type(result) is not FunctionType or result in self.memory.graded:
            return result
        if not self.memory.is_own(inner := inspect.unwrap(result)):
            return result
        if kept:
            kept.returns.append((on, inner.__code__))
        if result in self.memory.makers:
            return result
        making = making and Making(making.name, making.passed, on)

        @wraps(result)
        def spy(*args: Any, **kwargs: Any) -> Any:
            if not self.lives.paused:
                self._later_call(inner.__code__, passed(result, args, kwargs), making)
            return result(*args, **kwargs)

        if making:
            self.memory.makers[spy] = making
        return spy

    def _later_call(self, code: Any, given: Passed, making: Making | None) -> None:
        count = self._later_counts[code] = self._later_counts.get(code, 0) + 1
        if not is_due(count):
            return
        with suppress(Exception), self.paused():
            self.later_calls.setdefault(code, []).append(Inputs(self.memory).call(given))
        # What the function was made from may have changed since, as a table does in training.
        watched = making and self.watched[making.name][-1]
        if making and watched and (kept := self._keep(making.name, watched, code, making.passed)):
            kept.returns.append((making.on, code))
