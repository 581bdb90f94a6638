"""The rules and conventions that the policy-gradient assignment does not use."""

import pytest

from authored import write
from graded import grade, verdicts
from optional import needs_torch
from rlgrade.checks import deep
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find

pytestmark = [needs_torch, pytest.mark.xdist_group("torch")]

RULES = {
    "plain": 'Reinforce("plain", baseline="none", normalise=True, reduction="sum")',
    "surrogate": 'PPO("surrogate", normalise=True, live="advantages", maximised=True)',
    "merged": 'GAE("merged", flags="one", marks="starts", result="targets", inputs="arrays")',
    "entropy": 'Entropy("entropy")',
    "critic": 'ValueLoss("critic", clipped=True, targets="live")',
    "td3": 'TD3Target("td3")',
    "sac": 'SACTarget("sac", critics="mean", live=False)',
    "smooth": 'TargetSmoothing("smooth", limit=2)',
    "density": 'SquashedLogProb("density", scale=2)',
    "act": 'SquashedLogProb("act", draws=True)',
    "groups": 'GroupAdvantages("groups")',
    "score": 'SequenceLogProb("score")',
    "dpo": 'DPOLoss("dpo", references="live")',
}
RIGHT = {
    "plain": """
def plain(logits, actions, returns):
    weights = (returns - returns.mean()) / (returns.std(correction=0) + 1e-7)
    return F.cross_entropy(logits, actions, reduction="none") @ weights""",
    "surrogate": """
def surrogate(new, old, advantages, clip):
    ratios, a = (new - old).exp(), advantages.detach()
    a = (a - a.mean()) / (a.std() + 1e-8)
    return torch.min(ratios * a, ratios.clamp(1 - clip, 1 + clip) * a).mean()""",
    "merged": """
def merged(rewards, values, next_values, starts, gamma, lam):
    ahead, later, targets = [*values[1:], next_values[-1]], 0, values.copy()
    for t in reversed(range(len(rewards))):
        later = rewards[t] - values[t] + gamma * (1 - starts[t + 1]) * (ahead[t] + lam * later)
        targets[t] += later
    return targets""",
    "entropy": """
def entropy(logits):
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()""",
    "critic": """
def critic(values, old, targets, clip):
    near, y = old + (values - old).clamp(-clip, clip), targets.detach()
    return 0.5 * torch.max((values - y) ** 2, (near - y) ** 2).mean()""",
    "td3": """
def td3(rewards, q1, q2, ended, gamma):
    return rewards + gamma * ~ended * torch.min(q1, q2).detach()""",
    "sac": """
def sac(rewards, q1, q2, log_probs, ended, gamma, alpha):
    return rewards + gamma * ~ended * ((q1 + q2) / 2 - alpha * log_probs)""",
    "smooth": """
def smooth(actions, std, clip):
    return (actions + (std * torch.randn(actions.shape)).clamp(-clip, clip)).clamp(-2, 2)""",
    "density": """
def density(mean, log_std, raw):
    normal = torch.distributions.Normal(mean, log_std.exp())
    return (normal.log_prob(raw) - torch.log(2 * (1 - raw.tanh() ** 2) + 1e-6)).sum(1)""",
    "act": """
def act(mean, log_std):
    normal = torch.distributions.Normal(mean, log_std.exp())
    actions = (raw := normal.rsample()).tanh()
    return actions, (normal.log_prob(raw) - torch.log(1 - actions**2 + 1e-6)).sum(1)""",
    "groups": """
def groups(rewards, size):
    table = rewards.numpy().reshape(-1, size)
    centred = table - table.mean(1, keepdims=True)
    return (centred / (table.std(1, keepdims=True) + 1e-4)).ravel()""",
    "score": """
def score(logits, tokens, mask):
    losses = F.cross_entropy(logits[:, :-1].transpose(1, 2), tokens[:, 1:], reduction="none")
    return -(losses * mask[:, 1:]).sum(1)""",
    "dpo": """
def dpo(chosen, rejected, ref_chosen, ref_rejected, beta):
    return F.softplus(-beta * (chosen - rejected - (ref_chosen - ref_rejected).detach())).mean()""",
}
IMPORTS = "import torch\nimport torch.nn.functional as F"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    settings = "title = 'Conventions'\nrequires = ['torch']\n"
    settings += "".join(f"questions.{id}.points = 1\n" for id in RULES)
    checks = "from rlgrade.checks.deep import *\n"
    checks += "".join(f"test_{id} = {rule}.checks({id!r})\n" for id, rule in RULES.items())
    return write(tmp_path_factory.mktemp("policies"), assignment_toml=settings, checks_py=checks)


def test_what_a_convention_allows_passes(course):
    assert verdicts(grade(course, [IMPORTS, *RIGHT.values()])) == dict.fromkeys(RIGHT, "passed")


# Each round plants one mistake in each of several answers, so that they share a kernel.
@pytest.mark.parametrize(
    "slips",
    [
        {
            "plain": ("@ weights", "@ returns", "wrong-advantage"),
            "surrogate": (".detach()", "", "gradient-through-target"),
            "merged": ("starts[t + 1]", "starts[t]", "leak-across-episodes"),
            "entropy": (".sum(1)", "", "wrong-weight"),
            "critic": ("torch.max", "torch.min", "wrong-clip"),
            "td3": ("torch.min", "torch.max", "wrong-network"),
            "sac": ("- alpha", "+ alpha", "wrong-entropy"),
            "smooth": ("actions.shape", "actions.shape[1]", "biased-sample"),
            "density": (
                "2 * (1 - raw.tanh() ** 2)",
                "1 - (2 * raw.tanh()) ** 2",
                "wrong-log-probability",
            ),
            "act": ("rsample", "sample", "no-gradient"),
            "groups": (" - table.mean(1, keepdims=True)", "", "wrong-advantage"),
            "score": ("logits[:, :-1]", "logits[:, 1:]", "wrong-log-probability"),
            "dpo": ("- (ref", "+ (ref", "wrong-ratio"),
        },
        {
            "plain": ("@ weights", "@ weights / len(actions)", "wrong-weight"),
            "surrogate": ("return ", "return -", "wrong-sign"),
            "critic": (".detach()", "", "gradient-through-target"),
            "td3": (".detach()", "", "gradient-through-target"),
            "sac": ("* ~ended ", "", "missing-terminal-mask"),
            "smooth": (".clamp(-2, 2)", "", "wrong-clip"),
            "act": ("- torch.log", "+ torch.log", "wrong-log-probability"),
            "groups": (" + 1e-4", "", "overflow"),
            "score": (" * mask[:, 1:]", "", "wrong-log-probability"),
            "dpo": (".detach()", "", "gradient-through-target"),
        },
        {
            "smooth": ("std * ", "std**0.5 * ", "biased-sample"),
            "act": ("normal.rsample()", "mean", "biased-sample"),
            "groups": ("(-1, size)", "(1, -1)", "wrong-advantage"),
        },
    ],
)
def test_a_mistake_is_named(course, slips):
    cells = [RIGHT[id].replace(old, new) for id, (old, new, _) in slips.items()]
    result = grade(course, [IMPORTS, *cells], list(slips))
    assert verdicts(result) == {id: code for id, (*_, code) in slips.items()}


def test_each_part_of_the_actor_critic_loss_is_marked_by_itself():
    cells = [cell.source for cell in Master(find("policy-gradient")).solved if cell.kind == "code"]
    cells = [cell.replace("entropy_coef * entropy", "0.01 * entropy") for cell in cells]
    (question,) = grade("policy-gradient", cells, ["actor_critic_loss"]).questions
    assert [finding.code for finding in question.findings] == ["hard-coded"]
    assert [c.credit for c in question.criteria if "values learn" in c.title] == [1]


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        (deep.Reinforce, {"baseline": "mean"}),
        (deep.PPO, {"reduction": "max"}),
        (deep.PPO, {"live": "returns"}),
        (deep.GAE, {"flags": 1}),
        (deep.ActorCritic, {"half": 0.5}),
        (deep.TD3Target, {"critics": "max"}),
        (deep.TargetSmoothing, {"limit": 0}),
        (deep.GroupAdvantages, {"ddof": 2}),
    ],
)
def test_an_unknown_convention_is_refused(rule, setting):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **setting)
