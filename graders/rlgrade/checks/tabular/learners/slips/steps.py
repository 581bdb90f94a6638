"""Slips in how far an entry moves, and in which entry it is."""

from collections.abc import Callable

from rlgrade.checks.tabular.learners.replay import Step
from rlgrade.checks.tabular.learners.slips.slip import BOTH, Slip, slip
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Move, Run, formula

UNTOUCHED = slip(
    "wrong-value",
    "It never changes the table that it is given, though it should do so in place.",
    costs=BOTH,
    last=lambda s, old, new: old,
)
BLANK = UNTOUCHED._replace(message="No reward ever reaches the table.", other_algorithm=True)


def step_sizes(task: Task) -> list[Slip]:
    def by(message: str, count: Callable[[Step], float], code: str = "wrong-visit-count") -> Slip:
        return slip(code, message, rate=lambda s: s.trial.step_size(count(s)))

    def common(known: Slip) -> Slip:
        return known._replace(is_common=True)

    def fixed(size: float | str, code: str = "wrong-step-size") -> Slip:
        message = f"The step size is {size}, whatever `alpha` is."
        return slip(code, message, rate=lambda s: formula(size)(s.count))

    def floored(least: float) -> Slip:
        message = f"The step size never falls below {least}, whatever `alpha` gives."
        return slip(code, message, rate=lambda s: max(s.trial.step_size(s.count), least))

    def earlier(s: Step, same_episode: bool) -> int:
        start = s.index - s.move.time if same_episode else 0
        return sum(move[:2] == s.move[:2] for move in s.run.moves[start : s.index + 1])

    def blended(message: str, blend: Callable[[float, float, float], float]) -> Slip:
        return slip(code, f"The update {message}.", blend=blend)

    code = "wrong-step-size"
    other = "The step size follows {}, not the visits to this state and action."
    return [
        common(fixed(task.course.alpha, "hard-coded")),
        common(by("The step size uses the count from before this visit.", lambda s: s.count - 1)),
        by("The step size uses a count that is one too high.", lambda s: s.count + 1),
        common(by("The counts start again in every episode.", lambda s: earlier(s, True))),
        by("The counts start from 0, not from what `visits` held.", lambda s: earlier(s, False)),
        by("The counts never go up.", lambda s: s.count - earlier(s, False)),
        by("Each visit is counted twice.", lambda s: s.count + earlier(s, False)),
        by(other.format("the state's visits"), lambda s: sum(s.visits[s.move.state])),
        by(other.format("all visits"), lambda s: sum(map(sum, s.visits))),
        by(other.format("the steps so far"), lambda s: s.index + 1),
        by(other.format("the steps so far"), lambda s: s.index),
        by(other.format("the time"), lambda s: s.move.time + 1),
        by(other.format("the time"), lambda s: s.move.time),
        by(other.format("the episode"), lambda s: s.move.episode + 1, code),
        by(other.format("the episode"), lambda s: s.move.episode, code),
        by("The step size never changes.", lambda s: 1, code),
        by("The step size never changes.", lambda s: 0, code),
        slip(
            code,
            "The step size weighs the old value, where it should weigh the target.",
            rate=lambda s: 1 - s.trial.step_size(s.count),
        ),
        slip(code, "The step size is squared.", rate=lambda s: s.trial.step_size(s.count) ** 2),
        *(floored(least) for least in (0.01, 0.05, 0.1)),
        slip(code, "Epsilon stands where the step size should.", rate=lambda s: s.trial.epsilon),
        *(fixed(size) for size in (1.0, 0.1, 0.5, 0.9, 0.01, 0.05, 0.2)),
        *(fixed(size) for size in ("1 / n", "1 / (1 + n)")),
        common(blended("takes nothing of the old value away", lambda old, to, a: old + a * to)),
        slip(
            code,
            "The old value is taken away twice: by the weight 1 - alpha, and again in the error.",
            common=True,
            blend=lambda old, to, a: (1 - a) * old + a * (to - old),
        ),
        blended("adds the new value to the old", lambda old, to, a: old + (1 - a) * old + a * to),
        blended("keeps only the step, without the old value", lambda old, to, a: a * (to - old)),
        blended("keeps only a share of the target", lambda old, to, a: a * to),
        blended("moves away from the target", lambda old, to, a: old - a * (to - old)),
    ]


def bookkeeping(task: Task) -> list[Slip]:
    def starting(code: str, where: str, state: Callable[[Move, Run], int]) -> Slip:
        message = f"Each episode is taken to start {where}, whatever `reset` returns."
        return slip(code, message, state=lambda m, run: m.state if m.time else state(m, run))

    def last_reached(move: Move, run: Run) -> int:
        return run.episodes[move.episode - 1][-1].next_state if move.episode else move.state

    stuck, wrong, typed = "state-not-advanced", "wrong-value", task.course.start
    reached = "The update goes to the state that was reached, not to the one that was left."
    zeros = wrong, "The table is cleared, not continued."
    if "Q" not in task.varies:
        zeros = "hard-coded", "The table starts at 0, whatever its entries should start at."
    return [
        slip(
            stuck,
            "Every update goes to the episode's first state.",
            common=True,
            state=lambda move, run: run.episodes[move.episode][0].state,
        ),
        starting("hard-coded", f"in state {typed}", lambda _, run: min(typed, len(run.table) - 1)),
        starting(stuck, "where the first did", lambda _, run: run.moves[0].state),
        starting(stuck, "where the last one ended", last_reached),
        slip(wrong, reached, state=lambda move, run: move.next_state),
        slip(wrong, reached, state=lambda move, run: move.next_state, counts_there=False),
        slip(*zeros, start=lambda value: 0.0),
        UNTOUCHED,
        slip(wrong, "The table starts at 1, not at 0.", start=lambda value: value or 1.0),
        slip(
            wrong,
            "Its table can hold only whole numbers, so each update loses its fraction.",
            common=True,
            stored=int,
        ),
        slip(
            wrong,
            "Only the last step of each episode makes an update.",
            last=lambda s, old, new: new if s.next_action is None else old,
        ),
    ]
