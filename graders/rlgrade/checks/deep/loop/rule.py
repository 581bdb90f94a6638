"""The rule for DQN's training loop. Nothing is trained: the optimiser only takes notes."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.budgets import Budget
from rlgrade.checks.chance.choices import FIRST, LATER, Choices, Situation
from rlgrade.checks.chance.evidence import judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.deep.loop.acting import NOT_GREEDY, is_greedy, why_not_greedy
from rlgrade.checks.deep.loop.replay import Run
from rlgrade.checks.deep.loop.runner import STOPS_EARLY, Runner
from rlgrade.checks.deep.loop.sampling import judge_samples
from rlgrade.checks.deep.loop.syncing import sync_fault
from rlgrade.checks.deep.loop.targets import Reading, read_targets
from rlgrade.checks.mismatch import Mismatch, raise_all
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.runtime.probes.deep.itinerary import PLAIN_VALUES

LONG = "3t 520c 4t 5c"  # longer than CartPole's episodes
SHORT = "2t 1c 3t"
# A Huber loss with an unusual threshold is read at another size of error.
SCALES = (0.005, 5e-6, 0.5)


class DQNLoop(Rule):
    """`callee(env, online, optimizer, num_steps, gamma, epsilon, batch_size, sync_every, rng)`.

    It acts epsilon-greedily, and makes one update after each step once it has `batch_size` steps,
    or one "more". The target is copied every `sync_every` "steps", "updates" or "episodes", in any
    phase. `buffer` names the class that it should make with `capacity`, if there is one. `steps` is
    the most that the course asks for.

    `needs` is "batch" or "more". `clips` allows clipped gradients. `time_limit` is "cut", "ending"
    or "none", and `api` "gymnasium" or "gym". Criteria: `steps` 1, `actions` 2, `updates` 2,
    `targets` 2, `samples` 1, `sync` 2.

    No state of its world comes twice, and its optimiser plants new weights, so a gradient shows
    which steps were sampled and which network gave their targets. Runs last at most 540 steps, so
    an epsilon that falls by under about 0.1% a step can pass.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        double: bool = False,
        sync: str = "steps",
        needs: str = "batch",
        clips: bool = False,
        time_limit: str = "cut",
        api: str = "gymnasium",
        buffer: str = "ReplayBuffer",
        capacity: int | None = None,
        steps: int = 10_000,
    ) -> None:
        require_one_of("sync", sync, "steps", "updates", "episodes")
        require_one_of("needs", needs, "batch", "more")
        require_one_of("time_limit", time_limit, "cut", "ending", "none")
        require_one_of("api", api, "gymnasium", "gym")
        is_roomy = capacity is None or is_within(capacity, 100, kind=int)
        require("capacity", capacity, is_roomy, "a whole number, 100 or more")
        self.runner = Runner(callee, Budget("steps", steps), api == "gym", time_limit, double)
        self.sync, self.spare, self.clips = sync, int(needs == "more"), clips
        self.buffer, self.capacity = buffer, capacity

    def criteria(self) -> dict[str, Criterion]:
        listed = {
            "steps": ("It takes `num_steps` steps, and resets after each episode.", 1),
            "actions": ("Its actions are epsilon-greedy for the online network.", 2),
            "updates": ("Each step makes one update, on a new and whole gradient.", 2),
            "targets": ("It learns from each step as it happened.", 2),
            "samples": ("Each update has a fresh sample of all that it has stored.", 1),
            "sync": ("The target is a copy that is refreshed on time.", 2),
        }
        return {n: Criterion(*listed[n], getattr(self, f"check_{n}")) for n in listed}

    def check_steps(self, student: Student) -> None:
        for run in [*self._still(student), self.runner.quiet(student, 0.3, 540, LONG)]:
            blame, asked = partial(self.runner.blame, student, run), run.plan.num_steps
            resets = {step for step, _ in run.record["resets"]}
            ends = set(np.flatnonzero(run.over) + 1)
            if missed := sorted(ends - resets - {len(run.states)}):
                is_cut = not run.terminated[missed[0] - 1]
                code = "ignores-truncation" if is_cut else "leak-across-episodes"
                flag, hint = "truncated" if is_cut else "terminated", "Does it notice both flags?"
                raise blame(
                    code, f"It goes on without a reset after a step is `{flag}`.", hint=hint
                )
            if early := sorted(resets - ends - {0, len(run.states)}):
                message = f"It resets after step {early[0]}, though the episode has not ended."
                raise blame("stops-early", message, hint="Only the world's flags end an episode.")
            if run.record["overran"] and not run.plan.asked:
                raise blame("wrong-step-count", f"It takes more steps than the {asked} asked for.")
            if len(run.states) < asked:
                message, hint = STOPS_EARLY
                raise blame(
                    "stops-early", message, hint=hint, expected=asked, actual=len(run.states)
                )
            seeds = [seed for _, seed in run.record["resets"]]
            if len(seeds) > 3 and seeds[-1] is not None and seeds[-1] == seeds[-2]:
                student.note("Every reset has the same seed, so all episodes would start alike.")

    def check_actions(self, student: Student) -> None:
        fault = self._not_greedy(student)
        if fault and fault.finding.message != NOT_GREEDY:
            raise fault
        runs: dict[float, Run] = {}
        choices = Choices(lambda situation: self.runner.pasteable(student, runs[situation.epsilon]))

        def draw(turn: int) -> None:
            for kind, run in [
                ("", self.runner.quiet(student, 0.3, 540, LONG, turn)),
                ("", self.runner.quiet(student, 1.0, 300, SHORT, turn)),
                (", as it learns", self.runner.run(student, 120, SHORT, turn, plain=True)),
            ]:
                runs[epsilon := run.plan.epsilon] = run
                for step, (action, age) in enumerate(np.c_[run.actions, run.ages].tolist()):
                    when = LATER if age else FIRST
                    if epsilon == 1 and step > run.plan.num_steps / 3:  # where a decay shows
                        when = f"late in a run with `epsilon` 1{kind}"
                    choices.actions[Situation(PLAIN_VALUES, epsilon, when)].append(action)

        judge_sequentially(draw, choices.exploration_tests)
        calm = self.runner.quiet(student, 0.0, 300, SHORT)
        if (calm.actions != np.argmax(PLAIN_VALUES)).any():
            message = "With `epsilon` 0, it still explores now and then."
            raise self.runner.blame(student, calm, "wrong-exploration-rate", message, part="steps")
        if fault:
            raise fault

    def _not_greedy(self, student: Student) -> Mismatch | None:
        for run in self._moving(student, SCALES[0]):
            if not len(run.states):
                self.check_steps(student)
            if is_greedy(run, run.states) or run.record["overwritten"]:
                continue  # the second costs in `check_sync`
            with suppress(Mismatch):
                if is_greedy(run, self._reading(student).of(run).state):
                    continue  # that costs in `check_targets`
            code, message = why_not_greedy(run, self.sync)
            return self.runner.blame(student, run, code, message, part="steps")
        return None

    def check_updates(self, student: Student) -> None:
        for run in reversed(self._still(student)):
            blame = partial(self.runner.blame, student, run, part="updates")
            self.runner.require_learning(student, run, every_time=True)
            if any(update["stale"] for update in run.updates):
                message = "An update's gradient is added to that of the update before."
                raise blame("stale-gradients", message)
            due = list(range(run.plan.batch_size + self.spare, len(run.states) + 1))
            if run.times != due:
                code, message = _miscounted(run, due)
                shown = {"expected": f"steps {due[0]} to {due[-1]}" if due else "none"}
                raise blame(code, message, actual=run.times, **shown)
        if not self.clips:
            self._check_whole(student)

    def _check_whole(self, student: Student) -> None:
        """The same run with far larger gradients must give them in proportion."""
        usual, steep = (self.runner.run(student, 5, "9t", gain=gain) for gain in (1.0, 2.0**26))
        sizes = [np.abs(run.entries[3]).max(initial=0) for run in (usual, steep)]
        if sizes[1] < 0.1 * sizes[0]:
            hint = "The task asks for the loss's own gradient."
            raise self.runner.blame(
                student, steep, "wrong-clip", "A large gradient is clipped.", hint=hint
            )

    def check_targets(self, student: Student) -> None:
        reading = self._reading(student)
        raise_all(reading.faults)
        high = self.runner.run(student, 12, "3t", sync_every=1, scale=reading.scale, level=2000.0)
        if not high.fits(reading.of(high), tolerance=0.05):
            message, hint = "With large rewards, the targets are wrong.", "Are the rewards clipped?"
            raise self.runner.blame(student, high, "wrong-clip", message, hint=hint)

    def check_samples(self, student: Student) -> None:
        self._check_capacity(student)
        reading = self._reading(student)

        def sampled(run: Run) -> tuple[Run, Any]:
            self.runner.require_learning(student, run)
            if (steps := run.sampled(reading.of(run))) is None or reading.is_stuck:
                raise_all(
                    reading.faults or [Mismatch("wrong-value", "It learns from no real step.")]
                )
            return run, steps

        for run, _ in map(sampled, reversed(self._still(student, reading.scale))):
            # Among 20 right batches, one has no step twice but for a chance below 1e-11.
            most, size = np.bincount(run.entries[0]).max(), run.plan.batch_size
            if most > size or (most < size and len(run.learning_times) > 20):
                message = f"An update learns from up to {most} steps, where `batch_size` is {size}."
                hint = "How many steps do you draw for one update?"
                raise self.runner.blame(student, run, "biased-sample", message, hint=hint)
        singles = partial(self._singles, student, reading.scale)
        call = self.runner.pasteable(student, singles(), "updates")
        judge_samples(lambda turn: sampled(singles(turn)), call)

    def _check_capacity(self, student: Student) -> None:
        """Filling the buffer would take seconds, so this reads the numbers that make it."""
        if self.capacity is None:
            return
        run = self.runner.run(student, 2, "9t", asked=3 * self.capacity + 1000, buffer=self.buffer)
        made = run.record["buffers"]
        if any(made) and not any(self.capacity in numbers for numbers in made):
            raise Mismatch(
                "wrong-eviction",
                f"Its `{self.buffer}` has the wrong capacity.",
                hint="Which number does the task give for it?",
                expected=self.capacity,
                actual=next(filter(None, made))[0],
            )

    def check_sync(self, student: Student) -> None:
        reading = self._reading(student)
        if not reading.is_explained:
            raise_all(reading.faults)
        for run in self._moving(student, reading.scale):
            self.runner.require_learning(student, run)
            stored = reading.of(run)
            if fault := sync_fault(run, stored, self.sync):
                is_timing = "refreshed" in fault.finding.message
                part = "steps with a new target" if is_timing else "updates"
                fault.finding.call = self.runner.pasteable(student, run, part)
                raise fault

    def _reading(self, student: Student) -> Reading:
        def read() -> Reading:
            readings = []
            for scale in SCALES:
                readings.append(read_targets(student, self.runner, self._still(student, scale)))
                if readings[-1].is_explained or readings[-1].is_stuck:
                    return readings[-1]
            return readings[0]

        return student.once((self, "reading"), read)

    def _singles(self, student: Student, scale: float, turn: int = 0) -> Run:
        episodes = "2t 3c 1t 4b 2c 5t 1c"
        return self.runner.run(student, 60, episodes, scale=scale, sync_every=1, turn=turn)

    def _still(self, student: Student, scale: float = SCALES[0]) -> list[Run]:
        """The network never changes, so no fault of syncing shows in these."""
        how: dict[str, Any] = {"batch_size": 3, "gamma": 0.5, "epsilon": 0.9, "sync_every": 2}
        several = self.runner.run(student, 31, "4c 3t 2b 6c", scale=scale, **how)
        return [self._singles(student, scale), several]

    def _moving(self, student: Student, scale: float) -> list[Run]:
        how: dict[str, Any] = {"scale": scale, "moving": True, "epsilon": 0.0, "gamma": 0.75}
        episodes = "3c 2t 4c" if self.sync == "episodes" else "3t 6c 2t 10c 5c"
        return [
            self.runner.run(student, steps, episodes, batch_size=size, sync_every=every, **how)
            for steps, size, every in ((36, 2, 4), (35, 6, 3), (8, 2, 1))
        ]


def _miscounted(run: Run, due: list[int]) -> tuple[str, str]:
    """Return the code and the message for updates that do not come after the steps that are due."""
    missed, extra = sorted(set(due) - set(run.times)), sorted(set(run.times) - set(due))
    size, places = run.plan.batch_size, np.subtract(missed, 1)
    if len(missed) > 2 and run.over[places].all():
        return "final-update-lost", "It makes no update after an episode's last step."
    if len(missed) > size and (run.ages[places] < size).all():
        return "wrong-eviction", "It waits again in each episode. Is the buffer emptied?"
    if extra:
        message = f"It starts to learn before it holds `batch_size` steps, here {size}."
    elif not missed:
        message = "It makes more than one update after a step."
    elif missed == due[: len(missed)]:
        message = f"It starts to learn too late. `batch_size` is {size}."
    else:
        message = "It makes no update after some steps."
    return "wrong-step-count", f"{message} Below are the steps that an update followed."
