"""A plan is tried by the runs that students are given, with fixed seeds: no verdict is luck."""

from functools import lru_cache
from pathlib import Path
from runpy import run_path

import numpy as np

from rlgrade.checks import Mismatch, as_array, check_number, question

MAX_EPISODES = 20_000
SEEDS, NEEDED, GOOD = 5, 4, 0.5

lake_run = run_path(str(Path(__file__).parent / "files" / "lake_runs.py"))["lake_run"]


@lru_cache(maxsize=64)
def tried(seed, epsilons):
    rates = np.frombuffer(epsilons).tolist()
    run = lake_run(seed, rates.__getitem__, len(rates))
    return run.success, run.steps


def schedule_values(nb, episodes):
    return np.array([nb.plan_epsilon(episode) for episode in range(episodes)], float)


def read_plan(student, cap):
    """Return each episode's epsilon, as bytes."""
    budget = float(as_array(student.value("plan_episodes"), (), "`plan_episodes`"))
    if not (1 <= budget <= cap and budget.is_integer()):
        message = f"`plan_episodes` should be a whole number from 1 to {MAX_EPISODES:,}."
        raise Mismatch("wrong-value", message, actual=budget)
    if student.evaluate(["callable(nb.plan_epsilon)"]) != [True]:
        raise Mismatch(
            "wrong-shape",
            "`plan_epsilon` should be a function of the episode's index.",
            hint="A constant schedule is a function too: `lambda episode: ...`.",
        )
    rates = as_array(student.call(schedule_values, int(budget)), (int(budget),), "The epsilons")
    return rates.tobytes()


def require_probabilities(rates):
    for episode in np.flatnonzero(~(np.abs(rates - 0.5) <= 0.5 + 1e-6))[:1]:
        raise Mismatch(
            "wrong-exploration-rate",
            "The schedule gives a value that is no probability.",
            call=f"plan_epsilon({episode})",
            expected="from 0 to 1",
            actual=rates[episode],
        )


@question("lake_plan")
def test_plan_works(student):
    """Within the budget, the plan reaches a success of 0.5 with at least four of five seeds."""
    epsilons, failed = read_plan(student, MAX_EPISODES), {}
    require_probabilities(np.frombuffer(epsilons))
    for seed in range(SEEDS):
        success, _ = tried(seed, epsilons)
        if success < GOOD:
            failed[seed] = round(success, 4)
        if len(failed) > SEEDS - NEEDED:
            raise Mismatch(
                "far-from-optimal",
                f"The final greedy policy falls short with the seeds {list(failed)}.",
                hint="Does the agent meet enough successes, and keep trying other actions?",
                call=f"[lake_run(s, plan_epsilon, plan_episodes).success for s in {list(failed)}]",
                expected=f"at least {GOOD}",
                actual=list(failed.values()),
            )
        if seed + 1 - len(failed) == NEEDED:
            return


@question("plan_cost")
def test_plan_cost(student):
    """The cost is that of your own plan, whether or not it works."""
    _, steps = tried(0, read_plan(student, 5 * MAX_EPISODES))
    check_number(student, "plan_cost", steps, tolerance=0.02 * steps)
