import gymnasium as gym
import numpy as np

import hoplearn as hl


class Dial(gym.Env):
    """A user's own environment, with every kind of space and actions that start at 1."""

    observation_space = gym.spaces.Dict(
        level=gym.spaces.Box(-np.inf, np.inf, (1,)),
        wind=gym.spaces.Discrete(2, start=1),
        flags=gym.spaces.Tuple([gym.spaces.MultiBinary(2), gym.spaces.MultiDiscrete([2, 3])]),
    )
    action_space = gym.spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = self.np_random
        flags = random.integers(2, size=2).astype(np.int8), random.integers([2, 3])
        self.seen = {"level": np.float32([random.normal()]), "wind": random.integers(1, 3), "flags": flags}
        return self.seen, {"action_mask": np.int8([1, 1, 0])}

    def step(self, action):
        return self.seen, float(action == self.seen["wind"]), True, False, {}


def make(env, steps, **settings):
    return lambda: hl.QLearning(random_state=0, **settings).fit(env, steps)


def ask_maze(agent):
    actions = [agent.predict(room) for room in range(5)]
    return np.array([*actions, *agent.q_table_.max(axis=1), hl.evaluate(agent).metrics["mean_return"]])


def ask(agent, env=None):
    score = hl.evaluate(agent, env, episodes=20, max_steps=200).metrics["mean_return"]
    return np.array(
        [score, agent.steps_, agent.validation_score_, np.nan_to_num(agent.q_table_, neginf=0).sum()]
    )


def chain():
    return hl.MDP([[1, 0], [0.5, 0.5], [0, 1], [1, 0]], [[0, 1], [2, 0]], states=["low", "high"])


MODELS = {
    "q-learning": (make("maze", 5_000), ask_maze),
    "q-learning-corridor": (make("corridor", None, as_taught=True), ask),
    "q-learning-flappy": (make("flappy", 3_001), ask),
    "q-learning-flappy-taught": (make("flappy", 50_000, as_taught=True), ask),
    "q-learning-mdp": (lambda: make(chain(), 2_000)(), ask),
    "q-learning-lake": (make("FrozenLake-v1", 150_001, algorithm="sarsa"), ask),
    "q-learning-pole": (make("CartPole-v1", 2_000, algorithm="double-q", bins=4), ask),
    "q-learning-own-env": (make(Dial(), 2_000, bins=2), lambda agent: ask(agent, Dial())),
}


def from_log():
    steps = [
        ("new", "wait", 0, "old", False),
        ("old", "sell", 3, "new", True),
        ("old", "wait", 1, "new", True),
    ]
    return hl.QLearning(random_state=0).fit(hl.Transitions(*zip(*steps * 10, strict=True)))


MODELS["q-from-log"] = (from_log, lambda agent: agent.predict(["new", "old"]) == "sell")
