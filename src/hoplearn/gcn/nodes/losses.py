"""The losses that a node network trains on."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoplearn.evaluation.targets import Multilabel
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.nodes.dataset import Nodes
from hoplearn.gcn.sampling import NodeBatch

#: Takes the positions of a batch among the training nodes.
Loss = Callable[[np.ndarray], Tensor]

_SHARPNESS = 2.5  # One over GRAND's temperature.
_EPOCHS_PER_TARGET = 5
_WARM_UP_EPOCHS = 30


def supervised_loss(network: nn.Module, train: Nodes, batch_of: Callable[[np.ndarray], NodeBatch]) -> Loss:
    """Return the mean negative log-likelihood of the labels."""
    truth = torch.tensor(train.targets.values, device=DEVICE.get())

    def loss(batch: np.ndarray) -> Tensor:
        logits, wanted = network(batch_of(train.rows[batch])), truth[torch.from_numpy(batch)]
        if not isinstance(train.targets, Multilabel):
            return functional.cross_entropy(logits, wanted)
        total = functional.binary_cross_entropy_with_logits(logits, wanted.float(), reduction="sum")
        return total / len(batch)

    return loss


def consistency_loss(network: nn.Module, train: Nodes, graph: NodeBatch) -> Loss:
    """Return the cross-entropy plus the consistency loss of GRAND (Feng et al., 2020).

    Every node's answer under dropout should match its sharpened answer without dropout. With few labels, one
    class would swallow the rest. So the fewer there are, the less this term weighs, and the less a class's
    share of the answers may drift from its share of the labels.
    """
    targets, device = train.targets, DEVICE.get()
    rows, truth = torch.tensor(train.rows, device=device), torch.tensor(targets.values, device=device)
    shares = torch.from_numpy(targets.shares()).to(device)[:, None]
    labels_per_class = len(targets) / len(targets.classes)
    max_weight, max_drift = min(1, labels_per_class / 8), 1 + labels_per_class / 10
    epoch, sharpened = 0, torch.empty(0)

    def loss(_: np.ndarray) -> Tensor:
        nonlocal epoch, sharpened
        # Classes run down the first axis: PyTorch's softmax is slow along a short last one.
        if epoch % _EPOCHS_PER_TARGET == 0:
            with torch.no_grad():
                sharpened = (network.eval()(graph) * _SHARPNESS).T.contiguous().softmax(dim=0)
                excess = sharpened.mean(dim=1, keepdim=True).clamp(min=1e-6) / shares
                sharpened *= (excess.clamp(1 / max_drift, max_drift) / excess) ** 2
                sharpened /= sharpened.sum(dim=0)
            network.train()
        logs = network(graph).T.contiguous().log_softmax(dim=0)
        disagreement = functional.mse_loss(logs.exp(), sharpened) * len(logs)
        weight, epoch = max_weight * min(1, epoch / _WARM_UP_EPOCHS), epoch + 1
        return weight * disagreement - logs[truth, rows].mean()

    return loss
