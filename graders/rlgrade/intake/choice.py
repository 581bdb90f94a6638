"""Which of a student's files is the one to grade."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from rlgrade.intake.files import GRADABLE, NOTEBOOK, SCRIPT, File
from rlgrade.intake.limits import Unreadable
from rlgrade.intake.notebook import read_cells
from rlgrade.submission import Cell

Content = tuple[File, bytes]


def choose(contents: list[Content], names: Collection[str]) -> tuple[File, list[Cell], list[str]]:
    """Return the file to grade, its cells, and a note on the choice if there was one to make."""
    candidates = (
        [content for content in contents if NOTEBOOK.search(content[0].name)]
        or [content for content in contents if _is_renamed_notebook(content[1])]
        or [content for content in contents if SCRIPT.search(content[0].name)]
    )
    if not candidates:
        only = f", only {listed(file.name for file, _ in contents)}" if contents else ""
        raise Unreadable(f"The submission holds no notebook (.ipynb) or script (.py){only}.")
    candidates = [
        c for c in candidates if c[1].strip() or not SCRIPT.search(c[0].name)
    ] or candidates
    read = [(file, read_cells(data, file.name)) for file, data in candidates]
    if len(read) == 1:
        return *read[0], []
    left, reasons = _narrowed(read, names)
    if len(left) > 1:
        raise Unreadable(
            f"It is not clear which file to grade: {listed(read[i][0].name for i in left)}. "
            "Hand in only one of them."
        )
    file, cells = read[left[0]]
    others = listed(f"{read[i][0].name} ({reason})" for i, reason in sorted(reasons.items()))
    return file, cells, [f"{file.name} was graded, and not {others}."]


def _narrowed(
    read: list[tuple[File, list[Cell]]], names: Collection[str]
) -> tuple[list[int], dict[int, str]]:
    """Set aside the files that cannot be the answer; a rule that would leave none is skipped."""
    code = ["\n".join(cell.source for cell in cells if cell.kind == "code") for _, cells in read]
    texts = [tuple(cell.source for cell in cells) for _, cells in read]
    first = {text: index for index, text in reversed(list(enumerate(texts)))}
    used = [imported(source) for source in code]
    stems = [stem(file.name) for file, _ in read]
    helpers = set().union(*(modules - {own} for modules, own in zip(used, stems, strict=True)))
    answers = [not _defined(source).isdisjoint(names) for source in code]
    rules = {
        "it has no code": lambda i: not code[i].strip(),
        "it is a copy": lambda i: first[texts[i]] != i,
        "it defines none of the graded names": lambda i: not answers[i],
        "another file imports it": lambda i: stems[i] in helpers and not answers[i],
    }
    left = list(range(len(read)))
    reasons: dict[int, str] = {}
    for reason, applies in rules.items():
        out = dict.fromkeys(filter(applies, left), reason)
        if len(out) < len(left):
            reasons |= out
            left = [index for index in left if index not in out]
    return left, reasons


def _defined(code: str) -> set[str]:
    lines = re.findall(r"(?m)^[ \t]*(?:(?:def|class) +(\w+)|(\w+) *=)", code)
    return {"".join(line) for line in lines}


def imported(code: str) -> set[str]:
    """Return every word that may name a module on an `import` or `%run` line."""
    lines = re.findall(r"(?m)^[ \t]*(?:from +([\w.]+) +import|(?:import|%run) +([^#\n]+))", code)
    return {word for line in lines for word in re.findall(r"[\w-]+", "".join(line))}


def stem(name: str) -> str:
    return GRADABLE.sub("", PurePosixPath(name).name)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")


def _is_renamed_notebook(data: bytes) -> bool:
    return data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"nbformat"' in data
