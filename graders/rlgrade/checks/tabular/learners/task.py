"""What a course asks of its learner: its values, its interface and its conventions."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Literal, get_args, get_origin

from rlgrade.checks.settings import is_name, is_within, require, require_one_of
from rlgrade.checks.source import shipped
from rlgrade.checks.student import Driven, opening
from rlgrade.checks.tabular.learners.trials import SIZES, Run, Trial, formula
from rlgrade.runtime.probes.world import SCHEDULE

GLOBALS = {"env", "episodes", "gamma", "alpha", "epsilon", *SIZES}
ARGUMENTS = {"step", "seed", "schedule", "initial", "Q", "visits", *GLOBALS}

# Text is a call in the notebook, such as "learn(env, episodes)[0]".
Adapter = Callable[..., Any] | str | Driven


@dataclass(frozen=True)
class Course:
    """The values that students know, so that one which they typed in is named `hard-coded`.

    `alpha` may be a formula in the visit count, such as "1 / n". `episodes` is the most that the
    course trains for. One test episode lasts `limit` steps, or 200 if that is more.
    """

    states: int
    actions: int
    gamma: float
    limit: int = 100
    start: int = 0
    goal: int | None = None
    alpha: float | str = 0.5  # a number, or an expression in the visit count `n`
    episodes: int = 5000  # the most that the course trains for

    def __post_init__(self) -> None:
        for name, least in [("states", 2), ("actions", 1), ("limit", 1), ("episodes", 2)]:
            value = getattr(self, name)
            require(name, value, is_within(value, least, kind=Integral), f"{least} or more")
        for name in ("start",) if self.goal is None else ("start", "goal"):
            value, last = getattr(self, name), self.states - 1
            require(name, value, is_within(value, 0, last, Integral), f"a state, from 0 to {last}")
        require("gamma", self.gamma, is_within(self.gamma, 0, 1), "a number from 0 to 1")
        wanted = 'a positive number, or a formula in the visit count such as "1 / n"'
        require("alpha", self.alpha, is_within(_at(self.alpha, 1), 1e-300), wanted)

    @classmethod
    def from_env(
        cls, env: Any, gamma: float, alpha: float | str = 0.5, episodes: int = episodes
    ) -> "Course":
        spaces = env.observation_space, env.action_space
        if not all(hasattr(space, "n") and space.shape == () for space in spaces):
            raise TypeError("the spaces must be Discrete; or write Course(states, actions, gamma)")
        limit = getattr(env.spec, "max_episode_steps", None) or cls.limit
        start = int(env.reset(seed=0)[0])
        return cls(int(spaces[0].n), int(spaces[1].n), gamma, limit, start, None, alpha, episodes)


def _at(value: Any, n: int) -> Any:
    try:
        return formula(value)(n) if isinstance(value, str) else value
    except (SyntaxError, NameError, TypeError, ArithmeticError):
        return None


def _adapter(train: Adapter) -> tuple[str, list[str], str]:
    """Return its name, the settings that it takes, and its source."""
    if isinstance(train, Driven):  # its driver takes the student's function, and then the settings
        assert not isinstance(train.driver, str)
        takes = list(inspect.signature(train.driver).parameters)[1 + len(train.first) :]
        start, setup = opening(train)
        listed = ", ".join(takes)
        return (
            "driven",
            takes,
            f"{setup}\ndef driven(nb, {listed}):\n    return {start}{listed})",
        )
    if inspect.isfunction(train):
        return train.__name__, list(inspect.signature(train).parameters)[1:], shipped(train)
    require("train", train, isinstance(train, str), "a function of `nb`, or a call as text")
    nodes = ast.walk(ast.parse(f"nb.{train}", mode="eval"))
    takes = sorted({node.id for node in nodes if isinstance(node, ast.Name)} - {"nb", "np"})
    return "train", takes, f"def train({', '.join(['nb', *takes])}):\n    return nb.{train}"


@dataclass(eq=False)
class Task:
    """How a course's learner is called, and its conventions. `Learner` describes them."""

    train: Adapter
    course: Course
    _: KW_ONLY
    method: Literal["q-learning", "sarsa", "expected-sarsa"] = "q-learning"
    # The globals that a trial sets: their names by setting, or a function that gives their values.
    given: dict[str, str] | Callable[[Trial], dict[str, Any]] | None = None
    # A number, a formula in the state's earlier visits `n`, or a function of (episode, episodes).
    epsilon: float | str | Callable[[int, int], float] | None = None
    step: str | None = None  # the notebook's `step(rng, s, a)`, where there is no `env`
    by_default: Adapter | None = None  # as `train`, but leaving defaults to the student
    initial: float = 0.0
    longest: int | None = None  # steps in an episode, for code that may cut episodes itself
    api: Literal["gymnasium", "gym"] = "gymnasium"
    sizes: Literal["any", "fixed"] = "any"
    terminal: Literal["masked", "zero"] = "masked"
    time_limit: Literal["cut", "ending", "either", "none"] = "cut"
    ties: Literal["random", "first", "any"] = "random"
    close_values: Literal["distinct", "tied"] = "distinct"
    explores: Literal["all", "others"] = "all"
    next_action: Literal["taken", "drawn"] = "taken"
    returns: Literal["undiscounted", "discounted"] = "undiscounted"
    lengths: Literal["either", "steps"] = "either"

    tables: ClassVar[int] = 1
    bootstraps: ClassVar[bool] = True
    extra: ClassVar[dict[str, tuple[float, ...]]] = {}  # further settings, and the values to try

    def __post_init__(self) -> None:
        self._check_values()
        self.name, self.parameters, self.source = _adapter(self.train)
        self.takes = set(self.parameters)
        self.names = self.given if isinstance(self.given, dict) else {}
        self.varies = self.takes | ({"gamma"} if callable(self.given) else set(self.names))
        self.has_env = "env" in self.varies
        # Then the notebook's own statements meet the probe, and run again for each trial.
        self.is_top_level = not {"env", "episodes"}.isdisjoint(self.names)
        # One flag for both, or a terminal row for both, leaves nothing that tells them apart.
        if (self.api, self.time_limit) == ("gym", "cut"):
            self.time_limit = "either"
        if (self.terminal, self.time_limit) == ("zero", "ending"):
            self.time_limit = "either"
        # Only a planted table shows which action SARSA drew, if it goes on to take none or another.
        is_planted = self.has_env and "Q" in self.takes and self.sizes == "any"
        self.shows_draws = self.method == "sarsa" and is_planted and self.time_limit == "cut"
        self._check_interface()

    def _check_values(self) -> None:
        for field in fields(self):
            if get_origin(field.type) is Literal:
                require_one_of(field.name, getattr(self, field.name), *get_args(field.type))
        require("course", self.course, isinstance(self.course, Course), "a Course")
        require("step", self.step, self.step is None or is_name(self.step), "a function's name")
        require("initial", self.initial, is_within(self.initial, -1e9, 1e9), "a number")
        is_long = self.longest is None or is_within(self.longest, 10, kind=Integral)
        require("longest", self.longest, is_long, "10 or more")
        given = {} if self.given is None or callable(self.given) else self.given
        are_names = isinstance(given, dict) and all(map(is_name, given.values()))
        require("given", given, are_names, "a function, or a dictionary of the notebook's names")
        rule = self.epsilon
        rates = [rule(i, 4) if callable(rule) else _at(rule, i) for i in range(4)]
        is_rate = all(is_within(r, 0, 1) for r in rates) and (type(rule) is not str or "n" in rule)
        wanted = 'from 0 to 1: a number, a function, or a formula such as "1 / (1 + n)"'
        require("epsilon", rule, rule is None or is_rate, wanted)

    def _check_interface(self) -> None:
        def refuse(is_wrong: object, message: str) -> None:
            if is_wrong:
                raise TypeError(message)

        varies, is_zero = self.varies, self.terminal == "zero"
        arguments, names = {*ARGUMENTS, *self.extra}, {*GLOBALS, *self.extra}
        refuse(self.takes - arguments, f"after `nb`, train may take only {sorted(arguments)}")
        refuse(self.names.keys() - names, f"`given` may name only {sorted(names)}")
        refuse("episodes" not in varies, "train must take `episodes`, or `given` must name it")
        has_step = bool(self.step) or "step" in varies
        refuse(self.has_env == has_step, "the learner must act in an `env` or through a `step`")
        refuse(self.has_env and varies & {"start", "goal"}, "`start` and `goal` go with a `step`")
        ways = len(varies & {"epsilon", "schedule"}) + (self.epsilon is not None)
        refuse(ways != 1, "either train takes `epsilon` or `schedule`, or give Learner epsilon=")
        if self.initial or "initial" in varies:
            refuse(is_zero or "Q" in varies, '`initial` goes with neither `Q` nor terminal="zero"')
        refuse(is_zero and self.course.states < 4, 'terminal="zero" needs 4 states or more')
        if self.next_action == "drawn":
            needs = 'method="sarsa", `env`, `Q`, and the default `sizes`, `api` and `time_limit`'
            refuse(not self.shows_draws, f'next_action="drawn" needs {needs}')

    def epsilon_at(self, trial: Trial, episode: int, visits: float) -> float:
        if "schedule" in self.takes:
            return SCHEDULE[episode % len(SCHEDULE)]
        if callable(self.epsilon):
            return round(self.epsilon(episode, trial.episodes), 12)
        return trial.epsilon if self.epsilon is None else formula(self.epsilon)(visits)

    def epsilons(self, run: Run) -> list[list[float | None]]:
        """Return epsilon by episode and time, or None where the task does not settle it."""
        trial = run.trial
        visits = [0] * trial.world.states if trial.visits is None else trial.visits.sum(1).tolist()
        found: list[list[float | None]] = []
        for episode, moves in enumerate(run.episodes):
            if episode >= trial.episodes or not isinstance(self.epsilon, str):
                epsilon = self.epsilon_at(trial, episode, 0) if episode < trial.episodes else None
                found.append([epsilon] * len(moves))
                continue
            found.append([])
            for move in moves:
                # After a step that stays, the next action may be picked before that is counted.
                stayed = move.time and moves[move.time - 1].state == move.state
                found[-1].append(None if stayed else formula(self.epsilon)(visits[move.state]))
                visits[move.state] += 1
        return found
