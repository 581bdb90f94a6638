"""The engine, on a weighted regression. The bundled banks try the rules that are built on it."""

import numpy as np
import pytest

from authored import write
from graded import grade, verdicts
from optional import needs_torch
from rlgrade.checks.deep.proportion import Pair, Proportion

pytestmark = needs_torch

CHECKS = """
import numpy as np
from optional import needs_torch
from rlgrade.checks import Cases, Claim, Mistake
from optional import needs_torch
from rlgrade.checks.deep import Loss, Network

ROWS = np.random.default_rng(0).integers(1, 9, (3, 3, 4)) / 4
FIT = Claim("It fits.", Cases(examples=list(map(tuple, ROWS))))
BLIND = Mistake("wrong-features", "No weights.", lambda q, target, w: {"q": 2 * (q - target) / 4})
HOW = {"arguments": "q target w", "carrying": "q target", "fit": FIT}


def reference(q, target, w):
    return {"q": 2 * w * (q - target) / 4}


test_loss = Loss("loss", reference, [BLIND], **HOW).checks("loss")
test_exact = Loss("exact", reference, factor="exact", **HOW).checks("exact")
NET = Claim("It fits.", Cases(examples=[(Network(ROWS[0]), np.eye(3))]))
test_update = Loss(
    "update", lambda net, x: {"net": net.table}, arguments="net x", steps="net", fit=NET
).checks("update")
"""
LOSS = "def loss(q, target, w):\n    return (w * (q - target.detach()) ** 2).mean()"
UPDATE = """def update(net, x, optimizer):
    net(x).square().sum().backward()
    optimizer.step()
    optimizer.zero_grad()"""
RIGHT = {"loss": LOSS, "exact": LOSS.replace("loss", "exact"), "update": UPDATE}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    settings = "title = 'Losses'\nrequires = ['torch']\n"
    settings += "".join(f"questions.{id}.points = 1\n" for id in RIGHT)
    return write(tmp_path_factory.mktemp("losses"), assignment_toml=settings, checks_py=CHECKS)


@pytest.mark.parametrize(
    ("id", "old", "new", "verdict"),
    [
        *((id, "", "", "passed") for id in RIGHT),
        ("loss", ".mean()", ".sum(0, keepdim=True) / 7 + 3", "passed"),
        (
            "loss",
            "(w * (q - target.detach()) ** 2)",
            "(w[:, None] * (q - target.data) ** 2).diag()",
            "passed",
        ),
        ("loss", "w * ", "", "wrong-features"),
        ("loss", "w * ", "-w * ", "wrong-sign"),
        ("loss", ".detach()", "", "gradient-through-target"),
        ("loss", "(q - ", "(q.detach() - ", "no-gradient"),
        ("loss", ".mean()", ".mean().item()", "no-gradient"),
        ("loss", ".mean()", "", "wrong-shape"),
        ("loss", "return", "", "wrong-shape"),
        ("loss", ".mean()", ".mean().sqrt()", "wrong-value"),
        ("loss", "w * ", "w / 0 * ", "overflow"),
        ("loss", "w * ", "w.mul_(2) * ", "mutates-argument"),
        ("exact", ".mean()", ".sum()", "wrong-value"),
        ("update", "optimizer.zero_grad()", "", "stale-gradients"),
        ("update", "optimizer.step()", "", "no-gradient"),
    ],
)
def test_verdict(course, id, old, new, verdict):
    assert verdicts(grade(course, [RIGHT[id].replace(old, new)], [id])) == {id: verdict}


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("return ((q - target) ** 2).mean()", "`q` is (4, 1) and `target` is (4,), so"),
        ("return F.mse_loss(q, 2 * target)", "`q` is (4, 1) and `2 * target` is (4,), so"),
        ("return target.sub(q).square().mean()", "`target` is (4,) and `q` is (4, 1), so"),
        ("return q[:, (w * 0).long()].sum()", "`q[:, (w * 0).long()]` is (4, 4)"),
    ],
)
def test_a_broadcast_is_told_in_the_students_words(course, last_line, words):
    source = (
        f"def loss(q, target, w):\n    q, target = q[:, None], target.detach()\n    {last_line}"
    )
    (question,) = grade(course, ["import torch.nn.functional as F", source], ["loss"]).questions
    (finding,) = question.findings
    assert (finding.code, finding.excerpts[0].line) == ("wrong-broadcast", 3)
    assert finding.message.startswith(words)


@pytest.mark.parametrize(
    ("slope", "agrees"),
    [
        *((lambda e, k=k: e.clip(-k, k) / 3, True) for k in (0.003, 0.05, 1, 2.5, 150, np.inf)),
        (np.sign, False),
        (np.tanh, False),
        (lambda e: e * (abs(e) < 1), False),
        (lambda e: e.clip(-1, 2), False),
    ],
)
def test_a_huber_loss_of_any_threshold_agrees(slope, agrees):
    errors = [scale * np.array([1.0, -2.0, 3.0, 0.0]) for scale in (1e-7, 1e-3, 1, 100)]
    proportion = Proportion(least_clip=1e-5)
    assert proportion.agree(Pair(slope(error), error, 4) for error in errors) == agrees
