"""A drafted adapter stages a course's own tables, and its rule may allow a teacher's mistake."""

import pytest

from authored import write
from graded import grade, verdicts
from rlgrade.authoring.drafting.recognition import recognise
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.checks import Mismatch, Rule
from rlgrade.checks.criteria import Criterion
from rlgrade.grading.assignment.settings import load

SETTINGS = 'title = "Lab"\nquestions.look.points = 1'
SHARING = """
    # %%
    import numpy as np
    class Actor:
        def __init__(self, Q):
            self.Q = Q
    def look(Q, actor, s, a, reward, s_next, alpha, gamma):
        ### BEGIN SOLUTION
        Q[s, a] += alpha * (reward + gamma * actor.Q[s_next].max() - Q[s, a])
        ### END SOLUTION
    table = np.ones((5, 3))
    look(table, Actor(table), 3, 1, -2.0, 4, 0.5, 0.9)
"""
STAGING = """
    from rlgrade.checks import question, setting

    def staged(nb):
        with setting(nb, table=[5]):
            return nb.look(), nb.table, hasattr(nb, "episode")

    @question("look")
    def test_look(student):
        assert student.call(staged) == (5, [5], False)
"""


def test_a_table_that_two_arguments_share_stays_one(tmp_path, _template):
    lab = write(tmp_path, assignment_toml=SETTINGS, master_py=SHARING)
    with Solution(load(lab), _template) as solution:
        found = recognise(solution, witness(solution, ["look"])["look"])
    assert (found.recognised, found.partial) == ("a Q-learning update", False)


def test_no_training_is_run_for_a_table_that_the_adapter_brings(tmp_path):
    lab = write(tmp_path, assignment_toml=SETTINGS, checks_py=STAGING)
    cells = [
        "import gymnasium\nenv, table = gymnasium.make('FrozenLake-v1'), [0]",
        "def look(): return table[0]",
        "for episode in range(9): env.reset(); table[0] += look() + env.step(0)[1]",
    ]
    assert verdicts(grade(lab, cells)) == {"look": "passed"}


def test_an_allowed_mistake_is_taken_out_of_several():
    class Twice(Rule):
        def criteria(self):
            def check(_):
                found = [Mismatch("wrong-value", text) for text in ("Allowed.", "Not so.")]
                raise ExceptionGroup("findings", found)

            return {"all": Criterion("All.", 1, check)}

    with pytest.raises(Mismatch, match="Not so"):
        Twice().allowing("Allowed").criteria()["all"].check(None)
