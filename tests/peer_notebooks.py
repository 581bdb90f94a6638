"""An assignment for nbgrader, one for Otter, and submissions with the marks that each tool gives.

benchmarks/import_parity.py confirms these marks against the tools themselves.
"""

import re

from nbformat import v4

GAP = re.compile(r"YOUR (CODE|ANSWER) HERE|(^|[ =])\.\.\.$|Type your answer", re.MULTILINE)
IMPORTS = "import numpy as np\nfrom worlds import REWARDS"
HELPER = "REWARDS = [1.0, 0.0, 2.0]\n"
RETURN = """\
def total(rewards, gamma):
    ### BEGIN SOLUTION
    return sum(gamma**t * r for t, r in enumerate(rewards))
    ### END SOLUTION"""
VALUE = """\
def value(episodes, gamma):
    ### BEGIN SOLUTION
    return float(np.mean([total(episode, gamma) for episode in episodes]))
    ### END SOLUTION"""
MEAN = """\
class Mean:
    n, value = 0, 0.0

    def add(self, x):
        ### BEGIN SOLUTION
        self.n += 1
        self.value += (x - self.value) / self.n
        ### END SOLUTION

mean = Mean()"""
DRAWS = "### BEGIN SOLUTION\ndraws = np.random.randint(100, size=3).tolist()\n### END SOLUTION"
WHY = "## Why discount?\n\nAnswer in a sentence."
USES_TOTAL = """\
kept = total
del total
try:
    value([[1]], 0.5)
except NameError:
    pass
else:
    raise AssertionError("value should use total")
finally:
    total = kept"""


def graded(make, source, id, points=None, **roles):
    role = {"schema_version": 3, "grade_id": id, "grade": False, "solution": False, "locked": False}
    role |= roles | ({} if points is None else {"points": points})
    return make(source, metadata={"nbgrader": role})


def nbgrader_source():
    def answer(id, source):
        return graded(v4.new_code_cell, source, id, solution=True)

    def test(id, points, shown, hidden=""):
        hidden = hidden and f"\n### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"
        return graded(v4.new_code_cell, shown + hidden, id, points, grade=True, locked=True)

    return notebook(
        v4.new_markdown_cell("# Returns"),
        v4.new_code_cell(IMPORTS),
        answer("a1", RETURN),
        test("simple", 1, "from math import isclose\nassert isclose(total([1, 1], 0.5), 1.5)"),
        test("edge", 2, "assert total([], 0.5) == 0", "R = [0, 0, 4]\nassert total(R, 0.5) == 1"),
        test("partial", 2, "", "sum(total(R, g) == 4 * g * g for g in (0, 0.25, 0.5, 1)) / 2"),
        answer("a2", VALUE),
        test("value", 1.5, "assert isclose(value([[1, 1], [0, 1]], 0.5), 1)", USES_TOTAL),
        v4.new_markdown_cell("Set `x` to the return of `REWARDS` at 0.5."),
        answer("a3", "x = total(REWARDS, 0.5)"),
        test("first-x", 1, "", "assert x == 1.5"),
        v4.new_markdown_cell("Now set `x` to their undiscounted return."),
        answer("a4", "x = total(REWARDS, 1)"),
        test("second-x", 1, "assert x > 0", "assert x == 3"),
        answer("a5", MEAN),
        test("once", 1, "mean.add(4)\nassert mean.n == 1", "assert mean.value == 4"),
        test("twice", 1, "mean.add(2)\nassert (mean.n, mean.value) == (2, 3)"),
        v4.new_code_cell("np.random.seed(0)"),
        answer("a6", DRAWS),
        test("seeded", 1, "assert draws == [44, 47, 64]\nassert np.random.randint(100) == 67"),
        v4.new_markdown_cell(WHY),
        graded(v4.new_markdown_cell, "Sums stay finite.", "why", 2, grade=True, solution=True),
        v4.new_markdown_cell("That is all."),
    )


def otter_master():
    def case(source, shows=None):
        data = {"text/plain": shows}
        outputs = [v4.new_output("execute_result", data, execution_count=1)] if shows else []
        return v4.new_code_cell(source, outputs=outputs)

    def block(name, *cells, config=""):
        begin, end = f"# BEGIN {name}\n{config}".strip(), f"# END {name}"
        return [v4.new_raw_cell(begin), *cells, v4.new_raw_cell(end)]

    def question(config, text, answer, *cases):
        if isinstance(answer, str):
            answer = v4.new_code_cell(answer.replace("###", "#"))
        tests = block("TESTS", *cases) if cases else []
        cells = v4.new_markdown_cell(text), *block("SOLUTION", answer), *tests
        return block("QUESTION", *cells, config=config)

    config = '""" # BEGIN TEST CONFIG\n{}\n""" # END TEST CONFIG\n'.format
    return notebook(
        v4.new_raw_cell("# ASSIGNMENT CONFIG\nfiles: [worlds.py]"),
        v4.new_markdown_cell("# Returns"),
        v4.new_code_cell(IMPORTS),
        *question(
            "name: total\npoints: 4",
            "Write `total`.",
            RETURN,
            case("total([1, 1], 0.5)", "1.5"),
            case(
                config("points: 0.5\nfailure_message: Try no rewards.") + "total([], 1) == 0",
                "True",
            ),
            case("# HIDDEN\nR = [0, 0, 4]\nassert total(R, 0.5) == 1"),
        ),
        *question(
            "name: value\npoints: 2\nall_or_nothing: true",
            "Write `value`.",
            VALUE,
            case("assert value([[1], [3]], 0.5) == 2"),
            case(config("hidden: true") + "value([[1, 1], [0, 1]], 0.5)", "1.0"),
        ),
        *question(
            "name: first_x",
            "Set `x` to the return of `REWARDS` at 0.5.",
            "x = total(REWARDS, 0.5) # SOLUTION",
            case("# HIDDEN\nx == 1.5", "True"),
        ),
        *question(
            "name: second_x",
            "Now set `x` to their undiscounted return.",
            "x = total(REWARDS, 1) # SOLUTION",
            case(config("points: 0") + "assert x > 0"),
            case(config("points: 3\nhidden: true") + "assert x == 3"),
        ),
        *question(
            "name: mean\npoints: 2",
            "Complete `Mean`.",
            MEAN,
            case("mean.add(4)\nassert mean.value == 4"),
            case("# HIDDEN\nmean.add(2)\n(mean.n, mean.value)", "(2, 3.0)"),
        ),
        v4.new_code_cell("np.random.seed(0)"),
        *question("name: seeded", "Draw three numbers.", DRAWS, case("draws", "[44, 47, 64]")),
        *question("name: why\nmanual: true\npoints: 2", WHY, v4.new_markdown_cell("Finite sums.")),
    )


def notebook(*cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return v4.new_notebook(cells=list(cells), metadata={"kernelspec": kernel})


RIGHT = {
    "total": "def total(rewards, gamma):\n"
    "    return rewards[0] + gamma * total(rewards[1:], gamma) if rewards else 0",
    "value": "def value(episodes, gamma):\n"
    "    return sum(total(e, gamma) for e in episodes) / len(episodes)",
    "first": "x = total(REWARDS, 0.5)",
    "second": "x = sum(REWARDS)",
    "mean": MEAN,
    "draws": "draws = [np.random.randint(100) for _ in range(3)]",
    "why": "So that the sum converges.",
}
SUBMISSIONS = {
    "right": RIGHT,
    "blank": {},
    "undiscounted": RIGHT | {"total": "def total(rewards, gamma):\n    return sum(rewards)"},
    "backwards": RIGHT
    | {"total": "def total(r, g):\n    return sum(g**t * x for t, x in enumerate(r[::-1]))"},
    "raises": RIGHT | {"total": "def total(rewards, gamma):\n    return reward"},
    "syntax_error": RIGHT | {"value": "def value(episodes, gamma)\n    return 1", "why": None},
    "wrong_values": RIGHT | {"first": "x = 3", "second": "x = 1.5", "draws": "draws = [1, 2, 3]"},
    "wrong_mean": RIGHT | {"mean": MEAN.replace(" / self.n", "")},
    "half_done": {name: RIGHT[name] for name in ("total", "first", "why")},
    "without_helper": RIGHT
    | {
        "value": "def value(e, g):\n    return float(np.mean(np.dot(e, g ** np.arange(len(e[0])))))"
    },
}
# In the order of the questions. None awaits marking by hand.
MARKS = {
    "nbgrader": {
        "right": [1, 2, 2, 1.5, 1, 1, 1, 1, 1, None],
        "blank": [0] * 10,
        "undiscounted": [0, 0, 0.5, 0, 0, 1, 1, 1, 1, None],
        "backwards": [1, 0, 0.5, 0, 0, 1, 1, 1, 1, None],
        "raises": [0, 0, 0, 0, 0, 1, 1, 1, 1, None],
        "syntax_error": [1, 2, 2, 0, 1, 1, 1, 1, 1, 0],
        "wrong_values": [1, 2, 2, 1.5, 0, 0, 1, 1, 0, None],
        "wrong_mean": [1, 2, 2, 1.5, 1, 1, 1, 0, 1, None],
        "half_done": [1, 2, 2, 0, 1, 0, 0, 0, 0, None],
        "without_helper": [1, 2, 2, 0, 1, 1, 1, 1, 1, None],
    },
    "Otter": {
        "right": [4, 2, 1, 3, 2, 1, None],
        "blank": [0] * 7,
        "undiscounted": [0.5, 0, 0, 3, 2, 1, None],
        "backwards": [2.25, 0, 0, 3, 2, 1, None],
        "raises": [0, 0, 0, 3, 2, 1, None],
        "syntax_error": [4, 0, 1, 3, 2, 1, 0],
        "wrong_values": [4, 2, 0, 0, 2, 0, None],
        "wrong_mean": [4, 2, 1, 3, 1, 1, None],
        "half_done": [4, 0, 1, 0, 0, 0, None],
        "without_helper": [4, 2, 1, 3, 2, 1, None],
    },
}


def filled(sources, answers):
    """Return a handout's cells with the answers typed into its gaps, which come in order."""
    gaps = [index for index, source in enumerate(sources) if GAP.search(source)]
    typed = {index: answers.get(name) for index, name in zip(gaps, RIGHT, strict=True)}
    return [typed.get(index) or source for index, source in enumerate(sources)]
