"""The default Q-networks, and any network with its scaling."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, max_pool2d

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.envs.actions import ActionHeads
from hoplearn.gcn.layers import Linear, SAGEConvolution
from hoplearn.gcn.randomness import SeededConv2d, SeededLinear, normal
from hoplearn.rl.dqn.scaling import Scaling
from hoplearn.rl.updates import greedy_choices

# Actions differ by far less than states do, so their own part of a value moves more slowly.
_ADVANTAGE_SCALE = 0.25
_CHANNELS, _MAX_CELLS = 32, 160
# Rows and columns would drown the few maxima of the whole image, and each place would be learned apart.
_PLACE_SCALE = 0.1


class DenseQNetwork(nn.Module):
    """Two layers with layer normalisation, under a dueling head (Wang et al., 2016)."""

    def __init__(self, n_features: int, n_actions: int, hidden: int) -> None:
        super().__init__()
        self.first = SeededLinear(n_features, hidden)
        self.second = SeededLinear(hidden, hidden)
        self.value = nn.Parameter(torch.zeros(1, hidden))
        self.advantages = nn.Parameter(normal(n_actions, hidden) * 0.05 / hidden**0.5)

    def forward(self, features: Tensor) -> Tensor:
        """Map batch x features to batch x actions."""
        rows = features.flatten(1)
        for layer in (self.first, self.second):
            rows = layer_norm(linear(rows, layer.weight, layer.bias), (layer.out_features,)).relu_()
        return linear(rows, torch.add(self.value, self.advantages, alpha=_ADVANTAGE_SCALE))


class ImageQNetwork(nn.Module):
    """Convolutions that halve an image until it is small, max pooling, and a `DenseQNetwork`.

    Each channel's maximum over the image tells what is there, so what is learned from it holds in every
    place. Its maxima over each row and each column tell where.
    """

    def __init__(self, shape: tuple[int, int, int], n_actions: int, hidden: int) -> None:
        super().__init__()
        channels, height, width = shape
        self.convolutions = nn.ModuleList()
        while not self.convolutions or height * width > _MAX_CELLS:
            stride = 2 if height * width > _MAX_CELLS else 1
            height, width = math.ceil(height / stride), math.ceil(width / stride)
            outputs = _CHANNELS // 2 if height * width > _MAX_CELLS else _CHANNELS
            self.convolutions.append(SeededConv2d(channels, outputs, 3, stride, padding=1))
            channels = outputs
        self.dense = DenseQNetwork(_CHANNELS * (1 + height + width), n_actions, hidden)

    def forward(self, images: Tensor) -> Tensor:
        """Map batch x channels x height x width to batch x actions."""
        images = images.contiguous(memory_format=torch.channels_last)  # Gradients are faster so.
        for convolution in self.convolutions:
            images = convolution(images).relu_()
        height, width = images.shape[2:]
        rows, columns = max_pool2d(images, (1, width)), max_pool2d(images, (height, 1))
        places = _PLACE_SCALE * torch.cat([rows.flatten(1), columns.flatten(1)], dim=1)
        return self.dense(torch.cat([max_pool2d(rows, (height, 1)).flatten(1), places], dim=1))


class GraphQNetwork(nn.Module):
    """Graph convolutions that value each node as an action, on graphs of any size.

    A graph is an array with a row per node: 1 (0 for padding), the node's features, then its row of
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
        self.convolutions = nn.ModuleList(SAGEConvolution(hidden, hidden) for _ in range(layers))
        self.contexts = nn.ModuleList(Linear(hidden, hidden, bias=False) for _ in range(layers))
        self.summary = Linear(hidden, hidden)
        self.value = nn.Parameter(torch.zeros(hidden, n_actions or 1))
        self.advantage = None if n_actions else nn.Parameter(normal(hidden) * 0.1 / hidden**0.5)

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


@record("network weights")
@dataclass(frozen=True)
class Weights:
    """A `QFunction` as a model file holds it."""

    network: dict[str, np.ndarray]
    scaling: Scaling


@dataclass
class QFunction:
    """A network with its scaling, for acting. ``shape`` is that of one observation's input."""

    network: nn.Module
    scaling: Scaling
    shape: tuple[int, ...]
    heads: ActionHeads
    device: torch.device

    def tensor(self, inputs: np.ndarray) -> Tensor:
        """Put scaled inputs on the device, giving flat rows the network's shape."""
        shaped = inputs.reshape(-1, *self.shape) if inputs.ndim == 2 else inputs
        return torch.from_numpy(shaped).to(self.device)

    def outputs(self, inputs: np.ndarray, network: nn.Module | None = None) -> np.ndarray:
        """Return the answers to scaled inputs: of this network, or of another like it."""
        with torch.inference_mode():
            return (self.network if network is None else network)(self.tensor(inputs)).cpu().numpy()

    def greedy(self, features: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the best legal action for each row of features. Discrete ones are counted from 0."""
        choices = greedy_choices(self.outputs(self.scaling.inputs(features)), masks, self.heads.starts)
        return choices[:, 0] if self.heads.is_discrete else self.heads.actions(choices)


def own_network(given: Any, shape: tuple[int, ...], n_actions: int) -> nn.Module:
    """Copy or make a user's network, and check that it maps inputs of this shape to a value per action."""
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
