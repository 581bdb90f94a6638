# %% [markdown]
# # Q-learning on the frozen lake
#
# The agent crosses a 4x4 lake from the top left to the bottom right. The goal pays 1, a hole ends
# the episode with nothing, and the ice is slippery: a move goes where it is aimed only one time in
# three. You will compute the optimal values from the lake's table, build Q-learning from three
# small parts, and see how close experience alone comes.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments. Helpers and extra cells are welcome.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your functions must be right for any valid input, not only for this lake. The checks may give
#   the *given* names other values, as if you had edited the lines that set them. So write `gamma`,
#   never `0.95`, and take sizes from your arguments.
# - Leave your arguments unchanged, unless the task says "in place".

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

gamma = 0.95
num_episodes = 4000
env = gym.make("FrozenLake-v1")


def show_values(axes, table, title):
    """Draw each state's value and best action."""
    axes.imshow(np.max(table, axis=1).reshape(4, 4), cmap="Blues", vmin=0, vmax=1)
    for state, tile in enumerate(env.unwrapped.desc.flat):
        row = table[state]
        text = tile.decode() if tile in b"HG" else f"{'←↓→↑'[np.argmax(row)]}\n{max(row):.2f}"
        axes.text(state % 4, state // 4, text, ha="center", va="center")
    axes.set(title=title, xticks=[], yticks=[])


# %% [markdown]
# ## The ground truth
#
# Gymnasium keeps a world's rules in a table:
# `P[s][a] = [(probability, s_next, reward, terminated), ...]`. The optimal action values are the
# fixed point of
#
# $$Q(s, a) \leftarrow \sum p \, \big(r + \gamma \max_{a'} Q(s', a')\big),$$
#
# where an outcome that is `terminated` has no second term.
#
# **Task.** `value_iteration(P, gamma)` returns $Q^*$ with shape `(states, actions)`, to within
# 1e-6, for any such table and any `gamma` up to 0.99. Three things differ between tables: rewards
# may be negative; a next state may be listed twice; and an ending may name a state that has value
# in other episodes. If a sweep moves no entry by more than $\delta$, the error can still be
# $\delta \gamma / (1 - \gamma)$.


# %%
def value_iteration(P, gamma):
    ### BEGIN SOLUTION
    Q = np.zeros((len(P), len(P[0])))
    while True:
        V = Q.max(axis=1)
        new = np.zeros_like(Q)
        for s, a in np.ndindex(Q.shape):
            for p, s_next, reward, terminated in P[s][a]:
                new[s, a] += p * (reward + (0.0 if terminated else gamma * V[s_next]))
        if np.abs(new - Q).max() < 1e-10:
            return new
        Q = new
    ### END SOLUTION


# %%
Q_star = value_iteration(env.unwrapped.P, gamma)
show_values(plt.gca(), Q_star, "Q*")
plt.show()

# %% [markdown]
# ## Three parts
#
# A learner should explore much while it knows little, and less later.
#
# **Task.** `linear_schedule(start, end, num_steps)` returns a *function* of the step. It is a
# straight line, rising or falling, from `start` at step 0 to `end` at step `num_steps`, and stays
# at `end` afterwards.


# %%
def linear_schedule(start, end, num_steps):
    ### BEGIN SOLUTION
    return lambda step: start + (end - start) * min(step / num_steps, 1.0)
    ### END SOLUTION


# %% [markdown]
# **Task.** `epsilon_greedy(q, epsilon, rng)` returns an action for the row of values `q`. With
# probability `epsilon` it is uniform over *all* actions, the best included. Otherwise it is a best
# action, uniform over those that tie exactly. Ties matter here: until the goal has been reached
# once, every value is 0.


# %%
def epsilon_greedy(q, epsilon, rng):
    ### BEGIN SOLUTION
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(best[rng.integers(len(best))])
    ### END SOLUTION


# %% [markdown]
# An episode can stop in two ways. If it is `terminated`, the world has ended it, and nothing more
# can be earned. If it is only `truncated`, we have stopped watching: the state that was reached is
# worth as much as ever. Both flags can be set at once.
#
# **Task.** `td_target` returns Q-learning's target, given the next state's row of values.


# %%
def td_target(reward, q_next, gamma, terminated, truncated):
    ### BEGIN SOLUTION
    return reward if terminated else reward + gamma * np.max(q_next)
    ### END SOLUTION


# %% [markdown]
# ## The learner
#
# **Task.** `q_learning` is a *generator*: it plays `num_episodes` episodes of the `env` that it is
# given, and after each one yields the episode's undiscounted return.
#
# - It updates `Q` and `visits` **in place**, from whatever values they hold.
# - At each step it counts the visit first, then moves `Q[s, a]` towards the target by the step
#   size `alpha(visits[s, a])`. It discounts by the given `gamma`.
# - It acts as `epsilon_greedy` does. Epsilon follows the episode's index, counted from 0, in a
#   line from 1 to 0.05 over `num_episodes // 2`.
# - An episode lasts until `env.step` sets either flag. Use `seed` for your generator and to seed
#   the environment, once: the same seed in every `reset` would repeat the same luck.


# %%
def q_learning(seed, Q, visits, env, num_episodes, alpha=lambda n: 1 / (1 + 0.1 * n)):
    ### BEGIN SOLUTION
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
            target = td_target(reward, Q[s_next], gamma, terminated, truncated)
            Q[s, a] += alpha(visits[s, a]) * (target - Q[s, a])
            total += reward
            s, done = s_next, terminated or truncated
        yield total
    ### END SOLUTION


# %% [markdown]
# **Task.** Train a table `Q` from zeros on `env`, for `num_episodes` episodes with the default step
# size, and keep the episodes' returns in `returns`. `Q` is compared with $Q^*$ by its state values
# and its greedy policy, within what correct training gives under any seed. It must be learned, not
# planned or typed in. Do not reuse the name `Q` further down.

# %%
### BEGIN SOLUTION
Q = np.zeros((16, 4))
returns = list(q_learning(0, Q, np.zeros((16, 4)), env, num_episodes))
### END SOLUTION

# %%
_, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.5))
left.plot(np.convolve(returns, np.ones(100) / 100, mode="valid"))
left.set(xlabel="episode", ylabel="share of successes, last 100")
show_values(middle, Q, "learned")
show_values(right, Q_star, "Q*")
plt.show()
