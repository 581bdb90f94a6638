"""The self-check as a student has it: with recorded results, and no reference or stand-in."""

import io
from contextlib import redirect_stderr

import pytest

from authored import write
from graded import grade, verdicts
from kits import checked_with_kit, on_visible_checks, unpacked
from rlgrade.authoring.kit.answers import without_answers
from rlgrade.grading.assignment.settings import files_in, load
from rlgrade.recording import KIT_SEED
from rlgrade.selfcheck.checker import passed
from rlgrade.submission import Cell

MASTER = """
# %%
def ramp(start, steps, t):
    return start * max(0, 1 - t / steps)  # SOLUTION

# %%
def total(start, steps):
    return sum(ramp(start, steps, t) for t in range(steps))  # SOLUTION

# %%
def offset(x):
    return x + shift  # SOLUTION

shift = 3  # SOLUTION

# %%
kept = ramp(2, 4, 0)  # SOLUTION
lost = ramp(2, 4, 0)  # SOLUTION
"""
CHECKS = """
from fractions import Fraction
from hypothesis import strategies as st
from rlgrade.checks import Cases, Mistake, agrees, close, question, remembered, stand_in
from rlreference.schedules import linear_schedule

POINTS = Cases(st.tuples(st.integers(1, 9), st.integers(1, 50), st.integers(0, 99)))

@stand_in("ramp")
def correct_ramp(nb, start, steps, t):
    return start * max(0, 1 - t / steps) * 11111 / 11111

@remembered
def area(start, steps):
    return start * (steps + 1) / 2 * 22222 / 22222

@question("ramp")
def test_ramp(student):
    def line(start, steps, t):
        return linear_schedule(start, 0 * 33333, steps)(t)

    endless = Mistake("endless", "It goes below 0.", lambda s, n, t: s * (1 - t / n) + 0 * 44444)
    agrees(student, "ramp", POINTS, line, [endless])

@question("total")
def test_total(student):
    assert close(student.total(2, 4), area(2, 4))
    assert close(student.total(2, 1), linear_schedule(2, 0, 1)(0))

@question("offset")
def test_any_shift(student):
    '''It adds `shift`.'''
    shift = student.value("shift")
    agrees(student, "offset", Cases(examples=[(1,)]), lambda x: x + shift + 0 * 55555)

@question("offset")
def test_slope(student):
    assert student.offset(2) - student.offset(1) == 1

@question("kept")
def test_kept(student):
    assert student.value("kept") == linear_schedule(2, 0, 4)(0)

@question("lost")
def test_lost(student):
    '''It is a fraction.'''
    assert student.value("lost") == linear_schedule(Fraction(2), 0, 4)(0)
"""
RIGHT = "def ramp(start, steps, t): return start * max(0, 1 - t / steps)"
ENDLESS = "def ramp(start, steps, t): return start * (1 - t / steps)"
HALVED = "def ramp(start, steps, t): return start * max(0, 1 - t / steps) / 2"
TOTAL = "def total(start, steps): return sum(ramp(start, steps, t) for t in range(steps))"
JUDGED = {
    "right": ([RIGHT, TOTAL], ["ramp", "total"]),
    "named mistake": ([ENDLESS, TOTAL], ["ramp", "total"]),
    "wrong caller": ([RIGHT, f"{TOTAL} + 1"], ["total"]),
    "variable": (["kept = 2"], ["kept"]),
    "same call": (["shift = 3", "def offset(x): return x + shift"], ["offset"]),
}
LEFT_OPEN = {
    "wrong helper": ([HALVED, TOTAL], ["total"]),
    "no helper": ([TOTAL], ["ramp", "total"]),
    "other call": (["shift = 4", "def offset(x): return x + shift"], ["offset"]),
    "other call, wrong": (["shift = 4", "def offset(x): return 2 * x"], ["offset"]),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    ids = "ramp", "total", "offset", "kept", "lost"
    questions = "".join(f"{id} = {{ points = 2 }}\n" for id in ids)
    toml = f'title = "Ramps"\nname = "ramps"\n[questions]\n{questions}'
    folder = tmp_path_factory.mktemp("ramps")
    return write(folder, assignment_toml=toml, master_py=MASTER, checks_py=CHECKS)


@pytest.fixture(scope="module")
def built(lab, tmp_path_factory):
    with redirect_stderr(io.StringIO()) as said:
        return unpacked(load(lab), tmp_path_factory.mktemp("site")), said.getvalue()


@pytest.fixture(scope="module")
def kit(built):
    return built[0]


@pytest.fixture(scope="module")
def results(kit):
    notebooks = JUDGED | LEFT_OPEN
    works = [([Cell("code", s) for s in cells], ids) for cells, ids in notebooks.values()]
    return dict(zip(notebooks, checked_with_kit(kit, works), strict=True))


def test_the_author_is_told_of_a_variable_whose_result_cannot_be_recorded(built):
    gaps = [line for line in built[1].splitlines() if "able to judge" in line]
    assert gaps == ["The self-check will not be able to judge lost: It is a fraction."]


def test_no_reference_mistake_or_stand_in_is_in_the_kit(kit):
    code = b"".join(path.read_bytes() for path in files_in(kit.folder) if path.suffix == ".py")
    assert [digit for digit in "12345" if (digit * 5).encode() in code] == []


@pytest.mark.parametrize(
    "use",
    [
        "Function('f', answer)",
        "Function('f', reference=partial(answer, 1))",
        "Distribution('f', lambda x: 4711, CASES)",
        "class Own(Function):\n    def __init__(self): super().__init__('f', answer)",
        "def _wrong(x): return 4711\nMistake('code', 'message', lambda x: _wrong(x) + 1)",
    ],
)
def test_an_answer_is_found_however_it_reaches_a_rule(use):
    source = f"def answer(x): return {4711 if 'answer' in use else 0}\n{use}"
    assert b"4711" not in without_answers({"checks.py": source.encode()})["checks.py"]


@pytest.mark.parametrize("name", JUDGED)
def test_it_gives_gradings_verdict(lab, results, name):
    graded = grade(lab, *JUDGED[name], seed=KIT_SEED)
    assert on_visible_checks(results[name]) == on_visible_checks(graded) != {}


def test_a_failure_is_named_and_shown_on_a_short_recorded_case(results):
    (finding,) = results["named mistake"].questions[0].findings
    assert (finding.code, finding.expected) == ("endless", "0")
    assert len("".join(filter(str.isdigit, finding.call))) <= 5


@pytest.mark.parametrize(
    ("name", "verdict"), [("wrong helper", "wrong-value"), ("no helper", "missing")]
)
def test_a_caller_is_not_blamed_for_its_helper(results, name, verdict):
    result = results[name]
    assert (verdicts(result), passed(result)) == ({"ramp": verdict}, False)
    assert result.notes[0].startswith("Fix ramp first: total uses")


def test_a_call_that_is_not_on_record_neither_fails_nor_passes(results):
    result = results["other call"]
    assert (result.questions, result.max_score) == ([], 0)
    assert "cannot judge offset" in result.notes[0] and "It adds `shift`" in result.notes[0]
    (wrong,) = results["other call, wrong"].questions
    assert (wrong.status, wrong.score, wrong.max_score) == ("failed", 0, 1)
    assert wrong.notes == ["The self-check cannot judge this: It adds `shift`."]
