"""Time rlgrade, plain nbclient, nbgrader and Otter side by side. See docs/benchmarks.md."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

from habits import with_habits
from peers import PEERS, TESTS

from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import bundled, find
from rlgrade.notebook.notebook import DEMONSTRATION
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

LIGHT = str(Path(__file__).parent / "light")
RLGRADE = Path(sys.executable).parent / "rlgrade"
CORE = ",".join(TESTS["network-lab"])
ONE_UPDATE = """network = make_network(4, 2)
adam = torch.optim.Adam(network.parameters())
network(torch.ones(8, 4)).square().mean().backward()
adam.step()"""
LIVE_CHECKS = """import sys, time, nbformat, IPython
shell, times = IPython.InteractiveShell.instance(), []
shell.run_cell("import rlgrade; rlgrade.install('dqn')", store_history=True)
for cell in nbformat.read(sys.argv[1], 4).cells:
    if cell.cell_type == "code" and not times:
        shell.run_cell(cell.source, store_history=True)
    while cell.source.startswith("def dqn_loss") and len(times) < 3:
        start = time.monotonic()
        shell.run_cell("rlgrade.check('dqn_loss')", store_history=True).raise_error()
        times.append(round(time.monotonic() - start, 2))
print(*times)"""
SCRATCH = tempfile.TemporaryDirectory(prefix="speed-")
folders = (Path(SCRATCH.name, str(number)) for number in count())


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float  # of the command's own process


def timed(commands, cwd=None) -> Cost:
    """CPU time is the whole process tree's."""
    before, start, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            run = subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log)
            _, status, usage = os.wait4(run.pid, 0)
            peak = max(peak, usage.ru_maxrss / 1024)
            if status:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read()[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(sum(after[:2]) - sum(before[:2]), time.monotonic() - start, peak)


def make_class(assignment: str, size: int, *, mistakes: bool, questions: str = "", every: int = 2):
    """Return notebooks that all differ. With `mistakes`, one in `every` is named `wrong-...`."""
    bank = Bank(find(assignment))
    asked = bank.assignment.chosen(questions or None)
    # An answer that never cuts an episode would keep a peer's experiments going for ever.
    usable = {n: a for n, a in bank.answers.items() if a.question in asked and "never-" not in n}
    # A right answer may come with a wrong helper, to show that a mistake costs once.
    helpers = [f"def {name}(" for name in bank.assignment.graded_names]
    alone = [n for n, a in usable.items() if sum(h in (a.code or "") for h in helpers) < 2]
    right = cycle(sorted(name for name in alone if not usable[name].expect))
    wrong = cycle(sorted(name for name, answer in usable.items() if answer.expect))
    students = {}
    for number in range(size):
        kind, answers = ("wrong", wrong) if mistakes and number % every == 1 else ("right", right)
        own = Cell("code", f"STUDENT_{number} = {number}")
        students[f"{kind}-{number}"] = [own, *bank.cells(next(answers))]
    return students


def grading(assignment: str, students, *options: str) -> list:
    folder = next(folders)
    (folder / "class").mkdir(parents=True)
    for name, cells in students.items():
        (folder / "class" / f"{name}.ipynb").write_text(to_ipynb(cells), encoding="utf-8")
    return [RLGRADE, "grade", assignment, folder / "class", "--out", folder / "out", *options]


def ours(assignment: str, students, *options: str) -> Cost:
    """Time a first run, and make sure that its verdicts are right."""
    command = grading(assignment, students, *options)
    cost = timed([command])
    for name in students:
        result = json.loads((command[5] / "results" / f"{name}.json").read_bytes())
        failed = any(
            question["status"] in ("failed", "missing") for question in result["questions"]
        )
        if failed != name.startswith("wrong") or not result["confinement"]:
            sys.exit(f"{name} was misjudged or unconfined: {result}")
    return cost


def line(tool: str, size: int, cpu: float, wall: float) -> str:
    return f"  {tool:8} ({size:3})  CPU {cpu:6.3f}  wall {wall:6.3f}"


def compare(args, assignment: str, sizes: tuple[int, int], *options: str) -> None:
    name = find(assignment).name
    for mistakes in (False, True):
        questions = CORE if name == "network-lab" else ""
        students = make_class(assignment, sizes[0], mistakes=mistakes, questions=questions)
        cost = ours(assignment, students, "--jobs", "1", *options)
        print(
            f"\n{name}, {'half with mistakes' if mistakes else 'all correct'}; seconds a submission"
        )
        cpu, wall = cost.cpu / sizes[0], cost.wall / sizes[0]
        print(line("rlgrade", sizes[0], cpu, wall))
        # Spread over the class, so that the peers meet the same mix of answers.
        sample = list(students)[:: max(sizes[0] // sizes[1] - 1, 1) | 1][: sizes[1]]
        for peer in args.with_peers:
            (folder := next(folders)).mkdir()
            commands = PEERS[peer](args.peers, folder, name, {who: students[who] for who in sample})
            theirs = [figure / len(sample) for figure in timed(commands, folder)]
            ratios = f"{theirs[0] / cpu:5.1f}x CPU, {theirs[1] / wall:5.1f}x wall"
            print(f"{line(peer, len(sample), *theirs[:2])}  {ratios}")


def light(args) -> None:
    compare(args, LIGHT, (100, args.peer_class), "--run-all")


def lab(args) -> None:
    compare(args, "network-lab", (100, 5), "--questions", CORE)


def function_questions(name: str) -> str:
    assignment, master = find(name), Bank(find(name)).master
    names = assignment.names
    return ",".join(id for id in assignment.questions if any(map(master.definitions, names(id))))


def plain_run(students) -> Cost:
    """The cost of one notebook under nbclient, which rlgrade's own environment has."""
    (folder := next(folders)).mkdir()
    commands = PEERS["nbclient"](RLGRADE.parent, folder, "", students)
    return Cost(*(figure / len(students) for figure in timed(commands, folder)))


def habits(args) -> None:
    print("\nWith everyday habits, a third with mistakes; seconds a submission")
    for name in ("network-lab", "frozen-lake"):
        ids = function_questions(name)
        students = make_class(name, 60, mistakes=True, questions=ids, every=3)
        students = {who: with_habits(cells) for who, cells in students.items()}
        cost = ours(name, students, "--jobs", "1", "--questions", ids)
        cpu, wall = cost.cpu / len(students), cost.wall / len(students)
        plain = plain_run({who: students[who] for who in list(students)[::10]})
        print(f"{name}\n{line('rlgrade', len(students), cpu, wall)}")
        ratios = f"{plain.cpu / cpu:5.1f}x CPU, {plain.wall / wall:5.1f}x wall"
        print(f"{line('nbclient', 6, *plain[:2])}  {ratios}")


def untrained(cells: list[Cell]) -> list[Cell]:
    """Training costs every tool the same, so one update takes the place of the demonstrations."""
    kept = [cell for cell in cells if not DEMONSTRATION.search(cell.source)]
    return [*kept, Cell("code", ONE_UPDATE)]


def pytorch(args) -> None:
    ids = "dqn_loss,double_dqn_loss"
    students = make_class("dqn", args.torch_class, mistakes=True, questions=ids, every=3)
    students = {who: untrained(cells) for who, cells in students.items()}
    cost = ours("dqn", students, "--jobs", "1", "--run-all", "--questions", ids)
    cpu, wall = cost.cpu / len(students), cost.wall / len(students)
    print("\ndqn's losses with every cell run, a third with mistakes; seconds a submission")
    print(line("rlgrade", len(students), cpu, wall))
    plain = plain_run({who: students[who] for who in list(students)[::3][:4]})
    ratios = f"{plain.cpu / cpu:5.1f}x CPU, {plain.wall / wall:5.1f}x wall"
    print(f"{line('nbclient', 4, *plain[:2])}  {ratios}")


def torch_self_check(args) -> None:
    (folder := next(folders)).mkdir()
    (solved := folder / "dqn.ipynb").write_text(to_ipynb(Bank(find("dqn")).master.cells), "utf-8")
    cost = timed([[RLGRADE, "check", solved, "--assignment", "dqn", "--questions", "dqn_loss"]])
    print(f"\nChecking dqn_loss in a terminal: CPU {cost.cpu:.2f} s, wall {cost.wall:.2f} s")
    times = subprocess.check_output([sys.executable, "-c", LIVE_CHECKS, solved], text=True)
    if times.lower().count("passed") < 3:
        sys.exit(f"The solution did not pass its self-check:\n{times}")
    print("In a notebook, three times over, wall seconds:", times.splitlines()[-1])


def worst_cases(args) -> None:
    """Every question of one notebook, start-up included, against one plain run of its solution."""
    print("\nAll questions, with everyday habits; CPU time in plain runs")
    for name, helper, variable in (
        ("network-lab", "first-index-ties", "Q_first = np.zeros_like(Q_first)"),
        ("frozen-lake", "position-among-the-ties", "Q_traced *= 0"),
    ):
        bank = Bank(find(name))
        solved = with_habits(bank.master.cells)
        plain = plain_run({"solved": solved}).cpu
        loss = Cell("code", variable)
        cases = {
            "right": (solved, []),
            "right, with --run-all": (solved, ["--run-all"]),
            "wrong variable, confirmed": ([*solved, loss], []),
            "wrong helper, trained with a stand-in": (with_habits(bank.cells(helper)), []),
            "wrong helper and variable": ([*with_habits(bank.cells(helper)), loss], []),
        }
        print(f"{name}: a plain run takes {plain:.1f} s")
        for case, (cells, options) in cases.items():
            cost = ours(name, {case[:5]: cells}, *options)
            print(f"  {case:40}{cost.cpu / plain:5.2f}")


def assignments(args) -> None:
    """The function questions of each assignment: the others cost the student's own training.

    A class shares its seed's luck, and with it any further draws that the tests of chance ask for.
    """
    print("\nCPU seconds a submission, half with mistakes: the mean, and under each seed")
    for assignment in bundled():
        ids = function_questions(assignment.name)
        students = make_class(assignment.name, 30, mistakes=True, questions=ids)
        options = "--jobs", "1", "--questions", ids, "--seed"
        costs = [ours(assignment.name, students, *options, seed).cpu / 30 for seed in "123"]
        each = " ".join(f"{cost:.2f}" for cost in costs)
        print(f"  {assignment.name:18}{statistics.mean(costs):6.2f}  ({each})")


def workers(args) -> None:
    students = make_class(LIGHT, 500, mistakes=True)
    one, two = (ours(LIGHT, students, "--run-all", "--jobs", jobs).wall for jobs in "12")
    print(f"\n500 light notebooks: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")


def scale(args) -> None:
    small, large = (
        ours(LIGHT, make_class(LIGHT, n, mistakes=True), "--run-all") for n in (500, 5000)
    )
    print(f"\n500 light notebooks {small.wall:.1f} s; 5,000 {large.wall:.1f} s", end="")
    print(f", {large.wall / small.wall:.2f}x; largest process {large.peak_mb:.0f} MB")


def reruns(args) -> None:
    print()
    for name, size, options in (("network-lab", 60, ["--questions", CORE]), (LIGHT, 500, [])):
        students = make_class(name, size, mistakes=True, questions="".join(options[1:]))
        command = grading(name, students, *options)
        first, again = timed([command]).wall, timed([command]).wall
        print(f"{size} of {find(name).name}: first {first:.2f} s, unchanged {again:.2f} s")


def commands(args) -> None:
    folder = next(folders)
    solved = folder / "demo" / "submissions" / "right-model-solution.ipynb"
    calls = {
        "--help": lambda n: ["--help"],
        "list": lambda n: ["list"],
        "demo": lambda n: ["demo", "--out", folder / ("demo" + "x" * n)],
        "check, one function": lambda n: ["check", solved, "--questions", "q_learning"],
        "handout": lambda n: ["handout", "network-lab", "--out", folder / f"handout{n}"],
        "new": lambda n: ["new", folder / f"new{n}"],
        "verify, the new one": lambda n: ["verify", folder / "new0"],
        "package": lambda n: [
            "package",
            "bandits",
            "--for",
            "gradescope",
            "--out",
            folder / f"{n}.zip",
        ],
    }
    print("\nWall seconds, median of 3")
    for name, call in calls.items():
        times = [timed([[RLGRADE, *call(n)]]).wall for n in range(3)]
        print(f"  {name:22}{statistics.median(times):6.2f}")


PARTS = {
    part.__name__: part
    for part in (
        *(light, lab, habits, pytorch, torch_self_check, worst_cases),
        *(assignments, workers, scale, reruns, commands),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument(
        "--peers", type=Path, help="the bin folder of an environment with the peers"
    )
    parser.add_argument("--with-peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--peer-class", type=int, default=100, help="light notebooks for each peer")
    parser.add_argument("--torch-class", type=int, default=100, help="notebooks for `pytorch`")
    options = parser.parse_args()
    options.with_peers = options.with_peers if options.peers else []
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PATH"] = os.pathsep.join([str(options.peers or ""), os.environ["PATH"]])
    for part in options.parts:
        PARTS[part](options)
