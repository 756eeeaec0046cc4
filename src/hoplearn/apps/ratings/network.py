"""Training the perceptrons that turn a pair's features into a correction to its biases.

Each part of the model (with every graph, without the side graphs, without any) has one perceptron per fold.
They are tiny, so they train side by side in one set of tensors, and `fit_weights` then weighs each part's.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.apps.ratings.features import Features
from hoplearn.apps.ratings.members import MAX_INPUT, Biases, Perceptron
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.stack import Stack, fit_weights, weighted_sum
from hoplearn.evaluation.targets import Numbers
from hoplearn.gcn.training import Schedule, train, weights_of

_FOLDS = 4
_BATCH_SIZE = 256
_BATCHES_PER_EPOCH = 20
_OUTPUT_SCALE = 0.3
_MAX_INPUT_SCALE = 100
_ROWS_PER_PASS = 8192


class Perceptrons(nn.Module):
    """Parts x folds perceptrons with a skip connection. `visible` masks parts x inputs."""

    visible: Tensor

    def __init__(self, visible: np.ndarray, hidden: int) -> None:
        super().__init__()
        shape, inputs = (len(visible), _FOLDS), visible.shape[1]
        self.register_buffer("visible", torch.tensor(visible[:, None, :, None]).float())
        self.hidden = nn.Parameter(torch.randn(*shape, inputs, hidden) * (3 * inputs) ** -0.5)
        self.hidden_bias = nn.Parameter(torch.randn(*shape, 1, hidden) * 0.1)
        self.output = nn.Parameter(torch.zeros(*shape, hidden, 2))
        self.skip = nn.Parameter(torch.zeros(*shape, inputs, 2))
        self.bias = nn.Parameter(torch.zeros(*shape, 1, 2))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the corrections and the log-variances of their errors, each parts x folds x rows."""
        weights = torch.cat([self.hidden, self.skip], dim=3) * self.visible
        hidden, skip = (inputs @ weights).split([self.hidden.shape[3], 2], dim=3)
        outputs = (
            nn.functional.silu(hidden + self.hidden_bias) @ self.output + _OUTPUT_SCALE * skip + self.bias
        )
        mean, log_variance = outputs.unbind(dim=3)
        return _OUTPUT_SCALE * mean, log_variance.clamp(-3, 3)

    def mean_of_folds(self, part: int, inputs: list[str], standardizer: Standardizer) -> Perceptron:
        """Return the mean of a part's folds, which is one perceptron with all their hidden units."""
        arrays = {name: array[part] for name, array in weights_of(self).items()}
        seen = arrays["visible"].ravel() > 0
        skip, bias = arrays["skip"][:, seen, :1].mean(axis=0), arrays["bias"][:, 0, :1].mean(axis=0)
        return Perceptron(
            inputs,
            Standardizer(standardizer.centers[seen], standardizer.scales[seen]),
            LinearModel(np.hstack(arrays["hidden"][:, seen]), arrays["hidden_bias"].ravel()),
            arrays["output"][..., 0].ravel() * (_OUTPUT_SCALE / _FOLDS),
            LinearModel(skip * _OUTPUT_SCALE**2, bias * _OUTPUT_SCALE),
        )


def fit_stacks(
    features: Features,
    ratings: Numbers,
    parts: Mapping[str, Collection[str]],
    *,
    hidden: int,
    epochs: int,
    device: torch.device,
    verbose: bool,
) -> tuple[dict[str, Stack[Features]], dict[str, np.ndarray]]:
    """Return a stack for each part, which reads the features named, and its ratings out of fold."""
    matrix = np.column_stack(list(features.values()))
    fitted = Standardizer.fit(matrix)
    standardizer = Standardizer(fitted.centers, fitted.scales.clip(max=_MAX_INPUT_SCALE))
    names = np.repeat(list(features), [values[:1].size for values in features.values()])
    network = Perceptrons(np.array([np.isin(names, list(seen)) for seen in parts.values()]), hidden)
    biases = [
        Biases([name for name in ("biases", "neighbor prior") if name in seen]) for seen in parts.values()
    ]
    starts = np.array([member.decision_function(features) for member in biases])
    inputs = torch.tensor(standardizer.transform(matrix), device=device).clamp(-MAX_INPUT, MAX_INPUT)
    targets = torch.tensor(ratings.values - starts, device=device)
    corrections = _cross_fit(network.to(device), inputs, targets, epochs, verbose)
    stacks: dict[str, Stack[Features]] = {}
    held_out = {}
    for number, (part, seen) in enumerate(parts.items()):
        outputs = {"biases": starts[number], "perceptron": corrections[number]}
        perceptron = network.mean_of_folds(number, [name for name in features if name in seen], standardizer)
        residuals = Numbers(ratings.values - starts[number])  # The biases always count in full.
        weights = {"biases": 1.0} | fit_weights(outputs, residuals, prior={"perceptron": 0.5})
        stacks[part] = Stack({"biases": biases[number], "perceptron": perceptron}, weights)
        held_out[part] = weighted_sum(outputs, weights)
    return stacks, held_out


def _cross_fit(
    network: Perceptrons, inputs: Tensor, targets: Tensor, epochs: int, verbose: bool
) -> np.ndarray:
    """Train, and return parts x rows of corrections, each from the fold that left its row out."""
    device, rows = inputs.device, len(inputs)
    fold = (torch.randperm(rows) % _FOLDS).to(device)
    learns = (fold != torch.arange(_FOLDS, device=device)[:, None]).float()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.as_tensor(batch % rows, device=device)
        mean, log_variance = network(inputs[chosen])
        # A Gaussian likelihood with a variance per row: steady raters teach more than erratic ones.
        squares, precision = (mean - targets[:, None, chosen]) ** 2, torch.exp(-log_variance)
        of_variance = squares.detach() * precision + log_variance
        return ((squares * precision.detach() + _OUTPUT_SCALE * of_variance) * learns[:, chosen]).mean()

    schedule = Schedule(
        epochs=epochs,
        learning_rate=0.005,
        weight_decay=0.1,
        decoupled=True,
        anneal=True,
        batch_size=_BATCH_SIZE * (1 + min(3, rows // 40_000)),
        max_batches=_BATCHES_PER_EPOCH,
    )
    repeats = math.ceil(_BATCH_SIZE * _BATCHES_PER_EPOCH / rows)  # Small tables need as many steps as large.
    train(network, loss, None, schedule, rows=rows * repeats, verbose=verbose)
    with torch.no_grad():
        corrections = torch.cat([network(batch)[0] for batch in inputs.split(_ROWS_PER_PASS)], dim=2)
    return corrections[:, fold, torch.arange(rows, device=device)].cpu().numpy()
