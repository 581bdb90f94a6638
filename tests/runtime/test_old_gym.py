"""Homework for the retired `gym` and for NumPy 1 runs as it was written."""

from importlib.util import find_spec

import pytest

from rlgrade.notebook.gym_release import gym_release

pytestmark = pytest.mark.skipif(bool(find_spec("gym")), reason="the real gym is installed")
IMPORTS = "import copy, pickle, gym, numpy as np"
OLD = {
    "table": "env = gym.make('FrozenLake-v0', is_slippery=False); env.reset(); env.render()\n"
    "s, r, done, info = env.step(2)\n"
    "x = (s, env.nS, env.env.nA, env.P[0][2], env.isd[0]) == (1, 16, 4, [(1, 1, 0, False)], 1)",
    "time limit": "env = gym.make('CartPole-v0'); env._max_episode_steps = 1; env.reset()\n"
    "s, r, done, info = env.step(0)\n"
    "x = done and info['TimeLimit.truncated'] and not env.env.step(1)[2]",
    "seed": "env = gym.make('Taxi-v2'); starts = []\n"
    "for seed in (1, 1, 2): env.seed(seed); starts.append([env.reset() for _ in range(9)])\n"
    "x = starts[0] == starts[1] != starts[2]",
    "ids": "ids = 'Taxi-v3 CliffWalking-v0 Blackjack-v0 Pendulum-v0 FrozenLake8x8-v0'.split()\n"
    "x = all(e.observation_space.contains(e.reset()) for e in map(gym.make, ids))\n"
    "x &= not gym.make('Blackjack-v0').sab and gym.make('Taxi-v2').spec.id == 'Taxi-v2'",
    "DiscreteEnv": "from gym.envs.toy_text import discrete\n"
    "env = discrete.DiscreteEnv(2, 1, {0: {0: [(1.0, 1, 5, True)]}}, [1, 0])\n"
    "x = (env.reset(), env.step(0)[:3]) == (0, (1, 5, True))",
    "own world": """from gym import spaces
from gym.utils import seeding
class Coin(gym.Env):
    action_space = spaces.Discrete(2)
    def __init__(self): self.np_random, _ = seeding.np_random(3)
    def _step(self, action): return self.np_random.randint(1), 1.0, False, {}
    def _reset(self): return 7
gym.envs.registration.register(id='Coin-v0', entry_point=Coin, max_episode_steps=1)
env = copy.deepcopy(gym.make('Coin-v0'))
x = (env.reset(), env.step(0)[:3]) == (7, (0, 1, True))""",
    "registered": "gym.register('Dry-v0', 'gym.envs.toy_text:FrozenLakeEnv', "
    "kwargs={'map_name': '8x8'})\n"
    "env = pickle.loads(pickle.dumps(gym.make('Dry-v0')))\n"
    "x = env.nS == 64 and isinstance(env, gym.Env)",
    "own wrapper": """from gym.core import ObservationWrapper
class Signs(ObservationWrapper):
    def observation(self, state): return tuple(state > 0)
env = Signs(gym.wrappers.Monitor(gym.make('CartPole-v0'), 'videos', force=True))
x = len(env.reset()) == len(env.step(0)[0]) == 4 and env.render('rgb_array').ndim == 3""",
    "library's wrapper": "env = gym.wrappers.RecordEpisodeStatistics(gym.make('Taxi-v3', 1))\n"
    "env.seed(0); x = type(env.reset()) is int and env.step(0)[3]['episode']['l'] == 1",
    "vector": "envs = gym.vector.make('CartPole-v1', 3, max_episode_steps=1); envs.seed(1)\n"
    "start = envs.reset()\ns, r, done, infos = envs.step([0, 0, 0])\n"
    "x = start.shape == (3, 4) and done.all() and 'terminal_observation' in infos[2]",
    "own viewer": "from gym.envs.classic_control import rendering\n"
    "viewer = rendering.Viewer(9, 9); viewer.add_geom(rendering.make_circle(1))\n"
    "x = viewer.render(return_rgb_array=True).ndim == 3",
    "NumPy 2.0": "x = (int(np.ones(1)), float(np.full((1, 1), 0.5)), int('7')) == (1, 0.5, 7)",
    "NumPy 1": "x = np.zeros(1, np.int).astype(np.float) < np.Inf; x = np.bool8(np.alltrue(x))",
}
LATER = {
    "Gymnasium 0.29": "import gymnasium; env = gymnasium.make('CliffWalking-v0')\n"
    "gymnasium.logger.set_level(gymnasium.logger.DISABLED)\n"
    "x = len(env.P) == env.nS == 48 and not hasattr(env, 'start_state_index')",
    "0.25": "env = gym.make('FrozenLake-v1', new_step_api=True); start = env.reset()\n"
    "s, r, terminated, truncated, info = env.step(0)\nx = start == 0",
    "0.25's settings": "from gym.wrappers import StepAPICompatibility as Modern\n"
    "env = Modern(gym.make('FrozenLake-v1', 1, autoreset=True), new_step_api=True); env.reset()\n"
    "s, r, terminated, truncated, info = env.step(2)\nx = s == 0 and 'final_observation' in info",
    "0.26": "env = gym.make('FrozenLake-v1', max_episode_steps=1); start, _ = env.reset(seed=1)\n"
    "s, r, terminated, truncated, info = env.step(0)\nx = truncated and len(env.P) == 16",
    "0.26's vector": "envs = gym.vector.make('Taxi-v3', 2, max_episode_steps=1); envs.reset()\n"
    "s, r, terminated, truncated, info = envs.step([0, 0])\n"
    "x = len(info['final_observation']) == 2",
}


@pytest.mark.parametrize("habit", OLD | LATER)
def test_gym_answers_as_the_notebook_expects(run_cells, habit):
    value, scope = run_cells([IMPORTS, (OLD | LATER)[habit]], "vars(nb).get('x')")
    assert value is True, scope.faults


def test_gymnasium_stays_as_it_is(run_cells):
    cells = [IMPORTS, OLD["table"], "import gymnasium; env = gymnasium.make('FrozenLake-v1')"]
    assert run_cells(cells, "len(nb.env.reset()), len(nb.env.step(0))")[0] == (2, 5)


@pytest.mark.parametrize(
    ("texts", "release"),
    [
        (["(x, y), r, done, _ = self.env.step(a)"], 21),
        (["position, speed = env.reset()"], 21),
        (["s, r, done, *_ = env.step(a)\ns = env.reset()[0]"], 26),
        (["s, info = env.reset()\n# s, r, done, _ = env.step(a)"], 26),
        (["(s, r, a, b, _) = envs[0].step(a)", "s, r, done, _ = env.step(a)"], 26),
        (["agent.train()", "    s, q[s, a], a, b, _ = env.step(a)"], 26),
    ],
)
def test_the_release_shows_in_what_is_unpacked(texts, release):
    assert gym_release(texts) == release


OWN = """class Own(gymnasium.envs.classic_control.CartPoleEnv):
    def step(self, action): return super().step(action)
env = gymnasium.wrappers.TimeLimit(Own(), 9)"""
WORLDS = {
    OWN: 1,
    "env = gym.make('Taxi-v3')": 1,
    "env = gymnasium.make('Acrobot-v1', render_mode='human')": 1,
    "env = gymnasium.wrappers.RecordVideo(gymnasium.make('CartPole-v1'), 'videos')": 1,
    "env = gymnasium.make_vec('CartPole-v1', 3)": 3,
    "env = gymnasium.make_vec('CartPole-v1', 3, 'sync')": 3,
    "env = gymnasium.make_vec('FrozenLake-v1', 3, 'async')": 3,
}


@pytest.mark.parametrize("world", WORLDS)
def test_a_step_in_any_world_counts_once(run_cells, world):
    cells = ["import gym, gymnasium", world, "env.reset()", "env.step(env.action_space.sample())"]
    _, scope = run_cells(cells, "1")
    assert (scope.faults, scope.traces[max(scope.traces)].env_steps) == ({}, WORLDS[world])
