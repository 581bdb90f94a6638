import re
from pathlib import Path

import pytest

from authored import edit, rlgrade
from rlgrade.authoring.mutations import mutations
from rlgrade.grading.assignment.settings import find

TUTORIAL = (Path(__file__).parents[2] / "docs/authors.md").read_text(encoding="utf-8")


@pytest.fixture
def starter(tmp_path, capsys, warm_kernels):
    assert rlgrade(capsys, "new", tmp_path)[0] == 0
    return tmp_path


def verify(capsys, folder, *options):
    return rlgrade(capsys, "verify", folder, "--jobs", 1, *options)


def test_the_tutorial_ends_with_a_verified_assignment(starter, capsys):
    files = dict(re.findall(r"(?s)\*\*`cliff/([\w.]+)`\*\*\n\n```\w+\n(.*?)```", TUTORIAL))
    for name, text in files.items():
        (starter / name).write_text(text, encoding="utf-8")
    (starter / "hidden_checks.py").unlink()
    assert len(list(filter(None, files["checks.py"].splitlines()))) < 20
    code, said = verify(capsys, starter)
    assert code == 0
    said = re.sub(r"(?m)^Verifying: .*\n", "", said)  # progress shows only on a slow machine
    assert f"$ rlgrade verify cliff\n{said}```" in TUTORIAL


def test_the_starter_catches_every_mutant(starter, capsys):
    code, said = verify(capsys, starter, "--mutants")
    assert code == 0
    assert re.search(r"Mutants: \d\d, of which 0 survived", said)


def test_every_kind_of_misjudgement_is_reported(starter, capsys):
    (starter / "checks.py").write_text(
        "from rlgrade.checks import question\n"
        '@question("discounted_return")\n'
        "def test_lenient(student):\n"
        "    student.try_evaluate(['nb.discounted_return'])\n",
        encoding="utf-8",
    )
    edit(starter / "bank.toml", '"wrong-value"', '"wrong-discount"')
    edit(starter / "bank.toml", "1 - 0.9", "1 - 0.8")
    edit(starter / "master.py", "**Answer: why**", "")
    code, said = verify(capsys, starter, "--mutants")
    assert code == 1
    for expected in [
        "discounted_return: The blank handout earned 3 of 3",
        "[backwards] was not caught: it should be wrong-discount",
        "[as_a_formula] earned only 0 of 1 (wrong-value)",
        "was caught as wrong-value, not as wrong-discount",
        "why: The blank handout has no place for the answer",
        "+        total = reward - gamma * total",
        "Not verified: 5 problems",
    ]:
        assert expected in said


def test_more_seeds_expose_a_check_that_fails_by_luck(starter, capsys):
    lucky = "assert student.rng().random() < 0.5"
    edit(starter / "hidden_checks.py", "    check_number(", f"    {lucky}\n    check_number(")
    code, said = verify(capsys, starter, "--seeds", 12, "--questions", "endless_value")
    assert code == 1
    assert re.search(r"The solution earned only 0 of 1 .* under \d of 12 seeds", said)
    assert "The solution and right answers: 24 runs" in said


def test_new_copies_an_assignment_and_overwrites_nothing(tmp_path, capsys):
    assert rlgrade(capsys, "new", tmp_path / "my_lake", "--from", "frozen-lake")[0] == 0
    copy = find(str(tmp_path / "my_lake"))
    assert (copy.name, copy.questions) == ("my-lake", find("frozen-lake").questions)
    before = copy.master_file.read_bytes()
    assert rlgrade(capsys, "new", copy.folder)[0] == 2
    assert copy.master_file.read_bytes() == before


def test_mutations_touch_only_the_given_lines_and_keep_their_meaning():
    source = "def f(s, s_next):\n    é = 1\n    return 'é', (s - s_next) * max(s)  # kept"
    found = mutations(source, {3})
    assert all(text.startswith("def f(s, s_next):\n    é = 1\n") for text in found)
    assert {
        "(s + s_next) * max(s)  # kept",
        "(s - s) * max(s)  # kept",
        "(s - s_next) / max(s)  # kept",
        "(s - s_next) * min(s)  # kept",
    } <= {text.partition("'é', ")[2] for text in found}
    assert len(set(found)) == len(found) and source not in found
