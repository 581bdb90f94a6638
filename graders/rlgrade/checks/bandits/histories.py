"""Show a way of picking arms a history of pulls, and judge which arm it pulls next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlgrade.checks import Code, Driven, Mismatch, Student
from rlgrade.checks.bandits.rule import BanditRule
from rlgrade.checks.chance.distribution import COUNTS, SEVERAL, as_indices
from rlgrade.checks.numbers import Floats
from rlgrade.checks.source import literal
from rlgrade.checks.student import arguments

TIE = 1e-4  # scores this close are equally good: rounding, or a padded count, may order them
POOL = 8000
# The source of each argument that an adapter may take.
SOURCES = {
    "wins": "{wins}",
    "count": "{count}",
    "means": "{wins} / np.maximum({count}, 1)",
    "t": "{t}",
    "pulls": "[(a, float(i < w)) for a, (w, n) in enumerate(zip({wins}, {count}))"
    " for i in range(int(n))]",
    "num_arms": "{size}",
    "rng": "rng",
    "seed": "int(rng.integers(2**31))",
}

Scores = Callable[[Floats, Floats, Any], Floats]  # of (wins, count, t), for one history or a stack


@dataclass(eq=False)
class History:
    wins: Floats
    count: Floats

    @cached_property
    def t(self) -> int:
        return int(self.count.sum())

    @cached_property
    def text(self) -> str:
        """A kernel reads this far sooner than it compiles the arrays."""
        return " ".join(f"{number:.0f}" for number in (*self.wins, *self.count))

    def best(self, scores: Scores) -> list[int]:
        values = scores(self.wins, self.count, self.t)
        return np.flatnonzero(values >= values.max() - TIE).tolist()


def history(wins: ArrayLike, count: ArrayLike) -> History:
    return History(np.array(wins, dtype=float), np.array(count, dtype=float))


def one_apart(size: int, at: int, odd: tuple[int, int], rest: tuple[int, int]) -> History:
    """Return a history in which the arm `at` has the (wins, count) `odd`, and all others `rest`."""
    return history(*np.transpose([odd if arm == at % size else rest for arm in range(size)]))


def awkward_means(size: int) -> list[History]:
    """Return untried arms, and means that any other estimate would rank otherwise."""
    return [
        one_apart(size, 1, (1, 2), (0, 0)),
        one_apart(size, -1, (1, 200), (0, 0)),
        one_apart(size, 0, (0, 0), (1, 4)),
        one_apart(size, -1, (1, 1), (98, 100)),
        one_apart(size, 1, (2, 100), (0, 1)),
        one_apart(size, 0, (0, 1), (0, 0)),
        one_apart(size, 0, (0, 0), (0, 0)),
    ]


def means(wins: Floats, count: Floats, untried: float = 0.0) -> Floats:
    return np.where(count > 0, wins / np.maximum(count, 1), untried)


class Slip(NamedTuple):
    """A known wrong way to score the arms."""

    code: str
    message: str
    scores: Scores
    other_algorithm: bool = False


@dataclass(eq=False)
class Ranking:
    """How the arms should be scored. Only close calls show a rule's scores."""

    size: int
    scores: Scores
    slips: Sequence[Slip]
    unexplained: tuple[str, str]  # the code and message for any other miss
    examples: Sequence[History] = ()

    @cached_property
    def best(self) -> dict[History, list[int]]:
        """The examples; those that expose each slip; the closest calls; and some of any kind."""
        wins, count = _pool(self.size)
        t = count.sum(axis=1, keepdims=True)
        scores = self.scores(wins, count, t)
        behind = scores.max(axis=1, keepdims=True) - scores
        rows = list(range(0, POOL, POOL // 15))
        rows += np.argsort(np.where(behind > 2 * TIE, behind, np.inf).min(axis=1))[:25].tolist()
        for slip in self.slips:
            theirs = slip.scores(wins, count, t)
            favoured = theirs > theirs.max(axis=1, keepdims=True) - TIE
            rows += np.flatnonzero(~(favoured & (behind < 2 * TIE)).any(axis=1))[:2].tolist()
        found = [*self.examples, *(History(wins[row], count[row]) for row in sorted(set(rows)))]
        return {shown: shown.best(self.scores) for shown in found}


@cache
def _pool(size: int) -> tuple[Floats, Floats]:
    """Return histories of similar arms that were all tried, the shortest first."""
    rng = np.random.default_rng(size)
    count = rng.geometric(rng.choice([0.6, 0.4, 0.2, 0.05, 0.01, 0.001], (POOL, 1)), (POOL, size))
    wins = rng.binomial(count, rng.uniform(0.05, 0.95, (POOL, 1)))
    # Half are short duels of two arms, in which one pull more or less can decide.
    duels = POOL // 2
    rivals = rng.random((duels, size)).argsort(axis=1) < 2
    count[:duels] = np.where(rivals, rng.integers(1, 16, rivals.shape), 1)
    wins[:duels] = rivals * rng.binomial(count[:duels], 0.7)
    order = np.argsort(count.sum(axis=1), kind="stable")
    return wins[order].astype(float), count[order].astype(float)


def pull_each(pick: Any, is_agent: bool, args_for: Any, draws: int, *texts: str) -> list[Any]:
    """For each history, return the arms pulled, and whether the first call changed an array."""
    results = []
    for text in texts:
        record = np.array(text.split(), dtype=float).reshape(2, -1)
        t = int(record[1].sum())
        args = args_for(*record.copy(), t)
        before = [(arg, arg.tobytes()) for arg in args if isinstance(arg, np.ndarray)]
        first = pick(*args)
        if is_agent:
            arms = [first() for _ in range(draws)]
        else:
            arms = [first, *(pick(*args_for(*record.copy(), t)) for _ in range(draws - 1))]
        results.append((arms, any(arg.tobytes() != data for arg, data in before)))
    return results


class Picker(BanditRule):
    """A rule that picks an arm. An adapter that takes `pulls` returns a function that picks."""

    SIGNATURE: ClassVar[Sequence[str]] = ("wins", "count", "t", "rng")
    OFFERED = tuple(SOURCES)

    def pulled(
        self, student: Student, shown: Sequence[History], draws: int, turn: int = 0, **settings: Any
    ) -> Iterator[list[int]]:
        """Yield the arms of `draws` choices after each history."""
        source = self._source(settings, wins="wins", count="count", t="t")
        args_for = Code(f"lambda wins, count, t: ({source},)")
        driven = Driven(pull_each, self.callee, "pulls" in self.takes, args_for, draws)
        try:
            ((results,),) = student.draws(driven, [([each.text for each in shown], 1)], turn)
        except Mismatch as failure:
            if failure.finding.code == "exception":  # find the history that raises it
                done, again = student.try_each(driven, [arguments([each.text]) for each in shown])
                if again:
                    failure.finding.call = self.call(student, shown[len(done)], draws, **settings)
            raise
        for each, (arms, changed) in zip(shown, results, strict=True):
            if changed and not student.attempt.mutation:
                student.attempt.mutation = self._mutation(student, each, settings)
            try:
                yield as_indices(arms, draws, self.size)
            except Mismatch as failure:
                failure.finding.call = self.call(student, each, min(draws, 20), **settings)
                raise

    def check_ranking(self, student: Student, ranking: Ranking, **settings: Any) -> None:
        """Require an arm with the best score, and name the slip that explains every choice."""
        pulled = self.pulled(student, list(ranking.best), 1, **settings)
        chosen = {shown: arm for shown, (arm,) in zip(ranking.best, pulled, strict=True)}
        missed = next((shown for shown in chosen if chosen[shown] not in ranking.best[shown]), None)
        if missed is None:
            return
        for slip in ranking.slips:
            if all(arm in shown.best(slip.scores) for shown, arm in chosen.items()):
                code, message, _, is_other = slip
                is_sure = len(missed.best(slip.scores)) == 1
                break
        else:
            # Where no two arms have the same record, a maximiser has nothing to leave to chance.
            distinct = history(np.arange(self.size) + 10, np.arange(self.size) * 2 + 31)
            (again,) = self.pulled(student, [distinct], 300, **settings)
            is_other = len(set(again)) > 1
            code, message = ranking.unexplained
            is_sure = False
            message += " It is chosen by chance." if is_other else ""
        raise Mismatch(
            code,
            message,
            call=self.call(student, missed, 1 if is_sure else 20, **settings),
            expected=f"one of {ranking.best[missed]}",
            actual=chosen[missed],
            other_algorithm=is_other,
        )

    def call(self, student: Student, shown: History, draws: int, **settings: Any) -> str:
        """Return pasteable code that makes one choice, lists several, or counts many."""
        agent = "pick() for pick in [{}]" if draws > 1 else "{}()"
        wrapper = agent if "pulls" in self.takes else "{}"
        if draws > 100:
            wrapper = (COUNTS % self.size).format(wrapper)
        elif draws > 1:
            wrapper = SEVERAL.format(wrapper)
        return student.pasteable(self.callee, self._spelled(shown, settings), wrapper)

    def _mutation(self, student: Student, shown: History, settings: dict[str, Any]) -> Mismatch:
        record = f"wins = {literal(shown.wins)}\ncount = {literal(shown.count)}"
        args = self._source(settings, wins="wins", count="count", t=str(shown.t))
        return Mismatch(
            "mutates-argument",
            "It changed the record of the pulls, which it should only read.",
            call=student.pasteable(self.callee, args, f"{record}\n{{}}\nwins, count"),
            expected="wins and count as they were",
        )

    def _spelled(self, shown: History, settings: dict[str, Any]) -> str:
        wins, count = literal(shown.wins), literal(shown.count)
        return self._source(settings, wins=wins, count=count, t=str(shown.t))

    def _source(self, settings: dict[str, Any], **record: str) -> str:
        sources = SOURCES | {name: literal(value) for name, value in settings.items()}
        return ", ".join(sources[name] for name in self.takes).format(size=self.size, **record)
