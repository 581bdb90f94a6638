"""Self-contained web pages."""

from collections.abc import Iterable
from functools import cache
from html import escape
from pathlib import Path

from rlgrade.reports.text import feedback_text
from rlgrade.results import Result, Run

DOCTYPE = "<!doctype html>"


def feedback_page(result: Result) -> str:
    return f'{DOCTYPE}<meta charset="utf-8">{feedback_fragment(result)}'


def feedback_fragment(result: Result) -> str:
    return f"<pre>{escape(feedback_text(result))}</pre>"


def class_page(run: Run, results: Iterable[Result], late_policy: bool = False) -> str:
    return f'{DOCTYPE}<meta charset="utf-8">{"".join(map(feedback_fragment, results))}'


@cache
def edition() -> bytes:
    """Identify this package's code and templates, so that an upgrade renews stored pages."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.glob("templates/*")])
    return b"".join(path.read_bytes() for path in paths)
