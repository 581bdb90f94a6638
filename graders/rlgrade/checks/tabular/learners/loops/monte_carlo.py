"""On-policy Monte Carlo control (Sutton & Barto, section 5.4)."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, replace
from math import inf
from typing import Any, Literal

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.tabular.learners.loops.lookahead import (
    Lookahead,
    earned,
    episode_of,
    return_slips,
    steps_left,
    total,
    window,
)
from rlgrade.checks.tabular.learners.loops.loop import Loop
from rlgrade.checks.tabular.learners.replay import (
    Step,
    UpdateRule,
    any_next,
    best_next,
    next_taken,
)
from rlgrade.checks.tabular.learners.slips.slip import ENDS, Slip, alike, slip
from rlgrade.checks.tabular.learners.slips.steps import bookkeeping
from rlgrade.checks.tabular.learners.trials import Move, Run

Order = Callable[[list[Move]], list[Move]]


def _first(moves: list[Move], key: Callable[[Move], Hashable] = lambda m: m[:2]) -> list[Move]:
    return list({key(move): move for move in reversed(moves)}.values())


def _first_from_the_end(moves: list[Move]) -> list[Move]:
    return sorted(_first(moves), key=lambda move: -move.time)


def _backwards(moves: list[Move]) -> list[Move]:
    return moves[::-1]


@dataclass(eq=False)
class MonteCarloControl(Loop):
    """A `Learner` that sets each entry to the mean of its returns, after each episode.

    If `train` takes `alpha`, an entry moves towards each return, in time order or backwards. A cut
    episode counts as far as it goes. `visit` is "first" or "every". Tables start at zero, so
    `train` cannot take `Q`, `visits` or `initial`.
    """

    _: KW_ONLY
    visit: Literal["first", "every"] = "first"

    title = "Monte Carlo control"
    bootstraps = False
    needs = "env", "gamma"

    def __post_init__(self) -> None:
        super().__post_init__()
        if "alpha" not in self.varies:
            self.course = replace(self.course, alpha="1 / n")
        self._order: Order = _first if self.visit == "first" else list

    def criteria(self) -> dict[str, Criterion]:
        found, title = super().criteria(), "Each episode is learned from, up to its last reward."
        return found | {"endings": found["endings"]._replace(title=title)}

    def delay(self, run: Run) -> float:
        return inf

    def update(self) -> Lookahead:
        return Lookahead(best_next, ends=lambda s: True, horizon=steps_left, order=self._order)

    def updates(self) -> list[UpdateRule]:
        """With a constant step, it matters whether an episode is gone through backwards."""
        has_order = self.visit == "every" and "alpha" in self.varies
        return [self.update(), *[replace(self.update(), order=_backwards)] * has_order]

    def slips(self) -> list[Slip]:
        sizes = self.common_slips() if "alpha" in self.varies else [*_means(), *bookkeeping(self)]
        return [*self._visits(), *self._endings(), *return_slips(self), *_returns(), *sizes]

    def _visits(self) -> list[Slip]:
        def visits(message: str, order: Order, common: bool = False) -> Slip:
            return slip("wrong-visits", message, common=common, order=order)

        every = "Every visit to a pair gives it a return, not only the first in the episode."
        first = "Only a pair's first visit in an episode gives it a return."
        last = "It takes the return from a pair's last visit in the episode."
        by_state = "Visits are told apart by the state alone, not by the state and the action."
        by_step = "A repeated visit counts as a first one if its reward is different."
        is_first = self.visit == "first"
        return [
            visits(every, list, True) if is_first else visits(first, _first, True),
            *[visits(every, _backwards)] * is_first,
            visits(last, lambda moves: _first(moves[::-1]), True),
            visits(by_state, lambda moves: _first(moves, lambda move: move.state)),
            visits(by_state, lambda moves: _first(moves[::-1], lambda move: move.state)),
            visits(by_step, lambda moves: _first(moves, lambda move: move[:3])),
            visits("Only an episode's first step makes an update.", lambda moves: moves[:1]),
            visits("Only an episode's last step makes an update.", lambda moves: moves[-1:]),
            slip(
                "leak-across-episodes",
                "A pair that was seen in an earlier episode never gets another return.",
                last=lambda s, old, new: new if s.count == 1 else old,
            ),
            slip(
                "wrong-visit-count",
                "Every visit is counted, but only the first adds a return.",
                order=list,
                earned=lambda s, k, g: earned(s, k, g) * (_visits_until(s, s.move.time) == 0),
            ),
        ]

    def _endings(self) -> list[Slip]:
        def without_last(is_lost: Callable[[Move], bool]) -> dict[str, Any]:
            return {
                "order": lambda moves: self._order([m for m in moves if not is_lost(m)]),
                "earned": lambda s, k, g: earned(s, k - is_lost(episode_of(s)[-1]), g),
            }

        def if_ended(moves: list[Move]) -> list[Move]:
            return self._order(moves) if moves[-1].terminated else []

        def goes_on(s: Step) -> bool:
            return s.move.terminated

        def one_step(s: Step) -> int:
            return 1

        lost, never = "final-update-lost", "is left out of the episode."
        adds = "At a time limit, the return adds an estimate to what was collected."
        td = "The target bootstraps after one step, as a TD method's does."
        return [
            slip(lost, f"The last step {never}", **without_last(lambda m: m[4] or m[5])),
            slip(lost, f"The step that ends it {never}", **without_last(lambda m: m.terminated)),
            slip(lost, f"The step at a time limit {never}", **without_last(lambda m: m.truncated)),
            slip(lost, "The last step makes no update.", order=lambda ms: self._order(ms[:-1])),
            slip(lost, "An episode that a time limit cuts is thrown away.", order=if_ended),
            *(
                slip("wrong-value", adds, costs=ENDS, ends=goes_on, future=f, reads_again=False)
                for f in (best_next, any_next)
            ),
            *(
                slip(
                    "wrong-horizon",
                    td,
                    other_algorithm=True,
                    horizon=one_step,
                    order=list,
                    ends=goes_on,
                    future=future,
                )
                for future in (best_next, next_taken)
            ),
        ]


def _visits_until(step: Step, time: int) -> int:
    return sum(move[:2] == step.move[:2] for move in episode_of(step)[:time])


def _returns() -> list[Slip]:
    def past(s: Step) -> list[Move]:
        return window(s, -s.move.time, 1)

    code, before = "wrong-horizon", "The return adds the rewards up to the step, not those from it."
    own = "The return is the step's own reward alone."
    return [
        *alike(
            code,
            "earned",
            (
                "Every step gets the whole episode's return.",
                lambda s, k, g: total(episode_of(s), g),
            ),
            (before, lambda s, k, g: total(past(s), g)),
            (before, lambda s, k, g: total(past(s)[::-1], g)),
        ),
        slip(code, own, other_algorithm=True, earned=lambda s, k, g: s.move.reward),
    ]


def _means() -> list[Slip]:
    def divided(message: str, count: Callable[[Step], float]) -> Slip:
        return slip("wrong-visit-count", f"The mean {message}.", rate=lambda s: 1 / count(s))

    def all_visits(s: Step) -> int:
        moves = (m for m in s.run.moves if m.episode <= s.move.episode)
        return sum(move[:2] == s.move[:2] for move in moves)

    def summed(s: Step, old: float, new: float) -> float:
        return old + _target(s, old, new)

    def by_episodes(s: Step, old: float, new: float) -> float:
        return old + _target(s, old, new) / len(s.run.episodes)

    def with_a_zero(s: Step, old: float, new: float) -> float:
        return old + _target(s, old, new) / s.count

    by_state = divided(
        "divides by the whole state's returns", lambda s: sum(s.visits[s.move.state])
    )
    code, latest = "wrong-step-size", "Each return replaces the entry, instead of joining a mean."
    return [
        slip(code, latest, rate=lambda s: 1.0),
        divided("divides by one more than the number of returns", lambda s: s.count + 1),
        divided("divides by one less than the number of returns", lambda s: max(s.count - 1, 1)),
        by_state,
        *(  # then it matters which of a state's actions is updated first
            by_state._replace(parts=by_state.parts | {"order": order})
            for order in (lambda ms: sorted(_first(ms), key=ms.index), _first_from_the_end)
        ),
        divided("divides by the number of episodes", lambda s: s.move.episode + 1),
        slip("wrong-visit-count", "The mean divides by the number of episodes.", last=by_episodes),
        divided("counts every visit, although only one gives a return", all_visits),
        slip(code, "The returns are added up, but not averaged.", last=summed),
        slip(code, "The update takes nothing of the old value away.", last=with_a_zero),
        *(
            slip(code, f"The step is {size}, so the entry is no mean.", rate=lambda s, a=size: a)
            for size in (0.1, 0.5, 0.05, 0.01, 0.2)
        ),
    ]


def _target(step: Step, old: float, new: float) -> float:
    return old + (new - old) * step.count
