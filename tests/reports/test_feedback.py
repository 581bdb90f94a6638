import math
import re
from itertools import cycle

import msgspec
import pytest
from msgspec.structs import replace

from rlgrade.pictures import Band, Frequencies, Graph, Grid, Values
from rlgrade.reports.html import feedback_fragment, feedback_page
from rlgrade.reports.terminal import print_class, print_feedback
from rlgrade.reports.text import feedback_text
from rlgrade.results import Finding
from sample_results import PICTURES, finding, full_of_markup, result, run_of, unreadable

EVERY_FORM = pytest.mark.parametrize("render", [feedback_text, feedback_page, feedback_fragment])


def drawn(picture):
    page = feedback_page(result(findings=[finding(picture=picture)]))
    return "".join(re.findall(r"<figure>.*</figure>", page, re.DOTALL))


@EVERY_FORM
def test_the_mark_and_the_next_step_come_first(render):
    shown = render(result(notes=["Not checked: q_table."]))
    parts = [
        "1 / 6",
        "Fix next",
        "cell 2, line 4",
        "argmax(q)",
        "np.zeros(3)",
        "Hint",
        "Not checked",
    ]
    places = [shown.index(part) for part in parts]
    assert places == sorted(places)


@EVERY_FORM
def test_a_bare_finding_shows_no_empty_labels(render):
    shown = render(result(findings=[Finding("timeout", "It never ended.")]))
    assert "It never ended." in shown
    assert not re.search("Expected|You gave|Hint|Paste|Your code", shown)


@EVERY_FORM
def test_our_fault_is_no_zero_and_its_details_are_not_for_students(render):
    for broken in (result(fault="SECRET"), unreadable(problem="SECRET", status="grader-error")):
        shown = render(broken)
        assert "No mark yet" in shown
        assert "not your fault" in shown
        assert "SECRET" not in shown
    assert "It is a PDF." in render(unreadable())


def test_a_missing_answer_is_the_next_step_only_after_the_code():
    assert "Fix next, in choose" in feedback_text(result(text=""))
    assert "Fix next, in why" in feedback_text(result(text="", findings=[]))
    assert "Fix next" not in feedback_text(result(findings=[]))


def test_the_next_step_is_the_whole_finding_and_lost_marks_lead_the_page():
    wordy = [finding(message="It is 0.5 too low. See state 3.")]
    assert "Fix next, in choose: It is 0.5 too low. See state 3." in feedback_text(
        result(findings=wordy)
    )
    page = feedback_page(result(findings=[], text=""))
    assert page.index('id="q-why"') < page.index('id="q-choose"')


def test_code_in_a_message_is_set_as_code_and_still_escaped():
    page = feedback_page(result(findings=[finding(message="Use `a<b`.")]))
    assert "Use <code>a&lt;b</code>." in page


def test_the_terminal_shows_markup_and_escapes_as_text(capsys):
    marked_up = full_of_markup("[red]ada\x1b[2J\nbob")
    print_feedback(marked_up)
    print_class(run_of([marked_up.student]), [marked_up])
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "[bold]\\x1b[2J" in shown
    assert "[red]ada\\x1b[2J bob" in shown


def test_a_small_class_gets_rows_and_a_large_one_a_summary(capsys):
    print_class(run_of([], absent=["cy"]), [result("ada"), unreadable("bob")])
    shown = capsys.readouterr().out
    assert re.search(r"ada +1 / 6  choose: biased-ties\nbob +-  unreadable: It is a PDF", shown)
    assert "mean 1, median 1 of 6" in shown
    assert "No submission (1): cy" in shown
    print_class(run_of([]), [result(f"s{index}") for index in range(100)])
    shown = capsys.readouterr().out
    assert "100  choose: biased-ties" in shown
    assert len(shown.splitlines()) < 10


@pytest.mark.parametrize(
    ("picture", "said"),
    list(
        zip(
            PICTURES,
            [
                "action 0: 90%, expected 45%",
                "Row 0, column 0: 0.2 ↓, not optimal. Row 0, column 1: 0.5 →.",
                "laptop: 3, to mail (not optimal). web: 4, to files.",
                "Before 0.4. Textbook 0.62. Yours -0.05.",
                "It has 3 states and 2 actions.",
                "you have 130, and the band runs from 20 to 45",
            ],
            strict=True,
        )
    ),
)
def test_each_picture_is_also_told_in_words(picture, said):
    assert said in drawn(picture)


def test_a_walk_in_text_marks_the_first_difference_and_fits_a_phone():
    text = feedback_text(result("ada", findings=[finding(picture=PICTURES[4])]))
    lines = text[text.index("  Episode 1") : text.index("  > marks")].splitlines()
    assert lines[1].strip() == "(1) -0-> (2) -1-> (2) time limit"
    assert lines[-1].split() == [">", "2", "-1.25", "Q[2,1]", "0.625", "0", "-0.125"]
    assert "a test world, not the course's" in text and max(map(len, lines)) <= 46


def spoiled(value, numbers):
    if isinstance(value, list) and value and isinstance(value[0], msgspec.Struct):
        return [spoiled(item, numbers) for item in value]
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value)
        return replace(value, **{name: spoiled(part, numbers) for name, part in fields.items()})
    if isinstance(value, list) and not any(isinstance(item, str | list | tuple) for item in value):
        return [next(numbers) for _ in value[1:]]
    return next(numbers) if isinstance(value, float) else value


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize(
    "numbers",
    [[0.0], [1.0, math.nan], [1.0, None], [1.7e308, -1.7e308, math.inf], [5e-324, -(10**400)]],
)
def test_any_numbers_give_finite_coordinates(picture, numbers):
    figure = drawn(spoiled(picture, cycle(numbers)))
    assert "<svg" in figure
    geometry = re.findall(r' (?!aria-label)[\w-]+="([^"]*)"', figure)
    assert not re.search(r"nan|inf|None|e\+", " ".join(geometry))


def test_empty_and_outsized_pictures_stay_small():
    nothing, wild = Values([], []), Values([1.0], [[99, -1]])
    many = [float(index) for index in range(5000)]
    for picture in (
        Frequencies([], [], [], 0),
        Frequencies(list(map(str, many)), many, many, 1),
        Grid([], "", nothing, nothing),
        Grid(["SF", "G"], "←", wild, nothing),
        Grid(["F" * 99] * 99, "←", nothing, nothing),
        Graph(["a"], [(0, 0), (0, 7)], wild, wild),
        Band("x", "y", [], [], [], []),
        Band("x", "y", many, many, many, many),
    ):
        assert len(drawn(picture)) < 10_000


@EVERY_FORM
@pytest.mark.parametrize(
    ("score", "maximum", "shown"),
    [(0.9967, 1, "0.997 / 1"), (0.4999, 0.5, "0.4999 / 0.5"), (0.002, 1, "0.002 / 1")],
)
def test_rounding_never_shows_full_marks_or_none(render, score, maximum, shown):
    assert shown in render(replace(result(), score=score, max_score=maximum))
