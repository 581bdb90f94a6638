"""The loop that plays a bandit and returns its regret, as a scripted rule sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlgrade.checks import Budget, Code, Criterion, Driven, Mismatch, Student, as_array, close
from rlgrade.checks.bandits.rule import BanditRule
from rlgrade.checks.chance.evidence import FALSE_ALARM, Events, Test, judge_sequentially
from rlgrade.checks.mismatch import Words
from rlgrade.checks.numbers import Floats
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import arguments


def watch_rule(loop: Any, plan: list[int], args_for: Any) -> dict[str, Any]:
    """Pull the arms of `plan` in turn, and note what the rule is shown."""
    seen: dict[str, list[Any]] = {"wins": [], "count": [], "t": [], "draw": []}

    def rule(wins: Any, count: Any, t: int, rng: Any) -> int:
        arm = plan[len(seen["t"]) % len(plan)]
        seen["wins"].append(np.array(wins))
        seen["count"].append(np.array(count))
        seen["t"].append(t)
        seen["draw"].append(rng.random())
        return arm

    regret = loop(*args_for(rule))
    return {"regret": regret, **{name: np.array(values) for name, values in seen.items()}}


def watch_agent(loop: Any, size: int, plan: list[int], args_for: Any) -> dict[str, Any]:
    """The same for an agent, which keeps its own record of what it is told."""
    wins, count, rng = np.zeros(size), np.zeros(size), np.random.default_rng()

    def update(arm: int, reward: float) -> None:
        wins[arm] += reward
        count[arm] += 1

    def agent(rule: Any) -> SimpleNamespace:
        return SimpleNamespace(choose=lambda: rule(wins, count, count.sum(), rng), update=update)

    return watch_rule(loop, plan, lambda rule: args_for(agent(rule)))


class BanditRecord:
    """One run of the student's loop."""

    def __init__(
        self, rule: "BanditLoop", student: Student, plan: list[int], num_pulls: int, seed: int
    ) -> None:
        self.student, self.means = student, np.array(rule.means)
        self.driven = Driven(watch_rule, rule.callee, plan)
        if "agent" in rule.takes:
            self.driven = Driven(watch_agent, rule.callee, rule.size, plan)
        known = {"rule": Code("player"), "agent": Code("player"), "arms": self.means, "seed": seed}

        def watch(fit: Callable[[int], int]) -> Any:
            self.num_pulls = known["num_pulls"] = fit(num_pulls)
            self.args = [Code(f"lambda player: ({arguments([known[n] for n in rule.takes])},)")]
            # A turn for each seed, or code that draws from a global source would repeat its luck.
            return student.draws(self.driven, [(self.args, 1)], turn=seed)[0][0]

        self.seen = Budget("pulls", rule.pulls).run(student, watch)
        self.pulled: NDArray[np.int_] = np.resize(plan, self.num_pulls)
        calls = len(self.seen["t"])
        if calls not in (self.num_pulls, self.num_pulls + 1):  # a last choice may go unused
            message = (
                "It does not call the rule exactly once for each pull. Below is the number of "
                "calls."
            )
            raise self.mismatch("t", "wrong-value", message, expected=self.num_pulls, actual=calls)

    def mismatch(self, part: str, code: str, message: str, **details: Any) -> Mismatch:
        call = self.student.pasteable(self.driven, arguments(self.args), f"{{}}[{part!r}]")
        return Mismatch(code, message, call=call, **details)

    def table(self, part: str) -> Floats:
        """Return `wins` or `count` as the rule saw it before each pull."""
        table = as_array(self.seen[part], (None, None), f"`{part}`, over all the pulls,")
        if table.shape[1] != len(self.means):
            message, size = f"`{part}` should have an entry for each arm.", table.shape[1]
            raise self.mismatch(part, "wrong-shape", message, expected=len(self.means), actual=size)
        return table[: self.num_pulls]

    @property
    def chosen(self) -> Floats:
        """A row for each pull but the last, with a 1 at its arm."""
        return np.eye(len(self.means))[self.pulled[:-1]]

    def rewards(self) -> Floats:
        """Return what each pull but the last paid."""
        wins = self.table("wins")
        gains = np.diff(wins, axis=0)
        if wins[0].any() or not ((gains == 0) | (gains == self.chosen)).all():
            message = "The wins should start at zero, and grow by 0 or 1, at the pulled arm only."
            raise self.mismatch("wins", "wrong-value", message, actual=wins[:6])
        return np.asarray(gains.sum(axis=1))

    def is_unrepeatable(self) -> bool:
        """Whether the rewards were drawn at all, and another run could hardly draw the same."""
        gains, arms = np.diff(self.table("wins"), axis=0).sum(axis=1), self.pulled[:-1]
        again = np.prod((self.means**2 + (1 - self.means) ** 2)[arms])
        return again < FALSE_ALARM and any(np.ptp(gains[arms == arm]) > 0.5 for arm in set(arms))


@dataclass(eq=False, kw_only=True)
class BanditLoop(BanditRule):
    """`callee(rule, num_pulls, seed)` returns the cumulative regret after each Bernoulli pull.

    An adapter takes `num_pulls`, perhaps `seed` and `arms`, and either `rule(wins, count, t, rng)`
    or an `agent` with `choose()` and `update(arm, reward)`. A pull costs the best mean less its
    arm's mean or, with `regret="realised"`, less its reward. `pulls` is the course's budget.
    Criteria: `history`, `regret`, `rewards`, `luck`, `variants`.
    """

    SIGNATURE = ("rule", "num_pulls", "seed")
    OFFERED = (*SIGNATURE, "agent", "arms")
    REPEATED = ("regret", "history", "rewards")

    regret: Literal["expected", "realised"] = "expected"
    pulls: int = 2000  # the most that the course asks for

    def check_settings(self) -> None:
        plays = "num_pulls" in self.takes and ("rule" in self.takes) != ("agent" in self.takes)
        require("callee", self.takes, plays, "a function of `num_pulls`, and `rule` or `agent`")
        is_known = "arms" in self.takes if self.arms is None else not isinstance(self.arms, int)
        is_known = is_known and all(is_within(mean, 0, 1) for mean in self.means)
        require(
            "arms", self.arms, is_known, "the chances of a win, unless the adapter takes `arms`"
        )
        require_one_of("regret", self.regret, "expected", "realised")
        require("pulls", self.pulls, is_within(self.pulls, 1, kind=int), "1 or more")

    def own_criteria(self) -> dict[str, Criterion]:
        history = "Each pull is chosen once, and recorded before the next."
        unit = "means" if self.regret == "expected" else "rewards"
        regret = f"The result is the cumulative regret, measured in {unit}."
        return {
            "history": Criterion(history, 1, self.check_history),
            "regret": Criterion(regret, 2, self.check_regret),
            "rewards": Criterion("A pull wins with its arm's mean.", 1.5, self.check_rewards),
            "luck": Criterion("Every pull and every run has its own luck.", 0.5, self.check_luck),
        }

    def check_history(self, student: Student) -> None:
        runs = self._short_runs(student)
        if not self.is_variant:
            runs.append(BanditRecord(self, student, [0], 260, 5))  # more than a byte can count
        for run in runs:
            times, due = run.seen["t"][: run.num_pulls], np.arange(run.num_pulls)
            if not close(times, due):
                message = (
                    "The `t` that it passes to the rule is not the number of pulls made so far."
                )
                raise run.mismatch("t", "wrong-value", message, expected=due, actual=times)
            count, counted = run.table("count"), np.pad(run.chosen.cumsum(axis=0), [(1, 0), (0, 0)])
            if not close(count, counted):
                t = next(t for t in due if not close(count[t], counted[t]))
                message = (
                    f"At t = {t}, `count` does not hold how often each arm has been pulled in "
                    "this run."
                )
                details = {"expected": counted[t], "actual": count[t]}
                raise run.mismatch("count", "wrong-visit-count", message, **details)

    def check_regret(self, student: Student) -> None:
        for run in self._short_runs(student):
            try:
                regret = as_array(run.seen["regret"], (run.num_pulls,))
            except Mismatch as found:
                message, actual = found.finding.message, run.seen["regret"]
                raise run.mismatch("regret", "wrong-shape", message, actual=actual) from None
            best, steps = run.means.max(), np.diff(regret, prepend=0)
            gaps = best - run.means[run.pulled]
            if self.regret == "realised":  # the last reward is never shown, so either will do
                gaps = best - np.append(run.rewards(), best - steps[-1] > 0.5)
            # A long sum in single precision drifts, though each of its steps is right.
            if not close(regret, gaps.cumsum()) and not close(steps, gaps, 2e-7 * abs(gaps).sum()):
                message, hint = self._about_regret(regret, gaps, best)
                details = {"expected": gaps.cumsum(), "actual": regret, "hint": hint}
                raise run.mismatch("regret", "wrong-regret", message, **details)

    def check_rewards(self, student: Student) -> None:
        first_seed, runs = student.seed("rewards") % 100_000, []

        def draw(batch: int) -> None:
            runs.append(self._run(student, 240 if self.is_variant else 800, first_seed + batch))

        judge_sequentially(draw, lambda: _reward_tests(runs))

    def check_luck(self, student: Student) -> None:
        first, second = (self._run(student, 300, seed) for seed in (3, 4))
        if len(np.unique(first.seen["draw"])) < first.num_pulls // 2:
            message = "The generator that the rule is given repeats its numbers from pull to pull."
            hint = "How many generators does one run need?"
            raise first.mismatch("draw", "wrong-value", message, hint=hint)
        for part in ("draw", "wins"):
            is_same = np.array_equal(first.seen[part], second.seen[part])
            if is_same and (part == "draw" or first.is_unrepeatable()):
                raise first.mismatch(
                    part, "hard-coded", "Two runs with different seeds have the very same luck."
                )

    def _run(self, student: Student, num_pulls: int, seed: int) -> BanditRecord:
        worst = int(np.argmin(self.means))
        plan = [worst, worst, *reversed(range(self.size))]
        key = self, num_pulls, seed
        return student.once(key, lambda: BanditRecord(self, student, plan, num_pulls, seed))

    def _short_runs(self, student: Student) -> list[BanditRecord]:
        lengths = [40] if self.is_variant else [4, 1, 40]
        return [self._run(student, num_pulls, seed) for seed, num_pulls in enumerate(lengths)]

    def _about_regret(self, regret: Floats, gaps: Floats, best: float) -> tuple[str, str | None]:
        steps = np.diff(regret, prepend=0)
        if close(regret, gaps):
            return "Each entry holds one pull's regret.", "The task asks for a running total."
        if close(-steps, gaps):
            return "The regret has the wrong sign.", "A worse arm should add to the regret."
        if self.regret == "realised":
            return "This is not the running total of the best mean less each reward.", ""
        if np.isin(np.round(best - steps, 4), (0, 1)).all():
            return "A pull is charged for the reward that it happened to pay.", None
        return "This is not the running total of the best mean less the pulled arm's mean.", None


def _reward_tests(runs: list[BanditRecord]) -> list[Test]:
    means = runs[0].means
    paid = [run.rewards() for run in runs]
    arms = np.concatenate([run.pulled[1:-1] for run in runs])
    rewards = np.concatenate([each[1:] for each in paid])
    before = np.concatenate([each[:-1] for each in paid])

    def test(pulls: NDArray[np.bool_], which: str) -> Test:
        events = Events(int(rewards[pulls].sum()))
        for mean, tries in zip(means, np.bincount(arms[pulls], minlength=len(means)), strict=True):
            events.add(0, int(tries), float(mean))
        return events, lambda: runs[0].mismatch(
            "wins",
            "wrong-value",
            f"Pulls {which} do not win as often as the arms' means say.",
            hint="Each pull needs a fresh draw, which wins with the pulled arm's mean.",
            expected=f"about {events.expected:.0f} wins in {events.tries} pulls",
            actual=Words(f"{events.happened} wins"),
        )

    return [
        *(test(arms == arm, f"of arm {arm}") for arm in range(len(means))),
        test(before == 1, "that follow a win"),
        test(before == 0, "that follow a loss"),
    ]
