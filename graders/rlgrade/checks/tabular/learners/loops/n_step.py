"""n-step SARSA (Sutton & Barto, section 7.2)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from rlgrade.checks.tabular.learners.loops.lookahead import (
    Lookahead,
    earned,
    episode_of,
    return_slips,
    steps_left,
    window,
)
from rlgrade.checks.tabular.learners.loops.loop import Loop
from rlgrade.checks.tabular.learners.replay import Step, best_next, next_taken, stops
from rlgrade.checks.tabular.learners.slips.endings import UNMASKED, endings
from rlgrade.checks.tabular.learners.slips.slip import ENDS, Slip, alike, slip
from rlgrade.checks.tabular.learners.slips.targets import targets
from rlgrade.checks.tabular.learners.trials import Run

WAITING = "that still wait when"


@dataclass(eq=False)
class NStepSarsa(Loop):
    """A `Learner` whose `train` takes `alpha` and `n`, and starts its own table at zero.

    Updates are made in time order, as soon as their rewards are known. At a time limit, those that
    wait share one drawn action. `n` is tried from 1 to longer than the episode.
    """

    title = "n-step SARSA"
    extra: ClassVar[dict[str, tuple[float, ...]]] = {"n": (2, 3, 1, 4, 2, 3, 9)}
    stale_hint = "When is each update made: as soon as its rewards are known?"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.shows_draws = self.time_limit == "cut" and self.sizes == "any"

    def delay(self, run: Run) -> float:
        return float(run.trial.extra["n"] - 1)

    def update(self) -> Lookahead:
        return Lookahead(next_taken)

    def slips(self) -> list[Slip]:
        own = [*_lost(), *endings(self), *self._waiting(), *_horizons(), *_powers()]
        # A learner that draws each target's action afresh does so at a time limit too.
        shared = [
            one._replace(parts=one.parts | {"draws_once": False})
            if one.code == "action-redrawn"
            else one
            for one in targets(self)
        ]
        return [*own, *return_slips(self), *shared, *self.common_slips()]

    def _waiting(self) -> list[Slip]:
        """Return the slips in the updates that are made once an episode is over."""
        masked = f"The updates {WAITING} time runs out do not bootstrap."
        unmasked = "Some updates whose rewards reach an ending add a value after it."
        redrawn = f"The updates {WAITING} time runs out each draw an action of their own."
        greedy = "At a time limit, the target uses the best next action."
        frozen = f"The updates {WAITING} time runs out all use the value that the first one read."
        early = "An update does not bootstrap if the action in its target is the episode's last."
        reverse = f"The updates {WAITING} an episode is over are made last step first."
        twice = "The step that is n from an episode's end is updated twice."
        found = [
            slip("wrong-visits", twice, costs=ENDS, last=_twice_at_the_end),
            slip("wrong-horizon", early, ends=lambda s: s.move.terminated or _is_last_pair(s)),
            slip("wrong-value", "The updates are made last step first.", order=lambda m: m[::-1]),
            slip("wrong-value", reverse, costs=ENDS, backwards=lambda t: t.extra["n"] - 1),
            slip("wrong-value", reverse, costs=ENDS, backwards=lambda t: t.extra["n"]),
        ]
        if self.terminal == "masked":
            found += [
                slip(UNMASKED, unmasked, ends=lambda s: s.move.terminated and _is_short(s)),
                slip(UNMASKED, unmasked, ends=lambda s: s.move.terminated and not _is_short(s)),
                slip(UNMASKED, unmasked, ends=lambda s: s.move.terminated and steps_left(s) == 1),
            ]
        if self.time_limit == "cut":
            found += [
                slip("truncation-masked", masked, ends=lambda s: s.move.terminated or _is_short(s)),
                slip("off-policy-target", greedy, costs=ENDS, future=_best_at_a_limit),
                slip("wrong-value", frozen, costs=ENDS, reads_again=False),
                slip("action-redrawn", redrawn, costs=ENDS, draws_once=False),
            ]
        return found


def _n(step: Step) -> int:
    return int(step.trial.extra["n"])


def _is_short(step: Step) -> bool:
    return steps_left(step) < _n(step)


def _twice_at_the_end(step: Step, old: float, new: float) -> float:
    return new + (new - old) * (1 - step.trial.step_size(step.count)) * (
        steps_left(step) == _n(step)
    )


def _best_at_a_limit(step: Step) -> Iterable[float]:
    return best_next(step) if stops(step) else next_taken(step)


def _is_last_pair(step: Step) -> bool:
    return steps_left(step) == _n(step) + 1 and episode_of(step)[-1].terminated


def _lost() -> list[Slip]:
    def lost(message: str, is_lost: Callable[[Step], bool], common: bool = False) -> Slip:
        def last(s: Step, old: float, new: float) -> float:
            return old if is_lost(s) else new

        return slip("final-update-lost", message, common=common, last=last)

    def is_behind(s: Step) -> bool:
        return _is_short(s) and s.move.time > 0

    over, last = f"The steps {WAITING} an episode", "An episode's last step makes no update."
    return [
        lost(f"{over} is over make no update.", _is_short, common=True),
        lost(f"{over} is over make no update.", stops),
        lost(f"{over} ends make no update.", lambda s: _is_short(s) and s.move.terminated),
        lost(f"{over} is cut make no update.", lambda s: _is_short(s) and not s.move.terminated),
        lost(f"{over} is cut make no update.", lambda s: stops(s) and not s.move.terminated),
        lost(f"Of the steps {WAITING} an episode is over, only one makes an update.", is_behind),
        lost(last, lambda s: steps_left(s) == 1),
        lost(last, lambda s: steps_left(s) == 1 and _is_short(s)),
        lost("An episode shorter than n makes no update.", lambda s: len(episode_of(s)) < _n(s)),
    ]


def _horizons() -> list[Slip]:
    def fixed(n: int, code: str = "hard-coded") -> Slip:
        message = f"The target takes {n} of the rewards, whatever n is."
        return slip(code, message, other_algorithm=n == 1, horizon=lambda s: n)

    def one_early(s: Step) -> Iterable[float]:
        move = window(s, 0, _n(s))[-1]
        return [s.Q[move.state][move.action]]

    code, whole = "wrong-horizon", "The target takes all the episode's rewards, whatever n is."
    early = "The target bootstraps on the pair that earned its last reward, not on the next."
    longer = "The target adds one reward more than it should before it bootstraps."
    return [
        slip(code, "The target takes n + 1 rewards.", horizon=lambda s: _n(s) + 1),
        slip(code, "The target takes n - 1 rewards.", horizon=lambda s: _n(s) - 1),
        fixed(1, code),
        *map(fixed, (2, 3, 4, 5)),
        slip(code, whole, other_algorithm=True, horizon=steps_left),
        slip(code, whole, other_algorithm=True, horizon=steps_left, ends=stops),
        slip(code, longer, earned=lambda s, k, g: earned(s, k + 1, g)),
        slip(code, "The target takes only the first reward.", earned=lambda s, k, g: s.move.reward),
        slip(code, early, future=one_early),
        slip(code, early, future=lambda s: one_early(s) if not stops(s) else next_taken(s)),
        slip(
            code,
            "The target never adds the value of the pair where the rewards stop.",
            other_algorithm=True,
            ends=lambda s: True,
        ),
        slip(
            "wrong-value",
            "The target bootstraps on the updated step's action, not on the one taken at its end.",
            future=lambda s: [s.next_row[s.move.action]],
        ),
    ]


def _powers() -> list[Slip]:
    value = "The value that the target bootstraps on is"
    at_limit = f"At a time limit, {value.lower()} discounted n times, however few the rewards."
    return [
        slip("wrong-discount", f"{value} discounted only once.", common=True, power=lambda s, k: 1),
        slip("wrong-discount", at_limit, costs=ENDS, common=True, power=lambda s, k: _n(s)),
        *alike(
            "wrong-discount",
            "power",
            (f"{value} not discounted.", lambda s, k: 0),
            (f"{value} discounted once too seldom.", lambda s, k: k - 1),
            (f"{value} discounted once too seldom.", lambda s, k: _n(s) - 1),
            (f"{value} discounted once too often.", lambda s, k: k + 1),
            (f"{value} discounted once too often.", lambda s, k: _n(s) + 1),
        ),
    ]
