# %% [markdown]
# # Deep Q-networks
#
# Q-learning moves $Q(s, a)$ towards the target $r + \gamma \max_{a'} Q(s', a')$. Put a neural
# network in place of the table, and it often falls apart, for two reasons. Steps that follow each
# other are much alike, so the network forgets what it saw earlier. And every update also changes
# the targets, so the network chases its own tail. DQN mends the first with a *replay buffer*, and
# the second with a *target network*.
#
# You will build each part, put them together, and balance a pole. The reading is Mnih and others,
# *Human-level control through deep reinforcement learning* (2015).
#
# ## How you are graded
#
# - Answers are found by name, and the last definition counts. Keep each name and the order of its
#   arguments, and do not reuse a graded name further down.
# - Behaviour is graded, not style or seeds: any source and order of random draws is right.
# - Your code must be right for any valid input, a batch of one included. So take sizes and settings
#   from your arguments.
# - Leave your arguments unchanged, unless the task says "in place". `rewards += ...` changes one.
# - A loss is judged by its gradients on small networks, on the CPU. No mark depends on how well
#   your agent happens to learn.
#
# `rng` is a NumPy random generator, such as `np.random.default_rng(0)`. `rng.random()` draws a
# number between 0 and 1, `rng.integers(n)` one of 0 to `n - 1`, and `rng.integers(n, size=5)` five
# of them. Drawing everything from one generator makes a run repeatable.
#
# ## Networks and batches
#
# A **network** is any `nn.Module` that maps a batch of observations, of shape `(B, d)`, to their
# action values, `(B, actions)`. It also maps one observation, `(d,)`, to `(actions,)`. It uses no
# chance, treats each row by itself, and holds nothing but its parameters. `make_network` gives one,
# but the checks use others, so do not rely on its layers.
#
# A **batch** is a sequence of five tensors. Row `i` of each belongs to the same step.
#
# | Tensor | Shape | Type |
# | --- | --- | --- |
# | `obs` | `(B, d)` | `torch.float32` |
# | `actions` | `(B,)` | `torch.int64` |
# | `rewards` | `(B,)` | `torch.float32` |
# | `next_obs` | `(B, d)` | `torch.float32` |
# | `terminated` | `(B,)` | `torch.bool` |
#
# Print shapes as you go. PyTorch will subtract a `(B,)` tensor from a `(B, 1)` tensor without
# complaint, and the result is `(B, B)`.

# %%
import copy

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn


def make_network(num_inputs, num_actions, width=64):
    return nn.Sequential(
        nn.Linear(num_inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, num_actions),
    )


# %% [markdown]
# ## The replay buffer
#
# The agent remembers its recent steps, and learns from a random handful of them at a time.
#
# **Task.** Complete the class `ReplayBuffer(capacity, rng)`.
#
# - `add(obs, action, reward, next_obs, terminated)` stores one step. It holds at most `capacity`
#   steps, and when it is full it drops the oldest. `obs` and `next_obs` are NumPy arrays of `d`
#   floats, perhaps float64, which the caller does not change afterwards. `action` is a whole
#   number, `reward` a number, and `terminated` true or false.
# - `len(buffer)` is the number of steps that it holds.
# - `sample(batch_size)` returns a batch, with the shapes and types of the table above. Each row is
#   drawn uniformly from the steps that it holds, with or without replacement, and afresh in every
#   call. `batch_size` is from 1 to `len(buffer)`. Sampling removes nothing.
#
# **Example.** With `capacity` 3, add four steps whose rewards are 1, 2, 3 and 4. Then `len(buffer)`
# is 3, and the `rewards` of `sample(2)` may be `tensor([4., 2.])`, but never hold a 1.


# %%
class ReplayBuffer:
    def __init__(self, capacity, rng):
        ### BEGIN SOLUTION
        self.capacity, self.rng = capacity, rng
        self.steps, self.oldest = [], 0
        ### END SOLUTION

    def add(self, obs, action, reward, next_obs, terminated):
        ### BEGIN SOLUTION
        step = (obs, action, reward, next_obs, terminated)
        if len(self.steps) < self.capacity:
            self.steps.append(step)
        else:
            self.steps[self.oldest] = step
            self.oldest = (self.oldest + 1) % self.capacity
        ### END SOLUTION

    def __len__(self):
        ### BEGIN SOLUTION
        return len(self.steps)
        ### END SOLUTION

    def sample(self, batch_size):
        ### BEGIN SOLUTION
        rows = [self.steps[i] for i in self.rng.integers(len(self.steps), size=batch_size)]
        obs, actions, rewards, next_obs, terminated = map(np.array, zip(*rows, strict=True))
        return (
            torch.tensor(obs, dtype=torch.float32),
            torch.tensor(actions, dtype=torch.int64),
            torch.tensor(rewards, dtype=torch.float32),
            torch.tensor(next_obs, dtype=torch.float32),
            torch.tensor(terminated, dtype=torch.bool),
        )
        ### END SOLUTION


# %% [markdown]
# ## The loss
#
# DQN keeps two networks. `online` is the one that learns. `target` is an older copy of it, which
# values the next state, so that the targets stand still for a while. For each row of a batch,
#
# $$y = r + \gamma \max_{a'} Q_\text{target}(s', a'), \qquad \delta = y - Q_\text{online}(s, a).$$
#
# If the step is `terminated`, then $y = r$, whatever the next state's values are.
#
# **Task.** `dqn_loss(online, target, batch, gamma)` returns the mean of $\delta^2$ over the batch,
# as a tensor that holds one number.
#
# - A sum is right too, and so is any other positive multiple that depends only on the sizes. In
#   place of the square you may use the Huber loss, with any threshold.
# - $y$ counts as a fixed number. The gradient flows only through `online`'s values of the actions
#   that were taken, and none reaches `target`. That must hold even if `target` is `online` itself.
#   `with torch.no_grad():` or `.detach()` will help.
# - It only computes the loss. Its caller calls `backward`.
#
# **Example.** A batch has one row, with action 1, reward 1 and `gamma` 0.5. `online` gives `[0, 2]`
# for `obs`, and `target` gives `[6, 4]` for `next_obs`. Then $y$ is 1 + 0.5 * 6 = 4 and $\delta$ is
# 2, so the squared loss is 4. Had the step been `terminated`, $\delta$ would be -1 and the loss 1.


# %%
def dqn_loss(online, target, batch, gamma):
    ### BEGIN SOLUTION
    obs, actions, rewards, next_obs, terminated = batch
    q = online(obs).gather(1, actions[:, None]).squeeze(1)
    with torch.no_grad():
        future = target(next_obs).max(dim=1).values
        y = rewards + gamma * future * ~terminated
    return ((y - q) ** 2).mean()
    ### END SOLUTION


# %% [markdown]
# ## Double DQN
#
# The largest of several noisy estimates tends to be too large, because the maximum picks out the
# luckiest error. Double DQN (van Hasselt and others, 2016) lets one network pick the next action,
# and the other say what it is worth:
#
# $$a^* = \arg\max_{a'} Q_\text{online}(s', a'), \quad y = r + \gamma \, Q_\text{target}(s', a^*).$$
#
# **Task.** `double_dqn_loss(online, target, batch, gamma)` is `dqn_loss` with this $y$. All else
# that was said there holds here too. Among tied actions, any will do.
#
# **Example.** In the example above, let `online` give `[1, 3]` for `next_obs`. It picks action 1,
# which `target` values at 4. So $y$ is 1 + 0.5 * 4 = 3, and the squared loss is 1.


# %%
def double_dqn_loss(online, target, batch, gamma):
    ### BEGIN SOLUTION
    obs, actions, rewards, next_obs, terminated = batch
    q = online(obs).gather(1, actions[:, None]).squeeze(1)
    with torch.no_grad():
        best = online(next_obs).argmax(dim=1, keepdim=True)
        future = target(next_obs).gather(1, best).squeeze(1)
        y = rewards + gamma * future * ~terminated
    return ((y - q) ** 2).mean()
    ### END SOLUTION


# %% [markdown]
# ## Moving the target network
#
# The target has to follow the online network, but slowly. One way is to copy it now and then.
# Another is to move it a little after every update:
#
# $$\theta_\text{target} \leftarrow (1 - \tau) \theta_\text{target} + \tau \theta_\text{online}.$$
#
# **Task.** `soft_update(target, online, tau)` does this to every parameter of `target`, **in
# place**. The two networks have the same layers.
#
# - `tau` is from 0 to 1, both included. So `tau` 1 makes a copy.
# - Changing a parameter under `torch.no_grad()`, assigning to its `.data`, and `load_state_dict`
#   all count as in place. What the function returns is ignored.
# - `online` stays as it is, and the two must not share memory: a later change to `online` must not
#   show in `target`.
#
# **Example.** A weight is 2 in `target` and 10 in `online`. With `tau` 0.25, it becomes 4 in
# `target`, and is still 10 in `online`.


# %%
def soft_update(target, online, tau):
    ### BEGIN SOLUTION
    with torch.no_grad():
        for old, new in zip(target.parameters(), online.parameters(), strict=True):
            old.copy_((1 - tau) * old + tau * new)
    ### END SOLUTION


# %% [markdown]
# **Predict.** Suppose that `online` stands still, and `tau` is 0.01. What is the least number of
# soft updates after which `target` has come at least half of the way to it?

# %%
updates_to_half_way = 69  # SOLUTION

# %% [markdown]
# ## The training loop
#
# **Task.** `train_dqn(env, online, optimizer, num_steps, gamma, epsilon, batch_size, sync_every,
# rng)` trains `online` **in place**, for exactly `num_steps` steps of `env`. What it returns is
# ignored. `optimizer` is a PyTorch optimiser that already holds the parameters of `online`.
#
# `env` is any Gymnasium world with arrays for observations, and `env.action_space.n` actions,
# numbered from 0. `env.reset()` returns `(obs, info)`, and `env.step(a)` returns
# `(obs, reward, terminated, truncated, info)`. It is already seeded.
#
# First make a `ReplayBuffer` of 10,000 steps and a target network that is a copy of `online`
# (`copy.deepcopy` makes one), and reset `env`. Then, in each step:
#
# 1. **Act.** With probability `epsilon`, choose uniformly among all the actions. Otherwise take one
#    that `online`, as it now stands, values most; among ties, any will do. `epsilon` never changes.
# 2. **Store** the step in the buffer. A time limit (`truncated`) is not an ending, so store only
#    `terminated`.
# 3. **Learn**, if the buffer now holds `batch_size` steps or more. Draw a fresh sample of
#    `batch_size`, and make one step of `optimizer` on the gradient of its `dqn_loss` alone. Do not
#    clip the gradient.
# 4. **Sync.** Once every `sync_every` steps of `env`, counted across episodes, make the target a
#    copy of `online` again. That may be before or after the step's update, and the first time may
#    be at any of the first `sync_every` steps.
# 5. **Reset** `env` if either flag is set.
#
# **Example.** With `num_steps` 10, `batch_size` 4 and `sync_every` 3, it makes 7 updates, in steps
# 4 to 10. It may sync in steps 3, 6 and 9, or in steps 1, 4, 7 and 10.


# %%
def train_dqn(env, online, optimizer, num_steps, gamma, epsilon, batch_size, sync_every, rng):
    ### BEGIN SOLUTION
    buffer = ReplayBuffer(10_000, rng)
    target = copy.deepcopy(online)
    obs, _ = env.reset()
    for step in range(1, num_steps + 1):
        if rng.random() < epsilon:
            action = int(rng.integers(env.action_space.n))
        else:
            with torch.no_grad():
                action = int(online(torch.tensor(obs, dtype=torch.float32)).argmax())
        next_obs, reward, terminated, truncated, _ = env.step(action)
        buffer.add(obs, action, reward, next_obs, terminated)
        if len(buffer) >= batch_size:
            loss = dqn_loss(online, target, buffer.sample(batch_size), gamma)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if step % sync_every == 0:
            target.load_state_dict(online.state_dict())
        obs = env.reset()[0] if terminated or truncated else next_obs
    ### END SOLUTION


# %% [markdown]
# ## Balancing a pole
#
# In CartPole the agent pushes a cart left or right, to keep a pole upright on it. It sees four
# numbers, and earns 1 for each step until the pole falls or the cart leaves the track. Here an
# episode is cut after 200 steps. Acting at random lasts about 22.
#
# This cell trains an agent with your code, in under a minute. It is not graded.


# %%
# Demonstration
def train_on_cartpole(seed, num_steps=10_000, sync_every=100):
    """Return the network, and the length of each training episode."""
    torch.manual_seed(seed)
    env = gym.make("CartPole-v1", max_episode_steps=200)
    # A network learns best from inputs that are all about 1 in size.
    env = gym.wrappers.TransformObservation(env, lambda obs: obs * np.float32([1, 1, 10, 1]), None)
    env = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=num_steps)
    env.reset(seed=seed)
    network = make_network(4, 2)
    adam = torch.optim.Adam(network.parameters(), lr=0.001, fused=True)
    train_dqn(env, network, adam, num_steps, 0.98, 0.1, 64, sync_every, np.random.default_rng(seed))
    return network, np.array(env.length_queue)


def smoothed(lengths):
    """Return the step at which each episode ended, and the mean length of the last 5."""
    return np.cumsum(lengths)[4:], np.convolve(lengths, np.ones(5) / 5, "valid")


_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for every, label in ((100, "synced every 100 steps"), (5_000, "synced every 5,000 steps")):
    agent, episode_lengths = train_on_cartpole(0, sync_every=every)
    left.plot(*smoothed(episode_lengths), label=label)
    angles = torch.linspace(-0.2, 0.2, 81)  # in radians; the pole has fallen at 0.21
    with torch.no_grad():
        right.plot(angles, agent(torch.outer(10 * angles, torch.eye(4)[2])).amax(1), label=label)
left.axhline(22, color="grey", linestyle=":", label="acting at random")
left.set(xlabel="step", ylabel="episode length, mean of the last 5", ylim=(0, 240))
left.legend(loc="upper left", ncols=2)
right.axhline(1 / (1 - 0.98), color="grey", linestyle=":", label="balancing for ever")
right.set(xlabel="angle of the pole, with the cart at rest", ylabel="value of the best action")
right.legend()
plt.show()

# %% [markdown]
# ### Two agents
#
# 1. Every step pays 1. Why are the second agent's values so far below the first's, however well it
#    fits its targets?
# 2. Why not go to the other extreme, and use `online` as its own target?
# 3. What would the agent learn about a well-balanced pole, if the cut at 200 steps were stored as
#    an ending?
#
# **Answer: why_target**
#
# ### BEGIN SOLUTION
# 1. The network fits one reward plus the target's value, so each sync lets it see only one step
#    further. After a single sync its values are about 2, and it cannot foresee a fall that is many
#    steps away. The first agent has had 100 syncs.
# 2. Neighbouring states share weights, so an update that raises Q(s, a) also raises the next
#    state's value, and with it the target. An error can then feed on itself, and values may swing
#    or grow without bound. A frozen target makes each stretch an ordinary regression.
# 3. The observation does not show the time. So a balanced state would now and then get the target
#    1 in place of about 50, which lowers and disturbs the values of exactly the best states.
# ### END SOLUTION
