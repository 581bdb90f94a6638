"""From a master's cell to its solved version and the one that students get."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.markers import Marker, miswritten, region_marker, solved_line
from rlgrade.grading.written.labels import PLACEHOLDER
from rlgrade.grading.written.search import parsed
from rlgrade.submission import Cell

Mistake = Callable[[int, str], UsageError]  # of a line's number and its problem
# A "gap" is a line of the solution that leaves `...` behind; a "solution" leaves nothing.
Role = Literal["given", "solution", "gap", "prompt"]
ROLES: dict[str, Role] = {"": "given", "SOLUTION": "solution", "IGNORE": "solution"}
TARGET = re.compile(r"(\s*)([\w., ]+?(?:\s*:\s*[\w.]+(?:\[[^=]*\])?)?\s*=(?!=)\s*)?")
IGNORED_CELL = re.compile(r"\s*(?:(?i:##\s*ignore\s*##)|#\s*IGNORE)[ \t]*(\n|$)")
OTTERS_TESTS = re.compile(r"#\s+BEGIN\s+TESTS\s*")
HIDDEN = "students would get these tests. Move them to hidden_checks.py."


class Line(NamedTuple):
    text: str
    role: Role


def versions(cell: Cell, mistake: Mistake) -> tuple[Cell, Cell, set[int]]:
    """Also return the numbers, from 1, of the solved cell's lines that students do not get."""
    lines = marked_lines(cell, mistake)
    solved = [line for line in lines if line.role != "prompt"]
    blank = [_gap(t) if role == "gap" else t for t, role in lines if role != "solution"]
    return (
        replace(cell, source="\n".join(line.text for line in solved), execution_count=None),
        replace(cell, source="\n".join(blank), execution_count=None),
        {number for number, line in enumerate(solved, start=1) if line.role != "given"},
    )


def marked_lines(cell: Cell, mistake: Mistake) -> list[Line]:
    lines = list(_read(cell, mistake))
    if IGNORED_CELL.match(cell.source):
        lines = [Line(text, "solution") for text, role in lines if role != "prompt"]
    return _with_whole_statements(lines)


def has_markers(source: str) -> bool:
    return any(region_marker(line) or solved_line(line) for line in source.split("\n"))


def solution(text: str) -> str:
    return f"### BEGIN SOLUTION\n{text}\n### END SOLUTION"


def _read(cell: Cell, mistake: Mistake) -> Iterator[Line]:
    regions: list[str] = []
    opened = 0
    for number, text in enumerate(cell.source.split("\n"), start=1):
        marker = region_marker(text)
        if problem := _problem(cell, text, marker, regions):
            raise mistake(number, problem)
        if marker and marker.before:
            yield from _line(cell, marker.before, regions)
        if marker is None:
            yield from _line(cell, text, regions)
        elif not marker.begins:
            regions.pop()
        else:
            if marker.region == "SOLUTION" and marker.prompted and not regions:
                yield from stub(cell, text)
            regions.append(marker.region)
            opened = number
    if regions:
        problem = f"this {regions[-1].lower()} never ends. Add ### END {regions[-1]} to its cell."
        raise mistake(opened, problem)


def _problem(cell: Cell, text: str, marker: Marker | None, regions: list[str]) -> str:
    if marker is None:
        is_otters = cell.kind != "code" and OTTERS_TESTS.fullmatch(text)
        return HIDDEN if is_otters else miswritten(text)
    if marker.region == "HIDDEN TESTS":
        return HIDDEN
    if marker.begins and marker.before and cell.kind == "code":
        return "put this marker on a line of its own."
    if marker.region in regions if marker.begins else regions[-1:] != [marker.region]:
        remedy = f"Add ### END {regions[-1]}" if regions else f"Add ### BEGIN {marker.region}"
        return f"this marker has no partner. {remedy} above, in this cell."
    return ""


def _line(cell: Cell, text: str, regions: list[str]) -> Iterator[Line]:
    if "MARK SCHEME" in regions:
        return
    if regions:
        yield Line(text, ROLES.get(regions[-1], "prompt"))
    elif cell.kind == "code" and (solved := solved_line(text)):
        indent = text[: len(text) - len(text.lstrip())]
        yield Line(solved.code or indent, "gap" if solved.prompted else "solution")
    else:
        yield Line(text, "given")


def stub(cell: Cell, marker: str) -> list[Line]:
    indent = marker[: len(marker) - len(marker.lstrip())]
    code = [f"{indent}# YOUR CODE HERE", f"{indent}raise NotImplementedError()"]
    return [Line(text, "prompt") for text in (code if cell.kind == "code" else [PLACEHOLDER])]


def _gap(code: str) -> str:
    target = TARGET.match(code)
    assert target
    return f"{target[0]}...{',' if code.endswith(',') else ''}"


def _with_whole_statements(lines: list[Line]) -> list[Line]:
    """A comment on the first or last line of a statement marks all of it."""
    places = [index for index, line in enumerate(lines) if line.role != "prompt"]
    if all(line.role != "gap" for line in lines):
        return lines
    lines = list(lines)
    for first, last, marks in _statements([lines[index].text for index in places]):
        if any(lines[places[mark]].role == "gap" for mark in marks):
            for index in range(places[first], places[last] + 1):
                lines[index] = Line(lines[index].text, "solution")
            # Without its comma, the first line of `x = f(a,` leaves `x = ...`.
            lines.insert(places[first], Line(_gap(lines[places[first]].text).rstrip(","), "prompt"))
            places = [index for index, line in enumerate(lines) if line.role != "prompt"]
    return lines


def _statements(texts: list[str]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """Yield each long statement's first and last index, and those whose comment marks it."""
    source = "\n".join(re.sub(r"^(\s*)[%!]+[A-Za-z].*", r"\1pass", text) for text in texts)
    for node in ast.walk(ast.Module(parsed(source) or [], [])):
        if isinstance(node, ast.stmt) and node.end_lineno and node.end_lineno > node.lineno:
            first, last = node.lineno - 1, node.end_lineno - 1
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield first, last, (first,)
            elif not isinstance(node, ast.Match) and not hasattr(node, "body"):
                yield first, last, (first, last)
