"""TRANSITIONAL: goes once cli/tasks/text.py names charts.classification."""

from hoplearn.charts.classification import predictions_chart as predictions_chart
