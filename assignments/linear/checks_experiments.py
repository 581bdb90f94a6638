import numpy as np

from rlgrade.checks.experiments import Experiment, learned, made_by, never, noted, within

HINT = "Check the features, the settings, and that the weights and the car are new."
SETTINGS = {"alpha": 0.05, "gamma": 1, "epsilon": 0, "largest first weight": 0}
SETTINGS |= {"number of tilings": 8, "number of features": 8 * 9**2}


def spy(nb, env, features, w, num_episodes, alpha, gamma, epsilon, rng):
    x = features(np.array([-0.5, 0.0]))
    seen = {"number of tilings": np.count_nonzero(x), "number of features": len(x)}
    seen["largest first weight"] = np.abs(w).max()
    tag = noted(nb, alpha=alpha, gamma=gamma, epsilon=epsilon, **seen)
    env.get_wrapper_attr("length_queue").extend([tag] * num_episodes)


# The bounds are wide, since any offsets are right. Those along one axis alone learn slowly.
test_mountain_car = Experiment(
    "car_steps",
    (60,),
    learned(),
    never(
        lambda steps: (steps < 50) | (steps > 500) | (steps % 1 != 0),
        "`car_steps` holds a number that cannot be the length of an episode.",
    ),
    made_by({"semi_gradient_sarsa": spy}, SETTINGS),
    within("mean of the first 5", lambda steps: steps[:5].mean(), bounds=(330, 500), hint=HINT),
    within("best of the last 30", lambda steps: steps[-30:].min(), bounds=(50, 350), hint=HINT),
    title="The car was trained with the task's settings, and learned to reach the top.",
).checks("mountain_car")
