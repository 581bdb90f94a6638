"""Find a written answer: the text under its `**Answer: id**` line, or a string of that name."""

import ast
import re

from rlgrade.assignment.settings import Place
from rlgrade.submission import Cell

PLACEHOLDER = "YOUR ANSWER HERE"
MAX_CHARACTERS = 50_000
_LABEL = r"(?im)^[ \t#*_>]*answer[ \t*_]*[:(-][ \t*_`]*{}(?![\w-]*[^\W_])[ \t*_`):.]*"
_ANY_LABEL = re.compile(_LABEL.format(r"[\w\\-]+") + "$")
_TEMPLATE = re.compile(
    rf"(?im)[*_]*{PLACEHOLDER}[*_.]*|^\s*# YOUR CODE HERE$|^\s*raise NotImplementedError.*"
)
_TOOLS = re.compile(r"(?m)^(<!--.*-->|(grader|rlgrade)\.check\(.*\)|\.\.\.|_Type your answer.*_)$")


def label(id: str) -> str:
    return f"**Answer: {id}**"


def written_answer(cells: list[Cell], id: str, place: Place | None = None) -> str:
    """The last answer wins, unless it is blank."""
    if place and (placed := _placed(cells, place)) is not None:
        return placed[:MAX_CHARACTERS]
    own = re.compile(_LABEL.format(re.escape(id).replace("_", r"\\?_")))
    answer = ""
    for index, cell in enumerate(cells):
        if found := own.search(cell.source):
            text = _ANY_LABEL.split(cell.source[found.end() :], maxsplit=1)[0]
            answer = _typed(text) or _in_next_cell(cells[index + 1 : index + 2]) or answer
        elif cell.kind == "code" and id in cell.source:
            answer = _typed(_assigned(cell.source, id)) or answer
    return answer[:MAX_CHARACTERS]


def _placed(cells: list[Cell], place: Place) -> str | None:
    """Return None if the cell above the answer is gone."""
    lines = [(n, line) for n, cell in enumerate(cells) for line in cell.source.split("\n")]
    start = next((n for n, line in lines if line.strip() == place.after), None)
    if start is None:
        return None
    end = next((n for n, line in lines if n > start and line.strip() in place.before), len(cells))
    own = [line for n, line in lines if start < n < end and line.strip() not in place.given]
    return _typed(_TOOLS.sub("", "\n".join(own)))


def _typed(text: str) -> str:
    return _TEMPLATE.sub("", text).strip()


def _in_next_cell(following: list[Cell]) -> str:
    """Some students add a cell for their answer. The lesson itself goes on with a heading."""
    for cell in following:
        goes_on = cell.source.lstrip().startswith("#") or _ANY_LABEL.search(cell.source)
        if cell.kind != "code" and not goes_on:
            return _typed(cell.source)
    return ""


def _assigned(source: str, id: str) -> str:
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    for node in reversed(body):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text))):
                if name == id:
                    return text.encode(errors="replace").decode()
    return ""
