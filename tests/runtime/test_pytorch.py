"""PyTorch in a confined kernel. This process never imports it."""

import copy
import pickle

import numpy as np
import pytest

from graded import grade, verdicts
from optional import needs_torch
from rlgrade.checks import Tensor, as_array, as_index, close
from rlgrade.checks.source import literal
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find

pytestmark = [needs_torch, pytest.mark.xdist_group("torch")]
IMPORTS = "import torch\nfrom torch import nn"
TENSORS = {
    "torch.tensor([[1.5], [2.0]], requires_grad=True) * 1": ([[1.5], [2]], "float32", True),
    "nn.Parameter(torch.ones(2, dtype=torch.float64))": ([1, 1], "float64", True),
    "torch.tensor([True, False])": ([True, False], "bool", False),
    "torch.arange(4).view(2, 2).T": ([[0, 2], [1, 3]], "int64", False),
    "torch.tensor([0.5, -torch.inf]).half()": ([0.5, -np.inf], "float16", False),
    "torch.tensor([0.5]).bfloat16()": ([0.5], "bfloat16", False),
    "torch.eye(2).to_sparse()": (np.eye(2), "float32", False),
    "torch.zeros(0, 3)": (np.zeros((0, 3)), "float32", False),
}
HABITS = {
    "a first optimiser loads nothing": "import sys; before = len(sys.modules)\n"
    "adam = torch.optim.Adam(nn.Linear(1, 1).parameters()); adam.step()\n"
    "x = len(sys.modules) == before",
    "no GPU": "x = not (torch.cuda.is_available() or torch.backends.mps.is_available())",
    "threads": "torch.set_num_threads(8); torch.set_num_interop_threads(2)\n"
    "x = torch.get_num_threads() == 1",
    "save": "a, b = nn.Linear(2, 2), nn.Linear(2, 2); torch.save(a.state_dict(), 'a.pt')\n"
    "b.load_state_dict(torch.load('a.pt')); x = torch.equal(a.weight, b.weight)",
    "save whole": "class Net(nn.Linear): pass\ntorch.save(Net(1, 1), 'n.pt')\n"
    "x = type(torch.load('n.pt', map_location='cuda')) is Net",
    "DataLoader": "from torch.utils.data import DataLoader\n"
    "batches = DataLoader(range(6), 2, True, num_workers=2, persistent_workers=True)\n"
    "x = sum(b.sum() for b in batches).item() == 15",
    "compile": "@torch.compile(mode='reduce-overhead')\ndef f(t): return t + 1\n"
    "net = torch.compile(nn.ReLU()); net.compile(); x = net(f(torch.ones(1))).item() == 2",
    "script": "@torch.jit.script\ndef f(t): return t + 1\nx = f(torch.ones(1)).item() == 2",
    "workers": "import torch.multiprocessing as mp; net = nn.Linear(1, 1).share_memory()\n"
    "worker = mp.Process(target=nn.init.ones_, args=(net.bias,)); worker.start(); worker.join()\n"
    "x = net.bias.item() == 1",
    "cuda()": "x = nn.Linear(1, 1).cuda()(torch.cuda.FloatTensor([1]).cuda()).shape == (1,)",
    "cuda": "device = torch.device('cuda:0'); net = nn.Linear(1, 1).to(device)\n"
    "adam = torch.optim.Adam(net.parameters()); net(torch.ones(1, device='cuda')).backward()\n"
    "adam.step(); x = torch.ones(1).to('mps').device == net.weight.device",
}


def test_tensors_cross_with_their_dtype_and_shape(run_cells):
    found, _ = run_cells([IMPORTS, f"x = [{', '.join(TENSORS)}]"], "nb.x")
    again, _ = run_cells([IMPORTS], literal(found))
    for copies in (found, again, copy.deepcopy(found), pickle.loads(pickle.dumps(found))):
        for tensor, (numbers, dtype, has_gradient) in zip(copies, TENSORS.values(), strict=True):
            assert close(tensor, numbers)
            assert (tensor.torch_dtype, tensor.requires_grad) == (dtype, has_gradient)


def test_a_tensor_without_dimensions_is_a_number(run_cells):
    source = "t = torch.tensor([1.0, 3.0], requires_grad=True); x = t.mean(), t.argmax(), {t: 1}"
    (mean, index, table), _ = run_cells([IMPORTS, source], "nb.x")
    assert (as_array(mean, ()), as_index(index, 2), table) == (2.0, 1, {(1.0, 3.0): 1})


def test_a_tensor_is_written_as_a_student_would():
    assert literal(Tensor([0.1])) == "torch.tensor([0.1], dtype=torch.float32)"
    assert literal((Tensor([1]), Tensor(True))) == "(torch.tensor([1]), torch.tensor(True))"
    assert type(Tensor([0.1]) * 2) is np.ndarray
    assert type(Tensor([0.1]).sum()) is np.float64


def test_a_changed_tensor_is_noticed_even_in_a_batch(run_cells):
    source = """from rlgrade.runtime.inside.calls import watched
def f(a, b, batch): a.unsqueeze_(1); b.sum().backward(); batch[0].mul_(2)
x = watched(f, torch.ones(2), torch.ones(2, requires_grad=True), (torch.ones(2),))[1]"""
    assert run_cells([IMPORTS, source], "nb.x")[0] == [0, 2]


@pytest.mark.parametrize("habit", HABITS)
def test_a_usual_habit_works(run_cells, habit):
    assert run_cells([IMPORTS, HABITS[habit]], "nb.x")[0] is True


def test_checks_get_gradients_though_the_notebook_turned_them_off(run_cells):
    assert run_cells([IMPORTS, "torch.set_grad_enabled(False)"], "torch.is_grad_enabled()")[0]


def test_the_librarys_networks_stay_in_single_precision():
    master = Master(find("dqn")).solved
    cells = [*master, "torch.set_default_dtype(torch.float64)"]
    assert verdicts(grade("dqn", cells, ["dqn_loss"])) == {"dqn_loss": "passed"}


@pytest.mark.parametrize("start", ["pass", "torch.seed()"])
def test_chance_follows_the_grading_seed(run_cells, start):
    cells = [IMPORTS, start, "x = nn.Linear(1, 1).weight.item()"]
    first, again, other = (run_cells(cells, "nb.x", seed=seed)[0] for seed in (1, 1, 20))
    assert first == again != other


def test_a_notebooks_own_seed_holds(run_cells):
    cells = [IMPORTS, "torch.manual_seed(5)", "a = torch.rand(1)", "b = torch.rand(1)"]
    cells.append("x = torch.rand(2, generator=torch.Generator().manual_seed(5))")
    assert run_cells(cells, "torch.equal(torch.cat([nb.a, nb.b]), nb.x)")[0]


@pytest.mark.parametrize("source", ["torch.manual_seed(0)", "torch.Generator().manual_seed(0)"])
def test_other_luck_shifts_a_fixed_seed(run_cells, source):
    shifted = f"""from rlgrade.runtime.inside.luck import other_luck
x = []
for n in (1, 1, 2):
    with other_luck(n): x.append(torch.rand(1, generator={source}).item())"""
    first, again, other = run_cells([IMPORTS, shifted], "nb.x")[0]
    assert first == again != other
