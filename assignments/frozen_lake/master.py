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
# - `env.reset()` starts an episode and returns `(s, info)`. `env.step(a)` returns
#   `(s_next, reward, terminated, truncated, info)`. There are `env.observation_space.n` states and
#   `env.action_space.n` actions. To seed the environment, call `env.reset(seed=seed)` once, before
#   your loop.
# - An episode's *undiscounted return* is the plain sum of its rewards.
# - To change an array *in place* is to assign to its entries, as in `Q[s, a] = 1`. The caller sees
#   that change. It does not see `Q = Q + 1`, which makes a new array.
# - A function can make and return another. After `def adder(k): return lambda x: x + k`, the call
#   `adder(2)` gives a function, and `adder(2)(5)` gives 7.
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
num_episodes = 4000
env = gym.make("FrozenLake-v1")


def show_values(axes, table, title):
    """Draw each state's value and best action."""
    axes.imshow(np.max(table, axis=1).reshape(4, 4), cmap="Blues", vmin=0, vmax=1.6)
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
#
# *Example.* In the one state of `P = {0: {0: [(1.0, 0, 1.0, False)], 1: [(1.0, 0, 3.0, True)]}}`,
# action 0 pays 1 and stays, and action 1 pays 3 and ends. With `gamma` 0.5, the sweeps from zeros
# give `[[1, 3]]` and then `[[2.5, 3]]`, which is $Q^*$.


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
# Demonstration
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
#
# *Example.* `linear_schedule(1.0, 0.2, 4)(1)` is `0.8`, and `linear_schedule(1.0, 0.2, 4)(9)` is
# `0.2`.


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
#
# *Example.* With `q = np.array([1.0, 3.0, 3.0, 0.0])` and `epsilon` 0.2, exploring gives each
# action the chance 0.05, and the two best share the other 0.8. So many calls return 0, 1, 2 and 3
# in the shares 0.05, 0.45, 0.45 and 0.05.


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
#
# The target is the estimate that an update moves towards: $r + \gamma \max_{a'} Q(s', a')$, or $r$
# alone if nothing more can be earned. `q_next` holds $Q(s', a')$ for each action $a'$.
#
# *Example.* `td_target(1.0, np.array([2.0, 4.0]), 0.5, False, True)` is `3.0`, and
# `td_target(1.0, np.array([2.0, 4.0]), 0.5, True, False)` is `1.0`.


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
#
# *Example.* `Q[s, a]` is 0.2 and `visits[s, a]` is 9. The step pays 0 and leads to a state whose
# best value is 0.8. The count becomes 10, so the step size is 0.5. The target is
# $0.95 \cdot 0.8 = 0.76$, and `Q[s, a]` becomes $0.2 + 0.5 \, (0.76 - 0.2) = 0.48$. In a run of
# 4,000 episodes, epsilon is 1 in episode 0, 0.525 in episode 1,000, and 0.05 from episode 2,000 on.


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
# Demonstration
_, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.5))
left.plot(np.convolve(returns, np.ones(100) / 100, mode="valid"))
left.set(xlabel="episode", ylabel="share of successes, last 100")
show_values(middle, Q, "learned")
show_values(right, Q_star, "Q*")
plt.show()

# %% [markdown]
# ## How good is a table?
#
# The rest of the notebook is experiments. The grader runs your cells again, so compute each
# experiment's results in code, and do not reuse their names. Any seeds will do: results are judged
# against what correct code gives under any seed. Every run starts from a table and visit counts of
# zeros, with the default step size unless the task names another.
#
# Gymnasium's lake spends most of its time on book-keeping. `QuickLake()` has the same rules and the
# same limit of 100 steps; use it, or `env`, wherever a task says "the slippery lake".


# %%
class QuickLake(gym.Env):
    def __init__(self):
        lake = gym.make("FrozenLake-v1").unwrapped
        self.observation_space, self.action_space = lake.observation_space, lake.action_space
        self.P = lake.P

    def reset(self, *, seed=None, options=None):
        if seed is not None:  # a stream of its own, apart from an agent's with the same seed
            self.np_random = np.random.default_rng([seed, 1])
        self.state = self.time = 0
        return self.state, {}

    def step(self, action):
        outcomes = self.P[self.state][action]  # equally likely
        _, self.state, reward, terminated = outcomes[int(self.np_random.random() * len(outcomes))]
        self.time += 1
        return self.state, reward, terminated, self.time >= 100, {}


# %% [markdown]
# The returns during training mix what the agent knows with what its exploring costs. To judge a
# table, freeze it and play.
#
# **Task.** `success_rate(Q, env, epsilon, num_episodes, seed)` plays `num_episodes` episodes on a
# lake of any size, acting as `epsilon_greedy` does (ties included) and learning nothing. It returns
# the share of them, from 0 to 1, that reach the goal. An episode lasts until `env.step` sets either
# flag. Seed the environment once only.
#
# *Example.* Only a step into the goal pays 1. If 150 of 200 episodes end with that reward, 40 in a
# hole and 10 at the time limit, the result is 0.75.


# %%
def success_rate(Q, env, epsilon, num_episodes, seed):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    successes = 0
    for _ in range(num_episodes):
        (s, _), done = env.reset(), False
        while not done:
            s, reward, terminated, truncated, _ = env.step(epsilon_greedy(Q[s], epsilon, rng))
            done = terminated or truncated
        successes += reward > 0
    return successes / num_episodes
    ### END SOLUTION


# %% [markdown]
# **Task.** Even a perfect table pays a tax for exploring. Measure the success rate of `Q_star` on
# the slippery lake over 1,000 episodes: in `greedy_success` with epsilon 0, and in
# `exploring_success` with epsilon 0.05, the rate at which training ends.

# %%
### BEGIN SOLUTION
greedy_success = success_rate(Q_star, QuickLake(), 0.0, 1000, seed=0)
exploring_success = success_rate(Q_star, QuickLake(), 0.05, 1000, seed=1)
### END SOLUTION

# %%
# Demonstration
rates = {
    "learned, last 1,000 training episodes": np.mean(returns[-1000:]),
    "Q*, epsilon 0.05": exploring_success,
    "learned, greedy": success_rate(np.array(Q), QuickLake(), 0.0, 1000, seed=2),
    "Q*, greedy": greedy_success,
}
plt.bar_label(plt.barh(list(rates), list(rates.values())), fmt="%.2f")
plt.xlabel("share of successes")
plt.xlim(0, 1)
plt.show()

# %% [markdown]
# ## The calm lake
#
# Without slipping, a sample is the whole truth about its action. There is no noise to average away,
# so a large constant step size does no harm. A few hundred episodes are usually enough; we take
# more, so that no run is unlucky.
#
# **Task.** Train a table `Q_calm` on `gym.make("FrozenLake-v1", is_slippery=False)` by
# `q_learning`, for 2,000 episodes with the constant step size 0.9, and keep the list of returns in
# `returns_calm`. The table's greedy policy must reach the goal.

# %%
### BEGIN SOLUTION
Q_calm = np.zeros((16, 4))
calm_lake = gym.make("FrozenLake-v1", is_slippery=False)
returns_calm = list(q_learning(0, Q_calm, np.zeros((16, 4)), calm_lake, 2000, alpha=lambda n: 0.9))
### END SOLUTION

# %%
# Demonstration
show_values(plt.gca(), Q_calm, "learned on the calm lake")
plt.show()

# %% [markdown]
# ## Exploration schedules
#
# **Task.** `scheduled_q_learning` is `q_learning` in every respect but one: the schedule is passed
# in. `epsilon` is a function of the episode's index, counted from 0. Copy your loop, or let both
# functions share one.
#
# *Example.* With `epsilon = lambda episode: 1 / (1 + episode)`, every step of the first episode
# explores, and each step of the second does with probability 0.5.


# %%
def scheduled_q_learning(
    seed, Q, visits, env, num_episodes, epsilon, alpha=lambda n: 1 / (1 + 0.1 * n)
):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for episode in range(num_episodes):
        s, _ = env.reset()
        total, done = 0.0, False
        while not done:
            a = epsilon_greedy(Q[s], epsilon(episode), rng)
            s_next, reward, terminated, truncated, _ = env.step(a)
            visits[s, a] += 1
            target = td_target(reward, Q[s_next], gamma, terminated, truncated)
            Q[s, a] += alpha(visits[s, a]) * (target - Q[s, a])
            total += reward
            s, done = s_next, terminated or truncated
        yield total
    ### END SOLUTION


# %%
SCHEDULES = {
    "0": lambda episode: 0.0,
    "0.1": lambda episode: 0.1,
    "0.5": lambda episode: 0.5,
    "1": lambda episode: 1.0,
    "annealed": lambda episode: linear_schedule(1.0, 0.05, 500)(episode),
}

# %% [markdown]
# **Task.** Train once with each of `SCHEDULES`, for 1,000 episodes on the slippery lake. Fill four
# dictionaries, each with the same keys as `SCHEDULES`:
#
# | Name | Value |
# | --- | --- |
# | `study_tables` | The final table |
# | `study_returns` | The list of the episodes' returns |
# | `first_success` | The index, from 0, of the first successful episode; `None` if there is none |
# | `final_success` | The final table's success rate with epsilon 0, over 200 episodes |

# %%
### BEGIN SOLUTION
study_tables, study_returns, first_success, final_success = {}, {}, {}, {}
for seed, (name, schedule) in enumerate(SCHEDULES.items(), start=1):
    table = study_tables[name] = np.zeros((16, 4))
    run = scheduled_q_learning(seed, table, np.zeros((16, 4)), QuickLake(), 1000, schedule)
    study_returns[name] = list(run)
    first_success[name] = next((i for i, won in enumerate(study_returns[name]) if won), None)
    final_success[name] = success_rate(table, QuickLake(), 0.0, 200, seed)
### END SOLUTION

# %%
# Demonstration
print("First success:", first_success)
places = np.arange(len(SCHEDULES))
late = [np.mean(study_returns[key][-200:]) for key in SCHEDULES]
plt.bar(places - 0.2, late, 0.4, label="last 200 training episodes")
plt.bar(places + 0.2, [final_success[key] for key in SCHEDULES], 0.4, label="final greedy policy")
plt.xticks(places, list(SCHEDULES))
plt.xlabel("epsilon")
plt.ylabel("share of successes")
plt.ylim(0, 1)
plt.legend()
plt.show()

# %% [markdown]
# Why is the return during training a misleading way to choose among these schedules? And why does
# the first success tell them apart no better? (One run each is noisy: try other seeds.)
#
# **Answer: training_return**
#
# ### BEGIN SOLUTION
# The training return measures the behaviour, random actions included, while Q-learning learns the
# greedy policy. With epsilon 0.5 or 1 the agent nearly always drowns, yet its table can hold a good
# policy; with epsilon 0 the training return is all that the table has to offer, and it may be stuck
# with the first route that paid. Until the first success every value is 0 and all actions tie, so
# every schedule is the same random walk, and the differences in that episode's index are pure luck.
# ### END SOLUTION

# %% [markdown]
# ## Ties and coverage
#
# States are numbered row by row from 0, and the holes are 5, 7, 11 and 12. Action 0 aims left; on
# the slippery lake it goes left, up or down, and a move into the edge stays where it is.
#
# Suppose that a learner has epsilon 0, a table of zeros, and `np.argmax` in place of random ties.
# List every state that it can ever be in, the start and any hole included, such as `[0, 1, 5]`.

# %%
first_tie_states = [0, 4, 8, 12]  # SOLUTION

# %% [markdown]
# With random ties, even epsilon 0 tries many actions. *Coverage* is the share that a run has tried,
# of the 44 pairs in which an agent can act. Here it is after 256 episodes on the calm lake.

# %%
# Demonstration
for rate in (0.0, 1.0):
    learned, tries = np.zeros((16, 4)), np.zeros((16, 4))
    calm = gym.make("FrozenLake-v1", is_slippery=False)
    list(scheduled_q_learning(1, learned, tries, calm, 256, lambda _, e=rate: e, lambda n: 0.9))
    error = np.abs(learned - value_iteration(calm.unwrapped.P, gamma)).max()
    print(f"epsilon {rate}: coverage {np.sum(tries > 0) / 44:.0%}, largest error in Q {error:.2f}")

# %% [markdown]
# Why does coverage alone, even of 100%, not make a good table? Give a reason that holds on the calm
# lake, and a further one for the slippery lake.
#
# **Answer: coverage_is_not_enough**
#
# ### BEGIN SOLUTION
# An update copies value from the next state, so a pair that was tried only while its successor was
# still worth 0 has learned nothing. The reward moves back one step per visit, and pairs must be
# tried again after that has happened. On the slippery lake each try is also just one sample of
# three outcomes, so a pair needs many visits before its average is near the expectation.
# ### END SOLUTION

# %% [markdown]
# ## Step sizes
#
# Q-learning converges if every pair is tried for ever, and its step sizes meet the Robbins-Monro
# conditions: $\sum_n \alpha_n = \infty$, so that any start can be forgotten, and
# $\sum_n \alpha_n^2 < \infty$, so that the noise averages out.
#
# Which of these meet both? List all their letters, such as `["a", "f"]`.
#
# | a | b | c | d | e | f |
# | --- | --- | --- | --- | --- | --- |
# | $0.9$ | $1/(1 + n)$ | $1/(1 + 0.1 n)$ | $1/\sqrt{n}$ | $1/n^2$ | $1/n^{0.7}$ |

# %%
robbins_monro = ["b", "c", "f"]  # SOLUTION

# %% [markdown]
# On the calm lake the conditions are not needed. Update every pair once, all from the same old
# table, with a constant step size $\alpha$. The largest error $\max |Q - Q^*|$ is then at most its
# old value times a factor, the *contraction modulus*, that depends only on $\alpha$ and $\gamma$.
# Derive it, and give its value for $\alpha = 0.6$ and $\gamma = 0.95$, to three decimals.

# %%
modulus = 0.97  # SOLUTION

# %% [markdown]
# The conditions say nothing about speed. To compare the schedules $1/(1 + c n)$ on a budget, follow
# $Q(0, \text{left})$ through 2,000 episodes on the slippery lake. Its *late error* is its distance
# from the optimal value, averaged over the last 1,000 of them.
#
# **Task.** Averaged over many runs, the late error is about 0.017 with $c = 0.1$, and ten times
# that with $c = 1$. Find a $c$ that beats both: it *works* if its late error is at most 0.013 on
# average. Search with `step_size_trace`, below, over several seeds; then type the number in here.
# The grader rounds it to three decimals and tries it with its own learner. It accepts any $c$ that
# works.

# %%
step_constant = 0.03  # SOLUTION


# %%
def step_size_trace(alpha, seed):
    """Return Q(0, left) after each of 2,000 episodes, and its late error."""
    table = np.zeros((16, 4))
    run = q_learning(seed, table, np.zeros((16, 4)), QuickLake(), 2000, alpha)
    trace = np.array([table[0, 0] for _ in run])
    return trace, np.abs(trace[1000:] - Q_star[0][0]).mean()


# %%
# Demonstration
for label, step_size in {
    "0.9": lambda n: 0.9,
    "1/(1 + n)": lambda n: 1 / (1 + n),
    "1/(1 + 0.1 n)": lambda n: 1 / (1 + 0.1 * n),
    "your c": lambda n: 1 / (1 + step_constant * n),
}.items():
    trace, late_error = step_size_trace(step_size, seed=1)
    plt.plot(
        trace, label=f"{label}: late error {late_error:.3f}", alpha=0.4 if label == "0.9" else 1
    )
plt.axhline(Q_star[0][0], color="black", linestyle="--", label="optimal")
plt.xlabel("episode")
plt.ylabel("Q(0, left)")
plt.legend()
plt.show()

# %% [markdown]
# Explain the two failures in the plot: what goes wrong with the step size 0.9, and what with
# $1/(1 + n)$?
#
# **Answer: step_size_failures**
#
# ### BEGIN SOLUTION
# With 0.9 an entry is little more than its latest sample, so the noise of slipping never averages
# out and the value never settles; maxima over such noise also push it up. With $1/(1 + n)$ an entry
# is the plain mean of all its targets, and the first hundreds of those were 0, because no reward
# had come back yet. They keep their weight, and each state passes its shortfall on to the one
# before it. The value does converge, but far too slowly for any real budget.
# ### END SOLUTION

# %% [markdown]
# ## Steps against backups
#
# Planning and learning both improve one entry at a time. A *backup* uses all of an action's
# outcomes, and a learner's *step* only one. Measure both by the same *value error*: the largest
# $|\max_a Q(s, a) - \max_a Q^*(s, a)|$ over the states.
#
# **Task.** `planning_errors(P, gamma, Q_star, num_sweeps)` starts from a table of zeros and makes
# `num_sweeps` sweeps, for any table `P` as in `value_iteration`. A sweep backs up every pair from
# the table as it was *before* that sweep. Return the value error after each sweep.
#
# *Example.* One state has one action, which pays 1 and stays. With `gamma` 0.5 its value is 2, and
# the sweeps give 1, 1.5 and 1.75. So
# `planning_errors({0: {0: [(1.0, 0, 1.0, False)]}}, 0.5, np.array([[2.0]]), 3)` is
# `[1, 0.5, 0.25]`.


# %%
def planning_errors(P, gamma, Q_star, num_sweeps):
    ### BEGIN SOLUTION
    table, errors = np.zeros(np.shape(Q_star)), []
    for _ in range(num_sweeps):
        V = table.max(axis=1)
        for s, a in np.ndindex(table.shape):
            table[s, a] = sum(p * (r + (0.0 if end else gamma * V[t])) for p, t, r, end in P[s][a])
        errors.append(np.abs(table.max(axis=1) - np.max(Q_star, axis=1)).max())
    return errors
    ### END SOLUTION


# %% [markdown]
# **Task.** Run `q_learning` for 2,000 episodes on the slippery lake, with the table `Q_traced` and
# the counts `visits_traced`. After each episode, add to the list `step_counts` the number of steps
# taken since training began, and to the list `value_errors` the value error.

# %%
### BEGIN SOLUTION
Q_traced, visits_traced = np.zeros((16, 4)), np.zeros((16, 4))
step_counts, value_errors = [], []
for _ in q_learning(0, Q_traced, visits_traced, QuickLake(), 2000):
    step_counts.append(visits_traced.sum())
    value_errors.append(np.abs(Q_traced.max(axis=1) - Q_star.max(axis=1)).max())
### END SOLUTION

# %%
# Demonstration
sweep_errors = planning_errors(QuickLake().P, gamma, Q_star, 100)
plt.loglog(64 * np.arange(1, 101), sweep_errors, label="value iteration, by backups")
plt.loglog(step_counts, value_errors, label="Q-learning, by steps")
plt.xlabel("entries updated")
plt.ylabel("value error")
plt.legend()
plt.show()

# %% [markdown]
# Compare the two curves. Why do their shapes differ, and what does Q-learning get in exchange?
#
# **Answer: steps_against_backups**
#
# ### BEGIN SOLUTION
# A backup is an exact expectation and a sweep reaches every pair, so each sweep multiplies the
# error by gamma or less: it falls geometrically, and a few thousand backups leave almost none.
# Q-learning learns nothing until it stumbles on the goal, spends most of its steps near the start,
# and must average noisy samples, whose error falls at best as one over the square root of their
# number. After tens of thousands of steps it is still a few hundredths off. In exchange it needs no
# table `P`, only the chance to act.
# ### END SOLUTION
