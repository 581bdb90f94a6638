import os
import re
from contextlib import closing

import pytest

from rlgrade.grading import grader
from toy import write_toy


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI must not pass without having tested the guards and PyTorch. A name or reason says so."""
    report = yield
    is_needed = report.skipped and re.search(
        r"confine|torch'?[ :]", f"{report.nodeid} {report.longrepr}"
    )
    if is_needed and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI this must run. {report.longrepr}"
    return report


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "Toy_Lab")


@pytest.fixture(scope="session")
def shared_toy(tmp_path_factory):
    """For tests that change nothing in it, so that one warm checker serves them all."""
    return write_toy(tmp_path_factory.mktemp("shared") / "toy")


@pytest.fixture(scope="session")
def _template():
    with closing(grader.make_launcher(confine=True)) as launcher:
        yield launcher


@pytest.fixture
def warm_kernels(_template, monkeypatch):
    """Let every grader in this process fork its kernels from one template, which stays open."""
    monkeypatch.setattr(_template, "close", lambda: None)
    monkeypatch.setattr(grader, "make_launcher", lambda **_: _template)
