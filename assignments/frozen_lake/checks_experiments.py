from functools import cache
from itertools import cycle

import gymnasium as gym
import numpy as np

from checks import GAMMA, LAKE, TABLES, solved
from rlgrade.checks import (
    Cases,
    Course,
    Learner,
    Mismatch,
    Mistake,
    Target,
    agrees,
    as_array,
    close,
    question,
    stand_in,
)
from rlgrade.checks.choices import Choices, Situation
from rlgrade.checks.evidence import judge_sequentially
from rlgrade.checks.reported import (
    check_computed,
    check_follows,
    check_settings,
    check_share,
    check_trained,
    settings_behind,
)
from rlgrade.inside.calls import noted
from rlreference.episodes import collect
from rlreference.mdp import MDP
from rlreference.planning import action_values, evaluate_within
from rlreference.policies import greedy_policy
from rlreference.schedules import default_step_size, linear_schedule
from rlreference.td import q_learning

CALM = Target.from_env(gym.make("FrozenLake-v1", is_slippery=False), GAMMA)
SCHEDULES = {name: lambda _, rate=float(name): rate for name in ("0", "0.1", "0.5", "1")}
SCHEDULES["annealed"] = linear_schedule(1.0, 0.05, 500)


@stand_in("success_rate")
def correct_rate(nb, Q, env, epsilon, num_episodes, seed):
    episodes = collect(seed, env, greedy_policy(Q, epsilon), num_episodes)
    return float(np.mean([episode[-1][2] > 0 for episode in episodes]))


@stand_in("scheduled_q_learning")
def correct_scheduled(nb, seed, Q, visits, env, num_episodes, epsilon, alpha=default_step_size):
    settings = {"gamma": nb.gamma, "alpha": alpha, "epsilon": epsilon}
    return q_learning(seed, Q, visits, env, num_episodes, **settings)


def chance_of_success(Q, epsilon):
    return float(evaluate_within(LAKE.mdp, greedy_policy(Q, epsilon), 100)[0])


def evaluate(nb, row, epsilon, episodes, seed):
    """Call `success_rate` on a small lake, with `row` as every state's values, and watch it."""
    played, seeds = [], []

    class Watched(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            played.append([])
            return self.env.reset(seed=seed, options=options)

        def step(self, action):
            if played[-1] and any(played[-1][-1][2:]):
                raise StopAsyncIteration
            result = self.env.step(action)
            played[-1].append((int(action), *map(int, result[1:4])))
            return result

    env = Watched(gym.make("FrozenLake-v1", desc=["SFF", "FGH"], max_episode_steps=5))
    Q = np.tile(row, (6, 1))
    try:
        share = nb.success_rate(Q, env, epsilon, episodes, seed)
    except StopAsyncIteration:
        share = "played on"
    changed = bool(np.any(row != Q))
    return {
        "share": share,
        "played": list(filter(None, played)),
        "seeds": seeds,
        "changed": changed,
    }


def evaluated(student, row, epsilon, episodes, turn=0):
    run = student.call(evaluate, list(row), epsilon, episodes, student.seed(f"lake {turn}"))
    call = student.attempt.last_call()
    if isinstance(run["share"], str) and run["share"] == "played on":
        code = "wrong-value" if run["played"][-1][-1][2] else "ignores-truncation"
        raise Mismatch(code, "It stepped on after an episode was over.", call=call)
    if not run["played"]:
        raise Mismatch("hard-coded", "It never took a step in the `env` passed in.", call=call)
    return run, call


@question("success_rate")
def test_share_of_successes(student):
    """It plays whole episodes, changes no value, and returns the share that reach the goal."""
    for row, epsilon, episodes in [
        ((0.0, 0.5, 1.0, 0.0), 0.0, 37),
        ((0.0, 1.0, 0.5, 0.0), 0.5, 61),
    ]:
        run, call = evaluated(student, row, epsilon, episodes)
        played, seeds = run["played"], [seed for seed in run["seeds"] if seed is not None]
        if run["changed"]:
            raise Mismatch("mutates-argument", "It changed the table.", call=call)
        if len(played) != episodes or not all(any(moves[-1][2:]) for moves in played):
            message = f"It should play {episodes} episodes, each until a flag is set."
            raise Mismatch("wrong-value", message, call=call)
        if len(seeds) > 2 and len(set(seeds)) == 1:
            message = "Every episode starts from the same seed, and so has the same luck."
            raise Mismatch("wrong-value", message, call=call)
        share = np.mean([moves[-1][1] for moves in played])
        if not close(as_array(run["share"], ()), share):
            message = "This is not the share of its own episodes that reached the goal."
            raise Mismatch("wrong-value", message, call=call, expected=share, actual=run["share"])


@question("success_rate")
def test_frozen_policy(student):
    """It acts as `epsilon_greedy` does."""
    calls = {}
    choices = Choices(calls.__getitem__)
    plan = [((0.0, -1.0, 0.5, 0.25), 0.0, 8), ((0.5, 0.0, 0.0, 0.5), 0.0, 40)]
    plan += [((0.0, 0.25, 0.0, 1.0), 0.5, 90)]

    def draw(turn):
        for row, epsilon, episodes in plan:
            situation = Situation(row, epsilon, "while evaluating")
            run, calls[situation] = evaluated(student, row, epsilon, episodes, turn)
            if len(set(run["seeds"])) < 3 and None not in run["seeds"]:
                continue  # repeated luck has cost its marks, and these draws are not independent
            choices.actions[situation] += [move[0] for moves in run["played"] for move in moves]

    judge_sequentially(draw, lambda: choices.tie_tests() + choices.exploration_tests())
    choices.require_greedy()


def rate_spy(nb, Q, env, epsilon, num_episodes, seed):
    return noted(nb, epsilon=epsilon, episodes=num_episodes, table=np.array(Q))


def check_tax(student, name, epsilon):
    check_computed(student, name)
    hint = "Check the table, the lake and epsilon."
    check_share(name, student.value(name), 1000, chance_of_success(LAKE.optimal, epsilon), hint)
    found = settings_behind(student, name, lambda tag: tag, success_rate=rate_spy)
    check_settings(name, found, [{"epsilon": epsilon, "episodes": 1000}])
    if found and not close(found[0]["table"], LAKE.optimal, 0.005):
        raise Mismatch("wrong-value", f"`{name}` was measured with a table other than Q*.")


@question("exploration_tax")
def test_greedy_success(student):
    """`greedy_success` is the optimal policy's success rate."""
    check_tax(student, "greedy_success", 0.0)


@question("exploration_tax")
def test_exploring_success(student):
    """`exploring_success` is its rate with epsilon 0.05."""
    check_tax(student, "exploring_success", 0.05)


def spy(nb, seed, Q, visits, env, num_episodes, alpha=default_step_size):
    epsilon = linear_schedule(1.0, 0.05, num_episodes // 2)
    return scheduled_spy(nb, seed, Q, visits, env, num_episodes, epsilon, alpha)


def described(episodes, alpha, epsilon, Q=0, visits=0):
    return {
        "number of episodes": episodes,
        "step size at visits 1 and 20": [alpha(1), alpha(20)],
        "epsilon in episodes 0, 250 and 999": [epsilon(0), epsilon(250), epsilon(999)],
        "table, at the start,": "used" if np.any(Q) else "zeros",
        "visit count, at the start,": "used" if np.any(visits) else "zeros",
    }


def scheduled_spy(nb, seed, Q, visits, env, num_episodes, epsilon, alpha=default_step_size):
    Q[0][0] = visits[0][0] = noted(nb, **described(num_episodes, alpha, epsilon, Q, visits))
    yield from [0.0] * num_episodes


def check_trained_with(student, name, tables, episodes, alpha, schedules):
    """`tables(value)` lists the tables in the variable, one for each schedule."""

    def tags(value):
        return [LAKE.tables(table)[0, 0, 0] for table in tables(value)]

    check_trained(student, name, "q_learning", "scheduled_q_learning")
    found = settings_behind(student, name, tags, q_learning=spy, scheduled_q_learning=scheduled_spy)
    check_settings(name, found, [described(episodes, alpha, epsilon) for epsilon in schedules])


def check_single_run(student, name, alpha):
    annealed = [linear_schedule(1.0, 0.05, 1000)]
    check_trained_with(student, name, lambda table: [table], 2000, alpha, annealed)


@question("calm_table")
def test_calm_table(student):
    """The table was learned on the calm lake, with step size 0.9, and reaches the goal."""
    tables = CALM.tables(student.value("Q_calm"))
    check_single_run(student, "Q_calm", lambda n: 0.9)
    as_array(student.value("returns_calm"), (2000,), "`returns_calm`")
    # Without noise, values that start at zero rise towards Q* and never pass it.
    if np.any(tables > CALM.optimal + 1e-4):
        message = "A value lies above Q* of the calm lake, which learning there cannot give."
        raise Mismatch("far-from-optimal", message)
    # In benchmarks/lab_bands.py every run finds a shortest route. This allows twice its length.
    CALM.check_policy(tables, loss=0.25)


def uneven(episode):
    return (0.8, 0.0, 0.3)[episode % 3]


def train(nb, seed, Q, visits, env, episodes, alpha):
    run = nb.scheduled_q_learning(seed, Q, visits, env, episodes, uneven, alpha)
    generator = hasattr(run, "__next__")
    return {"returns": list(run), "table": Q, "visits": visits, "generator": generator}


def train_by_default(nb, seed, Q, visits, env, episodes):
    list(nb.scheduled_q_learning(seed, Q, visits, env, episodes, uneven))
    return Q


LEARNER, BY_DEFAULT = (
    Learner(
        function,
        Course(16, 4, GAMMA, alpha="1 / (1 + 0.1 * n)"),
        given=lambda trial: {"gamma": trial.gamma},
        epsilon=lambda episode, _: uneven(episode),
    )
    for function in (train, train_by_default)
)


@question("scheduled_q_learning")
def test_still_q_learning(student):
    """It updates, counts, stops and yields as `q_learning` should."""
    LEARNER.check_episodes(student)
    LEARNER.check_updates(student)
    LEARNER.check_endings(student)
    LEARNER.check_visits(student)
    LEARNER.check_returns(student)
    BY_DEFAULT.check_updates(student)


@question("scheduled_q_learning")
def test_any_schedule(student):
    """It is epsilon-greedy, and epsilon follows the schedule passed in."""
    LEARNER.check_exploration(student)
    LEARNER.check_ties(student)


def by_schedule(value, name):
    if not isinstance(value, dict) or set(value) != set(SCHEDULES):
        message = f"`{name}` should be a dictionary with the same keys as `SCHEDULES`."
        raise Mismatch("wrong-shape", message, actual=value)
    return [value[key] for key in SCHEDULES]


def studied(student, name, shape=None):
    values = by_schedule(student.value(name), name)
    return values if shape is None else [as_array(v, shape, f"Each of `{name}`") for v in values]


@question("schedule_study", weight=2)
def test_five_runs(student):
    """Each schedule trained a table of its own, for 1,000 episodes on the slippery lake."""
    tables = studied(student, "study_tables", (16, 4))
    curves = studied(student, "study_returns", (1000,))
    check_trained_with(
        student,
        "study_tables",
        lambda value: by_schedule(value, "study_tables"),
        1000,
        default_step_size,
        SCHEDULES.values(),
    )
    for Q, curve in zip(tables, curves, strict=True):
        if not np.isin(curve, (0, 1)).all() or Q.any() != curve.any():
            raise Mismatch("wrong-value", "`study_returns` does not fit `study_tables`.")
    random_walk = curves[list(SCHEDULES).index("1")].mean()
    chance = chance_of_success(LAKE.optimal, 1.0)
    check_share("np.mean(study_returns['1'])", random_walk, 1000, chance, "Check the schedule.")
    if np.any(tables) and len(np.unique(tables, axis=0)) == 1:
        raise Mismatch("wrong-value", "The tables in `study_tables` are all the same.")


@question("schedule_study")
def test_first_success(student):
    """`first_success` is the index of each run's first success."""
    curves = studied(student, "study_returns", (None,))
    expected = [int(np.argmax(curve > 0)) if curve.any() else None for curve in curves]
    reported = studied(student, "first_success")
    if not all(a is b or close(a, b) for a, b in zip(reported, expected, strict=True)):
        message = "`first_success` is not what the task defines, for your own `study_returns`."
        raise Mismatch("wrong-value", message, expected=expected, actual=reported)


@question("schedule_study")
def test_final_success(student):
    """`final_success` is the success rate of each table's greedy policy."""
    check_computed(student, "final_success")
    tables, rates = studied(student, "study_tables", (16, 4)), studied(student, "final_success")
    for key, Q, rate in zip(SCHEDULES, tables, rates, strict=True):
        hint = "Play that table afresh, without exploring."
        check_share(f"final_success[{key!r}]", rate, 200, chance_of_success(Q, 0.0), hint)


def errors_by_sweep(P, gamma, Q_star, num_sweeps, gap=lambda Q, optimal: Q.max(1) - optimal.max(1)):
    mdp, tables = MDP.from_table(P), [np.zeros_like(Q_star)]
    for _ in range(num_sweeps):
        tables.append(action_values(mdp, tables[-1].max(axis=1), gamma))
    return [np.abs(gap(Q, Q_star)).max() for Q in tables[1:]]


@cache
def sweep_cases():
    lake = {s: dict(enumerate(row)) for s, row in enumerate(LAKE.mdp.outcomes)}
    # In the first, value flows from state 0 to state 1, which a sweep in place would see too soon.
    onward = {0: {0: [(1.0, 0, 1.0, False)]}, 1: {0: [(1.0, 0, 0.0, False)]}}
    problems = [(onward, 0.5), *TABLES.examples, (lake, 0.9)]
    sweeps = zip(problems, cycle([3, 1, 4]))
    return Cases(examples=[(P, gamma, solved(P, gamma), n) for (P, gamma), n in sweeps])


@question("planning_errors")
def test_planning_errors(student):
    """Each number is the value error after one more sweep."""

    def early(P, gamma, Q_star, sweeps):
        return [np.abs(Q_star.max(axis=1)).max(), *errors_by_sweep(P, gamma, Q_star, sweeps - 1)]

    mistakes = [
        Mistake("wrong-value", "The error is taken before each sweep.", early),
        Mistake(
            "wrong-value",
            "The error is taken over all actions, not between the states' best values.",
            lambda *args: errors_by_sweep(*args, gap=np.subtract),
        ),
    ]
    agrees(student, "planning_errors", sweep_cases(), errors_by_sweep, mistakes)


@question("learning_errors")
def test_traced_run(student):
    """`Q_traced` was learned in 2,000 episodes on the slippery lake."""
    Q = as_array(student.value("Q_traced"), (16, 4), "`Q_traced`")
    LAKE.check_sampled(Q, noise=0.006)
    check_single_run(student, "Q_traced", default_step_size)
    if not Q.any():  # 2,000 random walks all fail with chance 1e-12
        raise Mismatch("not-learned", "`Q_traced` is still all zeros.")
    # Beyond what benchmarks/lab_bands.py finds for one correct run in ten million.
    LAKE.check_values(Q, within=0.3)


@question("learning_errors")
def test_step_counts(student):
    """`step_counts` holds the steps taken so far, after each episode."""
    counts = as_array(student.value("step_counts"), (None,), "`step_counts`")
    visits = as_array(student.value("visits_traced"), (16, 4), "`visits_traced`")
    lengths = np.diff(counts, prepend=0)
    if not (len(counts) and np.all((lengths >= 2) & (lengths <= 100)) and lengths.std() > 1):
        message = "`step_counts` should rise by each episode's length, which is from 2 to 100."
        raise Mismatch("wrong-value", message, call="step_counts[:10]", actual=counts[:10])
    as_array(counts, (2000,), "`step_counts`")
    check_follows("step_counts[-1]", counts[-1], visits.sum(), "visits_traced")


@question("learning_errors")
def test_value_errors(student):
    """`value_errors` holds the value error after each episode."""
    errors = as_array(student.value("value_errors"), (2000,), "`value_errors`")
    Q = as_array(student.value("Q_traced"), (16, 4), "`Q_traced`")
    V = np.sort(LAKE.optimal.max(axis=1))
    last = np.abs(Q.max(axis=1) - LAKE.optimal.max(axis=1)).max()
    check_follows("value_errors[-1]", errors[-1], last, "Q_traced")
    # One episode can give a value only to the state beside the goal.
    if not any(close(errors[0], value, 1e-3) for value in V[-2:]):
        message = "`value_errors[0]` is not the error of a table after one episode."
        raise Mismatch("wrong-value", message, expected=V[-1], actual=errors[0])
