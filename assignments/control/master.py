# %% [markdown]
# # Five ways to learn control
#
# Every method here acts epsilon-greedily on a table of action values and moves that table towards
# a *target*. They differ in the target: a whole return, an expectation, a second table's opinion,
# a few rewards and then an estimate, or a remembered step. You will build all five, and then see
# how quickly each spreads the news of a reward through a maze.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded or given name further down.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your functions must be right for any valid input, so take every size and setting from your
#   arguments. A list or an array will do for a table.
# - An experiment's results must be computed by your cell, not typed in.
#
# ## Conventions for every task
#
# - `env` is any Gymnasium world with discrete spaces. It has `env.observation_space.n` states and
#   `env.action_space.n` actions. `env.reset()` starts an episode and returns `(s, info)`, and
#   `env.step(a)` returns `(s_next, reward, terminated, truncated, info)`.
# - Play exactly `num_episodes` episodes. Each lasts until either flag is set.
# - `terminated` is an *ending*: nothing follows, so the target leaves out the next state's value,
#   whatever the table holds there. `truncated` alone is only a time limit, not an ending: the
#   target still *bootstraps*, which means that it uses the table's estimate of what would have
#   followed. A step with both flags is an ending.
# - Tables have the shape `(states, actions)` and start at zero. The step size `alpha` and the
#   exploration rate `epsilon` are constants. To *move* an entry towards a target is to add
#   `alpha * (target - entry)` to it.
# - Every action is chosen as `epsilon_greedy` below does, ties included.
# - `rng` is a NumPy random generator, such as `np.random.default_rng(0)`. `rng.random()` is uniform
#   between 0 and 1, and `rng.integers(k)` is one of 0 to `k - 1`. Draw from it, and a run can be
#   repeated.

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np


def epsilon_greedy(q, epsilon, rng):
    """With probability epsilon any action; otherwise one of the best in the row `q`."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    top = max(q)
    best = [a for a, value in enumerate(q) if value == top]
    return best[rng.integers(len(best))]


# %% [markdown]
# The worked examples use a chain with one action, so that they leave nothing to chance. It goes
# from state 0 to 1, back to 0, and then ends in state 2. The three steps pay 1, 2 and 4.


# %%
class Chain(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.ahead = [(1, 1.0, False), (0, 2.0, False), (2, 4.0, True)]
        return 0, {}

    def step(self, action):
        return *self.ahead.pop(0), False, {}


# %% [markdown]
# ## Monte Carlo control
#
# Monte Carlo does not bootstrap. It waits for the episode to be over, and uses the returns that
# really followed: $G_t = r_t + \gamma r_{t+1} + \gamma^2 r_{t+2} + \dots$, where $r_t$ is the
# reward of step $t$.
#
# **Task.** `mc_control` returns `Q`. It plays a whole episode on the current `Q`, and then updates
# it. The episode gives each pair `(s, a)` in it one return: that from the pair's *first* visit. An
# entry is the mean of all the returns that its pair has had, or 0 if it has had none. If a time
# limit cuts the episode, its returns are what it collected until then.
#
# *Example.* On the chain with $\gamma = 0.5$ the returns are 3, 4 and 4. State 0 is first visited
# at step 0, so the table is `[[3], [4], [0]]`.


# %%
def mc_control(env, num_episodes, gamma, epsilon, rng):
    ### BEGIN SOLUTION
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    counts = np.zeros_like(Q)
    for _ in range(num_episodes):
        s, _ = env.reset()
        steps, done = [], False
        while not done:
            a = epsilon_greedy(Q[s], epsilon, rng)
            s_next, reward, terminated, truncated, _ = env.step(a)
            steps.append((s, a, reward))
            s, done = s_next, terminated or truncated
        G, first = 0.0, {}
        for s, a, reward in reversed(steps):
            G = reward + gamma * G
            first[s, a] = G
        for pair, G in first.items():
            counts[pair] += 1
            Q[pair] += (G - Q[pair]) / counts[pair]
    return Q
    ### END SOLUTION


# %%
# Demonstration
print(mc_control(Chain(), 2, 0.5, 0.1, np.random.default_rng(0)))

# %% [markdown]
# ## Expected SARSA
#
# SARSA's target uses the value of one sampled next action. Expected SARSA removes that noise by
# averaging over the actions that its policy $\pi$ might take:
#
# $$r + \gamma \sum_{a'} \pi(a' \mid s') \, Q(s', a').$$
#
# **Task.** `expected_sarsa` returns `Q`. After each step it moves `Q[s, a]` towards that target.
# $\pi$ is its own epsilon-greedy policy: every action has an equal part of `epsilon`, and the best
# actions split the remaining `1 - epsilon` equally.
#
# *Example.* If `Q[s_next]` is `[4, 4, 1]` and epsilon is 0.3, then $\pi$ is `[0.45, 0.45, 0.1]` and
# the expectation is 3.7. On the chain with $\alpha = \gamma = 0.5$, two episodes give
# `[[2.953125], [2.0390625], [0]]`.


# %%
def expected_sarsa(env, num_episodes, alpha, gamma, epsilon, rng):
    ### BEGIN SOLUTION
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        s, _ = env.reset()
        done = False
        while not done:
            a = epsilon_greedy(Q[s], epsilon, rng)
            s_next, reward, terminated, truncated, _ = env.step(a)
            expected = epsilon * Q[s_next].mean() + (1 - epsilon) * Q[s_next].max()
            target = reward if terminated else reward + gamma * expected
            Q[s, a] += alpha * (target - Q[s, a])
            s, done = s_next, terminated or truncated
    return Q
    ### END SOLUTION


# %%
# Demonstration
print(expected_sarsa(Chain(), 2, 0.5, 0.5, 0.1, np.random.default_rng(0)))

# %% [markdown]
# ## Double Q-learning
#
# Q-learning's target, $r + \gamma \max_{a'} Q(s', a')$, is too high on average, because the largest
# of several noisy estimates is probably one whose noise is positive. Double Q-learning keeps two
# tables, and lets one pick the next action and the other value it.
#
# **Task.** `double_q_learning` returns `(Q1, Q2)`. It acts on their sum. After each step a fair
# coin, tossed afresh, picks the one table to update. That table picks the best action in `s_next`
# (any of them, if several tie), and the other table values it. So on heads `Q1[s, a]` moves towards
#
# $$r + \gamma \, Q_2\big(s', \arg\max_{a'} Q_1(s', a')\big),$$
#
# and on tails the tables swap roles.
#
# *Example.* Let `Q1[s_next]` be `[1, 3]` and `Q2[s_next]` be `[8, 2]`, with a reward of 1 and
# $\gamma = 0.5$. The target is $1 + 0.5 \cdot 2 = 2$ on heads, and $1 + 0.5 \cdot 1 = 1.5$ on
# tails.


# %%
def double_q_learning(env, num_episodes, alpha, gamma, epsilon, rng):
    ### BEGIN SOLUTION
    Q1, Q2 = np.zeros((2, env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        s, _ = env.reset()
        done = False
        while not done:
            a = epsilon_greedy(Q1[s] + Q2[s], epsilon, rng)
            s_next, reward, terminated, truncated, _ = env.step(a)
            picks, values = (Q1, Q2) if rng.random() < 0.5 else (Q2, Q1)
            ahead = values[s_next, np.argmax(picks[s_next])]
            target = reward if terminated else reward + gamma * ahead
            picks[s, a] += alpha * (target - picks[s, a])
            s, done = s_next, terminated or truncated
    return Q1, Q2
    ### END SOLUTION


# %%
# Demonstration
# With gamma = 0, both tables learn that state 1 pays 2.
print(*double_q_learning(Chain(), 50, 0.5, 0.0, 0.1, np.random.default_rng(0)), sep="\n")

# %% [markdown]
# ## n-step SARSA
#
# Between one step and the whole episode lies the target that takes $n$ rewards and then bootstraps:
#
# $$r_t + \gamma r_{t+1} + \dots + \gamma^{n-1} r_{t+n-1} + \gamma^n Q(s_{t+n}, a_{t+n}).$$
#
# **Task.** `n_step_sarsa` returns `Q`, for any `n` of 1 or more.
#
# - Each step's `Q[s, a]` moves once towards its target. Updates are made in time order, as soon as
#   their `n` rewards are known, and each reads `Q` as it then stands.
# - The action $a_{t+n}$ in the target is the one that the agent then takes.
# - When the episode is over, the steps that still wait get their updates, in order, from the fewer
#   rewards that are left. After an ending they do not bootstrap. At a time limit, draw *one* more
#   action in the last state as usual. It is never taken, but they all bootstrap on it, each
#   discounting by $\gamma^k$ if it has $k$ rewards.
#
# *Example.* On the chain with $n = 2$ and $\alpha = \gamma = 0.5$, the first episode's targets are
# $1 + 0.5 \cdot 2 + 0.25 \cdot 0 = 2$, then $2 + 0.5 \cdot 4 = 4$, then 4. They leave
# `[[2.5], [2], [0]]`, and a second episode leaves `[[3.28125], [3], [0]]`.


# %%
def n_step_sarsa(env, num_episodes, n, alpha, gamma, epsilon, rng):
    ### BEGIN SOLUTION
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        s, _ = env.reset()
        a = epsilon_greedy(Q[s], epsilon, rng)
        waiting, done = [], False
        while not done:
            s_next, reward, terminated, truncated, _ = env.step(a)
            waiting.append((s, a, reward))
            s, a, done = s_next, epsilon_greedy(Q[s_next], epsilon, rng), terminated or truncated
            while len(waiting) == n or (done and waiting):
                G = 0.0 if terminated else Q[s, a]
                for _, _, earned in reversed(waiting):
                    G = earned + gamma * G
                pair = waiting.pop(0)[:2]
                Q[pair] += alpha * (G - Q[pair])
    return Q
    ### END SOLUTION


# %%
# Demonstration
print(n_step_sarsa(Chain(), 2, 2, 0.5, 0.5, 0.1, np.random.default_rng(0)))

# %% [markdown]
# ## Dyna-Q
#
# The methods above use each step once. Dyna-Q remembers what each action did, and between real
# steps it *plans*: it learns again from remembered ones.
#
# **Task.** Write the class `DynaQ`. Each agent has its own table `Q`, an attribute, and its own
# memory.
#
# - `act(s)` returns an action, and changes neither.
# - `learn(s, a, reward, s_next, terminated)` first makes one Q-learning update: it moves `Q[s, a]`
#   towards $r + \gamma \max_{a'} Q(s', a')$, or towards the reward alone if `terminated`.
# - It then remembers this outcome of the pair `(s, a)`, in place of any earlier one.
# - Last, it makes `planning_steps` more such updates, which may be none. Each is on a remembered
#   pair, the newest included, drawn afresh and uniformly: either among all remembered pairs, or
#   first among the remembered states and then among the actions tried in that state.
#
# *Example.* With $\alpha = 0.5$ and 2 planning steps, a new agent that learns
# `(0, 1, 8.0, 2, True)` has only that pair to plan with, so `Q[0, 1]` goes to 4, then 6, then 7.


# %%
class DynaQ:
    def __init__(self, num_states, num_actions, alpha, gamma, epsilon, planning_steps, rng):
        ### BEGIN SOLUTION
        self.Q = np.zeros((num_states, num_actions))
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.planning_steps, self.rng = planning_steps, rng
        self.model = {}
        ### END SOLUTION

    def act(self, s):
        ### BEGIN SOLUTION
        return epsilon_greedy(self.Q[s], self.epsilon, self.rng)
        ### END SOLUTION

    def learn(self, s, a, reward, s_next, terminated):
        ### BEGIN SOLUTION
        def update(s, a, reward, s_next, terminated):
            target = reward if terminated else reward + self.gamma * self.Q[s_next].max()
            self.Q[s, a] += self.alpha * (target - self.Q[s, a])

        update(s, a, reward, s_next, terminated)
        self.model[s, a] = (s, a, reward, s_next, terminated)
        remembered = list(self.model.values())
        for _ in range(self.planning_steps):
            update(*remembered[self.rng.integers(len(remembered))])
        ### END SOLUTION


# %%
# Demonstration
novice = DynaQ(3, 2, 0.5, 0.9, 0.1, 2, np.random.default_rng(0))
novice.learn(0, 1, 8.0, 2, True)
print(novice.Q)

# %% [markdown]
# ## How fast does news travel?
#
# In this maze the agent walks from `S` to `G`. Reaching `G` pays 1 and ends the episode, and every
# other step pays nothing. The shortest way takes 10 steps. A maze notes how many steps each of its
# episodes took, in `lengths`.


# %%
class Maze(gym.Env):
    tiles = "".join(["...#.G", "S#.#..", ".#....", "......"])
    observation_space, action_space = gym.spaces.Discrete(24), gym.spaces.Discrete(4)

    def __init__(self):
        self.lengths = []

    def reset(self, *, seed=None, options=None):
        self.s, self.steps = self.tiles.index("S"), 0
        return self.s, {}

    def step(self, action):
        row = self.s // 6 + (-1, 0, 1, 0)[action]
        column = self.s % 6 + (0, 1, 0, -1)[action]
        if 0 <= row < 4 and 0 <= column < 6 and self.tiles[6 * row + column] != "#":
            self.s = 6 * row + column
        self.steps += 1
        arrived, cut = self.tiles[self.s] == "G", self.steps == 1000
        if arrived or cut:
            self.lengths.append(self.steps)
        return self.s, float(arrived), arrived, cut, {}


# %% [markdown]
# **Predict.** Expected SARSA has just reached `G` for the first time, and made that step's update.
# How many entries of its table are not zero?

# %%
entries_changed = 1  # SOLUTION

# %% [markdown]
# **Task.** Let a new `DynaQ` agent play 10 episodes of a new `Maze()`, with step size 0.5, discount
# 0.9, epsilon 0.1 and 10 planning steps. Do this 20 times, with fresh random draws. Keep the
# episodes' lengths in `dyna_lengths`, of shape `(20, 10)`. They are compared with what correct
# agents give under any seed.

# %%
### BEGIN SOLUTION
dice = np.random.default_rng(0)
dyna_lengths = []
for _ in range(20):
    maze, agent = Maze(), DynaQ(24, 4, 0.5, 0.9, 0.1, 10, dice)
    for _ in range(10):
        s, _ = maze.reset()
        done = False
        while not done:
            a = agent.act(s)
            s_next, reward, terminated, truncated, _ = maze.step(a)
            agent.learn(s, a, reward, s_next, terminated)
            s, done = s_next, terminated or truncated
    dyna_lengths.append(maze.lengths)
### END SOLUTION

# %% [markdown]
# The other four now get the same maze and settings. The maps show the best value in each state
# after one episode, and the curves show what that is worth in the episodes that follow.

# %%
# Demonstration
methods = {
    "Monte Carlo": lambda env, k, rng: mc_control(env, k, 0.9, 0.1, rng),
    "4-step SARSA": lambda env, k, rng: n_step_sarsa(env, k, 4, 0.5, 0.9, 0.1, rng),
    "Expected SARSA": lambda env, k, rng: expected_sarsa(env, k, 0.5, 0.9, 0.1, rng),
    "Double Q": lambda env, k, rng: np.mean(double_q_learning(env, k, 0.5, 0.9, 0.1, rng), axis=0),
}
_, panels = plt.subplot_mosaic("abee;cdee", figsize=(11, 4), layout="constrained")
for place, (label, method) in zip("abcd", methods.items(), strict=True):
    best = np.max(method(Maze(), 1, np.random.default_rng(3)), axis=1)
    panels[place].imshow(best.reshape(4, 6), cmap="Blues", vmin=0, vmax=1)
    for state, tile in enumerate(Maze.tiles):
        panels[place].text(state % 6, state // 6, tile.strip("."), ha="center", va="center")
    panels[place].set(title=label, xticks=[], yticks=[])
    mazes = [Maze() for _ in range(20)]
    for seed, world in enumerate(mazes):
        method(world, 10, np.random.default_rng(seed))
    panels["e"].plot(range(1, 11), np.median([m.lengths for m in mazes], axis=0), label=label)
panels["e"].plot(range(1, 11), np.median(dyna_lengths, axis=0), label="Dyna-Q")
panels["e"].axhline(10, color="black", linestyle=":", label="shortest way")
panels["e"].set(xlabel="episode", ylabel="steps, median of 20 runs", yscale="log")
panels["e"].legend()
plt.show()

# %% [markdown]
# ### Spreading the news
#
# Why do 4-step SARSA and Dyna-Q find a short way in fewer episodes than Expected SARSA? What would
# go wrong with this Dyna-Q if the maze were slippery, so that an action had several outcomes?
#
# **Answer: why_faster**
#
# ### BEGIN SOLUTION
# A one-step update can only pass the reward back by one state each time that the agent walks that
# way, so Expected SARSA needs about as many episodes as the way has steps. A 4-step target hands it
# to the last four pairs at once. Dyna-Q makes one-step updates too, but replays remembered steps,
# so values flow back without any walking. Its memory holds only each pair's latest outcome. In a
# slippery maze it would plan as if that one sample were certain, and its values would swing with
# the latest luck instead of settling at the mean.
# ### END SOLUTION
