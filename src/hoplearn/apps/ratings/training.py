"""Training the perceptrons, on ratings that were hidden while their features were computed.

Each part of the model (with every graph, without the side graphs, without any) has one perceptron per fold.
They are tiny, so they train side by side in one set of tensors.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hoplearn.apps.ratings.features import FeatureFitter, Features, PairFeatures
from hoplearn.apps.ratings.matrices import rating_matrix
from hoplearn.apps.ratings.perceptron import MAX_INPUT, Perceptron
from hoplearn.core.progress import progress
from hoplearn.core.threads import run_threads
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.stack import fit_weights
from hoplearn.evaluation.targets import Numbers
from hoplearn.gcn.randomness import generator, normal
from hoplearn.gcn.training import Schedule, train, weights_of

_TENTHS = 10
_ENOUGH_HIDDEN = 20_000
_NEWCOMER_SHARE = 0.02
_FOLDS = 2
_BATCH_SIZE = 512
_BATCHES_PER_EPOCH = 20
_OUTPUT_SCALE = 0.3
_MAX_INPUT_SCALE = 100
_ROWS_PER_PASS = 8192
_BIASES = ["biases", "neighbor prior"]
_PLAIN = ["biases", "profiles", "factors", "popularity"]
_FROM_RATING_GRAPHS = ["similar items' bias", "coarse SVD", "SVD", "shared raters kNN", "residual kNN"]


class Hidden(NamedTuple):
    """Hidden ratings. Those that are not `typical` belong to a user or item that was made to look new."""

    features: Features
    ratings: np.ndarray
    typical: np.ndarray


def fit_features(ratings: sp.csr_array, fitter: FeatureFitter, verbose: bool) -> tuple[PairFeatures, Hidden]:
    """Fit the features on all ratings. Also hide some in turn, and describe them by a fit on the rest."""
    entries = ratings.tocoo()
    (users, items), turns = entries.coords, list(_hide(entries, fitter.seed))

    def describe(hidden: np.ndarray, typical: np.ndarray) -> Hidden:
        known = rating_matrix(users[~hidden], items[~hidden], entries.data[~hidden], ratings.shape)
        features = fitter.fit(known).compute(users[hidden], items[hidden])
        bar.advance()
        return Hidden(features, entries.data[hidden], typical[hidden])

    jobs: list[Callable[[], Any]] = [partial(fitter.fit, ratings)]
    jobs += [partial(describe, *turn) for turn in turns]
    with progress("Computing features", len(turns), verbose) as bar:
        final, *described = run_threads(operator.call, jobs, fitter.threads)
    features, values, typical = zip(*described, strict=True)
    joined = {name: np.concatenate([turn[name] for turn in features]) for name in features[0]}
    return final, Hidden(joined, np.concatenate(values), np.concatenate(typical))


def _hide(entries: sp.coo_array, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the hidden ratings, and the typical ones: a tenth is hidden, and most of a few users and items.

    Those few teach the perceptron what to make of a newcomer, even where nobody in the data is one.
    """
    random = np.random.default_rng(seed)
    tenth = random.permutation(entries.nnz) % _TENTHS
    for turn in range(min(_TENTHS, math.ceil(_ENOUGH_HIDDEN * _TENTHS / entries.nnz))):
        hidden, typical = tenth == turn, tenth == turn
        for nodes, size in zip(entries.coords, entries.shape, strict=True):
            new = np.zeros(size, bool)
            new[random.choice(size, int(_NEWCOMER_SHARE * size), replace=False)] = True
            kept_share = random.integers(-4, 8, size).clip(0) / np.bincount(nodes, minlength=size).clip(1)
            if new[nodes].mean() < 0.25:  # One item can hold most of the ratings.
                hidden |= new[nodes] & (random.random(entries.nnz) >= kept_share[nodes])
                typical &= ~new[nodes]
        yield hidden, typical


class Perceptrons(nn.Module):
    """Parts x folds perceptrons with a skip connection. `visible` masks parts x inputs."""

    visible: Tensor

    def __init__(self, visible: np.ndarray, hidden: int) -> None:
        super().__init__()
        shape, inputs = (len(visible), _FOLDS), visible.shape[1]
        self.register_buffer("visible", torch.tensor(visible[:, None, :, None]).float())
        self.hidden = nn.Parameter(normal(*shape, inputs, hidden) * (3 * inputs) ** -0.5)
        self.hidden_bias = nn.Parameter(normal(*shape, 1, hidden) * 0.1)
        self.output = nn.Parameter(torch.zeros(*shape, hidden, 1))
        self.skip = nn.Parameter(torch.zeros(*shape, inputs, 1))
        self.bias = nn.Parameter(torch.zeros(*shape, 1, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return parts x folds x rows of corrections."""
        weights = torch.cat([self.hidden, self.skip], dim=3) * self.visible
        hidden, skip = (inputs @ weights).split([self.hidden.shape[3], 1], dim=3)
        outputs = nn.functional.silu(hidden + self.hidden_bias) @ self.output + _OUTPUT_SCALE * skip
        return _OUTPUT_SCALE * (outputs + self.bias)[..., 0]

    def mean_of_folds(self, part: int) -> tuple[LinearModel, np.ndarray, LinearModel]:
        """Return the hidden, output and skip layers of one perceptron with the hidden units of all folds."""
        arrays = {name: array[part] for name, array in weights_of(self).items()}
        seen = arrays["visible"].ravel() > 0
        skip, bias = arrays["skip"][:, seen].mean(axis=0), arrays["bias"][:, 0].mean(axis=0)
        return (
            LinearModel(np.hstack(arrays["hidden"][:, seen]), arrays["hidden_bias"].ravel()),
            arrays["output"].ravel() * (_OUTPUT_SCALE / _FOLDS),
            LinearModel(skip * _OUTPUT_SCALE**2, bias * _OUTPUT_SCALE),
        )


def fit_perceptrons(
    examples: Hidden, has_side_graphs: bool, hidden: int, epochs: int, device: torch.device, verbose: bool
) -> tuple[dict[str, Perceptron], np.ndarray]:
    """Return the perceptron of the model and of each ablation, and the model's errors out of fold."""
    features = examples.features
    parts = {"model": list(features)}
    if has_side_graphs:
        parts["without the side graphs"] = _PLAIN + _FROM_RATING_GRAPHS
    parts["without any graph"] = _PLAIN
    biases = [[name for name in _BIASES if name in seen] for seen in parts.values()]
    residuals = np.array([examples.ratings - sum(features[name] for name in names) for names in biases])
    matrix = np.column_stack(list(features.values()))
    fitted = Standardizer.fit(matrix)
    centers, scales = fitted.centers, fitted.scales.clip(max=_MAX_INPUT_SCALE)
    inputs = Standardizer(centers, scales).transform(matrix).clip(-MAX_INPUT, MAX_INPUT)
    columns = np.repeat(list(features), [values[:1].size for values in features.values()])
    visible = np.array([np.isin(columns, seen) for seen in parts.values()])
    network = Perceptrons(visible, hidden).to(device)
    corrections = _cross_fit(network, inputs, residuals, epochs, verbose)
    perceptrons = {}
    for at, (part, seen) in enumerate(parts.items()):
        weight = fit_weights({part: corrections[at]}, Numbers(residuals[at]), prior={part: 0.5})[part]
        standardizer = Standardizer(centers[visible[at]], scales[visible[at]])
        names = [name for name in features if name in seen]
        perceptrons[part] = Perceptron(biases[at], weight, names, standardizer, *network.mean_of_folds(at))
    return perceptrons, residuals[0] - perceptrons["model"].weight * corrections[0]


def _cross_fit(
    network: Perceptrons, features: np.ndarray, residuals: np.ndarray, epochs: int, verbose: bool
) -> np.ndarray:
    """Train, and return parts x rows of corrections, each from the fold that left its row out."""
    device, rows = network.visible.device, len(features)
    inputs, targets = torch.tensor(features, device=device), torch.tensor(residuals, device=device)
    fold = (torch.randperm(rows, generator=generator()) % _FOLDS).to(device)
    learns = (fold != torch.arange(_FOLDS, device=device)[:, None]).float()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.as_tensor(batch % rows, device=device)
        return ((network(inputs[chosen]) - targets[:, None, chosen]) ** 2 * learns[:, chosen]).mean()

    schedule = Schedule(
        epochs=epochs,
        learning_rate=min(0.02, 0.16 / epochs),  # Long training at a high rate overfits the newcomers.
        weight_decay=0.1,
        decoupled=True,
        anneal=True,
        batch_size=_BATCH_SIZE * (2 if rows >= 40_000 else 1),
        max_batches=_BATCHES_PER_EPOCH,
    )
    repeats = math.ceil(_BATCH_SIZE * _BATCHES_PER_EPOCH / rows)  # Small tables need as many steps as large.
    train(network, loss, None, schedule, rows=rows * repeats, verbose=verbose)
    with torch.no_grad():
        corrections = torch.cat([network(batch) for batch in inputs.split(_ROWS_PER_PASS)], dim=2)
    return corrections[:, fold, torch.arange(rows, device=device)].cpu().numpy()
