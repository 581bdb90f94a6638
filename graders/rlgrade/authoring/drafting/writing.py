"""Write a solution and its drafts as an assignment's files."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.kin import margin
from rlgrade.authoring.drafting.sheet import Line, Sheet
from rlgrade.authoring.importing.draft import Draft
from rlgrade.authoring.importing.writer import Writer, quoted
from rlgrade.grading.assignment.settings import GIVEN_FILES, MASTER_FOLDER, SETTINGS
from rlgrade.notebook.writing import to_ipynb

WIDTH = 88


def assignment_files(homework: Homework, *, final: bool = False) -> dict[str, bytes]:
    """Until it is `final`, a question's id is the name by which checks reach it."""
    cells = [sheet.marked() for sheet in homework.sheets]
    texts = {SETTINGS: "\n".join(_settings(homework, final))}
    if homework.modules:
        texts |= {f"{MASTER_FOLDER}/{cell.file}": cell.source for cell in cells}
    else:
        texts["master.ipynb"] = to_ipynb(cells)
    if drafted := [asked for asked in homework.asked if asked.proposal]:
        texts["checks.py"] = _checks(drafted, final)
    files = {name: text.encode() for name, text in texts.items()}
    for asked in drafted:
        files |= asked.proposal.files if asked.proposal else {}
    return files | {f"{GIVEN_FILES}/{name}": data for name, data in homework.given.items()}


def state_conventions(homework: Homework) -> None:
    """Put them in comments above the place where the student writes."""
    for asked in homework.asked:
        if asked.held_to and (place := _place(homework, asked)):
            sheet, line = place
            texts = [f"# `{asked.written_as}` is held to these conventions:"]
            for convention in asked.held_to:
                room = WIDTH - len(margin(line.text))
                texts += textwrap.wrap(
                    convention, room, initial_indent="# - ", subsequent_indent="#   "
                )
            sheet.splice([line], [*(Line(margin(line.text) + t, line.role) for t in texts), line])


def _place(homework: Homework, asked: Asked) -> tuple[Sheet, Line] | None:
    for version in reversed(homework.versions(asked.written_as, asked.file)):
        if not version.lines[0].is_hidden:
            return version.sheet, version.lines[0]
    opening = re.compile(rf"\s*(def|class) +{asked.written_as.rpartition('.')[2]}\b")
    sheets = (sheet for sheet in reversed(homework.sheets) if sheet.cell.file == asked.file)
    stubs = ((s, line) for s in sheets for line in s.lines if line.role == "prompt")
    return next((stub for stub in stubs if opening.match(stub[1].text)), None)


def _settings(homework: Homework, final: bool) -> Iterator[str]:
    yield f"title = {quoted(homework.title)}"
    for key in ("requires", "modules", "scripts", "commands", "helpers"):
        if value := getattr(homework, key):
            yield f"{key} = {quoted(value)}"
    yield 'stand_ins = "remote"\n'
    for asked in homework.asked:
        id = asked.id if final else asked.name
        by_hand = bool(asked.reason)
        yield from _heading(id, asked.points)
        if by_hand or id != asked.name:
            yield f"names = {quoted([asked.name])}"
        if by_hand:
            yield f"written = true  # {' '.join(asked.reason.split())}"
        elif asked.all_or_nothing:
            yield "all_or_nothing = true  # since the blank handout passes some of its checks"
        yield ""
    if homework.placed:
        sheets = list(enumerate(homework.sheets))
        fixed = {n for n, sheet in sheets if all(line.role == "given" for line in sheet.lines)}
        writer = Writer(Draft("", [sheet.marked() for _, sheet in sheets], fixed))
        for item in homework.placed:
            yield from (*_heading(item.id, item.points), *writer.written(item), "")


def _heading(id: str, points: float) -> list[str]:
    key = id if re.fullmatch(r"(?a)[\w-]+", id) else quoted(id)
    return [f"[questions.{key}]", f"points = {points:.10g}"]


def _checks(drafted: list[Asked], final: bool) -> str:
    imports: dict[str, set[str]] = defaultdict(set)
    parts = []
    for asked in drafted:
        assert asked.proposal
        for line in asked.proposal.imports:
            start, _, names = line.rpartition(" import ")
            imports[f"{start} import " if start else line].update(names.split(", ") * bool(start))
        checks = asked.proposal.checks.strip()
        if final:
            marker = rf"""\b((?:checks|question)\(\s*["']){re.escape(asked.name)}(?=["'])"""
            checks = re.sub(marker, rf"\g<1>{asked.id}", checks)
        parts.append(f"# {asked.id}: {asked.proposal.recognised}\n{checks}\n")
    order = sorted(imports, key=lambda start: (start.startswith("from"), start))
    heading = "".join(f"{start}{', '.join(sorted(imports[start]))}\n" for start in order)
    return "\n\n".join([heading, *parts])
