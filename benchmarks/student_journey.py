"""A student's whole journey, and every bank answer through the self-check.

    python benchmarks/student_journey.py journey [--out DIR] [--hosted]
    python benchmarks/student_journey.py bank [ASSIGNMENT...] [--functions]

`journey` makes an environment that has only the handout (it needs a package index for the
dependencies), then fails a check, fixes it and passes, in the terminal and in JupyterLab driven in
Chromium. `--hosted` starts from Colab's IPython and ipykernel instead, and requires that they stay.

`bank` requires that the kit's verdict equals the grade on the visible checks.
"""

import json
import os
import re
import resource
import secrets
import socket
import subprocess
import sys
import time
import venv
from argparse import ArgumentParser
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import matplotlib
import psutil

from browser import chromium
from graded import grade
from kits import checked_with_kit, on_visible_checks, unpacked
from rlgrade.authoring.kit.handout import write_handout
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import bundled, find
from rlgrade.recording import KIT_SEED

HOSTED = {"ipykernel": "6.17.1", "ipython": "7.34.0", "jupyter-client": "7.4.9"}
SIGNATURE = "def epsilon_greedy(q, epsilon, rng):"
WRONG = f"""{SIGNATURE}
    return int(rng.integers(len(q)) if rng.random() < epsilon else np.argmax(q))"""
RIGHT = WRONG.replace("np.argmax(q)", "rng.choice(np.flatnonzero(q == q.max()))")
REPEATS = 5


class Machine:
    """A student's computer: a fresh environment and a folder with the handout."""

    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.folder = root, Path(mkdtemp(prefix="handout-", dir=root))
        if not (root / "venv").exists():
            venv.create(root / "venv", with_pip=True)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        self.env["PATH"] = f"{root / 'venv' / 'bin'}{os.pathsep}{os.defpath}"
        self.env |= {f"JUPYTER_{kind}_DIR": str(root / kind) for kind in ("CONFIG", "DATA")}
        self.notebook, self.wheel = write_handout(find("frozen-lake"), self.folder)

    def run(self, *command, expect=0):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == expect, (command, done.stdout[-2000:], done.stderr[-2000:])
        return done.stdout

    def answer(self, source):
        document = json.loads(self.notebook.read_text(encoding="utf-8"))
        (cell,) = (c for c in document["cells"] if SIGNATURE in "".join(c["source"]))
        cell["source"] = source
        self.notebook.write_text(json.dumps(document), encoding="utf-8")


def journey(root, hosted):
    machine = Machine(root)
    if hosted:
        machine.run("pip", "install", *(f"{name}=={at}" for name, at in HOSTED.items()))
    machine.run("pip", "install", "jupyterlab")
    machine.run("pip", "uninstall", "--yes", "rlgrade-kit-frozen-lake")  # when DIR is used again
    in_jupyterlab(machine)
    machine.run("pip", "uninstall", "--yes", "rlgrade-kit-frozen-lake")
    in_terminal(machine)
    with_a_second_kit(machine)
    listed = json.loads(machine.run("pip", "list", "--format=json"))
    versions = {item["name"].replace("_", "-"): item["version"] for item in listed}
    print("Ran with", ", ".join(f"{name} {versions[name]}" for name in HOSTED))
    assert not hosted or HOSTED.items() <= versions.items()


def in_terminal(machine):
    machine.run("pip", "install", machine.wheel.name)
    command = "rlgrade", "check", machine.notebook.name, "--questions", "epsilon_greedy"
    machine.answer(WRONG)
    assert "[biased-ties]" in machine.run(*command, expect=1)
    machine.answer(RIGHT)
    walls, cpus = [], []
    for _ in range(REPEATS):
        start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert "Passed: epsilon_greedy" in machine.run(*command)
        walls.append(time.perf_counter() - start)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    report("Terminal: failed, fixed, passed. One function", walls, cpus)


def with_a_second_kit(machine):
    other, wheel = write_handout(find("network-lab"), machine.root / "second")
    machine.run("pip", "install", str(wheel))
    assert machine.run("rlgrade", "check", str(other), expect=1).startswith("network-lab")
    machine.run("rlgrade", "check", machine.notebook.name, "--questions", "epsilon_greedy")
    machine.run("pip", "uninstall", "--yes", "rlgrade-kit-network-lab")
    print("Two kits in one environment: both work.")


def in_jupyterlab(machine):
    with jupyterlab(machine) as (address, server), chromium() as browser:
        page = browser.new_page(viewport={"width": 1150, "height": 1500})
        page.set_default_timeout(600_000)
        page.goto(address)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        run_cell(page, "rlgrade.install(").get_by_text("is ready").wait_for()
        run_cell(page, "import gymnasium as gym")
        run_cell(page, SIGNATURE, WRONG)
        check = 'rlgrade.check("epsilon_greedy")'
        feedback = run_cell(page, check)
        assert "biased-ties" in feedback.inner_text(), feedback.inner_text()
        feedback.locator(".rlgrade h1").evaluate("e => e.scrollIntoView({block: 'center'})")
        page.mouse.wheel(0, 400)
        page.screenshot(path=machine.root / "failed.png")
        run_cell(page, SIGNATURE, RIGHT)
        walls, cpus = [], []
        for _ in range(REPEATS):
            before = cpu_below(server)
            assert "2 / 2" in run_cell(page, check, walls=walls).inner_text()
            cpus.append(cpu_below(server) - before)
        page.screenshot(path=machine.root / "passed.png")
    report("JupyterLab: installed, failed, fixed, passed. One function again", walls, cpus)
    print(f"Screenshots: {machine.root / 'failed.png'} and passed.png")


def run_cell(page, text, replacement=None, walls=None):
    cell = page.locator(".jp-CodeCell").filter(has=page.locator(".cm-content", has_text=text)).first
    cell.locator(".cm-content").first.click()
    if replacement:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(replacement)
    prompt = cell.locator(".jp-InputPrompt").element_handle()
    before, start = prompt.inner_text(), time.perf_counter()
    page.keyboard.press("Control+Enter")
    finished = "([prompt, before]) => /\\d/.test(prompt.innerText) && prompt.innerText != before"
    page.wait_for_function(finished, arg=[prompt, before])
    if walls is not None:
        walls.append(time.perf_counter() - start)
    return cell


@contextmanager
def jupyterlab(machine):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    settings = machine.root / "venv/share/jupyter/lab/settings"
    settings.mkdir(parents=True, exist_ok=True)
    overrides = {
        "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
        "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
    }
    (settings / "overrides.json").write_text(json.dumps(overrides), encoding="utf-8")
    command = ["jupyter-lab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += [f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    log = machine.root / "jupyterlab.log"
    with (
        log.open("wb") as file,
        subprocess.Popen(command, cwd=machine.folder, env=machine.env, stderr=file) as server,
    ):
        try:
            while b"is running at" not in log.read_bytes():
                assert server.poll() is None, f"JupyterLab stopped: see {log}"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/lab/tree/{machine.notebook.name}?token={token}", server
        finally:
            server.terminate()


def cpu_below(server):
    return sum(sum(p.cpu_times()[:4]) for p in psutil.Process(server.pid).children(recursive=True))


def report(what, walls, cpus):
    times = f"{median(walls):.2f} s, {median(cpus):.2f} s of CPU"
    print(f"{what}: {times} (median of {REPEATS}, at load {os.getloadavg()[0]:.1f})", flush=True)


def compared(ours, graded):
    if on_visible_checks(ours) == on_visible_checks(graded):
        return "same verdict"
    notes = [*ours.notes, *(note for question in ours.questions for note in question.notes)]
    return "not judged in full" if "cannot judge" in str(notes) else "FAILED: another verdict"


def chosen_answers(assignment, bank, functions_only):
    for name, answer in bank.answers.items():
        names = assignment.names(answer.question)
        if not functions_only or any(map(bank.master.definitions, names)):
            yield name, answer


def whole_bank(assignment, functions_only):
    bank, tally = Bank(assignment), Counter()
    answers = chosen_answers(assignment, bank, functions_only)
    notebooks = {name: (bank.cells(name), [answer.question]) for name, answer in answers}
    with TemporaryDirectory() as kit:
        results = checked_with_kit(unpacked(assignment, Path(kit)), notebooks.values())
        for (name, (cells, ids)), ours in zip(notebooks.items(), results, strict=True):
            outcome = compared(ours, grade(assignment.name, cells, ids, seed=KIT_SEED))
            tally[outcome] += 1
            print(f"{assignment.name}, {name}: {outcome}", flush=True)
    print(f"{assignment.name}: {dict(tally)}", flush=True)
    return not any(outcome.startswith("FAILED") for outcome in tally)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["journey", "bank"])
    parser.add_argument("assignments", nargs="*", help="default: all that are bundled")
    parser.add_argument("--out", type=Path, help="where the environment and screenshots go")
    parser.add_argument("--hosted", action="store_true", help="use Colab's IPython and ipykernel")
    parser.add_argument("--functions", action="store_true", help="skip the slow experiments")
    args = parser.parse_args()
    if args.part == "journey":
        journey((args.out or Path(mkdtemp())).resolve(), args.hosted)
    else:
        matplotlib.use("agg")
        chosen = list(map(find, args.assignments)) or bundled()
        sound = [whole_bank(assignment, args.functions) for assignment in chosen]
        sys.exit(not all(sound))
