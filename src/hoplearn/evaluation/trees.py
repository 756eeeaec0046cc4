"""Gradient-boosted trees, grown by LightGBM (Ke et al., 2017) and kept as its text."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hoplearn.core.native import openmp_threads
from hoplearn.core.packing import record
from hoplearn.core.progress import progress
from hoplearn.evaluation.targets import Classes, Multiclass, Multilabel, Targets

if TYPE_CHECKING:
    from lightgbm import Booster

#: A tree is grown per class and round, so more classes take too long.
MAX_CLASSES = 20
_MAX_ROUNDS = 1000
_ROUNDS_WITHOUT_VALIDATION = 100
_PATIENCE = 30


class Sample(NamedTuple):
    """Rows x features, with NaN for a gap, and the rows' targets and weights."""

    features: np.ndarray
    targets: Targets
    weights: np.ndarray


class Curves(NamedTuple):
    """The loss on the training rows and on the validation rows, by round."""

    training: list[float]
    validation: list[float]


@record("boosted trees")
@dataclass(frozen=True)
class BoostedTrees:
    """One ensemble or, for multilabel targets, one per class.

    Attributes
    ----------
    texts
        LightGBM's model text, compressed by zlib.
    rounds
        The mean number of boosting rounds.

    Examples
    --------
    >>> from hoplearn.evaluation.targets import Numbers
    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> trees, _ = BoostedTrees.fit(Sample(x, Numbers(abs(x)), np.ones(200)), None, seed=0, threads=1)
    >>> trees.decision_function(np.array([[-0.5], [0.5]]), threads=1).round(1).tolist()
    [[0.5], [0.5]]
    """

    texts: list[np.ndarray]
    width: int
    rounds: int

    @classmethod
    def fit(
        cls,
        train: Sample,
        validation: Sample | None,
        seed: int,
        threads: int,
        rounds: int | None = None,
        leaves: int | None = None,
        verbose: bool = False,
    ) -> tuple["BoostedTrees", Curves]:
        """Boost until the `validation` loss stops falling, or else for so many `rounds`."""
        import lightgbm

        settings = _settings(train.targets, train.features.shape[1], seed)
        settings["num_leaves"] = max(leaves, 2) if leaves else settings["num_leaves"]
        boosters: list[Booster] = []
        losses: dict[str, dict[str, list[float]]] = {}
        with openmp_threads(threads), progress("Growing trees", rounds or _MAX_ROUNDS, verbose) as bar:
            for column in range(train.targets.width if isinstance(train.targets, Multilabel) else 1):
                rows = lightgbm.Dataset(train.features, _labels(train, column), weight=train.weights)
                callbacks: list[Callable] = [lambda _: bar.advance(0 if boosters else 1)]
                watched, length = None, rounds or _ROUNDS_WITHOUT_VALIDATION
                if validation is not None:
                    checked = rows.create_valid(
                        validation.features, _labels(validation, column), validation.weights
                    )
                    watched, length = [rows, checked], _MAX_ROUNDS
                    callbacks += [
                        lightgbm.early_stopping(_PATIENCE, verbose=False),
                        lightgbm.record_evaluation(losses),
                    ]
                boosters.append(lightgbm.train(settings, rows, length, watched, callbacks=callbacks))
        texts = [
            np.frombuffer(zlib.compress(one.model_to_string().encode(), 1), np.uint8) for one in boosters
        ]
        mean_rounds = round(np.mean([one.best_iteration or one.current_iteration() for one in boosters]))
        curves = [curve for by_metric in losses.values() for curve in by_metric.values()] or [[], []]
        return cls(texts, train.targets.width, mean_rounds), Curves(*curves)

    def decision_function(self, features: np.ndarray, threads: int) -> np.ndarray:
        """Return rows x `width` raw outputs."""
        return self._predict(features, threads, raw_score=True)[:, :, 0]

    def contributions(self, features: np.ndarray, threads: int) -> np.ndarray:
        """Return rows x `width` x features: their shares of the outputs (TreeSHAP; Lundberg et al., 2020)."""
        return self._predict(features, threads, pred_contrib=True)[:, :, :-1]

    def _predict(self, features: np.ndarray, threads: int, **options: bool) -> np.ndarray:
        boosters = self._boosters
        with openmp_threads(threads):
            parts = [np.asarray(one.predict(features, **options), np.float32) for one in boosters]
        n_outputs = sum(one.num_model_per_iteration() for one in boosters)
        outputs = np.column_stack(parts).reshape(len(features), n_outputs, -1)
        # For two classes, LightGBM keeps the difference of the two logits.
        return np.concatenate([-outputs, outputs], axis=1) / 2 if n_outputs < self.width else outputs

    @cached_property
    def _boosters(self) -> list["Booster"]:
        import lightgbm

        return [lightgbm.Booster(model_str=zlib.decompress(text.tobytes()).decode()) for text in self.texts]


def _labels(sample: Sample, column: int) -> np.ndarray:
    targets = sample.targets
    if isinstance(targets, Multiclass):
        return targets.values
    return targets.matrix()[:, column].astype(np.float32)


def _settings(targets: Targets, n_features: int, seed: int) -> dict[str, object]:
    """Return settings that follow the amount of evidence: the rows outside the largest class.

    Thresholds are drawn at random (Geurts, Ernst and Wehenkel, 2006), which overfits less among many columns.
    """
    evidence = len(targets) - targets.counts().max() if isinstance(targets, Multiclass) else len(targets) / 2
    objective: dict[str, object] = {"objective": "binary" if isinstance(targets, Classes) else "regression"}
    if isinstance(targets, Multiclass) and targets.width > 2:
        objective = {"objective": "multiclass", "num_class": targets.width}
    return objective | {
        "learning_rate": 0.06 if evidence < 5000 and targets.width <= 2 else 0.12,
        "num_leaves": int(np.clip(np.sqrt(evidence) / 2, 6, 63)),
        "min_data_in_leaf": int(np.clip(len(targets) // 20, 2, 20)),
        "feature_fraction": float(np.clip(5 / np.sqrt(n_features), 0.15, 1)),
        "lambda_l2": 3.0,
        "extra_trees": True,
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
