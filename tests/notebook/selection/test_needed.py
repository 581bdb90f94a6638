"""Running only the needed statements must leave `x` as running them all does."""

import ast
import sys
from types import ModuleType

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.heap import MAX_WORK, Heap, TooLong
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.submission import Cell

WORLD = """import gymnasium as g
x = []
class A(g.Env):
    action_space = observation_space = g.spaces.Discrete(1)
    def reset(self, seed=None, options=None): return x.append(1) or 0, {}
"""
CHANGES = {
    "rebinding": "x = 1; x = x + 1",
    "alias": "x = []; y = x; y.append(1)",
    "alias of a part": "x = [[]]; y = x[0]; y.append(1)",
    "view": "x = np.zeros((2, 2)); y = x.reshape(4); y[0] = 1",
    "row in a loop": "x = np.zeros((2, 2))\nfor row in x: row += 1",
    "enumerated row": "x = np.zeros((2, 2))\nfor i, row in enumerate(x): row[0] = i",
    "listed row": "x = np.zeros((2, 2)); rows = list(x); rows[0][0] = 1",
    "transpose": "x = np.zeros((2, 2)); x.T[0, 1] = 1",
    "through a container": "x = []; d = {'a': x}; d['a'].append(1)",
    "through values": "x = []; d = {'a': x}\nfor v in d.values(): v.append(1)",
    "through items": "x = []; d = {'a': x}\nfor k, v in d.items(): v.append(1)",
    "through get": "x = []; d = {'a': x}; d.get('a').append(1)",
    "through a copy": "x = [[]]; y = x.copy(); y[0].append(1)",
    "through a sum": "x = []; y = [x] + []; y[0].append(1)",
    "through a repeat": "x = []; y = [x] * 2; y[1].append(1)",
    "through +=": "x = []; y = []; y += [x]; y[0].append(1)",
    "through max": "x = [1]; max([x], key=len).append(1)",
    "stored, then changed": "y = []; x = {'y': y}; y.append(1)",
    "appended, then changed": "x = []; y = []; x.append(y); y.append(1)",
    "argument": "def f(a): a.append(1)\nx = []; f(x)",
    "keyword argument": "def f(b=0, a=None): a.append(1)\nx = []; f(a=x)",
    "starred argument": "def f(b, a): a.append(1)\nx = []; args = (0, x); f(*args)",
    "varargs": "def f(*a): a[0].append(1)\nx = []; f(x)",
    "default argument": "x = []\ndef f(a=x): a.append(1)\nf()",
    "global": "def f():\n global x\n x = 2\nx = 1; f()",
    "global that is changed": "def f(): x.append(1)\nx = []; f()",
    "late global": "def f(): return k\nk = 1; k = 2; x = f()",
    "returned alias": "def f(a): return a\nx = []; f(x).append(1)",
    "nested call": "def f(a): g(a)\ndef g(b): b.append(1)\nx = []; f(x)",
    "recursion": "def f(a, n): a.append(n) if n == 0 else f(a, n - 1)\nx = []; f(x, 2)",
    "callback": "def run(f): f()\nx = []; run(lambda: x.append(1))",
    "library callback": "x = []; list(map(x.append, [1]))",
    "library callback with an argument": "x = []; list(map(lambda a: a.append(1), [x]))",
    "bound method": "x = []; add = x.append; add(1)",
    "partial": "import functools\ndef f(a): a.append(1)\nx = []; g = functools.partial(f, x); g()",
    "decorator": "def d(f): return lambda *a: f(*a)\n@d\ndef f(a): a.append(1)\nx = []; f(x)",
    "registry": "x = []\ndef d(f): x.append(1); return f\n@d\ndef f(): pass",
    "cached": "import functools\nx = []\n@functools.cache\ndef f(): x.append(1)\nf()",
    "generator": "def f(a):\n a.append(1)\n yield\nx = []; g = f(x); r = list(g)",
    "generator by next": "def f(a):\n a.append(1)\n yield\nx = []; g = f(x); next(g)",
    "generator in a list": "def f(a):\n a.append(1)\n yield\nx = []; g = [f(x)]; list(g[0])",
    "generator in a function": (
        "def f(a):\n a.append(1)\n yield\nx = []; g = [f(x)]\ndef h(): list(g[0])\nh()"
    ),
    "generator expression": "x = []; g = (x.append(i) for i in [1]); list(g)",
    "iterator": "i = iter([1, 2]); next(i); x = next(i)",
    "closure": (
        "def make():\n n = 0\n def f():\n  nonlocal n\n  n += 1\n  return n\n return f\n"
        "f = make(); f(); x = f()"
    ),
    "function attribute": "def f(): return f.k\nf.k = 2; x = f()",
    "method": (
        "class A:\n def __init__(self): self.q = []\n def go(self): self.q.append(1)\n"
        "a = A(); x = a.q; a.go()"
    ),
    "inherited method": (
        "class A:\n def go(self): self.q.append(1)\n"
        "class B(A):\n def __init__(self, q): self.q = q\nx = []; B(x).go()"
    ),
    "super": (
        "class A:\n def __init__(self, q): self.q = q\n"
        "class B(A):\n def __init__(self, q): super().__init__(q)\nx = []; B(x).q.append(1)"
    ),
    "property": (
        "class A:\n def __init__(self): self._q = []\n @property\n def q(self): return self._q\n"
        "a = A(); x = a._q; a.q.append(1)"
    ),
    "static method": "class A:\n @staticmethod\n def go(a): a.append(1)\nx = []; A.go(x)",
    "callable instance": "class A:\n def __call__(self, a): a.append(1)\nx = []; A()(x)",
    "patched class": "class A: pass\na = A(); A.k = 2; x = a.k",
    "dataclass": (
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n q: list\nx = []; A(x).q.append(1)"
    ),
    "namespace": "import types; x = []; n = types.SimpleNamespace(q=x); n.q.append(1)",
    "named tuple": (
        "import collections; A = collections.namedtuple('A', 'q'); x = []; a = A(x); a.q.append(1)"
    ),
    "default dictionary": "import collections; x = collections.defaultdict(list); x[1].append(1)",
    "numpy in place": "x = np.zeros((2, 2)); np.fill_diagonal(x, 1)",
    "ufunc at": "x = np.zeros(2); np.add.at(x, [0], 1)",
    "out": "x = np.zeros(2); np.add(x, 1, out=x)",
    "positional out": "x = np.zeros(2); np.add(x, 1, x)",
    "method out": "x = np.ones(2); x.clip(0, 0, out=x)",
    "heap": "import heapq; x = []; heapq.heappush(x, 1)",
    "setattr": "class A: pass\na = A(); setattr(a, 'k', 2); x = a.k",
    "del": "x = [1, 2]; del x[0]",
    "walrus": "x = 0; [x := i for i in [1]]",
    "branch": "x = 1\nif False: x = 2",
    "empty loop": "x = 1\nfor x in []: pass",
    "try": "x = 1\ntry:\n import nothing\n x = 2\nexcept ImportError: pass",
    "alias from the last turn": "x = []; y = []\nfor _ in 'ab':\n y.append(1)\n y = x",
    "conditional alias": "x = []; (x if True else []).append(1)",
    "unpacking": "x = []; a, *b = 1, x; b[0].append(1)",
    "match": "x = []\nmatch [x]:\n case [a]: a.append(1)",
    "with": "import contextlib; x = []\nwith contextlib.nullcontext(x) as y: y.append(1)",
    "exec": "x = 1; exec('x = 2')",
    "exec in a dictionary": "d = {}; exec('y = 2', d); x = d.get('y')",
    "globals": "x = 1; globals()['x'] = 2",
    "globals in a function": "def f(): return globals()['k']\nk = 2; x = f()",
    "star import": "from math import *; x = floor(2.5)",
    "star import that changes": "from heapq import *; x = []; heappush(x, 1)",
    "file": "np.save('t.npy', [1]); x = np.load('t.npy')",
    "module loaded by its path": "import pathlib, importlib.util as u\n"
    "pathlib.Path('m.py').write_text('v = 1'); s = u.spec_from_file_location('m', 'm.py')\n"
    "m = u.module_from_spec(s); s.loader.exec_module(m); x = m.v",
    "file of a standard library": "import shutil; np.save('t', [1])\n"
    "shutil.copy('t.npy', 'u.npy'); x = np.load('u.npy')",
    "file that is removed": "import os; np.save('t', [1]); os.remove('t.npy'); x = os.listdir()",
    "file written by hand": "with open('t', 'w') as f: f.write('a')\nx = open('t').read()",
    "class body": "k = 2\nclass A:\n j = k\nx = A.j",
    "comprehension in a function": "def f(): return [k for k in k]\nk = [1]; x = f()",
    "default that shadows": "def f(k=None): return (lambda k=j: k)()\nj = 1; x = f()",
    "merged dictionaries of functions": (
        "def f(a): a.append(1)\nx = []\nfor _, g in ({'f': f} | {}).items(): g(x)"
    ),
    "zipped functions": (
        "def f(a): a.append(1)\nx = []\nfor i, (g, a) in enumerate(zip([f], [x])): g(a)"
    ),
    "partial by keyword": (
        "import functools\ndef f(**k): k['a'].append(1)\nx = []; functools.partial(f, a=x)()"
    ),
    "cached result": (
        "import functools\n@functools.lru_cache(9)\ndef f(): return []\nf().append(1); x = f()"
    ),
    "wrapped": (
        "import functools\ndef d(f): return functools.wraps(f)(lambda a: f(a))\n"
        "@d\ndef f(a): a.append(1)\nx = []; f(x)"
    ),
    "numpy callback": "x = []; np.vectorize(lambda a: x.append(1) or 0)([1])",
    "class's table through an index": (
        "class A:\n t = []\n def __getitem__(self, i): return self.t\nx = A.t; A()[0].append(1)"
    ),
    "lazy map": "x = []; m = map(lambda a: a.append(1), [x]); list(m)",
    "map that reads a late global": "m = map(lambda a: a + k, [1]); k = 2; x = list(m)",
    "key": "x = []; sorted([x], key=lambda a: a.append(1))",
    "function in a field": (
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n f: object\n"
        "x = []; A(lambda a: a.append(1)).f(x)"
    ),
    "zipped columns": "x = []\nfor a, b in zip(*[[0], [x]]): b.append(1)",
    "spread twice": "def f(a, b, c): c.append(1)\nx = []; f(*(0,), *(0, x))",
    "spread, then plain": "def f(a, b, c): c.append(1)\nx = []; f(*(0, 0), x)",
    "spread keywords": "def f(a=0, b=0): b.append(1)\nx = []; k = {}; k['b' * 1] = x; f(**k)",
    "spread numbered keys": "def f(a): a.append(1)\nx = []; f(*{'7': x}.values())",
    "class method": "class A:\n @classmethod\n def go(c, a): a.append(1)\nx = []; A.go(x)",
    "setter": (
        "x = []\nclass A:\n @property\n def q(self): pass\n"
        " @q.setter\n def q(self, v): x.append(v)\nA().q = 1"
    ),
    "dictionary of functions": "def f(a): a.append(1)\nd = {'f': f}; x = []; d['f'](x)",
    "attribute with a made-up name": "class A: pass\nsetattr(A, 'k' * 1, 2); x = A.k",
    "spread setting": "def f(a=0): return a\nk = {}; k['a'] = 2; x = f(**k)",
    "runner used twice": (
        "def f(a=[], b=[]): b.append(1)\ndef run(**k): f(**k)\nx = []; run(a=[]), run(b=x)"
    ),
    "key that is named like a method": "x = []\nfor v in {'values': x}.values(): v.append(1)",
    "text that is evaluated in a loop": "x = []\nfor _ in 'ab': x = eval('x + [1]')",
    "value from a later line of a function": (
        "def f(a):\n b = []\n for _ in 'ab':\n  b.append(1)\n  b = a\nx = []; f(x)"
    ),
    "method that a library calls": (
        "import shutil, io\nx = []\nclass A:\n def write(self, text): x.append(text)\n"
        "shutil.copyfileobj(io.StringIO('a'), A())"
    ),
    "hook of a wrapper": (
        "import gymnasium as g\nx = []\nclass A(g.ObservationWrapper):\n"
        " def observation(self, s): x.append(s)\nA(g.make('FrozenLake-v1')).reset()"
    ),
    "registered world": f"{WORLD}g.register('A-v0', A); g.make('A-v0').reset()",
    "world registered by its name": (
        f"{WORLD}g.register('B-v0', entry_point='__main__:A'); g.make('B-v0').reset()"
    ),
}
NO_CHANGE = {
    "print": "print(x, slow())",
    "read-only method": "y = x.max() + slow()",
    "numpy function": "y = np.mean(x) + slow()",
    "container": "results = {'x': x, 'runs': slow()}",
    "container that changes elsewhere": "r = {'x': x, 'runs': []}; r['runs'].append(slow())",
    "dump": "import json; json.dumps({'x': x.tolist(), 'runs': slow()})",
    "plot": "import matplotlib.pyplot as p; _, ax = p.subplots(); ax.plot(x, slow()); ax.grid()",
    "copy": "y = x.copy(); y[0] = slow()",
    "arithmetic": "y = x * 2; y += slow()",
    "function that only reads": (
        "def f(a):\n b = np.zeros(2)\n b[0] = a[0]\n return b\nf(x + slow()); f(x)"
    ),
    "agent that holds it": (
        "class A:\n def __init__(self): self.x, self.q = x, [0]\n"
        " def go(self): self.q[0] = slow()\nA().go()"
    ),
    "record that holds it": (
        "import typing\nclass A(typing.NamedTuple):\n a: object\n b: int\nA(x, slow())"
    ),
    "callable that reads it": (
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n a: object\n"
        " def __call__(self, b): return self.a[0] + b\nA(x)(slow())"
    ),
    "functions passed about": (
        "import functools as t\n@t.cache\ndef f(b, a): return a[0] + b\n"
        "list(map(t.partial(f, slow()), [x]))"
    ),
    "runner": (
        "def run(f, *a, **k): return f(*a, **k)\ndef f(a, b, c): a[0] = c[0] = b[0]\n"
        "run(f, [slow()], x, c=[0])"
    ),
    "zipped with it": "for a, b in zip([[slow()]], [x]): a[0] = b[0]",
    "count that starts from a library's constant": "y = np.inf; y -= slow()",
    "builtin and library after a star import": "from helpers import *; len(x), np.sum(x), slow()",
    "loop variable used again": "for i in [slow()]: pass\nfor i in [0]: x[i] = 1",
}


def run(statements):
    main = ModuleType("__main__")
    original, sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        for statement in statements:
            exec(statement.source, vars(main))
    finally:
        sys.modules["__main__"] = original
    return repr(main.x)


def needed(notebook):
    return [notebook.statements[i] for i in sorted(notebook.needs(["x"]).statements)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", CHANGES.values(), ids=CHANGES)
def test_whatever_changes_a_name_is_kept(source, tmp_path, monkeypatch):
    notebook = Notebook([Cell("code", "import numpy as np"), Cell("code", source)])
    outcomes = []
    for statements in (notebook.statements, needed(notebook)):
        (folder := tmp_path / str(len(outcomes))).mkdir()
        monkeypatch.chdir(folder)
        outcomes.append(run(statements))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("source", NO_CHANGE.values(), ids=NO_CHANGE)
def test_what_only_reads_a_name_is_left_out(source):
    start = "import numpy as np\nx = np.zeros(2)\ndef slow(): return 1"
    notebook = Notebook([Cell("code", start), Cell("code", source)])
    assert not any("slow" in statement.source for statement in needed(notebook))


def test_a_statement_that_is_too_hard_to_follow_runs_with_all_above_it():
    chain = [f"def f{n}(a): f{n - 1}(a)" for n in range(1, 400)]
    notebook = Notebook([Cell("code", "\n".join(["def f0(a): pass", *chain, "x = []; f399(x)"]))])
    assert needed(notebook) == notebook.statements


def test_a_networks_training_is_followed_at_little_cost():
    layers = "".join(f"  x = torch.relu(self.layer{n}(x)).view(-1) * 2\n" for n in range(10))
    source = f"""import torch
SCALE = 2
class Net(torch.nn.Module):
 def forward(self, x):
{layers}  return x * SCALE
net = Net().to('cpu')
optimizer = torch.optim.Adam(net.parameters())
for _ in range(9): x = net.forward(torch.ones(2)); x.backward(); optimizer.step()
def value(obs): return Net()(obs)"""
    notebook = Notebook([Cell("code", source)])
    assert notebook.needs(["value"]).statements == {0, 1, 2, 6}
    assert notebook.graph().heap.work_left > 0.95 * MAX_WORK


def test_training_that_is_too_much_to_follow_is_not_taken_to_replace_an_answer(monkeypatch):
    source = "def act(): return 1\ndef train():\n    for _ in range(9): act()\nscores = train()"
    monkeypatch.setattr(Heap, "spend", lambda heap, _: heap.index != 2 or _give_up())
    assert Notebook([Cell("code", source)]).needs(["act"]).statements == {0}
    settings = f"{source}\ndef show(args): print(vars(args))"
    assert Notebook([Cell("code", settings)]).needs(["act"]).statements == {0}
    replacing = source.replace("scores =", "act =")
    assert 2 in Notebook([Cell("code", replacing)]).needs(["act"]).statements


def _give_up():
    raise TooLong


def test_the_fullest_search_follows_code_that_no_call_is_seen_to_reach():
    source = """import gymnasium
SIZE = 4
class World:
    def step(self, action): return SIZE
def play(): return gymnasium.vector.SyncVectorEnv([World]).step([0])"""
    notebook = Notebook([Cell("code", source)])
    assert 1 in notebook.select(Request(frozenset(["play"]), Depth.FULL)).statements


def test_a_function_that_a_library_holds_needs_what_is_set_below_it():
    source = "import jax\ndef f(): return SIZE\nf = jax.jit(f)\nSIZE = 2"
    assert Notebook([Cell("code", source)]).needs(["f"]).statements == {0, 1, 2, 3}


GLUE = b"""class Glue:
    def __init__(self, agent): self.agent, self.log = agent(), []"""


def test_an_agent_that_a_helper_module_drives_needs_no_training():
    methods = [
        "%%add_to Agent\ndef start(self): self.q, self.model = [0] * SIZE, {}",
        "%%add_to Agent\ndef learn(self, s): self.model[s] = self.start(); self.q[s] += 1",
    ]
    training = """for run in range(9):
    glue = Glue(Agent); glue.begin({'run': run})
    reward, state = glue.step(); visits[state] += reward"""
    start = "from glue import Glue\nSIZE, visits = 2, [0, 0]\nclass Agent: pass"
    cells = [Cell("code", text) for text in (start, *methods, *[training] * 6)]
    notebook = Notebook(cells, {"glue.py": GLUE})
    kept = notebook.select(Request(frozenset(["Agent"]), Depth.LEAN)).statements
    assert {notebook.statements[i].place for i in kept} == {"cell 1", "cell 2", "cell 3"}
    assert 1 in kept


def test_a_world_that_counts_in_place_needs_no_training():
    source = """class World:
    def reset(self): self.at = [0]
    def step(self, action): self.at += [action]
env = World(); env.reset()
for _ in range(9): env.step(0)"""
    request = Request(frozenset(["env"]), Depth.LEAN)
    assert 3 not in Notebook([Cell("code", source)]).select(request).statements


@pytest.mark.parametrize("helper", [b"def fix(): numpy.random.seed(0)", b"rng = seeded()"])
def test_a_helper_module_may_have_seeded_a_later_draw(helper):
    source = "import numpy, helper\nhelper.fix()\nx = numpy.random.rand()"
    notebook = Notebook([Cell("code", source)], {"helper.py": helper})
    assert 2 in notebook.select(Request(frozenset("x"), Depth.FULL)).statements


@pytest.mark.parametrize("failing", ["from nowhere import x", "x = nowhere"])
def test_a_statement_that_failed_hides_no_earlier_value(failing):
    notebook = Notebook([Cell("code", f"x = 1\n{failing}\ny = nowhere")])
    graph = notebook.graph()
    notebook.learn([2], {})
    assert (notebook.graph(), notebook.needs(["x"]).statements) == (graph, {1})
    notebook.learn([1], {})
    assert notebook.needs(["x"]).statements == {0, 1}


def test_a_cell_is_parsed_once_for_a_class_wherever_it_stands():
    cell = Cell("code", "a = 1\nb = (")
    first, second = Notebook([cell]), Notebook([Cell("markdown", ""), cell])
    assert first.statements[0].node is second.statements[0].node
    places = [(n.statements[0].place, n.script.unparsed[0].place) for n in (first, second)]
    assert places == [("cell 1", "cell 1"), ("cell 2", "cell 2")]


names = st.sampled_from("xyz")
lines = st.builds(
    str.format,
    st.sampled_from(
        [
            "{0} = [[0]]",
            "{0} = {1}",
            "{0} = [{1}]",
            "{0} = {1}[-1:]",
            "{0} = {1} + {2}",
            "{0} = list({1})",
            "{0}, {1} = {1}, {2}",
            "{0}.append([len({1})])",
            "{0}.append({1})",
            "{0} += {1}",
            "{0}[0] = {1}",
            "{0}[-1].append([1])",
            "grow({0})",
            "{0} = first({1})",
            "if len({0}) % 2: {1} = {2}",
            "for {0} in {1}[:2]: grow({0})",
        ]
    ),
    names,
    names,
    names,
)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(lines, max_size=8))
def test_random_programs_give_the_same_value(body):
    start = """x = [[[1]]]; y = [[[2]]]; z = [[[3]]]
def grow(a): a.append([4])
def first(a): return a[0]"""
    notebook = Notebook([Cell("code", start), Cell("code", "\n".join(body))])
    try:
        whole = run(notebook.statements)
    except (TypeError, AttributeError):
        return
    assert run(needed(notebook)) == whole


def sources(*cells, files=None):
    notebook = Notebook([Cell("code", cell) for cell in cells], files)
    return [(statement.line, ast.unparse(statement.node)) for statement in notebook.statements]


def test_magics_leave_the_python_that_they_wrap_on_its_own_line():
    assert sources("\n%pip install x\n!ls\na = 1\n%time b = 2") == [(4, "a = 1"), (5, "b = 2")]
    assert sources("# title\n%%time\nc = 3") == [(3, "c = 3")]
    assert sources("%%bash\nls") == []
    assert sources("if a:\n    !ls\n    e = %time f()") == [(1, "if a:\n    []\n    e = f()")]


@pytest.mark.parametrize("use", ["import h\nx = h.f(1)", "from h import f as g\nx = g(1)"])
def test_a_written_module_shares_the_namespace_unless_names_clash(use):
    module = "%%writefile h.py\nRATE = 2\ndef f(x):\n    return RATE * x"
    notebook = Notebook([Cell("code", module), Cell("code", use)])
    assert notebook.code("f")[:2] == ("cell 1", 3)
    assert {"f", "RATE"} <= notebook.needs(["x"]).names
    clashing = Notebook([Cell("code", module), Cell("code", f"RATE = 3\n{use}")])
    assert not clashing.code("f") and b"RATE = 2" in clashing.files["h.py"]


def test_run_and_writefile_reach_files():
    assert sources("%%writefile h.py\na = 1", "%run h.py") == [(1, "a = 1")]


@pytest.mark.parametrize("broken", ["def b(:\n    pass", "def b():", "b = ", "b = (1,", "b = 'x"])
def test_a_statement_that_does_not_parse_takes_no_other_with_it(broken):
    assert [text for _, text in sources(f"a = 1\n{broken}\nc = 3")] == ["a = 1", "c = 3"]


def test_an_argument_of_a_graded_function_may_call_what_it_is_handed():
    source = "import math\ndef train(optimizer):\n    optimizer.step(lambda: math.pi)"
    assert Notebook([Cell("code", source)]).needs(["train"]).statements == {0, 1}


def test_many_calls_on_a_given_modules_object_take_little_work():
    solve = "def solve(m, V):\n" + "    for s in m.states(): V[s] = max(m.ahead(s, V))\n" * 5
    rounds = ["V = m.start()\nfor _ in range(9): solve(m, V)\nprint(m.show(V))"] * 15
    cells = ["from course import World\nm = World()", solve, *rounds]
    assert MAX_WORK - Notebook([Cell("code", c) for c in cells]).graph().heap.work_left < 100_000
