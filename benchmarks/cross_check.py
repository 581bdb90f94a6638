"""Compare every deep reference with the code of stable-baselines3, TorchRL or TRL.

    pip install stable-baselines3 torchrl trl  # in an environment that has rlgrade and torch
    python benchmarks/cross_check.py

Where a library keeps a formula inside its training step, that step is run, on networks whose
outputs are planted. The replay buffer's rule has no formula, so it grades the library's buffer.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import closing
from functools import cache
from importlib.metadata import version

import numpy as np
import stable_baselines3 as sb3
import torch
import trl
from datasets import Dataset, disable_progress_bars
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples, RolloutBufferSamples
from stable_baselines3.common.utils import polyak_update
from tensordict import TensorDict
from tokenizers import Tokenizer, models, pre_tokenizers
from torchrl.modules import QValueActor, TanhNormal
from torchrl.objectives import DQNLoss, SoftUpdate
from torchrl.objectives.utils import _clip_value_loss
from torchrl.objectives.value.functional import generalized_advantage_estimate
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from rlgrade.grading.assignment.settings import find
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.submission import Cell, Submission
from rlreference import continuous, dqn, policy_gradient, preferences

ROWS = 16
# Single precision, and the 1e-6 that a library may add inside a logarithm.
TOLERANCE = 2e-4
WORDS = ["<pad>", "<end>", *"abcdef"]
BUFFER = """
import numpy as np
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common import buffers

class ReplayBuffer:
    def __init__(self, capacity, rng):
        self.capacity, self.inner = capacity, None

    def add(self, obs, action, reward, next_obs, terminated):
        if self.inner is None:
            spaces = Box(-np.inf, np.inf, obs.shape), Discrete(1000)
            self.inner = buffers.ReplayBuffer(self.capacity, *spaces, device="cpu")
        self.inner.add(obs, next_obs, np.array([action]), reward, terminated, [{}])

    def __len__(self):
        return self.inner.size() if self.inner else 0

    def sample(self, size):
        obs, actions, next_obs, ended, rewards, *_ = self.inner.sample(size)
        return obs, actions[:, 0], rewards[:, 0], next_obs, ended[:, 0].bool()
"""


def tensor(array):
    return torch.tensor(np.asarray(array), dtype=torch.float32)


def leaf(array):
    return tensor(array).requires_grad_()


def planted(module, output):
    """Make the module return this, until the `with` block ends."""
    return module.register_forward_hook(lambda *_: output)


@cache
def agent(algorithm, world):
    made = algorithm("MlpPolicy", world, policy_kwargs={"net_arch": [4]}, device="cpu")
    made.set_logger(Logger(None, []))
    return made


def with_rollout(model, actions, old_log_probs, advantages, targets):
    obs, rest = torch.zeros(ROWS, 4), map(tensor, (old_log_probs, advantages, targets))
    samples = RolloutBufferSamples(obs, tensor(actions), torch.zeros(ROWS), *rest)
    model.rollout_buffer.get = lambda *_, **__: [samples]


def with_batch(model, actions, rewards, ended, gamma):
    obs = torch.zeros(ROWS, *model.observation_space.shape)
    columns = tensor(actions)[:, None], obs, tensor(ended)[:, None], tensor(rewards)[:, None]
    model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(obs, *columns)
    model.gamma = gamma


def actor_critic(rng):
    model, logits = agent(sb3.A2C, "CartPole-v1"), rng.normal(size=(ROWS, 2))
    (values, targets), actions = rng.normal(size=(2, ROWS)), rng.integers(2, size=ROWS)
    with_rollout(model, actions, values, targets - values, targets)
    for coefs in (0, 0), rng.random(2):
        model.vf_coef, model.ent_coef = coefs
        theirs = leaf(logits), leaf(values)
        with (
            planted(model.policy.action_net, theirs[0]),
            planted(model.policy.value_net, theirs[1]),
        ):
            model.train()
        logged = model.logger.name_to_value
        parts = [logged[f"train/{part}_loss"] for part in ("policy", "value", "entropy")]
        if any(coefs):
            ours = policy_gradient.actor_critic_loss(logits, values, actions, targets, *coefs)
            found = np.dot(parts, [1, *coefs]), theirs[0].grad, theirs[1].grad
            yield (
                "`actor_critic_loss`, `mean_entropy`, `value_loss`",
                "SB3 `A2C.train`",
                ours,
                found,
            )
        else:
            ours = policy_gradient.reinforce_loss(logits, actions, targets - values)
            yield "`reinforce_loss`", "SB3 `A2C.train`", ours, (parts[0], theirs[0].grad)


def ppo(rng):
    model, clip = agent(sb3.PPO, "CartPole-v1"), rng.uniform(0.1, 0.5)
    (new, old), advantages = -rng.random((2, ROWS)), rng.normal(size=ROWS)
    with_rollout(model, 0 * old, old, advantages, 0 * old)
    model.n_epochs, model.clip_range = 1, lambda _: clip
    for normalise in False, True:
        model.normalize_advantage, theirs = normalise, leaf(new)
        model.policy.evaluate_actions = lambda *_, out=theirs: (tensor(old), out, tensor(old))
        model.train()
        used = policy_gradient.standardised(advantages) if normalise else advantages
        found = model.logger.name_to_value["train/policy_gradient_loss"], theirs.grad
        ours = policy_gradient.ppo_loss(new, old, used, clip)
        yield "`ppo_loss`, `standardised`", "SB3 `PPO.train`", ours, found


def clipped_values(rng):
    values, old, targets = rng.normal(size=(3, ROWS))
    theirs, goal = leaf(values), tensor(targets)
    plain = (theirs - goal) ** 2
    loss = _clip_value_loss(tensor(old), theirs, tensor(0.5), goal, plain, "l2")[0].mean()
    loss.backward()
    ours = policy_gradient.clipped_value_loss(values, old, targets, 0.5)
    yield "`clipped_value_loss`", "TorchRL `_clip_value_loss`", ours, (loss.item(), theirs.grad)


def gae(rng):
    (rewards, values, next_values), (gamma, lam) = rng.normal(size=(3, ROWS)), rng.random(2)
    ended, cut = rng.random((2, ROWS)) < 0.2
    numbers = (tensor(part)[:, None] for part in (values, next_values, rewards))
    flags = (torch.tensor(part)[:, None] for part in (ended | cut, ended))
    found, _ = generalized_advantage_estimate(gamma, lam, *numbers, *flags)
    ours = policy_gradient.gae(rewards, values, next_values, ended, cut, gamma, lam)
    yield "`gae`, two flags", "TorchRL `generalized_advantage_estimate`", [ours], [found]

    env = agent(sb3.A2C, "CartPole-v1").env
    buffer = RolloutBuffer(ROWS, env.observation_space, env.action_space, "cpu", lam, gamma)
    buffer.rewards[:, 0], buffer.values[:, 0] = rewards, values
    buffer.episode_starts[1:, 0] = ended[:-1]
    buffer.compute_returns_and_advantage(tensor(next_values[-1:]), ended[-1:])
    ahead = np.append(values[1:], next_values[-1])
    ours = policy_gradient.gae(rewards, values, ahead, ended, ended & False, gamma, lam)
    yield "`gae`, one flag", "SB3 `RolloutBuffer`", [ours], [buffer.advantages]


def critic_target(model, next_q):
    """Run a training step. A critic that says 0 gets a gradient in proportion to its target."""
    zeros = leaf(np.zeros((ROWS, 1))), leaf(np.zeros((ROWS, 1)))
    ahead, seen = tuple(tensor(part)[:, None] for part in next_q), []
    zeros[0].register_hook(seen.append)
    with planted(model.critic_target, ahead), planted(model.critic, zeros):
        model.train(1, ROWS)
    return -ROWS * seen[0]


def td3(rng):
    model, (rewards, *next_q) = agent(sb3.TD3, "Pendulum-v1"), rng.normal(size=(3, ROWS))
    ended, gamma, actions = rng.random(ROWS) < 0.3, rng.random(), rng.uniform(-1, 1, (ROWS, 1))
    with_batch(model, rewards, rewards, ended, gamma)
    model.target_policy_noise, model.target_noise_clip, smoothed = 0.4, 0.5, []
    torch.manual_seed(seed := rng.integers(2**31))
    noise = torch.empty(ROWS, 1).normal_(0, 0.4).numpy()
    torch.manual_seed(seed)
    watching = model.critic_target.register_forward_pre_hook(lambda _, x: smoothed.append(x[1]))
    with watching, planted(model.actor_target, tensor(actions)):
        found = critic_target(model, next_q) / 2
    ours = continuous.td3_target(rewards, *next_q, ended, gamma)
    yield "`td3_target`", "SB3 `TD3.train`", [ours], [found]
    ours = continuous.smoothed_actions(actions, noise, 0.5, 1)
    yield "`smoothed_actions`", "SB3 `TD3.train`", [ours], smoothed


def sac(rng):
    model, (rewards, log_probs, *next_q) = agent(sb3.SAC, "Pendulum-v1"), rng.normal(size=(4, ROWS))
    ended, (gamma, alpha) = rng.random(ROWS) < 0.3, rng.random(2)
    with_batch(model, rewards, rewards, ended, gamma)
    model.ent_coef_optimizer, model.ent_coef_tensor = None, tensor(alpha)
    model.actor.action_log_prob = lambda _: (torch.zeros(ROWS, 1), tensor(log_probs))
    ours = continuous.sac_target(rewards, *next_q, log_probs, ended, gamma, alpha)
    yield "`sac_target`", "SB3 `SAC.train`", [ours], [critic_target(model, next_q)]


def squashing(rng):
    mean, log_std, raw = case = rng.uniform(-1, 1, (3, ROWS, 3))
    policy = SquashedDiagGaussianDistribution(3).proba_distribution(tensor(mean), tensor(log_std))
    ours, found = continuous.squashed_log_prob(*case), policy.log_prob(tensor(raw).tanh())
    yield "`squashed_log_prob`", "SB3 `SquashedDiagGaussianDistribution`", [ours], [found]
    policy = TanhNormal(tensor(mean), tensor(log_std).exp(), low=-2.0, high=2.0)
    ours, found = continuous.squashed_log_prob(*case, 2), policy.log_prob(2 * tensor(raw).tanh())
    yield "`squashed_log_prob`, scaled", "TorchRL `TanhNormal`", [ours], [found]


def dqn_losses(rng):
    """With one-hot observations, a linear network's weights are its table of values."""
    (online, target), rewards = rng.normal(size=(2, 2 * ROWS, 3)), rng.normal(size=ROWS)
    actions, ended, gamma = rng.integers(3, size=ROWS), rng.random(ROWS) < 0.3, rng.random()
    obs, next_obs = torch.eye(2 * ROWS).chunk(2)
    flags = torch.tensor(ended)[:, None]
    ahead = {"observation": next_obs, "reward": tensor(rewards)[:, None]}
    ahead |= {"done": flags, "terminated": flags}
    batch = TensorDict({"observation": obs, "action": torch.tensor(actions), "next": ahead}, ROWS)
    for double in False, True:
        network = torch.nn.Linear(2 * ROWS, 3, bias=False)
        actor = QValueActor(network, in_keys=["observation"], action_space="categorical")
        loss = DQNLoss(actor, action_space="categorical", delay_value=True, double_dqn=double)
        loss.make_value_estimator(gamma=gamma)
        SoftUpdate(loss, tau=0.5)  # without one it warns
        (weights,) = loss.value_network_params.values(True, True)
        (copied,) = loss.target_value_network_params.values(True, True)
        weights.data.copy_(tensor(online.T))
        copied.data.copy_(tensor(target.T))
        loss(batch)["loss"].backward()
        future = dqn.next_values(target[ROWS:], online[ROWS:] if double else None)
        ours = dqn.td_gradient(online[:ROWS], actions, rewards, future, ended, gamma)
        name = f"`td_gradient`, {'double DQN' if double else 'squared'}"
        yield name, "TorchRL `DQNLoss`", [ours, 0 * ours], (weights.grad.T * ROWS / 2).chunk(2)

    model, theirs = agent(sb3.DQN, "CartPole-v1"), leaf(online[:ROWS])
    with_batch(model, actions, rewards, ended, gamma)
    with planted(model.q_net, theirs), planted(model.q_net_target, tensor(target[ROWS:])):
        model.train(1, ROWS)
    future = dqn.next_values(target[ROWS:])
    ours = dqn.td_gradient(online[:ROWS], actions, rewards, future, ended, gamma).clip(-1, 1)
    yield "`td_gradient`, Huber", "SB3 `DQN.train`", [ours], [theirs.grad * ROWS]


def soft_update(rng):
    (target, online), tau = rng.normal(size=(2, ROWS)), rng.random()
    polyak_update([tensor(online)], moved := [tensor(target)], tau)
    yield "`soft_update`", "SB3 `polyak_update`", [dqn.soft_update(target, online, tau)], moved


def language_model():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    tokens = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = LlamaConfig(num_hidden_layers=1, initializer_range=0.5, **sizes, **tokens)
    return LlamaForCausalLM(config)


def trainer_parts(config, **settings):
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<end>"
    )
    settings |= {"use_cpu": True, "bf16": False, "report_to": []}
    return {"args": config(tempfile.gettempdir(), **settings), "processing_class": tokenizer}


def grpo(rng):
    rewards, prompts = rng.normal(size=(ROWS // 4, 4)), [{"prompt": "a b"}] * ROWS
    rewards[0] = 1

    def reward(**_):
        return rewards.ravel().tolist()

    for scale in "group", "none":
        sizes = {"num_generations": 4, "per_device_train_batch_size": ROWS}
        parts = trainer_parts(trl.GRPOConfig, scale_rewards=scale, max_completion_length=2, **sizes)
        data = Dataset.from_list(prompts)
        trainer = trl.GRPOTrainer(language_model(), reward, train_dataset=data, **parts)
        trainer.model.train()
        found = trainer._generate_and_score_completions(prompts)["advantages"]
        ours = preferences.group_advantages(rewards, divided=scale == "group", epsilon=1e-4)
        yield "`group_advantages`", "TRL `GRPOTrainer`", [ours], [found]


def dpo(rng):
    def text():
        return " ".join(rng.choice(WORDS[2:], rng.integers(1, 5))) + " "

    pairs = [{"prompt": text(), "chosen": text(), "rejected": text()} for _ in range(4)]
    policy, reference, beta = language_model(), language_model(), rng.uniform(0.1, 0.5)
    parts = trainer_parts(trl.DPOConfig, beta=beta)
    trainer = trl.DPOTrainer(policy, reference, train_dataset=Dataset.from_list(pairs), **parts)
    batch = trainer.data_collator(list(trainer.train_dataset))
    loss = trainer.compute_loss(policy, batch)
    (found,) = torch.autograd.grad(loss, policy.lm_head.weight)

    tokens, mask = batch["input_ids"], batch["completion_mask"]
    logits = [model(tokens, batch["attention_mask"]).logits for model in (policy, reference)]
    own, old = (
        np.split(
            preferences.sequence_log_probs(z.detach().numpy(), tokens.numpy(), mask.numpy()), 2
        )
        for z in logits
    )
    ours, *slopes = preferences.dpo_loss(*own, *old, beta)
    # The reference's gradient is that of whole answers, and autograd takes it on to the weights.
    scores = logits[0][:, :-1].log_softmax(-1).gather(2, tokens[:, 1:, None])[..., 0] * mask[:, 1:]
    pushed = scores.sum(1) @ tensor(np.concatenate(slopes))
    (gradient,) = torch.autograd.grad(pushed, policy.lm_head.weight)
    name = "`dpo_loss`, `sequence_log_probs`"
    yield name, "TRL `DPOTrainer`", [ours, gradient], [loss.item(), found]


def buffer_verdict():
    with closing(Grader(Job(find("dqn"), 0, confinement="preferred"))) as grader:
        result = grader.grade(Submission("sb3", [Cell("code", BUFFER)], {}), ["ReplayBuffer"])
    return result.questions[0]


COMPARISONS = [actor_critic, ppo, clipped_values, gae, td3, sac, squashing, dqn_losses, soft_update]


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--trials", type=int, default=50, help="a tenth as many for TRL")
    trials, rng, gaps = parser.parse_args().trials, np.random.default_rng(0), defaultdict(list)
    torch.set_num_threads(1)
    disable_progress_bars()
    for compare in COMPARISONS * trials + [grpo, dpo] * max(trials // 10, 1):
        for name, library, ours, theirs in compare(rng):
            for a, b in zip(ours, theirs, strict=True):
                gap = np.ravel(np.asarray(a)) - np.ravel(np.asarray(b))
                gaps[name, library].append(np.abs(gap).max())
    print(", ".join(f"{n} {version(n)}" for n in ("stable-baselines3", "torchrl", "trl", "torch")))
    print("| Reference | Library | Largest difference |\n| --- | --- | --- |")
    for (name, library), found in gaps.items():
        print(f"| {name} | {library} | {np.max(found):.1e} |")
    verdict = buffer_verdict()
    print(f"SB3's `ReplayBuffer`, graded by the rule: {verdict.status}", *verdict.findings)
    agree = all(np.max(found) < TOLERANCE for found in gaps.values())
    raise SystemExit(not (agree and verdict.status == "passed"))


if __name__ == "__main__":
    main()
