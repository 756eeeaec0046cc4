"""Delivery: stops and their files, the environment, and the classic ways to route."""

from hoplearn.envs.delivery.environment import Delivery

__all__ = ["Delivery"]
