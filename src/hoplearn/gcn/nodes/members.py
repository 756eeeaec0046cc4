"""Training and applying each of the node classifiers that `NodeClassifier` blends."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoplearn.gcn.blending import log_loss
from hoplearn.gcn.inputs import Inputs, averaging, reach, smoothing
from hoplearn.gcn.networks import Separate, Smoothed, Textbook
from hoplearn.gcn.nodes import simple
from hoplearn.gcn.nodes.targets import Targets
from hoplearn.gcn.sampling import FANOUTS, Neighbourhoods, View, fits_full_batch
from hoplearn.gcn.settings import schedule_settings
from hoplearn.gcn.training import History, Schedule, load_weights, train, weights_of

_WITHOUT_NETWORK = ("propagation", "regression", "structure")
_BATCH_SIZE = 512
_MOST_SAMPLED_VALIDATION = 2000
_FEWEST_TO_STOP_BY = 10
_CHECK_EVERY = 5
_SHARPNESS = 2.5
_WARM_UP_EPOCHS = 30


@dataclass
class Member:
    """A fitted classifier, as plain data.

    Attributes
    ----------
    name
        "smoothed", "separate" or "gcn" for a network; "regression" on the features, or on the
        "structure"; or "propagation".
    choices
        Its sizes, and what validation chose: a network's epochs, or the regression's C.
    weight
        What its logits are multiplied by in the blend.
    """

    name: str
    arrays: dict[str, np.ndarray]
    choices: dict[str, Any]
    weight: float = 1.0


def fit_member(
    name: str,
    inputs: Inputs,
    known: Targets,
    validation: Targets,
    settings: dict[str, Any],
    device: torch.device,
) -> tuple[Member, np.ndarray, History | None]:
    """Return a fitted member, its logits for the validation nodes, and a network's history.

    `settings` are the classifier's parameters, overlaid for a refit with the member's `choices`.
    """
    if name in _WITHOUT_NETWORK:
        member = Member(name, {}, {})
        if name != "propagation":
            fitted = simple.fit_regression(
                _regressors(name, inputs), known, validation, settings.get("strength")
            )
            member.arrays["weights"], member.choices["strength"] = fitted
        return member, member_logits(member, inputs, known, device, validation.rows), None
    sampled = settings["batch_size"] or not fits_full_batch(inputs.adjacency, inputs.features, device)
    choices = {
        "hidden": settings["hidden"]
        or (16 if name == "gcn" else 32) * (1 if len(known.classes) <= 10 else 2),
        "hops": settings["hops"] or reach(inputs.adjacency),
    }
    # Samples reach two hops. The diffusion has no weights, so predictions can still take all of theirs.
    shallow = {"hops": min(choices["hops"], len(FANOUTS))} if sampled else {}
    network = _network(name, choices | shallow, inputs, known, settings["dropout"]).to(device)
    if known.several:  # Otherwise the first epochs go into learning that most classes are rare.
        network.last.bias.data.copy_(torch.from_numpy(simple.as_logits(simple.class_shares(known), True)))
    graph = _neighbourhoods(name, inputs, known, device)
    schedule = _schedule(name, len(known), settings, sampled, inputs)
    if sampled:
        checked = validation.at_most(_MOST_SAMPLED_VALIDATION, seed=0)
        loss, view = _labelled_loss(network, known, graph.sample, device), graph.sample(checked.rows)
    else:
        checked, view, labelled = validation, graph.whole(validation.rows), graph.whole(known.rows)
        loss = _labelled_loss(network, known, lambda _: labelled, device)
        if name == "smoothed" and not known.several:
            loss = _consistent_loss(network, known, graph.whole(), device)
    history = train(
        network,
        loss,
        (lambda: _fitness(network(view).cpu().numpy(), checked))
        if len(checked) >= _FEWEST_TO_STOP_BY
        else None,
        schedule,
        rows=len(known),
        description=f"Training the {name} network" + (" on sampled neighbourhoods" if sampled else ""),
        verbose=settings["verbose"],
    )
    # A refit on more labels takes as many steps, though its epochs may be longer.
    choices["steps"] = history.best_epoch * _steps_an_epoch(len(known), schedule)
    member, logits = Member(name, weights_of(network), choices), np.empty((0, len(known.classes)), np.float32)
    if len(validation):
        with torch.no_grad():
            logits = _loaded(member, inputs, known).to(device)(graph.whole(validation.rows)).cpu().numpy()
    return member, logits, history


@torch.no_grad()
def member_logits(
    member: Member, inputs: Inputs, known: Targets, device: torch.device, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return a member's logits for some nodes or all, before its weight."""
    chosen = slice(None) if rows is None else rows
    if rows is not None and not len(rows):
        return np.empty((0, len(known.classes)), np.float32)
    if member.name == "propagation":
        return simple.spread_labels(inputs.undirected(), known, torch.get_num_threads())[chosen]
    if member.name in _WITHOUT_NETWORK:
        return simple.regression_logits(_regressors(member.name, inputs)[chosen], member.arrays["weights"])
    view = _neighbourhoods(member.name, inputs, known, device).whole(rows)
    logits: np.ndarray = _loaded(member, inputs, known).to(device)(view).cpu().numpy()
    return logits


@torch.no_grad()
def member_vectors(
    member: Member, inputs: Inputs, known: Targets, device: torch.device, rows: np.ndarray
) -> np.ndarray:
    """Return a network's hidden layer for some nodes; for another member, its logits."""
    if member.name in _WITHOUT_NETWORK:
        return member_logits(member, inputs, known, device, rows)
    view = _neighbourhoods(member.name, inputs, known, device).whole(rows)
    vectors: np.ndarray = _loaded(member, inputs, known).to(device).embed(view).cpu().numpy()
    return vectors


def _regressors(name: str, inputs: Inputs) -> Any:
    return inputs.structure if name == "structure" and inputs.encoder else inputs.features


def _loaded(member: Member, inputs: Inputs, known: Targets) -> Any:
    with torch.random.fork_rng([]):
        network = _network(member.name, member.choices, inputs, known, dropout=0)
    load_weights(network, member.arrays)
    return network


def _network(name: str, choices: dict[str, Any], inputs: Inputs, known: Targets, dropout: float) -> Any:
    sizes = inputs.features.shape[1], choices["hidden"], len(known.classes)
    if name == "gcn":
        return Textbook(*sizes, dropout)
    if name == "smoothed":
        return Smoothed(*sizes, dropout, choices["hops"])
    return Separate(*sizes, dropout, context=2 * len(known.classes) + 1)


def _neighbourhoods(name: str, inputs: Inputs, known: Targets, device: torch.device) -> Neighbourhoods:
    adjacency = inputs.undirected()
    if name != "separate":
        return Neighbourhoods(smoothing(adjacency), inputs.features, device, symmetric=True)
    context = simple.label_context(adjacency, known, torch.get_num_threads())
    return Neighbourhoods(averaging(adjacency), inputs.features, device, context=context)


def _schedule(name: str, labels: int, settings: dict[str, Any], sampled: bool, inputs: Inputs) -> Schedule:
    # The penalty acts as a prior, so it fades as labels accumulate.
    penalty = (0.4 if sp.issparse(inputs.features) else 0.1) / max(labels, 100)
    schedule = {
        "gcn": Schedule(
            epochs=200, patience=50, learning_rate=0.01, weight_decay=5e-4 * min(1, 500 / labels)
        ),
        "smoothed": Schedule(epochs=250, patience=80, learning_rate=0.03, weight_decay=penalty),
        "separate": Schedule(epochs=250, patience=20, learning_rate=0.02, weight_decay=penalty),
    }[name]
    schedule = replace(schedule, check_every=_CHECK_EVERY)
    if sampled:
        schedule = replace(schedule, batch_size=settings["batch_size"] or _BATCH_SIZE, max_batches=20)
        length, steps = _steps_an_epoch(labels, schedule), int(np.clip(labels / 250, 300, 2000))
        epochs, between = steps // length, 20 // length
        schedule = replace(schedule, epochs=epochs, check_every=between, patience=8 * between, anneal=True)
    schedule = replace(schedule, **schedule_settings(settings))
    if "steps" in settings:
        return replace(schedule, epochs=-(-settings["steps"] // _steps_an_epoch(labels, schedule)))
    return schedule


def _steps_an_epoch(labels: int, schedule: Schedule) -> int:
    return min(-(-labels // (schedule.batch_size or labels)), schedule.max_batches or 1)


def _labelled_loss(
    network: nn.Module, known: Targets, view_of: Callable[[np.ndarray], View], device: torch.device
) -> Callable[[np.ndarray], Tensor]:
    truth = torch.tensor(known.truth, device=device)

    def loss(batch: np.ndarray) -> Tensor:
        logits, wanted = network(view_of(known.rows[batch])), truth[torch.from_numpy(batch)]
        if not known.several:
            return functional.cross_entropy(logits, wanted)
        total = functional.binary_cross_entropy_with_logits(logits, wanted.float(), reduction="sum")
        return total / len(batch)

    return loss


def _consistent_loss(
    network: nn.Module, known: Targets, view: View, device: torch.device
) -> Callable[[np.ndarray], Tensor]:
    """Add that every node's answer under dropout should match its sharpened answer without.

    With few labels, one class would swallow the rest. So the fewer there are, the less this term
    weighs, and the less a class's share of the answers may drift from its share of the labels.
    """
    rows, truth = torch.tensor(known.rows, device=device), torch.tensor(known.truth, device=device)
    shares = torch.from_numpy(simple.class_shares(known)).to(device)[:, None]
    labels_each = len(known) / len(known.classes)
    trust, drift = min(1, labels_each / 8), 1 + labels_each / 10
    epoch, sharpened = 0, torch.empty(0)

    def loss(_: np.ndarray) -> Tensor:
        nonlocal epoch, sharpened
        # Classes run down the first axis: PyTorch's softmax is slow along a short last one.
        if epoch % _CHECK_EVERY == 0:
            with torch.no_grad():
                sharpened = (network.eval()(view) * _SHARPNESS).T.contiguous().softmax(dim=0)
                excess = sharpened.mean(dim=1, keepdim=True).clamp(min=1e-6) / shares
                sharpened *= (excess.clamp(1 / drift, drift) / excess) ** 2
                sharpened /= sharpened.sum(dim=0)
            network.train()
        logs = network(view).T.contiguous().log_softmax(dim=0)
        disagreement = functional.mse_loss(logs.exp(), sharpened) * len(logs)
        weight, epoch = trust * min(1, epoch / _WARM_UP_EPOCHS), epoch + 1
        return weight * disagreement - logs[truth, rows].mean()

    return loss


def _fitness(logits: np.ndarray, validation: Targets) -> float:
    """Score an epoch. Accuracy alone moves in jumps, and the loss alone favours timid networks."""
    if validation.several:
        return -log_loss(logits, validation.truth)
    accuracy = float(np.mean(logits.argmax(axis=1) == validation.truth))
    return accuracy - 0.2 * log_loss(logits, validation.truth)
