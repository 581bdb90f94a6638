"""Whatever an author marks stays out of the handout, and an unmarked answer stops it."""

import nbformat
import pytest
from nbformat import v4

import peer_notebooks as made
from authored import edit, write
from rlgrade.authoring.importing.conversion import convert, read_notebook
from rlgrade.authoring.kit.contents import public
from rlgrade.authoring.kit.handout import write_handout
from rlgrade.authoring.kit.leaks import refuse_unmarked
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import load
from rlgrade.grading.assignment.versions import versions
from rlgrade.submission import Cell

STUB = "# YOUR CODE HERE\nraise NotImplementedError()"


def both(source, kind="code"):
    solved, blank, _ = versions(Cell(kind, source), lambda line, problem: UsageError(problem))
    return solved.source, blank.source


@pytest.mark.parametrize(
    ("source", "blank"),
    [
        ("x = 42 # SOLUTION (a comment)", "x = ..."),
        ("x = 42 #SOLUTION: six sevens", "x = ..."),
        ("x = 42  # Solution (six sevens)", "x = ..."),
        ("x = 42  # noqa # SOLUTIONS", "x = ..."),
        ("x = 42  ## solution", "x = ..."),
        ("x: int = 42  # SOLUTION", "x: int = ..."),
        ("self.x, y = '#', 42  # SOLUTION", "self.x, y = ..."),
        ("x = 42 # SOLUTION NO PROMPT (why)", ""),
        ("x = 42 # IGNORE", ""),
        ("## Ignore ##\nx = 42", ""),
        ("x = max(  # SOLUTION\n    42, 0)\ny = 1", "x = ...\ny = 1"),
        ("%time f()\nx = [42,\n     0]  # SOLUTION", "%time f()\nx = ..."),
        ('x = """42\n"""  # SOLUTION', "x = ..."),
        ("f(\n    a=42,  # SOLUTION\n)", "f(\n    a=...,\n)"),
        ("def f():  # SOLUTION\n    return 42", "..."),
        ("# === BEGIN SOLUTION ===\nx = 42\n# === END SOLUTION ===", STUB),
        ("# BEGIN\xa0SOLUTION\nx = 42\n# END\xa0SOLUTION", STUB),
        ("#BEGIN_SOLUTION\nx = 42\n#END_SOLUTION", STUB),
        ("# >>> begin solution <<<\nx = 42\n# >>> end solution <<<", STUB),
        ("# TODO: BEGIN SOLUTION\nx = 42  # END SOLUTION", STUB),
        ("# BEGIN IGNORE\nx = 42\n# END IGNORE", ""),
        ('x = 42 # SOLUTION NO PROMPT\n""" # BEGIN PROMPT\nx = 0\n"""; # END PROMPT', "x = 0"),
    ],
)
def test_a_marker_in_code(source, blank):
    solved, found = both(source)
    assert found == blank
    assert "42" in solved
    compile(solved.replace("%time ", ""), "solved", "exec")


@pytest.mark.parametrize(
    ("source", "blank"),
    [
        ("=== BEGIN SOLUTION ===\n42\n=== END SOLUTION ===", "YOUR ANSWER HERE"),
        ("BEGIN SOLUTION\n42\nEND SOLUTION", "YOUR ANSWER HERE"),
        ("**BEGIN SOLUTION**\n42\n**END SOLUTION**", "YOUR ANSWER HERE"),
        ("Why? <!-- BEGIN SOLUTION -->\n42 <!-- END SOLUTION -->", "Why?\nYOUR ANSWER HERE"),
        ("Why?\n=== BEGIN MARK SCHEME ===\n42\n=== END MARK SCHEME ===", "Why?"),
        ("### Begin marking scheme\n42\n### End marking scheme", ""),
    ],
)
def test_a_marker_in_text(source, blank):
    assert both(source, "markdown")[1] == blank


@pytest.mark.parametrize(
    "source",
    [
        "V = solve(P)  # solution of the Bellman equation",
        "print('x # SOLUTION')",
        "# Write between BEGIN SOLUTION and END SOLUTION, below `### BEGIN SOLUTION`.",
        "# ignore warnings\nx = 1  # type: ignore",
        "# begin prompt engineering\n### BEGIN TESTS\n### DEMONSTRATION",
    ],
)
def test_a_plain_comment_is_no_marker(source):
    assert both(source) == (source, source)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("# === BEGIN HIDDEN TESTS ===\nassert x == 42\n# === END HIDDEN TESTS ===", "code"),
        ("### begin hidden test\nassert x == 42\n### end hidden test", "code"),
        ("# BEGIN TESTS", "raw"),
        ("x = 42  # SOLUTON", "code"),
        ("x = 42  # BEGIN SOLUTION\n# END SOLUTION", "code"),
        ("=== START MARK SCHEME ===\n42", "markdown"),
        ("It is BEGIN SOLUTION 42 END SOLUTION.", "markdown"),
        ("<!-- BEGIN SOLUTION --> 42 <!-- END SOLUTION -->", "markdown"),
    ],
)
def test_a_marker_that_would_hide_nothing_is_refused(source, kind):
    with pytest.raises(UsageError):
        both(source, kind)


HELPERS = """\
def helper(x):
    return x + 1  # SOLUTION

def other(x):
    return 2 * x  # SOLUTION
"""


def assignment_with(folder, code, question="f = { points = 1 }"):
    settings = f'title = "t"\n[questions]\nother = {{ points = 1 }}\n{question}'
    return load(write(folder, assignment_toml=settings, master_py=f"{HELPERS}# %%\n{code}"))


@pytest.mark.parametrize(
    "code",
    [
        "def f(x):\n    return 3 * other(x)",
        "def f(x):\n    return 3 * helper(x)",
        "K = 3  # SOLUTION\ndef f(x):\n    return K * x",
        "f = lambda x: 3 * helper(x)",
        "class f:\n    def act(self, x):\n        return 3 * helper(x)",
        "f = 3 * other(7)",
        "def g(x):\n    return 3 * helper(x)\nf = g",
        "if True:\n    def f(x):\n        return 3 * helper(x)",
        "def f(x):\n    k = 3  # GIVEN\n    return k * x",
        "def f(x):\n    ### BEGIN SOLUTION\n    # Triple.\n    ### END SOLUTION\n    return x",
        "def f(x):\n    return 3 * x  # SOLUTION\n# %%\ndef f(x):\n    return x * 3",
        "def f(x):\n    return 3 * x\n# %%\ndef f(x):\n    return 3 * x  # SOLUTION",
        "f = 3  # SOLUTION\n# %%\nf = 1 + 2",
    ],
)
def test_an_unmarked_answer_is_refused(tmp_path, code):
    assignment = assignment_with(tmp_path, code)
    with pytest.raises(UsageError, match=r"master.py, line \d+: the solution of 'f' is not marked"):
        refuse_unmarked(assignment, Master(assignment))


@pytest.mark.parametrize(
    "code",
    [
        "f = other(7)  # GIVEN",
        "def f(x):  # GIVEN\n    return helper(x)",
        "f = helper(7)",
        "f = [0]\nfor x in range(3):\n    f[0] += other(x)  # SOLUTION",
        "class f:\n    def a(self): pass\n    def b(self):\n        return 2  # SOLUTION",
        "def f(x):\n    pass\n# %%\ndef f(x):\n    return 3 * x  # SOLUTION",
    ],
)
def test_what_is_marked_or_meant_to_be_given_is_handed_out(tmp_path, code):
    assignment = assignment_with(tmp_path, code)
    assert refuse_unmarked(assignment, Master(assignment)) is None


@pytest.mark.parametrize(
    ("code", "question", "message"),
    [
        ("f = 1  # SOLUTION\ng = f + 2", 'q = { points = 1, names = ["f", "g"] }', "get `g`"),
        (
            "# %% [markdown]\n# **Answer: why**\n# Because of zebras.",
            "why = { points = 1, written = true }",
            "the answer to 'why' is not marked",
        ),
    ],
)
def test_each_name_and_each_written_answer_needs_its_marker(tmp_path, code, question, message):
    with pytest.raises(UsageError, match=message):
        write_handout(assignment_with(tmp_path / "lab", code, question), tmp_path / "out")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("files/given.py", "x = 42  # SOLUTION"),
        ("files/old.ipynb", nbformat.writes(made.notebook(v4.new_code_cell("#BEGIN SOLUTION")))),
        ("checks.py", "### BEGIN HIDDEN TESTS\n### END HIDDEN TESTS"),
    ],
)
def test_a_file_that_goes_out_whole_may_hold_no_marker(toy, tmp_path, file, text):
    with (toy.folder / file).open("a", encoding="utf-8") as stream:
        stream.write(text)
    with pytest.raises(UsageError, match="students would get this file"):
        write_handout(toy, tmp_path / "out")


def test_checks_that_are_hidden_only_by_name_are_refused(toy, tmp_path):
    (toy.folder / "hidden_checks.py").rename(toy.folder / "checks_hidden.py")
    with pytest.raises(UsageError, match="starts with `hidden`"):
        write_handout(toy, tmp_path / "out")


def test_a_kit_holds_no_rubric_item(toy, tmp_path):
    items = 'items = { striped = { points = 1, comment = "Zebras." } }, rubric'
    edit(toy.folder / "assignment.toml", "rubric", items)
    settings = public(load(toy.folder))[1]["assignment.toml"].lower()
    assert b"why" in settings and b"zebras" not in settings and b"striped" not in settings


def test_a_notebooks_metadata_marks_cells(tmp_path):
    cells = [
        v4.new_code_cell("x = 42", metadata={"nbgrader": {"solution": True}}),
        v4.new_code_cell("y = 42", metadata={"tags": ["solution"]}),
        v4.new_code_cell("plot(x)", metadata={"tags": ["demo"]}),
    ]
    settings, master = 'title = "t"\nquestions.x.points = 1', nbformat.writes(made.notebook(*cells))
    blank = Master(load(write(tmp_path, assignment_toml=settings, master_ipynb=master))).blank
    assert [cell.source for cell in blank] == [STUB, STUB, "plot(x)\n### DEMONSTRATION"]


def imported_for_students(tmp_path, *cells):
    """Return the draft, and all of it that a handout and a kit are made from."""
    nbformat.write(made.notebook(*cells), tmp_path / "lab.ipynb")
    draft = read_notebook(tmp_path / "lab.ipynb")
    files = convert(draft, tmp_path / "lab.ipynb")
    blank = [both(cell.source, cell.kind)[1] for cell in draft.cells]
    settings = [
        line for line in files["assignment.toml"].decode().split("\n") if "rubric" not in line
    ]
    return draft, "\n".join([*blank, *settings, files.get("checks.py", b"").decode()])


def test_nbgraders_regions_are_hidden_in_every_kind_of_cell(tmp_path):
    scheme = "# === BEGIN MARK SCHEME ===\n# zebras\n# === END MARK SCHEME ==="
    hidden = "# BEGIN HIDDEN TESTS\nassert 'zebras'\n# END HIDDEN TESTS"
    answer = "### BEGIN SOLUTION\nx = 'zebras'\n### END SOLUTION"
    text, code = v4.new_markdown_cell, v4.new_code_cell
    draft, public = imported_for_students(
        tmp_path,
        text(f"Why?\n{scheme}"),
        made.graded(text, f"{answer}\n{scheme}", "why", 1, grade=True, solution=True),
        made.graded(code, f"{answer}\n{hidden}", "how", 1, grade=True, solution=True),
        made.graded(code, f"assert x\n{scheme}", "one", 1, grade=True),
        made.graded(code, f"assert x\n{hidden.replace('assert', '#')}", "two", 1, grade=True),
        made.graded(code, f"{answer}\nassert x", "three", 1, grade=True),
        made.graded(text, f"Plot.\n{answer}\n{hidden}", "plot", 1, task=True),
    )
    assert "zebras" not in public
    assert draft.items[0].rubric == "# zebras"
    assert "Left out of one, where nothing uses it: the mark scheme." in draft.notes


def test_otters_answers_are_hidden_however_they_are_marked(tmp_path):
    def question(name, answer, boundary=v4.new_raw_cell):
        return [
            v4.new_raw_cell(f"# BEGIN QUESTION\nname: {name}"),
            v4.new_raw_cell("# BEGIN SOLUTION"),
            v4.new_code_cell(answer),
            v4.new_raw_cell("# END SOLUTION"),
            boundary("# BEGIN TESTS"),
            v4.new_code_cell(f"\n# HIDDEN\nassert {name} == 'zebras'"),
            boundary("# END TESTS"),
            v4.new_raw_cell("# END QUESTION"),
        ]

    draft, public = imported_for_students(
        tmp_path,
        *question("x", "x = 'zebras' # SOLUTION (a comment)"),
        *question("y", "y = 'zebras'", v4.new_code_cell),
        v4.new_code_cell("z = 'zebras' # SOLUTION NO PROMPT"),
    )
    assert "zebras" not in public and "x = ..." in public
    assert draft.notes == ["The solution of y has no markers, so all of it is hidden."]
