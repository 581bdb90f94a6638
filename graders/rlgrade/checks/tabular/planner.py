"""What the rules for the parts of policy iteration share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rlgrade.checks.functions import Claim, Function
from rlgrade.checks.mismatch import GENERIC, Mismatch
from rlgrade.checks.properties import Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.outcomes import Table, rewritten, table, table_mistakes
from rlgrade.checks.tabular.sizes import Shape, keep_to
from rlgrade.checks.tabular.targets import wrong_discounts
from rlreference.mdp import Outcome

GAINS, LOSES = [(1.0, 0, 1.0, False)], [(1.0, 0, -1.0, False)]
ZEROED = "A state that an ending leads to is taken to be worth 0, also where it is reached alive."
STUCK = "The look-ahead uses the value of the state that was left."


class Planner(Function):
    """A function of a table. Only the claim `endings` needs a mask."""

    result = ""  # in words, where a shape alone would not say it

    def __init__(self, *args: Any, terminal: str, shape: Shape, **options: Any) -> None:
        require_one_of("terminal", terminal, "masked", "zero")
        super().__init__(*args, **options)
        if terminal == "zero":
            del self.claims["endings"]
        keep_to(shape, self)
        self._first = first = next(iter(self.claims.values()))
        examples = [*first.cases.examples, *self.claims.get("endings", first).cases.examples]
        self._widest = Claim("", Cases(examples=examples), mistakes=first.mistakes)

    def check(self, student: Student, claim: Claim) -> None:
        if not (mismatch := self._failure(student, claim)):
            return
        # On one claim's few cases a mistake can pass for another, so the richest ones name it.
        if (first := self._failure(student, self._first)) and first.finding.code != "timeout":
            widest = self._failure(student, self._widest)
            mismatch = widest if widest and widest.finding.code not in GENERIC else first
        if mismatch.finding.code == "wrong-shape" and self.result:
            mismatch.finding.message = f"The result should be {self.result}."
        raise mismatch

    def _failure(self, student: Student, claim: Claim) -> Mismatch | None:
        try:
            student.once((self, claim.title), partial(super().check, student, claim))
        except Mismatch as mismatch:
            return mismatch
        return None


def paying(*rewards: float) -> list[Any]:
    """Return a state's actions, each of which ends the episode."""
    return [[(1.0, 0, reward, True)] for reward in rewards]


def _with_states_zeroed(P: Table) -> Table:
    dead = {s for row in P.values() for rows in row.values() for _, s, _, ends in rows if ends}
    return rewritten(P, lambda rows: [(p, s, r, s in dead) for p, s, r, _ in rows])


def _never_leaving(P: Table) -> Table:
    return table(*([[(p, s, r, d) for p, _, r, d in rows] for rows in P[s].values()] for s in P))


def misreadings(reference: Callable[..., Any], *codes: str) -> list[Mistake]:
    """Return the ways to misread the table or the discount in `reference(P, ..., gamma)`.

    `codes` narrow those of the table, as in `table_mistakes`.
    """

    def on_table(change: Callable[[Table], Table], P: Table, *rest: Any) -> Any:
        return reference(change(P), *rest)

    def on_discount(used: Callable[[float], float], *case: Any) -> Any:
        return reference(*case[:-1], used(case[-1]))

    def on_rewards(last_too: bool, P: Table, *rest: Any) -> Any:
        def discounted(rows: list[Outcome]) -> list[Outcome]:
            return [(p, s, r if d and not last_too else rest[-1] * r, d) for p, s, r, d in rows]

        return reference(rewritten(P, discounted), *rest)

    return [
        *table_mistakes(reference, *codes),
        Mistake("missing-terminal-mask", ZEROED, partial(on_table, _with_states_zeroed)),
        *(
            Mistake(code, text, partial(on_discount, used))
            for code, text, used in wrong_discounts()
        ),
        *(
            Mistake(
                "wrong-discount", "The reward is discounted too.", partial(on_rewards, last_too)
            )
            for last_too in (True, False)
        ),
        Mistake("state-not-advanced", STUCK, partial(on_table, _never_leaving)),
    ]


def following(P: Table, policy: Any) -> Table:
    """Return the world with one action that is left when the policy makes every choice."""
    return table(
        *(
            [[(policy[s][a] * p, *rest) for a in P[s] for p, *rest in P[s][a]]]
            for s in range(len(P))
        )
    )
