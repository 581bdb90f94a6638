"""The checks of a tabular TD learner, whatever its signature."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from itertools import groupby
from types import FunctionType
from typing import Any, Literal

import numpy as np

from rlgrade.checks.choices import Choices, Situation
from rlgrade.checks.criteria import Ready, as_test
from rlgrade.checks.evidence import Test, judge_sequentially
from rlgrade.checks.learners import behaviour, episodes, on_policy
from rlgrade.checks.learners.diagnosis import diagnose
from rlgrade.checks.learners.memory import HABITS, Memory
from rlgrade.checks.learners.mistakes import ENDINGS, slips
from rlgrade.checks.learners.plans import Planner
from rlgrade.checks.learners.replay import Q_LEARNING, SARSA, Step
from rlgrade.checks.learners.trials import Course, Run, Trial
from rlgrade.checks.mismatch import Mismatch, raise_all
from rlgrade.checks.numbers import as_array
from rlgrade.checks.source import Code, literal, shipped
from rlgrade.checks.student import Student

SETTINGS = {"env", "seed", "episodes", "gamma", "alpha", "epsilon", "Q", "visits"}
GLOBALS = {"gamma", "alpha", "epsilon"}
IMPORTS = "from rlgrade.probes.env import World, record"
PROBE_STEP = Code("probe_step", "from rlgrade.probes.env import step as probe_step")


@dataclass(eq=False)
class Learner:
    """`train(nb, ...)` runs the student's learner and returns its table. See docs/checks.md."""

    train: Callable[..., Any]
    course: Course
    _: KW_ONLY
    method: Literal["q-learning", "sarsa"] = "q-learning"
    # The globals that a trial sets: their names by setting, or a function that gives their values.
    given: dict[str, str] | Callable[[Trial], dict[str, Any]] | None = None
    epsilon: float | Callable[[int, int], float] | None = None  # or of (episode, episodes)
    step: str | None = None  # the notebook's `step(rng, s, a)`, where there is no `env`
    ties: Literal["random", "first"] = "random"
    _trials: dict[tuple[str, int], list[Trial]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._takes = set(list(inspect.signature(self.train).parameters)[1:])
        if unknown := self._takes - SETTINGS:
            raise TypeError(
                f"after `nb`, train may take only {sorted(SETTINGS)}, not {sorted(unknown)}"
            )
        named = set(self.given) if isinstance(self.given, dict) else set()
        if unknown := named - GLOBALS:
            raise TypeError(f"`given` may name only {sorted(GLOBALS)}, not {sorted(unknown)}")
        self._varies = frozenset(self._takes | ({"gamma"} if callable(self.given) else named))
        shipped(self.train)  # so that what cannot run in a kernel is reported at once
        if "episodes" not in self._takes or ("env" in self._takes) == bool(self.step):
            raise TypeError("train must take `episodes`, and `env` unless the Learner has a `step`")
        if ("epsilon" in self._varies) == (self.epsilon is not None):
            raise TypeError("either train takes `epsilon`, or the Learner is told it, by epsilon=")

    def checks(self, id: str, **weights: float) -> Callable[..., None]:
        """Return a test of all that can be judged. Assign it to a name that starts with `test_`."""
        rule = "SARSA" if self.method == "sarsa" else "Q-learning"
        ties = "at random" if self.ties == "random" else "by the lowest index"
        counts = int("visits" in self._takes)
        ready = {
            "episodes": Ready("It plays whole episodes, in any world.", 1, self.check_episodes),
            "updates": Ready(f"Each update follows the {rule} rule.", 3, self.check_updates),
            "endings": Ready("A time limit is told from an ending.", 2, self.check_endings),
            "visits": Ready("Each step is counted.", counts, self.check_visits),
            "returns": Ready("It reports each episode's return.", 0, self.check_returns),
            "exploration": Ready("It is epsilon-greedy.", 2, self.check_exploration),
            "ties": Ready(f"Ties are broken {ties}.", 1, self.check_ties),
        }
        return as_test(id, ready, weights)

    def check_episodes(self, student: Student) -> None:
        """Episodes start, advance and stop as they should, in a world of any size."""
        runs, failure = self._recorded(student)
        if self.step:
            episodes.check_typed_limit(runs, self.course)
        episodes.check_loop(runs, self.course)
        if failure:
            raise failure

    def check_updates(self, student: Student) -> None:
        """The target, the discount and the step size are the textbook's."""
        episodes.check_states(self._finished(student), self.course)
        raise_all([m for m in self.diagnosis(student) if m.finding.code not in ENDINGS])

    def check_endings(self, student: Student) -> None:
        """An ending drops the next state's value; a time limit does not."""
        found = self.diagnosis(student)
        raise_all([m for m in found if m.finding.code in (*ENDINGS, "wrong-value")])
        # Only a planted table shows which action was drawn at a time limit.
        if self.method == "sarsa" and "Q" in self._takes and not found:
            self._check_unseen(student)

    def check_visits(self, student: Student) -> None:
        episodes.check_visits(self._finished(student))

    def check_returns(self, student: Student, *, discounted: bool = False) -> None:
        episodes.check_returns(self._finished(student), self.course, discounted=discounted)

    def check_ties(self, student: Student) -> None:
        if self.ties == "random":
            self._judge(student, "ties", Choices.tie_tests, lambda choices: None)
        else:
            first = behaviour.require_first_index
            self._judge(student, "first_ties", Choices.exploration_tests, first)

    def check_exploration(self, student: Student) -> None:
        """It is greedy, except that it explores uniformly at the rate that it should."""
        self._judge(student, "exploration", Choices.exploration_tests, Choices.require_greedy)

    def _judge(
        self,
        student: Student,
        plan: str,
        tests: Callable[[Choices], list[Test]],
        then: Callable[[Choices], None],
    ) -> None:
        def judge(forgetful: bool) -> None:
            memory = Memory(HABITS.get(plan, ()))
            observe = partial(behaviour.observe, memory=memory, forgetful=forgetful)
            choices, draw = self._sampler(student, plan, observe)
            further = [choices.first_step_tests] if plan == "exploration" else []
            judge_sequentially(draw, partial(tests, choices), *further, memory.tests)
            then(choices)

        try:
            judge(forgetful=False)
        except (Mismatch, ExceptionGroup):
            # Without a planted table, a lost update changes which actions are best.
            if "Q" in self._takes or not self._is_forgetful(student):
                raise
            judge(forgetful=True)

    def _is_forgetful(self, student: Student) -> bool:
        try:
            return any(m.finding.code == "final-update-lost" for m in self.diagnosis(student))
        except Mismatch:
            return False

    def _check_unseen(self, student: Student) -> None:
        choices, draw = self._sampler(student, "unseen", on_policy.observe_unseen)
        failure = _failure(lambda: judge_sequentially(draw, choices.exploration_tests))
        # A fault in the loop or in the behaviour shows here too, but has its own check.
        others = self.check_episodes, self.check_exploration
        if failure and not any(_failure(partial(check, student)) for check in others):
            raise on_policy.named(failure, choices) if choices.actions else failure

    def diagnosis(self, student: Student) -> list[Mismatch]:
        def epsilon(step: Step) -> float:
            return self._epsilon(step.trial, step.move.episode)

        sarsa = self.method == "sarsa"
        known = partial(slips, self.course, on_policy=sarsa, schedule=epsilon)
        rule = SARSA if sarsa else Q_LEARNING
        return student.once(
            (self, "diagnosis"), lambda: diagnose(self._finished(student), rule, known())
        )

    def _epsilon(self, trial: Trial, episode: int) -> float:
        if callable(self.epsilon):
            return round(self.epsilon(episode, trial.episodes), 12)
        return trial.epsilon if self.epsilon is None else self.epsilon

    def _recorded(self, student: Student) -> tuple[list[Run], Mismatch | None]:
        """Return the runs, and what went wrong only in worlds unlike the course's."""

        def record() -> tuple[list[Run], Mismatch | None]:
            runs, failure = self._run(student, self._planned(student, "updates"))
            if failure:
                raise failure
            more, failure = self._run(student, self._planned(student, "elsewhere"))
            return runs + more, failure and failure.as_hard_coded("in a world of another size")

        return student.once((self, "runs"), record)

    def _finished(self, student: Student) -> list[Run]:
        runs, _ = self._recorded(student)
        finished = [run for run in runs if run.finished]
        if len(finished) < len(runs) / 2:
            self.check_episodes(student)
        return finished

    def _sampler(
        self, student: Student, plan: str, observe: Callable[[Run, Choices, list[float]], bool]
    ) -> tuple[Choices, Callable[[int], None]]:
        sources: dict[Situation, tuple[int, Run]] = {}  # the run that meets each most often
        choices = Choices(lambda situation: sources[situation][1].repeat(""))

        def draw(turn: int) -> None:
            runs, failure = self._run(student, self._planned(student, plan, turn))
            if failure:
                raise failure
            usable = 0
            for run in runs:
                epsilons = [self._epsilon(run.trial, i) for i in range(run.trial.episodes)]
                before = {situation: len(taken) for situation, taken in choices.actions.items()}
                usable += (understood := observe(run, choices, epsilons))
                if understood and self.method == "sarsa":
                    on_policy.require_new_state(run, epsilons)
                for situation, taken in choices.actions.items():
                    met = len(taken) - before.get(situation, 0)
                    if met and met > sources.get(situation, (0,))[0]:
                        sources[situation] = met, run
            if usable < len(runs) / 2:
                self.check_episodes(student)
                raise_all(self.diagnosis(student))
                raise Mismatch("wrong-value", "The table changed in a way that no update explains.")

        return choices, draw

    def _planned(self, student: Student, plan: str, turn: int = 0) -> list[Trial]:
        key = plan, student.seed(f"{plan} {turn}")
        if key not in self._trials:
            rng, short = np.random.default_rng(key[1]), self.method == "sarsa"
            schedule = self.epsilon if callable(self.epsilon) else None
            planner = Planner(self.course, self._varies, rng, short, schedule)
            self._trials[key] = getattr(planner, plan)()
        return self._trials[key]

    def _run(self, student: Student, trials: list[Trial]) -> tuple[list[Run], Mismatch | None]:
        assert isinstance(self.train, FunctionType)
        setup = f"{IMPORTS}\n{shipped(self.train)}"
        runs: list[Run] = []
        for edits, group in groupby(trials, self._edits):
            view, batch = student.given(**edits), list(group)
            calls = [self._call(trial) for trial in batch]
            outputs, failure = view.try_evaluate(calls, setup, label=f"{batch[0].world.seed}")
            run = None
            for trial, call, output in zip(batch, calls, outputs, strict=False):
                run = Run(trial, output, partial(_pasteable, view, call, setup), earlier=run)
                try:
                    self._read(run)
                except Mismatch as mismatch:
                    mismatch.finding.call = run.repeat("")
                    return runs, mismatch
                runs.append(run)
            if failure:
                return runs, failure
        return runs, None

    def _edits(self, trial: Trial) -> dict[str, Any]:
        edits: dict[str, Any] = {self.step: PROBE_STEP} if self.step else {}
        if callable(self.given):
            return self.given(trial) | edits
        return {name: trial.offered[key] for key, name in (self.given or {}).items()} | edits

    def _call(self, trial: Trial) -> str:
        wanted = self._takes | {"seed"}
        settings = {name: value for name, value in trial.offered.items() if name in wanted}
        return f"record({self.train.__name__}, nb, {trial.world!r}, {literal(settings)})"

    def _read(self, run: Run) -> None:
        log = run.output.get("log") if type(run.output) is dict else None
        if not isinstance(log, np.ndarray) or log.ndim != 1 or log.dtype.kind != "i":
            raise Mismatch("crash", "Your code interfered with the record of its steps.")
        run.relive(through_env=not self.step)
        if not run.episodes:
            way = f"`{self.step}`" if self.step else "the `env` that it is given"
            code = "not-learned" if self.step else "hard-coded"
            raise Mismatch(
                code, f"The learner never took a step through {way}.", hint=f"Act through {way}."
            )
        if run.finished:
            shape = run.trial.world.states, run.trial.world.actions
            run.table = as_array(run.output.get("table"), shape, "The table").tolist()


def _failure(check: Callable[[], None]) -> Mismatch | None:
    found = None
    try:
        check()
    except* Mismatch as group:
        found = group.exceptions[0]
    assert found is None or isinstance(found, Mismatch)
    return found


def _pasteable(student: Student, call: str, setup: str, around: str) -> str:
    printers = [name for name in ("show", "traced") if around.startswith(name)]
    setup = setup.replace(IMPORTS, ", ".join([IMPORTS, *printers]))
    return student.snippet(around.format(call), setup)
