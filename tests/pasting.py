"""Paste a finding's snippet under a notebook in IPython, as a student would."""

import ast
import io
import pickle
import random
import re
import signal
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from rlgrade.checks.mismatch import shown
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.submission import Cell

SECONDS = 6
IPYTHONS_OWN = re.compile(r"_+|_i+|_i?\d+|_[iod]h|In|Out|__\w+__|rlgrade")
SELF_CHECK = "import rlgrade\nrlgrade.check("


class Seen(NamedTuple):
    value: str
    printed: str
    error: str


@contextmanager
def ipython():
    """Yield a function that runs a cell in a fresh shell."""
    main, path = sys.modules["__main__"], list(sys.path)
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.showtraceback = lambda *args, **kwargs: None
    sys.path.insert(0, "")

    def run(source, **metadata):
        shell.parent_header = {"metadata": metadata}
        with redirect_stdout(io.StringIO()) as text, redirect_stderr(text):
            done = shell.run_cell(source, store_history=True)
        error = done.error_before_exec or done.error_in_exec
        printed = re.sub(r"(?s)Out\[\d+\]:.*", "", text.getvalue())
        value = "" if done.result is None else shown(done.result)
        return Seen(value, printed, f"{type(error).__name__}: {error}" if error else "")

    run.shell = shell
    try:
        yield run
    finally:
        InteractiveShell.clear_instance()
        sys.modules["__main__"], sys.path[:] = main, path


def pasted(cells, files, call, names):
    """Run what the question and the snippet need, and then the snippet, which must do no harm."""
    notebook = Notebook(cells, files)
    words = {*map(str, names), *re.findall(r"\w+", call)}
    wanted = {word for word in words if notebook.definitions(word)} | {*names, "np"}
    request = Request(frozenset(wanted), Depth.LEAN)
    with TemporaryDirectory() as folder, chdir(folder), ipython() as run:
        for name, data in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
        needed = [notebook.statements[i] for i in sorted(notebook.select(request).statements)]
        for place in dict.fromkeys(statement.place for statement in needed):
            with _deadline(5 * SECONDS):
                run("\n".join(item.source for item in needed if item.place == place))
        before, start = _state(run.shell.user_ns), time.process_time()
        with _deadline(2 * SECONDS):
            seen = run(call)
        assert time.process_time() - start < SECONDS, f"this takes too long:\n{call}"
        assert _state(run.shell.user_ns) == before, f"this changes the notebook:\n{call}"
        return seen


def _state(names):
    """Return which object each name has and what it holds, and the global generators' states."""

    def contents(value):
        with suppress(Exception):
            return pickle.dumps(getattr(value, "__defaults__", value))

    own = {n: (id(v), contents(v)) for n, v in names.items() if not IPYTHONS_OWN.fullmatch(n)}
    return own, random.getstate(), pickle.dumps(np.random.get_state())


def evidence(finding, theirs, right):
    """Say how the pasted code shows the fault, given what it does under the solution; or None."""
    if right.error or theirs.error or re.search("Your code (raised|had not)", right.printed):
        return None
    if stopped := re.search(r"Your code (?:raised (\w+)|had not finished)", theirs.printed):
        is_due = finding.code in ("exception", "timeout", "crash", "hard-coded", "wrong-shape")
        return "raises" if is_due or str(stopped[1]) in finding.message else None
    if finding.actual and finding.actual == theirs.value != right.value:
        return "gives the reported value"
    return "differs from the solution's" if theirs != right else None


def is_readable(call):
    lines = call.split("\n")
    return len(lines) <= 15 and max(map(len, lines)) <= 84 and bool(ast.parse(call))


def tried(assignment, bank, name, grade):
    """Paste each snippet of a wrong answer, and say what it showed. Leave all in, and regrade."""
    cells, id = bank.cells(name), bank.answers[name].question
    names, files = assignment.names(id), assignment.given_files()
    (before,) = grade(cells, [id]).questions
    findings, outcomes = [finding for finding in before.findings if finding.call], []
    for finding in findings:
        assert is_readable(finding.call), finding.call
        if SELF_CHECK in finding.call:
            outcomes.append("runs the self-check")
            continue
        seen = [pasted(c, files, finding.call, names) for c in (cells, bank.master.cells)]
        outcomes.append(evidence(finding, *seen))
        assert outcomes[-1], f"{finding.message}\n{finding.call}\n{seen}"
    if findings:
        left_in = [*cells, *(Cell("code", finding.call) for finding in findings)]
        (after,) = grade(left_in, [id]).questions
        assert (after.score, after.criteria) == (before.score, before.criteria)
    return outcomes


@contextmanager
def _deadline(seconds):
    def interrupt(*_):
        raise TimeoutError("it never finishes")

    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
