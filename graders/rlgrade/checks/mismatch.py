"""How a check says that an answer is wrong."""

from typing import Any

import numpy as np

from rlgrade.pictures import Picture
from rlgrade.results import Criterion, Finding

GENERIC = ("wrong-shape", "exception", "timeout", "crash", "wrong-value")
# These codes mean another algorithm in the question's place, unless a check says otherwise.
OTHER_ALGORITHMS = (
    "on-policy-target",
    "off-policy-target",
    "coupled-estimators",
    "mean-instead-of-max",
    "posterior-not-sampled",
)
HINTS = {
    "biased-ties": (
        "Several actions can share the best value. Does each of them get the same chance?"
    ),
    "not-greedy": (
        "Try your choice by hand on these values. Does it give the action's own number, "
        "for the present state, also where values are negative or very close?"
    ),
    "wrong-exploration-rate": (
        "Print the epsilon that each choice really uses, and compare it with the task's: where it "
        "starts, where it ends, and how fast it gets there. A step explores with just that chance."
    ),
    "uneven-exploration": "List the actions that your exploring branch can return. Is any missing?",
    "missing-terminal-mask": (
        "Once an episode has terminated, nothing more is earned. Where does your code use that "
        "flag?"
    ),
    "truncation-masked": (
        "A time limit (`truncated`) stops the episode, but the next state keeps its value. Which "
        "flag should decide?"
    ),
    "ignores-truncation": (
        "An episode stops when it ends, and also when its time runs out. Does your loop notice "
        "both?"
    ),
    "final-update-lost": "The last step teaches as much as any other. When do you leave the loop?",
    "on-policy-target": (
        "This method's target does not depend on what the agent does next. Which of the next "
        "state's values does it use?"
    ),
    "off-policy-target": (
        "This method learns the value of the way it really acts, exploring included. Which next "
        "action belongs in its target?"
    ),
    "wrong-discount": "Which part of the target lies in the future, and how many steps away is it?",
    "wrong-step-size": "How far towards its target should an estimate move, and what sets that?",
    "wrong-visit-count": "What exactly is counted, and is it counted before or after it is used?",
    "state-not-advanced": "Which state does your code use here: the one left, or the one reached?",
    "action-redrawn": "Is the action in your target the one that you go on to take?",
    "coupled-estimators": "Which table chooses the next action, and which one values it?",
    "stops-early": "A small change in one sweep is not a small error. When does your loop stop?",
    "ignores-probabilities": "An action can have several outcomes. How much should each one count?",
    "duplicate-successors": "A next state can be listed twice. What happens to the first entry?",
    "mean-instead-of-max": "In the next state the agent may choose. Which action will it take?",
    "untried-arm-skipped": "What is known about an arm that has never been pulled?",
    "wrong-bonus": "Compare your bonus with the formula, one symbol at a time.",
    "wrong-posterior": "What do the two parameters count, and what are they before any pull?",
    "posterior-not-sampled": "Where does this rule's exploration come from?",
    "wrong-regret": "Regret compares means, not the rewards that happened to come.",
    "overflow": "Adding one number to every value changes no probability. Which number helps?",
    "wrong-visits": "An episode can come back to the same place. Which visits should count?",
    "wrong-importance-ratio": "Work out one weight by hand. Whose chances, at which steps?",
    "wrong-horizon": "For one step, list the rewards in its return, and the state where they stop.",
    "wrong-trace": "Follow one state's trace by hand, through a visit, a step away and a return.",
    "leak-across-episodes": "Which of your variables must start afresh with each episode?",
    "wrong-tiling": "Draw the tiles or groups along one axis, and number them by hand.",
    "wrong-features": "Which weights does this value depend on, and how strongly on each?",
    "stale-value": "When was this value worked out, and have the weights changed since?",
    "gradient-through-target": "Which side of the error is learned, and which is held fixed?",
    "wrong-sign": "If the target is above the value, which way should the value move?",
    "wrong-expectation": "Write down each action's chance. Do they add up to 1, ties included?",
    "wrong-model": "After a step, what does your memory hold for that pair, and for the others?",
    "wrong-planning-count": "Count the updates that one real step leads to.",
    "biased-sample": "What can be drawn, and is each as likely as the others?",
    "wrong-eviction": "Add one item more than fits, by hand. Which are left, and which should be?",
    "misaligned-batch": "Row i of every part of a batch must come from one and the same step.",
    "no-gradient": "Is there a `detach`, `no_grad`, `.item()` or new tensor on the way?",
    "stale-gradients": "`backward` adds to what `.grad` already holds. When is that cleared?",
    "wrong-broadcast": "Print each tensor's shape. A row should meet only its own partner.",
    "wrong-network": "Look at each call of a network. Which one is it, on which observation?",
    "wrong-sync": "List the steps at which the target should change. What does it change to?",
    "shared-parameters": "Assigning makes two names for one thing. Where are the numbers copied?",
    "wrong-clip": "Try a value beyond each bound by hand. Which gradient is left there?",
    "wrong-loss": "How should the push on a value grow with its error, and which way should it go?",
    "wrong-step-count": "Follow the task's example by hand, and count. Is a bound one out?",
    "wrong-ratio": "Write the ratio in probabilities. What is it in their logarithms?",
    "wrong-entropy": "Work out the entropy of one step by hand. Should the loss fall as it grows?",
    "wrong-log-probability": "Print one step's probabilities, and what you take from them.",
    "wrong-advantage": "Work out one step's advantage by hand. Is it used as the task gives it?",
    "wrong-weight": "Look at each mean, sum and factor. What is divided, and by how much?",
    "lost-precision": "An array keeps the type that it was made with. Which type stores this?",
    "hard-coded": (
        "The checks also try other values than the course's. Look for a typed number or a global "
        "where a given name, an argument or its size belongs."
    ),
    "not-learned": "This table has to come from your learner's own experience.",
    "far-from-optimal": "Check the world, the discount, the step size and the number of episodes.",
    "wrong-return": "Read again what the task asks for after each episode.",
    "mutates-argument": "The caller still needs that value. Work on a copy, or only read it.",
    "wrong-shape": "Compare what you return with what the task asks for.",
    "exception": "",
    "timeout": "Look for a loop whose condition can stay true for ever.",
    "crash": "Do not call exit(), and check for a list or an array that grows without end.",
    "wrong-value": "",
}
_UNSET = object()


class Mismatch(AssertionError):
    """`message` is the grader's own words. Whatever the student's code made goes in `actual`.

    `credit` is the share of the criterion that is still earned. `call` is plain Python, such as
    `student.pasteable` gives, which grading turns into a harmless snippet of at most 15 lines.
    `other_algorithm` makes the answer earn under half. It is the default for `on-policy-target`,
    `off-policy-target`, `coupled-estimators`, `mean-instead-of-max` and `posterior-not-sampled`.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        hint: str | None = None,
        call: str = "",
        expected: object = _UNSET,
        actual: object = _UNSET,
        picture: Picture | None = None,
        credit: float = 0.0,
        other_algorithm: bool | None = None,
    ) -> None:
        super().__init__(message)
        if not 0.0 <= credit < 1.0:
            raise ValueError(f"a Mismatch's credit must be from 0 to below 1, not {credit}")
        hint = HINTS.get(code, "") if hint is None else hint
        self.finding = Finding(code, message, hint=hint, call=call, picture=picture)
        self.finding.expected = "" if expected is _UNSET else shown(expected, quote=False)
        self.finding.actual = "" if actual is _UNSET else shown(actual)
        self.credit = credit
        self.other_algorithm = other_algorithm  # None leaves it to the code
        self.compared: tuple[Any, Any, Any] | None = None  # arguments, expected and actual
        self.frames: list[tuple[str, int]] = []
        self.doubtful = False  # raised in the check's own code, so perhaps the check is at fault

    @property
    def misses_the_point(self) -> bool:
        """Whether the answer is another algorithm, and so must earn under half."""
        if self.other_algorithm is None:
            return self.finding.code in OTHER_ALGORITHMS
        return self.other_algorithm

    def rename(self, code: str, message: str, hint: str | None = None) -> None:
        """Keep the evidence, under a better name."""
        self.finding.code, self.finding.message = code, message
        self.finding.hint = HINTS.get(code, "") if hint is None else hint

    def as_hard_coded(self, change: str) -> "Mismatch":
        """Rename a vague finding, for code that is right until a constant changes."""
        finding = self.finding
        if finding.code in ("wrong-value", "wrong-shape", "exception"):
            finding.message = (
                f"It works with the course's values, but not {change}. {finding.message}"
            )
            finding.code, finding.hint = "hard-coded", HINTS["hard-coded"]
        return self


class Words(str):
    """Text that is shown without quotes."""


def shown(value: object, *, quote: bool = True) -> str:
    if isinstance(value, Words) or (isinstance(value, str) and not quote):
        text = str(value)
    elif isinstance(value, np.ndarray):
        text = np.array2string(
            value, precision=8, separator=", ", threshold=80, suppress_small=True
        )
    elif isinstance(value, float):
        text = repr(float(f"{value:.10g}"))
    else:
        text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 1000 else text[:1000] + " ..."


def the_point(criteria: list[Criterion], *, hidden: bool) -> Criterion:
    """Return the failed criterion that leaves another algorithm 40% of what the rest give it."""
    weight = 1.5 * sum(criterion.weight for criterion in criteria)
    return Criterion("It is the algorithm that the question asks for.", weight, 0.0, hidden)


def interference() -> Mismatch:
    return Mismatch("crash", "Your code interfered with the grader's connection.")


def raise_all(mismatches: list[Mismatch]) -> None:
    if len(mismatches) > 1:
        raise ExceptionGroup("several mistakes", mismatches)
    if mismatches:
        raise mismatches[0]
