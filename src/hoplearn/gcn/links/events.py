"""The events of a log as the protocol's rows."""

from dataclasses import dataclass, replace

import numpy as np

from hoplearn.evaluation.dataset import Dataset
from hoplearn.evaluation.edges import LabelledPairs, are_edges
from hoplearn.evaluation.keys import Keys, combine
from hoplearn.gcn.links.interactions import Interactions
from hoplearn.gcn.links.log import Log

_TRIES = 20


@dataclass(frozen=True)
class Events(Dataset):
    """Some `rows` of a log. With `repeats`, a pair that comes again at another time is a new row."""

    per_row = ("rows",)
    ordered = True

    inputs: Interactions
    rows: np.ndarray
    repeats: bool

    @property
    def log(self) -> Log:
        """These events."""
        return self.inputs.log.take(np.sort(self.rows))

    def keys(self) -> Keys:
        """Return keys that hold among logs with the same nodes."""
        log = self.inputs.log.take(self.rows)
        ends = (log.sources, log.targets) if log.directed else np.sort([log.sources, log.targets], axis=0)
        return combine(*ends, *([log.times.view(np.int64)] if self.repeats and log.times is not None else []))

    def to_inputs(self) -> Interactions:
        """Return what a model is fitted on."""
        return replace(self.inputs, log=self.log)


def with_non_edges(pairs: np.ndarray, logs: list[Log], candidates: np.ndarray, seed: int) -> LabelledPairs:
    """Follow each pair with one of its source and a random candidate, which none of the `logs` joins."""
    random, others = np.random.default_rng(seed), pairs.copy()
    joined, left = sum(log.matrix() for log in logs), np.arange(len(pairs))
    for _ in range(_TRIES):
        others[left, 1] = random.choice(candidates, len(left))
        sources, targets = others[left].T
        left = left[are_edges(joined, sources, targets) | ((sources == targets) & logs[0].one_mode)]
    kept = np.ones((len(pairs), 2), bool)
    kept[left, 1] = False
    return LabelledPairs(np.stack([pairs, others], axis=1)[kept], np.nonzero(kept)[1] == 0)
