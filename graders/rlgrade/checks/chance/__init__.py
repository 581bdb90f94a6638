"""Rules for random choices, and the test that bounds their luck. See docs/rules.md."""

from rlgrade.checks.chance.choices import Choices, Situation, frequency_mismatch
from rlgrade.checks.chance.distribution import Distribution, check_frequencies, judge_frequencies
from rlgrade.checks.chance.epsilon_greedy import EpsilonGreedy, RandomArgmax
from rlgrade.checks.chance.evidence import Events, judge_sequentially
from rlgrade.checks.chance.greedy_chances import EpsilonGreedyChances
from rlgrade.checks.chance.softmax import Softmax

__all__ = [
    "Choices",
    "Distribution",
    "EpsilonGreedy",
    "EpsilonGreedyChances",
    "Events",
    "RandomArgmax",
    "Situation",
    "Softmax",
    "check_frequencies",
    "frequency_mismatch",
    "judge_frequencies",
    "judge_sequentially",
]
