"""Settle a promising fit's conventions, and prove it."""

import re
from collections.abc import Collection
from dataclasses import replace

from rlgrade.authoring.drafting.recognition.catalogue.conventions import EXPLORES, TIES
from rlgrade.authoring.drafting.recognition.entries import Cast, Convention, Fit
from rlgrade.authoring.drafting.recognition.roles import is_vector
from rlgrade.authoring.drafting.recognition.slots import CALL
from rlgrade.authoring.drafting.recognition.trying import Bench, Unsuitable, loaded
from rlgrade.checks import Mismatch

SEEDS = 0, 1
# A solution with one of these is still the algorithm, and its teacher wants to know.
SLIPS = [
    "missing-terminal-mask",
    "truncation-masked",
    "final-update-lost",
    "wrong-discount",
    "wrong-visits",
    "action-redrawn",
    "wrong-expectation",
    "duplicate-successors",
    "leak-across-episodes",
    "wrong-trace",
    "wrong-horizon",
    "gradient-through-target",
    "wrong-broadcast",
]
EITHER = "Students may follow your solution or the textbook."


def started(fit: Fit) -> Fit:
    """Return the fit under its most lenient conventions."""
    return fit.having(**{c.setting: c.options[c.start].value for c in fit.entry.conventions(fit)})


def only_slips(bench: Bench, fit: Fit) -> bool:
    """Whether known mistakes are all that is wrong with the heart of a near miss."""
    criteria = loaded(fit)[1].criteria()
    failures = bench.failures(fit, [max(criteria, key=lambda name: criteria[name].weight)])
    return all(_is_slip(fit, each) for found in failures.values() for each in found)


def settled(bench: Bench, fit: Fit) -> Fit | None:
    for convention in fit.entry.conventions(fit):
        fit = _chosen(bench, fit, convention)
    fit = _with_extras(bench, fit)
    if failures := bench.failures(fit, seed=SEEDS[0]):
        if not (excused := _excused(fit, failures)):
            return None
        fit = excused
        if fit.allowed and bench.failures(fit, seed=SEEDS[0]):
            return None
    return None if any(bench.failures(fit, seed=seed) for seed in SEEDS[1:]) else fit


def _chosen(bench: Bench, fit: Fit, convention: Convention) -> Fit:
    shown: list[Mismatch] = []
    fallback = convention.options[convention.start]
    for option in convention.options:
        tried = fit.having(**{convention.setting: option.proof or option.value})
        if option is fallback is convention.options[-1]:
            break
        try:
            failures = bench.failures(tried, convention.criteria)
        except Unsuitable:
            continue
        if not failures:
            break
        shown += [mismatch for found in failures.values() for mismatch in found]
    else:
        option = fallback
    known = [mismatch for mismatch in shown if mismatch.finding.code == option.mistake]
    return fit.having(**{convention.setting: option.value}).adding(
        says=(option.says,) if option.says else (),
        warnings=tuple(warning(each, option.unless) for each in known[:1]),
    )


def _with_extras(bench: Bench, fit: Fit) -> Fit:
    for role in fit.entry.extras:
        read = [cast.slot for cast in fit.read.values()]
        unread = [slot for slot in fit.scene.outputs if not any(map(slot.overlaps, read))]
        unread.sort(key=lambda slot: not role.suits(slot.name))
        tries = [
            fit.adding(read={role.name: Cast(slot, form)}, weights={role.name: 1})
            for slot in unread
            for form in role.forms(slot, fit.scene)
        ]
        if role.name == "returns":
            tries += [each.having(returns="'discounted'") for each in tries]
        if role.name == "lengths":
            tries = [*(each.having(lengths="'steps'") for each in tries), *tries]
        fit = next((each for each in tries if not bench.failures(each, [role.name])), fit)
    return fit


def _excused(fit: Fit, failures: dict[str, list[Mismatch]]) -> Fit | None:
    """Allow the solution's known mistakes, and drop the spare criteria that it does not meet."""
    criteria = loaded(fit)[1].criteria()
    for name, mismatches in failures.items():
        if name in fit.entry.spare and not all(_is_slip(fit, each) for each in mismatches):
            title = criteria[name].title
            unjudged = f"This is not required, since your solution does not meet it: {title}"
            fit = fit.adding(weights={name: 0}, unjudged=(unjudged,))
            fit = _without_choices(fit, criteria) if name == "exploration" else fit
            named = [m for m in mismatches if m.finding.code in ("overflow", "stops-early")]
            fit = fit.adding(warnings=tuple(map(warning, named)))
            continue
        for mismatch in mismatches:
            if not _is_slip(fit, mismatch):
                return None
            sentence = re.split(r"(?<=\.) ", mismatch.finding.message)[0]
            if sentence not in fit.allowed:
                fit = fit.adding(allowed=(sentence,), warnings=(warning(mismatch),))
    return fit if len(fit.allowed) <= 2 else None


def _without_choices(fit: Fit, criteria: Collection[str]) -> Fit:
    """Where it is not known when a solution explores, neither is how it breaks ties."""
    unsaid = {option.says for each in (EXPLORES, TIES) for option in each.options}
    fit = replace(fit, says=tuple(text for text in fit.says if text not in unsaid))
    return fit.adding(weights={"ties": 0}) if "ties" in criteria else fit


def _is_slip(fit: Fit, mismatch: Mismatch) -> bool:
    is_known = mismatch.finding.code in SLIPS or mismatch.finding.message in fit.entry.slips
    needs_no_mask = fit.settings.get("terminal") == "'zero'"
    is_beside_the_point = needs_no_mask and mismatch.finding.code == "missing-terminal-mask"
    # With a varying argument held still, a result may match a mistake by chance.
    is_held = any(s.path[:-1] == (CALL,) and s.varies and is_vector(s.value) for s in fit.free)
    return is_known and not (mismatch.misses_the_point or is_beside_the_point or is_held)


def warning(mismatch: Mismatch, unless: str = "") -> str:
    finding = mismatch.finding
    example = ""
    if finding.expected and finding.actual and "should go from" not in finding.message:
        case = re.split(r"\(nb, (?:\*args\), (?:\d, |\d+, (?=\{))?)?", finding.call)[-1]
        expected, actual = (" ".join(text.split()) for text in (finding.expected, finding.actual))
        case = f"On ({case}" if 0 < len(case) < 200 and "\n" not in case else "On one test case"
        example = f" {case} it gives {actual}, where the textbook has {expected}."
    example += f" It does no harm where {unless}." if unless else ""
    return (
        f"Your solution has a known mistake, `{finding.code}`. {finding.message}{example} {EITHER}"
    )
