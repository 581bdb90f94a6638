import pytest

from browser import chromium, complaints
from rlgrade.reports.html import class_page, feedback_fragment
from rlgrade.reports.overview import Concern, Overview
from rlgrade.results import ONLY_ON_OTHER_INPUTS
from rlgrade.run import stamp
from sample_results import PICTURES, finding, full_of_markup, result, run_of, stored, unreadable


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        seen = complaints(page)
        page.on("request", lambda request: request.url.startswith("file:") or seen.append(request))
        yield page
        assert not seen


def test_the_overview_counts_each_student_once():
    twice = [finding(), finding(), finding(code="exception"), finding(code="not-greedy")]
    results = [result("a", findings=twice), result("b"), result("c", findings=[])]
    results += [unreadable("d"), result("e", findings=[], fault="Boom")]
    overview = Overview(run_of([*"abcdef"], absent=["g"], unlisted=["a"]), results)
    mistakes = [(mistake.example.code, mistake.students) for mistake in overview.mistakes]
    assert mistakes == [("biased-ties", ["a", "b"]), ("not-greedy", ["a"]), ("exception", ["a"])]
    assert overview.histogram == [0, 2, 0, 0, 0, 0, 1, 0, 0, 0]
    assert overview.averages == {"mean": 2, "median": 1}
    assert [item.share for item in overview.difficulty.values()] == [0.5, None]
    assert {group: [e.name for e in names] for group, names in overview.attention.items()} == {
        "Grader fault": ["e"],
        "Unreadable": ["d"],
        "Not graded yet": ["f"],
        "Awaiting marking": ["a", "b", "c", "e"],
        "Not on the roster": ["a"],
        "On the roster, with no submission": ["g"],
    }


def test_a_loss_on_varied_inputs_alone_is_brought_to_the_teacher():
    unsure = result("a")
    unsure.questions[0].notes = [ONLY_ON_OTHER_INPUTS]
    listed = Overview(run_of(["a", "b"]), [unsure, result("b")]).attention[Concern.UNSURE]
    assert [(entry.name, entry.detail) for entry in listed] == [("a", "choose")]


def test_a_result_that_an_interrupted_regrade_left_is_no_mark():
    overview = Overview(run_of(["a"], outdated={"a": stamp(result("a"))}), [result("a")])
    assert (overview.scores, list(overview.attention)) == ([], ["Not graded yet"])


def test_a_class_without_marks_has_no_average():
    assert "Median" not in class_page(run_of(["a"]), [unreadable("a")])


def test_markup_stays_text_and_odd_names_link_to_their_pages(page, tmp_path):
    student = "ada #1 100% é&'"
    stored(tmp_path, [full_of_markup(student), result("classmate")])
    page.goto((tmp_path / "index.html").as_uri())
    for last in (False, True):
        assert "<img src=x onerror=alert(1)>{{7*7}}[bold]\\x1b[2J" in page.inner_text("main")
        assert page.locator("img").count() == 0
        if not last:
            with page.expect_navigation():
                page.click("#students a")
    assert "Fix next" in page.inner_text("main")
    assert "classmate" not in page.content()


def test_search_and_sort_reach_rows_that_are_not_on_show(page, tmp_path):
    results = [unreadable("blank"), *(result(f"s{index}") for index in range(450))]
    results.append(result("Zoë", findings=[]))
    report = tmp_path / "index.html"
    report.write_text(class_page(run_of([r.student for r in results]), results), encoding="utf-8")
    page.goto(report.as_uri())
    names = page.locator("#students tbody a")
    assert page.inner_text("#shown") == "Showing 200 of 452"
    page.click("#more")
    assert names.count() == 400
    page.fill("#search", "zoe")
    assert names.all_inner_texts() == ["Zoë"]
    page.fill("#search", "s44 biased")
    assert names.count() == 11
    page.fill("#search", "")
    for first in ("s0", "Zoë"):
        page.get_by_role("button", name="Mark").click()
        assert names.first.inner_text() == first


def test_a_search_finds_a_mistake_by_its_words_and_outlasts_back(page, tmp_path):
    cut = finding(code="truncation-masked", message="The target forgets the next state.")
    stored(tmp_path, [result("ada"), result("bob", findings=[cut]), result("cy", findings=[cut])])
    page.goto((tmp_path / "index.html").as_uri())
    names = page.locator("#students tbody a")
    for words in ("time limit", "forgets", "choose truncation masked"):
        page.fill("#search", words)
        assert names.all_inner_texts() == ["bob", "cy"]
    page.get_by_role("button", name="Student").dblclick()
    with page.expect_navigation():
        names.first.click()
    page.go_back()
    assert names.all_inner_texts() == ["cy", "bob"]


def test_pages_fit_a_phone_and_follow_dark_mode(page, tmp_path):
    findings = [finding(picture=picture, call="f(" + "1" * 300 + ")") for picture in PICTURES]
    store = stored(tmp_path, [result(findings=findings)])
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in (store.feedback_path("ada"), tmp_path / "index.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        boxes = "[...document.querySelectorAll('pre, .scroll')]"
        assert page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 31)"


def test_a_fragment_styles_nothing_outside_itself(page):
    page.set_content(feedback_fragment(result()))
    rules = "[...document.styleSheets[0].cssRules].flatMap(r => r.style ? [r] : [...r.cssRules])"
    selectors = page.evaluate(f"{rules}.map(r => r.selectorText)")
    assert len(selectors) > 20
    for selector in selectors:
        assert selector.startswith(".rlgrade")
        assert "," not in selector.partition(":is(")[0] + selector.partition(")")[2]
