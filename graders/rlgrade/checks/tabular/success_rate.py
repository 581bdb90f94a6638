"""Evaluating a table by playing it: the share of episodes that reach the goal."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from rlgrade.checks.budgets import Budget
from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.chance.evidence import Events, judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array, close
from rlgrade.checks.properties import Cases, holds
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Driven, Student

Rows = list[tuple[float, ...]]
Watched = dict[str, Any]  # each step in "played" is (state, action, reward, terminated, truncated)
POLICIES: list[tuple[Rows, float, int]] = [
    ([(1.000004, -1.0, 1.0, 0.25), (0.0, -1.0, 0.25, 0.5)], 0.0, 20),
    ([(0.5, 0.0, 0.0, 0.5)], 0.0, 40),
    ([(0.0, 0.25, 0.0, 1.0)], 0.5, 90),
]


class SuccessRate(Rule):
    """`callee(Q, env, epsilon, num_episodes, seed)` plays a frozen table on a Gymnasium lake.

    It returns the share of episodes that reach the goal. With `acts="greedy"`, epsilon is always 0.
    `ties` is "random", "first" or "any", and `episodes` is the course's budget.
    Criteria: `share`, `actions`.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        episodes: int = 1000,
        acts: str = "epsilon-greedy",
        ties: str = "random",
    ) -> None:
        require_one_of("acts", acts, "epsilon-greedy", "greedy")
        require_one_of("ties", ties, "random", "first", "any")
        self.callee, self.budget = Driven(on_a_lake, callee), Budget("episodes", episodes)
        self.acts, self.ties = acts, ties

    def criteria(self) -> dict[str, Criterion]:
        share = "It plays whole episodes, changes no value, and returns the share that succeed."
        return {
            "share": Criterion(share, 1, self.check_share),
            "actions": Criterion(f"Its actions are {self.acts}.", 1, self.check_actions),
        }

    def check_share(self, student: Student) -> None:
        seed, epsilon = student.seed("lake 0"), 0.0 if self.acts == "greedy" else 0.5

        def check(fit: Callable[[int], int]) -> None:
            runs = [
                ([(0.0, 0.5, 1.0, 0.0)], 0.0, fit(37), seed),
                ([(0.0, 1.0, 0.5, 0.0)], epsilon, fit(61), seed),
                ([(1.0, 0.0, 0.0, 0.0)], 0.0, fit(2), seed, 150),  # by the wall until time runs out
            ]
            holds(student, self.callee, Cases(examples=runs), _judge_share)

        self.budget.run(student, check)

    def check_actions(self, student: Student) -> None:
        calls: dict[object, str] = {}
        choices, streaks = Choices(calls.__getitem__), Events()

        def play(rows: Rows, epsilon: float, episodes: int, seed: int) -> None:
            run = self.budget.run(
                student, lambda fit: student.call(self.callee, rows, epsilon, fit(episodes), seed)
            )
            _require_played(run, call := student.attempt.last_call())
            if len(set(run["seeds"])) < 3 and None not in run["seeds"]:
                return  # repeated luck has cost its marks, and these draws are not independent
            situations = [Situation(row, epsilon, "while evaluating") for row in rows]
            calls.update(dict.fromkeys([*situations, "last"], call))
            for steps in run["played"]:
                seen = [(situations[state % len(rows)], action) for state, action, *_ in steps]
                for situation, action in seen:
                    choices.actions[situation].append(action)
                for (before, taken), (now, action) in pairwise(seen):
                    if epsilon and taken in before.worse:
                        streaks.add(action in now.worse, 1, now.chance_of(now.worse))

        def draw(turn: int) -> None:
            for rows, epsilon, episodes in POLICIES:
                if not epsilon or self.acts != "greedy":
                    play(rows, epsilon, episodes, student.seed(f"lake {turn}"))

        def streaky() -> Mismatch:
            message = "Whether a step explores depends on whether the step before it did."
            hint = "How often is the coin tossed?"
            return Mismatch("wrong-exploration-rate", message, hint=hint, call=calls["last"])

        tie_tests = choices.tie_tests if self.ties == "random" else list
        judge_sequentially(
            draw, lambda: tie_tests() + choices.exploration_tests(), lambda: [(streaks, streaky)]
        )
        choices.require_greedy()
        if self.ties == "first":
            choices.require_first_index()


def on_a_lake(
    evaluate: Callable[..., Any], rows: Any, epsilon: float, count: int, seed: int, limit: int = 5
) -> dict[str, Any]:
    """Evaluate on a small lake, whose states take `rows` in turn, and watch every step."""
    played: list[list[list[int]]] = []
    seeds = []

    class Overrun(BaseException):
        pass

    class Watcher(gym.Wrapper[int, int, int, int]):
        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            seeds.append(seed)
            played.append([])
            return self.env.reset(seed=seed, options=options)

        def step(self, action: int) -> Any:
            if played[-1] and any(played[-1][-1][3:]):
                raise Overrun
            state = vars(self.unwrapped)["s"]
            s_next, reward, ended, cut, info = self.env.step(action)
            ended |= limit > 100 and len(played) > 10  # a few long ones are enough
            played[-1].append([int(state), int(action), int(float(reward)), int(ended), int(cut)])
            return s_next, reward, ended, cut, info

    lake = gym.make("FrozenLake-v1", limit, disable_env_checker=True, desc=["FFH", "SGF"])
    Q = np.resize(rows, (6, 4))
    try:
        run = {"share": evaluate(Q, Watcher(lake), epsilon, count, seed)}
    except Overrun:
        run = {}
    run["lengths"] = [len(steps) for steps in played if steps]
    run["changed"] = bool(np.any(np.resize(rows, (6, 4)) != Q))
    return run | {"played": [*filter(None, played)], "seeds": seeds}


def _require_played(run: Watched, call: str = "") -> None:
    if "share" not in run:
        code = "wrong-value" if run["played"][-1][-1][3] else "ignores-truncation"
        raise Mismatch(code, "It stepped on after an episode was over.", call=call)
    if not run["played"]:
        raise Mismatch("hard-coded", "It never took a step in the `env` passed in.", call=call)


def _judge_share(run: Watched, rows: Rows, epsilon: float, episodes: int, *_: int) -> None:
    _require_played(run)
    seeds = [seed for seed in run["seeds"] if seed is not None]
    lasts = np.array([steps[-1] for steps in run["played"]])
    if run["changed"]:
        raise Mismatch("mutates-argument", "It changed the table.")
    if len(lasts) != episodes or not lasts[:, 3:].any(axis=1).all():
        message = (
            f"It does not play {episodes} whole episodes, each until a flag is set by `env.step`."
        )
        raise Mismatch("wrong-value", message)
    if len(seeds) > 2 and len(set(seeds)) == 1:
        message = "Every episode starts from the same seed, and so has the same luck."
        raise Mismatch("wrong-value", message, hint="How often does an environment need a seed?")
    if not close(as_array(run["share"], ()), share := lasts[:, 2].mean()):
        message = "This is not the share of its own episodes that reached the goal."
        hint = "An episode also terminates in a hole. What tells the goal from that?"
        raise Mismatch("wrong-value", message, hint=hint, expected=share, actual=run["share"])
