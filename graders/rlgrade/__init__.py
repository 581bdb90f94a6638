"""Grade reinforcement-learning notebooks by behaviour.

These functions are what a student's notebook calls. Every command and every kernel loads this
file, so it imports nothing until one is called. During grading they do nothing.
"""


def install(assignment: str) -> None:
    """Say which assignment this notebook is, and install its kit if a new one lies beside it."""
    if not _grading():
        from rlgrade.selfcheck import live

        live.install(assignment)


def check(*questions: str, assignment: str | None = None) -> None:
    """Run the real checks of these questions, or of all, on the code as you last ran it."""
    if not _grading():
        import sys

        from rlgrade.selfcheck import live

        live.check(sys._getframe(1), questions, assignment)


def repeat(code: str, *names: str) -> object:
    """Run a finding's code on a copy of the notebook, for a few seconds at most."""
    if _grading():
        return None
    import sys

    from rlgrade.selfcheck import repeating

    return repeating.repeat(sys._getframe(1), code, names)


def edited(*names: str, **given: object) -> object:
    """Return a copy of the notebook's `names`, as if the lines that set `given` were edited."""
    import sys

    if _grading():
        return sys.modules["__main__"]
    from rlgrade.selfcheck import editing

    return editing.edited(sys._getframe(1), names, given)


def _grading() -> bool:
    import os

    return "RLGRADE_GRADING" in os.environ
