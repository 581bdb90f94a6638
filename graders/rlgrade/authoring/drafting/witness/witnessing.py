"""From a solved notebook to a record of each graded name."""

import re
from collections.abc import Callable
from contextlib import suppress

from rlgrade.authoring.drafting.witness.confirming import SLOWEST, confirm
from rlgrade.authoring.drafting.witness.planning import plan_for
from rlgrade.authoring.drafting.witness.record import Witnessed
from rlgrade.authoring.drafting.witness.running import Lost, Run
from rlgrade.authoring.drafting.witness.solution import Solution
from rlgrade.checks.faults import described
from rlgrade.errors import UsageError
from rlgrade.notebook.statements import Unparsed
from rlgrade.runtime.recipes.plan import Account, Sample

LACKING = re.compile("ModuleNotFoundError|DependencyNotInstalled")
# Faults of this machine, such as its newer libraries, or of a script that wants its own settings.
EXCUSED = re.compile(
    rf"{LACKING.pattern}|ImportError|NotFound|PermissionError|URLError|DeprecatedEnv|SystemExit"
    r"|unexpected keyword|module '[\w.]+' has no attribute|retired gym|CUDA|EOFError"
    r"|0-dimensional|array element with a sequence"
)
ALL_ALIKE = "It always gives the same result in the notebook, so more calls were made up."
INSTALL = "Install it beside rlgrade, or put its file beside the solution"
WHENCE = {
    "notebook": "",
    "earlier": "Nothing calls its last definition, so the calls of an earlier one were used.",
    "improvised": "The notebook never calls it, so calls were made up.",
}


def witness(
    solution: Solution, names: list[str], say: Callable[[str], None] = lambda line: None
) -> dict[str, Witnessed]:
    """Raise UsageError, with the cell, if the notebook does not run as far as these names."""
    run = Run(solution, plan_for(solution, names), say)
    unseen = run.run()
    accounts = {name: run.account(name) for name in names}
    _require_definitions(run, accounts)
    is_uncalled = not any(account.samples or account.obstacle for account, _ in accounts.values())
    blame = next(filter(None, (_blame(run, name) for name in names)), "") if is_uncalled else ""
    if blame and not (run.cut or EXCUSED.search(blame)):  # otherwise calls may yet be made up
        raise _does_not_run(blame)
    solution.sketched = run.sketched()
    sure = (i for i, f in run.faults.items() if run.is_sure(i) or LACKING.search(f.kind))
    solution.failures = list(dict.fromkeys(_failure(run, index) for index in sorted(sure)))
    with suppress(Lost):
        for name in [name for name in names if name in unseen or accounts[name][0].is_stuck]:
            run.make_up_calls(name)
            accounts[name] = run.account(name)
    solution.session.close()
    found = {}
    for name in names:
        say(f"Trying the recorded calls of {name}")
        found[name] = _witnessed(solution, run, name, *accounts[name])
        if (found[name].inferred or not found[name].cases) and (
            index := _own_error(run, name)
        ) is not None:
            raise _does_not_run(_failure(run, index))
    # A script that exits may only want arguments, and the questions can be marked without it.
    if blame and "SystemExit" not in blame and not any(each.cases for each in found.values()):
        raise _does_not_run(blame)
    return found


def _own_error(run: Run, name: str) -> int | None:
    """Return a statement that failed on the solution's own lines for this name, if any did."""
    if not (code := run.notebook.code(name)):
        return None
    lines = {(code.place, code.line + n) for n in range(code.source.count("\n") + 1)}
    for index, fault in sorted(run.faults.items()):
        is_machines = fault.code != "exception" or EXCUSED.search(f"{fault.kind} {fault.text}")
        if lines & set(fault.frames[-1:]) and not is_machines and run.is_sure(index):
            return index
    return None


def _witnessed(
    solution: Solution, run: Run, name: str, account: Account, samples: list[Sample]
) -> Witnessed:
    assert account.kind != "missing"
    found = Witnessed(name, account.kind, account.parameters, times_called=account.times_called)
    found.calls, found.methods, found.public = account.calls, account.methods, account.public
    failure = None
    is_mixed = {"notebook", "improvised"} <= {sample.origin for sample in samples}
    for origin, whence in ({"notebook": ALL_ALIKE} if is_mixed else WHENCE).items():
        own = [sample for sample in samples if is_mixed or sample.origin == origin]
        failed = confirm(solution.student(name), own, found)
        failure = failure or (failed if origin == "notebook" else None)
        if found.cases:
            found.inferred, found.problem = origin != "notebook", whence
            return found
    if account.kind == "variable":
        found.problem = "It is not a function or a class, so it has no calls to compare."
    elif found.too_slow:
        found.problem = (
            f"Even a short call takes the solution over {SLOWEST:g} seconds. Add a cell that calls "
            "it on a smaller task, and import it again."
        )
    elif failure:
        reason = failure.finding.message.replace("Your code", "the solution")
        found.problem = f"Its calls could not be made again outside the notebook: {reason}"
    elif account.obstacle:
        found.problem = f"Its calls could not be recorded: {account.obstacle}."
    elif blame := _blame(run, name):
        found.problem = f"The notebook never gets to call it: {blame}"
    elif lacking := next(filter(LACKING.search, solution.failures), ""):
        found.problem = f"Nothing calls it, and {lacking} {INSTALL}, and import it again."
    else:
        found.problem = "The notebook never calls it. Add a cell that does, and import it again."
    return found


def _require_definitions(run: Run, accounts: dict[str, tuple[Account, list[Sample]]]) -> None:
    notebook = run.notebook
    for name, (account, _) in accounts.items():
        for bad in notebook.script.unparsed:
            if bad.may_define(name.rpartition(".")[2]) or bad.may_define(name.partition(".")[0]):
                raise _does_not_run(_not_python(bad))
        if account.kind == "missing":
            failed = sorted(run.faults.keys() & notebook.setters(name))
            if not failed:
                raise UsageError(f"The solution does not define `{name}` when it is run.")
            raise _does_not_run(_failure(run, failed[-1]))


def _does_not_run(reason: str) -> UsageError:
    remedy = INSTALL if LACKING.search(reason) else "Mend that"
    return UsageError(f"The solution does not run: {reason} {remedy}, and import it again.")


def _blame(run: Run, name: str) -> str:
    """Return the failure of the first statement that might have called the name, if one failed."""
    defined = max(run.notebook.binders(name), default=0)
    failed = (i for i in sorted(run.faults) if i > defined and name in run.may_call[i])
    return next((_failure(run, index) for index in failed), "")


def _not_python(bad: Unparsed) -> str:
    return f"{bad.place}, line {bad.line}, is not Python: {bad.reason}."


def _failure(run: Run, index: int) -> str:
    fault, statement = run.faults[index], run.notebook.statements[index]
    if missed := re.match(r"name '(\w+)' is not defined", fault.text):
        effects, failed = run.notebook.graph().effects, [i for i in run.faults if i < index]
        setters = [i for i in failed if missed[1] in effects[i].bound]
        if setters := setters or [i for i in failed if i in run.notebook.setters(missed[1])]:
            return _failure(run, min(setters))
        for bad in (bad for bad in run.notebook.script.unparsed if bad.may_define(missed[1])):
            return _not_python(bad)
    place, line = next(iter(fault.frames), (statement.place, statement.line))
    inside = "".join(f" (at {p}, line {n})" for p, n in fault.frames[1:][-1:])
    return f"{place}, line {line}, {described(fault, quiet=False)}{inside}."
