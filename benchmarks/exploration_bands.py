"""What do correct runs of the cliff and corridor experiments give, and what do wrong ones?

    python benchmarks/exploration_bands.py [--runs 1000] [--seed 0]

The learners are those of `rlreference`, rewritten to advance many runs at once. A few runs of
`rlreference` itself are listed beside them.
"""

import argparse

import gymnasium as gym
import numpy as np
from lake_bands import extrapolate, print_row

from rlreference import td
from rlreference.episodes import Simulator
from rlreference.exploration import corridor, count_bonus_q_learning, coverage
from rlreference.mdp import MDP, Floats
from rlreference.schedules import constant

GAMMA, MAX_STEPS = 0.95, 100
CLIFF_STEP, CLIFF_EPISODES, CLIFF_START, EDGE = 0.1, 500, 36, slice(25, 34)
LENGTH, BETA, CORRIDOR_STEPS, SEEDS = 20, 0.1, 3000, 5
AGENTS = {  # start value, beta, epsilon
    "dithering": (0.0, 0.0, 0.1),
    "bonus": (0.0, BETA, 0.0),
    "optimistic bonus": (BETA / (1 - GAMMA), BETA, 0.0),
}
REFERENCE_RUNS = 5


def outcome_arrays(mdp: MDP) -> tuple[Floats, ...]:
    """Next state, reward and ending of a deterministic world, by state and action."""
    _, next_state, reward, ends = np.moveaxis(np.array(mdp.outcomes)[:, :, 0], -1, 0)
    return next_state.astype(int), reward, ends.astype(bool)


def choose(rows: Floats, epsilon: Floats | float, rng: np.random.Generator) -> Floats:
    columns = rows.T.copy()
    allowed = (columns == columns.max(axis=0)) | (rng.random(len(rows)) < epsilon)
    return (allowed + rng.random(columns.shape)).argmax(axis=0)


def cliff_tables(mdp: MDP, runs: int, episodes: int, rng: np.random.Generator) -> Floats:
    next_states, rewards, endings = outcome_arrays(mdp)
    Q, run = np.zeros((runs, *rewards.shape)), np.arange(runs)
    state, action = np.full(runs, CLIFF_START), rng.integers(4, size=runs)
    steps, episode = np.zeros((2, runs), int)
    while run.size:
        epsilon = np.maximum(0.05, 1 - 0.95 * episode / (episodes // 2))
        next_state, ends = next_states[state, action], endings[state, action]
        next_action = choose(Q[run, next_state], epsilon, rng)
        target = rewards[state, action] + GAMMA * ~ends * Q[run, next_state, next_action]
        Q[run, state, action] += CLIFF_STEP * (target - Q[run, state, action])
        over = ends | (steps == MAX_STEPS - 1)
        state, action = np.where(over, CLIFF_START, next_state), next_action
        steps, episode = (steps + 1) * ~over, episode + over
        epsilon = np.maximum(0.05, 1 - 0.95 * episode[over] / (episodes // 2))
        action[over] = choose(Q[run[over], CLIFF_START], epsilon, rng)
        if not (going := episode < episodes).all():
            run, state, action, steps, episode = np.array([run, state, action, steps, episode])[
                :, going
            ]
    return Q


def corridor_coverages(agent: str, runs: int, rng: np.random.Generator) -> Floats:
    start, beta, epsilon = AGENTS[agent]
    next_states, rewards, endings = outcome_arrays(corridor(LENGTH, restart=True))
    Q, visits = np.full((runs, LENGTH, 2), start), np.zeros((runs, LENGTH, 2))
    run, state = np.arange(runs), np.zeros(runs, int)
    for _ in range(CORRIDOR_STEPS):
        action = choose(Q[run, state], epsilon, rng)
        next_state, ends = next_states[state, action], endings[state, action]
        visits[run, state, action] = n = visits[run, state, action] + 1
        future = GAMMA * ~ends * np.maximum(*Q[run, next_state].T)
        Q[run, state, action] = rewards[state, action] + beta / np.sqrt(n) + future
        state = next_state * ~ends
    return (visits[:, :-1] > 0).mean(axis=(1, 2))


def reference_table(learner, env: gym.Env, seed: int) -> Floats:
    Q, visits = np.zeros((2, 48, 4))
    list(learner(seed, Q, visits, env, CLIFF_EPISODES, gamma=GAMMA, alpha=constant(CLIFF_STEP)))
    return Q


def reference_coverage(seed: int) -> float:
    """From this start, the reference's value for an untried pair is the one in the table."""
    mdp, start = corridor(LENGTH, restart=True), AGENTS["optimistic bonus"][0]
    Q, visits = np.full((LENGTH, 2), start), np.zeros((LENGTH, 2))
    env, options = Simulator(mdp, CORRIDOR_STEPS), {"gamma": GAMMA, "beta": BETA}
    for _ in count_bonus_q_learning(seed, Q, visits, env, 999, alpha=constant(1), **options):
        if visits.sum() >= CORRIDOR_STEPS:
            break
    return coverage(mdp, visits)


def print_bands(title: str, groups: dict[str, Floats]) -> None:
    print(f"\n{title}")
    print_row("", ["low at 1e-7", "lowest", "median", "highest", "high at 1e-7"])
    for name, found in groups.items():
        seen = np.quantile(found, [0, 0.5, 1]).tolist()
        tails = (-extrapolate(-found), extrapolate(found)) if len(found) >= 1000 else ("", "")
        print_row(name, [tails[0], *seen, tails[1]])


def print_cliff(runs: int, rng: np.random.Generator) -> None:
    env = gym.make("CliffWalking-v1", max_episode_steps=MAX_STEPS)
    mdp = MDP.from_env(env)
    tables = {
        "SARSA": cliff_tables(mdp, runs, CLIFF_EPISODES, rng),
        "50 episodes": cliff_tables(mdp, 200, 50, rng),
    }
    for learner in (td.sarsa, td.q_learning):
        found = [reference_table(learner, env, seed) for seed in range(REFERENCE_RUNS)]
        tables[f"td.{learner.__name__}"] = np.array(found)
    edges = {name: Q[:, EDGE] for name, Q in tables.items()}
    print_bands("mean entry on the edge", {name: Q.mean(axis=(1, 2)) for name, Q in edges.items()})
    values = {name: Q.max(axis=2).mean(axis=1) for name, Q in edges.items()}
    print_bands("mean state value on the edge", values)


def print_corridor(runs: int, rng: np.random.Generator) -> None:
    single = {agent: corridor_coverages(agent, runs, rng) for agent in AGENTS}
    single["count_bonus_q_learning"] = np.array(list(map(reference_coverage, range(5))))
    print_bands("coverage of one run", single)
    means = {agent: rng.choice(single[agent], (100_000, SEEDS)).mean(axis=1) for agent in AGENTS}
    print_bands(f"mean coverage of {SEEDS} runs, resampled", means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.runs < 20:
        parser.error("--runs must be at least 20")
    rng = np.random.default_rng(args.seed)
    print_cliff(args.runs, rng)
    print_corridor(args.runs, rng)


if __name__ == "__main__":
    main()
