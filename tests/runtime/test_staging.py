from types import ModuleType

import pytest

from rlgrade.runtime.inside.performing import Trials
from rlgrade.runtime.probes.staging import made, setting
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.packing import as_text, from_text


class Agent:
    def __init__(self, states, alpha):
        self.Q, self.alpha = [0] * states, alpha
        self.visits, self.keep = [0] * states, 1 - alpha


def test_what_a_student_adds_to_a_given_constructor_is_there_when_it_is_needed():
    agent = made(Agent, {"states": 2}, Q=(table := [5, 6]), alpha=0.25)
    assert "visits" not in vars(agent)
    assert (agent.visits, agent.keep) == ([0, 0], 0.75)
    assert agent.Q is table


@pytest.mark.parametrize("agent", [made(Agent, {"states": 2}, alpha=1), made(Agent), Agent(2, 1)])
def test_an_attribute_that_nothing_sets_is_still_missing(agent):
    with pytest.raises(AttributeError, match="'Agent' object has no attribute 'gamma'"):
        _ = agent.gamma


@pytest.fixture
def nb():
    source = "table, size = [1], 2\nalias, other = table, 2\n"
    source += "def read(bound=table): return [alias[0], bound[0], other]"
    exec(source, vars(module := ModuleType("__main__")))
    return module


def test_aliases_and_defaults_follow_a_table_that_an_adapter_sets(nb):
    with setting(nb, table=[7], size=3):
        assert nb.read() == [7, 7, 2]
    assert nb.read() == [1, 1, 2]


def test_they_follow_the_globals_of_a_recorded_case(nb):
    cases = [as_text(Case("read", Call(), {"table": [n], "size": 3})) for n in (7, 8)]
    outcomes = Trials(nb, cases, [0, 1], 5).perform(until_failure=False)
    assert [from_text(text).result for text in outcomes] == [[7, 7, 2], [8, 8, 2]]
    assert nb.read() == [1, 1, 2]
