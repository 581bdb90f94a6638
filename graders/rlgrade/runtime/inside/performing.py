"""Build cases, make their calls, and report what they did."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from math import inf
from types import ModuleType
from typing import Any

from msgspec import to_builtins

from rlgrade.runtime import seeding
from rlgrade.runtime.inside import observing
from rlgrade.runtime.inside.agent import Agent, OutOfTime
from rlgrade.runtime.inside.observing import Observer, fingerprint
from rlgrade.runtime.probes.staging import follow, restoring
from rlgrade.runtime.recipes.building import Builder, invoke, with_parameters
from rlgrade.runtime.recipes.cases import RESULT, Call, Case, Outcome
from rlgrade.runtime.recipes.describing import TooLarge, look_up
from rlgrade.runtime.recipes.model import Path, Recipe, walk
from rlgrade.runtime.recipes.packing import as_text, from_text
from rlgrade.runtime.recipes.patterns import pattern_of

MAX_TEXT = 1_800_000  # characters of one outcome. A reply holds twice as many
_ABSENT = object()


class _TooSlow(OutOfTime):
    pass


class Trials:
    """`order` says which of the packed cases to take, and may repeat them."""

    def __init__(self, nb: ModuleType, texts: list[str], order: list[int], seconds: float) -> None:
        self.nb, self.texts, self.order, self.seconds = nb, texts, order, seconds

    def perform(self, until_failure: bool) -> list[str]:
        """Return the first outcomes, as many as there is room and time for."""
        replies: list[str] = []
        room, deadline = MAX_TEXT, time.process_time() + self.seconds
        cases: dict[int, Case] = {}
        for number in self.order:
            if number not in cases:
                cases[number] = from_text(self.texts[number], inf)
            outcome, text = self._tried(cases[number], Trial.observe)
            replies.append(text)
            room -= len(text)
            if room < 0 or time.process_time() > deadline or (until_failure and outcome.failure):
                break
        return replies

    def repeat(self, times: int) -> list[str]:
        case = from_text(self.texts[0], inf)
        return [self._tried(case, partial(Trial.repeat, times=times))[1]]

    def _tried(self, case: Case, act: Callable[["Trial"], None]) -> tuple[Outcome, str]:
        trial = Trial(self.nb, case)
        try:
            with restoring(self.nb), limited(self.seconds):
                act(trial)
        except BaseException as error:
            trial.outcome.failure = to_builtins(Agent.running.fault(error))
        if len(text := as_text(trial.outcome)) <= MAX_TEXT:
            return trial.outcome, text
        outcome = Outcome(failure=to_builtins(Agent.running.fault(TooLarge())))
        return outcome, as_text(outcome)


class Trial:
    def __init__(self, nb: ModuleType, case: Case) -> None:
        self.nb, self.case, self.builder = nb, case, Builder(nb)
        self.outcome = Outcome()
        self.roots: dict[str, Any] = {}  # the arguments, and then the result
        self.leaves: dict[Path, Any] = {}

    def observe(self) -> None:
        function = self._start()
        arguments = dict(self.roots)
        self._watch(self.outcome, function, self.case.call, arguments, arguments)
        for call in self.case.then:
            owner, arguments, later = self._owner(call), self.builder.arguments(call), Outcome()
            watched = arguments | {"self": owner}
            self._watch(later, self._method(owner, call), call, arguments, watched)
            self.outcome.then.append(later)

    def repeat(self, times: int) -> None:
        function, call = self._start(), self.case.call
        for later in self.case.then:
            self._keep_result(self.builder.make(function, call))
            function, call = self._method(self._owner(later), later), later
        pairs = list(self.builder.arguments(call).items())
        args, kwargs = [v for _, v in pairs[: call.positional]], dict(pairs[call.positional :])
        observer, results = Observer(self.case, drains=True), []
        for _ in range(times):
            observer.seen.clear()
            results.append(observer(function(*args, **kwargs)))
        self.outcome.result = results

    def _start(self) -> Any:
        case, builder, names = self.case, self.builder, vars(self.nb)
        if case.seed is not None:
            seeding.reseed(case.seed)
        # An alias of a number follows it only where the line that sets it is edited.
        before = {n: names[n] for n in case.globals if not isinstance(names.get(n, 0.0), float)}
        for name, recipe in _building_order(case):
            value = builder(recipe)
            if name:
                names[name] = value
        follow(self.nb, before, case.context | case.globals)
        self.roots = builder.arguments(case.call)
        for world in builder.worlds if case.step_limit else ():
            _limit_episodes(world, case.step_limit)
        if case.seed is not None:  # however much the building drew
            seeding.reseed(case.seed + 1)
        found = look_up(self.nb, case.name)
        return found.fget if isinstance(found, property) else found

    def _keep_result(self, result: Any) -> None:
        if RESULT not in self.roots:
            self.roots[RESULT] = result
            self.builder.plant(result, self.case.weights)

    def _owner(self, call: Call) -> Any:
        owner = self.roots[call.on[0]]
        for key in call.on[1:]:
            owner = owner[key]
        return owner

    def _method(self, owner: Any, call: Call) -> Any:
        return owner if call.method == "__call__" else getattr(owner, call.method)

    def _watch(
        self,
        outcome: Outcome,
        function: Any,
        call: Call,
        arguments: dict[str, Any],
        watched: dict[str, Any],
    ) -> None:
        case, names = self.case, vars(self.nb)
        leaves, bound = self._leaves(), names.copy()
        watched_globals = {name: names[name] for name in case.globals if name in names}
        before = [
            {k: fingerprint(v) for k, v in group.items()} for group in (watched, watched_globals)
        ]
        stale, luck = observing.stored_gradients(leaves), observing.luck(self.builder.rngs)
        observer, started = Observer(case, drains=True), time.thread_time()
        with (
            observing.counting_steps(self.builder.worlds, outcome),
            observing.counting_updates(outcome),
        ):
            result = invoke(function, arguments, call.positional)
            outcome.seconds = time.thread_time() - started
            self._keep_result(result)
            outcome.result = observer(result)
        if getattr(outcome.result, "kind", "") == "generator":
            outcome.seconds = time.thread_time() - started
        outcome.drew = observing.luck(self.builder.rngs) != luck
        left = Observer(case)
        outcome.changed = {k: left(v) for k, v in watched.items() if fingerprint(v) != before[0][k]}
        moved = [k for k, v in watched_globals.items() if fingerprint(v) != before[1][k]]
        rebound = [k for k, v in names.items() if bound.get(k, _ABSENT) is not v and k[:2] != "__"]
        outcome.globals = {name: left(names.get(name)) for name in [*moved, *rebound]}
        if leaves:
            self._differentiate(outcome, observer.tensors, leaves, stale)

    def _differentiate(
        self, outcome: Outcome, outputs: list[Any], leaves: dict[Path, Any], stale: dict[Path, Any]
    ) -> None:
        if found := observing.gradients(outputs, leaves):
            now = found[min(found)]
        else:
            now = {} if outcome.optimizer_steps else observing.stored_gradients(leaves)
        if found or fingerprint(now) != fingerprint(stale):
            outcome.gradients = {path: pattern_of(grad) for path, grad in now.items()}

    def _leaves(self) -> dict[Path, Any]:
        """The tensors that can have a gradient, each by its first path in the case."""
        if len(self.leaves) != len(built := self.builder.leaves):
            nodes = _tensors(self.case)
            self.leaves = {path: built[id(node)] for path, node in nodes if id(node) in built}
        return self.leaves


def _limit_episodes(world: Any, limit: int) -> None:
    steps = 0

    def reset(*args: Any, **kwargs: Any) -> Any:
        nonlocal steps
        steps *= limit < 0  # a learner that waits for termination may reset in between
        return type(world).reset(world, *args, **kwargs)

    def step(*args: Any, **kwargs: Any) -> Any:
        nonlocal steps
        answer, steps = type(world).step(world, *args, **kwargs), steps + 1
        if steps < abs(limit) or type(answer) is not tuple or len(answer) < 3:
            return answer
        steps *= limit > 0
        flag = 3 if len(answer) == 5 and limit > 0 else 2
        return *answer[:flag], True, *answer[flag + 1 :]

    vars(world).update(reset=reset, step=step)


@lru_cache(maxsize=256)
def _building_order(case: Case) -> list[tuple[str, Recipe]]:
    """A constructor may read globals, so those that need none go first."""
    supplied = case.context | case.globals
    late = {name: recipe for name, recipe in supplied.items() if _needs_calls(recipe)}
    early = [pair for pair in supplied.items() if pair[0] not in late]
    networks = with_parameters(case) if "torch" in sys.modules else []
    return [*early, *(("", network) for network in networks), *late.items()]


@lru_cache(maxsize=256)
def _tensors(case: Case) -> list[tuple[Path, Recipe]]:
    nodes = walk(case, lambda node: getattr(node, "kind", "") != "optimizer")
    return [(path, node) for path, node in nodes if getattr(node, "kind", "") == "tensor"]


def _needs_calls(recipe: Any) -> bool:
    kinds = {"instance", "returned", "optimizer"}
    nodes = walk(recipe, lambda node: getattr(node, "kind", "") != "world")
    return any(getattr(node, "kind", "") in kinds for _, node in nodes)


@contextmanager
def limited(seconds: float) -> Iterator[Callable[[], object]]:
    """One case's limit, inside that of the whole request. It strikes again if it is caught.

    Provides a function that starts the time afresh.
    """
    if sys.platform == "win32":
        yield lambda: None
        return

    def interrupt(*_: object) -> None:
        raise _TooSlow

    signal.signal(signal.SIGVTALRM, interrupt)
    (restart := partial(signal.setitimer, signal.ITIMER_VIRTUAL, seconds, 0.2))()
    try:
        yield restart
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
