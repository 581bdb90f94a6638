"""Make a question's findings ready to read: few, with a hint, a line and a safe snippet."""

from collections.abc import Sequence

from msgspec.structs import replace

from rlgrade.grading.pointing import first_sentence, pointed
from rlgrade.grading.snippets.packing import with_snippet
from rlgrade.notebook.notebook import Notebook
from rlgrade.pictures import Frequencies
from rlgrade.results import Finding

# A fault in the choice of actions bends the shares that the other tests count.
BENDS = {
    "not-greedy": ("biased-ties", "uneven-exploration", "wrong-exploration-rate"),
    "uneven-exploration": ("wrong-exploration-rate",),
}
MAY_FOLLOW = "This may only follow from the mistake above. Fix that first, and check again."
FOR_A_CALL = (
    "Work the example out by hand from the task, and print each step of your code beside it."
)
FOR_A_VALUE = "Read the task again, and compare each of its settings and steps with your cell."


def finished(
    findings: list[Finding], id: str, names: Sequence[str], notebook: Notebook
) -> list[Finding]:
    done: list[Finding] = []
    for finding in findings:
        is_bent = any(finding.code in BENDS.get(earlier.code, ()) for earlier in done)
        if is_bent and isinstance(finding.picture, Frequencies):
            finding = replace(finding, hint=MAY_FOLLOW)
        elif finding.code == "wrong-value" and not finding.hint:
            is_call = any(map(notebook.definitions, names)) and finding.call
            finding = replace(finding, hint=FOR_A_CALL if is_call else FOR_A_VALUE)
        done.append(pointed(with_snippet(finding, id, names, notebook), names, notebook))
    return done


def distinct(findings: list[Finding]) -> list[Finding]:
    """One fault often fails several checks alike."""
    first: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        is_counted = isinstance(finding.picture, Frequencies)
        is_repeat = is_counted and any(code == finding.code for code, _ in first)
        if not is_repeat:
            first.setdefault((finding.code, first_sentence(finding)), finding)
    return list(first.values())
