"""What users choose to rate next, by the link model. A high predicted rating alone favours obscure items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hoplearn.core.packing import record
from hoplearn.gcn.links.item_weights import ItemWeights, Sizes
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.log_features import LogFeatures
from hoplearn.gcn.links.mlp import PairMLP
from hoplearn.gcn.links.ranker import Ranker
from hoplearn.gcn.links.rounds import TooFewEvents

_SIZES = Sizes(neighbours=100, rank=32, shortlist=200, sharpened=False, peers=False, rounds=2, lists=1500)
_ENOUGH_FOR_ONE_ROUND = 20_000


def rating_log(users: np.ndarray, items: np.ndarray, times: np.ndarray | None, shape: tuple[int, int]) -> Log:
    """Return who rated what, and when, in the order given."""
    ends = users.astype(np.int32), items.astype(np.int32)
    return Log(shape, False, True, *ends, np.ones(len(users), np.float32), times)


@record("rating choices")
@dataclass(frozen=True)
class ChoiceModel:
    """A link model of the log of ratings."""

    log: Log
    weights: ItemWeights
    sizes: Sizes
    network: PairMLP

    @classmethod
    def fit(
        cls, log: Log, seed: int, threads: int, device: str | None, verbose: bool
    ) -> "ChoiceModel | None":
        """Train, or return None if hardly any user has two ratings."""
        from hoplearn.gcn.links.predictor import LinkPredictor  # Only training needs PyTorch.

        trainer = LinkPredictor(epochs=10, device=device, n_jobs=threads, verbose=verbose, random_state=seed)
        sizes = replace(_SIZES, rounds=1) if len(log) >= _ENOUGH_FOR_ONE_ROUND else _SIZES
        try:
            ranker = trainer.train_ranker(log.in_order()[0], ItemWeights(), sizes)[0]
        except TooFewEvents:
            return None
        return cls(ranker.features.log, ranker.features.weights, ranker.features.sizes, ranker.network)

    def with_ratings(self, new: Log) -> "ChoiceModel":
        """Add further ratings, perhaps of new users. What was learned of the items stays."""
        return replace(self, log=replace(self.log, shape=new.shape).joined(new).in_order()[0])

    @cached_property
    def ranker(self) -> Ranker:
        """The model, ready to answer."""
        return Ranker(LogFeatures.of(self.log, self.weights, self.sizes), self.network)
