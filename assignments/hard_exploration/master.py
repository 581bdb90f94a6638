# %% [markdown]
# # Hard exploration
#
# Until an agent has met a reward, its table has nothing to tell it. On the small lake that wait
# was too short to notice. Here you will measure it on a larger lake and pay for it, and then meet
# a corridor in which random actions are hopeless and the agent must seek out what is new.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded or given name further down.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your functions must be right for any valid input. The checks may give the *given* names other
#   values, as if you had edited the lines that set them. So write `length`, never `20`, and take
#   sizes from your arguments.
# - Leave your arguments unchanged, unless the task says "in place".
# - A list, a tuple or an array will do wherever one of them is asked for. Typed words may be in any
#   case, and typed numbers may have more decimals than are asked for.
# - An experiment's results must be computed by your cell, not typed in, unless the task says so.
#
# Keep the file `lake_runs.py` beside this notebook.
#
# ## What you need to know
#
# - `rng` is a source of random numbers, made by `np.random.default_rng(seed)`. `rng.random()` is
#   uniform between 0 and 1, `rng.integers(k)` is one of 0 to `k - 1`, and `rng.choice(items)` is
#   one of the items.
# - A `seed` is a whole number that fixes the luck, so that a run can be repeated. A function that
#   takes one makes its `rng` from it once, before its loop. Made anew inside the loop, `rng` would
#   give the same numbers every time round.
# - `env.reset()` starts an episode and returns `(s, info)`. `env.step(a)` returns
#   `(s_next, reward, terminated, truncated, info)`. There are `env.observation_space.n` states and
#   `env.action_space.n` actions. To seed the environment, call `env.reset(seed=seed)` once, before
#   your loop.
# - To change an array *in place* is to assign to its entries, as in `Q[s, a] = 1`. The caller sees
#   that change. It does not see `Q = Q + 1`, which makes a new array.

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from lake_runs import lake_run

gamma = 0.95
lake = gym.make("FrozenLake-v1", map_name="8x8")  # slippery, and cut after 100 steps


def linear_schedule(start, end, num_steps):
    return lambda step: start + (end - start) * min(step / num_steps, 1.0)


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(best[rng.integers(len(best))])


# %% [markdown]
# ## The wait for a first success
#
# In this notebook's worlds, a *success* is a step that pays 1 and ends the episode. Every other
# step pays 0. A world's rules are a Gymnasium table,
# `P[s][a] = [(probability, s_next, reward, terminated), ...]`.
#
# Let $u_k(s)$ be the chance that an agent in state $s$, choosing uniformly among all actions,
# succeeds within $k$ steps. Then $u_0 = 0$, and $u_k$ follows from $u_{k-1}$ by one backup.
#
# **Task.** `success_probability(P, max_steps)` returns that chance, computed exactly, for an
# episode that starts in state 0 and has at most `max_steps` steps (1 or more). It works for any
# such table. A next state may be listed twice, and a `terminated` outcome ends the episode even if
# the state that it names could be left again.
#
# *Example.* In the one state of `P = {0: {0: [(1.0, 0, 0.0, False)], 1: [(1.0, 0, 1.0, True)]}}`,
# action 0 waits and action 1 succeeds. So the chance is 0.5 within one step, and 0.75 within two.


# %%
def success_probability(P, max_steps):
    ### BEGIN SOLUTION
    chance = np.zeros(len(P))
    for _ in range(max_steps):
        new = np.zeros(len(P))
        for s, a in np.ndindex(len(P), len(P[0])):
            for p, s_next, reward, terminated in P[s][a]:
                new[s] += p * (reward if terminated else chance[s_next]) / len(P[s])
        chance = new
    return chance[0]
    ### END SOLUTION


# %% [markdown]
# **Task.** Set `expected_wait` to the expected number of random episodes on `lake` up to and
# including the first success, to within 1. An episode has at most 100 steps.

# %%
expected_wait = 1 / success_probability(lake.unwrapped.P, 100)  # SOLUTION

# %% [markdown]
# **Task.** `first_success(seed, env)` plays episodes of `env`, any Gymnasium world with discrete
# spaces, with uniformly random actions. It returns the number of the first episode that succeeds,
# counted from 1, however long that takes. An episode lasts until `env.step` sets either flag. Use
# `seed` for your random draws and to seed the environment, once.
#
# *Example.* If the first episode ends in a hole, the second is cut short and the third reaches the
# goal, the result is 3.


# %%
def first_success(seed, env):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    episodes = 0
    while True:
        env.reset()
        episodes += 1
        done = False
        while not done:
            _, reward, terminated, truncated, _ = env.step(int(rng.integers(env.action_space.n)))
            done = terminated or truncated
        if reward == 1:
            return episodes
    ### END SOLUTION


# %% [markdown]
# **Task.** Keep the results of `first_success` on `lake`, for ten different seeds, in the list
# `observed_waits`.

# %%
observed_waits = [first_success(seed, lake) for seed in range(10)]  # SOLUTION

# %%
# Demonstration
horizon = np.arange(int(5 * expected_wait))
plt.plot(horizon, 1 - (1 - 1 / expected_wait) ** horizon, label="exact")
plt.ecdf(observed_waits, label=f"ten seeds, with the mean {np.mean(observed_waits):.0f}")
plt.axvline(expected_wait, color="black", linestyle="--", label="expected wait")
plt.gca().set(xlabel="episodes", ylabel="chance of a success by then")
plt.legend()
plt.show()

# %% [markdown]
# The wait is geometric: its spread is as large as its mean, so a budget must allow for bad luck.
#
# **Predict.** Q-learning starts on this lake from a table of zeros, and breaks ties uniformly. Does
# its epsilon change the expected wait for the first success? Answer `"yes"` or `"no"`.

# %%
epsilon_matters = "no"  # SOLUTION

# %% [markdown]
# ## Solving the large lake
#
# `lake_run(seed, epsilon, num_episodes)` is the Q-learning that you know, with discount 0.95 and
# step size $1 / (1 + 0.1 n)$, written for speed. `epsilon` is a function of the episode's index,
# counted from 0. Of the result, `.returns` are the episodes' returns, `.steps` counts the steps
# taken in the lake, and `.success` is the exact chance that the final greedy policy reaches the
# goal within 100 steps. The policy of $Q^*$ has 0.60. The small lake's plan does not get there:

# %%
# Demonstration
for seed in range(5):
    print(f"seed {seed}: {lake_run(seed, linear_schedule(1.0, 0.05, 2000), 4000).success:.2f}")

# %% [markdown]
# **Task.** Find a plan that works. `plan_episodes` is the budget, a whole number of at most 20,000.
# `plan_epsilon` is a function of the episode's index alone, with values from 0 to 1.
#
# A plan *works* if `lake_run(seed, plan_epsilon, plan_episodes).success` is at least 0.5 for at
# least four of the seeds 0 to 4. The grader makes these same five runs, so the plot below tells you
# its verdict. Every plan that works gets full marks; see how cheap you can make yours.

# %%
### BEGIN SOLUTION
plan_episodes = 12_000
plan_epsilon = linear_schedule(1.0, 0.5, 1000)
### END SOLUTION

# %%
# Demonstration
for seed in range(5):
    run = lake_run(seed, plan_epsilon, plan_episodes)
    plt.plot(np.cumsum(run.returns), label=f"seed {seed}: {run.success:.3f}, {run.steps:,} steps")
plt.gca().set(xlabel="episode", ylabel="successes so far")
plt.legend(title="final greedy success, and cost")
plt.show()

# %% [markdown]
# **Task.** Type in `plan_cost`: the number of steps in the lake that your plan takes with seed 0,
# to within 2%. For scale, the small lake took about 95,000.

# %%
plan_cost = 463_000  # SOLUTION

# %% [markdown]
# ### Your plan
#
# Why must the budget be so many times the expected wait? What goes wrong if epsilon stays at 1, and
# what if it stays at 0?
#
# **Answer: why_plan_works**
#
# ### BEGIN SOLUTION
# An unlucky seed waits several times the mean, and one success only gives value to the last step.
# It takes many more to carry that value to the start, and to average out the slipping. At epsilon 1
# the agent never uses what it has learned, so successes stay rare and the states near the goal are
# hardly visited. At epsilon 0 it keeps, in each state, the first action that happened to get a
# positive value, and never finds the better ones.
# ### END SOLUTION

# %% [markdown]
# ## The corridor
#
# States 0 to `length - 1` lie in a row, and an episode starts in state 0. Action 1 moves one state
# to the right; action 0 leads all the way back to state 0. Entering the last state is a success.
# There is no time limit.

# %%
length = 20
corridor_steps = 3000


def make_corridor(length):
    goal = length - 1
    P = {
        s: {0: [(1.0, 0, 0.0, False)], 1: [(1.0, s + 1, float(s + 1 == goal), s + 1 == goal)]}
        for s in range(goal)
    }
    return P | {goal: {a: [(1.0, goal, 0.0, True)] for a in range(2)}}


corridor = make_corridor(length)

# %% [markdown]
# Exploring by independent random actions, as epsilon-greedy does, is called *dithering*.
#
# **Predict.** How many steps does a uniformly random agent need, on average, to cross the corridor
# of 20 states? Answer to within 1%. (If state $k$ takes $T_k$ steps to reach, what is $T_{k+1}$?)

# %%
dithering_steps = 2**20 - 2  # SOLUTION

# %% [markdown]
# Where no reward is found, returns cannot tell a good explorer from a bad one. Coverage can.
#
# **Task.** `coverage(P, visits)` returns the share, from 0 to 1, of the *live* pairs `(s, a)` that
# have `visits[s, a] > 0`, for any table `P`. A pair is live if an agent can ever act in its state:
# that is state 0, and every state that can be reached from it through outcomes that have a
# probability above 0 and are not `terminated`. Visits to other pairs do not count.
#
# *Example.* In a corridor of 3 states the agent never acts in the last, so four pairs are live.
# `coverage(make_corridor(3), np.array([[5, 1], [0, 2], [9, 9]]))` is `0.75`.


# %%
def coverage(P, visits):
    ### BEGIN SOLUTION
    live, waiting = {0}, [0]
    while waiting:
        s = waiting.pop()
        for a in range(len(P[s])):
            for p, s_next, _, terminated in P[s][a]:
                if p > 0 and not terminated and s_next not in live:
                    live.add(s_next)
                    waiting.append(s_next)
    return np.mean(visits[list(live)] > 0)
    ### END SOLUTION


# %% [markdown]
# ## A count bonus
#
# We can pay the agent for novelty. On the $n$-th visit to a pair, it learns from the target
#
# $$r + \frac{\beta}{\sqrt{n}} + \gamma \max_{a'} Q(s', a').$$
#
# The bonus is part of the target, so the update carries it back to earlier states like any reward.
#
# **Task.** `bonus_update` changes `visits[s, a]` and `Q[s, a]` **in place**, and nothing else. It
# counts the visit first, so that $n$ is 1 on the first. Then it moves `Q[s, a]` towards the target
# by the step size `alpha`, a number. A `terminated` step gets its bonus, but no next value. The
# table's entries are used as they stand, whether or not their pairs have been tried.
#
# *Example.* `Q[s, a]` is 1 and `visits[s, a]` is 3. The step pays 0 and leads to a state whose best
# value is 4. With `beta` 2 and `gamma` 0.5, the count becomes 4 and the target is
# $0 + 2/2 + 2 = 3$. So `alpha` 0.5 moves `Q[s, a]` to 2.


# %%
def bonus_update(Q, visits, s, a, reward, s_next, terminated, alpha, beta, gamma):
    ### BEGIN SOLUTION
    visits[s, a] += 1
    bonus = beta / np.sqrt(visits[s, a])
    future = 0.0 if terminated else gamma * np.max(Q[s_next])
    Q[s, a] += alpha * (reward + bonus + future - Q[s, a])
    ### END SOLUTION


# %% [markdown]
# A pair earns its bonus only once it is tried, so we must also say what an *untried* pair is worth.
# That is the table's start value. An *optimistic* start is $\beta / (1 - \gamma)$: the worth of a
# first-visit bonus at every step, for ever. The corridor is deterministic, so the step size is 1.


# %%
def explore(seed, start_value, beta, epsilon):
    """Act in the corridor, starting again after each success, and return the visits."""
    rng = np.random.default_rng(seed)
    Q, visits = np.full((length, 2), float(start_value)), np.zeros((length, 2))
    s = 0
    for _ in range(corridor_steps):
        a = epsilon_greedy(Q[s], epsilon, rng)
        _, s_next, reward, terminated = corridor[s][a][0]
        bonus_update(Q, visits, s, a, reward, s_next, terminated, 1.0, beta, gamma)
        s = 0 if terminated else s_next
    return visits


# %% [markdown]
# **Task.** Run `explore` with five different seeds for each of these agents. `corridor_coverage` is
# the list of their three mean coverages, in this order.
#
# | Agent | Start value | `beta` | `epsilon` |
# | --- | --- | --- | --- |
# | dithering | 0 | 0 | 0.1 |
# | bonus alone | 0 | 0.1 | 0 |
# | bonus, optimistic start | $\beta / (1 - \gamma)$ | 0.1 | 0 |

# %%
### BEGIN SOLUTION
corridor_coverage = [
    np.mean([coverage(corridor, explore(seed, *agent)) for seed in range(5)])
    for agent in [(0, 0, 0.1), (0, 0.1, 0), (0.1 / (1 - gamma), 0.1, 0)]
]
### END SOLUTION

# %%
# Demonstration
shown = {"dithering": (0, 0, 0.1), "bonus alone": (0, 0.1, 0), "optimistic bonus": (2, 0.1, 0)}
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for label, settings in shown.items():
    left.plot(explore(0, *settings)[:-1].sum(axis=1), "o-", label=label)
left.set(xlabel="state", ylabel="visits, seed 0", yscale="symlog", xticks=range(0, length, 2))
left.legend()
right.bar(list(shown), corridor_coverage, color=["C0", "C1", "C2"])
right.set(ylabel="mean coverage")
plt.show()

# %% [markdown]
# ### Three agents
#
# The third agent never explores at random, yet it alone gets across. Why? And why does the bonus
# alone do even worse than dithering?
#
# **Answer: why_bonus_crosses**
#
# ### BEGIN SOLUTION
# Dithering needs 19 lucky choices in a row, and each further state halves that chance. For the
# third agent, untried and rarely tried pairs are worth most, and the update carries that worth back
# along the corridor, so acting greedily walks it straight to the edge of what it knows. From zeros,
# the first action tried in a state collects a bonus and then always beats the untried one, which
# stays at 0. That agent repeats one loop for ever.
# ### END SOLUTION
