import inspect
from dataclasses import replace

import numpy as np
from checks_network import COURSE, chain, constants

from rlgrade.checks import RNG, Budget, Course, Learner, Mismatch, question
from rlgrade.checks.chance import RandomArgmax

test_argmax = RandomArgmax("argmax_random", lambda row: (RNG, row)).checks("argmax_random")

LAB = Course(8, 8, COURSE.gamma, COURSE.max_steps, COURSE.start, COURSE.target, 0.5, 3000)


def edits(trial):
    world = trial.world
    network = COURSE if world.states == COURSE.num_hosts else chain(world.states, monitored=0)
    roles = {"start": world.start, "target": world.goal, "max_steps": world.limit}
    return constants(replace(network, gamma=trial.gamma, **roles))


def learn(nb, seed, episodes, alpha, epsilon):
    Q, returns = nb.q_learning(seed, episodes, alpha, epsilon)
    return {"table": Q, "returns": returns}


def shares_its_table(nb, episodes):
    first, second = (nb.q_learning(seed, episodes, 0.5, 1.0)[0] for seed in (0, 1))
    return first[0] is second[0] or np.shares_memory(first, second)


def defaults(nb, name, first):
    parameters = list(inspect.signature(getattr(nb, name)).parameters.values())
    return [p.default for p in parameters[first : first + 3] if p.kind == p.POSITIONAL_OR_KEYWORD]


def check_defaults(student, name, first):
    """`first` is the position of `episodes`, which `alpha` and `epsilon` follow."""
    for given, wanted in zip(student.call(defaults, name, first), (3000, 0.5, 0.1), strict=False):
        if given is not None and not np.array_equal(given, wanted):
            message = "A default of `episodes`, `alpha` or `epsilon` differs from the task's."
            raise Mismatch("wrong-value", message, expected=wanted, actual=given)


class LabLearner(Learner):
    def check_updates(self, student):
        super().check_updates(student)
        # This call meets the notebook's own `step`, whose failure is no fault of the update.
        episodes = str(Budget("episodes", LAB.episodes).fit(student)(2))
        if student.try_each(shares_its_table, [episodes])[0] == [True]:
            message = "A later call changes the table that an earlier call returned."
            hint = "Does each call make a table of its own?"
            call = student.pasteable(shares_its_table, episodes)
            raise Mismatch("wrong-value", message, hint=hint, call=call, expected=False)

    def check_exploration(self, student):
        super().check_exploration(student)
        check_defaults(student, "q_learning", 1)

    def check_ties(self, student):
        super().check_ties(student)
        FIRST.check_ties(student)


BY_INDEX = "q_learning(seed, episodes, alpha, epsilon, tie='first')[0]"
FIRST = Learner(BY_INDEX, LAB, given=edits, step="step", ties="first")
LEARNER = LabLearner(learn, LAB, given=edits, step="step", returns="discounted")
test_q_learning = LEARNER.checks("q_learning", returns=1, exploration=1.5, ties=1.5)


def learn_from(nb, initial, seed, episodes, alpha, epsilon):
    Q, returns = nb.q_learning_with(nb.step, initial, seed, episodes, alpha, epsilon)
    return {"table": Q, "returns": returns}


VARIANT = Learner(learn_from, LAB, given=edits, step="step", returns="discounted")
IN_WORLD = "q_learning_with(step, 0.0, seed, episodes, alpha, epsilon, tie='first')[0]"
ELSEWHERE = Learner(IN_WORLD, LAB, given=edits, ties="first")
test_q_learning_with = VARIANT.checks("q_learning_with", learning=2, exploration=0, ties=0)


@question("q_learning_with")
def test_still_epsilon_greedy(student):
    """It is epsilon-greedy, with uniform ties by default."""
    VARIANT.check_exploration(student)
    VARIANT.check_ties(student)
    check_defaults(student, "q_learning_with", 3)


@question("q_learning_with", weight=2)
def test_new_arguments(student):
    """It acts in the `world` passed in, and can break ties by the first index."""
    ELSEWHERE.check_ties(student)
