"""What the grader calls in a kernel that records a solution."""

import inspect
from contextlib import suppress
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from rlgrade.runtime.inside import sketches
from rlgrade.runtime.inside.watching.improvising import improvise, is_stuck
from rlgrade.runtime.inside.watching.inputs import Inputs
from rlgrade.runtime.inside.watching.lives import public_attributes
from rlgrade.runtime.inside.watching.recorder import Recorder
from rlgrade.runtime.inside.watching.sampling import Kept, spread
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.describing import look_up
from rlgrade.runtime.recipes.packing import as_text
from rlgrade.runtime.recipes.plan import Account, Parameter, Plan, Sample

MAX_LATER_CALLS = 12
_recorder: Recorder
_samples: dict[str, list[Sample]] = {}


def start(nb: ModuleType, plan: str) -> None:
    global _recorder
    sketches.offer()
    _recorder = Recorder(nb, msgspec.json.decode(plan, type=Plan))


def run(index: int, place: str, line: int, source: str, seconds: float) -> None:
    _recorder.run(index, place, line, source, seconds)


def progress() -> tuple[list[str], bool]:
    """Return the names that still wait for a call, and whether the statement had a loop cut."""
    return _recorder.unseen(), _recorder.cutter.has_cut


def sketched() -> list[str]:
    return sorted(sketches.used)


def make_up_calls(name: str) -> None:
    improvise(_recorder, name)


def account(name: str) -> str:
    nb, versions = _recorder.nb, _recorder.watched[name]
    try:
        value = look_up(nb, name)
    except AttributeError:
        return as_text({"kind": "missing"})
    if not versions or not (callable(value) or isinstance(value, property)):
        return as_text({"kind": "variable"})
    last, public = versions[-1], public_attributes(_recorder.memory)
    samples = _samples[name] = [_finished(kept, public) for kept in last.sampler.chosen()]
    if all(sample.origin == "improvised" for sample in samples):
        earlier = [kept for older in versions[-2::-1] for kept in older.sampler.chosen()][:30]
        samples += [replace(_finished(kept, public), origin="earlier") for kept in earlier]
    is_class = isinstance(value, type)
    found = Account("class" if is_class else "method" if "." in name else "function")
    found.parameters = _parameters(getattr(value, "fget", value))
    if is_class:
        own = [base for base in value.__mro__[::-1] if _recorder.memory.is_own(base)]
        methods = {n: m for base in own for n, m in vars(base).items() if inspect.isfunction(m)}
        written = {n: m for n, m in methods.items() if _recorder.memory.is_own(inspect.unwrap(m))}
        found.methods = {n: _parameters(m)[1:] for n, m in written.items() if n != "__init__"}
    found.public, found.calls = public.get(name.partition(".")[0], []), last.calls
    found.samples, found.obstacle = len(samples), last.obstacle
    found.is_stuck = is_stuck(_recorder, name)
    found.times_called = last.sampler.total * any(s.origin == "notebook" for s in samples)
    return as_text(asdict(found))


def sample(name: str, number: int) -> str:
    return as_text(asdict(_samples[name][number]))


def _finished(kept: Kept, public: dict[str, list[str]]) -> Sample:
    case = kept.sample.case
    case.public = public
    for on, code in kept.returns:
        calls = spread(_recorder.later_calls.get(code, []))[:MAX_LATER_CALLS]
        case.then += [replace(call, on=(RESULT, *on)) for call in calls]
    return kept.sample


def _parameters(function: Any) -> list[Any]:
    found = []
    with suppress(TypeError, ValueError), _recorder.paused():
        for item in inspect.signature(function).parameters.values():
            if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD):
                required = item.default is item.empty
                default = None if required else Inputs(_recorder.memory)(item.default)
                annotation = "" if item.annotation is item.empty else str(item.annotation)
                is_keyword = item.kind is item.KEYWORD_ONLY
                found.append(
                    asdict(Parameter(item.name, required, default, annotation, is_keyword))
                )
    return found
