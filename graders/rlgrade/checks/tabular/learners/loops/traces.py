"""SARSA(lambda) with eligibility traces (Sutton & Barto, 1st edition, sections 7.5 and 7.8)."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from rlgrade.checks.tabular.learners.loops.loop import Loop
from rlgrade.checks.tabular.learners.replay import Entry, Step, UpdateRule, Written, next_taken
from rlgrade.checks.tabular.learners.slips.endings import endings
from rlgrade.checks.tabular.learners.slips.slip import Slip, alike, slip
from rlgrade.checks.tabular.learners.slips.targets import discounts, targets
from rlgrade.checks.tabular.learners.trials import Move, Run

Traces = dict[Entry, float]
Visit = Callable[[Traces, Entry], Traces]

KINDS: dict[str, Visit] = {
    "accumulating": lambda z, pair: z | {pair: z.get(pair, 0.0) + 1},
    "replacing": lambda z, pair: z | {pair: 1.0},
    "clearing": lambda z, pair: {p: z[p] for p in z if p[0] != pair[0]} | {pair: 1.0},
}
DOES = {
    "accumulating": "A visit adds 1 to the pair's trace.",
    "replacing": "A visit sets the pair's trace to 1, and leaves the others as they are.",
    "clearing": "A visit sets the pair's trace to 1, and clears the state's other traces.",
}


@dataclass(frozen=True)
class Traced(UpdateRule):
    """The one-step change goes to every entry, in proportion to its trace."""

    visit: Visit = KINDS["accumulating"]
    decay: Callable[[float, float], float] = lambda gamma, lam: gamma * lam
    decays_first: bool = False
    spreads: bool = True

    def last_writes(self, moves: list[Move], run: Run) -> dict[Entry, int]:
        ends = {move.episode: index for index, move in enumerate(moves)}
        return {(move.state, move.action): ends[move.episode] for move in moves}

    def options(self, step: Step) -> list[Written]:
        pair = step.move.state, step.move.action
        held = self.visit(step.previous.kept if step.previous and step.move.time else {}, pair)
        decay = self.decay(self.discount(step), step.trial.extra["lam"])
        kept = {entry: decay * trace for entry, trace in held.items() if decay}
        used = kept if self.decays_first else held

        def spread(one: Written) -> Written:
            change = one.after - one.before
            new = {(s, a): step.Q[s][a] + change * trace for (s, a), trace in used.items()}
            after = new.pop(pair, one.before)
            return one._replace(after=after, also=new if self.spreads else {}, kept=kept)

        return [spread(one) for one in super().options(step)]


@dataclass(eq=False)
class SarsaLambda(Loop):
    """A `Learner` whose `train` takes `alpha` and `lam`, and starts its own table at zero.

    Traces start each episode at zero, and decay by gamma * `lam` after each update. A `trace` is
    "accumulating", "replacing", or "clearing", which also zeroes the state's other traces.
    """

    _: KW_ONLY
    trace: Literal["accumulating", "replacing", "clearing"] = "accumulating"

    title = "SARSA(lambda)"
    extra: ClassVar[dict[str, tuple[float, ...]]] = {
        "lam": (0.625, 0.875, 0.0, 0.375, 1.0, 0.625, 0.875)
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.shows_draws = self.time_limit == "cut"

    def update(self) -> Traced:
        return Traced(next_taken, visit=KINDS[self.trace])

    def slips(self) -> list[Slip]:
        code, alone = "wrong-trace", "Only the entry of the step itself is updated."
        kinds = [kind for kind in KINDS if kind != self.trace]
        return [
            *(slip(code, DOES[kind], common=True, visit=KINDS[kind]) for kind in kinds),
            slip(code, "Traces decay by lambda alone.", common=True, decay=lambda g, lam: lam),
            slip(code, "Traces decay before the update uses them.", decays_first=True),
            slip(code, alone, other_algorithm=True, decay=lambda g, lam: 0.0),
            slip(code, alone, other_algorithm=True, spreads=False),
            *alike(
                code,
                "decay",
                ("Traces decay by gamma alone.", lambda g, lam: g),
                ("Traces never decay.", lambda g, lam: 1.0),
                ("Traces decay by 1 - lambda, not by lambda.", lambda g, lam: g * (1 - lam)),
                ("Traces decay twice in a step.", lambda g, lam: (g * lam) ** 2),
            ),
            *endings(self),
            *discounts(self),
            *targets(self),
            *self.common_slips(),
        ]
