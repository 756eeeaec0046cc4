"""The network that turns a pair's features into a correction to its biases.

Several small networks train side by side in one set of tensors. Each part of the model (with every graph,
without the side graphs, without any) has one network a fold, which sees that part's features alone and
leaves out that fold's rows. The rows left out give an honest score, and the folds' mean is the prediction.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.apps.ratings.convolutions import PLAIN, RATING_GRAPH, SIDE_GRAPHS
from hoplearn.gcn.training import Schedule, train

PARTS = {"model": SIDE_GRAPHS, "without the side graphs": RATING_GRAPH, "without any graph": PLAIN}
FOLDS = 4

_BATCH = 256
_BATCHES_AN_EPOCH = 20
_LARGEST_INPUT = 5.0
_OUTPUT_SCALE = 0.3
_ROWS_AT_A_TIME = 8192


class RatingNetwork(nn.Module):
    """Parts x folds networks: a hidden layer beside a linear one, giving a mean and a log-variance."""

    centre: Tensor
    scale: Tensor
    visible: Tensor
    trust: Tensor

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        shape = len(PARTS), FOLDS
        self.first = nn.Parameter(torch.randn(*shape, inputs, hidden) * (3 * inputs) ** -0.5)
        self.first_bias = nn.Parameter(torch.randn(*shape, 1, hidden) * 0.1)
        self.second = nn.Parameter(torch.zeros(*shape, hidden, 2))
        self.direct = nn.Parameter(torch.zeros(*shape, inputs, 2))
        self.bias = nn.Parameter(torch.zeros(*shape, 1, 2))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.register_buffer("visible", torch.ones(len(PARTS), 1, inputs, 1))
        self.register_buffer("trust", torch.ones(len(PARTS), 1))

    def forward(self, features: Tensor, parts: int = len(PARTS)) -> Tensor:
        """Map rows x features to parts x folds x rows x 2."""
        inputs = ((features - self.centre) / self.scale).clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        weights = (torch.cat([self.first, self.direct], dim=3) * self.visible)[:parts]
        hidden, direct = (inputs @ weights).split([self.first.shape[3], 2], dim=3)
        hidden = nn.functional.silu(hidden + self.first_bias[:parts])
        return hidden @ self.second[:parts] + _OUTPUT_SCALE * direct + self.bias[:parts]

    def start(self, features: Tensor) -> Tensor:
        """Return parts x rows: the biases, with the neighbours' share where a part may see it."""
        return features[:, 0] + self.visible[:, 0, 1] * features[:, 1]

    @torch.no_grad()
    def corrections(self, features: Tensor, parts: int = len(PARTS)) -> Tensor:
        """Return parts x folds x rows."""
        outputs = [self(rows, parts)[..., 0] for rows in features.split(_ROWS_AT_A_TIME)]
        return _OUTPUT_SCALE * torch.cat(outputs, dim=2)

    def predict(self, features: Tensor, parts: int = len(PARTS)) -> Tensor:
        """Return parts x rows of ratings, in standard units."""
        return self.start(features)[:parts] + self.trust[:parts] * self.corrections(features, parts).mean(
            dim=1
        )


def fit_network(
    features: Tensor, sources: np.ndarray, ratings: Tensor, *, hidden: int, epochs: int, verbose: bool
) -> tuple[RatingNetwork, np.ndarray]:
    """Return the trained network, and the model's rating for each row from the fold that left it out."""
    device, rows = features.device, len(features)
    network = RatingNetwork(features.shape[1], hidden).to(device)
    spread = features.std(dim=0)  # A feature that never varied here is ignored from now on.
    network.centre[:], network.scale[:] = features.mean(dim=0), spread.clamp(min=1e-2).where(spread > 0, 1e30)
    network.visible[:, 0, :, 0] = torch.tensor(sources <= np.array(list(PARTS.values()))[:, None])
    targets = ratings - network.start(features)
    fold = (torch.randperm(rows) % FOLDS).to(device)
    learns = (fold != torch.arange(FOLDS, device=device)[:, None]).float()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.as_tensor(batch % rows, device=device)
        mean, log_variance = network(features[chosen]).unbind(dim=3)
        squares = (_OUTPUT_SCALE * mean - targets[:, None, chosen]) ** 2
        # Steady raters teach more than erratic ones, so rows count by their expected precision.
        precision = torch.exp(-log_variance.clamp(-3, 3))
        spread = squares.detach() * precision + log_variance.clamp(-3, 3)
        return ((squares * precision.detach() + _OUTPUT_SCALE * spread) * learns[:, chosen]).mean()

    schedule = Schedule(
        epochs=epochs,
        learning_rate=0.005,
        weight_decay=0.1,
        decoupled=True,
        anneal=True,
        batch_size=_BATCH * (1 + min(3, rows // 40_000)),
        most_batches=_BATCHES_AN_EPOCH,
    )
    repeats = -(-_BATCH * _BATCHES_AN_EPOCH // rows)  # A small table needs as many steps as a large one.
    train(network, loss, None, schedule, rows=rows * repeats, verbose=verbose)
    held_out = network.corrections(features)[:, fold, torch.arange(rows, device=device)]
    # Where the corrections do not help on the rows left out, the biases stand alone.
    slope = (held_out * targets).sum(dim=1) / (held_out.square().sum(dim=1) + 1e-9)
    network.trust[:, 0] = slope.clamp(0, 1.5)
    return network, (network.start(features) + network.trust * held_out)[0].cpu().numpy()
