"""Count the wrong answers in a bank that a return threshold on CartPole would pass.

    python benchmarks/threshold.py dqn [BANK.toml] [--right] [--only REGEX]

Each answer takes the solution's place in the master's own training. As in most courses, it passes
as soon as its mean return over a few episodes reaches the threshold. The solution goes first, to
show that the threshold can be reached. The answers run unconfined, so use banks that you trust.
"""

import argparse
import os
import re
import shutil
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch

from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import find
from rlgrade.notebook.notebook import Notebook
from rlgrade.submission import Cell

SECONDS = 60  # of CPU, for one training


class Training(NamedTuple):
    call: str  # which uses the answer
    threshold: float
    episodes: int = 10
    edit: tuple[str, str] = ("", "")  # of the master, where its own training does not use it


SYNC, SOFT = "sync_every == 0:\n            ", "soft_update(target, online, 0.01)"
DQN = Training("train_on_cartpole(seed)", 150)
PPO = Training("train(20, clip=0.2, seed=seed)", 195)
ACTOR_CRITIC = Training("train(5, seed=seed)", 195)
TRAININGS = {
    "dqn": {
        "ReplayBuffer": DQN,
        "dqn_loss": DQN,
        "double_dqn_loss": DQN._replace(edit=("loss = dqn_loss(", "loss = double_dqn_loss(")),
        "soft_update": DQN._replace(
            call="train_on_cartpole(seed, sync_every=1)",
            edit=(f"{SYNC}target.load_state_dict(online.state_dict())", f"{SYNC}{SOFT}"),
        ),
        "train_dqn": DQN,
    },
    "policy-gradient": {
        "reinforce_loss": ACTOR_CRITIC,
        "actor_critic_loss": ACTOR_CRITIC,
        "gae": PPO,
        "ppo_loss": PPO,
    },
}


class Verdict(BaseException):
    """Ends a training, whatever exceptions it catches."""


def trained(cells, training: Training, seed: int) -> str:
    class Watched(gym.wrappers.RecordEpisodeStatistics):
        def step(self, action):
            result = super().step(action)
            if "episode" in result[-1] and len(self.length_queue) >= training.episodes:
                recent = list(self.length_queue)[-training.episodes :]
                if np.mean(recent) >= training.threshold:
                    raise Verdict("passes")
            return result

    def give_up(*_):
        raise Verdict("too slow")

    gym.wrappers.RecordEpisodeStatistics = Watched
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    edited = [Cell(cell.kind, cell.source.replace(*training.edit)) for cell in cells]
    notebook, names = Notebook(edited), {"__name__": "__main__", "seed": seed}
    needed = notebook.needs([training.call.partition("(")[0]])
    try:
        for index in sorted(needed.statements):
            exec(notebook.statements[index].source, names)
        eval(training.call, names)
    except Verdict as verdict:
        return str(verdict)
    except Exception as error:
        return f"raises {type(error).__name__}"
    return "stays below"


def in_a_fork(*args) -> str:
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(trained, *args).result()


def bank_of(name: str, path: Path | None, folder: Path) -> Bank:
    if path is None:
        return Bank(find(name))
    shutil.copytree(find(name).folder, folder / "copy", ignore=shutil.ignore_patterns("bank*"))
    shutil.copy(path, folder / "copy" / "bank.toml")
    return Bank(find(str(folder / "copy")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("assignment", choices=TRAININGS)
    parser.add_argument("bank", nargs="?", type=Path, help="by default, the assignment's own")
    parser.add_argument("--right", action="store_true", help="train the right answers too")
    parser.add_argument("--only", default="", help="a pattern for the answers' names or questions")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.optim.Adam(torch.nn.Linear(1, 1).parameters())  # so that no fork imports it again
    with tempfile.TemporaryDirectory() as folder:
        bank = bank_of(options.assignment, options.bank, Path(folder))
    trainings = TRAININGS[options.assignment]
    runs = [
        ("wrong" if answer.expect else "right", name, bank.cells(name), trainings[answer.question])
        for name, answer in bank.answers.items()
        if answer.question in trainings and (answer.expect or options.right)
        if re.search(options.only, f"{name} {answer.question}")
    ]
    used = dict.fromkeys(training for *_, training in runs)
    runs[:0] = [("solution", t.call, bank.master.cells, t) for t in used]
    tried, passed, start = Counter(), Counter(), time.time()
    for kind, name, cells, training in runs:
        verdict = in_a_fork(cells, training, options.seed)
        tried[kind] += 1
        passed[kind] += verdict == "passes"
        print(f"{kind:9}{name:44}{verdict}", flush=True)
    for kind in tried:
        print(f"The threshold passes {passed[kind]} of {tried[kind]} {kind} runs.")
    print(f"It took {os.times().children_user:.0f} CPU seconds, and {time.time() - start:.0f} s.")


if __name__ == "__main__":
    main()
