"""The losses that a node network trains on."""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.targets import Multiclass, Targets
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.losses import Labels
from hoplearn.gcn.sampling import NodeBatch

#: Takes the positions of a batch among the training nodes.
Loss = Callable[[np.ndarray], Tensor]

_SHARPNESS = 2.5  # One over GRAND's temperature.
_EPOCHS_PER_TARGET = 5
_WARM_UP_EPOCHS = 30


def supervised_loss(network: nn.Module, labels: Labels, batch_of: Callable[[Rows], NodeBatch]) -> Loss:
    """Return the loss of the network's outputs for a batch of the labels."""
    return lambda batch: labels.loss(network(batch_of(labels.rows[batch])), torch.from_numpy(batch))


def can_be_sharpened(targets: Targets) -> TypeGuard[Multiclass]:
    """Tell whether `consistency_loss` has common classes to choose between."""
    return isinstance(targets, Multiclass) and sum(~targets.rare()) > 1


def consistency_loss(network: nn.Module, labelled: Rows, targets: Multiclass, graph: NodeBatch) -> Loss:
    """Return the cross-entropy plus the consistency loss of GRAND (Feng et al., 2020).

    Every node's answer under dropout should match its sharpened answer without dropout. With few labels, one
    class would swallow the rest. So the fewer there are, the less this term weighs, and the less a class's
    share of the answers may drift from its share of the labels. Sharpening would wipe out a rare class, which
    is seldom the likeliest, so its probability is left as it is.
    """
    device = DEVICE.get()
    rows, truth = torch.tensor(labelled, device=device), torch.tensor(targets.values, device=device)
    shares, rare = (torch.from_numpy(one).to(device)[:, None] for one in (targets.shares(), targets.rare()))
    labels_per_class = len(targets) / len(targets.classes)
    max_weight, max_drift = min(1, labels_per_class / 8), 1 + labels_per_class / 10
    epoch, sharpened = 0, torch.empty(0)

    def loss(_: np.ndarray) -> Tensor:
        nonlocal epoch, sharpened
        if epoch % _EPOCHS_PER_TARGET == 0:
            with torch.no_grad():
                logits = network.eval()(graph).T.contiguous()
                kept = logits.softmax(dim=0) * rare
                sharpened = (logits * _SHARPNESS).masked_fill_(rare, -torch.inf).softmax(dim=0)
                excess = sharpened.mean(dim=1, keepdim=True).clamp(min=1e-6) / shares
                sharpened *= (excess.clamp(1 / max_drift, max_drift) / excess) ** 2
                sharpened = kept + sharpened / sharpened.sum(dim=0) * (1 - kept.sum(dim=0))
            network.train()
        logs = network(graph).T.contiguous().log_softmax(dim=0)
        disagreement = functional.mse_loss(logs.exp(), sharpened) * len(logs)
        weight, epoch = max_weight * min(1, epoch / _WARM_UP_EPOCHS), epoch + 1
        return weight * disagreement - logs[truth, rows].mean()

    return loss
