"""An answer that is code, and is marked by hand."""

from collections.abc import Sequence
from textwrap import dedent

from rlgrade.grading import remarks
from rlgrade.grading.records import MAX_ANSWER
from rlgrade.grading.support import Support
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import QuestionResult
from rlgrade.submission import Cell


def code_result(
    id: str, names: Sequence[str], notebook: Notebook, handout: Notebook
) -> QuestionResult:
    """What is undefined, or still as it was handed out, is no answer."""
    result = QuestionResult(id, "missing", 0.0, 0.0, written=True)
    result.basis = dict.fromkeys(["grader", f"names of {id}", "master"], "")
    found = {name: _code(notebook, name) for name in names}
    if any(code and code != _code(handout, name) for name, code in found.items()):
        parts = [*filter(None, found.values()), *_own_helpers(notebook, names, handout)]
        result.answer = "\n\n\n".join(parts)[:MAX_ANSWER]
        result.shown = [Cell("code", result.answer)]
        result.rests_on = Support(notebook).of(names)
    else:
        result.notes = [
            f"`{name}` is not written yet." if code else remarks.about_missing(notebook, name)
            for name, code in found.items()
        ]
    return result


def _code(notebook: Notebook, name: str) -> str:
    """Code that does not parse, or that lies in another file, may still deserve marks."""
    statement = notebook.code(name)
    broken = [bad.source for bad in notebook.script.unparsed if bad.may_define(name)]
    if statement is None:
        return "".join(broken[-1:])
    if imported := next(map(notebook.imports.get, notebook.binders(name)[-1:]), None):
        path = f"{imported.rpartition('.')[0].replace('.', '/')}.py"
        return notebook.files.get(path, statement.source.encode()).decode(errors="replace")
    return dedent(statement.source)


def _own_helpers(notebook: Notebook, names: Sequence[str], handout: Notebook) -> list[str]:
    """Return the functions that the student has added, and that the answer uses."""
    added = [n for n in sorted(notebook.needs(names).names) if not handout.may_define(n)]
    indices = [i for name in added if name not in names for i in notebook.definitions(name)[-1:]]
    return [notebook.statements[index].source for index in indices]
