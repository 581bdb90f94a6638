"""Rules for bandits: the loop, and the ways of picking an arm. See docs/rules.md.

A rule for picking shows the code histories of pulls, chosen so that a slip changes the next arm.
Rewards are 0 or 1, so a mistake that only others expose passes. Its adapter takes `nb` and any of:

    wins, count, means  An entry for each arm, which must not change. An untried arm's mean is 0.
    t, num_arms         The numbers of pulls so far, and of arms.
    rng, seed           A generator, or a fresh integer.
    pulls               The history as `(arm, reward)` pairs. The adapter then returns the function
                        that picks, which is called many times and must not change the estimates.

`arms` holds the course's means or, except for the loop, their number. `given={"arms": "MEANS"}`
names the notebook's variable for it. The criterion `variants` repeats what has passed with 3 and 12
arms, and calls a new failure `hard-coded`. It varies what `given` names, what the adapter takes,
and `arms` if you leave that out. So `UCB("ucb", 10)` is only ever shown ten arms.
"""

from rlgrade.checks.bandits.epsilon_greedy import EpsilonGreedyBandit
from rlgrade.checks.bandits.gradient import GradientBandit
from rlgrade.checks.bandits.loop import BanditLoop
from rlgrade.checks.bandits.optimism import OptimisticStart
from rlgrade.checks.bandits.thompson import ThompsonSampling
from rlgrade.checks.bandits.ucb import UCB

__all__ = [
    "UCB",
    "BanditLoop",
    "EpsilonGreedyBandit",
    "GradientBandit",
    "OptimisticStart",
    "ThompsonSampling",
]
