import pytest

from graded import grade, verdicts
from rlgrade.checks.mismatch import HINTS
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import bundled

BANKS = {assignment.name: Bank(assignment) for assignment in bundled()}
SHARE_A_TABLE_WITH_THE_LAB = {"one-table-for-every-run", "table-carried-over"}


def is_function(bank, id):
    return any(map(bank.master.definitions, bank.assignment.names(id)))


def quick_answers(bank):
    """An experiment's answers train, so only its first wrong one is here. `make verify` has all."""
    tried, verdicts_met = set(), set()
    for name, answer in bank.answers.items():
        # PyTorch is slow too: one wrong answer for each code, and one right one for each question.
        verdict = answer.expect or answer.question
        if bank.assignment.settings.requires and verdict in verdicts_met:
            continue
        verdicts_met.add(verdict)
        is_first_wrong = answer.expect and answer.question not in tried
        if answer.expect:
            tried.add(answer.question)
        is_wanted = is_first_wrong or is_function(bank, answer.question)
        if is_wanted and name not in SHARE_A_TABLE_WITH_THE_LAB:
            yield name


ANSWERS = [
    pytest.param(name, answer, marks=pytest.mark.xdist_group(name))  # one warm grader for each
    for name, bank in BANKS.items()
    for answer in quick_answers(bank)
]


@pytest.mark.parametrize("name", BANKS)
def test_the_solution_earns_every_automatic_mark(name):
    assignment = BANKS[name].assignment
    result = grade(name, Master(assignment).solved)
    questions = assignment.questions.items()
    assert verdicts(result) == {id: "manual" if q.written else "passed" for id, q in questions}
    assert result.notes == []


@pytest.mark.parametrize("name", BANKS)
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
