# TRANSITIONAL
# mypy: ignore-errors
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.simulator import Simulator as Rules
from hoplearn.rl.rollout import Episodes, _play_compiled, _play_stepwise
from hoplearn.rl.rollout import rollout as run_agent

__all__ = ["Episodes", "Rules", "follow", "run_agent", "run_table"]


def run_table(rules, table, bins, seeds, max_steps):
    if isinstance(rules, GymAdapter):
        return _play_stepwise(rules.env, rules, None, seeds, max_steps, False)
    return _play_compiled(rules, None, seeds, max_steps)


def follow(env, agent, seed, limit):
    adapter = GymAdapter(env)
    adapter.start(seed)
    return (step[2:] for step in adapter.play(agent, limit, seed))
