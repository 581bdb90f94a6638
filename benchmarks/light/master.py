# %% [markdown]
# # Three parts of Q-learning

# %%
import gymnasium as gym
import numpy as np

gamma = 0.95
env = gym.make("FrozenLake-v1")


# %%
def value_iteration(P, gamma):
    ### BEGIN SOLUTION
    V = [0.0] * len(P)
    while True:
        Q = [
            [sum(p * (r + gamma * V[t] * (not done)) for p, t, r, done in P[s][a]) for a in P[s]]
            for s in P
        ]
        old, V = V, [max(row) for row in Q]
        if max(abs(u - v) for u, v in zip(old, V, strict=True)) < 1e-8:
            return np.array(Q)
    ### END SOLUTION


# %%
Q_star = value_iteration(env.unwrapped.P, gamma)
print(Q_star.max(axis=1).reshape(4, 4).round(2))


# %%
def epsilon_greedy(q, epsilon, rng):
    ### BEGIN SOLUTION
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    return int(rng.choice(np.flatnonzero(q == q.max())))
    ### END SOLUTION


# %%
def td_target(reward, q_next, gamma, terminated, truncated):
    ### BEGIN SOLUTION
    return reward if terminated else reward + gamma * q_next.max()
    ### END SOLUTION


# %%
rng = np.random.default_rng(0)
state, _ = env.reset(seed=0)
for _ in range(5):
    action = epsilon_greedy(Q_star[state], 0.1, rng)
    state, reward, terminated, truncated, _ = env.step(action)
    print(action, td_target(reward, Q_star[state], gamma, terminated, truncated))
