# TRANSITIONAL
# mypy: ignore-errors
from hoplearn.envs.resolve import defaults_for


def default_algorithm(env):
    return defaults_for(env).algorithm
