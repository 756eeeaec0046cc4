"""A linear model on raw columns, with the interface of the boosted trees."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hoplearn.core.packing import record
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.linear import DEFAULT_C, LinearModel, fit_linear
from hoplearn.evaluation.trees import Sample


@record("scaled regression")
@dataclass(frozen=True)
class ScaledRegression:
    """Logistic or ridge regression on groups of columns, each encoded to the same length.

    Attributes
    ----------
    groups
        Each column's position among the `encoders`.
    C
        The inverse penalty, which a refit keeps.
    """

    groups: np.ndarray
    encoders: list[FeatureEncoder]
    linear: LinearModel
    C: float

    @classmethod
    def fit(
        cls, train: Sample, groups: np.ndarray, validation: Sample | None, C: float = DEFAULT_C
    ) -> "ScaledRegression":
        """Fit with the penalty that does best on the `validation` rows, or else with `C`."""
        names, groups = np.unique(groups, return_inverse=True)
        encoders = [FeatureEncoder.fit_matrix(train.features[:, groups == at]) for at in range(len(names))]
        held_out = validation and (_encode(validation.features, groups, encoders), validation.targets)
        linear, C = fit_linear(_encode(train.features, groups, encoders), train.targets, held_out, C)
        return cls(groups, encoders, linear, C)

    def decision_function(self, features: np.ndarray, threads: int) -> np.ndarray:
        """Return rows x outputs."""
        return self.linear.decision_function(_encode(features, self.groups, self.encoders))

    def contributions(self, features: np.ndarray, threads: int) -> np.ndarray:
        """Return rows x outputs x features: how far each moves the outputs from those of an average row."""
        encoded = _encode(features, self.groups, self.encoders)
        sources = np.concatenate(
            [np.flatnonzero(self.groups == at)[one.sources] for at, one in enumerate(self.encoders)]
        )
        origins = sp.csr_array((np.ones(len(sources), np.float32), (np.arange(len(sources)), sources)))
        return np.stack([encoded * weights @ origins for weights in self.linear.coefficients.T], axis=1)


def _encode(features: np.ndarray, groups: np.ndarray, encoders: list[FeatureEncoder]) -> np.ndarray:
    parts = [encoder.transform(features[:, groups == at]) for at, encoder in enumerate(encoders)]
    dense = np.hstack([part if isinstance(part, np.ndarray) else part.toarray() for part in parts])
    return dense / np.float32(np.sqrt(len(parts)))
