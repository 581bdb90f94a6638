"""The bandit rules, on interfaces and conventions that the bundled assignment does not use."""

import pytest

from authored import write
from documented import example
from graded import grade
from rlgrade.checks.bandits import (
    UCB,
    BanditLoop,
    EpsilonGreedyBandit,
    OptimisticStart,
    ThompsonSampling,
)

CHECKS = f"""
import math
import numpy as np
from rlgrade.checks.bandits import *

{example(UCB)}

def hopeful(nb, pulls, initial):
    agent = nb.Hopeful(initial)
    for pull in pulls:
        agent.observe(*pull)
    return agent.act

def padded(nb, means, count):
    return nb.padded(means, count)

def played(nb, agent, arms, num_pulls):
    return np.cumsum(nb.play(agent.choose, agent.update, arms, num_pulls))

test_hopeful = OptimisticStart(hopeful, 3, step=0.25).checks("Hopeful")
test_turns = UCB("turns", 3, untried="in order", given={{"arms": "K"}}).checks("turns")
test_padded = UCB(padded, 3, kappa=1, untried="padded").checks("padded")
curious = EpsilonGreedyBandit("curious", 2, explores="others", untried=math.inf)
test_curious = curious.checks("curious")
test_jeffreys = ThompsonSampling("jeffreys", 2, prior=(0.5, 0.5)).checks("jeffreys")
test_play = BanditLoop(played, regret="realised").checks("play")
"""
ANSWERS = {
    "Confident": """class Confident:
    def __init__(self, k, c): self.c, self.t, self.Q, self.N = c, 1, [0] * k, [0] * k
    def observe(self, a, r):
        self.t += 1; self.N[a] += 1; self.Q[a] += (r - self.Q[a]) / self.N[a]
    def act(self):
        if 0 in self.N: return self.N.index(0)
        return np.argmax(self.Q + self.c * np.sqrt(np.log(self.t) / self.N))""",
    "Hopeful": """class Hopeful:
    def __init__(self, start): self.Q = [start] * 3
    def observe(self, a, r): self.Q[a] += 0.25 * (r - self.Q[a])
    def act(self): return np.argmax(self.Q)""",
    "turns": """K = 3
def turns(wins, count, t, rng):
    return t if t < K else np.nanargmax(wins / count + np.sqrt(2 * np.log(t) / count))""",
    "padded": "def padded(Q, N): return np.argmax(Q + np.sqrt(np.log(N.sum()) / (N + 1)))",
    "curious": """def curious(wins, count, t, rng, epsilon):
    best = np.argmax(wins / count)
    return 1 - best if rng.random() < epsilon else best""",
    "jeffreys": "def jeffreys(w, n, t, rng): return np.argmax([*map(BETA, w + .5, n - w + .5)])",
    "play": """def play(choose, update, means, steps):
    lost = []
    for _ in range(steps):
        arm = choose()
        update(arm, reward := random.random() < means[arm])
        lost.append(max(means) - reward)
    return lost""",
}
START = "import random, numpy as np\nBETA = random.betavariate"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    questions = "".join(f"{id} = {{ points = 1 }}\n" for id in ANSWERS)
    settings = f'title = "Bandits"\n[questions]\n{questions}'
    return write(tmp_path_factory.mktemp("bandits"), assignment_toml=settings, checks_py=CHECKS)


def test_right_answers_pass_under_their_conventions(course):
    result = grade(course, [START, *ANSWERS.values()])
    assert result.score == len(ANSWERS), result.questions


@pytest.mark.parametrize(
    ("id", "old", "new", "code", "words"),
    [
        ("Confident", "= c, 1,", "= c, 0,", "wrong-bonus", "a pull too few"),
        ("Confident", "self.c *", "2 *", "hard-coded", "the bonus's constant changes"),
        ("Hopeful", "0.25 *", "0.5 *", "not-greedy", "best optimistic estimate"),
        ("turns", "t < K", "t < K - 2", "untried-arm-skipped", "never been"),
        ("turns", "t < K", "t < 3", "hard-coded", "until `K` changes"),
        ("padded", "(Q + ", "(np.add(Q, 1, out=Q) + ", "mutates-argument", "only read"),
        ("curious", "/ count", "/ np.maximum(count, 1)", "not-greedy", "count as inf"),
        (
            "curious",
            "1 - best",
            "rng.integers(2)",
            "wrong-exploration-rate",
            "epsilon should be 1,",
        ),
        ("jeffreys", "+ .5", "+ 1", "wrong-posterior", "best draw"),
        ("play", "- reward", "- means[arm]", "wrong-regret", "less each reward"),
        ("play", "< means[arm]", "< 0.5", "wrong-value", "do not win as often"),
    ],
)
def test_a_mistake_is_named(course, id, old, new, code, words):
    (question,) = grade(course, [START, ANSWERS[id].replace(old, new)], [id]).questions
    assert {finding.code for finding in question.findings} == {code}, question.fault
    assert words in question.findings[0].message


def test_an_exception_shows_the_one_history_that_raises_it(course):
    answer = ANSWERS["padded"].replace("return", "assert N.sum() != 3; return")
    (question,) = grade(course, [START, answer], ["padded"]).questions
    assert "np.array([1.0, 1.0, 1.0])" in question.findings[0].call


def misnamed(nb, rewards):
    return nb.ucb(rewards)


@pytest.mark.parametrize(
    ("setting", "make"),
    [
        ("callee", lambda: UCB(misnamed)),
        ("arms", lambda: UCB("f", 1)),
        ("given", lambda: UCB("f", 5, given={"epsilon": "EPSILON"})),
        ("given", lambda: UCB("f", given={"arms": "K"})),
        ("log_of", lambda: UCB("f", log_of="t+1")),
        ("untried", lambda: EpsilonGreedyBandit("f", untried="first")),
        ("step", lambda: OptimisticStart("f", step=0.1)),
        ("prior", lambda: ThompsonSampling("f", prior=(0, 0))),
        ("arms", lambda: BanditLoop("f")),
        ("arms", lambda: BanditLoop("f", [0.5, 1.5])),
        ("regret", lambda: BanditLoop("f", [0.5, 0.6], regret="realized")),
    ],
)
def test_an_unknown_setting_is_an_error(setting, make):
    with pytest.raises(ValueError, match=f"`{setting}` must be"):
        make()
