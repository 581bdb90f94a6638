"""Put what went wrong in a kernel into words."""

import re
from collections.abc import Iterable

from rlgrade.checks.mismatch import Mismatch
from rlgrade.inside.messages import Fault
from rlgrade.kernel.session import Scope, Session

ADVICE = {
    r"No module named 'gym'": (
        "The old `gym` package is not installed. Write `import gymnasium as gym`; "
        "`reset()` then returns `(state, info)`, and `step()` returns "
        "`(state, reward, terminated, truncated, info)`."
    ),
    r"No module named '?google": "It exists only on Colab.",
    r"rlreference|rlassignments": "The reference code is not available to answers: write your own.",
    r"No module named": (
        "You may import the standard library, NumPy, SciPy, Matplotlib, Gymnasium, tqdm, "
        "and files that you hand in with the notebook."
    ),
    r"^(DeprecatedEnv|NameNotFound|VersionNotFound)": "Use the environment id that the task gives.",
    r"^(PermissionError|FileNotFoundError)": (
        "During grading, code sees only the files that you hand in, "
        "and can neither start programs nor use the network."
    ),
}


def advice(fault: Fault) -> str:
    found = (text for key, text in ADVICE.items() if re.search(key, f"{fault.kind} {fault.text}"))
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
    mismatch = Mismatch(code, message, hint=advice(fault) or None)
    mismatch.frames, mismatch.doubtful = fault.frames, outside
    return mismatch


def failed_statements(
    session: Session, faults: dict[int, Fault], names: Iterable[str]
) -> list[Mismatch]:
    """Return a finding for each failed statement that the names rest on."""
    found = []
    for index in sorted(session.notebook.needs(names).statements & faults.keys()):
        statement = session.notebook.statements[index]
        subject = f"The statement in {statement.place}, line {statement.line},"
        fault = faults[index]
        mismatch = Mismatch(
            fault.code,
            f"{subject} {described(fault, quiet=session.has_stand_ins)}.",
            hint=advice(fault) or None,
        )
        mismatch.frames = fault.frames or [(statement.place, statement.line)]
        found.append(mismatch)
    return found


def explained(failure: Mismatch, session: Session, scope: Scope, names: Iterable[str]) -> None:
    """A name is usually undefined because the statement that sets it failed."""
    for cause in failed_statements(session, scope.faults, names)[:1]:
        failure.finding.message += f" {cause.finding.message}"
        failure.finding.hint = cause.finding.hint
        failure.doubtful = False
