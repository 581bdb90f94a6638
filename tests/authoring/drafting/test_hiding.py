"""Which questions a solution has, and that nothing of their answers reaches a handout."""

import nbformat
import pytest
from nbformat import v4

from rlgrade.authoring.drafting.proposal import Proposal
from rlgrade.authoring.drafting.sources import from_notebook
from rlgrade.authoring.drafting.trial import written
from rlgrade.authoring.drafting.writing import state_conventions
from rlgrade.authoring.importing.conversion import read_notebook
from rlgrade.authoring.kit.leaks import refuse_unmarked
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.written.record import written_results
from rlgrade.notebook.notebook import Notebook
from rlgrade.submission import code_of

ANSWER = "return zebra_stripes(x) + 4711"
F = f'def f(x):\n    """Doc."""\n    {ANSWER}'
STUB = "    # YOUR CODE HERE\n    raise NotImplementedError()"


@pytest.fixture
def read(tmp_path):
    """A cell that starts with `>` is text."""

    def homework(cells, listed=None):
        made = [v4.new_markdown_cell(c[1:]) if c[0] == ">" else v4.new_code_cell(c) for c in cells]
        made[-1].outputs = [v4.new_output("stream", text="4711")]
        (path := tmp_path / "week" / "lab.ipynb").parent.mkdir(exist_ok=True)
        nbformat.write(v4.new_notebook(cells=made), path)
        return from_notebook(path, read_notebook(path), listed)

    return homework


def master_of(homework):
    with written(homework) as assignment:
        refuse_unmarked(assignment, master := Master(assignment))
        return master


def handout_of(homework):
    return "\n".join(cell.source for cell in master_of(homework).blank)


@pytest.mark.parametrize(
    "cells",
    [
        [F],
        [f"def f(x): {ANSWER}"],
        ["f = lambda x: (zebra_stripes(x) +\n    4711)"],
        [f'@cache\ndef f(\n x):\n # zebra\n """Doc."""\n {ANSWER}\n\n # zebra\ny = 1'],
        [F, "f(1)", F],
        ["def f(x):\n    raise NotImplementedError\nprint(f(1))", f"{F}\nprint(f(1))"],
        ["def f(x):\n    y = # to do\n    return y", F],
        ["def f(x):\n    y = None  # TODO\n    return y", F],
        [F, "def f(x):\n    pass"],
        [f">Try this:\n```python\n{F}\n```\nand `{ANSWER}`.", F],
        [F, f"# def old(x):\n#     {ANSWER}", f'"""\n{ANSWER}\n"""'],
        [F, F.replace("def f", "def f_solution").replace("x", "y")],
        [f"def _inner(x):\n    {ANSWER}", "def f(x):\n    return 2 * _inner(x)"],
        [f"def inner(x):\n    {ANSWER}", "def f(x):\n    return inner(x)"],
        [f"%%writefile mine.py\n{F}", "from mine import f"],
        [f"%%time\n{F}"],
        [f"def f(x):\n    'Doc.'; {ANSWER}"],
        [f"def f(x):\n    %time y = 1\n    {ANSWER}"],
        [f"try:\n    import fast\nexcept ImportError:\n    def f(x):\n        {ANSWER}"],
        ["def f(x):\n    y = ...\n    return y", f"# to_remove solution\n{F}\nf(1)"],
        [f"### BEGIN SOLUTION\nimport math\n{F}\n### END SOLUTION"],
        ["def f(x):\n    return (\n    # START CODE HERE\n    4711\n    # END CODE HERE\n    )"],
        [f"if True:\n    def f(x):\n        {ANSWER}"],
    ],
)
def test_students_get_one_blank_and_no_answer(read, cells):
    master = master_of(read(cells, "f"))
    handout = "\n".join(cell.source for cell in master.blank)
    assert "zebra" not in handout and "4711" not in handout
    assert handout.count("def f(") == 1
    assert not Notebook(master.solved).script.unparsed
    assert "4711" in code_of(master.solved)


STEP = "Q[s, a] += alpha * (r + gamma * zebra.max(Q[s2]) - Q[s, a])"
UPDATE = f"def update(Q, s, a, r, s2):\n    {STEP}"
OTHER_NAMES = STEP.replace("Q", "table").replace("alpha", "self.rate")


@pytest.mark.parametrize(
    "cells",
    [
        [UPDATE, f"def train(Q):\n    for s, a, r, s2 in steps:\n        {STEP}", "train(Q)"],
        [f"Q = make()\nfor s, a, r, s2 in steps:\n    {STEP}\nprint(Q)", UPDATE],
        [UPDATE, f"class A:\n    def learn(self, table):\n        log()\n        {OTHER_NAMES}"],
        [f'def update(Q, s, a, r, s2):\n    """Do this:\n\n    {STEP}\n    """\n    {STEP}'],
        [f'def update(Q, s, a, r, s2):\n    """Add {STEP[11:]}."""\n    {STEP}'],
        [UPDATE, f"def step(Q, s, a, r, s2): {STEP}\nstep(Q, 0, 0, 0, 0)"],
        [UPDATE, f"update(Q, 0, 0, 0, 0)  # as {STEP}"],
    ],
)
def test_copies_and_quotations_are_left_out(read, cells):
    homework = read(cells, "update")
    master = master_of(homework)
    assert "zebra" not in code_of(master.blank) and homework.notes
    assert not Notebook(master.blank).script.unparsed
    assert code_of(master.solved).count("zebra") >= sum(":\n" in cell for cell in cells)


def test_a_worked_example_of_another_rule_stays(read):
    sarsa = UPDATE.replace("update", "sarsa").replace("zebra.max(Q[s2])", "Q[s2, a2]")
    assert sarsa in handout_of(read([sarsa, UPDATE], "update"))


def test_an_earlier_version_is_blank_too_and_says_which_counts(read):
    homework = read([F.replace("4711", "4711.5"), F], "f")
    handout = handout_of(homework)
    assert handout.count(STUB) == 2 and "4711" not in handout
    assert handout.startswith("# This is defined again further down")
    assert "cell 1, cell 2" in homework.asked[0].warnings[0]


AGENT = f"""class Agent:
    RATE = 0.5
    def __init__(self): self.n = 0
    def act(self, x):
        return self._best(x)
    def _best(self, x):
        {ANSWER}"""


def test_a_class_keeps_its_interface_and_a_method_its_class(read):
    whole, one = (handout_of(read([AGENT], listed)) for listed in ("Agent", "Agent.act"))
    assert "RATE = 0.5" in whole and "self.n" not in whole and whole.count("raise") == 2
    assert "self.n = 0" in one and one.count("raise") == 1
    assert "_best" not in whole + one


def test_a_marked_class_that_is_no_question_keeps_its_signatures(read):
    cells = [f"### BEGIN SOLUTION\n{AGENT}\n### END SOLUTION", F, "f(Agent())"]
    handout = handout_of(read(cells, "f"))
    assert "class Agent:" in handout and "def act(" in handout and "4711" not in handout


def test_a_stub_class_serves_all_its_methods(read):
    source = "class A:\n    def m(self):\n        {0}\n    def n(self):\n        {0}".format
    assert handout_of(read([source("..."), source(ANSWER)], "A.m,A.n")).strip() == source("...")


def test_a_method_may_be_added_in_a_later_cell(read):
    cells = ["class A:\n    def f(x):\n        raise NotImplementedError", f"%%add_to A\n{F}"]
    homework = read(cells, "A.f")
    homework.asked[0].proposal = Proposal("", [], "", conventions=["Ties go to the first."])
    state_conventions(homework)
    said = "# `A.f` is held to these conventions:\n# - Ties go to the first.\n"
    assert (
        handout_of(homework) == f'{cells[0]}\n%%add_to A\n{said}def f(x):\n    """Doc."""\n{STUB}'
    )


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("### BEGIN SOLUTION", "### END SOLUTION"),
        ("### START CODE HERE ### (~ 1 line)", "### END CODE HERE ###"),
        ("# YOUR CODE STARTS HERE", "# YOUR CODE ENDS HERE"),
        ("### YOUR CODE HERE ###", "### END YOUR CODE ###"),
        ("# BEGIN_YOUR_CODE (our solution is 1 line)", "# END_YOUR_CODE"),
        ("# *****START OF YOUR CODE (DO NOT DELETE)*****", "# *****END OF YOUR CODE*****"),
        ("### START SOLUTION", "### END SOLUTION"),
        ("### BEGIN SOLUTION", "### END SOLUTION\n    # END SOLUTION"),
        ("# START CODE HERE", "# and no end"),
    ],
)
def test_markers_make_questions(read, begin, end):
    body = f"    y = 1\n    {begin}\n    {ANSWER}\n    {end}"
    homework = read([f"def given(x):\n    return 0\ndef f(x):\n{body}\nz = 2"])
    assert [asked.id for asked in homework.asked] == ["f"]
    assert f"def f(x):\n    y = 1\n{STUB}\nz = 2" in handout_of(homework)


def test_marked_text_and_top_level_code_are_marked_by_hand(read):
    marked = "### BEGIN SOLUTION\n{}\n### END SOLUTION".format
    cells = [
        marked("n = 4711"),
        ">Why so?\n" + marked("Zebras."),
        ">Train it.",
        marked("run(4711)"),
    ]
    homework = read(cells)
    with written(homework) as assignment:
        master = Master(assignment)
        solved, blank = (
            {id: q.answer for id, q in written_results(assignment, own, [], master.blank).items()}
            for own in (master.solved, master.blank)
        )
    assert solved == {"cell_1": "n = 4711", "cell_2": "Zebras.", "cell_4": "run(4711)"}
    assert not any(blank.values())


@pytest.mark.parametrize(
    ("cells", "listed", "message"),
    [
        ([F, AGENT], None, "--questions f,Agent.act. It defines: f, Agent, Agent.__init__"),
        ([AGENT], "Agent.atc", "Did you mean `Agent.act`?"),
        ([AGENT], "Agent,Agent.act", "is part of `Agent`"),
        (["def f():\n    def g(): return 1"], "g", "lies inside `f`"),
        (["x = 1", "def f(x):\n    return (x"], "f", "cell 2, line 2, is not valid Python"),
        ([F, "print(f(1)"], "f", "cell 2, line 1, is not valid Python"),
        (["def f(x):\n    raise NotImplementedError"], "f", "is not solved"),
    ],
)
def test_what_cannot_be_imported_is_explained(read, cells, listed, message):
    with pytest.raises(UsageError) as error:
        read(cells, listed)
    assert message in str(error.value)


def test_only_what_it_imports_or_reads_is_given(read, tmp_path):
    files = {
        "lib/__init__.py": "",
        "lib/worlds.py": "from .maps import SMALL\nimport psutil, jinja2\nopen('unknown.txt')\n"
        "def make(): psutil.boot_time()\ndef plot(): jinja2.Template('')",
        "lib/maps.py": f"SMALL = 1\n{F}",
        "lib/unused.py": "",
        "week/solutions.py": F,
        "week/data/map.txt": "SF",
        "week/trained.npy": "4711",
        "week/grades.csv": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    start = "import sys, yaml, solutions\nsys.path.append('../')\nfrom lib import worlds"
    use = "open('data/map.txt')\nnp.save('trained.npy', f(1))"
    homework = read([start, F.replace('"""Doc."""', "worlds.make()"), use], "f")
    assert [*homework.given] == ["data/map.txt", "lib/__init__.py", "lib/maps.py", "lib/worlds.py"]
    assert b"4711" not in b"".join(homework.given.values())
    assert homework.requires == ["psutil"]


def test_the_courses_own_package_is_given_without_the_answer(read, tmp_path):
    rest = "".join(f"    print_progress(x, stage={n})\n" for n in range(4))
    function = f"def f(x):\n{rest}    ### BEGIN SOLUTION\n    {ANSWER}\n    ### END SOLUTION"
    (tmp_path / "our_course").mkdir()
    (tmp_path / "our_course/__init__.py").write_text(f"def f(x):\n{rest}    {ANSWER}\nSIZE = 3")
    given = read(["from our_course import SIZE", function], "f").given["our_course/__init__.py"]
    assert b"SIZE = 3" in given and b"4711" not in given


def test_students_are_told_the_name_of_a_hidden_variable(read):
    homework = read(["### BEGIN SOLUTION\nRATE = 2\ndef f(x): return RATE * x\n### END SOLUTION"])
    assert homework.asked[0].conventions == ["It reads `RATE`, which you set outside it."]
    assert handout_of(homework).count("raise NotImplementedError") == 2


def test_a_module_that_is_loaded_by_its_path_is_given(read, tmp_path):
    (tmp_path / "week").mkdir()
    for name in ("01-world.py", "other.py"):
        (tmp_path / "week" / name).write_text("SIZE = 3")
    cells = ["import runpy\nworld = runpy.run_path('01-world.py')", "print('other.py')", F]
    assert [*read(cells, "f").given] == ["01-world.py"]


def test_a_file_that_is_named_from_the_folder_above_is_given(read, tmp_path):
    (tmp_path / "week").mkdir()
    (tmp_path / "week" / "maze.txt").write_text("S.G")
    assert [*read(["maze = open('week/maze.txt').read()", F], "f").given] == ["week/maze.txt"]


def test_a_slip_in_a_test_cell_is_handed_out_if_another_cell_calls_the_question(read):
    homework = read([F, "f(1)", "print(f(2)"], "f")
    assert "print(f(2)" in handout_of(homework)
    assert not Notebook(master_of(homework).solved).script.unparsed
