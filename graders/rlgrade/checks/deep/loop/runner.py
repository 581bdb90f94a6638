"""Send a training loop along itineraries, each at most once for a question."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rlgrade.checks.budgets import Budget
from rlgrade.checks.deep.loop.replay import Run
from rlgrade.checks.deep.observations import first_alike
from rlgrade.checks.mismatch import Mismatch, interference
from rlgrade.checks.student import Callee, Student, as_function
from rlgrade.runtime.probes.deep.itinerary import Itinerary

SETUP = "from rlgrade.runtime.probes.deep.training import Itinerary, record"
STOPS_EARLY = "It takes fewer than `num_steps` steps.", "What exactly ends your loop?"
MOST_UPDATES = 1600  # in one run, which must stay far below a call's time limit


@dataclass(frozen=True, eq=False)
class Runner:
    callee: Callee
    budget: Budget
    gym: bool
    time_limit: str
    double: bool

    def run(
        self,
        student: Student,
        steps: int,
        episodes: str,
        turn: int = 0,
        buffer: str = "",
        **how: Any,
    ) -> Run:
        """Code that needs a larger `num_steps` is given one, and stopped early."""
        plan = self._plan(student, steps, episodes, turn, **how)

        def attempt(fit: Callable[[int], int]) -> Run:
            asked = fit(plan.asked or steps)
            fitted = replace(plan, asked=0 if asked == steps else asked)
            return self.recorded(student, fitted, buffer=buffer)

        return student.once((self, plan), lambda: self.budget.run(student, attempt))

    def quiet(
        self, student: Student, epsilon: float, length: int, episodes: str, turn: int = 0
    ) -> Run:
        """A long run is cheap if its batch is so large that only the last step learns."""
        plan = self._plan(student, length, episodes, turn, epsilon=epsilon, plain=True)

        def attempt(fit: Callable[[int], int]) -> Run:
            steps = fit(length)
            try:
                return self.recorded(student, replace(plan, num_steps=steps, batch_size=steps - 1))
            except Mismatch as failure:
                if failure.finding.code != "exception" or steps > MOST_UPDATES:
                    raise
            # It may print its latest loss now and then, which is no mistake.
            return self.recorded(student, replace(plan, num_steps=steps, batch_size=2))

        return student.once((self, plan), lambda: self.budget.run(student, attempt))

    def recorded(self, student: Student, plan: Itinerary, **options: object) -> Run:
        function, setup = as_function(self.callee, SETUP)
        chosen = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        call = f"record({function}, {plan}{chosen})"
        records, failure = student.try_evaluate([call], setup, label=call)
        if failure:
            raise first_alike(student, failure)
        try:
            return Run(plan, records[0])
        except (TypeError, ValueError, LookupError):
            raise interference() from None

    def require_learning(self, student: Student, run: Run, *, every_time: bool = False) -> None:
        idle = len(run.updates) - len(run.learning_times)
        if len(run.states) < min(run.plan.batch_size + 2, run.plan.num_steps):
            code, message, hint = "stops-early", *STOPS_EARLY
        elif not run.updates:
            code = "no-gradient" if run.record["reached"] else "wrong-step-count"
            message = "It never calls `optimizer.step()`, though it has `batch_size` steps."
            hint = "When should learning start, and which optimiser should move `online`?"
        elif not (idle if every_time else idle == len(run.updates)):
            return
        elif run.record["reached"]:
            code, message = "no-gradient", "At `optimizer.step()`, `online` holds no gradient."
            hint = "In which order do you clear the gradient, compute it, and step?"
        else:
            code, message = "no-gradient", "No gradient ever reaches `online`."
            hint = "Is `backward` called? Which network does the loss take for the one that learns?"
        raise self.blame(student, run, code, message, part="updates", hint=hint)

    def blame(
        self, student: Student, run: Run, code: str, message: str, part: str = "", **shown: Any
    ) -> Mismatch:
        return Mismatch(code, message, call=self.pasteable(student, run, part), **shown)

    def pasteable(self, student: Student, run: Run, part: str = "") -> str:
        function, setup = as_function(self.callee, SETUP)
        return student.snippet(f"record({function}, {run.plan}){f'[{part!r}]' * bool(part)}", setup)

    def _plan(
        self, student: Student, steps: int, episodes: str, turn: int, **how: Any
    ) -> Itinerary:
        if self.time_limit == "none":
            episodes = episodes.replace("c", "t").replace("b", "t")
        seed = student.seed(f"itinerary {steps} {turn}") % 10_000
        return Itinerary(seed, steps, episodes, gym=self.gym, **how)
