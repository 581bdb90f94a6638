# %% [markdown]
# # Learning with linear features
#
# A table has one entry for each state, and learns about a state only by visiting it. A car's
# position and speed never come out the same twice, so it needs something that *generalises*. Here
# a state is described by a vector of *features* $x(s)$, and its value is a weighted sum of them:
#
# $$\hat v(s) = w \cdot x(s).$$
#
# You will build two kinds of features and two learners, and then drive a car up a hill that is too
# steep for its engine. The reading is Sutton and Barto, sections 9.3 to 9.5 and 10.1.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded or given name further down.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your functions must be right for any valid input, so take sizes and settings from your
#   arguments. The checks may give the *given* names other values, as if you had edited their lines.
# - Leave your arguments unchanged, unless the task says "in place". That means changing the array
#   that you were handed: `w += ...` does, and `w = w + ...` does not. What such a function returns
#   is ignored.
# - A list, a tuple or an array will do wherever one of them is asked for.
# - An experiment's results must be computed by your cell, not typed in.
#
# `rng` is a NumPy random generator, such as `np.random.default_rng(0)`. `rng.random()` draws a
# number between 0 and 1, and `rng.integers(n)` one of 0 to `n - 1`. Drawing everything from one
# generator makes a run repeatable. `epsilon_greedy` is given: `q` is an array of action values.

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    top = max(q)
    best = [a for a, value in enumerate(q) if value == top]
    return best[rng.integers(len(best))]


# %% [markdown]
# ## State aggregation
#
# The simplest features put neighbouring states in groups, and give each group one weight.
#
# **Task.** The states are the integers 0 to `num_states - 1`. The first `group_size` of them form
# group 0, the next `group_size` group 1, and so on; the last group may be smaller than the others.
# `group_features(s, num_states, group_size)` returns a vector with one entry for each group: 1 for
# the group of `s`, and 0 for the rest.
#
# *Example.* With 7 states in groups of 3, the groups are {0, 1, 2}, {3, 4, 5} and {6}. So
# `group_features(3, 7, 3)` is `[0, 1, 0]`.


# %%
def group_features(s, num_states, group_size):
    ### BEGIN SOLUTION
    x = np.zeros((num_states + group_size - 1) // group_size)
    x[s // group_size] = 1.0
    return x
    ### END SOLUTION


# %% [markdown]
# ## Semi-gradient TD(0)
#
# After a step from $s$ to $s'$, TD(0) moves $\hat v(s)$ towards the target $r + \gamma \hat v(s')$.
# The gradient of $\hat v(s)$ with respect to $w$ is just $x(s)$, so
#
# $$w \leftarrow w + \alpha \, \big(r + \gamma \, w \cdot x(s') - w \cdot x(s)\big) \, x(s).$$
#
# The target depends on $w$ too, but is treated as a fixed number: hence *semi*-gradient.
#
# **Task.** `semi_gradient_td(w, episode, features, alpha, gamma)` makes this update for each step
# of `episode`, from first to last, each time with `w` as it then stands.
#
# - It changes the float array `w` **in place**, from whatever values it holds.
# - `episode` is a list of `(s, a, reward, s_next, terminated)`, with at least one step.
# - `features(s)` returns $x(s)$, an array as long as `w`. It may hold any real numbers, not only 0
#   and 1. Do not change that array. Use `alpha` as it is given, without scaling it.
# - The target of a `terminated` step is its reward alone, whatever the features of `s_next` are. An
#   episode that a time limit cut ends with `terminated` false, and its last step is like any other.
#
# *Example.* Let `w` be `[1, 2]`, $x(s)$ be `[1, 0.5]` and $x(s')$ be `[0, 2]`, with reward 1,
# `gamma` 0.5 and `alpha` 0.1. The value is 2 and the target is 1 + 0.5 * 4 = 3, so `w` becomes
# `[1.1, 2.05]`. Had the step been `terminated`, it would become `[0.9, 1.95]`.


# %%
def semi_gradient_td(w, episode, features, alpha, gamma):
    ### BEGIN SOLUTION
    for s, _, reward, s_next, terminated in episode:
        x = features(s)
        target = reward if terminated else reward + gamma * (w @ features(s_next))
        w += alpha * (target - w @ x) * x
    ### END SOLUTION


# %% [markdown]
# Try both on a random walk over 100 states. It starts in the middle and jumps up to 10 states to
# either side, until it falls off the left end, which pays -1, or the right end, which pays 1. After
# 300 episodes, which size of group is nearest to the truth, and what is wrong with the other two?


# %%
# Demonstration
def random_walk(rng):
    episode, s = [], 50
    while 0 <= s < 100:
        s_next = s + int(rng.integers(-10, 11))
        reward = float(s_next >= 100) - float(s_next < 0)
        episode.append((s, 0, reward, s_next % 100, reward != 0))
        s = s_next
    return episode


def walk_values(episodes, group_size):
    rows = np.array([group_features(s, 100, group_size) for s in range(100)], dtype=float)
    weights = np.zeros(rows.shape[1])
    for episode in episodes:
        semi_gradient_td(weights, episode, lambda s: rows[s], 0.03, 1.0)
    return rows @ weights


walker = np.random.default_rng(0)
walks = [random_walk(walker) for _ in range(300)]
for size in (1, 10, 50):
    plt.step(range(100), walk_values(walks, size), where="mid", label=f"groups of {size}")
jumps = (np.abs(np.arange(100)[:, None] - np.arange(-10, 110)) <= 10) / 21
pay = jumps[:, 110:].sum(axis=1) - jumps[:, :10].sum(axis=1)
plt.plot(np.linalg.solve(np.eye(100) - jumps[:, 10:110], pay), "k--", label="true values")
plt.gca().set(xlabel="state", ylabel="value")
plt.legend()
plt.show()

# %% [markdown]
# ## Tile coding
#
# Wide groups learn fast but stay coarse, and narrow ones are exact but slow. Tile coding gets the
# best of both. It covers the states with several coarse grids, the *tilings*, each shifted by a
# different fraction of a tile. A point lies in one tile of each, and two points share more tiles
# the nearer they are.
#
# **Task.** `tile_features(x, low, high, tilings, tiles)` returns `tilings` integers: for each
# tiling, the index of the tile that holds the point `x`.
#
# - `x`, `low` and `high` are float arrays of one length, which may be 1, 2 or more. `x` lies in the
#   box from `low` to `high`, **edges included**. `tilings` and `tiles` are integers, 1 or more.
# - Each tiling is a fixed grid, the same in every call, of tiles `(high - low) / tiles` wide. Only
#   the box's edge may cut a tile short, so a shifted grid needs `tiles + 1` tiles along each axis.
#   A point exactly between two tiles may go to either.
# - No two tilings have the same offset, and a shift by whole tiles does not count as another one.
#   The choice is otherwise yours. The experiment below needs them well spread, for instance with
#   tiling `k` shifted by `k / tilings` of a tile along every axis.
# - Different tiles have different indices, within a tiling and across tilings. The indices run from
#   0 to below `tilings * (tiles + 1) ** len(x)`. Any such numbering is right.
#
# *Example.* Take the line from 0 to 1, with 2 tilings and `tiles` 2. One right choice is:
#
# | Tiling | Its tiles | Their indices |
# | --- | --- | --- |
# | 0 | 0 to 0.5, 0.5 to 1, and the point 1 | 0, 1, 2 |
# | 1 | 0 to 0.25, 0.25 to 0.75, 0.75 to 1 | 3, 4, 5 |
#
# Then the point 0.3 gives `[0, 4]`, and 0.6 gives `[1, 4]`.


# %%
def tile_features(x, low, high, tilings, tiles):
    ### BEGIN SOLUTION
    position = (x - low) / (high - low) * tiles
    k = np.arange(tilings)
    cells = np.floor(position + k[:, None] / tilings).astype(int)
    return k * (tiles + 1) ** len(x) + cells @ (tiles + 1) ** np.arange(len(x))
    ### END SOLUTION


# %% [markdown]
# ## Semi-gradient SARSA
#
# To control, keep one row of weights for each action: $\hat q(s, a) = w_a \cdot x(s)$. After taking
# $a$ in $s$, choose the next action $a'$ in $s'$, and then change the row of $a$ alone:
#
# $$w_a \leftarrow w_a + \alpha \, \big(r + \gamma \, \hat q(s', a') - \hat q(s, a)\big) \, x(s).$$
#
# **Task.** `semi_gradient_sarsa(env, features, w, num_episodes, alpha, gamma, epsilon, rng)` plays
# `num_episodes` episodes of `env`, and makes this update after every step.
#
# - `env` is any Gymnasium world with arrays for observations and actions numbered from 0.
#   `env.reset()` returns `(obs, info)`, and `env.step(a)` returns
#   `(obs, reward, terminated, truncated, info)`. It is already seeded.
# - It changes the float array `w`, of shape `(actions, features)`, **in place**, from whatever
#   values it holds. An action's value is `w[a] @ features(obs)`. As before, `features` may return
#   any real numbers, and `alpha` is used as it is given.
# - Every action, an episode's first included, is chosen as `epsilon_greedy` does, with the same
#   `epsilon` throughout. The action in the target is the one that it then takes.
# - An episode lasts until `env.step` sets either flag. If it is `terminated`, the target is the
#   reward alone. If it is only `truncated`, by a time limit, draw $a'$ as usual and bootstrap on
#   it, although it is never taken.
#
# *Example.* Let `w` be `[[1, 2], [0, 1]]`, with the features, reward and settings of the TD
# example. If $a$ is 0 and $a'$ is 1, the value is 2 and the target is 1 + 0.5 * 2 = 2, so nothing
# moves. If $a'$ is 0, the target is 3, and `w` becomes `[[1.1, 2.05], [0, 1]]`.


# %%
def semi_gradient_sarsa(env, features, w, num_episodes, alpha, gamma, epsilon, rng):
    ### BEGIN SOLUTION
    for _ in range(num_episodes):
        x = features(env.reset()[0])
        a = epsilon_greedy(w @ x, epsilon, rng)
        done = False
        while not done:
            obs, reward, terminated, truncated, _ = env.step(a)
            x_next = features(obs)
            a_next = epsilon_greedy(w @ x_next, epsilon, rng)
            target = reward if terminated else reward + gamma * (w[a_next] @ x_next)
            w[a] += alpha * (target - w[a] @ x) * x
            x, a, done = x_next, a_next, terminated or truncated
    ### END SOLUTION


# %% [markdown]
# ## The mountain car
#
# A car stands in a valley, and must reach the top of the right-hand hill. It sees its position and
# its velocity, and can push left, coast or push right. The engine is too weak to climb directly, so
# it has to swing. Each step costs 1, and an episode is cut after 500 steps.
#
# `make_car()` gives a new world, which keeps its episodes' lengths in `length_queue`.
# `car_features(tilings, tiles)` gives a function `features`, whose vector has a 1 at each of your
# tiles' indices.


# %%
def make_car():
    env = gym.make("MountainCar-v0", max_episode_steps=500)
    env = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=10_000)
    env.reset(seed=0)
    return env


def car_features(tilings, tiles):
    low, high = np.array([-1.2, -0.07]), np.array([0.6, 0.07])

    def features(obs):
        x = np.zeros(tilings * (tiles + 1) ** 2)
        x[list(tile_features(np.clip(obs, low, high), low, high, tilings, tiles))] = 1.0
        return x

    return features


# %% [markdown]
# **Predict.** With 8 tilings, 8 features are 1 at once. Which `alpha` makes a single update move
# $\hat q(s, a)$ exactly half of the way to its target?

# %%
half_way_alpha = 0.0625  # SOLUTION

# %% [markdown]
# **Task.** Train weights `w_car` from zeros on a new car, for 60 episodes, with 8 tilings and
# `tiles` 8. Use `alpha` 0.05, `gamma` 1 and `epsilon` 0. Keep the 60 episodes' lengths in a list,
# `car_steps`. They are compared with what correct training gives under any seed.

# %%
### BEGIN SOLUTION
car = make_car()
w_car = np.zeros((3, 8 * 9**2))
semi_gradient_sarsa(car, car_features(8, 8), w_car, 60, 0.05, 1.0, 0.0, np.random.default_rng(0))
car_steps = list(car.length_queue)
### END SOLUTION

# %% [markdown]
# Here are three rivals with a single grid each, which is state aggregation. The coarsest has tiles
# as wide as yours. The finest has tiles 8 times narrower, so it tells points apart as finely as
# your 8 tilings do together. All four move a value by the same share of its error.


# %%
# Demonstration
def one_grid_steps(tiles):
    env, weights = make_car(), np.zeros((3, (tiles + 1) ** 2))
    rng = np.random.default_rng(0)
    semi_gradient_sarsa(env, car_features(1, tiles), weights, 60, 0.4, 1.0, 0.0, rng)
    return list(env.length_queue)


_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
curves = {"8 tilings, 8 x 8": car_steps}
curves |= {f"1 tiling, {tiles} x {tiles}": one_grid_steps(tiles) for tiles in (8, 16, 64)}
for (label, steps), line in zip(curves.items(), ["-", "-", "-", "k:"], strict=True):
    left.plot(range(5, 61), np.convolve(steps, np.ones(5) / 5, "valid"), line, label=label)
left.set(xlabel="episode", ylabel="steps, mean of the last 5", ylim=(0, 520))
left.legend()
positions, velocities = np.linspace(-1.2, 0.5, 60), np.linspace(-0.07, 0.07, 60)
tiled = car_features(8, 8)
costs = [[-np.max(w_car @ tiled(np.array([p, v]))) for p in positions] for v in velocities]
plt.colorbar(right.pcolormesh(positions, velocities, costs), label="estimated steps to go")
right.set(xlabel="position", ylabel="velocity", title="What 8 tilings have learned")
plt.show()

# %% [markdown]
# ### Four cars
#
# Why does the coarsest single grid fail, and why the finest, where 8 tilings succeed? And with
# `epsilon` 0, what makes the car explore at all?
#
# **Answer: why_tilings**
#
# ### BEGIN SOLUTION
# The fine grid does not generalise: an update changes one tiny cell, and thousands of cells must
# each be visited many times. The coarse grid generalises, but gives one value and one action to
# states that need different ones, so it never swings. With 8 tilings an update spreads as widely
# as a coarse tile, while the offsets still tell near points apart. The car explores because zero is
# optimistic: every true value is negative, so whatever it has tried looks worse than what it has
# not.
# ### END SOLUTION
