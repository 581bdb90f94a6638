"""The course's worlds and textbook algorithms, in NumPy.

Worlds:      mdp, network, episodes (a simulator, and logs of a fixed policy)
Exact:       planning, hitting, double_sampling
Choosing:    policies, schedules, bandits, exploration
Prediction:  monte_carlo, importance, prediction
Control:     td, control, dyna, linear
Deep:        dqn, policy_gradient, continuous (TD3, SAC), preferences (GRPO, DPO)

- A policy is a (states, actions) array of probabilities. Lists do for arrays.
- Actions are drawn uniformly among exact ties. `tie="first"` and `ucb` take the lowest index.
- A time limit is not an ending: learners bootstrap through it.
- Online learners are generators of undiscounted returns, and learn only as you iterate. They update
  `Q` and `visits` in place. `network_q_learning` returns `(Q, discounted returns)`, as in the lab.
- `alpha` is a function of a pair's visits, and `epsilon` of the episode: `constant(0.1)` fixes one.
  The learners in `linear` take numbers.
- Tables are dense, so memory grows as states squared times actions.
- A student's kit holds no function's body, unless its first line or its class's is marked as given.
  That mark is for a world, which may call only what is marked too.
"""
