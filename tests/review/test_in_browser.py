"""The real command, driven in Chromium."""

import csv
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from browser import chromium, complaints
from rlgrade.submission import Cell
from sample_results import MARKUP, change, finding, full_of_markup, result, stored, unreadable


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        seen = complaints(page)
        yield page
        assert not seen


@contextmanager
def review(store):
    command = [sys.executable, "-m", "rlgrade", "review", str(store.folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def press(page, keys):
    for key in keys:
        page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))


def saved(page, count):
    page.get_by_text("Your mark is saved").nth(count - 1).wait_for()


def column(store, name):
    with (store.folder / "grades.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row[name] for row in csv.DictReader(file)}


def test_marks_by_keyboard_and_overrides_outlast_the_server(page, tmp_path):
    names = ["adaeze", "bogdan", "chiara", "dmitri"]
    texts = {f"Reason {index}.": name for index, name in enumerate(names)}
    store = stored(tmp_path, [result(name, text=text) for text, name in texts.items()])
    with review(store) as address:
        page.goto(address)
        follow(page, "why")
        assert not any(name in page.content() for name in names)
        assert "One point per reason." in page.inner_text("aside")
        order = [texts[text] for text in page.locator(".answer > .words").all_inner_texts()]
        # Full marks; a comment; that comment again; then a mark that is saved just by leaving it.
        press(page, "2\n0,5\tToo vague.\na\n1k")
        saved(page, 4)
        assert page.inner_text("#waiting") == "0"
        with page.expect_navigation():
            page.keyboard.press("n")
        assert order[0] in page.inner_text(".answer h2")
        page.goto(address)
        follow(page, "adaeze")
        page.locator("[name=score]").first.focus()
        press(page, "3\tTies were not covered yet.\n")
        saved(page, 2)
    assert column(store, "why") == dict(zip(order, ["2", "0.5", "0.5", "1"], strict=True))
    assert column(store, "choose")["adaeze"] == "3"
    assert "Too vague." in store.feedback_path(order[2]).read_text(encoding="utf-8")
    with review(store) as address:
        page.goto(address)
        follow(page, "adaeze")
        assert page.input_value("[name=comment] >> nth=0") == "Ties were not covered yet."
        assert "The grader gave 1" in page.inner_text(".state")
        page.get_by_role("button", name="Withdraw").first.click()
        page.get_by_text("History (2)").wait_for()
        assert column(store, "choose")["adaeze"] == "1"
        page.goto(address)
        follow(page, "why")
        scores = [box.input_value() for box in page.locator("[name=score]").all()]
        assert scores == ["2", "0.5", "0.5", "1"]


def test_two_tabs_a_shared_finding_and_work_that_never_ran(page, tmp_path):
    other = [finding(code="not-greedy")]
    results = [result("ada"), result("bob"), result("cy"), result("di", findings=other)]
    store = stored(tmp_path, [*results, unreadable("ed")])
    store.mark([change(store, "cy", "choose", 2)])
    with review(store) as address:
        page.goto(address)
        follow(page, "ada")
        second = page.context.new_page()
        second.goto(address)
        follow(second, "choose: biased-ties")
        second.fill("[name=score]", "2.5")
        second.fill("[name=comment]", "The handout was unclear.")
        second.get_by_role("button", name="Add to").click()
        saved(second, 3)
        expected = {"ada": "3.5", "bob": "3.5", "cy": "2", "di": "1", "ed": ""}
        assert column(store, "choose") == expected

        page.locator("[name=score]").first.focus()
        press(page, "0\tFrom the old tab.\n")
        page.locator("#trouble", has_text="another tab").wait_for()
        assert store.result("ada").questions[0].score == 3.5

        second.check("#all")
        second.get_by_role("button", name="Withdraw overrides").click()
        second.get_by_text("History (2)").nth(2).wait_for()
        assert [each.score for each in store.results()] == [1, 1, 1, 1, None]

        second.goto(address)
        second.locator("#students").get_by_role("link", name="ed").click()
        second.wait_for_url("**/student/*")
        second.locator("[name=score]").first.focus()
        press(second, "4\tRead from the PDF.\nj1\n")
        saved(second, 2)
        assert "5 / 6" in second.inner_text("#total")
        assert column(store, "score")["ed"] == "5"


def test_nothing_from_a_notebook_runs(page, tmp_path):
    cells = [Cell("markdown", MARKUP), Cell("code", MARKUP)]
    store = stored(tmp_path, [full_of_markup("ada")], cells)
    with review(store) as address:
        for link in (None, "a[href*=question]", "a[href*=mistake]", "#students a"):
            page.goto(address)
            if link:
                with page.expect_navigation():
                    page.click(link)
            if link and "question" in link:
                press(page, "1\t<img src=x>\n")
                saved(page, 1)
            assert "<img src=x onerror=alert(1)>{{7*7}}" in page.inner_text("main")
            assert page.locator("img").count() == 0
