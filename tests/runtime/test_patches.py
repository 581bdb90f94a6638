"""One test for each library interface that we patch or reach into.

A patch that a new release no longer consults raises nothing, so each test looks at its effect.
The patches, with where they lie below rlgrade/:

runtime/seeding.py: `random._inst`, `random._urandom`, `Random.seed`, NumPy's
    `bit_generator.randbits`, and both libraries' seed and state setters.
runtime/inside/: calls.py reads `get_bit_generator`; luck.py shifts the seeding functions;
    experience.py wraps samplers and worlds' `step`; unattended.py replaces the keyboard, `sleep`,
    `render`, tqdm's widgets and process pools; app.py and libraries.py silence the shell's display
    and `pyplot.show`; scope.py wraps a loader's `exec_module`.
runtime/kernel/kernel.py and inside/app.py: `NotebookClient.kc`, jupyter_client's `Session.pid`.
checks/generation.py: Hypothesis's `providers._get_local_constants` and `Constants`.
checks/tabular/tables.py: `CliffWalkingEnv._cliff`.
grading/suite.py: pytest's `Item._initrequest` and `_fixtureinfo`.

The tests beside this file cover runtime/inside/pytorch.py, runtime/inside/old_*, and ipykernel's
`shell.parent_header`, which selfcheck/history.py reads.
"""

import gymnasium
import pytest
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from nbclient import NotebookClient

from graded import grade, verdicts
from rlgrade.checks import Target
from rlgrade.checks.generation import generate
from rlgrade.errors import UsageError
from small_assignment import RIGHT, write_assignment

IMPORTS = "import random, numpy as np, gymnasium as gym"
UNSEEDED = {
    "Random.seed": "x = random.Random().random()",
    "random._inst": "random.seed(); x = random.random()",
    "random._urandom": "x = random.SystemRandom().random()",
    "bit_generator.randbits": "x = np.random.default_rng().random()",
    "Gymnasium's spaces": "x = gym.spaces.Discrete(10**9).sample()",
    "get_bit_generator": "from rlgrade.runtime.inside.calls import adapted\n"
    "x = adapted(lambda rng: rng.random(), {}, 0)()",
}
SEEDED = [
    "random.seed(1)",
    "random.setstate(random.Random(1).getstate())",
    "np.random.seed(1)",
    "np.random.set_state(np.random.RandomState(1).get_state())",
]
DRAWS = {
    "default_rng": "np.random.default_rng(0).random(7)",
    "Generator": "np.random.Generator(np.random.PCG64(0)).integers(2, size=7)",
    "RandomState": "np.random.RandomState(0).randint(2, size=7)",
    "numpy.random": "np.random.uniform(size=7)",
    "random": "[random.random() for _ in range(7)]",
    "Random": "[random.Random(0).getrandbits(1) for _ in range(7)]",
}
UNATTENDED = {
    "time.sleep": "import time; t = time.time(); [time.sleep(2) for _ in range(9)]\n"
    "x = time.time() - t < 9",
    "tqdm.notebook": "import tqdm.notebook, tqdm.auto, tqdm.autonotebook, tqdm.std\n"
    "x = tqdm.notebook.tqdm is tqdm.auto.tqdm is tqdm.autonotebook.tqdm is tqdm.std.tqdm\n"
    "x &= list(tqdm.tqdm_notebook([1])) == [1]",
    "exit": "import sys; x = exit is quit is sys.exit",
    "Pool": "import multiprocessing as m\n"
    "x = m.get_context('spawn').Pool(2).map_async(lambda n: -n, [1]).get() == [-1]",
    "ThreadPool": "from multiprocessing.pool import ThreadPool\nx = ThreadPool(2).map(abs, [-1])",
    "Process": "from multiprocessing import Process, Queue\nq = Queue()\n"
    "Process(target=q.put, args=[True]).start()\nx = q.get(timeout=9)",
    "ProcessPoolExecutor": "from concurrent.futures import ProcessPoolExecutor\n"
    "x = ProcessPoolExecutor(2).submit(lambda: True).result()",
    "display": "from IPython.display import clear_output, publish_display_data\n"
    "class Shown:\n    def _repr_html_(self): shown.append(1)\nshown = []\n"
    "x = (display(Shown()), clear_output(), publish_display_data({'a': 'b'})) and not shown",
    "enable_gui": "shell = get_ipython()\nx = bool(shell.enable_matplotlib('agg'))",
    "pyplot.show": "import matplotlib.pyplot as plt\nplt.plot([1]); plt.show()\n"
    "x = not plt.get_fignums()",
    "matplotlib.use": "import matplotlib, matplotlib.pyplot as plt\nmatplotlib.use('Qt5Agg')\n"
    "plt.switch_backend('TkAgg'); plt.pause(99)\nx = plt.get_backend() == 'agg'",
}


@pytest.mark.parametrize("source", UNSEEDED)
def test_an_unseeded_source_follows_the_grading_seed(run_cells, source):
    first, again, other = (
        run_cells([IMPORTS, UNSEEDED[source]], "nb.x", seed=seed)[0] for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("seeding", SEEDED)
def test_a_notebooks_own_seed_is_noticed(run_cells, seeding):
    cells = [IMPORTS, seeding, f"x = {seeding.partition('.se')[0]}.random()"]
    assert run_cells(cells, "nb.x", seed=1)[0] == run_cells(cells, "nb.x", seed=2)[0]


@pytest.mark.parametrize("source", DRAWS)
def test_draws_are_counted(run_cells, source):
    _, scope = run_cells([IMPORTS, f"x = {DRAWS[source]}"], "nb.x")
    assert scope.traces[max(scope.traces)].draws == 7


@pytest.mark.parametrize("world", ["Blackjack", "CliffWalking", "FrozenLake", "Taxi"])
def test_a_toy_world_counts_its_steps_and_needs_no_screen(run_cells, world):
    make = f"env = gym.envs.toy_text.{world}Env(render_mode='rgb_array'); env.reset()"
    shape, scope = run_cells([IMPORTS, make, "env.step(0)"], "nb.env.render().shape")
    assert (shape, scope.traces[max(scope.traces)].env_steps) == ((16, 16, 3), 1)


def test_a_toy_world_still_renders_as_text(run_cells):
    make = "env = gym.make('FrozenLake-v1', render_mode='ansi'); env.reset()"
    assert "FHFH" in run_cells([IMPORTS, make], "nb.env.render()")[0]


@pytest.mark.parametrize("call", ["input()", "breakpoint()", "pdb.set_trace()", "getpass()"])
def test_the_keyboard_is_refused(run_cells, call):
    _, scope = run_cells(["import pdb\nfrom getpass import getpass", call], "0")
    assert ["keyboard" in fault.text for fault in scope.faults.values()] == [True]


@pytest.mark.parametrize("patch", UNATTENDED)
def test_code_for_a_desk_runs_unattended(run_cells, patch):
    works, scope = run_cells([UNATTENDED[patch]], "nb.x")
    assert works
    assert not scope.faults


def test_an_imported_helper_runs_through_its_scope(run_cells):
    files = {"mine.py": b"import sys\nrunner = sys._getframe(1).f_code.co_qualname"}
    assert run_cells(["import mine"], "nb.mine.runner", files=files)[0] == "Scope.execute"


def test_nbclient_runs_a_forked_kernels_cell(run_cells, monkeypatch):
    hook, replies = NotebookClient.async_execute_cell, []

    def execute(client, *args, **options):
        client.on_cell_executed = lambda execute_reply, **_: replies.append(execute_reply)
        return hook(client, *args, **options)

    monkeypatch.setattr(NotebookClient, "async_execute_cell", execute)
    assert run_cells(["x = 1", "x += 1"], "nb.x")[0] == 2
    assert [reply["content"]["status"] for reply in replies] == ["ok"]


@pytest.mark.parametrize(
    "draw",
    [
        "np.random.default_rng(1).random()",
        "np.random.RandomState(1).rand()",
        "np.random.seed(1) or np.random.rand()",
        "random.Random(1).random()",
        "random.seed(1) or random.random()",
        "gym.spaces.Discrete(10**9, seed=1).sample()",
        "(env := gym.make('FrozenLake-v1')).reset(seed=1) and env.np_random.random()",
    ],
)
def test_other_luck_shifts_a_fixed_seed(run_cells, draw):
    shifted = f"x = []\nfor n in (1, 1, 2):\n    with other_luck(n): x.append({draw})"
    cells = [IMPORTS, "from rlgrade.runtime.inside.luck import other_luck", shifted]
    drawn, scope = run_cells(cells, "nb.x")
    assert not scope.faults
    first, again, other = drawn
    assert first == again != other


def test_gymnasium_tells_where_the_cliff_is():
    assert Target.from_env(gymnasium.make("CliffWalking-v1"), 0.9).tiles[-1] == "SHHHHHHHHHHG"


def test_hypothesis_asks_us_for_local_constants(monkeypatch):
    ours, asked = providers._get_local_constants, []
    monkeypatch.setattr(providers, "_get_local_constants", lambda: asked.append(1) or ours())
    generate(st.integers(), 200, 0)
    assert asked
    assert len(ours()) == 0


def test_pytest_runs_a_collected_check_again_with_fresh_fixtures(tmp_path):
    folder = write_assignment(tmp_path / "small")
    with (folder / "checks.py").open("a") as checks:
        checks.write("""
import pytest
@pytest.fixture
def results():
    return []
@question("double")
def test_fresh(student, results):
    results.append(student.double(1))
    assert results == [2]
""")
    assert [verdicts(grade(folder, RIGHT, ["double"])) for _ in "ab"] == [{"double": "passed"}] * 2


def test_pytest_tells_which_fixtures_exist(tmp_path):
    folder = write_assignment(tmp_path / "small")
    with (folder / "checks.py").open("a") as checks:
        checks.write("\n@question('double')\ndef test_it(student, double): pass\n")
    with pytest.raises(UsageError, match="`double`, which is no fixture"):
        grade(folder, RIGHT)
