"""A live notebook's cells, rebuilt from what IPython has run."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.notebook.intake.saved import read_saved
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.selfcheck import order
from rlgrade.submission import Cell

MAX_MOVES = 20


class Live(NamedTuple):
    cells: list[Cell]  # from top to bottom, as far as that is known
    as_run: list[Cell]
    notes: list[str]


class Recorder:
    """IPython keeps each input, but only the front end knows that two came from one cell."""

    def __init__(self) -> None:
        self.ids: dict[tuple[int, str], str] = {}  # by an input's number and text
        self.deleted: set[str] = set()
        self.interrupted: dict[str, bool] = {}  # when each text last ran

    def ended(self, shell: Any, result: Any) -> None:
        self.note(shell)
        was_stopped = isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt)
        self.interrupted[shell.history_manager.input_hist_raw[-1]] = was_stopped

    def note(self, shell: Any) -> None:
        metadata = (getattr(shell, "parent_header", None) or {}).get("metadata") or {}
        self.deleted.update(metadata.get("deletedCells") or ())
        inputs = shell.history_manager.input_hist_raw
        if id := metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id"):
            self.ids.setdefault((len(inputs) - 1, inputs[-1]), id)
            self.deleted.discard(id)


_recorders: "WeakKeyDictionary[Any, Recorder]" = WeakKeyDictionary()


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def record(shell: Any) -> Recorder:
    if shell not in _recorders:
        recorder = _recorders[shell] = Recorder()
        shell.events.register("post_run_cell", lambda result: recorder.ended(shell, result))
    _recorders[shell].note(shell)
    return _recorders[shell]


def code_behind(caller: FrameType) -> Live | None:
    """Return the notebook or script that the caller is part of, if its source can be had."""
    shell = running_shell()
    if shell and caller.f_globals is shell.user_global_ns:
        live = _from_history(shell)
        return live if live.cells else None
    while caller.f_back and caller.f_back.f_globals is caller.f_globals:
        caller = caller.f_back
    if (path := Path(caller.f_code.co_filename)).suffix == ".py" and path.is_file():
        source = path.read_bytes()
    elif caller.f_back is None and sys.argv[:1] == ["-c"]:
        source = sys.orig_argv[-len(sys.argv)].encode()
    else:
        return None
    so_far = b"\n".join([*source.split(b"\n")[: caller.f_lineno], b"pass"])
    return Live(read_cells(so_far, "script.py"), [], [])


def _from_history(shell: Any) -> Live:
    recorder = record(shell)
    as_run, latest = [], {}
    for number, source in enumerate(shell.history_manager.input_hist_raw):
        id = recorder.ids.get((number, source))
        cell = Cell("code", source, number, interrupted=recorder.interrupted.get(source, False))
        if source and not Notebook([cell]).script.unparsed:  # or else none of it has run
            as_run.append(cell)
        elif id is None:
            continue
        if id not in recorder.deleted:
            latest[id or number] = cell  # its last text, in the place where it was first run
    cells = _as_saved(shell, latest)
    if cells is None:
        cells, notes = _needs_first(list(latest.values()), as_run)
        return Live(cells, as_run, notes)
    notes = [
        f"The notebook works only if cells are run out of order. {_needing(cells, use)}, "
        f"further down in the saved notebook. {order.REMEDY}"
        for use in list(order.early_uses(cells))[:1]
    ]
    return Live(cells, as_run, notes)


def _as_saved(shell: Any, latest: dict[str | int, Cell]) -> list[Cell] | None:
    """Return the cells in the saved notebook's order, if it has all of them that matter."""
    path = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    places: dict[object, int] = {}
    with suppress(UsageError, KeyError, TypeError):
        cells, document = read_saved(Path(Path(path).name))
        for index, (cell, saved) in enumerate(zip(cells, document["cells"], strict=True)):
            places[cell.source.rstrip("\n")] = places[saved.get("id")] = index
    placed = {}
    for id, cell in latest.items():
        place = places.get(id, places.get(cell.source))
        if place is None and (not places or order.sets_names(cell.source)):
            return None
        placed[len(places) + (cell.execution_count or 0) if place is None else place] = cell
    return [placed[place] for place in sorted(placed)]


def _needs_first(cells: list[Cell], as_run: list[Cell]) -> tuple[list[Cell], list[str]]:
    """A cell that was added later may well stand above those that need it, so move it there."""
    notes = []
    last_run = {cell.source: cell.execution_count or 0 for cell in as_run}
    for _ in range(MAX_MOVES):
        dated = [replace(cell, execution_count=last_run.get(cell.source)) for cell in cells]
        uses = order.early_uses(dated)
        use = next((u for u in uses if order.ran_before(dated[u.setter], dated[u.user])), None)
        if use is None:
            break
        notes.append(
            f"Cells were run out of order. {_needing(dated, use)}, and that cell first ran "
            f"later. Make sure that it stands higher up. {order.REMEDY}"
        )
        if dated[use.user] == cells[use.user]:
            cells.insert(use.user, cells.pop(use.setter))
        else:
            del cells[use.user]  # a run that came too early, and was repeated
    return cells, notes[:1]


def _needing(cells: list[Cell], use: order.EarlyUse) -> str:
    user, setter = cells[use.user].execution_count, cells[use.setter].execution_count
    return f"Cell [{user}] needs `{use.name}` from cell [{setter}]"
