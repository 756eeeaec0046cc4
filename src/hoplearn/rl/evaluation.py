"""TRANSITIONAL: goes with its branch in workflow.py."""

from typing import Any

from hoplearn.core.notes import collect_notes
from hoplearn.core.report import Report
from hoplearn.evaluation import protocol
from hoplearn.rl.task import AgentTask


def evaluate(agent: Any, *data: Any, **options: Any) -> Report:
    with collect_notes():
        return protocol.evaluate(AgentTask(), agent, AgentTask().test_set(agent, *data, **options))
