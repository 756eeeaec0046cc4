"""Delivery: stops and their files, the environment, the classic rules and the search."""

from hoplearn.apps.delivery.environment import Delivery

__all__ = ["Delivery"]
