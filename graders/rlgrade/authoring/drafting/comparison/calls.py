"""Write a trial as a few lines that a student can paste and read."""

from contextlib import suppress
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison.places import Place, is_table, kind_of, unwrapped
from rlgrade.checks.solution.records import Trial
from rlgrade.checks.source import literal
from rlgrade.runtime.recipes.cases import RESULT, Call, Case
from rlgrade.runtime.recipes.model import Recipe, plain

INLINE = 90  # characters of an argument that stays within its call
LONGEST = 420  # of any value that is written out
MAX_CALLS = 12


def pasteable(trial: Trial, found: list[Place], read: set[str]) -> str:
    """Objects and long tables are the notebook's own, with the entries that matter set first."""
    case, script = trial.plan.case, trial.plan.script
    edits = ", ".join(f"{name}={value!r}" for name, value in trial.given.items())
    lines = [f"given({edits})"] * bool(edits)
    states = [p.value for p in found if p.role.endswith("state") and not isinstance(p.value, list)]
    if script:
        for reset, steps in zip(script.resets, script.steps, strict=True):
            answers = ", then ".join(
                _brief(step[:-1] if type(step[-1]) is dict else step) for step in steps[:4]
            )
            lines.append(f"# In a world whose reset gives {_brief(reset)}, and its steps {answers}")
        states += [step[0] for steps in script.steps for step in steps[:4]]
    owner, _, method = case.name.rpartition(".")
    names = {"self": "agent" if "agent" in owner.lower() else "obj"}
    whole = {name: text for name, value in case.globals.items() if (text := _text(value))}
    arguments = {}
    for name, value in case.call.arguments.items():
        text, arguments[name] = _text(value), names.get(name, name)
        if len(text) > INLINE:
            whole[name] = text
        elif text:
            arguments[name] = text
        elif name == "self":
            lines.append(f"# `{names[name]}` is any {owner}, with:")
    is_whole = not script and len(case.then) <= MAX_CALLS and all(map(_text, _values(case)))
    own = {name for name in case.globals if is_whole and name not in case.call.arguments}
    lines += [f"{'nb.' * (name in own)}{name} = {text}" for name, text in whole.items()]
    for place in found:
        top, *keys = place.path[1 if place.path[0] == "globals" else 2 :]
        keys = [key for key in keys if key not in ("call", "arguments")]  # of a closure
        is_hidden = arguments.get(top, top) == names.get(top, top) and top not in whole
        if place.path[0] != "then" and is_hidden and (place.name in read or place.role == "values"):
            way = (f".{k}" if place.is_held and type(k) is str else f"[{k!r}]" for k in keys)
            lines += _entries(f"{names.get(top, top)}{''.join(way)}", place.value, states)
    subject = arguments.pop("self", None) if owner else None
    start = f"{subject}.{method}" if subject else case.name
    first = _call(start, case.call, arguments, skipped=int(bool(subject)))
    lines += [f"made = {first}" if case.then else first] * (1 + trial.plan.twice)
    for call in case.then[:MAX_CALLS]:
        later = {name: _text(value) or name for name, value in call.arguments.items()}
        target = ("made" if call.on[0] == RESULT else call.on[0]) + "".join(
            f"[{key!r}]" for key in call.on[1:]
        )
        lines.append(_call(f"{target}.{call.method}".removesuffix(".__call__"), call, later))
    lines += ["..."] * (len(case.then) > MAX_CALLS)
    if not is_whole:  # it can be read, but not run
        return "\n".join(f"# {line.removeprefix('# ')}" for line in lines)
    needs_import = any("defaultdict(" in line for line in lines)
    return "\n".join(["from collections import defaultdict"] * needs_import + lines)


def _values(case: Case) -> list[Recipe]:
    """Return what must be written out for the case to run. A global object is the notebook's."""
    return [value for call in [case.call, *case.then] for value in call.arguments.values()]


def _call(function: str, call: Call, texts: dict[str, str], skipped: int = 0) -> str:
    by_position = call.positional - skipped
    listed = (t if i < by_position else f"{name}={t}" for i, (name, t) in enumerate(texts.items()))
    return f"{function}({', '.join(listed)})"


def _entries(name: str, value: Recipe, states: list[Any]) -> list[str]:
    if text := _text(value):
        return [f"{name} = {text}"]
    lines = []
    for state in states if is_table(value) else ():
        with suppress(LookupError, TypeError):
            if (key := _text(state)) and (row := _text(unwrapped(value)[state])):
                lines.append(f"{name}[{key}] = {row}")
    return list(dict.fromkeys(lines))


def _brief(value: Recipe) -> str:
    text = _text(plain(value)) or "..."
    return text if len(text) <= INLINE else f"{text[:INLINE]}..."


def _text(value: Recipe) -> str:
    """Return "" for what is too long, or is not plain data."""
    try:
        text = _written(value)
    except (TypeError, RecursionError):
        return ""
    return text if len(text) <= LONGEST else ""


def _written(value: Recipe) -> str:
    inner, kind = unwrapped(value), kind_of(value)
    if isinstance(inner, np.ndarray | list | tuple | dict) and np.size(_sized(inner)) > LONGEST / 4:
        raise TypeError("too long")
    if isinstance(value, np.ndarray | np.floating) and value.dtype == np.float32:
        return literal(np.asarray(value, dtype=str).astype(float)[()])
    if kind == "tensor":
        gradient = ", requires_grad=True" * bool(value.facts.get("requires_grad"))
        return (
            f"torch.tensor({_written(inner).removeprefix('np.array(').removesuffix(')')}{gradient})"
        )
    if kind == "defaultdict" and "default" in value.parts:
        return f"defaultdict(lambda: {_written(value.parts['default'])}, {_written(inner)})"
    if kind == "named" and ":" not in value.name:
        return str(value.name)
    if kind == "rng" and value.name in ("Generator", "RandomState"):
        return f"np.random.{value.name.replace('Generator', 'default_rng')}()"
    if type(value) is dict:
        return "{" + ", ".join(f"{_written(k)}: {_written(v)}" for k, v in value.items()) + "}"
    if type(value) is list:
        return f"[{', '.join(map(_written, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_written, value))}{',' * (len(value) == 1)})"
    return literal(value)


def _sized(container: Any) -> Any:
    return container if isinstance(container, np.ndarray) else range(len(container))
