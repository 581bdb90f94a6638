"""Conventions that several rules share, with what the handout says of each."""

from collections.abc import Callable, Sequence

from rlgrade.authoring.drafting.recognition.entries import Convention, Fit, Option

MASKED = "Nothing is earned after an ending, whatever value the state that it leads to has."
TERMINAL = Convention(
    "terminal",
    ("endings",),
    [
        Option("'masked'", MASKED),
        Option(
            "'zero'",
            "An ending leads to a state that is worth 0.",
            "missing-terminal-mask",
            "every ending leads to a state whose value stays 0",
        ),
    ],
)
TIES = Convention(
    "ties",
    ("ties",),
    [
        Option("'random'", "Equally good actions must be equally likely."),
        Option("'any'", "Any choice among equally good actions is right."),
    ],
)
EXPLORES = Convention(
    "explores",
    ("exploration",),
    [
        Option("'all'", "Exploring picks uniformly among all actions, the best one included."),
        Option("'others'", "Exploring picks uniformly among the actions other than the best."),
    ],
    start=0,
)


def always(*conventions: Convention) -> Callable[[Fit], Sequence[Convention]]:
    return lambda _: conventions


def visits(fit: Fit, setting: str, first_only: str) -> list[Fit]:
    """Return a fit for each kind of Monte Carlo. `first_only` is the finding for first visits."""
    first = fit.having(**{setting: "'first'"})
    every = fit.having(**{setting: "'every'"})
    if fit.scene.mentions("first-visit", "first visit", "first_visit"):
        warning = (
            "The notebook speaks of first visits, but your solution counts every visit "
            "(`wrong-visits`): a state that occurs twice in an episode gets two returns. "
            "Students may do either."
        )
        says = "You may count every visit, or only an episode's first."
        every = every.adding(allowed=(first_only,), warnings=(warning,), says=(says,))
    else:
        every = every.adding(says=("Every visit in an episode counts.",))
    return [first.adding(says=("Only an episode's first visit counts.",)), every]
