"""A solution that follows its stub. Students get the stub, as its author meant them to."""

import ast
import re

from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.sheet import Definition, Sheet, parse
from rlgrade.errors import UsageError
from rlgrade.notebook.members import FUNCTIONS, root
from rlgrade.notebook.selection.scopes import locals_of
from rlgrade.notebook.statements import IMPORTS, defines

GAP = re.compile(r"(?m)\braise NotImplementedError|(^|=|\breturn)[ \t]*\.\.\.[ \t]*(#.*)?$")
TO_DO = re.compile(r"(?i)#.*(to ?do|your code|fill in|implement)")
PLACEHOLDER = re.compile(r"(?m)^\s*(pass|[\w., ]+ = None)\s*(#.*)?$")
ASSIGNED = re.compile(r"(?m)^(?:def +|class +)?(\w+) *[=(:]")


def is_unsolved(definition: Definition) -> bool:
    if isinstance(node := definition.node, ast.ClassDef):
        methods = [d for d in definition.members if not d.name.endswith(".__init__")]
        return bool(methods) and all(map(is_unsolved, methods))
    if not isinstance(node, FUNCTIONS):
        return False
    texts = [ast.unparse(part) for part in node.body[ast.get_docstring(node) is not None :]]
    for text in texts:
        if "\n" not in text and GAP.search(text):
            return True
        if re.search(r"(?m)^ *(return|yield)\b", text):
            break
    return all(text in ("pass", "return", "return None") for text in texts)


def is_stub_of(earlier: Definition, final: Definition) -> bool:
    """Whether it has a gap where the final version has code."""
    own, solved = ({line.text.strip() for line in d.lines} for d in (earlier, final))
    text = "\n".join(own - solved)
    asks = any(map(TO_DO.search, own)) and PLACEHOLDER.search(text)
    return is_unsolved(earlier) or bool(GAP.search(text) or asks)


def hand_out_stub(homework: Homework, final: Definition, stubs: list[Definition]) -> bool:
    """Return whether there is a stub that can take the final version's place."""
    homes = [stub.sheet for stub in stubs if _fits(stub, final)]
    for sheet in homework.sheets:
        if sheet.cell.file == final.sheet.cell.file and final.sheet.magic[0] != "add_to":
            homes += [sheet for bad, _ in sheet.unparsed if defines(bad.source, root(final.name))]
    if not homes:
        return False
    final.top.conceal()
    if (home := homes[-1]) is not final.sheet:
        asked, solved = set(ASSIGNED.findall(home.code(solved=False))), _set_in(final.sheet)
        if solved <= asked:
            for statement in final.sheet.statements:
                if not isinstance(statement.node, IMPORTS):
                    statement.conceal()
            final.sheet.drop([line for line in final.sheet.lines if line.role == "prompt"])
        if _set_in(home) <= solved:  # nothing in it is needed, and its calls would fail
            for statement in home.statements:
                if not isinstance(statement.node, IMPORTS):
                    home.only_hand_out(statement.lines)
    return True


def hand_out_broken_code(homework: Homework) -> None:
    """Code with gaps is not Python yet. Students get it, and the solution runs without it."""
    nodes = (n for s in homework.sheets for part in s.statements for n in ast.walk(part.node))
    called = {ast.unparse(n.func).rpartition(".")[2] for n in nodes if isinstance(n, ast.Call)}
    # A slip in the only call of a question would leave its inputs to be guessed.
    graded = "|".join({asked.written_as.rpartition(".")[2] for asked in homework.asked} - called)
    calls = re.compile(rf"\b({graded or '(?!)'})\(")
    for sheet in homework.sheets:
        said = []
        for bad, lines in list(sheet.unparsed):
            names = ASSIGNED.findall(bad.source)[:1]
            if not any(homework.versions(name, sheet.cell.file) for name in names):
                said.append(f"{sheet.place}, line {bad.line}, is not valid Python ({bad.reason})")
                if calls.search(bad.source) and not TO_DO.search(f"#{bad.source}"):
                    raise UsageError(f"{said[-1]}. Mend that, and import it again.")
            sheet.only_hand_out(lines)
        homework.broken += said[:1]


def _fits(stub: Definition, final: Definition) -> bool:
    """A placeholder in a class is no stub for a method that a later cell adds."""
    names = ({member.name for member in d.top.members} for d in (final, stub))
    return bool(stub.owner) == bool(final.owner) and next(names) <= next(names)


def _set_in(sheet: Sheet) -> set[str]:
    nodes = [node for node in parse(sheet.code())[0] if not isinstance(node, IMPORTS)]
    return locals_of(ast.Module(nodes, [])).own
