import pytest

from rlgrade.runtime.probes.staging import made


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
