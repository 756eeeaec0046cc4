"""The default Q-networks, and the scaling that surrounds any network."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear

from hoplearn.core.errors import InputError
from hoplearn.gcn.layers import Linear, SeparateConvolution
from hoplearn.gcn.training import weights_of

# Actions differ by far less than states do, so their own part of a value moves more slowly.
_ADVANTAGE_SCALE = 0.25
_MOST_DEVIATIONS = 10


class DenseQNetwork(nn.Module):
    """Two normalised layers, then a value for the state plus an advantage for each action."""

    def __init__(self, n_features: int, n_actions: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Linear(n_features, hidden)
        self.second = nn.Linear(hidden, hidden)
        self.value = nn.Parameter(torch.zeros(1, hidden))
        self.advantages = nn.Parameter(torch.randn(n_actions, hidden) * 0.05 / hidden**0.5)

    def forward(self, features: Tensor) -> Tensor:
        """Map batch x features to batch x actions."""
        rows = features.flatten(1)
        for layer in (self.first, self.second):
            rows = layer_norm(linear(rows, layer.weight, layer.bias), (layer.out_features,)).relu_()
        return linear(rows, torch.add(self.value, self.advantages, alpha=_ADVANTAGE_SCALE))


class GraphQNetwork(nn.Module):
    """Graph convolutions that value each node as an action, on graphs of any size.

    A graph is an array with a row a node: 1 (0 for padding), the node's features, then its row of
    the normalised adjacency matrix.

    Parameters
    ----------
    n_actions
        For actions that are not nodes: this many are valued from the mean over the nodes.
    """

    def __init__(self, n_features: int, hidden: int, layers: int = 2, n_actions: int | None = None) -> None:
        super().__init__()
        self.n_features = n_features
        self.embedding = Linear(n_features, hidden)
        self.convolutions = nn.ModuleList(SeparateConvolution(hidden, hidden) for _ in range(layers))
        self.contexts = nn.ModuleList(Linear(hidden, hidden, bias=False) for _ in range(layers))
        self.summary = Linear(hidden, hidden)
        self.value = nn.Parameter(torch.zeros(hidden, n_actions or 1))
        self.advantage = None if n_actions else nn.Parameter(torch.randn(hidden) * 0.1 / hidden**0.5)

    def forward(self, graphs: Tensor) -> Tensor:
        """Map batch x nodes x (1 + features + nodes) to batch x actions."""
        present = graphs[:, None, :, 0]
        mean = present / present.sum(dim=2, keepdim=True).clamp(min=1)
        operator = graphs[:, :, 1 + self.n_features :].contiguous()
        nodes = self.embedding(graphs[:, :, 1 : 1 + self.n_features].contiguous()).relu_()
        for convolution, context in zip(self.convolutions, self.contexts, strict=True):
            nodes = nodes + (convolution(nodes, operator) + context(mean @ nodes)).relu_()
        values: Tensor = self.summary((mean @ nodes)[:, 0]).relu_() @ self.value
        return values if self.advantage is None else values + nodes @ self.advantage


@dataclass
class Scaling:
    """Between the environment's units and a network's: Q = offset + unit * network((x - centre) / spread).

    ``moments`` holds the count, the sum and the sum of squares of each feature seen, or has no columns
    if features need no scaling. One column is shared by all features, as suits the pixels of an image.
    """

    moments: np.ndarray
    offset: float = 0.0
    unit: float = 0.0
    _centre: np.ndarray = field(init=False)
    _factor: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        count, total, squares = self.moments
        mean = total / np.maximum(count, 1)
        variance = squares / np.maximum(count, 1) - mean**2
        # Flags and one-hot columns stay as they are: standardising would blow up the rare ones.
        is_flag = total == squares
        varies = ~is_flag & (variance > 1e-12 * mean**2)
        self._centre = np.where(is_flag, 0, mean).astype(np.float32)
        self._factor = (np.where(varies, variance, 1) ** -0.5).astype(np.float32)

    def updated(self, features: np.ndarray) -> "Scaling":
        """Return the scaling that also accounts for these rows."""
        if not self.moments.size:
            return self
        rows = features.reshape(-1, self.moments.shape[1]).astype(float)
        sums = [np.full(rows.shape[1], len(rows)), rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)]
        return Scaling(self.moments + sums, self.offset, self.unit)

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Standardise features."""
        if not self.moments.size:
            return features
        scaled = (features - self._centre) * self._factor
        return np.maximum(np.minimum(scaled, _MOST_DEVIATIONS, out=scaled), -_MOST_DEVIATIONS, out=scaled)

    def state(self) -> dict[str, Any]:
        """Return the arguments that make this scaling again."""
        return {"moments": self.moments, "offset": self.offset, "unit": self.unit}


@dataclass
class QFunction:
    """A network with its scaling, for acting. ``shape`` is that of one observation's input."""

    network: nn.Module
    scaling: Scaling
    shape: tuple[int, ...]
    device: torch.device

    def tensor(self, inputs: np.ndarray) -> Tensor:
        """Put scaled inputs on the device, giving flat rows the network's shape."""
        return torch.from_numpy(inputs.reshape(-1, *self.shape) if inputs.ndim == 2 else inputs).to(
            self.device
        )

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return the network's answers to scaled inputs."""
        with torch.inference_mode():
            answers: np.ndarray = self.network(self.tensor(inputs)).cpu().numpy()
        return answers

    def greedy(self, features: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the best legal action for each row of features."""
        return best_legal(self.outputs(self.scaling.inputs(features)), masks)

    def state(self) -> dict[str, Any]:
        """Return a copy of the weights, and the scaling."""
        return {"weights": weights_of(self.network), "scaling": self.scaling.state()}


def own_network(given: Any, shape: tuple[int, ...], n_actions: int) -> nn.Module:
    """Copy or make a user's network, and check that it maps inputs of this shape to a value an action."""
    if not callable(given):
        raise InputError(
            f"network must be a torch.nn.Module or a function that makes one, not {given!r:.60}."
        )
    network = copy.deepcopy(given) if isinstance(given, nn.Module) else given(math.prod(shape), n_actions)
    wanted = f"network must be a torch.nn.Module that maps inputs of shape {(2, *shape)} to {(2, n_actions)}"
    try:
        with torch.no_grad():
            found = tuple(network.cpu().eval()(torch.zeros(2, *shape)).shape)
    except (RuntimeError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{wanted}, and it failed: {error}") from error
    if found != (2, n_actions):
        raise InputError(f"{wanted}, and it gave {found}.")
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise InputError("network has no parameters to train.")
    return network


def best_legal(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the legal column of highest value in each row."""
    return np.where(masks, values, -np.inf).argmax(axis=1)
