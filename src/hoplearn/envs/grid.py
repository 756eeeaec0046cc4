# TRANSITIONAL
from hoplearn.envs.discretizer import Discretizer as View
from hoplearn.envs.discretizer import discretize as locate
from hoplearn.envs.discretizer import from_fields as grid

__all__ = ["View", "grid", "locate"]
