# %% [markdown]
# # Q-learning in a small network
#
# An intruder holds a web server and wants to reach a target host. The short way leads through a
# monitored host, where it will probably be caught; the long ways are safe, but moves often fail.
# You will first *compute* the best behaviour from the rules, then *learn* it from experience
# alone, and compare the two.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments. Helpers and extra cells are welcome.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - The checks may give the *given* names other values, as if you had edited the lines that set
#   them. So write `GAMMA`, never `0.95`, and `N`, never `8`.
# - Leave your arguments unchanged.

# %%
import matplotlib.pyplot as plt
import numpy as np

NAMES = [
    "web server",
    "workstation A",
    "mail server",
    "file server",
    "monitored host",
    "workstation B",
    "relay host",
    "target host",
]
EDGES = [(0, 1), (0, 2), (1, 3), (1, 4), (2, 5), (3, 6), (5, 6), (4, 7), (6, 7)]
P_SUCCESS = [1.0, 0.8, 0.7, 0.6, 0.9, 0.8, 0.5, 0.7]  # of a move, by its destination
N = len(NAMES)
START, TARGET, MONITORED = 0, 7, 4
P_DETECT = 0.9
GAMMA = 0.95
MAX_STEPS = 50

ADJ = {host: set() for host in range(N)}  # each host's neighbours
for u, v in EDGES:
    ADJ[u].add(v)
    ADJ[v].add(u)

# %% [markdown]
# ## The rules
#
# The state is the host that the intruder holds, and action `a` tries to move to host `a`.
#
# - A move to a neighbour succeeds with probability `P_SUCCESS[a]`. If it fails, or if `a` is not
#   a neighbour (no host is its own), the intruder stays, with reward 0.
# - On entering `MONITORED` it is caught there with probability `P_DETECT`: the reward is -1 and
#   the episode ends. Otherwise it holds that host and goes on, with reward 0.
# - Entering `TARGET` pays +1 and ends the episode.
# - From `TARGET`, every action gives `(1.0, TARGET, 0.0, True)`.
#
# **Task.** `transition_model(s, a)` returns a list of `(probability, s_next, reward, done)`. It is
# compared as a distribution, so the order does not matter.


# %%
def transition_model(s, a):
    ### BEGIN SOLUTION
    if s == TARGET:
        return [(1.0, TARGET, 0.0, True)]
    if a not in ADJ[s]:
        return [(1.0, s, 0.0, False)]
    p = P_SUCCESS[a]
    if a == MONITORED:
        arrivals = [(p * P_DETECT, a, -1.0, True), (p * (1 - P_DETECT), a, 0.0, False)]
    elif a == TARGET:
        arrivals = [(p, a, 1.0, True)]
    else:
        arrivals = [(p, a, 0.0, False)]
    return [*arrivals, (1 - p, s, 0.0, False)]
    ### END SOLUTION


# %% [markdown]
# A learner never sees that list. It gets one sample of it at a time, from `step`.


# %%
def step(rng, s, a):
    """Return (s_next, reward, done) for one try of action `a` at host `s`."""
    draw = rng.random()
    outcomes = transition_model(s, a)
    for outcome in outcomes:
        draw -= outcome[0]
        if draw < 0:
            break
    return outcome[1:]


# %% [markdown]
# ## Planning with the rules
#
# $Q^*(s, a)$ is the expected discounted return of trying `a` at `s` and acting optimally from then
# on. It is the fixed point of the Bellman backup
#
# $$Q(s, a) \leftarrow \sum p \, \big(r + \gamma \max_{a'} Q(s', a')\big),$$
#
# where an outcome that ends the episode has no second term. Mind the monitored host: the same
# `s_next` stands both in an outcome that ends the episode and in one that does not.
#
# **Task.** `value_iteration(tol)` repeats the backup over `transition_model` until no entry moves
# by more than `tol`, and returns $Q^*$ with shape `(N, N)`.


# %%
def value_iteration(tol=1e-10):
    ### BEGIN SOLUTION
    Q = np.zeros((N, N))
    while True:
        V = Q.max(axis=1)
        new = np.zeros((N, N))
        for s in range(N):
            for a in range(N):
                for p, s_next, reward, done in transition_model(s, a):
                    new[s, a] += p * (reward + (0.0 if done else GAMMA * V[s_next]))
        if np.abs(new - Q).max() <= tol:
            return new
        Q = new
    ### END SOLUTION


# %% [markdown]
# **Task.** `greedy_path(Q)` lists the hosts visited from `START`, itself included, if every move
# succeeds and each is an action with the highest value among all `N` (any of them, in a tie). The
# list ends at `TARGET`; or before a move to a non-neighbour; or on the first host seen twice,
# which is listed again.


# %%
def greedy_path(Q):
    ### BEGIN SOLUTION
    path = [START]
    while path[-1] != TARGET and path[-1] not in path[:-1]:
        a = int(np.argmax(Q[path[-1]]))
        if a not in ADJ[path[-1]]:
            break
        path.append(a)
    return path
    ### END SOLUTION


# %%
Q_star = value_iteration()
print("Optimal route:", " -> ".join(NAMES[host] for host in greedy_path(Q_star)))
plt.barh(NAMES, Q_star.max(axis=1))
plt.xlabel("optimal value")
plt.show()

# %% [markdown]
# ## Learning without the rules
#
# A new table is all zeros, so every action ties for best. `np.argmax` then always returns action
# 0, and an agent that follows it hardly ever leaves the web server.
#
# **Task.** `argmax_random(rng, row)` returns the index of a largest entry, uniformly at random
# among those that tie exactly. Values that are merely close do not tie.


# %%
def argmax_random(rng, row):
    ### BEGIN SOLUTION
    best = np.flatnonzero(row == np.max(row))
    return int(best[rng.integers(len(best))])
    ### END SOLUTION


# %% [markdown]
# Q-learning replaces the sum over outcomes by the one outcome that happened, and moves a share
# $\alpha$ of the way towards it:
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha \big(r + \gamma \max_{a'} Q(s', a') - Q(s, a)\big).$$
#
# **Task.** `q_learning` returns `(Q, returns)`.
#
# - `Q` starts at zero, with shape `(N, N)`. The learner meets the world only through `step`, and
#   what `step` says is the truth about rewards and endings.
# - Each episode starts at `START`. When `step` says `done`, the target is the reward alone.
# - An episode is cut after `MAX_STEPS` steps. That is not an ending: the last update still uses
#   the next state's value.
# - With probability `epsilon` the action is uniform over all `N`; otherwise it is a best one.
#   Ties are broken uniformly, or with `tie="first"` by the lowest index.
# - `returns` holds each episode's discounted return, $r_0 + \gamma r_1 + \gamma^2 r_2 + \dots$


# %%
def q_learning(seed, episodes=3000, alpha=0.5, epsilon=0.1, tie="random"):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    Q = np.zeros((N, N))
    returns = np.zeros(episodes)
    for episode in range(episodes):
        s = START
        for t in range(MAX_STEPS):
            if rng.random() < epsilon:
                a = int(rng.integers(N))
            elif tie == "first":
                a = int(np.argmax(Q[s]))
            else:
                a = argmax_random(rng, Q[s])
            s_next, reward, done = step(rng, s, a)
            target = reward if done else reward + GAMMA * Q[s_next].max()
            Q[s, a] += alpha * (target - Q[s, a])
            returns[episode] += GAMMA**t * reward
            if done:
                break
            s = s_next
    return Q, returns
    ### END SOLUTION


# %%
Q_learned, returns = q_learning(seed=0)
print("Learned route:", " -> ".join(NAMES[host] for host in greedy_path(Q_learned)))
plt.plot(np.convolve(returns, np.ones(100) / 100, mode="valid"), label="Q-learning")
plt.axhline(Q_star[START].max(), color="black", linestyle="--", label="optimal")
plt.xlabel("episode")
plt.ylabel("discounted return, mean of 100")
plt.legend()
plt.show()
