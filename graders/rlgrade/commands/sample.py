"""`rlgrade sample`."""

import tomllib
from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

from rlgrade.authoring.folders import typed, write_folder
from rlgrade.notebook.script import script_cells
from rlgrade.notebook.writing import to_ipynb

QUESTIONS = "epsilon_greedy,Agent.update,train"


def configure(parser: ArgumentParser) -> None:
    about = "a new folder (default: sample)"
    parser.add_argument("out", metavar="DIR", type=Path, nargs="?", default="sample", help=about)


def run(args: Namespace) -> int:
    home = files("rlgrade.authoring") / "sample"
    texts = {"solved": (solved := (home / "solved.py.txt").read_text("utf-8"))}
    for student, edits in tomllib.loads((home / "students.toml").read_text("utf-8")).items():
        text = solved
        for old, new in edits.items():
            text = text.replace(old, new)
        texts[f"submissions/{student}"] = text
    notebooks = {f"{name}.ipynb": to_ipynb(script_cells(text)) for name, text in texts.items()}
    write_folder(args.out, {name: text.encode() for name, text in notebooks.items()})
    print("Next, run:")
    print(" ", typed("import", args.out / "solved.ipynb", "--out", "lab", "--questions", QUESTIONS))
    print(" ", typed("grade", "lab", args.out / "submissions", "--out", "marks"))
    return 0
