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
# - A list, a tuple or an array will do wherever one of them is asked for. Typed words may be in any
#   case, and typed numbers may have more decimals than are asked for.
#
# ## What you need to know
#
# - `rng` is a source of random numbers, made by `np.random.default_rng(seed)`. `rng.random()` is
#   uniform between 0 and 1, `rng.integers(k)` is one of 0 to `k - 1`, and `rng.choice(items)` is
#   one of the items.
# - A `seed` is a whole number that fixes the luck, so that a run can be repeated. A function that
#   takes one makes its `rng` from it once, before its loop. Made anew inside the loop, `rng` would
#   give the same numbers every time round.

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
#
# *Example.* `transition_model(0, 1)` is `[(0.8, 1, 0.0, False), (0.2, 0, 0.0, False)]`. Host 7 is
# no neighbour of host 0, so `transition_model(0, 7)` is `[(1.0, 0, 0.0, False)]`.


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
#
# *Example.* From the relay host, the move to the target succeeds with probability 0.7, and
# otherwise the intruder stays. So from zeros, the first backup makes `Q[6, 7]` 0.7, and the second
# $0.7 + 0.3 \cdot 0.95 \cdot 0.7 = 0.8995$. It settles at 0.979.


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
#
# *Example.* If the best action is 1 at host 0, and 0 at host 1, the path is `[0, 1, 0]`. If it is 7
# at host 1, which is no neighbour, the path is `[0, 1]`.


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
# Demonstration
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
#
# *Example.* For `row = np.array([1.0, 3.0, 3.0, 2.999])`, half of the calls return 1 and half
# return 2.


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
#
# *Example.* `Q[s, a]` is 0.2, and the step pays 0 and leads to a host whose best value is 0.8. The
# target is $0.95 \cdot 0.8 = 0.76$, so `alpha` 0.5 moves the entry to 0.48. An episode with the
# rewards 0, 0 and 1 has the return $0.95^2 = 0.9025$.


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
# Demonstration
Q_learned, returns = q_learning(seed=0)
print("Learned route:", " -> ".join(NAMES[host] for host in greedy_path(Q_learned)))
plt.plot(np.convolve(returns, np.ones(100) / 100, mode="valid"), label="Q-learning")
plt.axhline(Q_star[START].max(), color="black", linestyle="--", label="optimal")
plt.xlabel("episode")
plt.ylabel("discounted return, mean of 100")
plt.legend()
plt.show()

# %% [markdown]
# ## One run is an anecdote
#
# The rest of the lab is experiments. Three rules hold for all of them.
#
# - The grader runs your cells again, so compute each result in code, and do not reuse its name.
# - Use `q_learning`'s defaults except where the task says otherwise, and a different seed for
#   each run of a setting. Any seeds will do: results are judged against what correct code gives
#   under any seed.
# - A *stack* is a list, or an array, with one entry for each run.
#
# Single returns are too noisy to read, so curves are smoothed.
#
# **Task.** `moving_average(values, window)` returns the mean of every `window` consecutive values,
# in order: `len(values) - window + 1` numbers, with no padding. `window` is from 1 to
# `len(values)`.
#
# *Example.* `moving_average(np.array([1.0, 2.0, 6.0, 4.0]), 2)` is `[1.5, 4, 5]`.


# %%
def moving_average(values, window):
    ### BEGIN SOLUTION
    return np.convolve(values, np.ones(window) / window, mode="valid")
    ### END SOLUTION


# %% [markdown]
# **Task.** `summarise(tables, curves, Q_star)` takes a stack of tables, the stack of their
# `returns` (of 200 episodes or more) and the optimal table. It returns a dictionary:
#
# | Key | Value |
# | --- | --- |
# | `"start_value"` | The best value in a table's `START` row, averaged over the runs |
# | `"above_optimal"` | The number of runs in which that value is strictly above `Q_star`'s |
# | `"matching"` | The number of runs whose `greedy_path` is the same as `Q_star`'s |
# | `"late_return"` | The mean return of the last 200 episodes, averaged over the runs |
# | `"successes"` | The number of episodes, in all runs together, with a positive return |
#
# *Example.* Two runs end with the best start values 0.7 and 0.8, and `Q_star`'s is 0.72. Then
# `"start_value"` is 0.75 and `"above_optimal"` is 1.


# %%
def summarise(tables, curves, Q_star):
    ### BEGIN SOLUTION
    starts, curves = np.asarray(tables)[:, START].max(axis=1), np.asarray(curves)
    return {
        "start_value": starts.mean(),
        "above_optimal": np.sum(starts > Q_star[START].max()),
        "matching": sum(list(greedy_path(Q)) == list(greedy_path(Q_star)) for Q in tables),
        "late_return": curves[:, -200:].mean(),
        "successes": np.sum(curves > 0),
    }
    ### END SOLUTION


# %%
SEEDS = range(5)
SWEEP_SEEDS = range(3)
EPSILONS = [0.0, 0.05, 0.1, 0.3, 0.6]


def report(title, tables, curves):
    """Print a summary of some runs, and return their smoothed mean learning curve."""
    summary = summarise(np.array(tables), np.array(curves), Q_star)
    print(f"{title}:", ", ".join(f"{key} {value:.5g}" for key, value in summary.items()))
    return moving_average(np.mean(curves, axis=0), 100)


def show_curves(curves):
    """Draw labelled learning curves beside the optimal value."""
    for label, curve in curves.items():
        plt.plot(curve, label=label)
    plt.axhline(Q_star[START].max(), color="black", linestyle="--", label="optimal")
    plt.xlabel("episode")
    plt.ylabel("discounted return, mean of 100")
    plt.legend()
    plt.show()


def show_network(axes, table, title):
    """Draw each host's best value, and the route that the table prefers."""
    places = np.array([(0, 0), (1, 0.6), (1, -1), (2, 0), (2.6, 1.2), (2, -1), (3, -0.5), (4, 0.3)])
    for edge in EDGES:
        axes.plot(*places[list(edge)].T, color="lightgrey", zorder=0)
    axes.plot(*places[list(greedy_path(table))].T, color="tab:blue", linewidth=4, zorder=1)
    for host in range(N):
        colour = {MONITORED: "mistyrose", TARGET: "honeydew"}.get(host, "white")
        box = {"boxstyle": "round", "facecolor": colour}
        text = f"{NAMES[host]}\n{max(table[host]):.3f}"
        axes.text(*places[host], text, ha="center", va="center", fontsize=9, bbox=box)
    axes.set(title=title, xlim=(-0.5, 4.5), ylim=(-1.4, 1.6))
    axes.axis("off")


# %% [markdown]
# **Task.** Train once for each of the five `SEEDS`. Keep the stack of tables in `Q_runs` and the
# stack of returns in `returns_runs`. Each table's state values are compared with $Q^*$'s along the
# optimal route.

# %%
### BEGIN SOLUTION
Q_runs, returns_runs = zip(*[q_learning(seed) for seed in SEEDS], strict=True)
### END SOLUTION

# %%
# Demonstration
smoothed_random = report("Random ties", Q_runs, returns_runs)
for table in Q_runs:
    gaps = np.abs(np.array(table) - Q_star).max(axis=1)
    print(
        f"route {greedy_path(table)}, start value {max(table[START]):.3f}, "
        f"largest error {gaps.max():.2f} at the {NAMES[gaps.argmax()]}"
    )
_, (left, right) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
show_network(left, Q_runs[0], "learned, first run")
show_network(right, Q_star, "Q*")
plt.show()

# %% [markdown]
# The two safe routes differ in value by less than 0.01, which is far below the noise that a step
# size of 0.5 leaves, so correct runs disagree about them. The largest error says little too: it
# lies where the agent has learned not to go.
#
# The start values, though, do not scatter evenly around the optimal one. This is *maximisation
# bias*. Say on which side they lie, explain where the bias comes from although every sample is
# fair, and name a remedy.
#
# **Answer: maximisation_bias**
#
# ### BEGIN SOLUTION
# They lie above. Each entry is a noisy estimate, and the maximum of a row picks out whichever entry
# happens to be too high, so on average it exceeds the true best value. That maximum is the target
# for the entries before it, so the excess is passed back towards the start. A smaller or decaying
# step size shrinks the noise; double Q-learning picks the action with one table and values it with
# another, whose noise is independent.
# ### END SOLUTION

# %% [markdown]
# ## What exploring costs
#
# Exploration finds better routes, but every random action is also paid for: in lost time, or by
# walking into the monitored host.
#
# **Task.** For each of `EPSILONS`, train once for each of the three `SWEEP_SEEDS`. Keep the returns
# in `sweep_returns`, a list with one stack for each epsilon, so of shape `(5, 3, 3000)`. In the
# list `eps_final`, give each epsilon's mean return over the last 200 episodes of its three runs.

# %%
### BEGIN SOLUTION
sweep_returns = [[q_learning(seed, epsilon=eps)[1] for seed in SWEEP_SEEDS] for eps in EPSILONS]
eps_final = np.array(sweep_returns)[:, :, -200:].mean(axis=(1, 2))
### END SOLUTION

# %%
# Demonstration
plt.plot(EPSILONS, eps_final, marker="o", label="while training")
plt.axhline(Q_star[START].max(), color="black", linestyle="--", label="optimal")
plt.xlabel("epsilon")
plt.ylabel("mean return, last 200 episodes")
plt.legend()
plt.show()

# %% [markdown]
# ## The first-index pitfall
#
# Even epsilon 0 nearly always finds the target. Can a detail as small as the tie rule matter more
# than epsilon?
#
# **Task.** Train once for each of the five `SEEDS` with `tie="first"`. Keep the stack of tables in
# `Q_first` and the stack of returns in `returns_first`.

# %%
### BEGIN SOLUTION
Q_first, returns_first = zip(*[q_learning(seed, tie="first") for seed in SEEDS], strict=True)
### END SOLUTION

# %%
# Demonstration
smoothed_first = report("First-index ties", Q_first, returns_first)
show_curves({"random ties": smoothed_random, "first-index ties": smoothed_first})

# %% [markdown]
# ## A cure, and other worlds
#
# To try a cure, and then other rewards, the learner needs two more arguments.
#
# **Task.** `q_learning_with(world, initial, seed, ...)` is `q_learning` in every respect but two:
#
# - It takes its steps by `world(rng, s, a)`, which answers as `step` does.
# - Every entry of `Q`, in every row, starts at the float `initial`.
#
# Copy your loop, or let both functions share one.
#
# *Example.* With `initial` 1.0 and `alpha` 0.5, a first step that pays 0 has the target 0.95, and
# moves its entry from 1 to 0.975.


# %%
def q_learning_with(world, initial, seed, episodes=3000, alpha=0.5, epsilon=0.1, tie="random"):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    Q = np.full((N, N), float(initial))
    returns = np.zeros(episodes)
    for episode in range(episodes):
        s = START
        for t in range(MAX_STEPS):
            if rng.random() < epsilon:
                a = int(rng.integers(N))
            else:
                a = int(np.argmax(Q[s])) if tie == "first" else argmax_random(rng, Q[s])
            s_next, reward, done = world(rng, s, a)
            target = reward if done else reward + GAMMA * Q[s_next].max()
            Q[s, a] += alpha * (target - Q[s, a])
            returns[episode] += GAMMA**t * reward
            if done:
                break
            s = s_next
    return Q, returns
    ### END SOLUTION


# %% [markdown]
# No return can exceed 1, so a start value of 1 is *optimistic*. The ties still go to the first
# index.

# %%
# Demonstration
cured = [q_learning_with(step, 1.0, seed, tie="first") for seed in SEEDS]
smoothed_cured = report("First-index ties, start values 1", *zip(*cured, strict=True))
show_curves({"first-index ties from 0": smoothed_first, "first-index ties from 1": smoothed_cured})

# %% [markdown]
# Explain why first-index ties fail from start values of 0, although epsilon is 0.1; why start
# values of 1 cure them; and why epsilon 0 did so well with random ties.
#
# **Answer: ties_and_optimism**
#
# ### BEGIN SOLUTION
# From 0, an action that earns nothing keeps the value 0, so the tie is never broken and action 0 is
# taken again: it stays put or leads back to the start. The target then needs four particular random
# actions in one episode, each with chance 0.1 / 8 a step, and one success teaches only the last
# of them. From 1, every action that is tried without reward drops below those not yet tried, so the
# greedy choice itself works through them all. With random ties, a row of zeros is a uniform random
# walk, which explores until a reward is found; after that, epsilon 0 pays nothing for exploring.
# ### END SOLUTION

# %% [markdown]
# ## Predict, then test
#
# Answer each question with one of the words offered, as a string. Commit yourself before you run
# the test below; you may correct an answer afterwards.
#
# Being caught costs 5 instead of 1. Is the optimal route `"changed"` or `"unchanged"`?

# %%
harsher_penalty = "unchanged"  # SOLUTION

# %% [markdown]
# The target pays 10 instead of 1. Does the agent find a good route `"sooner"`, or `"later"`, or are
# its values merely `"rescaled"`?

# %%
richer_target = "rescaled"  # SOLUTION

# %% [markdown]
# The step size is 0.1 instead of 0.5. Is the typical distance between the learned and the optimal
# start value, after 3,000 episodes, `"larger"`, `"smaller"` or `"unchanged"`?

# %%
smaller_step = "smaller"  # SOLUTION


# %%
# Demonstration
def repriced(penalty, prize):
    """Return a world like `step`, with other rewards for being caught and for the target."""

    def world(rng, s, a):
        s_next, reward, done = step(rng, s, a)
        return s_next, penalty if reward < 0 else prize * reward, done

    return world


_, (early, values) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
for title, penalty, prize, step_size in [
    ("as before", -1.0, 1.0, 0.5),
    ("penalty -5", -5.0, 1.0, 0.5),
    ("target +10", -1.0, 10.0, 0.5),
    ("step 0.1", -1.0, 1.0, 0.1),
]:
    trials = [q_learning_with(repriced(penalty, prize), 0.0, k, 3000, step_size) for k in range(3)]
    print(f"{title}: routes", *(greedy_path(table) for table, _ in trials))
    arrived = np.mean([np.array(curve[:100]) > 0 for _, curve in trials], axis=0)
    early.plot(moving_average(arrived, 10), label=title, linewidth=6 - 1.5 * len(early.lines))
    values.scatter([title] * 3, [max(table[START]) / prize for table, _ in trials])
early.set(xlabel="episode", ylabel="share that reach the target, mean of 10")
early.legend()
values.axhline(Q_star[START].max(), color="black", linestyle="--")
values.set(ylabel="learned start value / the target's reward")
plt.show()

# %% [markdown]
# ## The lesson's figures
#
# If the environment variable `COURSE_RESULTS` names a file, this cell writes your results there, as
# JSON, for a lesson's text and plots. It is not graded.

# %%
# Demonstration
import json
import os

if os.environ.get("COURSE_RESULTS"):
    random_ties = summarise(np.array(Q_runs), np.array(returns_runs), Q_star)
    first_ties = summarise(np.array(Q_first), np.array(returns_first), Q_star)
    results = {
        "n_hosts": N,
        "gamma": GAMMA,
        "p_detect": P_DETECT,
        "optimal_value_start": max(Q_star[START]),
        "q_star_via_host1": Q_star[START][1],
        "optimal_route_len": len(greedy_path(Q_star)) - 1,  # in moves
        "n_seeds": len(SEEDS),
        "learned_value_start": random_ties["start_value"],
        "seeds_value_above_optimal": random_ties["above_optimal"],
        "seeds_matching_optimal": random_ties["matching"],
        "final_return_random_tie": random_ties["late_return"],
        "n_eps_seeds": len(SWEEP_SEEDS),
        "eps0_final_return": eps_final[EPSILONS.index(0.0)],
        "eps06_final_return": eps_final[EPSILONS.index(0.6)],
        "eps_best": EPSILONS[np.argmax(eps_final)],
        "eps_best_return": max(eps_final),
        "first_tie_value_start": first_ties["start_value"],
        "first_tie_final_return": first_ties["late_return"],
        "first_tie_seeds_matching": first_ties["matching"],
        "first_tie_success_episodes": first_ties["successes"],
        "first_tie_total_episodes": np.size(returns_first),
    }
    data = {
        "names": NAMES,
        "edges": EDGES,
        "monitored": MONITORED,
        "start": START,
        "target": TARGET,
        "p_success": P_SUCCESS,
        "opt_path": greedy_path(Q_star),
        "learned_path": greedy_path(Q_runs[0]),
        "smoothed_random": smoothed_random,
        "smoothed_first": smoothed_first,
        "eps_values": EPSILONS,
        "eps_final": eps_final,
        "q_star_start": Q_star[START],
        "q_learned_start": Q_runs[0][START],
    }
    with open(os.environ["COURSE_RESULTS"], "w", encoding="utf-8") as file:
        json.dump({"results": results, "data": data}, file, default=lambda value: value.tolist())
