"""Read the one notebook or script that a command names."""

import json
from pathlib import Path
from typing import Any

from rlgrade.errors import UsageError
from rlgrade.notebook.intake.files import on_disk
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.submission import Cell


def read_saved(path: Path) -> tuple[list[Cell], Any]:
    """Return the cells, and the notebook's JSON unless it is a script."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        other = (
            " If the homework is a folder, install its kit or give --assignment." * path.is_dir()
        )
        raise UsageError(f"{path} {problem}. Give the path of your notebook.{other}")
    try:
        data = on_disk(str(path.resolve()), path.name).read()
        cells = read_cells(data, path.name)
    except Unreadable as error:
        raise UsageError(str(error)) from None
    return cells, None if path.suffix.lower() == ".py" else json.loads(data, strict=False)
