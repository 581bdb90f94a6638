"""Functions of a world: the chance of a random success, the wait for one, and coverage."""

from itertools import zip_longest

import gymnasium as gym
import numpy as np
from hypothesis import strategies as st

from rlgrade.checks import (
    Budget,
    Cases,
    Claim,
    Function,
    Mismatch,
    Mistake,
    as_array,
    close,
    holds,
    question,
    remembered,
)
from rlgrade.checks.chance import frequency_mismatch, judge_frequencies
from rlgrade.checks.tabular import absorbing, random_tables, rewritten, table, table_mistakes
from rlreference.exploration import coverage
from rlreference.mdp import MDP
from rlreference.planning import action_values, evaluate_within
from rlreference.policies import uniform_policy

UNMASKED = "missing-terminal-mask"


def end(state=0, chance=1.0, reward=0.0):
    return [(chance, state, reward, True)]


def go(state, chance):
    return [(chance, state, 0.0, False)]


def win(chance=1.0, goal=0):
    return end(goal, chance, 1.0)


def won_at_endings(P):
    return absorbing(rewritten(P, lambda rows: [(p, s, float(e), e) for p, s, _, e in rows]))


WINNABLE = [
    (table([win(), 0]), 1),
    (table([win(), 0]), 3),
    (table([win(0.25) + go(0, 0.75)]), 2),
    (table([go(0, 0.25) * 2 + win(0.5)]), 3),
    # A sweep in place would carry a success too far, whichever way it runs.
    (table([1], [2], [win()]), 2),
    (table([2], [win()], [1]), 2),
    (table([2], [win()], [1]), 3),
    # The start's chance stands still for two sweeps, and then grows.
    (table([win(0.5) + go(1, 0.5)], [2], [3], [win()]), 4),
    (table([win(1 / 128) + go(0, 127 / 128), 0, 0, 0, 0]), 150),
]
CHANCES = Cases(
    st.tuples(random_tables(st.just(0.0)).map(won_at_endings), st.integers(1, 6)),
    [(absorbing(P), steps) for P, steps in WINNABLE],
    count=12,
)
FAILURES = [
    (table([win(goal=1), end(0)], [end(1)] * 2), 2),
    (table([end(1, 0.25) + go(1, 0.75)], [win(goal=2)], [end(2)]), 2),
    (table([win(goal=2), end(1, 0.5) + go(0, 0.5)], [end(1)] * 2, [end(2)] * 2), 4),
    (table([win(0.25, goal=1) + end(2, 0.75)], [end(1)], [end(2)]), 2),  # the goal is not last
]


@remembered
def chance(P, max_steps):
    mdp = MDP.from_table(P, checked=False)
    return evaluate_within(mdp, uniform_policy(mdp), max_steps)[0]


@remembered
def wrongly_swept(P, max_steps, in_place):
    """Sweep in place, or else with the best action in place of a random one."""
    mdp, V = MDP.from_table(P), np.zeros(len(P))
    for _, s in np.ndindex(max_steps, len(P) if in_place else 1):
        Q = action_values(mdp, V, 1.0)
        V = np.where(np.arange(len(P)) == s, Q.mean(axis=1), V) if in_place else Q.max(axis=1)
    return V[0]


def slowed(fit, P, max_steps):
    """Most steps now stay where they are, so that the last of many still matters."""
    pace, P = max_steps / fit(max_steps), rewritten(P, list)
    for s, a in np.ndindex(len(P) - 1 if pace < 1 else 0, len(P[0])):
        P[s][a] = [(p * pace, *rest) for p, *rest in P[s][a]] + go(s, 1 - pace)
    return P, fit(max_steps)


SUCCESS_PROBABILITY = Function(
    "success_probability",
    chance,
    [
        Mistake(
            "wrong-value",
            "A sweep reads values that it has just changed, not those of the sweep before.",
            lambda *c: wrongly_swept(*c, True),
        ),
        Mistake("wrong-value", "It takes the best action.", lambda *c: wrongly_swept(*c, False)),
        Mistake("wrong-value", "It allows one step too many.", lambda P, n: chance(P, n + 1)),
        Mistake("wrong-value", "It allows one step too few.", lambda P, n: chance(P, n - 1)),
        Mistake("hard-coded", "The limit is always 100 steps.", lambda P, n: chance(P, 100)),
        *table_mistakes(chance, "ignores-probabilities", "duplicate-successors", UNMASKED),
    ],
    budget=Budget("steps", 100),
    resized=slowed,
    chances=Claim("The result is the chance of a success within `max_steps`.", CHANCES, 3),
    endings=Claim(
        "An ending stops the episode, whatever state it names.", Cases(examples=FAILURES)
    ),
)


def play_script(nb, seed, actions, script, failures=0):
    """After so many one-step failures, each episode stops as (length, reward, *flags) says."""
    script = [(1, 0.0, True, False)] * failures + script
    taken, seeds = [], []

    class Overrun(BaseException):
        pass

    class Scripted(gym.Env):
        observation_space = gym.spaces.Discrete(9)
        action_space = gym.spaces.Discrete(actions)
        spec = gym.envs.registration.EnvSpec("Scripted-v0", max_episode_steps=script[0][0] + 500)
        fresh, pending = True, None

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.fresh, self.pending = True, self.pending if seed is None else seed
            return 0, {}

        def step(self, action):
            if self.fresh:
                taken.append([])
                seeds.append(self.pending)
                self.fresh, self.pending = False, None
            taken[-1].append(action)
            if len(taken) > len(script) or len(taken[-1]) > script[len(taken) - 1][0]:
                raise Overrun
            length, reward, terminated, truncated = script[len(taken) - 1]
            if len(taken[-1]) < length:
                return 1 + len(taken[-1]) % 7, 0.0, False, False, {}
            return 8 if reward else 5, reward, terminated, truncated, {}

    try:
        result = nb.first_success(seed, Scripted())
    except Overrun:
        result = "stopped"
    return {"result": result, "actions": taken[failures:], "seeds": seeds[failures:]}


HOLE, LIMIT, GOAL = (2, 0.0, True, False), (4, 0.0, False, True), (3, 1.0, True, False)
SCRIPTS = Cases(
    examples=[
        (7, 4, [GOAL]),
        (7, 4, [HOLE, HOLE, GOAL]),
        (7, 4, [LIMIT, HOLE, LIMIT, GOAL]),
        (7, 4, [HOLE, (4, 1.0, True, True)]),
        (7, 4, [(1, 0.0, True, False), (150, 1.0, True, False)]),
        (7, 4, [GOAL], 5000),  # one seed in 6,000 waits longer on the lake
    ]
)


def judge_script(played, seed, actions, script, failures=0):
    lengths, first = [len(episode) for episode in played["actions"]], failures + len(script)
    counted = {"expected": first, "actual": played["result"]}
    if failures and not close(played["result"], first):
        raise Mismatch("hard-coded", f"It gives up before episode {first}.", **counted)
    for number, (length, (due, _, ended, _)) in enumerate(zip(lengths, script, strict=False), 1):
        if length > due:
            code, how = ("wrong-value", "ended") if ended else ("ignores-truncation", "was cut")
            raise Mismatch(code, f"Episode {number} {how} at step {due}. Your loop went on.")
        if length < due:
            code = "hard-coded" if length >= 20 else "wrong-value"
            raise Mismatch(code, f"Episode {number} was abandoned after {length} steps.")
    if not lengths:
        raise Mismatch("hard-coded", "It never took a step in the `env` that it was given.")
    if len(lengths) != len(script) or not close(played["result"], first):
        message = (
            "It does not return the number of the first episode that succeeds. Counting from 1, "
            f"that is {first} in this test, and it played {len(lengths)}."
        )
        raise Mismatch("wrong-value", message, **counted)
    if len(seeds := played["seeds"]) > 2 and seeds[0] is not None and len(set(seeds)) == 1:
        message = "Every episode resets the environment with the same seed, and has the same luck."
        raise Mismatch("wrong-value", message, hint="How often does an environment need a seed?")


@question("first_success", weight=2)
def test_counting(student):
    """It plays whole episodes, and returns the number of the first that succeeds."""
    holds(student, play_script, SCRIPTS, judge_script)


def check_random_actions(student, size):
    script, law = [(8, 0.0, True, False)] * 50 + [GOAL], [1 / size] * size

    def draw(turn):
        episodes = student.call(play_script, student.seed(f"{turn} {size}"), size, script)[
            "actions"
        ]
        # The later episodes are read across, so that neighbours show repeats between episodes.
        rows = [*episodes[:25], *zip_longest(*episodes[25:], fillvalue=None)]
        actions = as_array([a for row in rows for a in row if a is not None], (None,))
        if not set(actions) <= set(range(size)):
            message = f"It took an action that a world with {size} actions does not have."
            raise Mismatch("hard-coded" if size == 2 else "wrong-value", message)
        return actions.astype(int).tolist()

    def report(seen):
        message = f"In a world with {size} actions, the draws are not uniform and independent."
        call = student.pasteable(play_script, f"7, {size}, [{script[0]}] * 50 + [{GOAL}]")
        return frequency_mismatch("uneven-exploration", message, seen, law, call)

    judge_frequencies(draw, law, report)


@question("first_success")
def test_random_actions(student):
    """Each action is a fresh uniform draw among all that the world has."""
    for size in (4, 2, 6):
        check_random_actions(student, size)


def with_visits(P):
    counts = st.lists(st.integers(0, 3), min_size=len(P[0]), max_size=len(P[0]))
    return st.tuples(st.just(P), st.lists(counts, min_size=len(P), max_size=len(P)).map(np.array))


ALL_LIVE = [
    (table([0, 0]), np.array([[3, 0]])),
    (table([1, 0, 0], [1, 0, 1]), np.array([[1.0, 0, 0], [0, 5, 2]])),
    (table([1], [0]), np.zeros((2, 1))),
    # Each state is found only after one with a higher number.
    (table([3], [1], [1], [2]), np.array([[1], [0], [0], [0]])),
    (table([go(0, 0.75) + go(1, 0.25)], [1]), np.array([[1], [0]])),
    (table(*([0, min(s + 1, 24)] for s in range(25))), np.eye(25, 2)),
]
SOME_LIVE = Cases(
    random_tables(st.just(0.0), 5).flatmap(with_visits),
    [
        (table([0, end(1)], [end(1)] * 2), np.array([[1, 0], [0, 0]])),
        (table([0, 0], [0, 2], [1, 1]), np.array([[1, 0], [4, 4], [0, 0]])),
        (table([0, end(1)], [0, 2], [2, 2]), np.array([[1, 1], [0, 0], [0, 0]])),
        (table([go(0, 1.0) + go(1, 0.0)], [0]), np.array([[1], [0]])),
        (table([end(1), 1], [end(0), end(1)]), np.array([[1, 1], [1, 0]])),
        (table([1, end(1)], [0, 0]), np.array([[1, 1], [0, 0]])),
        (table([go(1, 0.5) + end(1, 0.5)], [0]), np.array([[1], [0]])),
        (table([end(0, 0.5) + go(1, 0.5)], [0]), np.array([[1], [0]])),
    ],
    count=15,
)


@remembered
def share(P, visits):
    return coverage(MDP.from_table(P, checked=False), visits)


COVERAGE = Function(
    "coverage",
    share,
    [
        Mistake(
            "wrong-value",
            "It also counts the pairs that are not live.",
            lambda P, v: np.mean(v > 0),
        ),
        Mistake(
            "wrong-value",
            "It gives a percentage, not a share from 0 to 1.",
            lambda P, v: 100 * share(P, v),
        ),
        Mistake(
            "wrong-value",
            "It counts states, not pairs of a state and an action.",
            lambda P, v: share(P, v + v.sum(1)[:, None]),
        ),
        Mistake(
            "ignores-probabilities",
            "An outcome with probability 0 makes a state live.",
            lambda P, v: share(rewritten(P, lambda rows: [(1, *o[1:]) for o in rows]), v),
        ),
        *table_mistakes(share, UNMASKED),
    ],
    tried=Claim("It is the share of pairs that have been tried.", Cases(examples=ALL_LIVE)),
    live=Claim("Only states in which an agent can ever act count.", SOME_LIVE),
)
