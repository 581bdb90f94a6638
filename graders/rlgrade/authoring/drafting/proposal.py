"""What recognition and comparison each make of one question."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Proposal:
    """A draft of one question's checks. All its prose is in whole, plain sentences."""

    # Top-level source for checks.py: any adapter, then `test_x = Rule(...).checks("ID")`.
    # Its names end in `plain(id)`, so that two questions' do not clash.
    checks: str
    imports: list[str]  # whole lines, such as "from rlgrade.checks import Learner"
    recognised: str  # what it is judged as, in a few words: "a Q-learning update"
    files: dict[str, bytes] = field(default_factory=dict)  # by path in the assignment's folder
    conventions: list[str] = field(default_factory=list)  # for students, beside the question
    warnings: list[str] = field(default_factory=list)  # for the teacher, about the solution
    unjudged: list[str] = field(default_factory=list)  # what the checks say nothing about
    faults: tuple[int, int] | None = None  # caught and planted, if the drafter has measured that
    partial: bool = False  # a rule judges only part of what it does, so compare the rest
    # What that comparison must then `ignore`, since the rule accepts variations of it.
    judged: list[str] = field(default_factory=list)
    # What the rule's own objects make untrue. Answers that read it are compared instead.
    untrue: list[str] = field(default_factory=list)


class Undraftable(Exception):
    """No fair check can be made. The message tells the teacher why, in a sentence."""


def plain(id: str) -> str:
    """Return a question's id as part of a Python name: `Agent.update` gives `Agent_update`."""
    return id.replace(".", "_")


def other_values(names: set[str]) -> str:
    """Return the convention for constants that the checks change."""
    listed = ", ".join(f"`{name}`" for name in sorted(names))
    return f"It is also tried with other values of {listed}, so use the names."
