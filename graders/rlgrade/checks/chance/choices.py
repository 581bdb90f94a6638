"""Random choices against the law that they should follow."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rlgrade.checks.chance import causes
from rlgrade.checks.chance.evidence import Events, Test, judge_sequentially
from rlgrade.checks.chance.situations import FIRST, LATER, Situation
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.pictures import Frequencies

UNEVEN = "An exploring step does not choose uniformly among the actions open to it."


__all__ = ["FIRST", "LATER", "Choices", "Situation", "frequency_mismatch"]


class Choices:
    """The actions taken in known situations, and the tests that epsilon-greedy must pass.

    Collect them in `actions[Situation(row, epsilon)]`, and give `tie_tests` or `exploration_tests`
    to `judge_sequentially`. `repeat(situation)` gives code that shows a fault.
    """

    def __init__(self, repeat: Callable[[Situation], str]) -> None:
        self.actions: dict[Situation, list[int]] = defaultdict(list)
        self.repeat = repeat
        self.setting: Callable[[Situation], str] = lambda situation: ""  # where it was met

    def fixed_tie(self) -> Mismatch | None:
        """Name the plainest cause of uneven ties, if the choices show it."""
        cause = causes.fixed_tie(self.actions)
        return cause and self._told("biased-ties", cause)

    def tie_tests(self) -> list[Test]:
        message = "Equally good actions are not chosen uniformly at random."
        return [
            *self._uniform("biased-ties", message, among_best=True),
            *self._uniform("biased-ties", message, among_best=True, when=FIRST),
        ]

    def first_step_tests(self) -> list[Test]:
        """First steps are few among the rest, and often have a line of code to themselves."""
        return list(self._uniform("uneven-exploration", UNEVEN, among_best=False, when=FIRST))

    def exploration_tests(self) -> list[Test]:
        tests = list(self._uniform("uneven-exploration", UNEVEN, among_best=False))
        pools: dict[object, list[Situation]] = defaultdict(list)
        # An epsilon that is met only on first steps has too few choices, so it joins its like.
        dwelt_on = {situation.epsilon for situation in self.actions if situation.when != FIRST}
        for situation, actions in self.actions.items():
            never_best = len(actions) > 100 and set(actions).isdisjoint(situation.best)
            if situation.epsilon == 1 and never_best:
                report = partial(self._report, "uneven-exploration", UNEVEN, [situation])
                tests.append((self._worse([situation]), report))
            exact = situation.epsilon in dwelt_on
            pools[exact, situation.epsilon if exact else round(situation.epsilon, 1)].append(
                situation
            )
            pools["when", situation.when].append(situation)
        return tests + [(self._worse(pool), partial(self._rate, pool)) for pool in pools.values()]

    def judge_as_the_whole_task(self, draw: Callable[[int], None]) -> None:
        """Judge a function whose job is to explore, for which another way is another algorithm."""
        try:
            judge_sequentially(draw, self.exploration_tests)
        except (Mismatch, ExceptionGroup) as error:
            first = error if isinstance(error, Mismatch) else error.exceptions[0]
            blind = [situation for situation in self.actions if situation.epsilon == 1]
            if isinstance(first, Mismatch) and blind and all(map(self._is_guided, blind)):
                first.other_algorithm = True
            raise

    def _is_guided(self, situation: Situation) -> bool:
        """Whether the choices are greedy, or favour the higher values as softmax does."""
        counts = np.bincount(self.actions[situation], minlength=len(situation.row))
        worse = sorted(situation.worse)
        seen, values = counts[worse], np.take(situation.row, worse)
        if counts[list(situation.best)].mean() <= seen.mean():
            return False
        return not seen.any() or bool(np.ptp(seen) and np.corrcoef(values, seen)[0, 1] > 0.8)

    def require_greedy(self) -> None:
        for situation, actions in self.actions.items():
            if situation.epsilon == 0 and not set(actions) <= set(situation.best):
                raise self._report(
                    "not-greedy",
                    "It took an action that is not a best one, although it should not "
                    "explore here.",
                    [situation],
                )

    def require_first_index(self) -> None:
        for situation, actions in self.actions.items():
            if situation.epsilon == 0 and set(actions) & set(situation.best[1:]):
                raise Mismatch(
                    "biased-ties",
                    "Asked to take the first of the tied actions, it also takes the others.",
                    hint="Which of several maxima does your code end up with?",
                    call=self.repeat(situation),
                    expected=f"always {situation.best[0]}",
                    actual=sorted(set(actions)),
                )

    def _uniform(
        self, code: str, message: str, *, among_best: bool, when: str = ""
    ) -> Iterator[Test]:
        """Given that a choice fell among the best actions, or among the rest, it is uniform."""
        message += f" This is so {when}." if when else ""
        pools: dict[tuple[int, ...], list[Situation]] = defaultdict(list)
        for situation in self.actions:
            if when in ("", situation.when):
                group = situation.best if among_best else tuple(sorted(situation.worse))
                pools[group].append(situation)
        for group, pool in pools.items():
            runs = [[a for a in self.actions[situation] if a in group] for situation in pool]
            counts = Counter(action for run in runs for action in run)
            if len(group) < 2 or counts.total() < 10:
                continue
            report = partial(self._report, code, message, pool)
            for action in group:
                yield Events().add(counts[action], counts.total(), 1 / len(group)), report
            # Taking turns is even, but not random.
            pairs = [first == second for run in runs for first, second in pairwise(run)]
            yield Events().add(sum(pairs), len(pairs), 1 / len(group)), report

    def _worse(self, pool: list[Situation]) -> Events:
        events = Events()
        for situation in pool:
            best, actions = situation.best, self.actions[situation]
            worse = len(actions) - sum(map(actions.count, best))
            events.add(worse, len(actions), situation.chance_of(situation.worse))
        return events

    def _rate(self, pool: list[Situation]) -> Mismatch:
        def departure(situation: Situation) -> float:
            alone = self._worse([situation])
            return (alone.happened - alone.expected) ** 2 / alone.tries

        example = max(pool, key=departure)
        taken = self.actions[example]
        usual, times = Counter(taken).most_common(1)[0]
        if example.epsilon < 0.5 and usual not in example.best and times > max(0.7 * len(taken), 9):
            return self._report("not-greedy", "The usual choice is not a best action.", [example])
        errors = [action for action in taken if action in example.worse]
        # Exploring would spread over the worse actions.
        is_one_error = len(example.worse) > 2 and len(errors) > 9 and len(set(errors)) == 1
        if example.epsilon < 0.1 and is_one_error:
            return self._report(
                "not-greedy", "It treats one worse action as if it were a best one.", [example]
            )
        alone = self._worse([example])
        if example.epsilon == 1 and alone.happened > alone.expected:  # no rate is higher than 1
            return self._report("uneven-exploration", UNEVEN, [example])
        return self._told("wrong-exploration-rate", causes.wrong_rate(self.actions, pool))

    def _example(self, pool: list[Situation]) -> Situation:
        """Return the situation that departs most clearly from its law."""

        def departure(situation: Situation) -> float:
            counts, total = Counter(self.actions[situation]), len(self.actions[situation])
            gaps = (counts[action] - total * p for action, p in enumerate(situation.law))
            return sum(gap * gap for gap in gaps) / total

        return max(pool, key=departure)

    def _report(self, code: str, message: str, pool: list[Situation]) -> Mismatch:
        plainer = {"biased-ties": causes.fixed_tie, "uneven-exploration": causes.missing_action}
        cause = plainer[code](self.actions) if code in plainer else None
        return self._told(code, cause or causes.Cause(message, None, self._example(pool)))

    def _told(self, code: str, cause: causes.Cause) -> Mismatch:
        situation = cause.example
        rate = f", with epsilon {situation.epsilon:.3g}" if situation.epsilon else ""
        context = (
            f"Below is how often it took each action where their values were {list(situation.row)}"
        )
        return frequency_mismatch(
            code,
            f"{cause.message} {context}{rate}{self.setting(situation)}.",
            self.actions[situation],
            situation.law,
            self.repeat(situation),
            hint=cause.hint,
        )


def frequency_mismatch(
    code: str, message: str, actions: list[int], law: Sequence[float], call: str, **details: Any
) -> Mismatch:
    """Return a finding that sets the shares of these `actions` beside the `law`."""
    seen = np.bincount(actions, minlength=len(law)) / len(actions)
    labels = [str(action) for action in range(len(law))]
    return Mismatch(
        code,
        message,
        call=call,
        expected=f"shares of about {np.round(law, 3).tolist()}",
        actual=Words(f"shares of {seen.round(3).tolist()}"),
        picture=Frequencies(labels, seen.tolist(), [float(p) for p in law], len(actions)),
        **details,
    )
