"""Take each question's answer out of what students get, and leave one place for theirs."""

import ast
from itertools import pairwise

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.kin import margin
from rlgrade.authoring.drafting.questions import loose_code
from rlgrade.authoring.drafting.sheet import Definition, Line, is_function, is_private, parse
from rlgrade.authoring.drafting.stubs import hand_out_stub, is_stub_of, is_unsolved
from rlgrade.errors import UsageError
from rlgrade.notebook.members import FUNCTIONS, first_line
from rlgrade.notebook.statements import IMPORTS

REDEFINED = "# This is defined again further down, and only that last definition is graded."


def hide_answers(homework: Homework) -> None:
    for asked in homework.asked:
        for version in homework.versions(asked.written_as, asked.file):
            for function in [version, *version.members]:
                _spread_out(function)
    for asked in homework.asked:
        if versions := homework.versions(asked.written_as, asked.file)[-1 if asked.reason else 0 :]:
            _hide(homework, asked, versions)


def _hide(homework: Homework, asked: Asked, versions: list[Definition]) -> None:
    name = asked.written_as
    final = next((version for version in reversed(versions) if not is_unsolved(version)), None)
    if final is None:
        place = versions[-1].sheet.place
        raise UsageError(f"`{name}` in {place} is not solved. Give the version with the solutions.")
    for later in versions[versions.index(final) + 1 :]:
        later.sheet.only_hand_out(later.top.lines)
    stubs = [version for version in versions if version != final and is_stub_of(version, final)]
    solved = [v for v in versions if v not in stubs and not _is_another_function(v, final)]
    if hand_out_stub(homework, final, stubs):
        solved.remove(final)
    for earlier, version in pairwise(list(solved)):
        if ast.dump(earlier.top.node) == ast.dump(version.top.node):
            solved.remove(version)
            version.top.conceal()
    for version in solved:
        blank(version.now())
    for version in solved[:-1]:
        top = version.top.now().lines[0]
        if REDEFINED not in version.sheet.code():
            version.sheet.splice([top], [Line(margin(top.text) + REDEFINED), top])
    if len(versions) > len(stubs) + 1:
        places = ", ".join(version.sheet.place for version in versions if version not in stubs)
        blanks = ", ".join(version.sheet.place for version in solved) or "its stub"
        asked.warnings.append(
            f"It is defined in {places}. The last is graded, and students write it in {blanks}."
        )


def _is_another_function(earlier: Definition, final: Definition) -> bool:
    """A lesson may give a function, and later mark one of the same name with other arguments."""
    is_left_unmarked = final.is_marked and not earlier.is_marked
    arguments = (ast.dump(getattr(d.node, "args", ast.Pass())) for d in (earlier, final))
    return is_left_unmarked and len(set(arguments)) > 1


def blank(definition: Definition) -> None:
    """Leave what the teacher's markers leave or, without any, only signatures and docstrings."""
    is_whole = definition.top.heading and definition.top.heading[0].is_hidden
    if is_whole or (definition.heading and definition.heading[0].is_hidden):
        definition = definition.top if is_whole else definition
        _open_region(definition)
    elif _is_well_marked(definition):
        return
    if isinstance(definition.node, ast.ClassDef):
        _blank_class(definition)
    elif isinstance(definition.node, FUNCTIONS):
        _blank_function(definition)
    else:
        first = definition.lines[0]
        definition.conceal()
        definition.sheet.splice([first], [Line(f"{definition.name} = ...", "prompt"), first])


def _is_well_marked(definition: Definition) -> bool:
    """Markers within an expression leave no Python, and so no class for the other methods."""
    if not any(line.is_hidden and line.is_code for line in definition.lines):
        return False
    left = (line.text for line in definition.top.lines if line.role != "solution")
    return definition.is_marked and not parse("\n".join(left))[1]


def _blank_function(function: Definition) -> None:
    sheet, body = function.sheet, [line for line in function.body if line.role != "prompt"]
    function.conceal()
    for line in function.heading:
        line.role = "given"
    if code := [line for line in body if line.is_code]:
        sheet.ask_for(sheet.lines[sheet.lines.index(function.heading[-1]) + 1], code[0])


def _blank_class(owner: Definition) -> None:
    """Its constants and fields are part of its interface. Its private methods are not."""
    methods = [member for member in owner.members if isinstance(member.node, FUNCTIONS)]
    inside = {line for method in methods for line in method.lines}
    for line in (line for line in owner.lines if line not in inside):
        if line.role == "prompt":
            owner.sheet.drop([line])
        else:
            line.role = "given"
    public = [method for method in methods if not is_private(method.name)] or methods
    for method in methods:
        if method in public:
            _blank_function(method)
        else:
            method.conceal()
    if not methods and (code := [line for line in owner.body if line.is_code]):
        for line in owner.body:
            line.role = "solution"
        owner.sheet.splice(code[:1], [Line(f"{margin(code[0].text)}...", "prompt"), code[0]])


def _open_region(definition: Definition) -> None:
    """A region held the whole definition. Its place for an answer moves to what else it holds."""
    sheet = definition.sheet
    start = end = sheet.lines.index(definition.heading[0])
    while start and sheet.lines[start - 1].role != "given":
        start -= 1
    while end < len(sheet.lines) and sheet.lines[end].role != "given":
        end += 1
    region = sheet.lines[start:end]
    sheet.drop([line for line in region if line.role == "prompt"])
    imports = {line for s in sheet.statements if isinstance(s.node, IMPORTS) for line in s.lines}
    for line in region:
        if line in imports or (line.role != "prompt" and line.text.startswith("%%")):
            line.role = "given"
    if left := [
        statement.lines[0] for statement in loose_code(sheet) if statement.lines[0] in region
    ]:
        sheet.ask_for(left[0], left[0])


def _spread_out(function: Definition) -> None:
    """Give a lambda or a one-line function a body of its own."""
    node, name = function.node, function.name.rpartition(".")[2]
    if not is_function(node):
        return
    if isinstance(node, FUNCTIONS):
        first = node.body[0]
        if not function.numbered[first.lineno - 1].text.encode()[: first.col_offset].strip():
            return
        texts = ast.unparse(node).split("\n")
    else:
        value = vars(node)["value"]
        texts = [f"def {name}({ast.unparse(value.args)}):", f"    return {ast.unparse(value.body)}"]
        if isinstance(getattr(node, "targets", [None])[0], ast.Attribute):
            texts.append(f"{function.name} = {name}")
    old = function.between(first_line(node), node.end_lineno)
    if old[0] in function.sheet.lines:
        is_in_region = old[0].role == "solution"
        new = [Line(margin(old[0].text) + text, asked=function.is_marked) for text in texts]
        for line in new if is_in_region else []:
            line.role = "solution"
        function.sheet.splice(old, new)
