"""What students must be told of a comparison, and what a teacher should know that it misses."""

from collections.abc import Iterator

from rlgrade.authoring.drafting.comparison.slips import Mutant
from rlgrade.authoring.drafting.proposal import other_values
from rlgrade.checks.solution.records import Record, Trial
from rlgrade.checks.solution.sides import is_ignored, label
from rlgrade.runtime.inside.sampling.plans import CHANGED, NETWORK

SURVIVORS = "Changes that passed, and may be harmless"
EXAMPLES = 3


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def conventions(record: Record, ends_alive: bool) -> Iterator[str]:
    trials = [trial for trial in record.trials if not trial.twin]
    paths = {path for trial in trials for path in trial.rights[0].paths}
    if given := {name for trial in trials for name in trial.given}:
        yield other_values(given)
    kept = (path for path in paths if path[1] == CHANGED and not is_ignored(path, record.ignore))
    if changed := {label(path[: 4 if path[2] == "self" else 3]) for path in kept}:
        yield f"It updates {_listed(changed)} in place."
    if any(trial.plan.script for trial in trials):
        yield "It is tried in other worlds, and meets them only through `reset` and `step`."
    if any(trial.plan.batches for trial in trials):
        yield "It takes each batch from one call of its memory's own method for that."
    if ends_alive:
        yield "An episode may end in a state whose value is not zero."
    # Where it always explores, even code that takes the first of the best shows no preference.
    tied = [trial for trial in trials if trial.runs and trial.has_ties]
    if tied and all(len(trial.rights) == 1 for trial in tied):
        yield from ["Ties are broken uniformly at random."] * (
            record.topics.get("") == "not-greedy" and "overflow" not in record.topics
        )


def _never_recurs(trial: Trial) -> bool:
    return 2 * len(trial.rights[0].rows) > len(trial.rights[0].draws)


def unjudged(record: Record, survivors: list[Mutant]) -> Iterator[str]:
    trials = [trial for trial in record.trials if not trial.twin]
    if any(trial.plan.script for trial in trials):
        yield "How well it learns over a long run: it is judged on short, scripted episodes."
    elif any(trial.runs and _never_recurs(trial) for trial in trials):
        yield "Small faults: it acts at random, so only the spread of its results is compared."
    if any(trial.rights[0].stepped for trial in trials):
        yield "The optimiser's settings and the loss's scale: only each step's direction counts."
    if any(path[1] == NETWORK for trial in trials for path in trial.rights[0].paths):
        yield "The outputs of a network with other layers, beyond their shapes and ranges."
    if survivors:
        listed = "; ".join(mutant.where for mutant in survivors[:EXAMPLES])
        more = "; and more" * (len(survivors) > EXAMPLES)
        yield f"{SURVIVORS}: {listed}{more}."
