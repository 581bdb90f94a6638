"""The rule for a loss. It is judged by its gradients, since they are all that an optimiser sees."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.deep.broadcasting import broadcast_mismatch
from rlgrade.checks.deep.observations import Calls, Gradients, Seen
from rlgrade.checks.deep.proportion import Pair, Proportion
from rlgrade.checks.functions import Claim
from rlgrade.checks.mismatch import Mismatch, raise_all, shown
from rlgrade.checks.properties import Mistake, on_record
from rlgrade.checks.settings import require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.recording import NotRecorded, current, is_recording

FLOW = "It is one number, whose gradient reaches only what should learn from it."
WRONG = "The gradient is not that of the loss that the task defines."


class Loss(Rule):
    """`callee(*case)` returns a loss, and `reference(*case)` its gradients by argument name.

    A case holds NumPy data. The answer gets arrays as tensors, of which those named in `carrying`
    ask for a gradient, and each `Network` as a module. Text that names another argument stands for
    that same object. An argument that the reference leaves out must get no gradient: `held` may say
    why. A mistake `gives` gradients as the reference does, or `fits(gradients, *case)`.

    The gradients may differ by a positive `factor`, which only the sizes may change, or must be
    "exact". With `steps="name"`, the answer also gets an optimiser of that argument, as its last
    one, and steps it instead of returning the loss. Each further keyword names a `Claim`.

    Example:

        ROWS = Cases(examples=list(map(tuple, np.random.default_rng(0).normal(size=(3, 2, 4)))))
        test_value_loss = Loss(
            "value_loss",
            lambda values, returns: {"values": values - returns},
            arguments="values returns",
            carrying="values returns",
            fit=Claim("Each value is pushed towards its return.", ROWS),
        ).checks("value_loss")
    """

    def __init__(
        self,
        callee: Callee,
        reference: Callable[..., Gradients],
        mistakes: Sequence[Mistake] = (),
        *,
        arguments: str,
        carrying: str = "",
        held: Mapping[str, str] | None = None,
        factor: str | Proportion = "positive",
        maximised: bool = False,
        steps: str = "",
        **claims: Claim,
    ) -> None:
        for name, claim in claims.items():
            require(name, claim, isinstance(claim, Claim), "a Claim, as it is no setting")
        require("claims", claims, bool(claims), "given, or every answer would pass")
        self.calls = Calls(callee, arguments.split(), carrying.split(), steps)
        for name in [*carrying.split(), *(held or ()), *steps.split()]:
            require_one_of("an argument's name", name, *arguments.split())
        if isinstance(factor, str):
            require_one_of("factor", factor, "positive", "exact")
            factor = Proportion(exact=factor == "exact")
        self.reference, self.mistakes, self.claims = reference, list(mistakes), claims
        self.held, self.proportion, self.sign = held or {}, factor, -1 if maximised else 1
        self.leeway = "" if factor.exact else ", times any positive number"

    def criteria(self) -> dict[str, Criterion]:
        judged = {
            name: Criterion(claim.title, claim.weight, partial(self.check, claim=claim))
            for name, claim in self.claims.items()
        }
        return judged | {"flow": Criterion(FLOW, 1, self.check_flow)}

    def check(self, student: Student, claim: Claim) -> None:
        """The gradients that are wanted are right. Whatever else gets one costs in `check_flow`."""
        seen = self.calls.seen(student, claim.cases)
        self._all_seen(student)  # a kit files cases under the check that makes them, so the first
        reference, mistakes = self._filed(student, claim)
        if is_recording():
            for mistake, case in product(mistakes[: len(claim.mistakes)], self._all_seen(student)):
                self._explains(mistake, [case], reference)
            student.once((self, "recorded"), partial(self._record_shared, student))
        pairs = [self._pair(case, reference(*case.args), reference) for case in seen]
        if not (missed := self.proportion.misses(pairs)):
            return
        wrong = [seen[index] for index in missed]
        # The simplest case that is wrong by itself shows more than one whose factor is odd.
        alone = [index for index in missed if self.proportion.misses([pairs[index]])]
        case = min((seen[index] for index in alone or missed), key=lambda case: len(case.text))
        failure = (
            self._unusable(self._all_seen(student), wrong, reference)
            or self._broadcast(student, wrong)
            or self.diagnosis(student, claim, wrong)
            or _not_finite(wrong)
            or self._vague(pairs, is_scale=not alone)
        )
        raise self._shown(student, failure, case, reference(*case.args))

    def diagnosis(self, student: Student, claim: Claim, wrong: list[Seen]) -> Mismatch | None:
        """Name the mistake that explains the claim's wrong cases."""
        reference, mistakes = self._filed(student, claim)
        evidence = self._all_seen(student), self.calls.seen(student, claim.cases)
        named = self._named(mistakes, reference, *evidence)
        return named or self._named([m for m in mistakes if m.fits], reference, wrong)

    def check_flow(self, student: Student) -> None:
        seen = self._all_seen(student)
        reference, _ = self._filed(student)
        found: dict[str, Mismatch] = {}
        for case in sorted(seen, key=lambda case: len(case.text)):
            expected = reference(*case.args)
            for failure in self.flow_faults(student, case, expected):
                if failure.finding.code not in found:
                    found[failure.finding.code] = self._shown(student, failure, case, expected)
        if not any(case.moves(name) for case in seen for name in reference(*case.args)):
            failure = self._unusable(seen, seen, reference) or Mismatch("no-gradient", WRONG)
            raise self._shown(student, failure, seen[0], reference(*seen[0].args))
        raise_all(list(found.values()))

    def flow_faults(self, student: Student, case: Seen, expected: Gradients) -> Iterator[Mismatch]:
        for fault in case.faults():
            is_table = fault.finding.code == "wrong-shape" and self._broadcast(student, [case])
            yield is_table or fault
        for name in (name for name in case.gradients if name not in expected and case.moves(name)):
            message = f"`{name}` gets a gradient, and should get none. {self.held.get(name, '')}"
            yield Mismatch("gradient-through-target", message.strip())

    def compared(self, case: Seen) -> Gradients:
        """Return the part of the gradients that the claims judge."""
        return case.gradients

    def _all_seen(self, student: Student) -> list[Seen]:
        """An exception costs the claims whose cases raise it, and the rest only if all do."""
        seen, failures = [], []
        for claim in self.claims.values():
            try:
                seen += self.calls.seen(student, claim.cases)
            except Mismatch as failure:
                failures.append(failure)
        if not seen:
            raise failures[0]
        return seen

    def _filed(
        self, student: Student, claim: Claim | None = None
    ) -> tuple[Callable[..., Gradients], list[Mistake]]:
        own = claim.mistakes if claim else ()
        if not current.get():
            return self.reference, [*own, *self.mistakes]
        filed = partial(on_record, student, self.calls.callee, self.reference)
        reference, shared = filed(self.mistakes)
        return reference, [*filed(own)[1], *shared]

    def _record_shared(self, student: Student) -> None:
        reference, mistakes = self._filed(student)
        for mistake, case in product(mistakes, self._all_seen(student)):
            self._explains(mistake, [case], reference)

    def _pair(self, case: Seen, expected: Gradients, reference: Callable[..., Gradients]) -> Pair:
        def flat(gradients: Gradients) -> Any:
            parts = (np.broadcast_to(gradients.get(n, 0.0), s) for n, s in case.wanted.items())
            return np.concatenate([part.ravel() for part in parts])

        if case.compared is None or case.reference is not reference:
            case.reference = reference
            case.wanted = {name: np.shape(part) for name, part in reference(*case.args).items()}
            case.compared = self.sign * flat(self.compared(case))
        return Pair(case.compared, flat(expected), case.sizes)

    def _unusable(
        self, seen: list[Seen], wrong: list[Seen], reference: Callable[..., Gradients]
    ) -> Mismatch | None:
        """Name what leaves no gradient to compare."""
        if fatal := next((case.fatal for case in wrong if case.fatal), None):
            return Mismatch(*fatal)
        for name in reference(*wrong[0].args):
            is_needed = any(np.any(reference(*case.args).get(name, 0)) for case in wrong)
            if is_needed and not any(case.moves(name) for case in seen):
                return Mismatch("no-gradient", f"No gradient reaches `{name}`, so it cannot learn.")
        return None

    def _broadcast(self, student: Student, wrong: list[Seen]) -> Mismatch | None:
        """Only a wrong answer is watched, so right code that broadcasts on purpose is safe."""
        known = student.once((self, "pairs"), list[Any])  # so that all findings tell it alike
        if not known and (pairs := self.calls.pairs(student, wrong)):
            known.append(pairs)
        return broadcast_mismatch(student.attempt.session.notebook, known[0]) if known else None

    def _named(
        self, mistakes: list[Mistake], reference: Callable[..., Gradients], *evidence: list[Seen]
    ) -> Mismatch | None:
        """A mistake that explains every case is surer than one that explains only some."""
        for cases, mistake in product(evidence, mistakes):
            if self._explains(mistake, cases, reference):
                return mistake.found()
        return None

    def _explains(
        self, mistake: Mistake, cases: list[Seen], reference: Callable[..., Gradients]
    ) -> bool:
        try:
            if mistake.fits:
                return all(mistake.fits(case.gradients, *case.args) for case in cases)
            assert mistake.gives
            given = (self._pair(case, mistake.gives(*case.args), reference) for case in cases)
            return self.proportion.agree(given)
        except (ArithmeticError, LookupError, ValueError, NotRecorded):
            return False  # this wrong answer would have raised here, and the student's did not

    def _vague(self, pairs: list[Pair], *, is_scale: bool) -> Mismatch:
        if self.proportion.agree(pair._replace(actual=-pair.actual) for pair in pairs):
            aim = "larger" if self.sign < 0 else "smaller"
            message = "The gradient points exactly the wrong way, so training makes things worse."
            return Mismatch("wrong-sign", message, hint=f"The optimiser makes your result {aim}.")
        if is_scale:
            message = "The gradient points the right way, but is scaled by a number that depends "
            return Mismatch("wrong-value", f"{message}on the data.")
        if self.proportion.exact and Proportion(noise=self.proportion.noise).agree(pairs):
            message = "The gradient points the right way, but is too large or too small."
            return Mismatch("wrong-value", message, hint="Is it a mean or a sum? Is there a half?")
        return Mismatch("wrong-value", WRONG)

    def _shown(
        self, student: Student, failure: Mismatch, case: Seen, expected: Gradients
    ) -> Mismatch:
        finding, wanted = failure.finding, {n: self.sign * g + 0.0 for n, g in expected.items()}
        finding.call = self.calls.pasteable(student, case)
        finding.expected = _listed(wanted)
        finding.expected += self.leeway
        finding.actual = shown(_listed(case.gradients), quote=False)
        return failure


def _not_finite(wrong: list[Seen]) -> Mismatch | None:
    if all(case.is_finite for case in wrong):
        return None
    hint = "Look for a logarithm of 0, a division by 0, or `exp` of a large number."
    return Mismatch("overflow", "The gradient holds NaN or infinity.", hint=hint)


def _listed(gradients: Gradients) -> str:
    parts = (f"`{name}`: {shown(_rounded(part))}" for name, part in gradients.items())
    return f"the gradient of {'; of '.join(parts)}" if gradients else "no gradient"


def _rounded(array: Any) -> Any:
    return np.vectorize(lambda number: float(f"{number:.4g}") + 0.0)(array).tolist()
