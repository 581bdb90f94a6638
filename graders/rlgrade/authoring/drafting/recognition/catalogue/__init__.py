"""Each rule that can be recognised, with its roles. The more specific come first."""

from rlgrade.authoring.drafting.recognition.catalogue import (
    agents,
    choices,
    deep,
    gradients,
    learners,
    linear,
    planners,
    prediction,
    updates,
)

ENTRIES = [
    *learners.ENTRIES,
    *agents.ENTRIES,
    *deep.ENTRIES,
    *gradients.ENTRIES,
    *planners.ENTRIES,
    *updates.ENTRIES,
    *prediction.ENTRIES,
    *choices.ENTRIES,
    *linear.ENTRIES,
]
