# %% [markdown]
# # On-policy and off-policy learning
#
# An agent that explores has two policies: the *behaviour*, which chooses its actions, and the
# greedy policy, which it would follow if it stopped exploring. An on-policy method learns the
# values of the first. An off-policy method can learn those of the second, from anybody's data.
# You will build both kinds, and then see what taking a maximum over noisy estimates does.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded or given name further down.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your functions must be right for any valid input. The checks may give the *given* names other
#   values, as if you had edited the lines that set them. So write `gamma`, never `0.95`, and take
#   sizes from your arguments.
# - Leave your arguments unchanged, unless the task says "in place".
# - A list, a tuple or an array will do wherever one of them is asked for. Typed words may be in any
#   case, and typed numbers may have more decimals than are asked for.
# - An experiment's results must be computed by your cell, not typed in.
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
# - An episode's *undiscounted return* is the plain sum of its rewards.
# - To *bootstrap* on an entry is to use it in a target, as an estimate of all that follows.
# - To change an array *in place* is to assign to its entries, as in `Q[s, a] = 1`. The caller sees
#   that change. It does not see `Q = Q + 1`, which makes a new array.
# - A *generator* is a function that says `yield` in place of `return`. It hands over one value, and
#   goes on from there when the next is wanted. Calling it runs nothing yet: `list(...)` or a `for`
#   loop does. Here `list(squares(3))` gives `[0, 1, 4]`:
#
#         def squares(count):
#             for i in range(count):
#                 yield i * i

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

gamma = 0.95


def linear_schedule(start, end, num_steps):
    return lambda step: start + (end - start) * min(step / num_steps, 1.0)


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(best[rng.integers(len(best))])


# %% [markdown]
# ## SARSA
#
# Q-learning's target, $r + \gamma \max_{a'} Q(s', a')$, supposes that the next action will be the
# best one. SARSA chooses the next action $a'$ first, and uses that:
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha \, \big(r + \gamma \, Q(s', a') - Q(s, a)\big).$$
#
# **Task.** `sarsa` is a *generator*: it plays `num_episodes` episodes of the `env` that it is
# given, any Gymnasium world with discrete spaces, and after each yields its undiscounted return.
#
# - It updates `Q` and `visits` **in place**, from whatever values they hold. At each step it counts
#   the visit first, then uses the step size `alpha(visits[s, a])`. It discounts by `gamma`.
# - Every action, an episode's first included, is chosen as `epsilon_greedy` does. Epsilon follows
#   the episode's index, counted from 0, in a line from 1 to 0.05 over `num_episodes // 2`.
# - The action in the target is the one that it then takes.
# - An episode lasts until `env.step` sets either flag. If it is `terminated`, the target is the
#   reward alone. If it is only `truncated`, draw $a'$ from the behaviour as usual and bootstrap on
#   it, although it is never taken.
# - Use `seed` for your generator and to seed the environment, once.
#
# *Example.* `Q[s, a]` is 2 and `visits[s, a]` is 9. The step pays 1 and leads to a state with the
# values `[4, 0]`, where the agent explores and picks action 1. The count becomes 10, so the step
# size is 0.5. The target is $1 + 0.95 \cdot 0$, and `Q[s, a]` becomes $2 + 0.5 \, (1 - 2) = 1.5$.
# The next step takes action 1.


# %%
def sarsa(seed, Q, visits, env, num_episodes, alpha=lambda n: 1 / (1 + 0.1 * n)):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    schedule = linear_schedule(1.0, 0.05, num_episodes // 2)
    for episode in range(num_episodes):
        epsilon = schedule(episode)
        s, _ = env.reset()
        a = epsilon_greedy(Q[s], epsilon, rng)
        total, done = 0.0, False
        while not done:
            s_next, reward, terminated, truncated, _ = env.step(a)
            a_next = epsilon_greedy(Q[s_next], epsilon, rng)
            target = reward if terminated else reward + gamma * Q[s_next, a_next]
            visits[s, a] += 1
            Q[s, a] += alpha(visits[s, a]) * (target - Q[s, a])
            total += reward
            s, a, done = s_next, a_next, terminated or truncated
        yield total
    ### END SOLUTION


# %% [markdown]
# ## The cliff
#
# The agent walks from the bottom left of a 4x12 grid to the bottom right. Each step costs 1.
# Between the two corners lies a cliff: a step into it costs 100 and leads back to the start. Here
# is the world, and Q-learning to compare with.

# %%
cliff = gym.make("CliffWalking-v1", max_episode_steps=100)


def q_learning(seed, Q, visits, env, num_episodes, alpha=lambda n: 1 / (1 + 0.1 * n)):
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    schedule = linear_schedule(1.0, 0.05, num_episodes // 2)
    for episode in range(num_episodes):
        s, _ = env.reset()
        total, done = 0.0, False
        while not done:
            a = epsilon_greedy(Q[s], schedule(episode), rng)
            s_next, reward, terminated, truncated, _ = env.step(a)
            visits[s, a] += 1
            target = reward if terminated else reward + gamma * np.max(Q[s_next])
            Q[s, a] += alpha(visits[s, a]) * (target - Q[s, a])
            total += reward
            s, done = s_next, terminated or truncated
        yield total


# %% [markdown]
# **Predict.** After training, whose greedy route runs along the very edge of the cliff?
# Answer `"sarsa"`, `"q-learning"`, `"both"` or `"neither"`.

# %%
edge_walker = "q-learning"  # SOLUTION

# %% [markdown]
# **Task.** Train a table `Q_sarsa` of shape `(48, 4)` from zeros with `sarsa` on `cliff`, for 500
# episodes with the constant step size 0.1. Keep the returns in `sarsa_returns`. The values beside
# the cliff are compared with what correct training gives under any seed.

# %%
### BEGIN SOLUTION
Q_sarsa = np.zeros((48, 4))
sarsa_returns = list(sarsa(0, Q_sarsa, np.zeros((48, 4)), cliff, 500, lambda n: 0.1))
### END SOLUTION

# %%
# Demonstration
Q_greedy = np.zeros((48, 4))
greedy_returns = list(q_learning(0, Q_greedy, np.zeros((48, 4)), cliff, 500, lambda n: 0.1))


def show_route(axes, table, title):
    """Shade each state by its value, and follow the greedy actions from the start."""
    values = np.max(table, axis=1)
    values[37:47] = np.nan
    image = axes.imshow(values.reshape(4, 12), cmap="Blues_r", vmin=-20, vmax=0)
    route = [36]
    while route[-1] != 47 and len(route) < 48:
        route.append(cliff.unwrapped.P[route[-1]][np.argmax(table[route[-1]])][0][1])
    axes.plot(np.mod(route, 12), np.floor_divide(route, 12), "o-", color="C1")
    axes.text(5.5, 3, "cliff", ha="center", va="center")
    axes.set(title=title, xticks=[], yticks=[])
    plt.colorbar(image, label="value")


_, panels = plt.subplot_mosaic("ac;bc", figsize=(11, 4), layout="constrained")
show_route(panels["a"], Q_sarsa, "SARSA")
show_route(panels["b"], Q_greedy, "Q-learning")
for label, earned in {"SARSA": sarsa_returns, "Q-learning": greedy_returns}.items():
    panels["c"].plot(range(50, 501), np.convolve(earned, np.ones(50) / 50, "valid"), label=label)
panels["c"].set(xlabel="episode", ylabel="return, mean of the last 50", ylim=(-150, 0))
panels["c"].legend()
plt.show()

# %% [markdown]
# ### Two routes
#
# Why do the routes differ? Which method can expect more while it still explores, and which once
# exploration is switched off?
#
# **Answer: why_safer_route**
#
# ### BEGIN SOLUTION
# SARSA bootstraps on the actions that it takes, exploring ones included. Beside the cliff some of
# those fall, so these states get low values and it keeps its distance. Q-learning bootstraps on the
# best action, as if it never explored, and finds the shortest route. While it does explore it falls
# off that route now and then, and earns less than SARSA; with exploration off, it earns more.
# ### END SOLUTION

# %% [markdown]
# ## Learning from a fixed log
#
# Now somebody else has acted, and we have only the record. A *transition* is a tuple
# `(s, a, reward, s_next, terminated)`, and an *episode* is a list of them. This log is of a
# uniformly random walker on the 4x4 lake, without slipping.


# %%
def random_episodes(env, count, rng):
    episodes = []
    for _ in range(count):
        s, _ = env.reset()
        episodes.append([])
        done = False
        while not done:
            a = int(rng.integers(env.action_space.n))
            s_next, reward, terminated, truncated, _ = env.step(a)
            episodes[-1].append((s, a, float(reward), s_next, terminated))
            s, done = s_next, terminated or truncated
    return episodes


calm_lake = gym.make("FrozenLake-v1", is_slippery=False)
logged_episodes = random_episodes(calm_lake, 500, np.random.default_rng(0))

# %% [markdown]
# Monte Carlo prediction does not bootstrap. It averages the returns that really followed,
# $G_t = r_t + \gamma r_{t+1} + \gamma^2 r_{t+2} + \dots$, where $r_t$ is the reward of step $t$.
#
# **Task.** `monte_carlo(episodes, shape, gamma)` returns a table of that `shape`. An episode gives
# each pair `(s, a)` in it one return: that from the pair's *first* visit. The pair's entry is the
# mean of its returns, or 0 if it has none. An episode that was cut short counts as far as it goes.
#
# *Example.* With `gamma` 0.5, the rewards 1, 2 and 4 give the returns 3, 4 and 4. The second step
# repeats a pair, so
# `monte_carlo([[(0, 0, 1, 0, False), (0, 0, 2, 1, False), (1, 1, 4, 0, True)]], (2, 2), 0.5)` is
# `[[3, 0], [0, 4]]`.


# %%
def monte_carlo(episodes, shape, gamma):
    ### BEGIN SOLUTION
    totals, counts = np.zeros(shape), np.zeros(shape)
    for episode in episodes:
        G, first = 0.0, {}
        for s, a, reward, _, _ in reversed(episode):
            G = reward + gamma * G
            first[s, a] = G
        for pair, G in first.items():
            totals[pair] += G
            counts[pair] += 1
    return totals / np.maximum(counts, 1)
    ### END SOLUTION


# %% [markdown]
# Q-learning's update never asks who chose the action, so it works on a log as it does live.
#
# **Task.** `learn_from_log(Q, log, num_sweeps, alpha, gamma)` goes `num_sweeps` times through
# `log`, a flat list of transitions, from first to last. It applies Q-learning's update to each at
# once, with the constant step size `alpha`. It changes `Q` **in place**, from whatever values it
# holds. The target of a `terminated` transition is its reward alone.
#
# *Example.* Take `Q = np.zeros((2, 1))`, `log = [(0, 0, 0.0, 1, False), (1, 0, 8.0, 0, True)]`, and
# `alpha` and `gamma` 0.5. The first sweep leaves `[[0], [4]]`, and the second `[[1], [6]]`.


# %%
def learn_from_log(Q, log, num_sweeps, alpha, gamma):
    ### BEGIN SOLUTION
    for _ in range(num_sweeps):
        for s, a, reward, s_next, terminated in log:
            target = reward if terminated else reward + gamma * np.max(Q[s_next])
            Q[s, a] += alpha * (target - Q[s, a])
    ### END SOLUTION


# %% [markdown]
# **Task.** Make two tables of shape `(16, 4)` from `logged_episodes`, both with `gamma`:
# `Q_monte_carlo`, and `Q_replayed`, which starts at zero and learns from all the transitions in
# their order, in 3 sweeps with step size 0.5.

# %%
### BEGIN SOLUTION
Q_monte_carlo = monte_carlo(logged_episodes, (16, 4), gamma)
Q_replayed = np.zeros((16, 4))
learn_from_log(Q_replayed, [step for steps in logged_episodes for step in steps], 3, 0.5, gamma)
### END SOLUTION


# %%
# Demonstration
def show_values(axes, table, title):
    axes.imshow(np.max(table, axis=1).reshape(4, 4), cmap="Blues", vmin=0, vmax=1.6)
    for state, tile in enumerate("SFFFFHFHFFFHHFFG"):
        text = tile if tile in "HG" else f"{np.max(table[state]):.2f}"
        axes.text(state % 4, state // 4, text, ha="center", va="center")
    axes.set(title=f"{title}: best entry of each row", xticks=[], yticks=[])


_, (left, right) = plt.subplots(1, 2, figsize=(8, 4))
show_values(left, Q_monte_carlo, "Monte Carlo")
show_values(right, Q_replayed, "Q-learning")
plt.show()

# %% [markdown]
# The goal is six steps from the start, so the optimal value there is $\gamma^5 = 0.77$.
#
# **Predict.** Suppose that SARSA's update were replayed on a very long log of this kind, with each
# $a'$ read from the log and a decaying step size. Whose values would it reach? Answer
# `"behaviour"` (the random walker's), `"optimal"` or `"neither"`.

# %%
sarsa_on_log = "behaviour"  # SOLUTION

# %% [markdown]
# ## Maximisation bias
#
# The largest of several noisy estimates is probably one whose noise is positive. Q-learning uses
# the same estimates to pick the next action and to value it, so its targets are too high. Double
# Q-learning keeps two tables, trained on different transitions, and splits the two jobs.
#
# **Task.** `double_q_update` moves `Q1[s, a]` **in place** towards its target, by the step size
# `alpha`, a number. `Q1` picks the best action in `s_next`, any of them if several tie, and `Q2`
# values that action. The target of a `terminated` step is its reward alone. Nothing else changes:
# it is the caller who tosses a coin and swaps the tables.
#
# *Example.* In `s_next`, `Q1` holds `[5, 1]` and `Q2` holds `[2, 8]`. `Q1` picks action 0, which
# `Q2` values at 2. With the reward 1 and `gamma` 0.5 the target is 2, so `alpha` 0.5 moves
# `Q1[s, a]` from 0 to 1.


# %%
def double_q_update(Q1, Q2, s, a, reward, s_next, terminated, alpha, gamma):
    ### BEGIN SOLUTION
    best = np.argmax(Q1[s_next])
    target = reward if terminated else reward + gamma * Q2[s_next, best]
    Q1[s, a] += alpha * (target - Q1[s, a])
    ### END SOLUTION


# %% [markdown]
# Action 0 in state 0 pays nothing and leads to state 1. There, each of 8 actions ends the episode
# and pays a standard normal draw. So every true value is 0.
#
# **Task.** Repeat this 2,000 times. Make two tables of zeros, of shape `(2, 8)`, and fill row 1 of
# each with its own fresh rewards, one for each action. Then estimate the value of action 0 in
# state 0 by one update with step size 1 and discount `gamma`, in two ways: by Q-learning on the
# first table alone, and by double Q-learning. Keep the 2,000 results of each in
# `single_estimates` and `double_estimates`.

# %%
### BEGIN SOLUTION
noise = np.random.default_rng(0)
single_estimates, double_estimates = [], []
for _ in range(2000):
    first, second = np.zeros((2, 2, 8))
    first[1], second[1] = noise.normal(size=(2, 8))
    double_q_update(first, first, 0, 0, 0.0, 1, False, 1.0, gamma)
    single_estimates.append(first[0, 0])
    double_q_update(first, second, 0, 0, 0.0, 1, False, 1.0, gamma)
    double_estimates.append(first[0, 0])
### END SOLUTION

# %%
# Demonstration
for label, estimates in {"one table": single_estimates, "two tables": double_estimates}.items():
    plt.hist(
        estimates, np.linspace(-4, 4, 41), alpha=0.6, label=f"{label}: {np.mean(estimates):.2f}"
    )
plt.axvline(0, color="black", linestyle="--")
plt.gca().set(xlabel="estimate of a value that is 0", ylabel="runs")
plt.legend(title="mean")
plt.show()

# %% [markdown]
# ## Too high and too low
#
# Errors of the same size do not last equally long. Take one state and two actions, which always
# pay 1 and 0.5 and end the episode. At each step the agent chooses by `epsilon_greedy` with epsilon
# 0.1, and moves the chosen action's value towards its reward with step size 0.25. Its values `q`
# start with one of two errors:
#
# - `[1.0, 1.5]`: the worse action is *overvalued* by 1;
# - `[0.0, 0.5]`: the better action is *undervalued* by 1.
#
# The error is *repaired* as soon as `q[0] > q[1]`.
#
# **Predict.** What is the exact expected number of steps that repair the undervalued action?

# %%
expected_repair_steps = 60  # SOLUTION

# %% [markdown]
# **Task.** Run each case 500 times, with fresh random draws. Keep each run's number of steps, the
# repairing one included, in `overvalued_steps` and `undervalued_steps`.


# %%
### BEGIN SOLUTION
def steps_to_repair(q, rng):
    steps = 0
    while q[0] <= q[1]:
        a = epsilon_greedy(q, 0.1, rng)
        q[a] += 0.25 * ([1.0, 0.5][a] - q[a])
        steps += 1
    return steps


dice = np.random.default_rng(0)
overvalued_steps = [steps_to_repair(np.array([1.0, 1.5]), dice) for _ in range(500)]
undervalued_steps = [steps_to_repair(np.array([0.0, 0.5]), dice) for _ in range(500)]
### END SOLUTION

# %%
# Demonstration
plt.ecdf(overvalued_steps, label="overvalued")
plt.ecdf(undervalued_steps, label="undervalued")
plt.gca().set(xscale="log", xlabel="steps", ylabel="share of runs repaired")
plt.legend()
plt.show()

# %% [markdown]
# ### From bonus to penalty
#
# An agent that can act does well to *add* a bonus to the actions that it has rarely tried. Methods
# that learn from a fixed log *subtract* such a term. Use the last two experiments to explain why.
#
# **Answer: why_penalty**
#
# ### BEGIN SOLUTION
# An agent that can act tries whatever it overvalues, so that error repairs itself in a few steps,
# while an undervalued action is left alone. It is safer to err upwards. A fixed log never answers
# back: the estimates of rarely logged actions stay noisy, the maximum picks out the lucky ones, and
# bootstrapping spreads them. The final policy would then prefer just the actions that we know least
# about. A penalty that shrinks with the count keeps it to those for which the log has evidence.
# ### END SOLUTION
