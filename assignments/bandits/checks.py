from functools import cache

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks import (
    Cases,
    Code,
    Mismatch,
    Mistake,
    agrees,
    as_array,
    as_index,
    check_frequencies,
    holds,
    question,
    stand_in,
)
from rlgrade.checks.bandits import (
    Maximiser,
    Slip,
    follows_the_given_names,
    history,
    one_apart,
    thompson_law,
)
from rlgrade.checks.bandits_runs import BanditRun
from rlgrade.checks.choices import Choices, Situation
from rlgrade.checks.evidence import judge_sequentially
from rlgrade.checks.student import arguments
from rlreference.bandits import (
    ARMS,
    bandit_run,
    empirical_means,
    eps_rule,
    optimistic_rule,
    thompson,
    ucb,
    ucb_scores,
)
from rlreference.policies import softmax

# The course's first. A rule is always shown as many arms as there are, so `len(arms)` is right.
BANDITS = [ARMS, (1.0, 0.3, 0.0), (0.1, 0.7, 0.2, 0.5, 0.15, 0.6, 0.3, 0.05, 0.4, 0.7, 0.65, 0.75)]
KAPPAS = [0.5, 2.4, 0.15]
SIZES = [len(arms) for arms in BANDITS]
GIVEN = [{"arms": list(arms), "kappa": kappa} for arms, kappa in zip(BANDITS, KAPPAS, strict=True)]


def on_the_course(student, check):
    course = student.given(**GIVEN[0])
    course.once(check, lambda: check(course, 0))


@stand_in("bandit_run")
def correct_run(nb, rule, num_pulls, seed):
    return bandit_run(rule, num_pulls, seed, nb.arms)


@stand_in("eps_rule")
def correct_eps_rule(nb, schedule):
    return eps_rule(schedule)


@stand_in("softmax_policy")
def correct_softmax(nb, q, temperature):
    return softmax(q, temperature)


@stand_in("optimistic_rule")
def correct_optimism(nb, initial):
    return optimistic_rule(initial)


@stand_in("ucb")
def correct_ucb(nb, wins, count, t, rng):
    return ucb(wins, count, t, rng, nb.kappa)


@stand_in("thompson")
def correct_thompson(nb, wins, count, t, rng):
    return thompson(wins, count, t, rng)


def in_each_bandit(check):
    return lambda student, index: check(BanditRun(BANDITS[index]), student)


HISTORY = in_each_bandit(BanditRun.check_history)
REGRET = in_each_bandit(BanditRun.check_regret)
REWARDS = in_each_bandit(BanditRun.check_rewards)


@question("bandit_run")
def test_history(student):
    """The rule is asked once for each pull, and shown the right `t` and `count`."""
    on_the_course(student, HISTORY)


@question("bandit_run", weight=2)
def test_regret(student):
    """The result is the cumulative regret, measured in means."""
    on_the_course(student, REGRET)


@question("bandit_run", weight=1.5)
def test_rewards(student):
    """A pull wins with its arm's mean, and `wins` records it."""
    on_the_course(student, REWARDS)


@question("bandit_run", weight=0.5)
def test_luck(student):
    """Every pull and every seed has its own luck."""
    on_the_course(student, in_each_bandit(BanditRun.check_luck))


@question("bandit_run")
def test_run_on_other_arms(student):
    """It follows the given `arms`."""
    follows_the_given_names(student, GIVEN, [REGRET, HISTORY, REWARDS])


def eps_pulls(nb, schedule, draws, wins, count, t, rng):
    rule = nb.eps_rule(schedule)
    nb.eps_rule(lambda t: 0.5)  # must not disturb the first
    return [rule(wins.copy(), count.copy(), t, rng) for _ in range(draws)]


def one_pull(nb, maker, setting, wins, count, t, rng):
    return getattr(nb, maker)(setting)(wins, count, t, rng)


def after_a_pull(nb, maker, setting, wins, count, t, rng):
    one_pull(nb, maker, setting, wins, count, t, rng)
    return np.array([wins, count])


def check_unchanged(student, maker, setting):
    def judge(after, maker, setting, wins, count, *_):
        if not np.array_equal(after, [wins, count]):
            message = "The rule changed `wins` or `count`, which it should only read."
            before = np.array([wins, count])
            raise Mismatch("mutates-argument", message, expected=before, actual=after)

    shown = one_apart(SIZES[0], 1, (0, 0), (1, 3))
    holds(student, after_a_pull, Cases(examples=[(maker, setting, *shown)]), judge)


def ranked(size, pulls=20):
    """Equal counts and one best arm: nearly any idea of a mean ranks these arms alike."""
    return history(np.roll(np.arange(size) + 1, 2), [pulls] * size)


def pulls(student, schedule, draws, shown, turn=0):
    args = (Code(f"lambda t: {schedule}"), draws, *shown)
    ((pulled,),) = student.draws(eps_pulls, [(args, 1)], turn)
    try:
        return [as_index(arm, len(shown.wins), "The rule's result") for arm in pulled]
    except Mismatch as mismatch:
        mismatch.finding.call = eps_call(student, schedule, shown)
        raise


def eps_call(student, schedule, shown, draws=20):
    return student.pasteable(eps_pulls, arguments((Code(f"lambda t: {schedule}"), draws, *shown)))


def awkward_means(size):
    """Untried arms, and means that any other estimate would rank otherwise."""
    return [
        one_apart(size, 1, (1, 2), (0, 0)),
        one_apart(size, -1, (1, 200), (0, 0)),
        one_apart(size, 0, (0, 0), (1, 4)),
        one_apart(size, -1, (1, 1), (98, 100)),
        one_apart(size, 1, (2, 100), (0, 1)),
        one_apart(size, 0, (0, 1), (0, 0)),
        one_apart(size, 0, (0, 0), (0, 0)),
    ]


@cache
def greedy_choice(size):
    return Maximiser(
        one_pull,
        size,
        lambda wins, count, t: empirical_means(wins, count),
        [
            Slip("not-greedy", "Arms are ranked by their wins, not their means.", lambda w, *_: w),
            Slip("not-greedy", "The mean divides by a pull too many.", lambda w, n, t: w / (n + 1)),
            Slip(
                "not-greedy",
                "An untried arm is preferred, though its mean counts as 0.",
                lambda w, n, t: empirical_means(w, n) + 2 * (n == 0),
            ),
        ],
        ("not-greedy", "With epsilon 0, the arm does not have the best empirical mean."),
        awkward_means(size),
        ("eps_rule", Code("lambda t: 0.0")),
    )


def check_greedy(student, index):
    shown, draws = ranked(SIZES[index]), 100 if index else 1500
    if len(seen := set(pulls(student, 0.0, draws, shown))) > 1:
        message = "The rule explores although its schedule says 0."
        call = eps_call(student, 0.0, shown, draws)
        raise Mismatch("wrong-exploration-rate", message, call=call, actual=sorted(seen))
    greedy_choice(SIZES[index]).check(student)


def check_exploring(student, index):
    shown = ranked(SIZES[index])
    row = tuple(empirical_means(shown.wins, shown.count).tolist())
    choices = Choices(lambda situation: eps_call(student, situation.epsilon, shown))

    def draw(turn):
        for part, epsilon in enumerate([1.0] if index else [1.0, 0.4, 0.1]):
            pulled = pulls(student, epsilon, 600, shown, 3 * turn + part)
            choices.actions[Situation(row, epsilon)] += pulled

    judge_sequentially(draw, choices.exploration_tests)


@question("eps_rule", weight=2)
def test_greedy(student):
    """With epsilon 0, the arm has the best empirical mean."""
    course = student.given(**GIVEN[0])
    check_unchanged(course, "eps_rule", Code("lambda t: 0.0"))
    on_the_course(student, check_greedy)
    if len(set(pulls(course, 0.0, 30, one_apart(SIZES[0], 0, (0, 0), (0, 0))))) == 1:
        student.note("Among tied arms your rule always takes the same one; a random one is safer.")


@question("eps_rule", weight=2)
def test_exploring(student):
    """With probability epsilon, the arm is uniform over all arms."""
    on_the_course(student, check_exploring)


@question("eps_rule")
def test_schedule(student):
    """Epsilon is `schedule(t)`, at every pull."""
    course = student.given(**GIVEN[0])
    for shown in (ranked(SIZES[0]), ranked(SIZES[0], 500)):
        for now, otherwise in [(0.0, 1.0), (1.0, 0.0)]:
            schedule = f"{now} if t == {shown.t} else {otherwise}"
            pulled = pulls(course, schedule, 40, shown)
            if (len(set(pulled)) > 3) != bool(now):
                raise Mismatch(
                    "wrong-exploration-rate",
                    f"At t = {shown.t}, the rule does not use the epsilon `schedule({shown.t})`.",
                    call=eps_call(course, schedule, shown),
                    expected="any arms" if now else "always the same arm",
                    actual=pulled[:20],
                )


@question("eps_rule")
def test_eps_rule_on_other_arms(student):
    """It works for any number of arms."""
    follows_the_given_names(student, GIVEN, [check_greedy, check_exploring])


def softmax_cases(*examples):
    return [(np.array(q, dtype=float), temperature) for q, temperature in examples]


ORDINARY = Cases(
    st.tuples(
        st.lists(st.integers(-12, 12).map(lambda n: n / 4), min_size=1, max_size=12).map(np.array),
        st.sampled_from([1.0, 0.5, 0.1, 4.0, 100.0]),
    ),
    softmax_cases(
        ([0, 1], 0.5), ([0.2, 0.9, 0.55, 0.1], 0.3), ([-1, -3, -1], 2.0), ([0, 0], 1.0), ([2], 1.0)
    ),
    count=15,
)
# Exact in single precision, and finite after the division: either order of the steps is right.
EXTREME = Cases(
    examples=softmax_cases(
        ([1000, 1001], 1.0),
        ([-1000, -1001], 1.0),
        ([0.25, 0.75, 0.5], 2.0**-16),
        ([-4000, 0, 4000, 4000], 0.5),
        ([2**20, 2**21], 2.0**20),
        ([0, 1e6, 2e6], 1.0),
        ([-1e30, 1e30, 0], 0.25),
        ([-2e30, -1e30], 4.0),
    )
)


def check_softmax(student):
    mistakes = [
        Mistake("wrong-value", "The temperature multiplies.", lambda q, t: softmax(q, 1 / t)),
        Mistake("hard-coded", "The temperature is not used.", lambda q, t: softmax(q, 1.0)),
        Mistake("hard-coded", "The temperature is always 0.3.", lambda q, t: softmax(q, 0.3)),
        Mistake("wrong-value", "Lower values are preferred.", lambda q, t: softmax(-q, t)),
        Mistake(
            "wrong-value",
            "The probabilities do not add up to 1.",
            fits=lambda actual, *_: abs(np.sum(actual) - 1) > 1e-4,
        ),
    ]
    student.once("softmax", lambda: agrees(student, "softmax_policy", ORDINARY, softmax, mistakes))


@question("softmax_policy")
def test_softmax(student):
    """The probabilities are proportional to exp(q / temperature)."""
    check_softmax(student)


@question("softmax_policy")
def test_extreme_values(student):
    """They stay right for very large and very negative values."""

    def finite(actual, q, temperature):
        if not np.isfinite(as_array(actual, q.shape)).all():
            raise Mismatch("overflow", "The probabilities are not finite.", actual=actual)

    try:
        check_softmax(student)
    except Mismatch:
        return holds(student, "softmax_policy", EXTREME, finite)
    try:
        agrees(student, "softmax_policy", EXTREME, softmax, accuracy=1e-3)
    except Mismatch as mismatch:
        if (found := mismatch.finding).code in ("wrong-value", "exception"):
            named = Mismatch("overflow", f"It breaks down on extreme values. {found.message}")
            found.code, found.message = named.finding.code, named.finding.message
            found.hint = named.finding.hint
        raise


@cache
def optimist(size, initial):
    def pretending(paid, times):
        return lambda wins, count, t: empirical_means(wins + paid, count + times)

    def until_tried(wins, count, t):
        return np.where(count == 0, initial, empirical_means(wins, count))

    return Maximiser(
        one_pull,
        size,
        pretending(initial, 1),
        [
            Slip("hard-coded", "`initial` is not used.", pretending(1.0, 1)),
            Slip("wrong-value", "The optimism is gone after one pull.", until_tried),
            Slip("wrong-visit-count", "The imagined pull is not counted.", pretending(initial, 0)),
        ],
        ("not-greedy", "The arm does not have the best optimistic estimate."),
        [*awkward_means(size), one_apart(size, 1, (0, 0), (3, 4))],
        ("optimistic_rule", initial),
    )


def check_optimism(student, index):
    for initial in [2.0] if index else [3.0, 0.5]:
        optimist(SIZES[index], initial).check(student)


@question("optimistic_rule", weight=3)
def test_optimism(student):
    """The arm has the best mean, counting one imagined pull that paid `initial`."""
    check_unchanged(student.given(**GIVEN[0]), "optimistic_rule", 1.0)
    on_the_course(student, check_optimism)


@question("optimistic_rule")
def test_optimism_on_other_arms(student):
    """It works for any number of arms."""
    follows_the_given_names(student, GIVEN, [check_optimism])


@cache
def bounds(size, kappa):
    def right(wins, count, t):
        return ucb_scores(wins, count, t, kappa)

    def width(count, t):
        return ucb_scores(0, count, t, 1.0)

    def bonus(message, changed):
        def scores(wins, count, t):
            return wins / count + changed(count, t)

        return Slip("wrong-bonus", message, scores)

    def mean(message, changed):
        return Slip("wrong-value", message, lambda w, n, t: changed(w, n) + kappa * width(n, t))

    def scaled(message, factor):
        return bonus(message, lambda n, t: factor * width(n, t))

    slips = [
        scaled("There is no bonus.", 0),
        scaled("The bonus is subtracted.", -kappa),
        scaled("The bonus is twice too large, as if `kappa` were left out.", 1),
        scaled("The bonus is too large, as if `kappa` or a 2 stood under the root.", kappa**0.5),
        scaled("The logarithm has base 10.", kappa / np.sqrt(np.log(10))),
        scaled("The logarithm has base 2.", kappa / np.sqrt(np.log(2))),
        bonus("The logarithm is of t + 1.", lambda n, t: kappa * width(n, t + 1)),
        bonus("The logarithm is of t - 1.", lambda n, t: kappa * width(n, t - 1)),
        bonus("The bonus divides by count + 1.", lambda n, t: kappa * width(n + 1, t)),
        bonus("The root is missing.", lambda n, t: kappa * width(n, t) ** 2),
        bonus("The count is outside the root.", lambda n, t: kappa * width(n * n, t)),
        bonus("The logarithm is missing.", lambda n, t: kappa * np.sqrt(t / n)),
        mean("The bonus is added to the wins, not to their mean.", lambda w, n: w),
        mean("The mean divides by count + 1.", lambda w, n: w / (n + 1)),
        mean("The mean is divided by the count twice.", lambda w, n: w / n**2),
        Slip("not-greedy", "The lowest bound is taken.", lambda w, n, t: -right(w, n, t)),
    ]

    message = "The arm does not have the highest mean plus bonus."
    return Maximiser("ucb", size, right, slips, ("wrong-bonus", message))


def check_bounds(student, index):
    bounds(SIZES[index], KAPPAS[index]).check(student)


def check_untried(student, index):
    def judge(arm, wins, count, *_):
        if count[as_index(arm, len(count))]:
            untried = f"one of {np.flatnonzero(count == 0).tolist()}"
            message = "A tried arm is pulled while another has never been."
            raise Mismatch("untried-arm-skipped", message, expected=untried, actual=arm)

    size = SIZES[index]
    examples = [
        *(one_apart(size, at, (won, 1), (0, 0)) for at in (0, -1) for won in (1, 0)),
        *(one_apart(size, at, (0, 0), (1, 1)) for at in range(size)),
        one_apart(size, 0, (0, 0), (0, 0)),
        history([0, 1, *[5000] * (size - 2)], [0, 1, *[9000] * (size - 2)]),
    ]
    holds(student, "ucb", Cases(examples=examples), judge)


@question("ucb")
def test_untried(student):
    """An untried arm comes first."""
    on_the_course(student, check_untried)


@question("ucb", weight=2)
def test_bounds(student):
    """Afterwards, the arm has the highest mean plus bonus."""
    on_the_course(student, check_bounds)


@question("ucb")
def test_ucb_with_other_names(student):
    """It follows the given `kappa`, for any number of arms."""
    follows_the_given_names(student, GIVEN, [check_bounds, check_untried], "`kappa` or `arms`")


@cache
def posteriors(index):
    """Many doubtful arms against a sure one: a slight change in their tails moves its share far."""
    size = SIZES[index]
    shown = [
        one_apart(size, -1, (900, 1000), (0, 0)),
        one_apart(size, 0, (450, 1000), (0, 3)),
        one_apart(size, 1, (980, 1000), (1, 1)),
        one_apart(size, 2, (370, 1000), (30, 100)),
        one_apart(size, 0, (0, 0), (0, 0)),
    ]
    return [(each, thompson_law(each)) for each in shown[: 2 if index else None]]


def check_sampling(student):
    shown = history([1, 0, 2, 1, 2, 0, 3, 1, 2, 0], [2, 1, 4, 3, 5, 2, 4, 4, 3, 3])
    first = student.call("thompson", *shown)
    as_index(first, len(shown.wins))
    # The likeliest arm has a chance below 0.4.
    if student.draws("thompson", [(shown, 60)])[0].count(first) == 60:
        message = "Although every arm is in doubt, the same one is pulled every time."
        call = student.pasteable("thompson", arguments(shown), "[{} for _ in range(20)]")
        raise Mismatch("posterior-not-sampled", message, call=call, actual=first)


def check_posterior(student, index):
    message = "Arms are not pulled as often as they give the best draw from their posteriors."
    if not index:
        student.once("sampling", lambda: check_sampling(student))
    for shown, law in posteriors(index):
        check_frequencies(student, "thompson", shown, law, ("wrong-posterior", message), draws=300)


@question("thompson")
def test_sampling(student):
    """The choice comes from random draws."""
    course = student.given(**GIVEN[0])
    course.once("sampling", lambda: check_sampling(course))


@question("thompson", weight=2)
def test_posterior(student):
    """The draws are from Beta(1 + wins, 1 + losses), one for each arm."""
    on_the_course(student, check_posterior)


@question("thompson")
def test_thompson_on_other_arms(student):
    """It works for any number of arms."""
    follows_the_given_names(student, GIVEN, [check_posterior])
