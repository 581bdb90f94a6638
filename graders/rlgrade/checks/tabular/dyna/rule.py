"""An agent with a table `Q`, `act(s)` and `learn(s, a, reward, s_next, terminated)`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.chance.distribution import as_indices
from rlgrade.checks.chance.evidence import judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array, numeric
from rlgrade.checks.properties import Args
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.source import RNG
from rlgrade.checks.student import Callee, Driven, Student, arguments, as_function
from rlgrade.checks.tabular.dyna import sampling
from rlgrade.checks.tabular.dyna.lessons import (
    ACTIONS,
    LESSONS,
    STATES,
    UNSEEN,
    Lesson,
    Move,
    actions_after,
    second_of_two,
    tables_after,
)
from rlgrade.checks.tabular.dyna.picture import lesson_walk
from rlgrade.checks.tabular.dyna.replay import Agent, Table
from rlgrade.checks.tabular.dyna.slips import Wrong, wrong_agents

Record = list[tuple[Lesson, list[Table]]]
ROWS = ((1.0, 4.0, 0.5, -2.0, 2.0), (-3.0, -2.0, -2.5, -4.0, -1.5), (2.0, -1.0, 2.0, 0.5, 2.0))
TAUGHT_ROWS = tuple(
    Move(s, a, reward, UNSEEN, True) for s, row in enumerate(ROWS) for a, reward in enumerate(row)
)
# For each epsilon, the states to act in and how often.
TIES = {0.0: [(2, 200), (UNSEEN, 300)]}
EXPLORING = {0.0: [(0, 30), (1, 30)], 0.1: [(0, 400)], 0.5: [(1, 250), (2, 150)], 1.0: [(0, 250)]}
UNTRIED = (
    "It changed the entry of a pair that this agent has never tried. "
    "Planning may draw only from its own memory, which no other agent shares."
)


@dataclass(eq=False)
class DynaQ(Rule):
    """`callee(num_states, num_actions, alpha, gamma, epsilon, planning_steps, rng)` makes an agent.

    The agent has `act(s)`, `learn(s, a, reward, s_next, terminated)` and a table `Q` that starts at
    zero. The steps that `learn` gets need not form a trajectory. `terminal` is "masked" or "zero",
    and `ties` is "random", "first" or "any".

    Criteria:
        updates 2.5   One Q-learning update for the real step.
        planning 2.5  Then `planning_steps` more, on remembered pairs' latest outcomes.
        sampling 1.5  Each is drawn afresh and uniformly, over pairs or over states and then
                      their tried actions. The newest pair is among them.
        exploration 1, ties 0.5
    """

    callee: Callee
    _: KW_ONLY
    terminal: str = "masked"
    ties: str = "random"

    def __post_init__(self) -> None:
        require_one_of("terminal", self.terminal, "masked", "zero")
        require_one_of("ties", self.ties, "random", "first", "any")
        self._right, self._has_bonus = Agent(), False

    def criteria(self) -> dict[str, Criterion]:
        planning = "It then makes `planning_steps` more, on remembered pairs' latest outcomes."
        ties = "are equally likely" if self.ties == "random" else "go to the lowest index"
        criteria = {
            "updates": Criterion(
                "`learn` makes a Q-learning update.", 2.5, partial(self._check_replay, "updates")
            ),
            "planning": Criterion(planning, 2.5, partial(self._check_replay, "planning")),
            "sampling": Criterion("Each is drawn afresh and uniformly.", 1.5, self._check_sampling),
            "exploration": Criterion("`act` is epsilon-greedy.", 1, self._check_exploration),
            "ties": Criterion(f"Tied best actions {ties}.", 0.5, self._check_ties),
        }
        if self.ties == "any":
            del criteria["ties"]
        return criteria

    def _settings(self, lesson: Lesson) -> Args:
        rates = lesson.alpha, lesson.gamma, lesson.epsilon
        kappa = [lesson.kappa] if self._has_bonus else []
        return STATES, ACTIONS, *rates, lesson.planning_steps, RNG, *kappa

    def _fitted(self, lesson: Lesson) -> Lesson:
        if self.terminal == "zero":
            steps = (m._replace(s_next=UNSEEN) if m.terminated else m for m in lesson.moves)
            lesson = lesson._replace(moves=tuple(steps))
        return lesson if self._has_bonus else lesson._replace(kappa=0.0)

    def _call(self, student: Student, lesson: Lesson, steps: int | None = None) -> str:
        make, setup = as_function(self.callee)
        moves = [tuple(move) for move in lesson.moves[:steps]]
        lines = [f"agent = ({make})({arguments(self._settings(lesson))})"]
        if len(moves) > 5:
            lines += [f"for step in {moves[:-1]}:", "    agent.learn(*step)"]
        lines += [f"agent.learn{move}" for move in moves[-1 if len(moves) > 5 else 0 :]]
        return student.snippet("\n".join([*lines, "agent.Q"]), setup)

    def _tables(self, student: Student, lesson: Lesson, result: Any) -> Floats:
        try:
            tables = numeric(result)
            last = tables[-1] if tables is not None and tables.ndim else result
            as_array(last, (STATES, ACTIONS), "`Q`")
            tables = as_array(result, (len(lesson.moves), STATES, ACTIONS), "The record of `Q`")
            if not np.isfinite(tables).all():
                raise Mismatch("wrong-value", "`Q` holds NaN or an infinity.", actual=last)
        except Mismatch as mismatch:
            mismatch.finding.call = self._call(student, lesson)
            raise
        return tables

    def _verdict(self, student: Student) -> tuple[dict[str, Mismatch], Wrong | None]:
        """Return the findings by the criteria that they cost, and the mistake that explains all."""
        lessons = list(map(self._fitted, LESSONS))
        calls = [arguments([lesson.moves, *self._settings(lesson)]) for lesson in lessons]
        results, fault = student.try_each(Driven(tables_after, self.callee), calls)
        record = [
            (lesson, [tuple(table.ravel().tolist()) for table in self._tables(student, lesson, r)])
            for lesson, r in zip(lessons, results, strict=False)
        ]
        direct = [(lesson, tables) for lesson, tables in record if not lesson.planning_steps]
        if fault and not (direct and _explains(self._right, direct)):
            raise fault
        if fault:
            return {"planning": self._shared_memory(student) or fault}, None
        if _explains(self._right, record):
            return self._missing_from(student, record), None
        known = wrong_agents(has_bonus=self._has_bonus)
        if wrong := next((w for w in known if _explains(w.made_by(self._right), record)), None):
            return {wrong.criterion: self._finding(student, record, wrong)}, wrong
        if _explains(self._right, direct):
            return {"planning": self._finding(student, record, None)}, None
        wrong = next((w for w in known if _explains(w.made_by(self._right), direct)), None)
        if wrong and wrong.criterion == "planning":  # which does plan, but not in that way
            wrong = wrong._replace(message="It plans although `planning_steps` is 0.")
        return dict.fromkeys(("updates", "planning"), self._finding(student, record, wrong)), None

    def _shared_memory(self, student: Student) -> Mismatch | None:
        """What an agent in a larger world remembered does not even fit a small table."""
        driver = Driven(second_of_two, self.callee)
        args = arguments([1000, 20, *self._settings(Lesson((), 0.5, 0.5, 2000))[2:]])
        if student.try_each(driver, [args])[0] in ([], [[1]]):
            return None
        call = student.pasteable(driver, args)
        return Mismatch("wrong-model", UNTRIED, call=call, expected="a change in state 1 alone")

    def _missing_from(self, student: Student, record: Record) -> dict[str, Mismatch]:
        """Replay lets a pair go undrawn, but in 180 draws among five that has a chance of 2e-17."""
        lesson, tables = max(record, key=lambda each: each[0].planning_steps)
        row = np.reshape(tables[-1], (STATES, ACTIONS))[lesson.moves[0].s]
        if not self._right.models_untried or row.all():
            return {}
        message = "Planning never reaches a visited state's untried actions."
        call = self._call(student, lesson)
        return {"planning": Mismatch("wrong-model", message, call=call, actual=row)}

    def _finding(self, student: Student, record: Record, wrong: Wrong | None) -> Mismatch:
        misses = ((*each, self._right.first_miss(*each)) for each in record)
        lesson, tables, t = next((le, tables, t) for le, tables, t in misses if t is not None)
        before, past = tables[t - 1] if t else (0.0,) * len(tables[0]), lesson.moves[: t + 1]

        def changes(table: Table) -> dict[tuple[int, int], float]:
            return {divmod(i, ACTIONS): round(v, 6) for i, v in enumerate(table) if v != before[i]}

        wrong = wrong or self._described(record, lesson)
        possible = self._right.results(lesson, past, before, tables[t]) or set()
        is_certain = not lesson.planning_steps or len({move[:2] for move in past}) == 1
        expected = f"its own update, then {lesson.planning_steps} on remembered pairs"
        right = next(iter(possible)) if is_certain and len(possible) == 1 else None
        return Mismatch(
            wrong.code,
            f"{wrong.message} Below are the entries that change at `learn{tuple(past[-1])}`.",
            picture=lesson_walk(lesson, tables[: t + 1], right),
            call=self._call(student, lesson, t + 1),
            expected=changes(right) if right else expected,
            actual=changes(tables[t]),
            other_algorithm=wrong.other_algorithm,
        )

    def _described(self, record: Record, missed: Lesson) -> Wrong:
        """Say what can be said of a mistake that is not a known one."""
        if all(all(tables[0][UNSEEN * ACTIONS :]) for _, tables in record):
            return Wrong("wrong-value", "The table does not start at zero.", {})
        if all(value.is_integer() for _, tables in record for value in tables[-1]):
            return Wrong(
                "wrong-value",
                "Its table can hold only whole numbers, so each update loses its fraction.",
                {},
            )
        if not missed.planning_steps:
            return Wrong("wrong-value", "The real step's update is not Q-learning's.", {})
        for lesson, tables in [] if self._right.models_untried else record:
            for t, table in enumerate(tables):
                tried = {move.s * ACTIONS + move.a for move in lesson.moves[: t + 1]}
                if any(value for i, value in enumerate(table) if i not in tried):
                    return Wrong("wrong-model", UNTRIED, {})
        return Wrong("wrong-value", "No draws of remembered pairs lead to this table.", {})

    def _judged(self, student: Student) -> tuple[dict[str, Mismatch], Wrong | None]:
        return student.once(self, partial(self._verdict, student))

    def _check_replay(self, criterion: str, student: Student) -> None:
        if mismatch := self._judged(student)[0].get(criterion):
            raise mismatch

    def _check_sampling(self, student: Student) -> None:
        findings, wrong = self._judged(student)
        if findings and not wrong:
            raise findings["planning"]
        pairs = sampling.WHOLE_ROWS if self._right.models_untried else sampling.UNEVEN
        agent = wrong.made_by(self._right) if wrong else self._right
        draws = max(agent.counts(sampling.DRAWS, len(pairs)))
        if not 0 < draws <= sampling.DRAWS + 1:
            raise findings["planning"]
        replays = sampling.Replays(pairs, draws)

        def draw(turn: int) -> None:
            lesson = sampling.lesson_on(pairs, student.rng(f"dyna {turn}"))
            case = (lesson.moves, *self._settings(lesson))
            ((result,),) = student.draws(Driven(tables_after, self.callee), [(case, 1)], turn)
            replays.add(lesson, self._tables(student, lesson, result))
            replays.call = replays.call or self._call(student, lesson, 2 * len(pairs))

        try:
            judge_sequentially(draw, replays.tests)
        except Mismatch as mismatch:
            # A mistake that is already named may well be what bends the law.
            raise next(iter(findings.values()), mismatch) from None

    def _check_exploration(self, student: Student) -> None:
        choices, draw = self._sampler(student, EXPLORING)
        judge_sequentially(draw, choices.exploration_tests)

    def _check_ties(self, student: Student) -> None:
        choices, draw = self._sampler(student, TIES)
        if self.ties == "random":
            judge_sequentially(draw, choices.tie_tests)
        else:
            draw(0)
            choices.require_first_index()

    def _sampler(
        self, student: Student, plan: dict[float, list[tuple[int, int]]]
    ) -> tuple[Choices, Callable[[int], None]]:
        """The choices are judged on the agent's own table, so a wrong update costs nothing here."""
        callee = Driven(actions_after, self.callee)
        states: dict[Situation, int] = {}

        def case(epsilon: float, asked: list[tuple[int, int]]) -> Args:
            lesson = Lesson(TAUGHT_ROWS, 0.5, 0.9, 0, epsilon=epsilon)
            return lesson.moves, asked, *self._settings(lesson)

        def call(situation: Situation) -> str:
            args = case(situation.epsilon, [(states[situation], 40)])
            return student.pasteable(callee, arguments(args))

        def draw(turn: int) -> None:
            results = student.draws(callee, [(case(*each), 1) for each in plan.items()], turn)
            for (epsilon, asked), (result,) in zip(plan.items(), results, strict=True):
                try:
                    table = _unchanged_table(result)
                    for (s, count), drawn in zip(asked, result["actions"], strict=True):
                        situation = Situation(tuple(table[s].tolist()), epsilon)
                        states[situation] = s
                        choices.actions[situation] += as_indices(drawn, count, ACTIONS)
                except Mismatch as mismatch:
                    mismatch.finding.call = student.pasteable(
                        callee, arguments(case(epsilon, asked))
                    )
                    raise
            if plan is EXPLORING:
                choices.require_greedy()

        choices = Choices(call)
        return choices, draw


@dataclass(eq=False, kw_only=True)
class DynaQPlus(DynaQ):
    """The callee also takes `kappa`, last. Planning adds kappa sqrt(tau) to each reward.

    Tau counts the real steps since the pair was tried, across episodes, and is 0 for the newest.
    With `untried="stay"`, a visited state's untried actions are remembered as staying there for no
    reward; their tau may count from before or after the first step, or from the state's first
    visit. With "ignored", only tried pairs are planned on. All else is as in `DynaQ`.
    """

    untried: str = "stay"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_one_of("untried", self.untried, "stay", "ignored")
        self._right, self._has_bonus = Agent(models_untried=self.untried == "stay"), True


def _explains(agent: Agent, record: Record) -> bool:
    return all(agent.first_miss(lesson, tables) is None for lesson, tables in record)


def _unchanged_table(result: Any) -> Floats:
    before, after = (as_array(result[key], (STATES, ACTIONS), "`Q`") for key in ("before", "after"))
    if not np.isfinite(before).all():
        raise Mismatch("wrong-value", "`Q` holds NaN or an infinity.", actual=before)
    if not np.array_equal(before, after):
        raise Mismatch("wrong-value", "`act` changes the table.", expected=before, actual=after)
    return before
