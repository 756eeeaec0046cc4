"""Delivery: stops and their files, the environment, and the classic ways to route."""

from hoplearn.apps.delivery.environment import Delivery

__all__ = ["Delivery"]
