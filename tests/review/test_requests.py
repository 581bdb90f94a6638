import html
import re
import socket

import pytest

from rlgrade.cli import main
from rlgrade.review import app as review_app
from rlgrade.review.answers import handle
from rlgrade.store import Store
from sample_results import change, result, stored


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


@pytest.mark.parametrize("path", ["/student/x", "/question/x", "/mistake/choose", "/assets/x"])
def test_unknown_addresses(client, path):
    assert client.get(f"{path}?token=secret").status_code == 404


def test_a_long_list_opens_where_marking_is_left_to_do(client, store, monkeypatch):
    monkeypatch.setattr(review_app, "PAGE_SIZE", 1)
    for waiting, other in (("ada", "bob"), ("bob", "ada")):
        store.mark([change(store, waiting, "why", None), change(store, other, "why", 1)])
        page = client.get("/question/why?token=secret").text
        assert re.findall(r'data-student="(\w+)"', page) == [handle(waiting)]


def test_a_changed_answer_asks_to_be_confirmed(client, store):
    store.mark([change(store, "ada", "why", 1)])
    store.save(result("ada", text="Another answer."))
    page = html.unescape(client.get("/question/why?token=secret").text)
    assert page.count("This answer changed after you marked it") == 1


def test_wrong_calls(store, tmp_path, capsys):
    assert main(["review", str(tmp_path / "nothing")]) == 2
    assert "holds no results" in capsys.readouterr().err
    assert Store(tmp_path / "nothing").folder.exists() is False
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["review", str(store.folder), "--port", port]) == 2
    assert f"port {port}" in capsys.readouterr().err
