"""Self-contained web pages: a student's feedback, and the class report."""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from rlgrade.reports import wording
from rlgrade.results import Result
from rlgrade.run import ClassRun

if TYPE_CHECKING:
    from jinja2 import Environment

DOCTYPE = "<!doctype html>"
TEMPLATES = Path(__file__).parent / "templates"


def feedback_page(result: Result) -> str:
    return environment().get_template("feedback_page.html").render(result=result)


def feedback_fragment(result: Result) -> str:
    """Return the feedback for a notebook's output cell. It takes on the notebook's theme."""
    return environment().get_template("feedback_fragment.html").render(result=result)


def class_page(run: ClassRun, results: Iterable[Result], late_policy: bool = False) -> str:
    from rlgrade.reports.overview import Overview

    overview, script = Overview(run, results, late_policy), asset("class.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    page = environment().get_template("class.html")
    return page.render(run=run, overview=overview, script=script, script_hash=digest)


@cache
def edition() -> bytes:
    """Identify this package's code and templates, so that an upgrade renews stored pages."""
    paths = sorted([*TEMPLATES.parent.glob("*.*"), *TEMPLATES.iterdir()])
    return sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).digest()


@cache
def asset(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


@cache
def environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup, escape

    from rlgrade.reports import drawing

    def prose(text: str) -> Markup:
        escaped = str(escape(wording.visible(text)))
        return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escaped))

    env = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        finalize=_shown,
    )
    env.globals.update(wording=wording, draw=drawing.draw, compare=drawing.compared, asset=asset)
    env.filters.update(
        prose=prose,
        points=wording.points,
        figure=drawing.figure,
        feedback_link=lambda student: f"feedback/{quote(student, safe='')}.html",
    )
    return env


def _shown(value: object) -> object:
    if isinstance(value, float):
        return wording.points(value)
    return wording.visible(value) if type(value) is str else value
