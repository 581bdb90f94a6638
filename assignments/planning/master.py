# %% [markdown]
# # Planning with a known model
#
# An agent that knows the rules of its world need not try anything out: it can compute what to do.
# Policy iteration does so by asking two questions in turn. *How good is my policy?* And, given the
# answer, *where could I do better for one step?* You will write both halves, join them, and use
# them to manage a fishery. (Sutton and Barto, sections 4.1 to 4.3.)
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded or given name further down.
# - Behaviour is graded, not style. You may write helpers of your own. Nothing here is random, so no
#   function takes a generator.
# - Your functions must be right for any valid input: any table `P`, with one or more states and
#   actions and rewards of either sign, and any positive `gamma` up to 0.99. Take sizes from your
#   arguments.
# - Leave your arguments unchanged.
# - Policies and values reach you as NumPy arrays. You may return arrays or lists.
# - An experiment's results must be computed by your cell, not typed in.
#
# ## The model
#
# A world is a table in Gymnasium's format. There are `len(P)` states and `len(P[0])` actions, both
# numbered from 0, and `P[s][a]` lists what can happen when action `a` is taken in state `s`:
#
# `P[s][a] = [(probability, s_next, reward, terminated), ...]`
#
# - If `terminated` is true, the outcome pays its reward and **nothing follows**, whatever `s_next`
#   is. That may well be a state with a value of its own, which other outcomes reach without ending.
# - Several outcomes may have the same `s_next`. Each of them counts.
#
# A *policy* is an array of shape `(states, actions)`, in which `policy[s, a]` is the probability of
# taking `a` in `s`.
#
# The worked examples use a machine that is either running (state 0) or worn (state 1). You can use
# it (action 0), or sell it (action 1), which ends the episode.

# %%
import matplotlib.pyplot as plt
import numpy as np

machine = {
    0: {0: [(0.5, 0, 4.0, False), (0.5, 1, 2.0, False)], 1: [(1.0, 0, 4.0, True)]},
    1: {0: [(1.0, 1, -1.0, False)], 1: [(1.0, 0, 2.0, True)]},
}

# %% [markdown]
# ## Policy evaluation
#
# Suppose that `V` says what each state is worth. Looking one step ahead, an action is then worth
#
# $$q(s, a) = \sum_{\text{outcomes}} p \cdot \begin{cases} r & \text{if terminated} \\
# r + \gamma \, V(s') & \text{otherwise.} \end{cases}$$
#
# The values of a policy $\pi$ are the one vector that agrees with its own look-ahead:
#
# $$V(s) = \sum_a \pi(a \mid s) \, q(s, a) \quad \text{for every } s.$$
#
# You can solve these linear equations, or start from zeros and *sweep*: apply the equation to every
# state as an update, again and again. Take care when you stop. If a sweep moves no value by more
# than $\theta$, the error can still be $\theta \gamma / (1 - \gamma)$.
#
# **Task.** `policy_evaluation(P, policy, gamma)` returns the policy's state values, of shape
# `(states,)`, each **to within 1e-6**.
#
# *Example.* Always use the machine, with `gamma` 0.5. Then $V(1) = -1 + 0.5 \, V(1)$, so
# $V(1) = -2$. And $V(0) = 0.5 \, (4 + 0.5 \, V(0)) + 0.5 \, (2 + 0.5 \, V(1))$, so $V(0) = 10/3$.
# `policy_evaluation(machine, np.array([[1.0, 0.0], [1.0, 0.0]]), 0.5)` is `[3.333..., -2]`.


# %%
def policy_evaluation(P, policy, gamma):
    ### BEGIN SOLUTION
    rewards, moves = np.zeros(len(P)), np.zeros((len(P), len(P)))
    for s in range(len(P)):
        for a in range(len(P[s])):
            for probability, s_next, reward, terminated in P[s][a]:
                rewards[s] += policy[s][a] * probability * reward
                if not terminated:
                    moves[s, s_next] += policy[s][a] * probability
    return np.linalg.solve(np.eye(len(P)) - gamma * moves, rewards)
    ### END SOLUTION


# %% [markdown]
# ## Policy improvement
#
# An action is *greedy* for `V` if no action has a higher $q(s, a)$. The policy improvement theorem
# says that a policy which is greedy for another's values is at least as good, in every state.
#
# **Task.** `policy_improvement(P, V, gamma)` returns a policy, of shape `(states, actions)`, that
# has weight only on actions that are greedy for `V`. Each row sums to 1.
#
# - `V` may be any vector. It need not hold the values of any policy.
# - Where actions tie, choose any one or split the weight as you like. An action may count as tied
#   if it is within 1e-6 of the best, or if `np.isclose` cannot tell the two apart.
#
# *Example.* With `V = [10/3, -2]` and `gamma` 0.5, the rows of $q$ are `[10/3, 4]` and `[-2, 2]`.
# So `policy_improvement(machine, np.array([10 / 3, -2]), 0.5)` is `[[0, 1], [0, 1]]`: always sell.


# %%
def policy_improvement(P, V, gamma):
    ### BEGIN SOLUTION
    q = np.zeros((len(P), len(P[0])))
    for s in range(len(P)):
        for a in range(len(P[s])):
            for probability, s_next, reward, terminated in P[s][a]:
                future = 0.0 if terminated else V[s_next]
                q[s, a] += probability * (reward + gamma * future)
    return np.eye(len(P[0]))[np.argmax(q, axis=1)]
    ### END SOLUTION


# %% [markdown]
# ## Policy iteration
#
# Start from any policy. Evaluate it, improve it, and repeat. A policy that improvement cannot
# better satisfies Bellman's optimality equation, so it is optimal.
#
# **Task.** `policy_iteration(P, gamma)` returns the pair `(policy, V)`: an optimal policy, of shape
# `(states, actions)`, and the optimal values, each **to within 1e-5**. You may call your two
# functions above.
#
# - Any optimal policy is right.
# - It must end when actions tie, too. A loop that waits for the policy to stop changing can switch
#   between equally good actions for ever.
#
# *Example.* "Always sell" has the values `[4, 2]`. For those, with `gamma` 0.5, using a running
# machine is worth 4.5, so the policy changes once more, and then no further.
# `policy_iteration(machine, 0.5)` is `([[1, 0], [0, 1]], [4.666..., 2])`.


# %%
def policy_iteration(P, gamma):
    ### BEGIN SOLUTION
    policy = np.full((len(P), len(P[0])), 1 / len(P[0]))
    V = np.array(policy_evaluation(P, policy, gamma))
    while True:
        policy = np.array(policy_improvement(P, V, gamma))
        before, V = V, np.array(policy_evaluation(P, policy, gamma))
        if np.max(V - before) < 1e-8:
            return policy, V
    ### END SOLUTION


# %% [markdown]
# ## A fishery
#
# The state is the stock of fish, from 0 to 20 tonnes. Each year you send out 0 to 3 boats, and each
# lands one tonne, which pays 1. What is left may then grow by 3 tonnes. That is likeliest at a
# middling stock: few fish seldom breed, and many run short of food. Landing the last fish ends the
# episode.


# %%
def fishing_year(stock, boats):
    catch = min(boats, stock)
    left = stock - catch
    if left == 0:
        return [(1.0, 0, float(catch), True)]
    growth = left * (21 - left) / 150
    return [
        (growth, min(left + 3, 20), float(catch), False),
        (1 - growth, left, float(catch), False),
    ]


fishery = {stock: {boats: fishing_year(stock, boats) for boats in range(4)} for stock in range(21)}
all_boats = np.tile([0.0, 0.0, 0.0, 1.0], (21, 1))
discounts = [0.5, 0.75, 0.8, 0.9, 0.99]

# %% [markdown]
# **Predict.** In a round of policy iteration, with exact evaluation, can the value of some state
# fall so that others may rise? Answer `"yes"` or `"no"`.

# %%
can_fall = "no"  # SOLUTION

# %% [markdown]
# **Task.** Watch policy iteration at work on `fishery`, with the discount 0.99. Start from the
# policy `all_boats`, and improve it four times. Keep the values of all five policies, in order, in
# `round_values`, of shape `(5, 21)`. Row 0 holds those of `all_boats`.

# %%
### BEGIN SOLUTION
round_values = [policy_evaluation(fishery, all_boats, 0.99)]
for _ in range(4):
    improved = np.array(policy_improvement(fishery, np.array(round_values[-1]), 0.99))
    round_values.append(policy_evaluation(fishery, improved, 0.99))
### END SOLUTION

# %% [markdown]
# **Task.** What does impatience cost? For each of the `discounts`, find the policy that is optimal
# for it on `fishery`. Then evaluate that policy as a patient owner would, with the discount 0.99.
# Keep the results, in order, in `patient_values`, of shape `(5, 21)`.

# %%
### BEGIN SOLUTION
patient_values = [
    policy_evaluation(fishery, np.array(policy_iteration(fishery, discount)[0]), 0.99)
    for discount in discounts
]
### END SOLUTION

# %%
# Demonstration
_, (rounds, plans, worth) = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for number, values in enumerate(round_values):
    rounds.plot(values, label=number)
rounds.set(title="Policy iteration, round by round", ylabel="value at discount 0.99")
rounds.legend(title="round", loc="upper left", bbox_to_anchor=(1, 1))
boats_sent = [np.argmax(policy_iteration(fishery, discount)[0], axis=1) for discount in discounts]
catches = np.minimum(boats_sent, np.arange(21))
image = plans.imshow(catches, cmap=plt.get_cmap("Blues", 4), vmin=-0.5, vmax=3.5, aspect="auto")
plans.set(title="The optimal catch", ylabel="planner's discount")
plans.set_yticks(range(len(discounts)), discounts)
plt.colorbar(image, label="tonnes", ticks=range(4))
for discount, values in zip(discounts, patient_values, strict=True):
    worth.plot(values, label=discount)
worth.set(title="Each plan, to a patient owner", ylabel="value at discount 0.99")
worth.legend(title="planned with", loc="upper left", bbox_to_anchor=(1, 1))
for axes in (rounds, plans, worth):
    axes.set(xlabel="stock, tonnes", xticks=range(0, 21, 5))
plt.show()

# %% [markdown]
# ### One step ahead, and far ahead
#
# Improvement looks only one step ahead, and `all_boats` never spares a fish. How can the very first
# improvement discover that it pays to wait? And why does the planner with the discount 0.5 empty
# the sea, although its model is exact and its policy optimal?
#
# **Answer: why_wait**
#
# ### BEGIN SOLUTION
# The one step ends in V, which sums up the whole future under the old policy. Even under
# `all_boats` a larger stock is worth more than its own weight, since it breeds while it is being
# fished. So the look-ahead sees that a fish left in the sea earns more than one landed now, and the
# new policy takes that gain at every visit, not just once.
#
# A policy is optimal only for its own discount. At 0.5, a tonne next year is worth half a tonne
# now, and the stock grows too slowly to make up for that. The planner has made no error: the
# discount is part of the goal that it was given.
# ### END SOLUTION
