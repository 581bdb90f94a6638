# %% [markdown]
# # Why TD learning is not gradient descent
#
# Q-learning looks like gradient descent on the squared TD error, except that it treats its target
# as a constant. Why not differentiate the target too? Three states are enough to show that the
# honest gradient leads to the wrong values, however much data there is.
#
# Each state has one action:
#
# | From | Reward | Then |
# | --- | --- | --- |
# | $s$ | 0 | $u_1$ or $u_2$, with equal chance |
# | $u_1$ | 1 | the episode ends |
# | $u_2$ | 0 | the episode ends |
#
# Throughout, `q` is the array $[Q(s), Q(u_1), Q(u_2)]$. A transition's *TD error* is its target
# less the value of the state that it left. The target is the reward plus $\gamma$ times the
# successor's value or, where the episode ends, the reward alone.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments. Helpers and extra cells are welcome, but do not reuse a graded or given
#   name for something else.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right, as long
#   as two calls do not repeat the same luck.
# - Your functions must be right for any `gamma` from 0 to 1. The checks may also give the *given*
#   names `gamma` and `num_sweeps` other values, as if you had edited the lines that set them.
# - Leave your arguments unchanged.
# - A list, a tuple or an array will do wherever one of them is asked for. Typed words may be in any
#   case, and typed numbers may have more decimals than are asked for.
#
# ## What you need to know
#
# - `rng` is a source of random numbers, made by `np.random.default_rng(seed)`. `rng.random()` is
#   uniform between 0 and 1, `rng.integers(k)` is one of 0 to `k - 1`, and `rng.choice(items)` is
#   one of the items.

# %%
import matplotlib.pyplot as plt
import numpy as np

gamma = 0.95
num_sweeps = 20_000

# %% [markdown]
# ## The truth, and a tempting loss
#
# **Task.** `q_star(gamma)` returns the three true values.
#
# *Example.* A state's true value is its expected discounted return. With `gamma` 0 only the first
# reward counts, so `q_star(0.0)` is `[0, 1, 0]`.


# %%
def q_star(gamma):
    ### BEGIN SOLUTION
    return np.array([gamma / 2, 1.0, 0.0])
    ### END SOLUTION


# %% [markdown]
# **Task.** `population_loss(q, gamma)` returns the expected squared TD error: what the mean squared
# error of a data set tends to as the data set grows. Each of the three states has weight 1/3, and
# there is no factor 1/2 in front. Compute it exactly, without sampling.
#
# *Example.* With `q` of `[0, 1, 1]` and `gamma` 0.5, the TD error is 0.5 at $s$, whichever
# successor follows. It is 0 at $u_1$ and -1 at $u_2$. So
# `population_loss(np.array([0.0, 1.0, 1.0]), 0.5)` is `1.25 / 3`.


# %%
def population_loss(q, gamma):
    ### BEGIN SOLUTION
    at_s = 0.5 * (gamma * q[1] - q[0]) ** 2 + 0.5 * (gamma * q[2] - q[0]) ** 2
    return (at_s + (1 - q[1]) ** 2 + (0 - q[2]) ** 2) / 3
    ### END SOLUTION


# %% [markdown]
# **Task.** What is the loss at the true values, with $\gamma = 0.95$? Give four decimals.

# %%
loss_at_truth = 0.0752  # SOLUTION

# %% [markdown]
# It is not 0. The mean of a square is the square of the mean plus a variance, so at $s$
#
# $$\mathbb E[\delta^2] = (\mathbb E[\delta])^2 + \gamma^2 \operatorname{Var}[Q(s')].$$
#
# The first term, the squared *Bellman residual*, vanishes at the truth. The second does not, and
# other values can make it smaller.
#
# **Task.** `loss_minimizer(gamma)` returns the `q` with the smallest `population_loss`, each entry
# to within 0.01. A closed form, an optimiser or a grid that takes a few seconds are all right.
#
# *Example.* With `gamma` 0 no successor's value enters the loss, so `loss_minimizer(0.0)` is
# `[0, 1, 0]`, the truth. For any other `gamma` the two differ.


# %%
def loss_minimizer(gamma):
    ### BEGIN SOLUTION
    shift = gamma**2 / (4 + 2 * gamma**2)
    return np.array([gamma / 2, 1 - shift, shift])
    ### END SOLUTION


# %%
# Demonstration
shifts = np.linspace(-0.1, 0.5, 121)
losses = [population_loss(q_star(gamma) + np.array([0, -d, d]), gamma) for d in shifts]
plt.plot(shifts, losses, color="black")
plt.axvline(0, color="tab:green", label="true values")
plt.axvline(loss_minimizer(gamma)[2], color="tab:red", label="minimiser")
plt.xlabel("how far $Q(u_1)$ and $Q(u_2)$ are each moved towards the other")
plt.ylabel("expected squared TD error")
plt.legend()
plt.show()

# %% [markdown]
# ## Two learners
#
# A *sweep* samples one transition from each of the three states, and updates on all three. Only the
# transition from $s$ is random.
#
# **Task.** Run true gradient descent, and keep its final values in `naive_q`. Start from zeros, and
# make `num_sweeps` sweeps with the given `gamma`. In sweep $n = 1, 2, \dots$, step by
# $5 / (n + 10)$ down the gradient of half the sum of the three squared TD errors. The error at $s$
# depends on the successor's value too, so that value also moves. Any seed will do.

# %%
### BEGIN SOLUTION
naive_rng = np.random.default_rng(0)
naive_q = np.zeros(3)
for n in range(1, num_sweeps + 1):
    successor = 1 if naive_rng.random() < 0.5 else 2
    errors = np.array([gamma * naive_q[successor], 1.0, 0.0]) - naive_q
    naive_q += 5 / (n + 10) * errors
    naive_q[successor] -= 5 / (n + 10) * gamma * errors[0]
### END SOLUTION

# %% [markdown]
# The *semi-gradient* update, which Q-learning uses, moves only the value of the state that was
# left: $Q \leftarrow Q + \alpha \delta$.
#
# **Task.** `semi_gradient(gamma, num_sweeps, rng)` returns `q` after that many sweeps of this
# update, from zeros. Draw a successor of $s$ in every sweep, and take the three states in any
# order. Choose a step size that *decays*, such that 20,000 sweeps bring every entry within 0.05 of
# the truth, in at least nine runs of ten.
#
# *Example.* `q` is `[0, 0.5, 0]`, `gamma` is 0.8, and the successor drawn is $u_1$. The TD error at
# $s$ is 0.4, so the step size 0.5 moves $Q(s)$ to 0.2. That update leaves $Q(u_1)$ alone.


# %%
def semi_gradient(gamma, num_sweeps, rng):
    ### BEGIN SOLUTION
    q = [0.0, 0.0, 0.0]
    for n in range(1, num_sweeps + 1):
        alpha = 1 / (1 + 0.1 * n)
        successor = 1 if rng.random() < 0.5 else 2
        q[0] += alpha * (gamma * q[successor] - q[0])
        q[1] += alpha * (1 - q[1])
        q[2] += alpha * (0 - q[2])
    return np.array(q)
    ### END SOLUTION


# %%
# Demonstration
compared = {
    "true values": q_star(gamma),
    "semi-gradient": semi_gradient(gamma, num_sweeps, np.random.default_rng(0)),
    "minimiser of the loss": loss_minimizer(gamma),
    "gradient descent": naive_q,
}
colours = ["tab:green", "lightgreen", "tab:red", "lightsalmon"]
for place, (label, values) in enumerate(compared.items()):
    bars = plt.bar(np.arange(3) + 0.2 * place, values, 0.2, label=label, color=colours[place])
    plt.bar_label(bars, fmt="%.2f", fontsize=8)
plt.xticks(np.arange(3) + 0.3, ["$Q(s)$", "$Q(u_1)$", "$Q(u_2)$"])
plt.legend()
plt.show()

# %% [markdown]
# ## Two samples
#
# What we wanted to minimise is $(\mathbb E[\delta])^2$. One sample cannot estimate that without
# bias, but two can: for independent $\delta$ and $\delta'$ from the same state,
# $\mathbb E[\delta \delta'] = (\mathbb E[\delta])^2$.
#
# **Task.** `two_sample_residual(q, gamma, rng)` returns *one* such estimate, a single number. It
# samples two independent transitions from each state, multiplies their TD errors, and gives each
# state's product the weight 1/3.
#
# *Example.* With `q` of `[0.25, 1, 0]` and `gamma` 0.5, the error at $s$ is 0.25 or -0.25, and the
# others are 0. So a call returns $0.0625 / 3$ if its two successors are the same, and $-0.0625 / 3$
# if they differ.


# %%
def two_sample_residual(q, gamma, rng):
    ### BEGIN SOLUTION
    first, second = (gamma * q[successor] - q[0] for successor in rng.integers(1, 3, size=2))
    return (first * second + (1 - q[1]) ** 2 + (0 - q[2]) ** 2) / 3
    ### END SOLUTION


# %%
# Demonstration
plot_rng = np.random.default_rng(0)
estimates = [two_sample_residual(q_star(gamma), gamma, plot_rng) for _ in range(2000)]
plt.plot(np.cumsum(estimates) / np.arange(1, 2001), label="two samples: running mean")
plt.axhline(population_loss(q_star(gamma), gamma), color="tab:red", label="one sample, squared")
plt.axhline(0, color="black", linestyle="--", label="squared residual")
plt.xlabel("estimates at the true values")
plt.legend(loc="center right")
plt.show()

# %% [markdown]
# **Task.** Which of these changes, each on its own, would let true gradient descent reach the true
# values? List all their letters.
#
# - **a.** A thousand times as many transitions.
# - **b.** Two independent successors for each visit, with the product of their errors as the loss.
# - **c.** A step size that decays faster.
# - **d.** A world in which every action has only one possible outcome.
# - **e.** Using every sampled transition twice, with the product of its two errors as the loss.

# %%
removes_bias = ["b", "d"]  # SOLUTION

# %% [markdown]
# ## In your own words
#
# Why does the minimiser get $Q(u_1)$ and $Q(u_2)$ wrong, although their own transitions are not
# random at all? Why does the semi-gradient update escape, and why do agents use it rather than two
# samples?
#
# **Answer: why_biased**
#
# ### BEGIN SOLUTION
# The loss at $s$ includes the variance of the successor's value. Moving $Q(u_1)$ and $Q(u_2)$
# towards each other lowers that variance at once, while their own squared errors grow only slowly
# at first, so the minimiser gives up some truth for less spread. The semi-gradient update never
# moves a successor to please its predecessor. Its expected step is proportional to the Bellman
# residual, so it rests only at the true values. Two samples would also work, but they need a world
# that can be put back into the same state, such as a simulator. An agent that lives one life sees
# one successor for each visit.
# ### END SOLUTION
