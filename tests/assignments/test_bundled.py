from collections import Counter

import pytest

from course import names
from graded import grade, verdicts
from rlgrade.checks.mismatch import HINTS
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import bundled

BANKS = {assignment.name: Bank(assignment) for assignment in bundled()}
LONG_LABS = {"network-lab", "frozen-lake", "bandits", "hard-exploration"}
# Two share a table with the experiments, and one waits for its time limit.
SLOW = {"one-table-for-every-run", "table-carried-over", "average-never-moves-on"}


def is_function(bank, id):
    return any(map(bank.master.definitions, bank.assignment.names(id)))


def answers_of(name, bank):
    """The quick tests take one wrong answer of each kind and two right ones. None trains."""
    met = Counter()
    for label, answer in bank.answers.items():
        met[kind := (answer.question, answer.expect)] += 1
        is_quick = is_function(bank, answer.question) and label not in SLOW
        is_quick = is_quick and met[kind] <= (1 if answer.expect else 2)
        marks = [pytest.mark.xdist_group(name)]  # one warm grader for each
        yield pytest.param(name, label, marks=marks if is_quick else [*marks, pytest.mark.long])


ANSWERS = [answer for name, bank in BANKS.items() for answer in answers_of(name, bank)]


@pytest.mark.parametrize("name", names(long=LONG_LABS))
def test_the_solution_earns_every_automatic_mark(name):
    assignment = BANKS[name].assignment
    result = grade(name, Master(assignment).solved)
    questions = assignment.questions.items()
    assert verdicts(result) == {id: "manual" if q.written else "passed" for id, q in questions}
    assert result.notes == []


@pytest.mark.parametrize("name", names())
def test_the_blank_handout_earns_nothing(name):
    result = grade(name, Master(BANKS[name].assignment).blank)
    assert result.score == 0
    assert result.final


@pytest.mark.parametrize(("name", "answer"), ANSWERS)
def test_a_bank_answer_gets_its_verdict(name, answer):
    expected = BANKS[name].answers[answer]
    result = grade(name, BANKS[name].cells(answer), [expected.question])
    (question,) = result.questions
    assert verdicts(result) == {question.id: expected.expect or "passed"}, question.findings
    assert (question.score < question.max_score) == bool(expected.expect)


def test_every_finding_code_is_some_wrong_answers():
    expected = {answer.expect for bank in BANKS.values() for answer in bank.answers.values()}
    assert expected - {None} == set(HINTS)


@pytest.mark.parametrize("bank", BANKS.values(), ids=BANKS)
def test_every_function_has_three_right_and_three_wrong_answers(bank):
    for id in bank.assignment.questions:
        if is_function(bank, id):
            wrong = [bool(a.expect) for a in bank.answers.values() if a.question == id]
            assert min(wrong.count(True), wrong.count(False)) >= 3, id


@pytest.mark.parametrize(
    ("name", "answer", "seed"),
    [
        ("frozen-lake", "rate_from_global_randomness", 5),
        ("frozen-lake", "epsilon-falls-over-all-episodes", 18),
        ("frozen-lake", "line-aims-at-zero", 111),
        ("hard-exploration", "chance-in-place", 39),
        ("network-lab", "epsilon-decays-slowly", 2070942921),
        ("network-lab", "explores-only-neighbours", 47),
        ("network-lab", "variant_starts_at_zero", 101),
        ("network-lab", "first-ties-never-explore", 17),
    ],
)
def test_a_verdict_holds_under_an_awkward_seed(name, answer, seed):
    expected = BANKS[name].answers[answer]
    result = grade(name, BANKS[name].cells(answer), [expected.question], seed=seed)
    assert verdicts(result) == {expected.question: expected.expect or "passed"}
