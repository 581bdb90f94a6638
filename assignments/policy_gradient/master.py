# %% [markdown]
# # Policy gradients, from REINFORCE to PPO
#
# So far your agents have learned values, and acted on them. Here a network *is* the policy: it
# turns a state into a probability for each action. It learns by one idea: **make an action more
# likely if it turned out better than expected, and less likely if it turned out worse.**
#
# You will write that idea as a loss, estimate "better than expected" well, add a critic, and make
# it safe to learn from the same steps several times. Then your four functions balance a pole. The
# reading is Sutton and Barto, sections 13.3 to 13.5, and Schulman and others, *Proximal Policy
# Optimization Algorithms* (2017), sections 3 and 5.
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each function's name and the
#   order of its arguments, and do not reuse a graded name further down.
# - A loss is graded by its **gradients**, since they are all that an optimiser sees. It must return
#   a tensor that holds one number, on which `.backward()` works. Do not call `.backward()` in it.
# - Your functions must be right for any valid input, so take sizes and settings from your
#   arguments. Leave the arguments unchanged. Any style is right, loops and helpers included.
# - There are `T` steps, 1 or more. `logits` has shape `(T, number of actions)`, with 2 actions or
#   more, and every other tensor has shape `(T,)`. `actions` holds int64, flags are bool, and the
#   rest is float32, of moderate size. Settings such as `gamma` are Python numbers.
# - Everything runs on the CPU. Training is not graded, and the checks do not run it.
#
# ## The PyTorch that you need
#
# A tensor that *carries a gradient* remembers how it was computed. `loss.backward()` follows that
# trail back, and leaves in `x.grad` how fast the loss grows with each entry of `x`. An optimiser
# then moves the other way, so it **minimises**.
#
# | Code | Gives |
# | --- | --- |
# | `torch.log_softmax(logits, dim=1)` | The log probability of every action, at every step |
# | `table[torch.arange(T), columns]` | One entry from each row |
# | `x.detach()` | The same numbers as a constant, through which no gradient flows |
# | `x.clamp(low, high)`, `torch.minimum(x, y)` | Limits and minima, entry by entry |
# | `flags.float()`, `~flags`, `a & b` | Flags as 0 and 1; not; and |
#
# Print shapes as you go. A `(T, 1)` tensor times a `(T,)` tensor is no error: it is a `(T, T)`
# table of every pair, and its mean looks like a perfectly good loss.

# %%
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

# %% [markdown]
# ## REINFORCE with a baseline
#
# The policy's network gives one score for each action, its *logit*, and the softmax of a row of
# logits gives the probabilities $\pi(a \mid s)$. Suppose that action $a_t$ was followed by the
# return $G_t$, where we expected the *baseline* $b_t$. The difference is the *advantage*, and the
# step's loss is
#
# $$-(G_t - b_t) \, \log \pi(a_t \mid s_t).$$
#
# With a positive advantage, this falls as the action becomes more likely. The baseline does not
# change the average gradient, but a good one makes it far less noisy. It often comes from another
# network, which this loss must not train: that network would lower the loss by expecting more and
# more, whatever the truth.
#
# **Task.** `reinforce_loss(logits, actions, returns, baseline)` returns the **mean or the sum** of
# that term over the steps, as you prefer.
#
# - `logits` carries a gradient. `baseline` may carry one, but none may reach it from this loss.
# - Use the advantages as they are: do not normalise, clip or discount them.
#
# **Example.** Let `logits` be `[[0, ln 3], [0, 0]]`, so the probabilities are `[[0.25, 0.75],
# [0.5, 0.5]]`. Let `actions` be `[1, 0]`, `returns` be `[3, 0]` and `baseline` be `[1, 1]`. The
# terms are -2 ln 0.75 = 0.575 and 1 ln 0.5 = -0.693, and their mean is -0.059. After
# `.backward()` on the mean, `logits.grad` is `[[0.25, -0.25], [0.25, -0.25]]`, and `baseline.grad`
# is still `None`.


# %%
def reinforce_loss(logits, actions, returns, baseline):
    ### BEGIN SOLUTION
    log_probs = torch.log_softmax(logits, dim=1)[torch.arange(len(actions)), actions]
    advantages = returns - baseline.detach()
    return -(advantages * log_probs).mean()
    ### END SOLUTION


# %% [markdown]
# ## Generalised advantage estimation
#
# A whole return is noisy, since it holds the luck of every later step. A *critic*, a network that
# estimates each state's value $V$, offers a calmer advantage, the TD error
#
# $$\delta_t = r_t + \gamma \, V(s'_t) - V(s_t),$$
#
# where $s'_t$ is the state that step $t$ reached. But that is only as good as the critic. GAE
# blends the two, by adding the later errors of the same episode with shrinking weights:
#
# $$A_t = \delta_t + \gamma \lambda \, A_{t+1}.$$
#
# With $\lambda = 0$ this is the TD error. With $\lambda = 1$ it is the return less $V(s_t)$.
#
# **Task.** `gae(rewards, values, next_values, terminated, truncated, gamma, lam)` returns the `T`
# advantages, as a tensor or a NumPy array of shape `(T,)`, and not normalised.
#
# - The steps are a *rollout*: they may span several episodes, and may stop in the middle of one.
#   `values[t]` is $V(s_t)$ and `next_values[t]` is $V(s'_t)$. When step `t` is an episode's last,
#   `values[t + 1]` belongs to the next episode.
# - The flags are those that `env.step` returned for step `t`. No input carries a gradient. `gamma`
#   and `lam` lie between 0 and 1, both included.
#
# | Step `t` | Does $\delta_t$ count `next_values[t]`? | Does $A_t$ add $A_{t+1}$? |
# | --- | --- | --- |
# | has neither flag | Yes | Yes, unless it is the rollout's last step |
# | is `terminated`, or has both flags | No, whatever it holds: nothing more can be earned | No |
# | is only `truncated`, by a time limit | Yes: the state still had a future | No |
#
# **Example.** With `gamma` and `lam` both 0.5:
#
# | `t` | `rewards` | `values` | `next_values` | Flag | $\delta_t$ | $A_t$ |
# | --- | --- | --- | --- | --- | --- | --- |
# | 0 | 1 | 1 | 2 | | 1 | 1.5 |
# | 1 | 1 | 2 | 6 | `truncated` | 2 | 2 |
# | 2 | 1 | 3 | 8 | `terminated` | -2 | -2 |
# | 3 | 1 | 0 | 4 | | 3 | 3 |


# %%
def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    ### BEGIN SOLUTION
    errors = rewards + gamma * next_values * ~terminated - values
    advantages, later = torch.zeros_like(errors), 0.0
    for t in reversed(range(len(errors))):
        if terminated[t] or truncated[t]:
            later = 0.0
        later = errors[t] + gamma * lam * later
        advantages[t] = later
    return advantages
    ### END SOLUTION


# %% [markdown]
# ## Actor and critic in one loss
#
# The policy, or *actor*, and the critic can learn together, from a loss with three parts. The
# actor's part is REINFORCE with the critic's values as its baseline. The critic's part pulls those
# values towards *targets* $y_t$, which are estimates of the return. The third part rewards the
# policy's *entropy*,
#
# $$H_t = -\sum_a \pi(a \mid s_t) \, \log \pi(a \mid s_t),$$
#
# which is largest when all actions are equally likely. It keeps the agent from settling too soon.
# With each mean taken over the steps, the loss is
#
# $$\text{mean}\big(-(y_t - V_t) \log \pi(a_t \mid s_t)\big)
#   + c_V \, \text{mean}\big((V_t - y_t)^2\big) - c_H \, \text{mean}(H_t).$$
#
# **Task.** `actor_critic_loss(logits, values, actions, targets, value_coef, entropy_coef)` returns
# this loss. `value_coef` is $c_V$ and `entropy_coef` is $c_H$; both are 0 or more.
#
# - The weights are exact: three **means**, natural logarithms, and no factor of one half. You may
#   call your `reinforce_loss`, but if that is a sum, divide it by `T`.
# - `logits` and `values` carry gradients, and `targets` does not. `logits` learns from the first
#   and third parts. `values` learns from the second part alone.
#
# **Example.** Take the REINFORCE example, with its `baseline` as `values` and its `returns` as
# `targets`, `value_coef` 0.5 and `entropy_coef` 0.1. The squared errors are 4 and 1, and the
# entropies are 0.562 and 0.693. So the loss is -0.059 + 0.5 * 2.5 - 0.1 * 0.628 = 1.128. Then
# `values.grad` is `[-1, 0.5]`, and `logits.grad` is `[[0.240, -0.240], [0.25, -0.25]]`.


# %%
def actor_critic_loss(logits, values, actions, targets, value_coef, entropy_coef):
    ### BEGIN SOLUTION
    log_probs = torch.log_softmax(logits, dim=1)
    entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean()
    value_loss = ((values - targets) ** 2).mean()
    taken = log_probs.gather(1, actions[:, None])[:, 0]
    policy_loss = -((targets - values.detach()) * taken).mean()
    return policy_loss + value_coef * value_loss - entropy_coef * entropy
    ### END SOLUTION


# %% [markdown]
# ## PPO's clipped objective
#
# Steps in the world are costly, so we would like many updates from each rollout. But its advantages
# describe the *old* policy, which collected it, and say less and less as the policy moves away.
# Proximal policy optimisation (PPO) measures that move by the ratio
#
# $$\rho_t = \frac{\pi(a_t \mid s_t)}{\pi_\text{old}(a_t \mid s_t)},$$
#
# and **maximises** an objective that stops paying once the ratio has moved far enough:
#
# $$\min\big(\rho_t A_t, \; \text{clamp}(\rho_t, 1 - \epsilon, 1 + \epsilon) \, A_t\big).$$
#
# The minimum makes the limit one-sided. A move in the direction that the advantage asks for earns
# nothing beyond the limit, while a move in the wrong direction always counts in full.
#
# **Task.** `ppo_loss(log_probs, old_log_probs, advantages, clip)` returns that objective,
# **negated**, as a **mean or a sum** over the steps.
#
# - `log_probs` and `old_log_probs` hold the *logarithms* of the two probabilities of each action
#   taken. Only `log_probs` carries a gradient. `clip` is $\epsilon$, above 0 and below 1.
# - Use the advantages as they are given: do not normalise them. Add no other term.
#
# **Example.** Let the old probabilities be `[0.4, 0.4, 0.4]` and the new ones `[0.6, 0.6, 0.44]`,
# with `advantages` `[2, -2, 1]` and `clip` 0.2. The ratios are 1.5, 1.5 and 1.1, and the objectives
# are 2.4, -3 and 1.1. As a mean the loss is -0.167, and `log_probs.grad` is `[0, 1, -0.367]`.


# %%
def ppo_loss(log_probs, old_log_probs, advantages, clip):
    ### BEGIN SOLUTION
    ratios = torch.exp(log_probs - old_log_probs)
    clipped = ratios.clamp(1 - clip, 1 + clip)
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()
    ### END SOLUTION


# %% [markdown]
# **Predict.** The old policy gave an action the probability 0.6, and its advantage is negative.
# With `clip` 0.25, below which probability does this step stop pushing the action down?

# %%
push_stops_at = 0.45  # SOLUTION

# %% [markdown]
# ## Balancing a pole
#
# A pole stands on a cart, which the agent pushes left or right. Each step pays 1. The episode is
# `terminated` when the pole leans too far or the cart leaves the track, and `truncated` after 500
# steps. So an episode's return is its length, and 500 is perfect.
#
# The code below is given, and runs on your four functions. Read it: `collect` plays, and `train`
# turns each rollout into advantages and then makes `passes` updates on it.

# %%
# Demonstration
ROLLOUTS, ROLLOUT_STEPS = 40, 500


def network(outputs):
    return nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, outputs))


def collect(env, obs, actor, rng):
    """Play on from `obs`. Return the rollout as tensors, and the observation where it stops."""
    steps = []
    for _ in range(ROLLOUT_STEPS):
        with torch.no_grad():
            chance_of_right = torch.softmax(actor(torch.from_numpy(obs)), dim=0)[1].item()
        action = int(rng.random() < chance_of_right)
        reached, reward, terminated, truncated, _ = env.step(action)
        steps.append((obs, action, np.float32(reward), reached, terminated, truncated))
        obs = env.reset()[0] if terminated or truncated else reached
    return [torch.from_numpy(np.array(column)) for column in zip(*steps, strict=True)], obs


def log_probs_of(logits, actions):
    return torch.distributions.Categorical(logits=logits).log_prob(actions)


def train(passes, clip=None, seed=0):
    """Return each episode's length. With a `clip` this is PPO, and without it actor-critic."""
    torch.manual_seed(seed)
    rng, actor, critic = np.random.default_rng(seed), network(2), network(1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=0.003)
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"), buffer_length=10_000)
    obs, _ = env.reset(seed=seed)
    for _ in range(ROLLOUTS):
        (states, actions, rewards, reached, *flags), obs = collect(env, obs, actor, rng)
        with torch.no_grad():
            old_log_probs = log_probs_of(actor(states), actions)
            old_values, next_values = critic(states)[:, 0], critic(reached)[:, 0]
        advantages = gae(rewards / 10, old_values, next_values, *flags, 0.99, 0.95)
        advantages = torch.as_tensor(advantages, dtype=torch.float32)
        targets = old_values + advantages
        for _ in range(passes):
            logits, values = actor(states), critic(states)[:, 0]
            if clip is None:
                loss = actor_critic_loss(logits, values, actions, targets, 0.5, 0.001)
            else:
                loss = ppo_loss(log_probs_of(logits, actions), old_log_probs, advantages, clip)
                loss = loss + 0.5 * ((values - targets) ** 2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return np.array(env.length_queue)


# %% [markdown]
# Three agents get the same number of steps, twice each. This takes about half a minute.

# %%
# Demonstration
torch.set_num_threads(1)  # networks this small run fastest on one
agents = {
    "Actor-critic, 1 pass": {"passes": 1},
    "Actor-critic, 20 passes": {"passes": 20},
    "PPO, 20 passes": {"passes": 20, "clip": 0.2},
}
_, panels = plt.subplots(1, 3, figsize=(12, 3.6), sharex=True, sharey=True, layout="constrained")
for panel, (title, settings) in zip(panels, agents.items(), strict=True):
    for seed in (0, 1):
        lengths = train(**settings, seed=seed)
        print(f"{title}, seed {seed}: the last 5 episodes average {lengths[-5:].mean():.0f} steps")
        panel.plot(lengths.cumsum(), lengths, ".-", linewidth=0.7, label=f"seed {seed}")
    panel.set(title=title, xlabel="steps in the world")
panels[0].set(ylabel="episode length", ylim=(0, 520))
panels[0].legend()
plt.show()

# %% [markdown]
# ### Three agents
#
# Why does the first agent learn slowly? The second makes as many updates as PPO, so why can it
# lose what it has learned? And how does the clip prevent that? Answer in terms of the gradient.
#
# **Answer: why_clip**
#
# ### BEGIN SOLUTION
# The first agent takes one small step for each rollout and then throws the data away. The second
# keeps following advantages that were measured for the old policy. Its loss never stops pushing:
# an action with a negative advantage, even by bad luck, is driven towards probability 0, so the
# policy can jump far from the one that the data describes, and collapse. With the clip, a step's
# gradient becomes zero once its ratio has moved by epsilon in the direction that its advantage asks
# for. So further passes use the data well, but the policy stays near the old one.
# ### END SOLUTION
