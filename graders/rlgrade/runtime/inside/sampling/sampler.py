"""Run plans, and answer with the distinct views that they gave."""

import pickle
import random
import sys
import time
import zlib
from base64 import b64decode
from contextlib import ExitStack, nullcontext
from types import ModuleType
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from rlgrade.runtime import seeding
from rlgrade.runtime.inside import observing
from rlgrade.runtime.inside.agent import Agent
from rlgrade.runtime.inside.luck import other_luck
from rlgrade.runtime.inside.performing import MAX_TEXT, Trial, limited
from rlgrade.runtime.inside.sampling import learning
from rlgrade.runtime.inside.sampling.patches import Chooser, patched, undrawn
from rlgrade.runtime.inside.sampling.plans import (
    CHANGED,
    FEWEST_RUNS,
    GRADIENT,
    NETWORK,
    RESULT,
    STALE,
    Lens,
    Plan,
    Reply,
    Request,
    View,
)
from rlgrade.runtime.inside.sampling.scripts import Playing, Tape, deal, making, samplers
from rlgrade.runtime.inside.sampling.views import (
    Snapshot,
    as_laws,
    bare,
    differ,
    flatten,
    in_order,
    last_entries,
    one_row,
)
from rlgrade.runtime.probes.staging import restoring
from rlgrade.runtime.recipes.building import invoke
from rlgrade.runtime.recipes.cases import Call
from rlgrade.runtime.recipes.describing import TooLarge
from rlgrade.runtime.recipes.model import at, walk
from rlgrade.runtime.recipes.packing import as_text

MAX_CELLS = 2_000_000
MAX_BUNDLES = 4
WATCHED = 3  # runs of a pure plan in which changes are looked for
_bundles: dict[str, tuple[Lens, list[Plan]]] = {}


def sample(nb: ModuleType, fields: dict[str, Any]) -> list[str] | None:
    """Return replies to as many jobs as there is room and time for; None if it needs the plans."""
    request = Request(**fields)
    if request.text:
        for key in list(_bundles)[: 1 - MAX_BUNDLES]:
            del _bundles[key]
        _bundles[request.bundle] = pickle.loads(zlib.decompress(b64decode(request.text)))
    if request.bundle not in _bundles:
        return None
    texts: list[str] = []
    room, deadline = MAX_TEXT, time.process_time() + request.seconds
    for number, runs, seed in request.jobs:
        reply = _Job(nb, request, number).done(runs, seed)
        if len(text := as_text(asdict(reply))) > MAX_TEXT:
            text = as_text({"failure": msgspec.to_builtins(Agent.running.fault(TooLarge()))})
        texts.append(text)
        if (room := room - len(text)) < 0 or time.process_time() > deadline:
            break
    return texts


class _Job:
    def __init__(self, nb: ModuleType, request: Request, number: int) -> None:
        self.nb, self.request = nb, request
        self.lens, plans = _bundles[request.bundle]
        self.plan, self.reply = plans[number], Reply()
        self.chooser = Chooser(request.ties, request.slack)
        self.was, self.tape = View(), Tape()
        self.kept: dict[int, Any] = {}  # by recipe: what need not be built again
        self.made: dict[str, Any] = {}  # the worlds that the code has made
        self.first: dict[str, Any] | None = None  # the arguments, as every run finds them

    def done(self, runs: int, seed: int) -> Reply:
        """It makes fewer runs if they take too long."""
        reply = self.reply
        numbers: dict[tuple[Any, ...], int] = {}
        # The process's clock moves only in ticks while a limit is set on it.
        started = time.thread_time()
        ends, shifts = list[float](), random.Random(seed)
        seeding.reseed(seed)
        self.chooser.rng.seed(seed)
        try:
            with (
                restoring(self.nb),
                patched(self.nb, self.request.patches, self.chooser),
                undrawn(),
                np.errstate(
                    invalid="call", divide="call", call=lambda *_: setattr(reply, "met_nan", True)
                ),
                other_luck(seed) if self.lens.reseeds else nullcontext() as shift_seeds,
                learning.even_strides(self.lens.evens_strides) as self.steps,
                limited(self.request.seconds) as restart_clock,
            ):
                for self.chooser.turn in range(runs):
                    restart_clock()
                    if shift_seeds:
                        shift_seeds(shifts.getrandbits(30))
                    view = self._viewed()
                    reply.draws.append(numbers.setdefault(tuple(view.items()), len(numbers)))
                    ends.append(time.thread_time())
                    if len(ends) >= FEWEST_RUNS and ends[-1] - started > self.request.seconds:
                        break
            # The first run also builds what the others share.
            reply.seconds = float(np.diff([started, *ends])[len(ends) > 1 :].mean())
            self._tabulate(list(numbers))
        except BaseException as error:
            reply = Reply(failure=msgspec.to_builtins(Agent.running.fault(error)))
        return reply

    def _viewed(self) -> View:
        is_late = self.plan.pure and self.chooser.turn >= WATCHED
        last = len(self.plan.case.then)
        if is_late and not any(path[:2] == (last, CHANGED) for path in self.was):
            return self.run.again()
        self.run: _Run = _Run(self)
        return self.run.whole()

    def _tabulate(self, views: list[tuple[Any, ...]]) -> None:
        reply = self.reply
        columns = {path: i for i, path in enumerate({p: 0 for view in views for p, _ in view})}
        if len(views) * len(columns) > MAX_CELLS:
            raise TooLarge
        reply.paths, reply.rows = list(columns), np.zeros((len(views), len(columns)))
        for row, view in zip(reply.rows, views, strict=True):
            row[[columns[path] for path, _ in view]] = [number for _, number in view]
        reply.was = np.array([self.was.get(path, 0.0) for path in columns], dtype=float)
        reply.most_tied = self.chooser.most_tied


def _is_memory(recipe: Any, live: Any) -> bool:
    is_object = getattr(recipe, "kind", "") in ("object", "instance")
    return is_object and hasattr(live, "__dict__") and bool(samplers(live))


class _Run(Trial):
    def __init__(self, job: _Job) -> None:
        super().__init__(job.nb, job.plan.case)
        self.job, self.lens, self.view = job, job.lens, View()
        self.builder.built.update(job.kept)
        self.calls = 0

    def whole(self) -> View:
        job, plan = self.job, self.job.plan
        is_first = not job.reply.draws
        with ExitStack() as stack:
            function, given = self._start(), dict(self.roots)
            playing = self._prepare_worlds(stack)
            job.steps.clear()  # of the building
            luck = is_first and observing.luck(self.builder.rngs)
            for _ in range(1 + plan.twice):
                self._call(function, self.case.call, given, given)
            for call in self.case.then:
                owner, arguments = self._owner(call), self.builder.arguments(call)
                watched = arguments | {"self": owner}
                self._call(self._method(owner, call), call, arguments, watched)
        if is_first:
            job.reply.drew = luck != observing.luck(self.builder.rngs)
            job.reply.stepped = len(job.steps)
        if playing:
            playing.add_acts(Snapshot(self.case), self.view)
        return self.view

    def again(self) -> View:
        """Make only the last call again."""
        function, call, arguments = self.last
        self.calls = len(self.case.then)
        self.view = {path: number for path, number in self.view.items() if path[0] != self.calls}
        self._see(invoke(function, arguments, call.positional), call, {})
        return self.view

    def _prepare_worlds(self, stack: ExitStack) -> Playing | None:
        job, built = self.job, self.builder.built
        if job.request.taping:
            job.reply.tape = (tape := job.tape).answers
            stack.enter_context(making(tape.listen, {}))
            for path, node in walk(self.case, lambda node: getattr(node, "kind", "") != "world"):
                if getattr(node, "kind", "") == "world" and id(node) in built:
                    tape.listen(built[id(node)], path)
                elif _is_memory(node, live := built.get(id(node))) and path[-1] != "self":
                    tape.listen(live, path, samplers(live))
        for where, batch in job.plan.batches.items():
            deal(self.nb, built[id(at(self.case, where))], batch)
        is_spent = self.lens.steps_worlds or self.lens.changes_worlds
        if not job.reply.draws and (job.plan.script or not is_spent):
            lasting = {id(world) for world in self.builder.worlds} - {id(self.roots.get("self"))}
            job.kept = {key: value for key, value in built.items() if id(value) in lasting}
        if not (script := job.plan.script):
            return None
        playing = Playing(self.nb, script)
        if script.where is None:
            stack.enter_context(making(playing.take_over, job.made))
        else:
            playing.take_over(built[id(at(self.case, script.where))])
        return playing

    def _call(
        self, function: Any, call: Call, arguments: dict[str, Any], watched: dict[str, Any]
    ) -> None:
        job, names, self.last = self.job, vars(self.nb), (function, call, arguments)

        def state() -> dict[str, Any]:
            snapshot = Snapshot(self.case, self.lens.attributes)
            snapshot.subject = watched.get("self")
            held = {name: names.get(name) for name in self.case.globals} | watched
            once = {id(value): name for name, value in held.items()}  # an argument's name wins
            return {name: snapshot(held[name]) for name in once.values()}

        is_alike = not self.calls and not self.case.public
        before = job.first = job.first if is_alike and job.first is not None else state()
        job.first = job.first if is_alike else None
        leaves = self._leaves()
        had_gradients = observing.stored_gradients(leaves).keys()
        if self.lens.marks_gradients and not self.calls:
            learning.mark_gradients(self.builder.leaves.values())
        result = invoke(function, arguments, call.positional)
        self._keep_result(result)
        if "torch" in sys.modules:
            self._set_up(result, function, call, arguments)
        if self._is_designed(function):
            result = invoke(function, arguments, call.positional)
        self._see(result, call, before)
        if not job.steps and (new := observing.stored_gradients(leaves)).keys() - had_gradients:
            learning.add_gradients(new, (self.calls, GRADIENT, -1), self.view, scaled=True)
        if self.lens.marks_gradients and learning.is_stale(job.steps):
            self.view[self.calls, GRADIENT, STALE] = 1
        after = state()
        for name in before.keys() & after.keys():
            differ(before[name], after[name], (self.calls, CHANGED, name), self.view, job.was)
        self.calls += 1

    def _is_designed(self, value: Any) -> bool:
        """Whether it is a network that the graded code has itself made, or that one's method."""
        torch, made = sys.modules.get("torch"), self.roots.get("return")
        owner = getattr(value, "__self__", value)
        return bool(torch) and owner is made and isinstance(made, torch.nn.Module)  # type: ignore[union-attr]

    def _set_up(self, result: Any, function: Any, call: Call, arguments: dict[str, Any]) -> None:
        def outputs() -> list[Any]:
            (snapshot := Snapshot(self.case))(invoke(function, arguments, call.positional))
            return snapshot.tensors

        if not self.calls and self._is_designed(result):
            learning.fill(result.eval())
        elif self.calls == 1 and self._is_designed(function):
            learning.add_design(self.roots["return"], outputs, (0, NETWORK), self.view)

    def _see(self, result: Any, call: Call, before: dict[str, Any]) -> None:
        lens, path = self.lens, (self.calls, RESULT)
        snapshot = Snapshot(self.case)
        snapshot.subject, snapshot.is_result, snapshot.hides_losses = result, True, lens.loss
        data = last_entries(snapshot(result), lens.history)
        method = self.case.name if call is self.case.call else call.method
        if method in lens.batches:
            data = one_row(data, lens.batches[method])
        if lens.chance_column is not None:
            data = as_laws(data, lens.chance_column)
        data = in_order(data) if lens.unordered else data
        for place, name in lens.echoes.items() if call is self.case.call else ():
            if not place:
                return differ(before[name], data, path, self.view, self.job.was)
            if type(data) is list and len(data) > place[0]:
                differ(before[name], data[place[0]], (*path, *place), self.view, self.job.was)
                data[place[0]] = 0
        flatten(bare(data), path, self.view)
        if snapshot.tensors and not self.job.steps and (leaves := self._leaves()):
            for index, found in observing.gradients(snapshot.tensors, leaves).items():
                is_loss = lens.loss and snapshot.tensors[index].numel() == 1
                place = self.calls, GRADIENT, index
                learning.add_gradients(found, place, self.view, scaled=is_loss)
        return None
