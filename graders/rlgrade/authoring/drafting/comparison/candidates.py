"""The cases that may become trials: recorded, varied and wild."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import sizes, tables, worlds
from rlgrade.authoring.drafting.comparison.constructors import Rebuilt
from rlgrade.authoring.drafting.comparison.dials import is_dial
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    changed,
    is_table,
    kind_of,
    like,
    numbers_in,
    unwrapped,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.comparison.scalars import other_number
from rlgrade.authoring.drafting.comparison.shown import Turn
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.comparison.trials import trial_of
from rlgrade.authoring.drafting.comparison.varying import Varier
from rlgrade.checks.numbers import Floats
from rlgrade.checks.solution.records import Dial, Trial
from rlgrade.runtime.inside.sampling.plans import Plan, Script
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Path, Recipe, at, plain, replaced, walk
from rlgrade.runtime.recipes.packing import pack

ROOMY = 100  # episodes, for code that cannot run fewer
ROOMY_TURN = 5
LONG_LIFE = 50  # calls
EXTREMES = ((30, 1), (-3, 3), (300, 30), (-40, 1, -1))  # factors, for one entry after another


@dataclass(eq=False)
class Candidate:
    trial: Trial
    is_wild: bool = False
    # The same with nothing left to earn after an ending. It takes the trial's place unless the
    # solution masks that ending or, for an ending that is only a time limit, unless it does not.
    guard: Plan | None = None
    seconds: float = 0.0  # that one run takes the solution
    ends_alive: bool = False


class Candidates:
    def __init__(
        self, varier: Varier, recording: worlds.Recording | None, rebuilt: Rebuilt, *, twice: bool
    ) -> None:
        self.varier, self.recording, self.twice = varier, recording, twice
        self.study, cases = varier.study, varier.seen.cases
        cases = list(map(_without_gradients, cases)) if self.study.says("^backward$") else cases
        sizes = {case: len(pack(case)) for case in cases}
        # Long histories only slow a case down, but the calls are in an order that spreads them.
        usual = 3 * sorted(sizes.values())[len(cases) // 4] + 2000
        self.bases = sorted(cases, key=lambda case: sizes[case] > usual)
        self.bases = self.bases[: max(sum(size <= usual for size in sizes.values()), 3)]
        self.rebuilt = rebuilt
        self.given = self._constants()

    def recorded(self) -> Iterator[Candidate]:
        """A whole life is slow to watch, so one will do."""
        for case in (
            []
            if self.recording
            else self.bases[: 1 if len(self.bases[0].then) > LONG_LIFE else None]
        ):
            yield Candidate(trial_of(self.varier, Plan(case), {}, is_varied=False))

    def varied(self, number: int, *, is_wild: bool = False) -> Candidate:
        varier = self.varier
        turn, count = varier.turn(number, is_wild=is_wild), len(self.bases)
        # What every other turn does must reach each of an even number of cases too.
        base = self.bases[(number + number // count * (1 - count % 2)) % count]
        case = varier.smaller(base, turn)
        played, fixed = self._played(case, turn)
        attributes = self.rebuilt.changes(case, number, is_wild=is_wild)
        full = self._nearly_full(case) if number % 2 == 0 else {}
        case = varier.varied(case, turn, fixed | attributes | full)
        case = self._poked(case) if number % 2 else case
        given = self.given if number % 4 == (2 if played else 3) else {}
        case = self._edited(case, given)
        plan = Plan(case, played.script if played else None, self.twice or bool(full))
        is_short = any(_is_cut(p, varier.explicit(base)) for p in varier.places(case))
        alive = replace(plan, script=played.ends_alive) if played and number % 2 else None
        guard = self._guard(plan, played)
        if played and not alive:
            plan, guard = guard or plan, None
        trial = trial_of(self.varier, alive or plan, given, is_short=is_short)
        trial.dials |= {f"{p[2]}.{p[3]}": Dial("constant", float(v)) for p, v in attributes.items()}
        trial.dials |= {"the episode": Dial("revisit", 1)} if turn.revisits else {}
        trial.dials |= {"the memory": Dial("full", 1)} if full else {}
        return Candidate(trial, is_wild, guard or (alive and plan))

    def is_valid(self, candidate: Candidate) -> bool:
        return self.varier.is_valid(candidate.trial.plan.case, is_wild=candidate.is_wild)

    def at_thresholds(self) -> Iterator[Candidate]:
        """Set an argument, or one part of a state, to where the solution changes its mind."""
        if self.recording or not self.is_valid(varied := self.varied(0)):
            return
        found = self.varier.places(case := varied.trial.plan.case)
        for (code, number), place in product(self.study.thresholds, found):
            if place.is_held or place.is_global:
                continue
            if (value := _with_number(place, code, number, self.study)) is not None:
                plan = Plan(changed(case, found, {place.path: value}), twice=self.twice)
                yield Candidate(trial_of(self.varier, plan, {}), is_wild=True)

    def at_extremes(self) -> Iterator[Candidate]:
        """Make one input at a time large, or of both signs, for what the solution clips."""
        for number, factors in enumerate([] if self.recording else EXTREMES):
            if not self.is_valid(candidate := self.varied(4 * number)):
                continue
            trial = candidate.trial
            found = self.varier.places(case := trial.plan.case)
            for place in filter(_is_amount, found):
                if place.is_number:
                    value = like(place.value, float(place.value * factors[0]))
                else:
                    value = with_rows(place.value, partial(_scaled, factors=factors))
                plan = replace(trial.plan, case=changed(case, found, {place.path: value}))
                yield Candidate(trial_of(self.varier, plan, {}), is_wild=True)

    def stays_in_place(self, trial: Trial) -> bool:
        """Whether a step leads back to its own state, where choosing before an update shows."""
        found = self.varier.places(trial.plan.case)
        states = {p.name: p.value for p in found if p.role.endswith("state") and not p.is_global}
        packed = [pack(plain(state)) for state in states.values()]
        return len(packed) == 2 and packed[0] == packed[1]

    def _nearly_full(self, case: Case) -> dict[Path, Recipe]:
        outcomes = self.varier.seen.outcomes
        if not any("self" in outcome.changed for outcome in outcomes):
            return {}
        found = self.varier.places(case)
        only_stores = not any(o.drew for o in outcomes) and not self.study.bootstraps
        ring = sizes.at_last_row(found, self.varier.usual) if only_stores else {}
        return sizes.nearly_full(case, found) or ring

    def _constants(self) -> dict[str, Any]:
        """Return other values for the notebook's constants that the solution reads."""
        case, varier = self.bases[0], self.varier
        # A loop that does not explore shows its updates far more plainly.
        found, turn = varier.places(case), varier.turn(1 if varier.wanders else 3)
        written = {name for outcome in varier.seen.outcomes for name in outcome.globals}
        given: dict[str, Any] = {}
        for place in found:
            is_free = place.is_global and place.is_number and place.name not in written
            is_fixed = isinstance(place.value, bool) or place.role in ("seed", "tolerance")
            is_fixed |= place.slot in varier.pinned
            if is_free and not is_fixed and self.study.is_constant(place.name):
                value = other_number(varier, place, found, turn)
                given |= {place.name: value} if value != place.value else {}
        broken = varier.broken(replace(case, globals=case.globals | given))
        given = {name: v for name, v in given.items() if ("globals", name, name) not in broken}
        following = self.study.derived_from(set(given)) - given.keys()
        derived = (value for name, value in case.globals.items() if name in following)
        return given if all(is_table(v) or np.isscalar(v) for v in derived) else {}

    def _edited(self, case: Case, given: dict[str, Any]) -> Case:
        """The notebook itself sets the edited names, and works out again what follows from them."""
        dropped = self.study.derived_from(set(given))
        supplied = {name: value for name, value in case.globals.items() if name not in dropped}
        context = {name: value for name, value in case.context.items() if name not in dropped}
        return replace(case, globals=supplied, context=context)

    def _poked(self, case: Case) -> Case:
        """Where the notebook changes a table after it has made a function of it, do so too."""
        if not case.then or case.then[0].method != "__call__" or not self.study.changes_arguments:
            return case
        asked = case.then[0]
        for name, table in case.call.arguments.items():
            for state in asked.arguments.values() if role_of(name) == "values" else ():
                with suppress(LookupError, TypeError):
                    row = with_rows(unwrapped(table)[state], np.negative)
                    poke = Call({"key": state, "row": row}, 2, "__setitem__", (name,))
                    return replace(case, then=[*case.then, poke, asked])
        return case

    def _played(self, case: Case, turn: Turn) -> tuple[worlds.Played | None, dict[Path, Recipe]]:
        """Return a script for the world, with the changes that fit the call to it."""
        if not (recording := self.recording):
            return None, {}
        found, number = self.varier.places(case), turn.number
        counted = self.varier.seen.budgets
        budgets = [p for p in found if p.role == "episodes" and p.is_number and not p.is_global]
        budgets = budgets or [p for p in found if p.path in counted and p.role != "steps"]
        choices: tuple[tuple[int, ...], ...]
        choices = worlds.EPISODES if budgets or len(recording.resets) > 1 else worlds.ALONE
        if all(outcome.env_steps == 1 for outcome in self.varier.seen.outcomes) and not budgets:
            choices = worlds.ONE_STEP
        lengths: tuple[int, ...] = choices[number % len(choices)]
        if turn.is_wild and number % 2 and choices is not worlds.ONE_STEP:
            lengths = (worlds.LONG, *lengths[1:2])
        revisits = turn.is_wild or (recording.revisits and number % 2 == 0)
        played = recording.script(turn.rng, lengths, number, revisits=revisits)
        if not played:
            return None, {}
        is_roomy = number == ROOMY_TURN and not turn.is_wild
        fixed: dict[Path, Recipe] = {p.path: ROOMY if is_roomy else len(lengths) for p in budgets}
        if recording.where:
            fixed[recording.where] = at(case, recording.where)
        for place in found:
            if place.path[0] == "then" and place.role == "state":
                fixed[place.path] = played.states[place.path[1] % len(played.states)]
            elif place.role == "steps" and place.is_number and is_roomy:
                fixed[place.path] = min(place.value, ROOMY)
            elif place.role == "period" and is_dial(place) and not place.is_global:
                fixed[place.path] = place.value if is_roomy else 1
        turn.states += [*played.states, played.last]
        turn.states[:] = [state for state in turn.states if not isinstance(state, np.ndarray)]
        return played, fixed

    def _guard(self, plan: Plan, played: worlds.Played | None) -> Plan | None:
        found = self.varier.places(plan.case)
        ends = any(p.role == "terminal" and p.is_number and p.value for p in found)
        states = [p.value for p in found if p.role == "next state" and ends]
        changes: dict[Path, Recipe] = {}
        for place in (p for p in found if p.role == "values" and is_table(p.value)):
            table = place.value
            for state in [played.last] if played else states:
                table = tables.with_row(table, state)
            changes |= {place.path: table} if table is not place.value else {}
        return replace(plan, case=changed(plan.case, found, changes)) if changes else None


def _without_gradients(case: Case) -> Case:
    """An answer may clear them before its step or after it."""
    left = (path for path, node in walk(case) if kind_of(node) == "tensor" and "grad" in node.parts)
    changes = {(*path, "grad"): None for path in left}
    return replaced(case, changes) if changes else case


def _is_amount(place: Place) -> bool:
    numbers = numbers_in(place.value)
    is_free = place.role in ("", "reward", "values", "priority") and not place.is_network
    is_passed = not place.is_held and place.path[0] != "globals"
    is_real = bool((numbers % 1).any())
    return is_free and is_passed and is_real and not tables.are_chances([place.value])


def _scaled(rows: Floats, factors: tuple[int, ...]) -> Floats:
    return np.asarray(rows * np.resize(factors, rows.shape))


def _with_number(place: Place, code: ast.expr, number: float, study: Study) -> Recipe:
    if is_dial(place) or (number % 1 and not (numbers_in(place.value) % 1).any()):
        return None
    match code:
        case ast.Name(id=place.name) if place.is_number:
            return like(place.value, number)
        case ast.Name(id=name) if name in (parts := study.columns.get(place.name, [])):
            column = parts.index(name)
        case ast.Subscript(ast.Name(id=name), ast.Constant(value=int(column))):
            if role_of(name) != place.role:
                return None
        case _:
            return None
    if place.role != "state" or not is_table(place.value):
        return None
    return with_rows(place.value, lambda r: np.where(np.arange(r.shape[1]) == column, number, r))


def is_cut_short(script: Script | None) -> bool:
    return bool(script and "truncated" in script.ends)


def _is_cut(place: Place, base: Case) -> bool:
    if place.role not in ("episodes", "steps") or not place.is_number or place.path[0] == "then":
        return False
    return bool(place.value < 10 and at(base, place.path) > place.value)
