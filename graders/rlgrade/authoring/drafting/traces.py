"""What else would give an answer away: helpers, copies under other names, and quotations."""

import ast
import re
from collections.abc import Iterable, Iterator

from rlgrade.authoring.drafting.hiding import leave_blank
from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.likeness import Expressions
from rlgrade.authoring.drafting.sheet import Definition, Line, Sheet, is_private
from rlgrade.notebook.members import FUNCTIONS, root
from rlgrade.notebook.notebook import DEFINITIONS
from rlgrade.notebook.selection.scopes import locals_of

TELLING = 16  # characters of code, from which a line is no coincidence
SECRET = re.compile(r"(?i)(?<![a-z])(solutions?|solved|answers?|reference|hidden|secret)(?![a-z])")
UNDO = "To give it to them, remove its markers in the master."
FENCE = re.compile(r"\s*(```|~~~|</?pre\b)")


class Secrets:
    """The hidden code, by which its copies are known."""

    def __init__(self, homework: Homework) -> None:
        code = [sheet for sheet in homework.sheets if sheet.cell.kind == "code"]
        quoted = {line for sheet in code for string in _strings(sheet) for line in string}
        quoted.update(*map(_docstrings, code))
        lines = [line for sheet in code for line in sheet.lines if line not in quoted]
        self.answers = [
            function
            for asked in homework.asked
            for version in homework.versions(asked.written_as, asked.file)
            for function in [version, *version.members]
            if isinstance(function.node, FUNCTIONS) and _telling(function.body, hidden=True)
        ]
        self.worked = [(answer.name, Expressions.hidden_in(answer)) for answer in self.answers]
        self.hidden = _telling(lines, hidden=True)
        self.lines = self.hidden - _telling(lines, hidden=False)

    def copied_by(self, function: Definition) -> str:
        """Return the answer that it holds, or that it solves under a name such as `f_solved`."""
        if not isinstance(function.node, FUNCTIONS):
            return ""
        own = function.node.name
        alike = (a.name for a in self.answers if a.name.rpartition(".")[2] in own)
        named = next(alike, "") if SECRET.search(own) else ""
        held = Expressions.within([function])
        copied = (name for name, e in self.worked if e.is_all_of(function) or e.is_within(held))
        return next(copied, named) if own != "__init__" else ""

    def is_answer(self, function: Definition, *, is_needed: bool) -> bool:
        """Whether a function in a given file is one of the answers, or much like its namesake."""
        namesakes = [answer for answer in self.answers if answer.name == function.name]
        is_namesake = bool(namesakes)
        own = _telling(function.body, hidden=False) | _telling(function.body, hidden=True)
        if is_namesake and (function.is_marked or 2 * len(own & self.hidden) >= len(own) > 0):
            return True
        # The teacher may have marked only a few lines of a long function.
        marked = (_telling(answer.body, hidden=True) for answer in namesakes)
        if any(2 * len(own & lines) > len(lines) for lines in marked):
            return True
        is_suspect = is_namesake or not is_needed or SECRET.search(function.name)
        return bool(is_suspect and self.copied_by(function))

    def cut_from(self, text: str) -> str:
        """Return a line of prose without the code that it quotes, or that code's formula."""
        values = (re.sub(r"^(return|[\w.,]+(\[[^=]*\])?[-+*/]?=(?!=))", "", s) for s in self.lines)
        quotable = self.lines | {value for value in values if len(value) >= TELLING * 3 // 2}
        for code in sorted(quotable, key=lambda code: (-len(code), code)):
            if code in "".join(text.split()):
                text = re.sub(r"\s*".join(map(re.escape, code)), "...", text)
        return text

    def quoted_in(self, text: str) -> bool:
        squeezed = "".join(text.split())
        return any(line in squeezed for line in self.lines)


def hide_helpers(homework: Homework) -> None:
    """Where the teacher has marked an answer, all that they left unmarked is meant to be given."""
    answers = [v for a in homework.asked for v in homework.versions(a.written_as, a.file)[-1:]]
    users = [answer for answer in answers if not answer.is_marked]
    every = (v for a in homework.asked for v in homework.versions(a.written_as, a.file))
    graded = {line for version in every for line in version.lines}
    rest = [d for d in homework.definitions if d.heading and graded.isdisjoint(d.lines)]
    shown = []
    for user in users:
        used = _words(line for line in user.lines if line.is_hidden and line.is_code)
        for helper in [d for d in rest if d.name.rpartition(".")[2] in used]:
            is_foreign = helper.owner and helper.owner.name != user.name.partition(".")[0]
            if is_foreign or _is_used(homework, helper):
                continue
            rest.remove(helper)
            if is_private(helper.name) or _is_part_of(helper, user):
                helper.conceal()
                users.append(helper)
                homework.notes.append(
                    f"Students do not get `{helper.name}`, which only the solution uses. {UNDO}"
                )
            else:
                shown.append(f"`{helper.name}`")
    if shown:
        homework.notes.append(
            f"Students get {', '.join(shown)}, which only the solution uses. "
            "If they should write any of that, name it in --questions."
        )


def outline_helpers(homework: Homework) -> None:
    """Given code may call what lies wholly between markers. Students then get its signatures."""
    for name in dict.fromkeys(map(root, homework.helpers)):
        for helper in [d for d in homework.definitions if d.name == name and d.heading][-1:]:
            if helper.heading[0].is_hidden and _is_used(homework, helper):
                leave_blank(helper)


def name_hidden_variables(homework: Homework) -> None:
    """Checks set the variables that a solution reads, so students must know what to call them."""
    hidden, shown = set[str](), set[str]()
    for statement in (s for sheet in homework.sheets for s in sheet.statements if not s.heading):
        names = locals_of(ast.Module([statement.node], [])).own
        (hidden if statement.lines[0].role == "solution" else shown).update(names)
    for asked in homework.asked:
        for answer in homework.versions(asked.written_as, asked.file)[-1:]:
            functions = [d.node for d in answer.members or [answer]]
            read = (
                node.id
                for function in functions
                for node in ast.walk(function)
                if isinstance(node, ast.Name) and node.id not in locals_of(function).own
            )
            if theirs := sorted((hidden - shown).intersection(read)):
                listed = ", ".join(f"`{name}`" for name in theirs)
                asked.conventions.append(f"It reads {listed}, which you set outside it.")


def hide_copies(homework: Homework) -> None:
    _hide_code(homework, Secrets(homework))
    secrets, notes = Secrets(homework), homework.notes
    for sheet in homework.sheets:
        if hide_quotations(sheet, secrets):
            notes.append(f"Students do not get the part of {sheet.place} that quotes a solution.")
    if alike := dict.fromkeys(_alike(homework, secrets)):
        notes.append(
            f"Code that students get has many, but not all, of the lines of {', '.join(alike)}. "
            "To hide it, name it in --questions or mark it in the master."
        )


def _hide_code(homework: Homework, secrets: Secrets) -> None:
    """A copy that other code needs is left blank, for students to fill in from their answer."""
    left = "is blank in the handout and ungraded, since it would give away"
    for function in filter(_is_given, homework.definitions):
        if answer := secrets.copied_by(function):
            is_idle = not function.owner and not _is_used(homework, function, hidden_too=True)
            if is_idle or SECRET.search(function.name):
                function.conceal()
                note = f"Students do not get `{function.name}`, which solves `{answer}`."
            else:
                leave_blank(function)
                homework.helpers.append(function.name)
                note = f"`{function.name}` {left} `{answer}`. {UNDO}"
            homework.notes.append(note)
    for sheet in homework.sheets:
        loose = [s for s in sheet.statements if not s.heading and _is_given(s)]
        held = Expressions.within(loose)
        for answer, worked in (pair for pair in secrets.worked if pair[1].is_within(held)):
            given = filter(_is_given, loose)
            if telling := [s for s in given if worked.shares_a_formula(Expressions.within([s]))]:
                for statement in telling:
                    statement.conceal()
                sheet.ask_for(telling[0].lines[0], telling[0].lines[0])
                homework.notes.append(f"Some of {sheet.place} {left} `{answer}`. {UNDO}")


def _is_given(code: Definition) -> bool:
    return all(line.role == "given" for line in code.lines)


def hide_quotations(sheet: Sheet, secrets: Secrets) -> bool:
    """Return whether it had any."""
    for line in (quoting := list(_quotations(sheet, secrets))):
        line.role = "solution"
    before, prose = sheet.code(solved=False), _docstrings(sheet)
    for line in (line for line in sheet.lines if line.role == "given" and line.is_code):
        code, mark, comment = ("", "", line.text) if line in prose else line.text.partition(" #")
        line.text = code + mark + secrets.cut_from(comment)
    return bool(quoting) or before != sheet.code(solved=False)


def _alike(homework: Homework, secrets: Secrets) -> Iterator[str]:
    code = (sheet for sheet in homework.sheets if sheet.cell.kind == "code")
    given = {sheet.place: _telling(sheet.lines, hidden=False) for sheet in code}
    for answer in secrets.answers:
        own = _telling(answer.body, hidden=True)
        shared = {place: own & lines for place, lines in given.items()}
        most = (place for place, lines in shared.items() if 3 * len(lines) >= 2 * len(own))
        if places := [place for place in most if len("".join(shared[place])) > TELLING * 3 // 2]:
            yield f"`{answer.name}` ({', '.join(places)})"


def _is_used(homework: Homework, function: Definition, *, hidden_too: bool = False) -> bool:
    """Whether anything else that students get, text included, names it."""
    own = set(function.lines)
    lines = [line for sheet in homework.sheets for line in sheet.lines if line not in own]
    scripts = [Line(homework.given[path].decode("latin-1")) for path in homework.scripts]
    shown = [line for line in lines if hidden_too or not line.is_hidden]
    return function.name.rpartition(".")[2] in _words(shown + scripts)


def _is_part_of(helper: Definition, user: Definition) -> bool:
    """It shares the answer's cell, or the answer does nothing but call it."""
    code = [line for line in user.body if line.is_code]
    is_beside = helper.sheet is user.sheet and not helper.sheet.cell.file and not helper.owner
    is_all = len(code) == 1 and re.match(r"\s*return (self\.)?\w+\([\w, =*]*\)\s*$", code[0].text)
    return isinstance(helper.node, FUNCTIONS) and bool(is_beside or is_all)


def _quotations(sheet: Sheet, secrets: Secrets) -> Iterator[Line]:
    """Yield text, comments and bare strings. Of a block, one telling line takes all."""
    names = "|".join(re.escape(answer.name.rpartition(".")[2]) for answer in secrets.answers)
    for block in _blocks(sheet):
        text = "\n".join(line.text for line in block)
        code = re.search(rf"(?ms)^(#?[ \t]*)def ({names or '(?!)'})\(.*?^\1[ \t]+return \w", text)
        if secrets.quoted_in(text) or code:
            yield from block


def _blocks(sheet: Sheet) -> list[list[Line]]:
    given = [line for line in sheet.lines if line.role == "given"]
    blocks: list[list[Line]] = []
    is_code, fenced, joins = sheet.cell.kind == "code", False, False
    for line in given:
        is_fence = not is_code and bool(FENCE.match(line.text))
        is_run = line.text.lstrip().startswith("#") if is_code else line.text.startswith("    ")
        if fenced or (is_run and joins):
            blocks[-1].append(line)
        elif is_run or not is_code:
            blocks.append([line])
        fenced, joins = fenced != is_fence, is_run and not fenced
    return blocks + _strings(sheet)


def _strings(sheet: Sheet) -> list[list[Line]]:
    values = ((s, s.node.value) for s in sheet.statements if isinstance(s.node, ast.Expr))
    bare = (statement for statement, value in values if isinstance(value, ast.Constant))
    return [[line for line in statement.lines if line.role == "given"] for statement in bare]


def _docstrings(sheet: Sheet) -> set[Line]:
    found = set[Line]()
    for definition in sheet.definitions:
        if isinstance(node := definition.node, DEFINITIONS) and ast.get_docstring(node):
            found.update(definition.between(node.body[0].lineno, node.body[0].end_lineno))
    return found


def _telling(lines: Iterable[Line], *, hidden: bool) -> set[str]:
    code = (line.text for line in lines if line.is_code and line.is_hidden == hidden)
    bare = ("".join(text.partition(" #")[0].split()) for text in code)
    telling = (text for text in bare if len(text) >= TELLING and re.search(r"[=(\[*]", text))
    return {text for text in telling if not re.match(r"def\w+\(|class\w+[(:]|print\(", text)}


def _words(lines: Iterable[Line]) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(line.text for line in lines)))
