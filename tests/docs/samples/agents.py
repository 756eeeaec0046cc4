LIGHTHOUSE = '''
import gymnasium as gym


class Lighthouse(gym.Env):
    """The lamp pays while it has oil. Action 1 refills it, at a cost."""

    observation_space = gym.spaces.Discrete(5)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.oil = 4
        return self.oil, {}

    def step(self, action):
        self.oil = 4 if action else max(self.oil - int(self.np_random.integers(2)), 0)
        return self.oil, (self.oil > 0) - 2.0 * action, False, False, {}


gym.register("Lighthouse-v0", Lighthouse, max_episode_steps=50)
'''


def write(folder):
    (folder / "lighthouse.py").write_text(LIGHTHOUSE)
