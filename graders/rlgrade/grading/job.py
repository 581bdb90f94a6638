"""What a grading run is asked to do. Cheap to import, for reruns that grade nothing."""

from collections.abc import Iterable
from math import inf
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.results import QuestionResult, Result, scored, totalled

# "required" for other people's code; "preferred" for one's own, to behave as in grading.
Confinement = Literal["required", "preferred", "off"]


class Job(Struct, frozen=True):
    assignment: Assignment
    seed: int
    run_all: bool = False
    confinement: Confinement = "required"
    hidden: tuple[Path, ...] = ()  # the submissions and the results
    patience: float = inf  # seconds for the other questions, once an answer has run out of time

    def priced(self, result: Result, questions: Iterable[QuestionResult], ids: list[str]) -> Result:
        """Return the result with these questions, at the assignment's present points."""
        asked, found = self.assignment.questions, {question.id: question for question in questions}
        marked = [
            scored(replace(found[id], title=asked[id].title or id), asked[id].points)
            for id in ids
            if id in found
        ]
        maximum = round(sum(asked[id].points for id in ids), 4)
        return totalled(replace(result, questions=marked, max_score=maximum, adjustments=[]))

    def unscored(
        self, student: str, status: Literal["unreadable", "grader-error"], problem: str
    ) -> Result:
        return Result(
            assignment=self.assignment.name,
            student=student,
            status=status,
            score=None,
            max_score=0.0,
            problem=problem,
            seed=self.seed,
        )


def cannot_confine(obstacle: str) -> UsageError:
    return UsageError(
        f"Submissions cannot be confined here ({obstacle}), so none was run. Grade in a Linux "
        "container or in WSL; or, if you trust this code with all that your account can reach, "
        "add --trust-submissions."
    )
