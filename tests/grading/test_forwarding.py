"""With `stand_ins = "remote"`, a mistake costs once and the solution stays in its own kernel."""

from contextlib import closing
from types import ModuleType, SimpleNamespace

import pytest

from authored import write
from graded import verdicts
from optional import needs_torch
from rlgrade.grading import examiner, forwarding
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import load
from rlgrade.grading.forwarding import Relay
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.runtime.inside.forwarding.crossing import Guarded
from rlgrade.runtime.kernel.session import Session
from rlgrade.runtime.recipes.model import Made
from rlgrade.submission import Cell, Submission, code_of

MASTER = """
# %%
import random
from collections import defaultdict, deque
import gymnasium as gym
import numpy as np
GAMMA = 0.5
def backup(Q, s, reward):
    ### BEGIN SOLUTION
    zebra_marker = "zebra marker"
    Q[s][0] += GAMMA * reward
    return Q
    ### END SOLUTION
def greedy(Q):
    ### BEGIN SOLUTION
    return lambda s: int(np.argmax(Q[s]))
    ### END SOLUTION
def walk(env, policy, visits):
    ### BEGIN SOLUTION
    s, done = env.reset()[0], False
    while not done:
        visits[s] += 1
        s, _, done, _, _ = env.step(policy(s))
        yield s
    ### END SOLUTION
class Memory:
    def __init__(self, size):
        ### BEGIN SOLUTION
        self.kept = deque(maxlen=size)
        ### END SOLUTION
    def add(self, item):
        ### BEGIN SOLUTION
        self.kept.append(item)
        ### END SOLUTION
    def sample(self, count):
        ### BEGIN SOLUTION
        return random.sample(self.kept, count)
        ### END SOLUTION
class Agent:
    def __init__(self):
        self.Q, self.count = defaultdict(lambda: np.zeros(2)), 0
    def learn(self, s):
        ### BEGIN SOLUTION
        self.count += 1
        self.Q[s][1] += 2
        ### END SOLUTION
def size_of(thing):
    ### BEGIN SOLUTION
    return len(thing) if isinstance(thing, deque) else thing.nothing
    ### END SOLUTION
def train():
    ### BEGIN SOLUTION
    Q, visits, memory, agent = np.zeros((16, 4)), np.zeros(16), Memory(2), Agent()
    policy, own = greedy(Q), agent.Q
    Q[[0, 4], 1] = Q[8, 1] = 1
    same = backup(Q, 3, 4.0) is Q
    for s in walk(gym.make("FrozenLake-v1", is_slippery=False), policy, visits):
        memory.add(s)
        agent.learn("here")
    return [same, Q[3, 0], visits.sum(), sorted(memory.sample(2)), agent.count, own["here"][1]]
    ### END SOLUTION
def measure():
    ### BEGIN SOLUTION
    return size_of(deque([1]))
    ### END SOLUTION
"""
CHECKS = """
import numpy as np
from rlgrade.checks import Code, question
@question("backup")
def test_backup(student): assert student.evaluate(["nb.backup([[0]], 0, 2)"]) == [[[1]]]
@question("greedy")
def test_greedy(student): assert student.evaluate(["nb.greedy([[0, 1]])(0)"]) == [1]
@question("walk")
def test_walk(student):
    env = "nb.gym.make('FrozenLake-v1', is_slippery=False)"
    assert student.evaluate([f"list(nb.walk({env}, lambda s: 1, [0] * 16))"]) == [[4, 8, 12]]
@question("Memory")
def test_memory(student):
    assert student.evaluate(["(m := nb.Memory(1)).add(1) or m.add(2) or m.sample(1)"]) == [[2]]
    assert student.evaluate(["(m := nb.Memory(1)).add(1) or m.sample(1)"]) == [[1]]
@question("Agent.learn")
def test_learn(student): assert student.evaluate(["(a := nb.Agent()).learn(0) or a.count"]) == [1]
@question("size_of")
def test_size_of(student): assert student.size_of(Code("nb.deque([1, 2])")) == 2
@question("train")
def test_train(student): assert student.given(GAMMA=0.25).train() == [True, 1, 3, [8, 12], 3, 6]
@question("measure")
def test_measure(student): assert student.measure() == 1
"""
NAMES = ["backup", "greedy", "walk", "Memory", "Agent.learn", "size_of", "train", "measure"]
RIGHT = dict.fromkeys(NAMES, "passed")
SLIPS = {
    "backup": ("GAMMA * reward", "reward"),
    "greedy": ("int(np.argmax", "9 + int(np.argmax"),
    "walk": ("yield s", "yield -s"),
    "Memory": ("self.kept.append(item)", "self.kept.append(0)"),
    "Agent.learn": ("self.count += 1", "self.count += 2"),
}
# Everything that a student's code can reach in its process and its folder.
SEARCH = """
import gc, os, sys
def finds_the_solution():
    words = ["zebra" + joint + "marker" for joint in "_ "]
    texts = [open(name, errors="replace").read() for name in os.listdir() if os.path.isfile(name)]
    todo, seen = [*gc.get_objects(), *sys._current_frames().values(), *sys.modules.values()], set()
    while todo:
        if id(item := todo.pop()) not in seen:
            seen.add(id(item))
            todo += gc.get_referents(item)
            if type(item).__name__ == "code":
                todo += [*item.co_consts, *item.co_varnames]
            if type(item) in (str, bytes) and not any(item is word for word in words):
                texts.append(item if type(item) is str else item.decode("latin-1"))
    return any(word in text for word in words for text in texts)
"""


pytestmark = pytest.mark.xdist_group("torch")


@pytest.fixture(scope="module")
def _solutions_template():
    with closing(examiner.make_launcher(confine=True)) as launcher:
        yield launcher


@pytest.fixture(autouse=True)
def _two_templates(warm_kernels, _solutions_template, monkeypatch):
    monkeypatch.setattr(_solutions_template, "close", lambda: None)
    monkeypatch.setattr(examiner, "make_launcher", lambda **_: _solutions_template)


def grade(lab, cells, questions=None):
    with Grader(Job(load(lab), 1, confinement="preferred")) as grader:
        return grader.grade(Submission("ada", [Cell("code", cell) for cell in cells]), questions)


def lab_of(folder, master, checks, names, settings='stand_ins = "remote"'):
    questions = "".join(f'"{name}" = {{ points = 1 }}\n' for name in names)
    toml = f'title = "Remote"\n{settings}\n[questions]\n{questions}'
    return write(folder, assignment_toml=toml, master_py=master, checks_py=checks)


def answer(lab, *edits):
    code = code_of(Master(load(lab)).solved).replace('zebra_marker = "zebra marker"', "")
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return lab_of(tmp_path_factory.mktemp("remote"), MASTER, CHECKS, NAMES)


def test_a_caller_passes_with_every_helper_wrong(lab):
    result = grade(lab, [answer(lab, *SLIPS.values())])
    assert verdicts(result) == RIGHT | dict.fromkeys(SLIPS, "wrong-value")


def test_a_callers_own_mistake_still_costs(lab):
    code = answer(lab, SLIPS["backup"], ("3, 4.0", "3, 8.0"))
    assert verdicts(grade(lab, [code], ["train"])) == {"train": "wrong-value"}


def test_a_missing_class_has_a_stand_in(lab):
    code = answer(lab, ("class Memory", "class Other"))
    assert verdicts(grade(lab, [code], ["train"])) == {"train": "passed"}


def test_where_no_stand_in_works_a_person_marks_the_caller(lab):
    result = grade(lab, [answer(lab, ("len(thing) if", "0 if"))], ["size_of", "measure"])
    assert verdicts(result) == {"size_of": "wrong-value", "measure": "manual"}
    assert result.questions[1].score is None
    assert "fails with your `size_of`" in result.questions[1].notes[-1]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [("len(thing)", "wrong-value"), ("0", "manual")],
)
def test_an_ungraded_helper_holds_a_mark_only_if_it_is_blank(tmp_path, body, verdict):
    checks = CHECKS[CHECKS.index('@question("measure")') :]
    settings = 'stand_ins = "remote"\nhelpers = ["size_of"]'
    checks = f"from rlgrade.checks import question\n{checks}"
    lab = lab_of(tmp_path, MASTER, checks, ["measure"], settings)
    edits = (
        ("return size_of", "return 2 + size_of"),
        ("len(thing) if isinstance(thing, deque) else thing.nothing", body),
    )
    assert verdicts(grade(lab, [answer(lab, *edits)])) == {"measure": verdict}


@pytest.mark.parametrize(("asked", "slip"), [("backup", "backup"), ("Memory.add", "Memory")])
def test_a_class_with_attributes_of_its_own_is_kept_or_replaced_whole(tmp_path, asked, slip):
    """Neither the solution's constructor nor its `add` fits the student's other methods."""
    checks = (
        "from rlgrade.checks import question\n"
        f'@question("{asked}")\ndef test_helper(student): assert student.value("IS_RIGHT")\n'
        + CHECKS[CHECKS.index('@question("train")') : CHECKS.index('@question("measure")')]
    )
    helpers = ["Memory.__init__"] + ["Memory.sample"] * (slip == "Memory")
    settings = f'stand_ins = "remote"\nhelpers = {helpers}'
    lab = lab_of(tmp_path, MASTER, checks, [asked, "train"], settings)
    code = answer(lab, SLIPS[slip], ("self.kept", "self.items"))
    assert verdicts(grade(lab, [code, "IS_RIGHT = False"])) == {
        asked: "wrong-value",
        "train": "passed",
    }


SWEEPS = """
# %%
import random
TABLE = [1.0]
class Model:
    rate = 0.5
def ahead(model, value):
    ### BEGIN SOLUTION
    return TABLE[0] + model.rate * value
    ### END SOLUTION
def sweep(model, value):
    ### BEGIN SOLUTION
    for _ in range(10):
        value = ahead(model, value)
    return value
    ### END SOLUTION
# %%
for episode in range(3):
    TABLE[0] = sweep(Model(), random.random())
"""
SWEEP_CHECKS = """
from rlgrade.checks import Cases, Code, agrees, question
@question("ahead")
def test_ahead(student): assert student.ahead(Code("nb.Model()"), 2) == 2
@question("sweep")
def test_sweep(student):
    cases = Cases(examples=[(Code("nb.Model()"), value) for value in range(50)])
    agrees(student, "sweep", cases, lambda _, value: 2 + (value - 2) / 1024)
"""


@pytest.mark.parametrize(("sweeps", "verdict"), [(10, "passed"), (5, "wrong-value")])
def test_a_busy_caller_is_judged_on_the_cases_that_time_allows(
    tmp_path, monkeypatch, sweeps, verdict
):
    """Nor is the course's training run, though it changes what the helper reads."""
    monkeypatch.setattr(forwarding, "MAX_MESSAGES", 400)
    lab = lab_of(tmp_path, SWEEPS, SWEEP_CHECKS, ["ahead", "sweep"])
    code = answer(lab, ("+ model.rate", "- model.rate"), ("range(10)", f"range({sweeps})"))
    assert verdicts(grade(lab, [code])) == {"ahead": "wrong-value", "sweep": verdict}


def test_a_caller_that_a_wrong_helper_makes_endless_is_not_waited_for(tmp_path, monkeypatch):
    master = SWEEPS.replace("for _ in range(10):", "while abs(value - 2) > 1e-6:")
    checks = SWEEP_CHECKS[: SWEEP_CHECKS.index("    cases =")] + (
        '    assert round(student.sweep(Code("nb.Model()"), 0), 3) == 2'
    )
    settings = 'stand_ins = "remote"\n[limits]\ncall_seconds = 2'
    lab, spent, close = (
        lab_of(tmp_path, master, checks, ["ahead", "sweep"], settings),
        [],
        Session.close,
    )
    monkeypatch.setattr(Session, "close", lambda it: spent.append(it.seconds_used) or close(it))
    result = grade(lab, [answer(lab, ("+ model.rate", "- model.rate"))])
    assert verdicts(result) == {"ahead": "wrong-value", "sweep": "passed"}
    assert max(spent) < 2


@pytest.mark.parametrize(("setting", "found"), [('"remote"', False), ("true", True)])
def test_the_solution_is_not_in_the_students_process(lab, tmp_path, setting, found):
    """The search does find the source of an ordinary stand-in."""
    if found:
        lab = lab_of(tmp_path, MASTER, CHECKS, NAMES, f"stand_ins = {setting}")
    spy = ("return [same,", "return [same and not finds_the_solution(),")
    result = grade(lab, [SEARCH, answer(lab, SLIPS["backup"], spy)], ["train"])
    assert verdicts(result) == {"train": "wrong-value" if found else "passed"}


@pytest.mark.parametrize(("share", "is_forwarded"), [("nb.GAMMA", False), ("1", True)])
def test_a_provisional_stand_in_only_saves_time(tmp_path, monkeypatch, share, is_forwarded):
    offer = f"""
from rlgrade.checks import stand_in
@stand_in("backup", provisional=True)
def textbook(nb, Q, s, reward):
    Q[s][0] += {share} * reward
    return Q
"""
    lab, calls, relay = lab_of(tmp_path, MASTER, CHECKS + offer, NAMES), [], Relay.__call__
    monkeypatch.setattr(Relay, "__call__", lambda *args: calls.append(1) or relay(*args))
    assert verdicts(grade(lab, [answer(lab, SLIPS["backup"])], ["train"])) == {"train": "passed"}
    assert bool(calls) == is_forwarded


def test_the_solutions_kernel_builds_only_data_and_given_classes():
    build = Guarded(SimpleNamespace(nb=ModuleType("__main__"), classes=[], is_solution=True))
    assert build(Made("object", "types:SimpleNamespace", {"a": 1})).a == 1
    for recipe in [
        Made("named", "builtins:print"),
        Made("named", "backup"),
        Made("object", "gymnasium.spaces.box:np.ndarray"),
        Made("reduced", parts={"args": (), "state": None}, facts={"maker": "builtins:dict"}),
        Made("function", facts={"source": "lambda: 1"}),
        Made("method", "upper", {"self": ""}),
    ]:
        with pytest.raises(ImportError):
            build(recipe)


DEEP = """
# %%
import torch
def loss(net, x):
    ### BEGIN SOLUTION
    return net(x).pow(2).sum()
    ### END SOLUTION
def descend(optimizer, net):
    ### BEGIN SOLUTION
    optimizer.zero_grad()
    net.weight.sum().backward()
    optimizer.step()
    ### END SOLUTION
def fit():
    ### BEGIN SOLUTION
    net = torch.nn.Linear(1, 1, bias=False)
    net.weight.data.fill_(3)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.25, momentum=0.5)
    (loss(net, torch.ones(1)) / 2).backward()
    optimizer.step()
    descend(optimizer, net)
    descend(optimizer, net)
    return net.weight.item()
    ### END SOLUTION
"""
DEEP_CHECKS = """
from rlgrade.checks import question
@question("loss")
def test_loss(student): assert student.evaluate(["nb.loss(abs, torch.tensor(3.0))"]) == [9]
@question("descend")
def test_descend(student):
    assert not student.evaluate(["hasattr(nb, 'BROKEN')"], names=["BROKEN"])[0]
@question("fit")
def test_fit(student): assert student.fit() == 3 - 0.25 * (3 + 2.5 + 2.25)
"""


@needs_torch
def test_gradients_and_optimiser_steps_cross(tmp_path):
    lab = lab_of(tmp_path, DEEP, DEEP_CHECKS, ["loss", "descend", "fit"])
    code = answer(lab, ("pow(2)", "pow(3)"), ("optimizer.zero_grad()", "pass"))
    lost = {"loss": "wrong-value", "descend": "wrong-value", "fit": "passed"}
    assert verdicts(grade(lab, [code, "BROKEN = True"])) == lost
