# %% [markdown]
# # Exploration in a bandit
#
# Ten slot machines, or *arms*, each pay 1 with a chance of their own and otherwise 0. You do not
# know the chances, and you have 2,000 pulls. Every pull spent on finding out is a pull not spent on
# the arm that looks best. With no states to plan over, that conflict is all there is, so this is
# the place to compare ways of exploring.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments. Helpers and extra cells are welcome, but do not reuse a graded or given
#   name for something else.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - The checks may give `arms` and `kappa` other values, as if you had edited the lines that set
#   them. So write `kappa`, never `0.5`, and assume neither ten arms nor which is best. Hand in the
#   notebook with the values below.
# - Leave your arguments unchanged.
# - A list, a tuple or an array will do wherever one of them is asked for. Typed words may be in any
#   case, and typed numbers may have more decimals than are asked for.
# - Where several arms are equally good, any of them is right.
#
# ## What you need to know
#
# - `rng` is a source of random numbers, made by `np.random.default_rng(seed)`. `rng.random()` is
#   uniform between 0 and 1, `rng.integers(k)` is one of 0 to `k - 1`, and `rng.choice(items)` is
#   one of the items.
# - A `seed` is a whole number that fixes the luck, so that a run can be repeated. A function that
#   takes one makes its `rng` from it once, before its loop. Made anew inside the loop, `rng` would
#   give the same numbers every time round.
# - A function can make and return another. After `def adder(k): return lambda x: x + k`, the call
#   `adder(2)` gives a function, and `adder(2)(5)` gives 7.

# %%
import matplotlib.pyplot as plt
import numpy as np

arms = np.array([0.50, 0.42, 0.90, 0.25, 0.55, 0.38, 0.60, 0.32, 0.50, 0.45])  # chances of a win
kappa = 0.5


def epsilon_greedy(q, epsilon, rng):
    """With probability epsilon choose any action; otherwise a best one, at random among ties."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    q = np.asarray(q)
    best = np.flatnonzero(q == q.max())
    return int(best[rng.integers(len(best))])


def show_runs(results):
    """Draw every run's regret, and their mean, on log axes: a panel for each entry."""
    _, panels = plt.subplots(1, len(results), figsize=(13, 3), sharey=True, layout="constrained")
    for axes, (name, curves) in zip(panels, results.items(), strict=True):
        curves = np.asarray(curves)
        pulls = np.arange(1, curves.shape[1] + 1)
        axes.loglog(pulls, curves.T, color="tab:blue", alpha=0.3, linewidth=1)
        axes.loglog(pulls, curves.mean(axis=0), color="black")
        label = name if isinstance(name, str) else f"kappa {name:.3g}"
        axes.set(title=f"{label}: mean {curves[:, -1].mean():.0f}", xlabel="pulls", ylim=(0.2, 2e3))
    panels[0].set_ylabel("cumulative regret")
    plt.show()


# %% [markdown]
# ## Regret
#
# A way of exploring is a *rule*: a function `rule(wins, count, t, rng)` that returns the index of
# the arm to pull next.
#
# - `count[a]` is how often arm `a` has been pulled, and `wins[a]` how many of those pulls paid.
#   Both are NumPy arrays of floats.
# - `t` is the number of pulls made so far, so it is 0 at the first.
# - `rng` is a `numpy.random.Generator`.
#
# A rule keeps no memory and never reads the chances in `arms`. It must cope with any history, also
# one that another rule made.
#
# We judge a rule by its *regret*. Each pull is charged the best arm's mean less the pulled arm's
# mean. What the pull happened to pay does not enter: a lucky win on a poor arm was still a poor
# choice.
#
# **Task.** `bandit_run(rule, num_pulls, seed)` returns the cumulative regret after each pull, an
# array of length `num_pulls`. Every run starts with `wins` and `count` at zero. It asks the rule
# once for each pull, draws a win with the chance `arms[arm]`, and records the pull before it asks
# again. Make one generator from `seed`, so that other seeds bring other luck.
#
# *Example.* A rule that always pulls arm 0 is charged $0.9 - 0.5$ each time, so
# `bandit_run(lambda wins, count, t, rng: 0, 3, 0)` is `[0.4, 0.8, 1.2]`.


# %%
def bandit_run(rule, num_pulls, seed):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    wins, count = np.zeros(len(arms)), np.zeros(len(arms))
    pulled = []
    for t in range(num_pulls):
        arm = rule(wins, count, t, rng)
        wins[arm] += float(rng.random() < arms[arm])
        count[arm] += 1
        pulled.append(arm)
    return np.cumsum(np.max(arms) - arms[pulled])
    ### END SOLUTION


# %% [markdown]
# ## Exploring at random
#
# An arm's *empirical mean* is its wins divided by its pulls. The *greedy* rule always takes the
# best of them, and so stays for ever with the first arm that pays. Epsilon-greedy escapes by
# sometimes pulling any arm. Epsilon may be fixed, or *annealed*: lowered as the evidence grows.
#
# **Task.** `eps_rule(schedule)` returns a *rule*. With probability `schedule(t)` the rule chooses
# uniformly among all arms, the best included; otherwise it takes an arm with the best empirical
# mean. An untried arm's mean counts as 0. You may use the given `epsilon_greedy`.
#
# *Example.* Three arms have `wins` of `[1, 3, 0]` and `count` of `[4, 4, 0]`, so their means are
# 0.25, 0.75 and 0. The rule `eps_rule(lambda t: 0.3)` then pulls them with the chances 0.1, 0.8 and
# 0.1.


# %%
def eps_rule(schedule):
    ### BEGIN SOLUTION
    def rule(wins, count, t, rng):
        return epsilon_greedy(wins / np.maximum(count, 1), schedule(t), rng)

    return rule
    ### END SOLUTION


# %% [markdown]
# **Task.** Suppose that epsilon stays at 0.1, and the rule has long known which arm is best. What
# is its expected regret *per pull* on our ten arms? Give four decimals.

# %%
epsilon_cost = 0.0413  # SOLUTION

# %% [markdown]
# Epsilon-greedy explores a hopeless arm as often as a close second. *Softmax* prefers the close
# second: it gives each arm a probability proportional to $e^{q_a / \tau}$. A high temperature
# $\tau$ makes the choice nearly uniform, and a low one nearly greedy.
#
# **Task.** `softmax_policy(q, temperature)` returns those probabilities, for an array `q` and a
# positive temperature. They must be finite and right however large or negative the values are,
# although $e^{1000}$ overflows and $e^{-1000}$ rounds to 0.
#
# *Example.* For the values 0 and $\ln 3$ the weights are 1 and 3, so
# `softmax_policy(np.array([0.0, np.log(3)]), 1.0)` is `[0.25, 0.75]`. The values 1000 and
# $1000 + \ln 3$ give the same.


# %%
def softmax_policy(q, temperature):
    ### BEGIN SOLUTION
    weights = np.exp((q - np.max(q)) / temperature)
    return weights / weights.sum()
    ### END SOLUTION


# %%
# Demonstration
shown_values = np.array([0.20, 0.90, 0.55, 0.10])
for offset, tau in [(-0.25, 0.1), (0.0, 0.3), (0.25, 2.0)]:
    plt.bar(np.arange(4) + offset, softmax_policy(shown_values, tau), 0.25, label=f"τ = {tau}")
plt.xticks(range(4), shown_values)
plt.xlabel("the arm's value")
plt.ylabel("probability")
plt.legend()
plt.show()

# %% [markdown]
# ## Exploring on purpose
#
# Chance is not needed. If every estimate starts too high, each pull disappoints, and even a greedy
# rule moves on to the arms that it knows least.
#
# **Task.** `optimistic_rule(initial)` returns a greedy rule that pretends that every arm has had
# one extra pull, which paid `initial`. That imagined pull stays in the arm's mean for ever, beside
# the real ones.
#
# *Example.* With `initial` 2, `wins` of `[3, 0]` and `count` of `[3, 0]`, the means are $5/4$ and
# $2/1$, so the rule pulls arm 1.


# %%
def optimistic_rule(initial):
    ### BEGIN SOLUTION
    def rule(wins, count, t, rng):
        return epsilon_greedy((wins + initial) / (count + 1), 0.0, rng)

    return rule
    ### END SOLUTION


# %%
# Demonstration
show_runs(
    {
        f"initial {start}": [bandit_run(optimistic_rule(start), 2000, run) for run in range(10)]
        for start in (0.0, 1.0, 5.0)
    }
)

# %% [markdown]
# That optimism only fades, so an arm that was unlucky at first may never get another chance. The
# *upper confidence bound* (UCB) adds a bonus that shrinks as an arm is pulled, and slowly grows
# while it is not:
#
# $$\text{mean}_a + \kappa \sqrt{\frac{\ln t}{\text{count}_a}}.$$
#
# **Task.** `ucb` is a rule. As long as some arm is untried, it returns an untried arm. Afterwards
# it returns an arm with the highest bound, exactly as written above: the natural logarithm, of `t`
# itself, and the given `kappa` outside the root.
#
# *Example.* With `wins` of `[6, 0]`, `count` of `[9, 1]` and `t` 10, the bounds are $0.67 + 0.25$
# and $0 + 0.76$. So `ucb(np.array([6.0, 0.0]), np.array([9.0, 1.0]), 10, np.random.default_rng())`
# is `0`.


# %%
def ucb(wins, count, t, rng):
    ### BEGIN SOLUTION
    least = int(np.argmin(count))
    if count[least] == 0:
        return least
    return int(np.argmax(wins / count + kappa * np.sqrt(np.log(t) / count)))
    ### END SOLUTION


# %% [markdown]
# *Thompson sampling* keeps a belief about each arm's mean. From a uniform prior, the belief after
# some wins and losses is $\text{Beta}(1 + \text{wins}, 1 + \text{losses})$. Acting on one random
# draw from these beliefs pulls each arm with the probability that it is the best.
#
# **Task.** `thompson` is a rule. It draws once from each arm's belief, independently, and returns
# the arm with the best draw. Untried arms get no special treatment. (`rng.beta` takes arrays, and
# is much quicker than SciPy.)
#
# *Example.* With `wins` of `[1, 0]` and `count` of `[1, 0]`, the beliefs are Beta(2, 1) and Beta(1,
# 1). The first gives the better draw in two calls of three.


# %%
def thompson(wins, count, t, rng):
    ### BEGIN SOLUTION
    return int(np.argmax(rng.beta(1 + wins, 1 + count - wins)))
    ### END SOLUTION


# %% [markdown]
# ## Five rules compared
#
# **Task.** Make `regret` a dictionary with these five keys. Each value holds 20 runs of 2,000
# pulls, with shape `(20, 2000)`: a row is what `bandit_run` returned, and each row has its own
# seed. Any seeds will do: the median run is compared with the range that correct code gives.
#
# | Key | Rule |
# | --- | --- |
# | `"greedy"` | epsilon 0 |
# | `"fixed"` | epsilon 0.1 |
# | `"annealed"` | epsilon $\max(0.02, 1 / \sqrt{t + 1})$ |
# | `"ucb"` | `ucb` |
# | `"thompson"` | `thompson` |

# %%
### BEGIN SOLUTION
rules = {
    "greedy": eps_rule(lambda t: 0.0),
    "fixed": eps_rule(lambda t: 0.1),
    "annealed": eps_rule(lambda t: max(0.02, (t + 1) ** -0.5)),
    "ucb": ucb,
    "thompson": thompson,
}
regret = {}
for name in rules:
    regret[name] = np.array([bandit_run(rules[name], 2000, seed) for seed in range(20)])
### END SOLUTION

# %%
# Demonstration
show_runs(regret)

# %% [markdown]
# On log axes, regret that grows in proportion to the pulls ends in a line of slope 1. Regret is
# *sublinear* if the regret per pull tends to 0.
#
# **Task.** If the runs went on for ever, which of the five rules would have sublinear regret? List
# their keys. The plot ends too early to settle it, so think about each rule's definition.

# %%
sublinear = ["ucb", "thompson"]  # SOLUTION

# %% [markdown]
# ## How large a bonus?
#
# Only the bonus's size *relative to the means* matters, so scaling the wins makes your `ucb` act
# as if `kappa` had another value.


# %%
def ucb_with(constant):
    """Return the rule that `ucb` would be if `kappa` were `constant`."""
    return lambda wins, count, t, rng: ucb(np.asarray(wins) * (kappa / constant), count, t, rng)


# %% [markdown]
# **Task.** Make `kappa_regret` a dictionary whose keys are the numbers 0.15, 0.3, 0.5, 1.2,
# $\sqrt 2$ and 2.4. Each value holds 20 runs of UCB with that constant, in the same form as above.

# %%
### BEGIN SOLUTION
kappa_regret = {
    constant: np.array([bandit_run(ucb_with(constant), 2000, seed) for seed in range(20)])
    for constant in (0.15, 0.3, 0.5, 1.2, np.sqrt(2), 2.4)
}
### END SOLUTION

# %%
# Demonstration
show_runs(kappa_regret)

# %% [markdown]
# **Task.** Over very many runs, which of the six constants would most often end a run with a regret
# above 700? If your twenty runs leave you in doubt, make more.

# %%
riskiest_kappa = 0.15  # SOLUTION

# %% [markdown]
# ## In your own words
#
# In both experiments, some rules have *heavy tails*: a few runs are far worse than the typical one.
# Which are they, and what goes wrong in such a run? What does that mean for choosing a rule or a
# constant by the mean of twenty runs?
#
# **Answer: heavy_tails**
#
# ### BEGIN SOLUTION
# Greedy, UCB with a small constant and, less so, annealed epsilon. The best arm loses its first
# pulls, or is not tried, so a middling arm looks better. Only more pulls could correct that, and
# these rules hardly make them, so regret grows in a straight line. Twenty runs may hold no such
# run, and then a small constant looks best; or they hold one, and it decides the mean. I would look
# at every run, and at many more. A larger constant removes the tail, but pays for it in every run.
# ### END SOLUTION

# %% [markdown]
# ### Contexts
#
# A news site picks one of ten headlines for each visitor, whose country it sees first. This is a
# *contextual bandit*. What must change in UCB, and in the definition of regret? Why is the problem
# still easier than an MDP whose states are the countries?
#
# **Answer: contextual**
#
# ### BEGIN SOLUTION
# The best headline depends on the country, so UCB needs wins and counts for each pair of country
# and headline, or a model that shares them between similar countries. Each pull is charged against
# the best headline for that visitor's country. The choice does not affect who comes next, so an
# action's value is just its mean reward. In an MDP an action also decides the next state: values
# must be carried back over many steps, and reaching an unknown state can take a plan.
# ### END SOLUTION
