"""The rules of grading, on whole notebooks."""

import pytest

from graded import grade, verdicts
from helper_imports import HELPER_IMPORTS
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import find
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.submission import Cell, Submission
from small_assignment import write_assignment

NETWORK = ["transition_model", "value_iteration", "greedy_path", "argmax_random", "q_learning"]
LAKE = ["value_iteration", "linear_schedule", "epsilon_greedy", "td_target", "q_learning"]

NEVER_OUR_HANDOUT = [
    """
from google.colab import drive
import gymnasium, numpy, random
gamma, num_episodes = .95, 4000
env = gymnasium.make("FrozenLake-v1")
def pick(values, rate, chance):
    tied = [a for a in range(len(values)) if values[a] == max(values)]
    return random.randrange(len(values)) if chance.random() < rate else random.choice(tied)
epsilon_greedy = pick
wins = [sum(env.reset()[0] for _ in range(10**6)) for _ in range(10**3)].count(1) if False else 0
slow = sum(range(10**11))
def td_target(r, row, g, ended, cut): return r + (not ended) * g * max(row)
""",
    """
%%time
Q = numpy.zeros((16, 4)); seen = Q.copy(); chance = numpy.random.default_rng(1)
for k in range(num_episodes):
    s, over = env.reset()[0], False
    while not over:
        a = epsilon_greedy(Q[s], numpy.interp(k, [0, 2000], [1, .05]), chance)
        t, r, ended, cut, _ = env.step(a)
        seen[s, a] += 1
        Q[s, a] += (td_target(r, Q[t], gamma, ended, cut) - Q[s, a]) / (1 + .1 * seen[s, a])
        s, over = t, ended or cut
print(Q, slow)
for gamma in (.5, .9): print(gamma, sum(range(10**11)))
""",
]


def test_a_notebook_that_never_was_our_handout():
    result = grade("frozen-lake", NEVER_OUR_HANDOUT, [*LAKE, "q_table"])
    passed = {"epsilon_greedy", "td_target", "q_table"}
    assert verdicts(result) == {
        id: "passed" if id in passed else "missing" for id in [*LAKE, "q_table"]
    }
    assert ["Colab" in note for note in result.notes] == [True]


@pytest.mark.parametrize(
    ("assignment", "questions", "answer"),
    [
        ("network-lab", NETWORK, "first-index-ties"),
        ("network-lab", NETWORK, "types-the-detection-rate"),
        ("network-lab", NETWORK, "caught-but-goes-on"),
        ("frozen-lake", LAKE, "target-masks-both-flags"),
        ("frozen-lake", LAKE, "schedule-goes-negative"),
        ("frozen-lake", [*LAKE, "q_table"], "position-among-the-ties"),
    ],
)
def test_a_mistake_costs_once(assignment, questions, answer):
    bank = Bank(find(assignment))
    wrong = bank.answers[answer]
    found = verdicts(grade(assignment, bank.cells(answer), questions))
    assert found == dict.fromkeys(questions, "passed") | {wrong.question: wrong.expect}


@pytest.mark.parametrize(
    "body",
    [
        "raise NotImplementedError",
        "return []",
        "Q = Q.copy(); Q[0, 0] = 1; yield from [0.0] * num_episodes",
    ],
)
@pytest.mark.long
def test_a_learner_that_leaves_the_table_alone_does_not_cost_the_table_too(body):
    learner = f"def q_learning(seed, Q, visits, env, num_episodes, alpha=None):\n    {body}"
    start = "import gymnasium, numpy as np\ngamma, env = .95, gymnasium.make('FrozenLake-v1')"
    table = "Q, visits = np.zeros((16, 4)), np.zeros((16, 4))"
    training = "run = q_learning(0, Q, visits, env, 4000)\nreturns = list(run)"
    trained, untrained = (
        verdicts(grade("frozen-lake", [start, learner, table, last], ["q_table"]))
        for last in (training, "")
    )
    assert (trained, untrained) == ({"q_table": "passed"}, {"q_table": "not-learned"})


@pytest.mark.parametrize(
    "call",
    [
        "epsilon_greedy(Q[s], epsilon, own)",
        "epsilon_greedy(Q[s], epsilon, np.random)",
        "epsilon_greedy(Q[s], epsilon)",
        "epsilon_greedy(chance=own, rate=epsilon, row=Q[s])",
    ],
)
def test_a_stand_in_takes_the_calls_that_the_students_helper_took(call):
    source = f"""import random, numpy as np
def epsilon_greedy(row, rate, chance=random):
    return int(chance.random() * len(row)) if chance.random() < rate else int(np.argmax(row))
def success_rate(Q, env, epsilon, num_episodes, seed):
    own, wins = random.Random(seed), 0
    env.reset(seed=seed)
    for _ in range(num_episodes):
        s, over = env.reset()[0], False
        while not over:
            s, reward, ended, cut, _ = env.step({call})
            wins, over = wins + reward, ended or cut
    return wins / num_episodes"""
    found = verdicts(grade("frozen-lake", [source], ["epsilon_greedy", "success_rate"]))
    assert found == {"epsilon_greedy": "biased-ties", "success_rate": "passed"}


def test_a_callers_own_mistake_still_costs_and_shows_nothing_from_the_stand_in():
    cells = Bank(find("frozen-lake")).cells("masks-the-time-limit")
    leak = "def epsilon_greedy(q, epsilon, rng): raise ValueError('own text')"
    (question,) = grade("frozen-lake", [*cells, leak], ["q_learning"]).questions
    assert [(f.code, f.actual) for f in question.findings] == [("truncation-masked", "")]
    assert 0 < question.score < question.max_score


@pytest.mark.parametrize("seed", range(3))
def test_a_lost_update_is_not_also_taken_for_a_wrong_choice(seed):
    cells = Bank(find("network-lab")).cells("leaves-before-the-last-update")
    (question,) = grade("network-lab", cells, ["q_learning"], seed=seed).questions
    assert [finding.code for finding in question.findings] == ["final-update-lost"]
    assert [criterion.credit for criterion in question.criteria].count(0) == 1


def test_two_mistakes_are_both_named():
    cells = Bank(find("frozen-lake")).cells("masks-the-time-limit")
    cells = [
        Cell(c.kind, c.source.replace("alpha(visits[s, a])", "alpha(visits[s, a] - 1)"))
        for c in cells
    ]
    (question,) = grade("frozen-lake", cells, ["q_learning"]).questions
    assert {finding.code for finding in question.findings} == {
        "truncation-masked",
        "wrong-visit-count",
    }


def test_a_counterexample_is_shrunk():
    source = """def td_target(r, q, g, terminated, truncated):
    return r if terminated else r + g * max(q) + (g > 0.6)"""
    (question,) = grade("frozen-lake", [source], ["td_target"]).questions
    assert (
        "td_target(r=0.0, q=np.array([0.0]), g=0.9, terminated=False," in question.findings[0].call
    )


def test_the_same_seed_gives_the_same_result_despite_unseeded_draws():
    source = """import random, numpy as np
def epsilon_greedy(q, epsilon, rng):
    draws = random.Random().random(), np.random.default_rng().random(), np.random.rand()
    return int(np.mean(draws) * len(q))"""
    first, again, other = (
        grade("frozen-lake", [source], ["epsilon_greedy"], seed=s) for s in (1, 1, 2)
    )
    assert first.questions == again.questions != other.questions


@pytest.mark.parametrize(("file", "importing"), HELPER_IMPORTS)
def test_edits_reach_given_names_in_a_helper_file(file, importing):
    cells = Bank(find("network-lab")).master.cells
    code = [cell.source for cell in cells if cell.kind == "code"]
    files = {file: "\n".join(code[:2]).encode()}
    taken = ["np", "transition_model", "N", "ADJ", "GAMMA", "START", "TARGET"]
    cells = [importing, *(f"{name} = world.{name}" for name in taken), *code[2:5]]
    result = grade("network-lab", cells, NETWORK[:3], files)
    assert set(verdicts(result).values()) == {"passed"}


def test_run_all_runs_everything_and_gives_the_same_marks():
    source = "def td_target(r, q, g, a, b): return r if a or b else r + g * max(q)\nunused = 1 / 0"
    with Grader(Job(find("frozen-lake"), 1, run_all=True, confinement="preferred")) as grader:
        whole = grader.grade(Submission("student", [Cell("code", source)]), ["td_target"])
    needed = grade("frozen-lake", [source], ["td_target"], seed=1)
    assert whole.questions == needed.questions
    assert ("ZeroDivisionError" in whole.notes[0], needed.notes) == (True, [])


def test_a_later_finding_cannot_leak_a_hidden_checks_input(tmp_path):
    folder = write_assignment(tmp_path / "small")
    hidden = "from rlgrade.checks import question\n@question('double')\ndef test_more(student):\n"
    (folder / "hidden_checks.py").write_text(f"{hidden}    assert student.double(7351) == 0")
    cells = [
        "seen = []\ndef double(x):\n    seen.append(x)\n    return 2 * x",
        "def clamp(x): raise ValueError(seen)",
        "total = clamp(1)",
    ]
    result = grade(folder, cells)
    assert [question.status for question in result.questions[:2]] == ["failed", "failed"]
    assert "7351" in repr(result.questions[0].in_full)  # kept for a release
    result.questions[0].in_full = []
    assert "7351" not in repr(result)
