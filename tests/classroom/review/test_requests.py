import html
import re
import socket
import threading

import pytest

from rlgrade.classroom.review import app as review_app
from rlgrade.classroom.review import publisher
from rlgrade.classroom.review.answers import handle
from rlgrade.classroom.store import Store, claims
from rlgrade.classroom.store.policy import Policy
from rlgrade.cli import main
from sample_results import change, finding, result, stored


@pytest.fixture
def store(tmp_path):
    return stored(tmp_path, [result("ada"), result("bob"), result("cy", text="")])


@pytest.fixture
def client(store):
    return review_app.create_app(store, "secret").test_client()


def body(store, student="ada", **fields):
    version = change(store, student, "why", 1).version
    usual = {"question": "why", "score": 1, "comment": "", "version": version}
    return [{"student": handle(student), **usual, **fields}]


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("?token=wrong", {}),
        ("?token=sécret", {}),
        ("?token=secret", {"Origin": "http://other.test"}),
        ("?token=secret", {"Origin": "http://localhost:1"}),
        ("?token=secret", {"Origin": "null"}),
        ("?token=secret", {"Host": "localhost.other.test"}),
    ],
)
def test_strangers_can_neither_read_nor_mark(client, store, query, headers):
    assert client.get(f"/{query}", headers=headers).status_code == 403
    assert client.post(f"/marks{query}", json=body(store), headers=headers).status_code == 403
    assert not store.marks("ada").history


def test_pages_allow_only_their_own_script(client):
    policy = client.get("/?token=secret").headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "fields", [{"score": 3}, {"score": -1}, {"score": "1"}, {"score": 10**400}, {"question": "x"}]
)
def test_a_bad_mark_is_refused(client, store, fields):
    assert client.post("/marks?token=secret", json=body(store, **fields)).status_code == 400
    assert not store.marks("ada").history


def test_a_mark_is_safe_when_the_gradebook_cannot_be_written(client, store):
    (store.folder / "grades.csv").unlink()
    (store.folder / "grades.csv").mkdir()
    reply = client.post("/marks?token=secret", json=body(store)).json
    assert "out of date" in reply["warning"]
    assert store.result("ada").score == 2


@pytest.mark.parametrize(
    "path", ["/student/x", "/question/x", "/mistake/choose", "/assets/x", "/images/run.json"]
)
def test_unknown_addresses(client, path):
    assert client.get(f"{path}?token=secret").status_code == 404


def move(client, tab, **fields):
    """Return the handle of the answer that the tab is given, and the page's text."""
    page = client.post("/move/why?token=secret", json={"tab": tab, "by": tab, **fields}).json[
        "html"
    ]
    return "".join(re.findall(r'data-student="(\w+)"', page)), html.unescape(page)


def test_markers_on_two_servers_are_never_handed_the_same_answer(client, store, monkeypatch):
    other = review_app.create_app(Store(store.folder), "secret").test_client()
    first, second = move(client, "Tam")[0], move(other, "Uma")[0]
    assert {first, second} == {handle("ada"), handle("bob")}
    third, page = move(other, "Vic")
    assert not third
    assert "open with other markers" in page
    assert "Tam</bdi> has this answer open" in move(other, "Uma", at=first, to="here")[1]
    assert move(other, "Vic")[0] == second
    monkeypatch.setattr(claims, "SECONDS", -1)
    assert move(client, "Wes", at=second)[0] == first


def test_excused_students_do_not_wait(client, store):
    store.save_policy(Policy(excused=["ada"]))
    store.refresh()
    assert "1 to mark" in client.get("/?token=secret").text
    assert move(client, "Tam")[0] == handle("bob")
    store.mark([change(store, "bob", "why", 1)])
    assert "Every answer to this question is marked" in move(client, "Tam")[1]
    assert "Still to be marked" not in store.feedback_path("ada").read_text(encoding="utf-8")


def test_a_changed_answer_asks_to_be_confirmed(client, store):
    store.mark([change(store, "ada", "why", 1), change(store, "bob", "why", 1)])
    store.save(result("ada", text="Another answer."))
    assert "Since this was marked, the answer changed." in move(client, "Tam")[1]


def test_blanks_and_unlike_errors_are_groups_apart(client, store):
    messages = {"ada": "`choose` is not written yet.", "bob": "`choose` raised KeyError: 3."}
    for student, message in messages.items():
        store.save(result(student, findings=[finding(code="exception", message=message)]))
    for code, student in (("not-written", "ada"), ("exception: KeyError: #", "bob")):
        assert f"choose: {code}" in client.get("/?token=secret").text
        page = client.get("/mistake/choose", query_string={"token": "secret", "code": code}).text
        assert re.findall(r'data-student="(\w+)"', page) == [handle(student)]


def test_a_large_class_is_published_soon_after_a_save(client, store, monkeypatch):
    monkeypatch.setattr(publisher, "SMALL_CLASS", 0)
    monkeypatch.setattr(publisher, "DELAY", 0)
    client.post("/marks?token=secret", json=body(store))
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    assert "ada,,graded,2," in (store.folder / "grades.csv").read_text(encoding="utf-8")


def test_wrong_calls(store, tmp_path, capsys):
    assert main(["review", str(tmp_path / "nothing")]) == 2
    assert "holds no results" in capsys.readouterr().err
    assert Store(tmp_path / "nothing").folder.exists() is False
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["review", str(store.folder), "--port", port]) == 2
    assert f"port {port}" in capsys.readouterr().err
