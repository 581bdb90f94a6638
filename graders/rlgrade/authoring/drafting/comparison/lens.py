"""Decide from the recorded calls what is part of the answer, and what is an accident."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from rlgrade.authoring.drafting.comparison.places import (
    NUMBER,
    is_table,
    kind_of,
    numbers_in,
    unwrapped,
)
from rlgrade.authoring.drafting.comparison.roles import role_of, topic_of, words
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.checks.solution.records import Trial
from rlgrade.checks.solution.sides import label
from rlgrade.runtime.inside.sampling.plans import CHANGED, GRADIENT, RESULT, Lens
from rlgrade.runtime.recipes.cases import Outcome, names_in
from rlgrade.runtime.recipes.model import Path, Recipe, children, plain, walk
from rlgrade.runtime.recipes.packing import pack

TARGETS = r"\b(targets?|advantages?|returns?|gae|bootstrap)\b"
QUANTITIES = r"\b(entropy|kl|probs?|values?|likelihood|log|forward|act|action|mean|norm)\b"
RETURNS = r"\b(returns?|devuelve|renvoie|retourne|restituisce|retorna|liefert|zurück)\b|返回"
BY_USE = {"counts": "wrong-visit-count", "trace": "wrong-trace"}
UNORDERED = r"\b(neighbou?rs|successors|moves|(legal|valid|available|possible|best) actions)\b"


def all_outcomes(seen: Witnessed) -> list[Outcome]:
    return [part for outcome in seen.outcomes for part in (outcome, *outcome.then)]


def lens_for(study: Study, seen: Witnessed) -> Lens:
    name, outcomes = words(seen.name.rpartition(".")[2]), all_outcomes(seen)
    has_scalar = any(_is_scalar_tensor(n) for o in outcomes for _, n in walk(o.result, _is_open))
    is_loss = bool(re.search(r"loss|objective", name)) or not re.search(
        f"{QUANTITIES}|{TARGETS}", name
    )
    return Lens(
        attributes=sorted(study.read_attributes),
        echoes=_echoes(seen),
        batches=dict(_batches(seen)),
        chance_column=next((c for c in (0, -1) if _lists_outcomes(seen.outcomes, c)), None),
        unordered=bool(re.search(UNORDERED, name)) or study.lists_a_set,
        loss=has_scalar and is_loss and any(outcome.gradients for outcome in outcomes),
        steps_worlds=any(outcome.env_steps for outcome in outcomes),
        changes_worlds=any(
            "world" in map(kind_of, o.changed.values()) for o in outcomes if not o.drew
        ),
        evens_strides=any(o.optimizer_steps for o in outcomes) or "step" in study.words,
        marks_gradients=any(o.optimizer_steps for o in outcomes) and _takes_outputs(seen),
        reseeds=study.says("seed") or study.makes_generator or not _is_one_draw(seen),
    )


def _takes_outputs(seen: Witnessed) -> bool:
    """Whether it is given what a network worked out earlier, which only one call can use."""
    tensors = (node for _, node in walk(seen.cases[0]) if kind_of(node) == "tensor")
    return any("leads_to" in tensor.facts for tensor in tensors)


def _is_one_draw(seen: Witnessed) -> bool:
    """Code that fixes a seed may start an experiment so, but would always make the same choice."""
    has_object = any(case.then or names_in(case) & case.public.keys() for case in seen.cases)
    is_single = all(np.isscalar(plain(o.result)) and not o.env_steps for o in seen.outcomes)
    return not any(o.drew for o in all_outcomes(seen)) or (is_single and not has_object)


def ignored(study: Study, seen: Witnessed, lens: Lens) -> list[str]:
    """Return the labels of what is no part of the answer."""
    found, outcomes, uses = [], all_outcomes(seen), study.uses_of_result
    left = (pair for o in seen.outcomes for pair in (o.changed | o.globals).items())
    has_effects = any(kind_of(value) != "world" or name == "self" for name, value in left)
    # A cell that ends in a call shows its result. Only an argument that comes back is not news.
    is_unread = uses == {False} and (
        bool(lens.echoes) or not (study.is_shown or study.tells(RETURNS))
    )
    is_silent = all(o.result is None for o in outcomes)
    only_reports = any(o.optimizer_steps for o in seen.outcomes) and not lens.steps_worlds
    is_single = not any(case.then for case in seen.cases) and seen.kind != "class"
    if is_single and (is_silent or only_reports or (has_effects and is_unread)):
        found.append(RESULT)
    elif False not in uses and not study.tells("in.?place"):
        # The caller takes the new table, so the old one may be left as it was.
        found += [name for name in lens.echoes.values() if name != "self"] or _scratch(
            study, seen, lens
        )
    # Whoever takes a target may detach it; and only a target must come without a gradient.
    is_target = bool(re.search(TARGETS, words(seen.name))) and not lens.loss
    steps = any(outcome.optimizer_steps for outcome in outcomes)
    is_used = (
        lens.loss
        or is_target
        or (study.backpropagates and not re.search(r"\bgrad", words(seen.name)))
    )
    if not steps and (not is_used or is_target == any(o.gradients for o in outcomes)):
        found.append(GRADIENT)
    return found


def _scratch(study: Study, seen: Witnessed, lens: Lens) -> list[str]:
    """Return the arguments that it only writes over on its way to a result, as `x -= x.mean()`."""
    has_table = any(numbers_in(outcome.result).size > 1 for outcome in seen.outcomes)
    if study.tells("updat|modif|mutat") or not (has_table or lens.loss):
        return []
    found = set()
    for case, outcome in zip(seen.cases, seen.outcomes, strict=True):
        for name, value in outcome.changed.items():
            old, new = numbers_in(case.call.arguments.get(name)), numbers_in(value)
            if old.size == new.size > 1 and 2 * (old != new).sum() >= old.size:
                found.add(name)
    return sorted(found)


def topics(study: Study, trials: list[Trial], lens: Lens) -> dict[str, str]:
    paths = {p for trial in trials for p in trial.rights[0].paths if p[1] == CHANGED}
    starts = {label(path[: 4 if path[2] == "self" else 3]) for path in paths}
    starts |= {f"self.{name}" for name in lens.attributes if topic_of(name)}
    found = {start: topic_of(start.removeprefix("self.")) for start in sorted(starts, reverse=True)}
    found[RESULT] = topic_of(study.name) if topic_of(study.name) != "wrong-exploration-rate" else ""
    by_role = {start: BY_USE.get(study.role(start.removeprefix("self."))) for start in starts}
    found |= {start: code for start, code in by_role.items() if code}
    if not lens.loss:  # then its values are compared too, and may be right
        found[GRADIENT] = (
            "gradient-through-target" if study.says("detach|no_grad") else "no-gradient"
        )
    if echoed := lens.echoes.get(()):
        found[RESULT] = found[RESULT] or topic_of(echoed)
    found["self"] = found[RESULT] if found[RESULT] == "wrong-model" else ""
    if {"lower", "upper"} <= {*map(role_of, study.words)} and study.says("^(floor|digitize)$"):
        found[RESULT] = found[RESULT] or "wrong-tiling"
    is_drawing = study.says("^sample$|^choice$|multinomial") or study.replays
    if study.says("^beta$") and study.says("argmax"):
        found = {start: code or "wrong-posterior" for start, code in found.items()}
        found[""] = "wrong-posterior"
    elif study.is_optimistic:
        found[""] = "wrong-bonus"
    elif study.says("argmax|greedy|^ties$|^best") or (
        _takes_a_maximum(study) and not study.replays
    ):
        found[""] = "not-greedy"
    elif lens.batches or (is_drawing and not lens.steps_worlds):
        found[""] = "biased-sample"
    if "" not in found and re.search(r"explor|random (action|policy)", words(study.name)):
        found[""] = "uneven-exploration"
    is_amount = not study.draws and all(not t.runs and len(t.rights) == 1 for t in trials)
    is_expectation = is_amount and (study.bootstraps or "value" in words(study.name))
    is_expectation &= "exploration" in map(study.role, study.words)
    found["exploration"] = "wrong-expectation" * (
        is_expectation or topic_of(study.name) == "wrong-expectation"
    )
    if study.says("^exp$"):
        found["overflow"] = "overflow"
    return {start: code for start, code in found.items() if code}


def _takes_a_maximum(study: Study) -> bool:
    return "max" in study.words and "values" in map(role_of, study.words)


def _is_open(node: Recipe) -> bool:
    return kind_of(node) not in ("network", "instance", "world", "optimizer")


def _is_scalar_tensor(node: Recipe) -> bool:
    return bool(
        kind_of(node) == "tensor"
        and node.parts["data"].size == 1
        and node.facts.get("requires_grad", False)
    )


def _echoes(seen: Witnessed) -> dict[Path, str]:
    """Find the parts of the result that are an argument as the call left it."""
    found: dict[Path, str] = {}
    for outcome in seen.outcomes[:8]:
        result = outcome.result
        parts = {(): result} | (
            {(i,): p for i, p in enumerate(result)} if type(result) is tuple else {}
        )
        for name, after in outcome.changed.items():
            if is_table(after) or isinstance(unwrapped(after), dict):
                packed = pack(plain(after))
                found |= {at: name for at, part in parts.items() if pack(plain(part)) == packed}
    return found


def _batches(seen: Witnessed) -> Iterator[tuple[str, Literal["rows", "columns"]]]:
    for case, outcome in zip(seen.cases, seen.outcomes, strict=True):
        later = zip((call.method for call in case.then), outcome.then, strict=False)
        for name, made in [(case.name, outcome), *later]:
            is_sampler = re.search(r"\b(sample|batch|draw)\b", words(name.rpartition(".")[2]))
            if not is_sampler or not made.drew or made.env_steps:
                continue
            is_lazy = kind_of(made.result) == "generator"  # such as `zip(*rows)`
            batch = made.result.parts["items"] if is_lazy else made.result
            parts = [unwrapped(part) for part in children(batch).values()]
            lengths = {len(part) if _is_sequence(part) else 0 for part in parts}
            if type(batch) is list and len(parts) > 7:
                yield name, "rows"
            elif len(parts) > 1 and len(lengths) == 1 and min(lengths) > 1:
                is_rows = type(made.result) is list and type(parts[0]) is tuple
                yield name, "rows" if is_rows else "columns"


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _lists_outcomes(outcomes: list[Outcome], column: int) -> bool:
    """Whether the results hold lists of tuples, in each of which this column sums to 1."""
    nodes = (node for o in outcomes for _, node in walk(o.result, _is_open) if type(node) is list)
    lists = [node for node in nodes if node and all(type(item) is tuple and item for item in node)]
    chances = [[item[column] for item in listed] for listed in lists]
    is_law = all(
        all(isinstance(c, NUMBER) for c in law) and np.isclose(sum(law), 1) for law in chances
    )
    return is_law and any(0 < chance < 1 for law in chances for chance in law)
