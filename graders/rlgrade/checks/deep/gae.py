"""Generalised advantage estimation, over a rollout that spans episodes."""

from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.gae_slips import LEAK, MASKED, TRACE, UNMASKED, Rollout, gae_mistakes
from rlgrade.checks.deep.group_advantages import same_but_for_ddof
from rlgrade.checks.deep.policy_loss import Random, drawn, spread
from rlgrade.checks.functions import Claim, Clue, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.properties import WRONG, Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.episodes import Prediction
from rlgrade.runtime.inside.tensors import Tensor
from rlreference.policy_gradient import gae, standardised

ACCURACY = 3e-4
# A letter a step: it goes on (.), is terminated (E), truncated (T) or both (B).
UNFLAGGED = ["..", "...", ".....", "." * 70]
ENDINGS = ["E.", ".E", "..E...", "E.EE.E", "...E..", "B.", "..B..B", ".E" + "." * 20]
LIMITS = ["T.", ".T", "..T...", "T.TT.T", ".T..E..B..", "TETB.T.", ".", "E", "T", "B"]
SETTINGS = [(1.0, 1.0), (0.5, 1), (0.99, 0.95)]
ZEROS = [(0.0, 0.5), (0.9, 0.0)]  # tried in one claim only, since some code divides by them
NO_SUM = Clue(TRACE, "The TD errors are right, but their sum is not.", lambda *c: (*c[:-1], 0.0))
NOT_FINITE = Mistake(
    "overflow",
    "The result holds NaN or infinity.",
    fits=lambda actual, *_: not np.isfinite(as_array(actual, (None,))).all(),
    hint="What do you divide by, and can it be 0?",
)


def _rollout(flags: str, random: Random, settings: tuple[float, float] | None = None) -> Rollout:
    """Within an episode, a step's next value is the value of the step after it."""
    steps = len(flags)
    terminated, truncated = (np.array([f in kind for f in flags]) for kind in ("EB", "TB"))
    values, next_values = spread(random, 4, steps), spread(random, 4, steps)
    next_values[:-1] = np.where((terminated | truncated)[:-1], next_values[:-1], values[1:])
    gamma, lam = random.choice(np.arange(55, 89), 2, replace=False) / 100
    usual = (0.99, 0.98) if steps > 30 else (float(gamma), float(lam))
    rewards = spread(random, 2, steps)
    return Rollout(rewards, values, next_values, terminated, truncated, *(settings or usual))


def _cases(patterns: list[str], edges: list[Any]) -> Cases:
    letters = "".join(patterns)

    def draw(random: Random, steps: int) -> Args:
        return _rollout("".join(random.choice(list(letters), steps)), random)

    examples = [_rollout(flags, Random(seed)) for seed, flags in enumerate(patterns)]
    examples += [_rollout(patterns[2], Random(0), settings) for settings in edges]
    generated = drawn(draw, [8])
    return Cases(generated.strategy, [*examples, *generated.examples], generated.count)


class GAE(Prediction):
    """`callee(rewards, values, next_values, terminated, truncated, gamma, lam)` gives advantages.

    With `flags="one"`, a single flag stands for the two and always means an ending. Then
    `next_values[t]` is `values[t + 1]` throughout, so an adapter may pass just the last one.
    With `marks="starts"`, each flag has one entry more, and says that the step before ended.
    The `result` is "advantages", "normalised" ones, or "targets", which add the values.
    `inputs` are "tensors" or "arrays". With `last="ending"`, no rollout stops within an episode.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        flags: str = "two",
        marks: str = "ends",
        result: str = "advantages",
        inputs: str = "tensors",
        last: str = "any",
    ) -> None:
        require_one_of("flags", flags, "two", "one")
        require_one_of("marks", marks, "ends", "starts")
        require_one_of("result", result, "advantages", "normalised", "targets")
        require_one_of("inputs", inputs, "tensors", "arrays")
        require_one_of("last", last, "any", "ending")
        self.is_whole = last == "ending"
        self.is_merged, self.marks_starts = flags == "one", marks == "starts"
        self.held = Tensor if inputs == "tensors" else np.asarray

        def reference(*case: Any) -> Floats:
            return _finished(result, gae(*case), Rollout(*case))

        def claim(title: str, patterns: list[str], edges: list[Any]) -> Claim:
            enough = [flags for flags in patterns if len(flags) > 2 * (result == "normalised")]
            cases = adapted(_cases(enough, edges), self._laid_out)
            return Claim(title, cases, telling=cases.examples[2])

        claims: dict[str, Any] = {
            "sums": claim(
                "It adds up the later TD errors, ever more faintly.", UNFLAGGED, SETTINGS
            ),
            "endings": claim("Nothing after an ending counts.", ENDINGS, SETTINGS + ZEROS),
        }
        if not self.is_merged:
            title = "A time limit ends the sum, but its step counts the next value."
            claims["limits"] = claim(title, LIMITS, SETTINGS)
        scaled = [
            Mistake("wrong-advantage", "The advantages are normalised.", partial(_scaled, ddof))
            for ddof in (0, 1)
        ]
        raw = Mistake("wrong-advantage", "It gives the plain advantages.", lambda *case: gae(*case))
        known = gae_mistakes(partial(_finished, result))
        known = [each for each in known if not (self.is_merged and "time limit" in each.message)]
        super().__init__(
            callee,
            reference,
            [*known, *scaled, raw, NOT_FINITE],
            accuracy=None if result == "normalised" else ACCURACY,
            same=same_but_for_ddof if result == "normalised" else None,
            clues=[NO_SUM],
            **claims,
        )

    def _laid_out(self, *case: Any) -> Args:
        r = Rollout(*case)
        r = r._replace(terminated=np.append(r.terminated[:-1], r.terminated[-1] | self.is_whole))
        flags, next_values = [r.terminated, r.truncated], r.next_values
        if self.is_merged:
            flags, next_values = [r.stops], np.append(r.values[1:], r.next_values[-1])
        if self.marks_starts:
            flags = [np.append(False, flag) for flag in flags]
        return *map(self.held, (r.rewards, r.values, next_values, *flags)), r.gamma, r.lam

    def observed(self, result: Any, args: Args) -> tuple[Any, Args]:
        """The reference and the mistakes all take a `Rollout`'s parts."""
        *arrays, gamma, lam = args
        flags = [np.asarray(flag)[self.marks_starts :] for flag in arrays[3:]]
        flags += [flags[0] & False] * self.is_merged
        return result, (*map(np.asarray, arrays[:3]), *flags, gamma, lam)

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        """What is still unexplained probably follows from an earlier claim's mistake."""
        if _is_vague(failure):
            self._place(student, claim, failure)
        first = student.once((self, "first finding"), lambda: failure.finding)
        if _is_vague(failure):
            failure.rename(first.code, first.message, first.hint)

    def _place(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        if not (case := claim.telling) or self._passes(student, case):
            return
        if self._remembers(student, case):
            failure.rename(LEAK, "Its result depends on the calls before it.")
            return
        errors_are_right = self._passes(student, NO_SUM.without(*case))
        if claim is self.claims["sums"]:
            if errors_are_right:
                failure.rename(NO_SUM.code, NO_SUM.message)
            else:
                failure.rename("wrong-advantage", "With lambda 0, it should give the TD errors.")
        elif self._passes(student, self.claims["sums"].telling or case):
            if errors_are_right:
                failure.rename(LEAK, "The sum does not stop where the episode does.")
            else:
                code = UNMASKED if claim is self.claims["endings"] else MASKED
                failure.rename(code, "The TD errors are wrong where an episode stops.")


def _is_vague(failure: Mismatch) -> bool:
    return failure.finding.message.startswith(WRONG["wrong-value"])


def _finished(result: str, advantages: Floats, rollout: Rollout) -> Floats:
    if result == "normalised":
        return standardised(advantages)
    return advantages + rollout.values * (result == "targets")


def _scaled(ddof: int, *case: Any) -> Floats:
    return standardised(gae(*case), ddof)
