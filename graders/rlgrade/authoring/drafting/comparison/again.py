"""Record the cases of an assignment's comparisons again, from its master as it now is."""

from contextlib import suppress

from tqdm import tqdm

from rlgrade.authoring.drafting.comparison.drafting import compare
from rlgrade.authoring.drafting.proposal import Proposal, Undraftable
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.checks.solution.records import VISIBLE, read_record
from rlgrade.checks.solution.rule import LikeSolution
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.suite import Suite


def record_again(assignment: Assignment, ids: list[str]) -> dict[str, Proposal]:
    """Only the files of cases are written, and none unless all could be recorded."""
    if not (rules := Suite(assignment).comparisons(ids)):
        return {}
    drafts, files = {}, dict[str, bytes]()
    names = {id: assignment.names(id)[0] for id, _ in rules}
    with Solution(assignment) as solution, tqdm(rules, leave=False, disable=None) as progress:
        seen = witness(solution, list(names.values()), say=progress.set_description)
        for id, rule in progress:
            progress.set_description(f"Recording the cases of {id}")
            stem = rule.cases.removesuffix(VISIBLE)
            try:
                drafts[id] = compare(
                    solution, seen[names[id]], _left_to_rules(assignment, rule), stem
                )
            except Undraftable as error:
                raise UsageError(f"Nothing was written, since {id} has no cases. {error}") from None
            files |= drafts[id].files
    write_files(assignment.folder, files)
    return drafts


def _left_to_rules(assignment: Assignment, rule: LikeSolution) -> list[str]:
    with suppress(OSError, ValueError):  # a lost or damaged file is what this command mends
        return read_record(rule.path(assignment.folder, in_kit=False)).left_to_rules
    return []
