"""Keep the solution out of the files that students are given."""

import re
from collections.abc import Collection

from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.kin import margin
from rlgrade.authoring.drafting.sheet import Definition, Line, Sheet
from rlgrade.authoring.drafting.traces import SECRET, Secrets, hide_quotations
from rlgrade.grading.assignment.versions import has_markers
from rlgrade.notebook.folder.layout import TESTS, text_of
from rlgrade.notebook.members import FUNCTIONS, called, root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

BLANK = "raise NotImplementedError()"
PROSE = (".md", ".rst", ".txt", ".html", ".tex")


def withhold(homework: Homework, needed: Collection[str], imported: Collection[str] = ()) -> None:
    """Leave out whole files. Those that are `needed` by the solution go only on two counts.

    One that is only `imported` by a script stays, with its own versions of the answers left blank.
    """
    roots = "|".join(root(asked.written_as) for asked in homework.asked) or "(?!)"
    defining = re.compile(rf"(?m)^(def|class) +({roots})\b")
    for name, data in list(homework.given.items()):
        is_code = name.endswith((".py", ".ipynb"))
        is_secret = bool(SECRET.search(name.removeprefix(homework.package)))
        is_version = is_code and bool(defining.search(text_of(data, name)))
        is_needed = is_code and name in needed
        if is_version and name in imported and not (is_needed or is_secret):
            sheet = Sheet(Cell("code", text_of(data, name), file=name), name)
            own = [d for d in sheet.definitions if re.fullmatch(roots, d.top.name)]
            for function in [d for d in own if isinstance(d.node, FUNCTIONS)]:
                _empty(function)
            homework.given[name] = _text(sheet).encode()
            homework.notes.append(f"The graded names that {name} defines too are left blank.")
        elif (is_secret and is_version) if is_needed else (is_secret or is_version):
            why = "which has a graded name" if is_version else "whose name suggests a secret"
            homework.notes.append(f"Students do not get {name}, {why}.")
            del homework.given[name]


def clean_given(homework: Homework) -> None:
    secrets = Secrets(homework)
    texts = {n: text_of(data, n) for n, data in homework.given.items() if n.endswith(".py")}
    for name, data in list(homework.given.items()):
        if name in texts:
            others = [*(s.code() for s in homework.sheets), *(texts[n] for n in texts if n != name)]
            sheet = Sheet(Cell("code", texts[name], file=name), name)
            if _cleaned(homework, sheet, secrets, "\n".join(others)) or has_markers(texts[name]):
                homework.given[name] = _text(sheet).encode()
        elif name.endswith(".ipynb"):  # written afresh, and so without its outputs
            sheets = [Sheet(cell, name) for cell in read_cells(data, name)]
            for sheet in sheets:
                _cleaned(homework, sheet, secrets, text_of(data, name))
            homework.given[name] = to_ipynb([Cell(s.cell.kind, _text(s)) for s in sheets]).encode()
        elif name.endswith(PROSE) and _quotes(data.decode(errors="replace"), secrets):
            homework.notes.append(f"Students do not get {name}, which quotes a solution.")
            del homework.given[name]


def _quotes(text: str, secrets: Secrets) -> bool:
    return secrets.quoted_in(text) or "BEGIN SOLUTION" in text


def _cleaned(homework: Homework, sheet: Sheet, secrets: Secrets, others: str) -> bool:
    """A module may be an earlier homework, with markers. Of its answers, those in use stay."""
    functions = [d for d in sheet.definitions if isinstance(d.node, FUNCTIONS)]
    marked = [d for d in functions if any(line.is_hidden for line in d.lines)]
    statements = Notebook([Cell("code", sheet.code())]).statements
    reached = called(statements, set(re.findall(r"\w+", others)))
    used = [d for d in functions if d.name.rpartition(".")[2] in reached]
    unused = [d for d in marked if d not in used]
    is_test = bool(TESTS.search(sheet.place))
    answers = (d for d in functions if secrets.is_answer(d, is_needed=d in used and not is_test))
    secret = [*unused, *(d for d in answers if d not in unused)]
    given = [line for line in sheet.lines if line.role == "given"]
    quoting = hide_quotations(sheet, secrets)
    for function in secret:
        _empty(function)
    sheet.drop([line for line in given if line.is_hidden])
    for copy in (d for d in used if d not in secret and secrets.copied_by(d)):
        homework.notes.append(
            f"The given {sheet.place} keeps `{copy.name}`, which is in use but gives away "
            f"`{secrets.copied_by(copy)}`."
        )
    if secret or quoting:
        what = dict.fromkeys([f"`{d.top.name}`" for d in secret] + ["comments"] * quoting)
        homework.notes.append(f"The given {sheet.place} is without its solved {', '.join(what)}.")
    if kept := dict.fromkeys(f"`{d.top.name}`" for d in marked if d not in secret):
        homework.notes.append(
            f"The given {sheet.place} keeps the marked code in {', '.join(kept)}, which is in use."
        )
    return bool(secret or quoting)


def _empty(function: Definition) -> None:
    sheet = function.sheet
    if code := [line for line in function.body if line.is_code]:
        sheet.splice(code[:1], [Line(margin(code[0].text) + BLANK)])
        sheet.drop(function.body)
    else:  # it is all on one line
        first = function.lines[0]
        name = function.name.rpartition(".")[2]
        sheet.splice(function.lines, [Line(f"{margin(first.text)}def {name}(*_): {BLANK}")])


def _text(sheet: Sheet) -> str:
    return "\n".join(line.text for line in sheet.lines if line.role != "prompt")
