"""Which parts of a solution are its questions."""

import ast
import re
from collections import Counter
from difflib import get_close_matches

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.sheet import Definition, Line, Sheet, is_function, is_private
from rlgrade.authoring.drafting.stubs import is_unsolved
from rlgrade.authoring.importing.draft import Item
from rlgrade.errors import UsageError
from rlgrade.grading.written.labels import label
from rlgrade.notebook.members import FUNCTIONS, root
from rlgrade.notebook.statements import IMPORTS

MAX_LISTED = 80
NOT_CODE = "It is a variable, and checks are drafted only for functions, classes and methods."


def named(homework: Homework, listed: str) -> list[Asked]:
    """A name may start with its file, as `dqn.Agent.act` or `agents/dqn.py:Agent.act` do."""
    found: dict[tuple[str, str], Asked] = {}
    for wanted in re.findall(r"[^,;\s]+", listed) or [listed]:
        spelt = re.sub(r"(\.py)?:+|[/\\]", ".", wanted.removesuffix("()"))
        matching = [d for d in homework.definitions if f".{spelt}" in _spellings(d)]
        matching = [d for d in matching if _is_code(d)] or matching
        if not matching:
            raise UsageError(_unknown(homework, spelt))
        for file, name in _homes(matching):
            reason = "" if _is_code(homework.versions(name, file)[-1]) else NOT_CODE
            found[file, name] = Asked(name, name, file, reason=reason)
    for file, name in found:
        if "." in name and (file, root(name)) in found:
            raise UsageError(f"`{name}` is part of `{root(name)}`. Name one or the other.")
    return _told_apart(list(found.values()))


def _homes(matching: list[Definition]) -> list[tuple[str, str]]:
    """Of a name in several files, a stub or a mere copy is no question of its own."""
    last = {d.sheet.cell.file: d for d in [d for d in matching if not is_unsolved(d)] or matching}
    nearest = sorted(last.values(), key=lambda d: (d.sheet.place.count("/"), len(d.sheet.place)))
    distinct = {ast.dump(d.node): d for d in reversed(nearest)}.values()
    return [(file, d.name) for file, d in last.items() if d in distinct]


def marked(homework: Homework) -> list[Asked]:
    """A class is one question if its constructor is marked, since all else rests on that."""
    holders = [d for d in homework.definitions if _is_code(d) and d.is_marked]
    whole = {
        (d.sheet.cell.file, root(d.name))
        for d in holders
        if d.name.endswith(".__init__") or (isinstance(d.node, ast.ClassDef) and _is_own(d))
    }
    found = {}
    for definition in holders:
        file, name = definition.sheet.cell.file, definition.name
        if (file, root(name)) in whole:
            name = root(name)
        elif isinstance(definition.node, ast.ClassDef):
            continue
        if not (is_private(name) and _is_all_hidden(definition)):
            found[file, name] = Asked(name, name, file)
    return _told_apart(list(found.values()))


def loose_code(sheet: Sheet) -> list[Definition]:
    """Return the marked statements that are no function or class, and do more than try one."""
    inside = {line for d in sheet.definitions if _is_code(d) for line in d.lines}
    idle = (*IMPORTS, ast.Expr, ast.Assert) if any(line.asked for line in inside) else IMPORTS
    return [
        statement
        for statement in sheet.statements
        if not isinstance(statement.node, idle)
        and any(line.asked and line.is_hidden for line in set(statement.lines) - inside)
    ]


def add_variables(homework: Homework) -> None:
    """In a folder, marked top-level code is found by the names that it sets."""
    for sheet in (sheet for sheet in homework.sheets if sheet.cell.file):
        names = dict.fromkeys(s.name for s in loose_code(sheet) if s.name.isidentifier())
        homework.asked += [Asked(name, name, sheet.cell.file, reason=NOT_CODE) for name in names]
    _told_apart(homework.asked)


def add_placed(homework: Homework) -> None:
    """In a notebook, marked text and marked top-level code are found by their place."""
    taken = {n for item in homework.placed for n in range(item.cell, (item.until or item.cell) + 1)}
    for index, sheet in enumerate(homework.sheets):
        id = f"cell_{index + 1}"
        has_gap = any(line.role in ("prompt", "gap") for line in sheet.lines)
        if index not in taken and has_gap and loose_code(sheet):
            homework.placed.append(Item(id, 1, index, written=True))
            if not any(other.cell.kind != "code" for other in homework.sheets[:index]):
                first = next(line for line in sheet.lines if not line.text.startswith("%%"))
                sheet.splice([first], [Line(f"# Answer: {id}"), first])
        elif index not in taken and sheet.cell.kind != "code":
            for gap in [line for line in sheet.lines if line.role == "prompt"][:1]:
                own = re.search(r"(?m)^\*\*Answer: ([\w-]+)\*\*$", sheet.code())
                homework.placed.append(Item(own[1] if own else id, 1, index, written=True))
                if not own:
                    sheet.splice([gap], [Line(""), Line(label(id)), Line(""), gap])


def nothing_to_ask(homework: Homework) -> UsageError:
    names = _names(homework)
    if not names:
        return UsageError("it has no tests or solution markers, and no function or class to grade.")
    owners = {root(name) for name in names if "." in name}
    some = [name for name in names if name not in owners and "._" not in name] or names
    return UsageError(
        "it has neither tests nor solution markers. Name what students write, as in "
        f"--questions {','.join(some[:2])}. {_choices(names)}"
    )


def _is_code(definition: Definition) -> bool:
    node = definition.node
    return isinstance(node, ast.ClassDef) or is_function(node) or "." in definition.name


def _is_all_hidden(definition: Definition) -> bool:
    return definition.numbered[definition.node.lineno - 1].is_hidden


def _is_own(owner: Definition) -> bool:
    """Whether a class has marked code outside its methods."""
    rest = set(owner.lines).difference(*(method.lines for method in owner.members))
    return any(line.asked and line.is_code for line in rest)


def _module(file: str) -> list[str]:
    return file.removesuffix(".py").removesuffix("/__init__").split("/") if file else []


def _spellings(definition: Definition) -> list[str]:
    parts = [*_module(definition.sheet.cell.file), definition.name]
    return ["." + ".".join(parts[start:]) for start in range(len(parts))]


def _told_apart(asked: list[Asked]) -> list[Asked]:
    """Put as little of its file's path before an id as makes it unique."""
    for depth in range(1, 10):
        counts = Counter(question.id for question in asked)
        for question in (question for question in asked if counts[question.id] > 1):
            path = (re.sub(r"\W", "_", part) for part in _module(question.file)[-depth:])
            question.id = ".".join([*path, question.written_as])
    return asked


def _names(homework: Homework) -> list[str]:
    code = (
        d for d in homework.definitions if isinstance(d.node, ast.ClassDef) or is_function(d.node)
    )
    return list(dict.fromkeys(d.name for d in code if not d.name.startswith("test_")))


def _choices(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return f"It defines: {', '.join(names[:MAX_LISTED])}{more}." if names else ""


def _unknown(homework: Homework, name: str) -> str:
    names, last = _names(homework), name.rpartition(".")[2]
    for sheet in homework.sheets:
        for bad, _ in sheet.unparsed:
            if bad.may_define(name) or bad.may_define(root(name)):
                return f"{sheet.place}, line {bad.line}, is not valid Python ({bad.reason})."
    for outer in (d for d in homework.definitions if isinstance(d.node, FUNCTIONS)):
        inner = (node for node in ast.walk(outer.node) if node is not outer.node)
        if any(isinstance(node, FUNCTIONS) and node.name == last for node in inner):
            return f"`{last}` lies inside `{outer.name}`, where no check can call it. Name that."
    for path, data in homework.given.items():
        if re.search(rf"(?m)^(def|class) +{re.escape(root(name))}\b", data.decode("latin-1")):
            return f"`{root(name)}` is in {path}. To grade that file, give its folder to import."
    alike = [other for other in names if other.rpartition(".")[2] == last]
    lower = {other.lower(): other for other in names}
    alike = alike or [lower[close] for close in get_close_matches(name.lower(), lower, 1)]
    guess = f" Did you mean {' or '.join(f'`{other}`' for other in alike)}?" if alike else ""
    return f"it has no function, class or method `{name}`.{guess} {_choices(names)}".strip()
