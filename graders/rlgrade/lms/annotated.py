"""Feedback in the form of the file that was handed in."""

import io
import json
import re
import zipfile
from collections.abc import Iterable

from rlgrade.reports.text import feedback_text
from rlgrade.results import Result
from rlgrade.submission import Cell


def annotated(name: str, result: Result, cells: list[Cell]) -> tuple[str, bytes]:
    """Return the suffix and bytes of feedback that opens when it is given this name."""
    text = feedback_text(result)
    if name.lower().endswith(".py"):
        parts = [cell.source if cell.kind == "code" else _comment(cell.source) for cell in cells]
        return ".py", "\n\n# %%\n".join([_comment(text), *parts]).encode() + b"\n"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    first = Cell("markdown", f"# Feedback\n\n{fence}text\n{text}{fence}")
    notebook = _notebook([first, *cells])
    if name.lower().endswith(".zip"):
        return ".zip", zipped([("feedback.ipynb", notebook)])
    return ".ipynb", notebook


def _comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.splitlines())


def _notebook(cells: list[Cell]) -> bytes:
    written: list[dict[str, object]] = [
        {"cell_type": cell.kind, "id": f"cell-{index}", "metadata": {}, "source": cell.source}
        | ({"execution_count": None, "outputs": []} if cell.kind == "code" else {})
        for index, cell in enumerate(cells)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    document = {"cells": written, "metadata": {"kernelspec": kernel}}
    return json.dumps({**document, "nbformat": 4, "nbformat_minor": 5}, indent=1).encode()


def zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files:
            member = zipfile.ZipInfo(name)  # undated, so that the same feedback gives the same zip
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()
