"""Put what went wrong in a kernel into words."""

import re

from rlgrade.checks.mismatch import Mismatch
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.kernel.scopes import Scope
from rlgrade.runtime.kernel.session import Session

ADVICE = {
    r"No module named 'gym\.|retired gym": (
        "The grader has only the common parts of the old `gym` package. Write `import gymnasium "
        "as gym`; `reset()` then returns `(state, info)`, and `step()` returns "
        "`(state, reward, terminated, truncated, info)`."
    ),
    r"^(Assertion|Runtime)Error.*(CUDA|NVIDIA|MPS|\bmps\b|accelerator device)": (
        "The grader has no GPU. Choose the device with "
        '`"cuda" if torch.cuda.is_available() else "cpu"`, and call nothing else of `torch.cuda`.'
    ),
    r"loading state_dict": "The checks pass networks of their own. `copy.deepcopy` copies any.",
    r"leaf Variable that requires grad": "Change a parameter only under `torch.no_grad()`.",
    r"No module named '?google": "It exists only on Colab.",
    r"rlreference|rlassignments": "The reference code is not available to answers: write your own.",
    r"No module named": (
        "You may import the standard library, NumPy, SciPy, Matplotlib, Gymnasium, tqdm, "
        "what the assignment itself imports, and files that you hand in with the notebook."
    ),
    r"^(DeprecatedEnv|NameNotFound|VersionNotFound)": "Use the environment id that the task gives.",
    r"^(PermissionError|FileNotFoundError)": (
        "During grading, code sees only the files that you hand in, "
        "and can neither start programs nor use the network."
    ),
}
# What a beginner should look at after the commonest exceptions.
COMMON = {
    r"^NameError": "Check the name's spelling, and that it is set before this line runs.",
    r"^UnboundLocalError": "On this path, the name is read before any line has set it.",
    r"values to unpack": "Count the names left of `=`, and print what the right side gives.",
    r"^(IndexError|KeyError)": (
        "Print the index and the size of what it indexes. The checks try other sizes than the "
        "course's, so take each size from the arguments."
    ),
    r"^ZeroDivisionError": "What should the result be when this divisor is 0?",
    r"'NoneType'": "Something here is `None`. Does each of your functions end with `return`?",
    r"truth value of an array": "`if` needs one answer, but this compares a whole array.",
    r"could not be broadcast|mismatch in its core|must match the size|shapes cannot": (
        "Print the shape of each array in this line. Which of them is not what you meant?"
    ),
    r"^TypeError.*(positional|keyword) argument": "Compare the call with the `def` in the task.",
}


def advice(fault: Fault) -> str:
    return _first(ADVICE, fault)


def _hint(fault: Fault) -> str | None:
    return advice(fault) or _first(COMMON, fault) or None


def _first(texts: dict[str, str], fault: Fault) -> str:
    found = (text for key, text in texts.items() if re.search(key, f"{fault.kind} {fault.text}"))
    return next(found, "")


def described(fault: Fault, *, quiet: bool) -> str:
    """Return a phrase such as "raised KeyError: 3"."""
    if fault.code == "timeout" and fault.kind:
        return "did not finish within its time limit"
    if not fault.kind:
        return "was stopped" if quiet else f"was stopped: {fault.text}"
    if fault.kind == "NotImplementedError":
        return "is not written yet"
    if quiet:  # the text could quote a stand-in
        return "raised an exception"
    return f"raised {fault.kind}: {fault.text}".rstrip(": .")


def from_fault(fault: Fault, session: Session, subject: str) -> Mismatch:
    if fault.kind == "ArgumentChanged":
        return Mismatch("mutates-argument", f"{subject} changed a value that it should only read.")
    code: str = fault.code
    happened = described(fault, quiet=session.has_stand_ins)
    message = f"{subject} {happened}."
    if absent := re.match(r"module '__main__' has no attribute '(\w+)'", fault.text):
        name = "A name that it needs" if session.has_stand_ins else f"`{absent[1]}`"
        return Mismatch(code, f"{name} is not defined in your notebook.")
    outside = code == "exception" and not fault.frames
    if outside and not re.search(r"argument|callable|has no attribute", fault.text):
        code = "wrong-shape"
        message = f"What your code returned could not be used: that {happened}."
    mismatch = Mismatch(code, message, hint=_hint(fault))
    mismatch.frames, mismatch.doubtful = fault.frames, outside
    return mismatch


def failed_statement(session: Session, index: int, fault: Fault) -> Mismatch:
    statement = session.notebook.statements[index]
    subject = f"The statement in {statement.place}, line {statement.line},"
    happened = described(fault, quiet=session.has_stand_ins)
    mismatch = Mismatch(fault.code, f"{subject} {happened}.", hint=_hint(fault))
    mismatch.frames = fault.frames or [(statement.place, statement.line)]
    return mismatch


def cause_of(fault: Fault, session: Session, scope: Scope) -> int | None:
    """Return the failed statement that would have set the name which the fault finds missing."""
    missing = re.match(r"name '(\w+)'|module '__main__' has no attribute '(\w+)'", fault.text)
    if not missing or fault.kind not in ("NameError", "AttributeError"):
        return None
    name = missing[1] or missing[2]
    # A failed `import *` may have been meant to set it, unless the notebook sets it itself.
    setters = session.notebook.binders(name) or session.notebook.setters(name)
    return min(scope.faults.keys() & setters, default=None)


def root_cause(index: int, session: Session, scope: Scope) -> int:
    earlier = cause_of(scope.faults[index], session, scope)
    return index if earlier is None or earlier >= index else root_cause(earlier, session, scope)


def explain(failure: Mismatch, fault: Fault, session: Session, scope: Scope) -> None:
    if (index := cause_of(fault, session, scope)) is not None:
        index = root_cause(index, session, scope)
        cause = failed_statement(session, index, scope.faults[index]).finding
        failure.finding.message += f" {cause.message}"
        failure.finding.hint, failure.doubtful = cause.hint, False
