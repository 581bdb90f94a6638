import pytest
from msgspec.structs import replace

from rlgrade.checks.mismatch import HINTS
from rlgrade.reports.html import class_page
from rlgrade.reports.lessons import NO_IDEA, idea
from rlgrade.reports.overview import Overview
from rlgrade.results import Excerpt
from sample_results import finding, result, run_of


def overview(*results):
    return Overview(run_of([one.student for one in results]), results)


def test_every_standard_code_has_a_way_to_teach_it():
    assert [code for code in HINTS if code not in NO_IDEA and not idea(code)[1]] == []


def test_an_idea_counts_each_student_once_over_all_questions():
    twice, cut = result("a"), finding(code="truncation-masked")
    twice.questions.append(replace(twice.questions[0], id="learn"))
    crashed = [result(name, findings=[finding(code="exception")]) for name in "xyz"]
    found = overview(result("c", findings=[cut]), twice, result("b"), *crashed).lessons.commonest()
    assert [(one.example.code, len(one.students), [*one.questions]) for one in found] == [
        ("biased-ties", 2, ["choose", "learn"]),
        ("truncation-masked", 1, ["choose"]),
    ]


def test_the_top_answer_has_a_count_a_picture_and_no_name():
    signed = finding(excerpts=[Excerpt("cell 2", 1, "def choose(q):  # by Lovelace")])
    results = [result("ada.lovelace", findings=[signed]), result("grace", findings=[])]
    page = class_page(run_of(["ada.lovelace", "grace"]), results)
    top = page[page.index("<main") : page.index("Spread of marks")]
    assert "1 of 2 students" in top and "<figure>" in top
    assert "lovelace" not in top.lower()
    assert ">Theirs<" in top and "Yours" not in page


@pytest.mark.parametrize(
    ("expected", "actual", "pairs"),
    [
        ("3.0", "-1e-3", [(3, -0.001)]),
        ("array([1., 2.])", "[1, 5]", [(1, 1), (2, 5)]),
        ("about 3 times in 9", "4, 5", []),
        ("[1, 2]", "[nan, 2]", []),
    ],
)
def test_plain_numbers_are_drawn_side_by_side(expected, actual, pairs):
    mistake = finding(picture=None, expected=expected, actual=actual)
    results = [result(findings=[mistake])]
    assert overview(*results).lessons.commonest()[0].compared == pairs
    assert ("beside the given" in class_page(run_of(["ada"]), results)) == bool(pairs)


def test_only_like_exceptions_are_one_mistake():
    errors = {
        "a": "IndexError: index 4 is out of bounds for axis 0 with size 4",
        "b": "IndexError: index 16 is out of bounds for axis 0 with size 16",
        "c": "NameError: name 'alpha' is not defined",
        "d": "NameError: name 'math' is not defined",
    }
    results = [
        result(name, findings=[finding(code="exception", message=f"Your code raised {error}.")])
        for name, error in errors.items()
    ]
    assert [m.students for m in overview(*results).mistakes] == [["a", "b"], ["c"], ["d"]]


def test_a_question_has_no_mean_while_answers_await_marking():
    written = overview(result("a"), result("b", text="")).difficulty["why"]
    assert (written.share, written.waiting) == (None, 1)
