"""The loss of a network's outputs, for classes, several classes per row, or numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.stack import Examples, Inputs
from hoplearn.evaluation.targets import RARE, Multiclass, Multilabel, Targets
from hoplearn.gcn.devices import DEVICE


@dataclass(frozen=True)
class Labels:
    """The labelled rows that a loss is taken over. Their `weights` average 1."""

    rows: Rows
    targets: Targets
    truth: Tensor
    weights: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, examples: Examples[Inputs, Targets], weights: np.ndarray | None = None) -> Self:
        """Put the examples' labels on the device."""
        targets, device = examples.targets, DEVICE.get()
        truth = torch.tensor(targets.values if isinstance(targets, Multiclass) else targets.matrix())
        weights = np.ones(len(examples)) if weights is None else weights * len(weights) / weights.sum()
        return cls(examples.rows, targets, truth.to(device), torch.tensor(weights).float().to(device))

    @classmethod
    def oversampled(cls, examples: Examples[Inputs, Targets], size: int | None = None) -> Self:
        """Repeat the rows of rare classes until they are not rare, and then take at most `size` rows.

        Each copy weighs less, so the loss has the same mean, and probabilities stay calibrated.
        """
        strata = examples.targets.strata()
        strata = np.zeros(len(examples), np.intp) if strata is None else strata
        copies = np.ceil(RARE * len(examples) / examples.targets.width / np.bincount(strata)[strata])
        positions = np.repeat(np.arange(len(examples)), copies.astype(np.intp))
        positions = positions[stratified_sample(strata[positions], size or len(positions))]
        return cls.of(examples.take(positions), 1 / copies[positions])

    def loss(self, outputs: Tensor, positions: Tensor | slice = slice(None)) -> Tensor:
        """Return the mean negative log-likelihood of some of these labels. For numbers, it is Gaussian."""
        truth = self.truth[positions]
        if isinstance(self.targets, Multiclass):
            # Classes run down the first axis: PyTorch's softmax is slow along a short last one.
            losses = -outputs.T.contiguous().log_softmax(dim=0).gather(0, truth[None].long())[0]
        elif isinstance(self.targets, Multilabel):
            losses = (functional.softplus(outputs) - outputs * truth).sum(dim=1)
        else:
            losses = (outputs - truth).square().sum(dim=1) / 2
        return (losses * self.weights[positions]).mean()
