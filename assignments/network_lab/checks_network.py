"""The lab's network, its variants, and the functions that must follow its given names."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import strategies as st

from rlgrade.checks import (
    Cases,
    Mismatch,
    Mistake,
    agrees,
    as_array,
    close,
    holds,
    question,
    remembered,
    stand_in,
    whatever_the_constants,
)
from rlgrade.checks.tabular import ValueIteration
from rlreference.episodes import moving_average
from rlreference.network import Network, summarise_runs


def chain(hosts, **rest):
    """A line of hosts. Every other edge is listed backwards."""
    edges = tuple((h, h + 1)[:: (-1) ** h] for h in range(hosts - 1))
    usual = {"p_success": (0.75,) * hosts, "target": hosts - 1, "monitored": 1, "p_detect": 0.25}
    return Network(tuple(f"host {h}" for h in range(hosts)), edges, **(usual | rest))


COURSE = Network()
OTHER_ODDS = replace(COURSE, p_success=(0.5, 0.9, 0.4, 1.0, 0.75, 0.6, 0.85, 0.95), p_detect=0.25)
OTHER_ROLES = replace(COURSE, start=6, target=2, monitored=3)
OTHER_GRAPH = chain(11, start=1, monitored=9, gamma=0.8)
SLOW = chain(3, p_success=(1.0, 0.03, 0.03), gamma=0.99, p_detect=0.1)
CORNERED = chain(3, gamma=0.6, p_detect=0.75)  # at the start, staying is better than any move


def constants(network):
    return {
        "NAMES": list(network.names),
        "EDGES": list(network.edges),
        "P_SUCCESS": list(network.p_success),
        "N": network.num_hosts,
        "START": network.start,
        "TARGET": network.target,
        "MONITORED": network.monitored,
        "P_DETECT": network.p_detect,
        "GAMMA": network.gamma,
        "MAX_STEPS": network.max_steps,
    }


def neighbours(nb):
    return repr(getattr(nb, "ADJ", None))


def in_each(student, networks, check):
    """Run `check(edited student, network)` for each network, of which the course's is the first."""

    def check_one(edited, index):
        try:
            check(edited, networks[index])
        except Mismatch:
            # A notebook whose given ADJ is not built from EDGES cannot follow other edges.
            usual = student.given(**constants(COURSE))
            is_typed = networks[index].edges != COURSE.edges and (
                edited.call(neighbours) == usual.call(neighbours) != "None"
            )
            if not is_typed:
                raise

    whatever_the_constants(student, [constants(network) for network in networks], check_one)


def network_of(nb):
    chances = tuple(nb.P_SUCCESS[host] for host in range(nb.N))
    roles = nb.START, nb.TARGET, nb.MONITORED
    return Network((), nb.EDGES, chances, *roles, nb.P_DETECT, nb.GAMMA, nb.MAX_STEPS)


# The master's own read ADJ, which a notebook may lack, or hold in another form.
@stand_in("transition_model")
def correct_model(nb, s, a):
    return network_of(nb).outcomes(s, a)


@stand_in("greedy_path")
def correct_path(nb, Q):
    return network_of(nb).greedy_path(Q)


def distribution(outcomes):
    rows = as_array(outcomes, (None, 4), "The list of (probability, s_next, reward, done)")
    merged = Counter()
    for probability, s_next, reward, done in rows.tolist():
        merged[s_next, round(reward, 5), done] += probability if probability > -1e-6 else np.nan
    return merged


def same_distribution(actual, expected):
    if repr(actual) == repr(expected):  # as for most pairs, and far quicker
        return True
    theirs, ours = distribution(actual), distribution(expected)
    return all(abs(theirs[key] - ours[key]) < 1e-6 for key in {*theirs, *ours})


@cache
def moves(network, special):
    """Return the pairs that may end an episode, or the others, or for None all."""

    def is_special(s, a):
        enters = a in (network.target, network.monitored) and network.adjacent(s, a)
        return s == network.target or enters

    pairs = np.ndindex(network.num_hosts, network.num_hosts)
    return Cases(examples=[pair for pair in pairs if special in (None, is_special(*pair))])


def check_model(student, network, special=None):
    def total(actual, s, a):
        return abs(distribution(actual).total() - 1) > 1e-6

    def succeeding(chance):
        return replace(network, p_success=(chance,) * network.num_hosts).outcomes

    def by_source(s, a):
        return succeeding(network.p_success[s])(s, a)

    def never_done(s, a):
        return [(p, h, r, done and r >= 0) for p, h, r, done in network.outcomes(s, a)]

    detected = replace(network, p_detect=1.0).outcomes
    mistakes = [
        Mistake("ignores-probabilities", "Every move succeeds.", succeeding(1.0)),
        Mistake("ignores-probabilities", "Detection is certain.", detected),
        Mistake(
            "wrong-value",
            "It takes the chance of success from the host that is left, not the one that is "
            "attacked.",
            by_source,
        ),
        Mistake(
            "missing-terminal-mask",
            "In your model, being caught does not end the episode.",
            never_done,
        ),
        Mistake("wrong-value", "The probabilities do not add up to 1.", fits=total),
    ]
    pairs = moves(network, special)
    agrees(student, "transition_model", pairs, network.outcomes, mistakes, same=same_distribution)


@question("transition_model")
def test_ordinary_moves(student):
    """Ordinary moves succeed or stay, with the right chances."""
    in_each(student, [COURSE], partial(check_model, special=False))


@question("transition_model")
def test_endings(student):
    """The monitored host and the target pay and end as they should."""
    in_each(student, [COURSE], partial(check_model, special=True))


@question("transition_model")
def test_model_follows_the_given_names(student):
    """The model follows the given names."""
    in_each(student, [COURSE, OTHER_ODDS, OTHER_ROLES, OTHER_GRAPH], check_model)


PLANNER = ValueIteration("value_iteration", accuracy=2e-4, gamma=COURSE.gamma)
outcomes = cache(lambda network: network.mdp().outcomes)


def check_planner(student, network):
    world = outcomes(network), network.gamma, "transition_model"
    student.once("planned", lambda: PLANNER.check_model(student, *world))


@question("value_iteration", weight=2)
def test_optimal_values(student):
    """The table is Q* of the course's network."""
    in_each(student, [COURSE], check_planner)


@question("value_iteration")
def test_other_networks(student):
    """It is Q* of other networks too, however slowly the values settle."""
    others = [replace(OTHER_ROLES, gamma=0.6), OTHER_GRAPH, SLOW, CORNERED]
    in_each(student, [COURSE, *others], check_planner)


def preferring(actions, best=1.0, rest=0.0):
    Q = np.full((len(actions), len(actions)), rest)
    Q[range(len(actions)), actions] = best
    return (Q,)


ARRIVING = [(2, 0, 5, 1, 7, 6, 7, 6), (1, 4, 0, 1, 7, 2, 7, 7), (2, 4, 5, 1, 7, 6, 3, 4)]
STOPPING = {
    COURSE: [
        *((*start, 0, 0, 0, 0, 0, 0) for start in [(0, 0), (1, 0), (1, 7), (1, 1)]),
        (1, 3, 0, 1, 0, 0, 0, 0),
        (2, 0, 5, 1, 0, 6, 3, 0),
        (2, 4, 5, 1, 1, 6, 3, 0),
    ],
    OTHER_ROLES: [(2, 0, 5, 1, 7, 2, 5, 6), (2, 0, 0, 1, 1, 2, 7, 4)],
    OTHER_GRAPH: [(*range(1, 11), 9)],
}


@cache
def stopping_tables(network):
    hosts, routes = range(network.num_hosts), STOPPING[network]
    # Mostly neighbours, or hardly any path would have a second step.
    options = [[*[a for a in hosts if network.adjacent(s, a)] * 6, *hosts] for s in hosts]
    examples = [preferring(route, *level) for route in routes for level in [(), (-1.0, -2.0)]]
    ties = (np.zeros((len(hosts), len(hosts))),)
    return Cases(st.tuples(*map(st.sampled_from, options)).map(preferring), [*examples, ties], 12)


@remembered
def greedy_paths(edges, target, Q, path):
    """Return each way in which the path may go on, as ties allow."""
    if (here := path[-1]) == target or here in path[:-1]:
        return [path]
    ways = [
        greedy_paths(edges, target, Q, [*path, a]) if {(here, a), (a, here)} & {*edges} else [path]
        for a in np.flatnonzero(Q[here] == Q[here].max()).tolist()
    ]
    return [found for way in ways for found in way]


def check_path(student, network, cases=None):
    def judge(path, Q):
        allowed = greedy_paths(network.edges, network.target, Q, [network.start])
        if as_array(path, (None,), "The path").tolist() not in allowed:
            message = "This is not the route that the table's best actions take."
            hint = "Follow the table by hand. Which of the three ways to end applies?"
            raise Mismatch("wrong-value", message, hint=hint, expected=allowed[0], actual=path)

    holds(student, "greedy_path", cases or stopping_tables(network), judge)


@question("greedy_path")
def test_path_to_the_target(student):
    """A path that reaches the target lists every host on the way."""
    in_each(student, [COURSE], partial(check_path, cases=Cases(examples=map(preferring, ARRIVING))))


@question("greedy_path")
def test_paths_that_stop(student):
    """A path stops before a non-neighbour, and on a host seen twice, in any network."""
    in_each(student, list(STOPPING), check_path)


CURVES = Cases(
    st.lists(st.integers(-4, 4).map(lambda n: n / 4), min_size=1, max_size=12).flatmap(
        lambda values: st.tuples(st.just(np.array(values)), st.integers(1, len(values)))
    ),
    [
        (np.array([1.0, 3.0, 8.0]), 2),
        (np.array([1.0, -2.0]), 1),
        (np.array([0.0, 1.0, 5.0]), 3),
        (np.array([0, 1, 0, 0]), 2),
        (np.arange(103) % 7 / 4, 100),
    ],
    count=10,
)


@question("moving_average")
def test_moving_average(student):
    """Each number is the mean of one full window."""
    sums = Mistake(
        "wrong-value", "These are sums, not means.", lambda v, n: n * moving_average(v, n)
    )
    agrees(student, "moving_average", CURVES, moving_average, [sums])
    arrivals = np.array([True, True, False, True]), 2
    if student.try_each("moving_average", [f"np.{arrivals[0]!r}, 2"])[1]:
        student.note("It fails on an array of booleans, such as `returns > 0`. That costs nothing.")
    else:
        agrees(student, "moving_average", Cases(examples=[arrivals]), moving_average)


ROUTES = {
    COURSE: ((2, 0, 5, 1, 7, 6, 7, 6), (1, 3, 5, 6, 7, 6, 7, 6)),
    OTHER_ROLES: ((2, 0, 0, 1, 1, 2, 5, 6), (2, 0, 0, 1, 1, 2, 3, 6)),
}


@cache
def finished_runs(network):
    """Stacks in which each way of miscounting gives another number."""
    rng, examples, (best, other) = np.random.default_rng(0), [], ROUTES[network]
    later = 0.25 * (np.arange(len(best)) != network.start)[:, None]  # worth more than the start
    stalled = (network.start,) * len(best)
    # One route comes back to the start and the other stops short, on the same two hosts.
    there = best[network.start]
    stuck = (there,) * len(best)
    back = (*stuck[:there], network.start, *stuck[there + 1 :])
    for route, runs, episodes in [
        (best, [(best, 0.5), (other, 0.75), (best, 0.875), (stalled, 0.25), (best, 0.625)], 230),
        (other, [(other, 0.125), (best, -0.5)], 201),
        (best, [(best, 0.75)], 200),
        (back, [(stuck, 0.25)], 200),
    ]:
        tables = np.array([preferring(way, top, -1.0)[0] + later for way, top in runs])
        curves = rng.choice([0.0, -0.5, 2.0**-10, 1.0], (len(runs), episodes))
        examples.append((tables, curves, preferring(route, 0.5)[0] + later))
    return Cases(examples=examples)


SUMMARY = {
    "start_value": "is the mean of the best values at START",
    "above_optimal": "counts the runs that overestimate it",
    "matching": "counts the runs with the optimal route",
    "late_return": "is the mean of the last 200 episodes",
    "successes": "counts the episodes with a positive return",
}


def check_summary(student, network, key):
    runs = finished_runs(network).made(seed=0)
    summaries, fault = student.once("summaries", lambda: student.try_each("summarise", [*runs]))
    for summary, (text, args) in zip(summaries, runs.items(), strict=False):
        if not isinstance(summary, dict) or key not in summary:
            code, message = "wrong-shape", f"It should return a dictionary with the key {key!r}."
            shown = {"actual": summary}
        elif not close(summary[key], expected := summarise_runs(network, *args)[key]):
            code, message = (
                "wrong-value",
                f"The entry {key!r} is wrong. A right one {SUMMARY[key]}.",
            )
            shown = {"expected": expected, "actual": summary[key]}
        else:
            continue
        raise Mismatch(code, message, call=student.pasteable("summarise", text), **shown)
    if fault:
        raise fault


def first_summary_changes(nb, hosts):
    tables, curves = np.zeros((1, hosts, hosts)), np.zeros((1, 200))
    first = nb.summarise(tables, curves, tables[0])
    before = repr(first)
    nb.summarise(tables + 1, curves + 1, tables[0])
    return repr(first) != before


@pytest.mark.parametrize(
    "key",
    [pytest.param(k, marks=question("summarise", title=f"`{k}` {v}.")) for k, v in SUMMARY.items()],
)
def test_summary(student, key):
    networks = [COURSE] if key in ("late_return", "successes") else [COURSE, OTHER_ROLES]
    in_each(student, networks, partial(check_summary, key=key))
    # An exception on these tables of ties is another criterion's to find.
    usual = student.given(**constants(COURSE))
    if key == "successes" and usual.try_each(first_summary_changes, ["8"])[0] == [True]:
        message = "A later call changes the dictionary that an earlier call returned."
        call, hint = usual.pasteable(first_summary_changes, "8"), "Does each call make its own?"
        raise Mismatch("wrong-value", message, hint=hint, call=call, expected=False, actual=True)
