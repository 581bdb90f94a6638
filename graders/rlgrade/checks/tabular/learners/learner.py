"""The checks of a tabular TD learner, whatever its interface and conventions."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, islice
from typing import ClassVar

from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.chance.evidence import Test, judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.flags import REFUSED
from rlgrade.checks.mismatch import Mismatch, raise_all
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.learners import behaviour, episodes, on_policy
from rlgrade.checks.tabular.learners.diagnosis import Diagnosis, OneStep, diagnose, explanation
from rlgrade.checks.tabular.learners.memory import HABITS, Memory
from rlgrade.checks.tabular.learners.plans import Planner
from rlgrade.checks.tabular.learners.replay import UpdateRule
from rlgrade.checks.tabular.learners.runner import Outcome, Runner
from rlgrade.checks.tabular.learners.slips import right_updates, slips
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Move, Run

EXPLORES_WRONGLY = "explores wrongly"  # which has then cost its marks, under any rule for ties
LEARNING = "episodes", "updates", "endings", "visits", "returns"
METHODS = {"q-learning": "Q-learning", "sarsa": "SARSA", "expected-sarsa": "Expected SARSA"}
ENDINGS = {"cut": "A time limit is told from an ending.", "ending": "A time limit is an ending."}
FLOOR_BATCHES = 6

Observer = Callable[[Run, behaviour.Epsilons], list[tuple[Situation, int]] | None]


@dataclass(eq=False)
class Learner(Task, Rule):
    """Judges a whole training loop. docs/rules.md says how to write `train`, which runs it.

    Settings, with the default first:
        method        "q-learning", "sarsa" or "expected-sarsa".
        terminal      "masked", or "zero" if an ending leads to a row that stays zero.
        time_limit    "cut" (bootstrap there), "ending" (do not), "either" or "none". With
                      `api="gym"`, "cut" means "either", as "ending" does with `terminal="zero"`.
        api           "gymnasium", or "gym": `reset` gives a state, and `step` four values.
        ties          "random", "first" or "any".
        close_values  "distinct", or "tied" to allow a tolerance among the best values.
        explores      "all" actions, or only the "others" than the greedy one.
        next_action   SARSA bootstraps on the action "taken", or on one "drawn" for the target.
        sizes         "any", or "fixed" if code may assume the course's states and actions.
        returns       "undiscounted" or "discounted".
        lengths       "either" an episode's steps or the index of its last, or only its "steps".
        initial       The value at which the learner's own table starts.
        epsilon       If `train` cannot pass it on: a number, a function of `(episode, episodes)`,
                      or a formula such as "10 / (10 + n)" in the state's earlier visits.
        given         The globals to edit, by the name of `env`, `episodes`, `alpha`, `gamma`,
                      `epsilon` or a size. Or a function of the `Trial` that gives any names'
                      values, which must include the discount.
        step          The name of the notebook's own `step(rng, s, a)`, which a test replaces.
        by_default    A second adapter that leaves `alpha` out, to test the student's default.
        longest       The most steps in a test episode, for code that cuts episodes itself.

    Criteria: `episodes` 1, `updates` 3, `endings` 2, `exploration` 2, `ties` 1, and `visits` 1 if
    `train` takes them. `returns`, `lengths` and `policy` judge those keys of a dictionary that
    `train` returns, and weigh 0. `learning` (0) replaces `episodes`, `updates`, `endings`, `visits`
    and `returns` by one criterion. Each is also a method, such as `check_updates(student)`.

    An action that SARSA draws and does not take is judged only if `train` takes `env` and `Q`, and
    sizes are "any". Random first values and illegal actions are not supported.
    """

    title: ClassVar[str] = ""  # if `method` does not say it
    planner: ClassVar[type[Planner]] = Planner

    def __post_init__(self) -> None:
        super().__post_init__()
        self._runner = Runner(self, self.planner)
        self._default = self.by_default and replace(self, train=self.by_default, by_default=None)

    def checks(self, id: str, **weights: float) -> Callable[..., None]:
        if weights.get("visits") and "visits" not in self.takes:
            raise TypeError("`visits` can be judged only if train takes `visits`")
        if weights.get("ties") and self.ties == "any":
            raise TypeError('`ties` cannot be judged where ties="any"')
        covered = dict.fromkeys(LEARNING if weights.get("learning") else (), 0.0)
        return super().checks(id, **covered | weights)

    def criteria(self) -> dict[str, Criterion]:
        method, counts = self.title or METHODS[self.method], int("visits" in self.takes)
        learning = f"It updates, stops and reports as {method} should."
        endings = ENDINGS.get(self.time_limit, "An episode's last step is learned from.")
        returns = f"It reports each episode's {self.returns} return."
        ties = f"Ties are broken {'by the lowest index' if self.ties == 'first' else 'uniformly'}."
        return {
            "learning": Criterion(learning, 0, self.check_learning),
            "episodes": Criterion("It plays the episodes asked for.", 1, self.check_episodes),
            "updates": Criterion(f"Each update follows the {method} rule.", 3, self.check_updates),
            "endings": Criterion(endings, 2, self.check_endings),
            "visits": Criterion("Each step is counted.", counts, self.check_visits),
            "returns": Criterion(returns, 0, self.check_returns),
            "lengths": Criterion("It reports each episode's length.", 0, self.check_lengths),
            "policy": Criterion("Its policy prefers a best action.", 0, self.check_policy),
            "exploration": Criterion("It is epsilon-greedy.", 2, self.check_exploration),
            "ties": Criterion(ties, int(self.ties != "any"), self.check_ties),
        }

    def glance(self, student: Student) -> None:
        runs = self._runner.run(student, "usual")
        episodes.check_loop(runs, self.course)
        if not any(all(explanation(run, rule) is not None for run in runs) for rule in self._right):
            raise Mismatch("wrong-value", "The table does not follow the update rule.")

    @cached_property
    def _right(self) -> list[UpdateRule]:
        return right_updates(self)

    def check_learning(self, student: Student) -> None:
        """All but the choice of actions, as one criterion for a variant of an earlier question."""
        self.check_updates(student)
        self.check_episodes(student)
        self.check_endings(student)
        if "visits" in self.takes:
            self.check_visits(student)
        if "returns" in self._finished(student)[0].output:
            self.check_returns(student)

    def check_episodes(self, student: Student) -> None:
        """Episodes start, advance and stop as they should, in any world."""
        runs, failure = self._recorded(student)
        if not self.has_env and self.time_limit != "none":
            episodes.check_typed_limit(runs, self.course)
        episodes.check_loop(runs, self.course)
        if failure:
            raise failure
        episodes.check_loop(self._runner.run(student, "long"), self.course)

    def check_updates(self, student: Student) -> None:
        """The target, the discount and the step size are the textbook's."""
        episodes.check_states(self._finished(student), self.course)
        raise_all(self._diagnosed(student).costing("updates"))
        if self._default and not self.diagnosis(student):
            runs = [run for run in self._default._runner.run(student, "usual") if run.finished]
            raise_all(self._default._diagnose(student, runs).costing("updates"))
        if self.next_action == "drawn":
            self._check_unseen(student)

    def check_endings(self, student: Student) -> None:
        """An ending drops the next state's value, and a time limit does as the course says."""
        raise_all(self._diagnosed(student).costing("endings"))
        if self.next_action == "taken":
            self._check_unseen(student)

    def check_visits(self, student: Student) -> None:
        episodes.check_visits(self._finished(student), self._diagnosed(student).rule)

    def check_returns(self, student: Student, *, discounted: bool = False) -> None:
        runs, discounted = self._finished(student), discounted or self.returns == "discounted"
        episodes.check_returns(runs, self.course, discounted=discounted)
        if not self.diagnosis(student):
            episodes.check_yields(runs)

    def check_lengths(self, student: Student) -> None:
        episodes.check_reported_lengths(self._finished(student), self.lengths == "either")

    def check_policy(self, student: Student) -> None:
        episodes.check_policy(self._finished(student))

    def check_ties(self, student: Student) -> None:
        def first_index_tests(choices: Choices) -> list[Test]:
            if "epsilon" not in self.varies:
                return behaviour.first_index_tests(choices, self.explores == "others")
            has_cost = EXPLORES_WRONGLY in student.attempt.remembered
            return [] if has_cost or self.explores == "others" else choices.exploration_tests()

        if self.ties == "random":
            self._judge(student, "ties", Choices.tie_tests)
        elif self.ties == "first":
            self._judge(student, "first_ties", first_index_tests, Choices.require_first_index)

    def check_exploration(self, student: Student) -> None:
        """It is greedy, except that it explores uniformly at the rate that it should."""
        try:
            self._judge(student, "exploration", Choices.exploration_tests, Choices.require_greedy)
            self._judge(student, "floor", Choices.exploration_tests)
        except (Mismatch, ExceptionGroup):
            student.attempt.remembered[EXPLORES_WRONGLY] = True
            runs = self._runner.attempt(student, "exploration")[0]
            if "schedule" in self.takes and runs and all("scheduled" not in r.output for r in runs):
                message = "It never calls the schedule of epsilon that it is given."
                code, call = "wrong-exploration-rate", runs[0].repeat()
                raise Mismatch(code, message, call=call, other_algorithm=True) from None
            raise

    def diagnosis(self, student: Student) -> list[Mismatch]:
        """Return what is wrong with the updates, those at an episode's end included."""
        return [mismatch for mismatch, _ in self._diagnosed(student).found]

    def _judge(
        self,
        student: Student,
        plan: str,
        tests: Callable[[Choices], list[Test]],
        then: Callable[[Choices], None] = lambda choices: None,
    ) -> None:
        def judge(view: behaviour.View, *, despite: bool) -> None:
            memory = Memory(HABITS.get(plan, ()))
            others, tied = self.explores == "others", plan.endswith("ties")
            observe = partial(behaviour.observe, view, memory, spares_best=others, tied=tied)
            choices, draw = self._sampler(student, plan, observe, despite=despite)
            memory.plainer = choices.fixed_tie
            further = [choices.first_step_tests] if plan == "exploration" else []
            judge_sequentially(draw, partial(tests, choices), *further, memory.tests)
            then(choices)

        try:
            judge(self._as_planned, despite=False)
        except (Mismatch, ExceptionGroup):
            # A wrong update changes which actions are best, and has its own criterion.
            if _failure(partial(self._finished, student)) or not self.diagnosis(student):
                raise
            first, *others = self._views_despite(self._diagnosed(student))
            if all(_failure(partial(judge, view, despite=True)) for view in others):
                judge(first, despite=True)

    def _as_planned(
        self, run: Run, epsilons: behaviour.Epsilons
    ) -> list[tuple[Move, behaviour.Row]]:
        return behaviour.as_planned(run, epsilons)

    def _views_despite(self, diagnosis: Diagnosis) -> list[behaviour.View]:
        return behaviour.views_despite(diagnosis)

    def _check_unseen(self, student: Student) -> None:
        if not self.shows_draws or self.diagnosis(student):
            return
        choices, draw = self._sampler(student, "unseen", partial(on_policy.observe_unseen, self))
        failure = _failure(lambda: judge_sequentially(draw, choices.exploration_tests))
        # A fault in the loop or in the behaviour shows here too, but has its own check.
        others = self.check_episodes, self.check_exploration
        if failure and not any(_failure(partial(check, student)) for check in others):
            raise on_policy.named(self, failure, choices) if choices.actions else failure

    def _diagnosed(self, student: Student) -> Diagnosis:
        runs = self._finished(student)
        return student.once((self, "diagnosis"), lambda: self._diagnose(student, runs))

    def _diagnose(self, student: Student, runs: list[Run]) -> Diagnosis:
        more = partial(self._more, student)
        return diagnose(runs, self._right, partial(slips, self), more, OneStep())

    def _more(self, student: Student, plan: str) -> list[Run]:
        return [run for run in self._runner.attempt(student, plan)[0] if run.finished]

    def _recorded(self, student: Student) -> Outcome:
        """Return the runs, and what went wrong only in worlds unlike the course's."""

        def record() -> Outcome:
            runs = self._runner.run(student, "usual") + self._runner.run(student, "lengthy")
            in_numpy, failure = self._runner.attempt(student, "in_numpy")
            if failure and failure.finding.code != "exception":
                raise failure
            if failure:
                student.note(REFUSED)
            more, failure = self._runner.attempt(student, "elsewhere")
            change = "in a world of another size" if self.sizes == "any" else "in another world"
            return runs + in_numpy + more, failure and failure.as_hard_coded(change)

        return student.once((self, "runs"), record)

    def _finished(self, student: Student) -> list[Run]:
        runs, _ = self._recorded(student)
        finished = [run for run in runs if run.finished]
        if len(finished) < len(runs) / 2:
            self.check_episodes(student)
        return finished

    def _sampler(
        self, student: Student, plan: str, observe: Observer, *, despite: bool = False
    ) -> tuple[Choices, Callable[[int], None]]:
        """Judging `despite` a wrong update may leave few choices whose law is known."""
        sources: dict[Situation, tuple[int, Run]] = {}  # the run that meets each most often
        choices, turns = Choices(lambda situation: sources[situation][1].repeat()), count()

        choices.setting = lambda situation: self._setting(sources[situation][1], situation)

        def add(run: Run) -> bool:
            epsilons, met = self.epsilons(run), defaultdict(list)
            seen = observe(run, epsilons)
            for situation, action in seen or ():
                met[situation].append(action)
            for situation, actions in met.items():
                choices.actions[situation] += actions
                if len(actions) > sources.get(situation, (0,))[0]:
                    sources[situation] = len(actions), run
            if seen and self.method == "sarsa":
                on_policy.require_new_state(run, epsilons)
            return seen is not None

        def draw(_: int) -> None:
            for turn in islice(turns, FLOOR_BATCHES if plan == "floor" else 1):
                plans = [plan, "long"] if plan == "exploration" else [plan]
                runs = [run for p in plans for run in self._runner.run(student, p, turn, despite)]
                if sum(map(add, runs)) < len(runs) / 2 and not despite:
                    self.check_episodes(student)
                    message = "The table changed in a way that no update explains."
                    raise Mismatch("wrong-value", message)
                if plan == "floor" and behaviour.is_above_half(choices):
                    return

        return choices, draw

    def _setting(self, run: Run, situation: Situation) -> str:
        """Say in which episode of which run the situation was met, if epsilon depends on that."""
        due = [i for i, rates in enumerate(self.epsilons(run)) if situation.epsilon in rates]
        where = f"a run of {run.trial.episodes} episodes in a test world"
        if not due or not (callable(self.epsilon) or "schedule" in self.takes):
            return f", in {where}"
        longest = max(due, key=lambda episode: len(run.episodes[episode]))
        return f", as in episode {longest} (counting from 0) of {where}"


def _failure(check: Callable[[], object]) -> Mismatch | None:
    found = None
    try:
        check()
    except* Mismatch as group:
        found = group.exceptions[0]
    assert found is None or isinstance(found, Mismatch)
    return found
