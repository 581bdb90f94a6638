"""Write assignments in tests, and run commands on them."""

from textwrap import dedent

from rlgrade.cli import main


def write(folder, **files):
    """A keyword such as `checks_py` names the file checks.py."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(dedent(text), encoding="utf-8")
    return folder


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def rlgrade(capsys, *arguments):
    """Return the exit code, and all that was printed."""
    code = main(list(map(str, arguments)))
    return code, "".join(capsys.readouterr())


def with_questions(folder, ids, checks):
    """Write an assignment that has nothing but these checks, for questions of one point."""
    questions = "".join(f"{id} = {{ points = 1 }}\n" for id in ids)
    return write(
        folder, assignment_toml=f'title = "Own"\n[questions]\n{questions}', checks_py=checks
    )
