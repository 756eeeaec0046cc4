"""Forecasting readings, such as speeds or counts, at the sensors of a road network."""

from hoplearn.apps.traffic.forecaster import TrafficForecaster

__all__ = ["TrafficForecaster"]
