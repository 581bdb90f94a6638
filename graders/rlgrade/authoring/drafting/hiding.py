"""Take each question's answer out of what students get, and leave one place for theirs."""

import ast
from itertools import pairwise

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.kin import margin
from rlgrade.authoring.drafting.questions import loose_code
from rlgrade.authoring.drafting.sheet import Definition, Line, is_function, is_private, parse
from rlgrade.authoring.drafting.stubs import hand_out_stub, is_stub_of, is_unsolved
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.versions import Role
from rlgrade.notebook.members import FUNCTIONS, first_line, root
from rlgrade.notebook.statements import IMPORTS

REDEFINED = "# This is defined again further down, and only that last definition is graded."


def hide_answers(homework: Homework) -> None:
    for asked in homework.asked:
        for version in homework.versions(asked.written_as, asked.file):
            for function in [version, *version.members]:
                _spread_out(function)
    stubbed: set[tuple[str, str]] = set()  # a class's stub serves all its methods
    for asked in homework.asked:
        if (asked.file, root(asked.written_as)) in stubbed:
            continue
        if versions := homework.versions(asked.written_as, asked.file)[-1 if asked.reason else 0 :]:
            _hide(homework, asked, versions, stubbed)


def _hide(
    homework: Homework, asked: Asked, versions: list[Definition], stubbed: set[tuple[str, str]]
) -> None:
    name = asked.written_as
    versions.sort(key=lambda version: version.sheet.magic[0] != "writefile")  # those do not run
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
        stubbed.add((asked.file, root(name)))
    for earlier, version in pairwise(list(solved)):
        is_repeat = ast.dump(earlier.top.node) == ast.dump(version.top.node)
        if is_repeat and earlier.sheet.magic[0] == version.sheet.magic[0]:
            solved.remove(version)
            version.top.conceal()
    for version in solved:
        _blank(version.now())
    for version in (version for version in solved[:-1] if version.sheet.magic[0] != "writefile"):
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


def leave_blank(helper: Definition) -> None:
    """Blank a function or class that is no question."""

    def namesakes() -> list[Definition]:
        return [other for other in helper.sheet.definitions if other.name == helper.name]

    place = namesakes().index(helper.now())
    for function in [helper, *helper.members]:
        _spread_out(function)
    _blank(namesakes()[place])


def _blank(definition: Definition) -> None:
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
    nested = [node for node in vars(owner.node)["body"] if isinstance(node, ast.ClassDef)]
    secret = {line for node in nested for line in owner.between(first_line(node), node.end_lineno)}
    secret |= {line for line in owner.body if line.text.lstrip().startswith("#")}
    for line in (line for line in owner.lines if line not in inside):
        if line.role == "prompt":
            owner.sheet.drop([line])
        else:
            line.role = "solution" if line in secret else "given"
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
    """Give a lambda, or a function whose code starts in its heading, a body of its own."""
    node, sheet = function.node, function.sheet
    old = function.between(first_line(node), node.end_lineno)
    if not is_function(node) or old[0] not in sheet.lines or not _is_cramped(function):
        return
    beside = [s.node for s in sheet.statements if old[-1] in s.lines and not function.owner]
    beside = [part for part in beside if not hasattr(part, "body")] or [node]
    texts = [_as_def(function) if part is node else ast.unparse(part) for part in beside]
    role: Role = "solution" if old[0].role == "solution" else "given"
    indented = (margin(old[0].text) + text for text in "\n".join(texts).split("\n"))
    sheet.splice(old, [Line(text, role, function.is_marked) for text in indented])


def _is_cramped(function: Definition) -> bool:
    if not isinstance(function.node, FUNCTIONS):
        return True
    node = function.node
    opening = node.body[: 2 if ast.get_docstring(node) is not None else 1]
    lines = (
        function.numbered[part.lineno - 1].text.encode()[: part.col_offset] for part in opening
    )
    return any(before.strip() for before in lines)


def _as_def(function: Definition) -> str:
    node, name = function.node, function.name.rpartition(".")[2]
    if not isinstance(value := getattr(node, "value", None), ast.Lambda):
        return ast.unparse(node)
    text = f"def {name}({ast.unparse(value.args)}):\n    return {ast.unparse(value.body)}"
    is_patch = isinstance(getattr(node, "targets", [None])[0], ast.Attribute)
    return f"{text}\n{function.name} = {name}" if is_patch else text
