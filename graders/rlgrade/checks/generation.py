"""Hypothesis, made to depend on the seed alone. Its one private override is here."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

MAX_SHRINK_TRIES = 80

# Hypothesis also draws on literals in whichever local modules happen to be imported.
_no_constants = vars(providers)["Constants"]()
vars(providers)["_get_local_constants"] = lambda: _no_constants

SETTINGS = settings(
    database=None,
    deadline=None,
    derandomize=False,
    print_blob=False,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
)
# For an author's own `@given` tests.
settings.register_profile("rlgrade", settings(SETTINGS, derandomize=True, max_examples=50))


class _Enough(KeyboardInterrupt):
    """The one kind of exception that ends a Hypothesis run at once."""


def _explore(
    strategy: SearchStrategy[Any], count: int, start: int, test: Callable[[Any], None]
) -> None:
    @seed(start)
    @settings(SETTINGS, max_examples=count)
    @given(strategy)
    def run(example: Any) -> None:
        test(example)

    run()


def generate(strategy: SearchStrategy[Any], count: int, start: int) -> list[Any]:
    examples: list[Any] = []
    _explore(strategy, count, start, examples.append)
    return examples


def shrink(
    strategy: SearchStrategy[Any], count: int, start: int, fails: Callable[[Any], bool]
) -> None:
    """Generate the same examples again, then call `fails` on ever simpler ones."""
    tries, problem = 0, None

    def test(example: Any) -> None:
        nonlocal tries, problem
        if (tries := tries + 1) > count + MAX_SHRINK_TRIES:
            raise _Enough
        try:
            failed = fails(example)
        except Exception as error:
            problem = error
            raise _Enough from None
        assert not failed

    with suppress(_Enough, Exception):
        _explore(strategy, count, start, test)
    if problem:
        raise problem
