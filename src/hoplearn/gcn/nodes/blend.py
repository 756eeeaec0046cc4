"""Fitting the members of a node classifier, and weighing them on validation labels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from hoplearn.gcn.blending import blend_weights, log_loss, probabilities_of
from hoplearn.gcn.inputs import Inputs
from hoplearn.gcn.nodes.members import Member, fit_member
from hoplearn.gcn.nodes.targets import Targets
from hoplearn.gcn.training import History

#: Each model's members, with the weights that hold until validation labels say otherwise.
MODELS = {
    "blend": {"smoothed": 1.0, "separate": 0.0, "regression": 0.0, "structure": 0.5, "propagation": 0.1},
    "smoothed": {"smoothed": 1.0},
    "separate": {"separate": 1.0},
    "gcn": {"gcn": 1.0},
}
_FOLDS = 5
_FEWEST_VALIDATION_NODES = 5
_ENOUGH_VALIDATION_NODES = 60
_MOST_VALIDATION_CELLS = 500_000
# The further weights can lower the summed log-loss by this much through chance alone.
_CHANCE_GAIN = 4.0
_CLEAR_GAIN = 0.1  # For each node.


class Blend(NamedTuple):
    """The members that count, the main network's history, and the answers for the validation nodes."""

    members: list[Member]
    history: History
    validation: Targets
    probabilities: np.ndarray


def validation_folds(known: Targets, seed: int) -> list[Targets]:
    """Return a fifth of the labels to validate on, or several fifths where one is too few to judge by."""
    folds = [fold for fold in known.split([1 / _FOLDS] * _FOLDS, seed)[:0:-1] if len(fold)]
    totals = np.cumsum([0, *map(len, folds)])
    if totals[-1] < _FEWEST_VALIDATION_NODES:
        return [known.take([])]
    return folds[: np.searchsorted(totals, _ENOUGH_VALIDATION_NODES)]


def fit_blend(
    prior: dict[str, float],
    inputs: Inputs,
    known: Targets,
    folds: list[Targets],
    settings: dict[str, Any],
    device: torch.device,
) -> Blend:
    """Train the members without each fold in turn, and weigh them on all the folds.

    The members returned are those of the first fold.
    """
    folds = [fold.at_most(max(5000, _MOST_VALIDATION_CELLS // len(known.classes)), seed=0) for fold in folds]
    validation = folds[0].plus(*folds[1:])
    members, logits, histories = [], {}, []
    for name in prior:
        if (name == "regression" and inputs.encoder is None) or not (prior[name] or len(validation)):
            continue
        fits = [fit_member(name, inputs, known.without(fold), fold, settings, device) for fold in folds]
        member, _, history = fits[0]
        if history is not None:
            member.choices["steps"] = int(np.mean([fit[0].choices["steps"] for fit in fits]))
            histories.append(history)
        members.append(member)
        logits[name] = np.concatenate([fit[1] for fit in fits])
    weights = _weigh(logits, validation, prior)
    return Blend(
        [
            replace(member, weight=float(weight))
            for member, weight in zip(members, weights, strict=True)
            if weight
        ],
        histories[np.argmax(weights[: len(histories)])],
        validation,
        probabilities_of(np.tensordot(weights, list(logits.values()), 1), known.several),
    )


def _weigh(logits: dict[str, np.ndarray], validation: Targets, prior: dict[str, float]) -> np.ndarray:
    """Return the members' weights. The features alone, or the main network, decide unless beaten."""
    members, truth = list(logits.values()), validation.truth
    weights = blend_weights(members, truth, [prior[name] for name in logits])
    weights[weights < 0.04 * weights.max()] = 0  # Not worth its time in every prediction.
    if not weights.any():
        weights[0] = 0.01
    if validation.several or not len(validation):
        return weights
    for single in [name for name in ("smoothed", "regression") if name in logits]:
        scale = max(blend_weights([logits[single]], truth, [1.0])[0], 0.01)
        if not _beats(np.tensordot(weights, members, 1), scale * logits[single], truth):
            weights = np.array([scale if name == single else 0 for name in logits])
    return weights


def _beats(logits: np.ndarray, rival: np.ndarray, truth: np.ndarray) -> bool:
    """Tell whether the log-loss is far lower than the rival's, or surely lower with more nodes right."""
    gain = log_loss(rival, truth) - log_loss(logits, truth)
    more_right = np.sum(logits.argmax(axis=1) == truth) > np.sum(rival.argmax(axis=1) == truth)
    return bool(gain > _CLEAR_GAIN or (more_right and gain * len(truth) > _CHANCE_GAIN))
