"""The rules for random choices, under conventions that the bundled assignments do not use."""

import pytest

from authored import write
from documented import example
from graded import grade
from rlgrade.checks import Cases
from rlgrade.checks.chance import Distribution, EpsilonGreedy, RandomArgmax, Softmax

CHECKS = f"""
from rlgrade.checks import RNG, Cases, Mistake
from rlgrade.checks.chance import Distribution, EpsilonGreedy, Softmax

{example(EpsilonGreedy)}
{example(Distribution)}

test_other = EpsilonGreedy("other", ties="any", explores="others", actions=4).checks("other")

def inverse(nb, q, temperature):
    return nb.boltzmann(1 / temperature, q)

test_boltzmann = Softmax(inverse, temperature=0.2).checks("boltzmann")

test_pair = Distribution(
    "pair", lambda p: [((0, "lost"), 1 - p), ((1, "won"), p)], Cases(examples=[(0.3,), (1.0,)])
).checks("pair")

test_unfair = Distribution("unfair", lambda: [0.5, 0.6], Cases(examples=[()])).checks("unfair")
"""
ANSWERS = {
    "act": """def act(Q, s, epsilon):
    return random.randrange(len(Q[s])) if random.random() < epsilon else np.argmax(Q[s])""",
    "other": """def other(q, epsilon, rng):
    best = 3 - np.argmax(q[::-1])
    return (best + rng.integers(1, 4)) % 4 if rng.random() < epsilon else best""",
    "boltzmann": """def boltzmann(beta, q):
    weights = np.exp(beta * (q - q.max()))
    return weights / weights.sum()""",
    "move": "def move(state, slip, rng): return state + (-1 if rng.random() < slip else 1)",
    "pair": "def pair(p): return [1, 'won'] if random.random() < p else [0, 'lost']",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    questions = "".join(f"{id} = {{ points = 1 }}\n" for id in [*ANSWERS, "unfair"])
    settings = f'title = "Chance"\n[questions]\n{questions}'
    return write(tmp_path_factory.mktemp("chance"), assignment_toml=settings, checks_py=CHECKS)


def test_right_answers_pass_under_their_conventions(course):
    result = grade(course, ["import random, numpy as np", *ANSWERS.values()])
    assert result.score == len(ANSWERS), result.questions


@pytest.mark.parametrize(
    ("id", "old", "new", "codes", "score"),
    [
        ("act", "np.argmax(Q[s])", "np.argsort(Q[s], kind='stable')[-1]", {"biased-ties"}, 2 / 3),
        ("other", "integers(1, 4)", "integers(4)", {"wrong-exploration-rate"}, 0.5),
        ("other", "integers(1, 4)", "integers(1, 3)", {"uneven-exploration"}, 0.5),
        ("boltzmann", "beta *", "5 *", {"hard-coded"}, 0.4),
        ("move", "< slip", "< 0", {"ignores-probabilities"}, 0.5),
        ("move", "< slip", "< slip / 2", {"wrong-value"}, 0.5),
        ("move", "state + ", "2 * state + ", {"wrong-value"}, 0.5),  # the chances are right
        ("move", "rng.random()", "next(TURNS)", {"wrong-value"}, 0.5),  # right only on average
        ("pair", "[0, 'lost']", "[0, 'won']", {"wrong-value"}, 0),
    ],
)
def test_a_mistake_is_named_and_costs_its_own_criterion(course, id, old, new, codes, score):
    start = "import itertools, random, numpy as np\nTURNS = itertools.cycle(np.arange(10) / 10)"
    (question,) = grade(course, [start, ANSWERS[id].replace(old, new)], [id]).questions
    assert {finding.code for finding in question.findings} == codes, question.fault
    assert question.score == pytest.approx(score, abs=1e-3)


def test_a_law_whose_chances_do_not_add_up_is_the_checks_fault(course):
    (question,) = grade(course, ["def unfair(): return 0"], ["unfair"]).questions
    assert (question.status, "add up to 1" in question.fault) == ("grader-error", True)


@pytest.mark.parametrize(
    ("setting", "make"),
    [
        ("ties", lambda: EpsilonGreedy("f", ties="last")),
        ("explores", lambda: EpsilonGreedy("f", explores="other")),
        ("actions", lambda: EpsilonGreedy("f", actions=1)),
        ("args", lambda: RandomArgmax("f", lambda q: (1,))),
        ("temperature", lambda: Softmax("f", temperature=0)),
        ("counted", lambda: Distribution("f", list, Cases(examples=[()]), counted=0)),
    ],
)
def test_an_unknown_setting_is_an_error(setting, make):
    with pytest.raises(ValueError, match=f"`{setting}` must be"):
        make()


def test_free_ties_cannot_be_given_a_weight():
    with pytest.raises(TypeError, match="no criterion 'ties'"):
        EpsilonGreedy("f", ties="any").checks("f", ties=1)
