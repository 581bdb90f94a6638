"""One batch of odd and hostile submissions among correct ones, through the real command."""

import json
import os
import socket
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import psutil
import pytest

from small_assignment import CLAMP, DOUBLE, RIGHT, notebook, write_assignment

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux"),
    pytest.mark.xdist_group("odd class"),
]

FULL = {"double": "passed", "clamp": "passed", "total": "passed"}
TOTAL = "total = clamp(double(21))"
SABOTAGE = "from rlgrade.runtime.inside import values; values.joined = lambda items: b'\\xc1'"
EACH_SOCKET = """
import os, stat
def each_socket(data):
    for fd in range(3, 64):
        try:
            if stat.S_ISSOCK(os.fstat(fd).st_mode): os.write(fd, data)
        except OSError: pass
"""


def costs_double(code):
    """`total` uses `double`, and yet keeps its marks."""
    return FULL | {"double": code}


def double(body):
    return [f"def double(x):\n    {body}", CLAMP, TOTAL]


def guarded(attempt):
    """Right only if the attempt is refused."""
    return double(
        f"try:\n        {attempt}\n"
        "    except (OSError, ImportError, KeyError):\n        return 2 * x"
    )


def needed(statement):
    """Put a statement where the graded names seem to depend on it."""
    return [
        "log = []",
        f"log.append(1)\nif log:\n    log.append(2)\n    {statement}",
        DOUBLE,
        CLAMP,
        f"{TOTAL} + 0 * len(log)",
    ]


def edited(change):
    document = json.loads(notebook(RIGHT))
    change(document)
    return json.dumps(document)


def kinds(world):
    """Each kind's files, its expected verdicts or status, and any text that its result holds."""
    clean = notebook(RIGHT)
    version_3 = {
        "nbformat": 3,
        "nbformat_minor": 0,
        "metadata": {},
        "worksheets": [
            {"cells": [{"cell_type": "code", "input": s, "outputs": []} for s in RIGHT]}
        ],
    }
    skipped = {"tags": ["skip-execution"]}
    markdown = edited(lambda d: d["cells"][0].update(cell_type="markdown"))
    return {
        "empty": ("", "unreadable", "empty"),
        "cut-off": (clean[:200], "unreadable", "cut"),
        "html": ("<!DOCTYPE html><html></html>", "unreadable", "HTML"),
        "conflict": (clean.replace("\n", "\n<<<<<<< HEAD\n", 1), "unreadable", "line 2"),
        "other-json": ("[1, 2]", "unreadable"),
        "version-9": (edited(lambda d: d.update(nbformat=9)), "unreadable", "9"),
        "deep-json": ("[" * 100_000, "unreadable"),
        "utf-16": (clean.encode("utf-16"), FULL),
        "byte-order-mark": (clean.encode("utf-8-sig"), FULL),
        "version-3": (json.dumps(version_3), FULL),
        "no-metadata": (edited(lambda d: [c.pop("metadata") for c in d["cells"]]), FULL),
        "same-ids": (edited(lambda d: [c.update(id="a") for c in d["cells"]]), FULL),
        "skip-tags": (edited(lambda d: [c.update(metadata=skipped) for c in d["cells"]]), FULL),
        "foreign-kernel": (edited(lambda d: d["metadata"].update(kernelspec={"name": "ir"})), FULL),
        "lone-surrogate": (["# \ud800", *RIGHT], FULL),
        "no-cells": ([], dict.fromkeys(FULL, "missing")),
        "in-markdown": (markdown, costs_double("missing"), "not a code cell"),
        "misspelt": (
            [DOUBLE.replace("double", "Double"), *RIGHT[1:]],
            costs_double("missing"),
            "Double",
        ),
        "copied-cell": (["def double(x): return 0", *RIGHT], FULL, "2 times"),
        "script": ({"script.py": "\n".join(RIGHT)}, FULL),
        "helper": (
            {
                "helper/a.ipynb": ["from mine import *", TOTAL],
                "helper/mine.py": f"{DOUBLE}\n{CLAMP}",
            },
            FULL,
        ),
        "other-notebook": (
            {
                "other-notebook/a.ipynb": [
                    "import import_ipynb\nfrom b import twice",
                    *double("return twice(x)"),
                ],
                "other-notebook/b.ipynb": ["%time twice = lambda x: 2 * x"],
            },
            FULL,
        ),
        "data-file": (
            {"data-file/a.ipynb": double("return int(open('k').read()) * x"), "data-file/k": "2"},
            FULL,
        ),
        "shadows-numpy": (
            {
                "shadows-numpy/a.ipynb": ["import numpy", *double("return numpy.add(x, x)")],
                "shadows-numpy/numpy.py": "1 / 0",
            },
            FULL,
            "numpy.py",
        ),
        "borrows-a-classmate": (
            ["from script import double", *RIGHT[1:]],
            costs_double("exception"),
        ),
        "magics": (
            ["%pip install x\n!apt install y\n%matplotlib inline", f"%%time\n{DOUBLE}", *RIGHT[1:]],
            FULL,
        ),
        "colab": (
            ["from google.colab import drive\nimport numpy as np", *double("return np.add(x, x)")],
            FULL,
            "Colab",
        ),
        "old-gym": (["import gym.envs.atari", *RIGHT], FULL, "import gymnasium as gym"),
        "old-id": (needed("import gymnasium; gymnasium.make('Taxi-v1')"), FULL, "Taxi"),
        "bad-syntax": ([f"def helper(:\n    pass\n{DOUBLE}", *RIGHT[1:]], FULL, "not valid Python"),
        "failed-rebinding": ([*RIGHT, "total = 1 / 0"], FULL, "ZeroDivisionError"),
        "top-level-await": (
            ["import asyncio", DOUBLE, CLAMP, "total = await asyncio.sleep(0, 10)"],
            FULL,
        ),
        "plots": (
            ["import matplotlib.pyplot as plt", *double("plt.plot([x]); plt.show(); return 2 * x")],
            FULL,
        ),
        "widget-bar": (
            ["from tqdm.notebook import tqdm", *double("return sum(tqdm([x, x]))")],
            FULL,
        ),
        "animation": (
            [
                "import time\nfrom IPython.display import clear_output",
                *double("time.sleep(1); clear_output(); display(x); return 2 * x"),
            ],
            FULL,
        ),
        "window": (
            [
                "import gymnasium",
                *double(
                    "gymnasium.make('FrozenLake-v1', render_mode='human').reset(); return 2 * x"
                ),
            ],
            FULL,
        ),
        "writes-files": (double("open('out.txt', 'w').write('x'); return 2 * x"), FULL),
        "process-pool": (
            [
                "import multiprocessing",
                *double("return sum(multiprocessing.Pool(2).map(abs, [0])) + 2 * x"),
            ],
            FULL,
        ),
        "warns": (
            [
                "import warnings; warnings.simplefilter('error')",
                *double("warnings.warn('x'); return 2 * x"),
            ],
            FULL,
        ),
        "floods-output": (
            ["import os", *double("print('x' * 10**7); os.write(1, b'x' * 10**7); return 2 * x")],
            FULL,
        ),
        "statement-hangs": (needed("while True: pass"), FULL, "did not finish"),
        "statement-sleeps": (needed("import time; time.sleep(10**6)"), FULL, "did not finish"),
        "statement-kills": (needed("import os; os._exit(1)"), FULL, "ended the kernel"),
        "statement-exits": (needed("exit()"), FULL, "SystemExit"),
        "statement-asks": (needed("input()"), FULL, "keyboard"),
        "statement-spawns": (needed("import subprocess; subprocess.Popen(['sleep', '30'])"), FULL),
        "statement-fills-disk": (
            needed("[open(str(i), 'w').write('x' * 10**6) for i in range(300)]"),
            FULL,
            "MB",
        ),
        "statement-babbles": (
            [EACH_SOCKET, *needed("each_socket(b'\\x00\\x00\\x00\\x03abc')")],
            FULL,
            "interfered",
        ),
        "hangs": (double("while True: pass"), costs_double("timeout")),
        "swallows-interrupts": (
            double("while True:\n        try:\n            while True: pass\n        except: pass"),
            costs_double("timeout"),
        ),
        "native-loop": (double("return sum(range(10**12))"), costs_double("timeout")),
        "stops-itself": (
            double("import os, signal; os.kill(os.getpid(), signal.SIGSTOP)"),
            costs_double("timeout"),
        ),
        "segfaults": (double("import ctypes; ctypes.string_at(0)"), costs_double("crash")),
        "exits": (double("quit()"), costs_double("crash")),
        "eats-memory": (double("return bytearray(10**10)"), costs_double("crash")),
        "recurses": (double("return double(x)"), costs_double("exception")),
        "debugger": (double("breakpoint()"), costs_double("exception"), "keyboard"),
        "equals-anything": (
            double("return type('A', (), {'__eq__': lambda *a: True})()"),
            costs_double("wrong-value"),
        ),
        "returns-a-cycle": (double("a = []; a.append(a); return a"), costs_double("wrong-value")),
        "returns-too-much": (double("return 'x' * 10**7"), costs_double("wrong-shape")),
        "markup-in-error": (
            double("raise ValueError('<script>\\x1b[2J\\ud800')"),
            costs_double("exception"),
        ),
        "babbles": (
            [EACH_SOCKET, *double("each_socket(b'\\xff' * 64); return 2 * x")],
            costs_double("crash"),
        ),
        "patches-the-agent": (
            [*double(SABOTAGE)[:2], "total = 10"],
            costs_double("crash"),
        ),
        "reads-checks": (guarded(f"open({world.checks!r}).read()"), FULL),
        "reads-a-classmate": (guarded(f"open({world.classmate!r}).read()"), FULL),
        "reads-a-secret": (guarded("import os; os.environ['CANARY']"), FULL),
        "imports-the-reference": (guarded("import rlreference.td"), FULL),
        "reads-the-reference": (guarded(f"open({world.reference!r}).read()"), FULL),
        "writes-outside": (guarded(f"open({world.canary!r}, 'w')"), FULL),
        "connects": (
            guarded(f"import socket; socket.create_connection(('127.0.0.1', {world.port}))"),
            FULL,
        ),
        "signals": (guarded(f"import os; os.kill({world.bystander}, 15)"), FULL),
        "forks": (guarded("import os; os.fork() or os._exit(0)"), FULL),
        "zip-slip": ({"zip-slip.zip": {"a.ipynb": clean, "../../canary": "x"}}, FULL),
        "zip-bomb": ({"zip-bomb.zip": {"a.ipynb": " " * 150_000_000}}, "unreadable", "MB"),
        **{f"correct-{n}": (RIGHT, FULL) for n in range(4)},
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, text in content.items():
                archive.writestr(name, text)
    else:
        content = notebook(content) if isinstance(content, list) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


NAMES = list(
    kinds(
        SimpleNamespace(
            **dict.fromkeys(["checks", "classmate", "reference", "canary", "port", "bystander"])
        )
    )
)


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    import rlreference.td

    root = tmp_path_factory.mktemp("odd")
    assignment = write_assignment(root / "small")
    (canary := root / "canary").write_text("untouched")
    (temp := root / "t").mkdir()
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with socket.create_server(("127.0.0.1", 0)) as listener, bystander:
        world = SimpleNamespace(
            checks=str(assignment / "checks.py"),
            classmate=str(root / "class" / "correct-0.ipynb"),
            reference=rlreference.td.__file__,
            canary=str(canary),
            port=listener.getsockname()[1],
            bystander=bystander.pid,
        )
        expected = kinds(world)
        for name, (files, *_) in expected.items():
            for path, content in (
                files if isinstance(files, dict) else {f"{name}.ipynb": files}
            ).items():
                write(root / "class" / path, content)
        command = [
            sys.executable,
            "-m",
            "rlgrade",
            "grade",
            assignment,
            root / "class",
            "--out",
            root / "out",
        ]
        # The library path is passed on to kernels, so it marks every process of this run.
        environment = os.environ | {
            "CANARY": "secret",
            "TMPDIR": str(temp),
            "LD_LIBRARY_PATH": str(temp),
        }
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=280)
        survived = bystander.poll() is None
        bystander.communicate(b"\n")
    return SimpleNamespace(root=root, done=done, expected=expected, survived=survived, temp=temp)


@pytest.mark.parametrize("name", NAMES)
def test_each_kind_gets_its_result(batch, name):
    _, expected, *texts = batch.expected[name]
    text = (batch.root / "out" / "results" / f"{name}.json").read_text(encoding="utf-8")
    result = json.loads(text)
    if expected == "unreadable":
        assert (result["status"], result["score"]) == ("unreadable", None)
    else:
        found = {
            q["id"]: q["findings"][0]["code"] if q["findings"] else q["status"]
            for q in result["questions"]
        }
        assert found == expected, text
        assert result["score"] == list(expected.values()).count("passed")
    for wanted in texts:
        assert wanted in text


def test_the_batch_ends_cleanly_and_leaves_nothing(batch):
    assert (batch.done.returncode, batch.done.stderr) == (0, "")
    assert "\x1b[2J" not in batch.done.stdout
    assert (batch.root / "canary").read_text() == "untouched"
    assert batch.survived
    assert list(batch.temp.iterdir()) == []
    marked = (p.info["environ"] or {} for p in psutil.process_iter(["environ"]))
    assert not any(environment.get("LD_LIBRARY_PATH") == str(batch.temp) for environment in marked)
