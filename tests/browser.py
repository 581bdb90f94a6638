"""A real Chromium, for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@contextmanager
def chromium():
    """Yield a Playwright browser, or skip the test where there is none."""
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip(f"no Chromium on PATH (looked for {', '.join(NAMES)})")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
        try:
            yield browser
        finally:
            browser.close()


def complaints(page):
    """Return a list that collects the page's script errors, policy violations and dialogs."""
    seen = []
    page.on("pageerror", lambda error: seen.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and seen.append(line.text))
    page.on("dialog", lambda dialog: (seen.append(dialog.type), dialog.accept()))
    return seen
