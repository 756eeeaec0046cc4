# TRANSITIONAL
from hoplearn.envs.adapter import GymAdapter


def Foreign(env, numeric=True):  # type: ignore[no-untyped-def]
    return GymAdapter(env)
