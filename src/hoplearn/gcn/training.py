"""The one training loop, and a network's weights as the arrays of a model file."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.progress import progress
from hoplearn.gcn import parallel
from hoplearn.gcn.optimiser import Adam
from hoplearn.gcn.randomness import draw_seed, seeded

Network = TypeVar("Network", bound=nn.Module)

_USER_SETTINGS = ("epochs", "patience", "learning_rate", "weight_decay", "batch_size")
_MAX_WEIGHT = 1e6  # No sound network has a weight this large.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How to train.

    Attributes
    ----------
    epochs
        The max number of passes over the rows.
    patience
        Stop after this many epochs without a better validation score. None: never.
    learning_rate, weight_decay, decoupled
        As for `Adam`.
    anneal
        Let the learning rate fall along a cosine, to zero at the last epoch.
    warm_up
        The share of the epochs over which it first rises in a straight line. With `anneal`, this is the
        one-cycle schedule (Smith and Topin, 2019).
    clip
        The largest norm of a gradient.
    batch_size
        Rows per step, over all processes together. None: one step per epoch, on every row.
    max_batches
        End an epoch after this many steps, so that large data is validated often.
    check_every
        Epochs between validations. The last epoch is always validated.
    """

    epochs: int = 200
    patience: int | None = 20
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    decoupled: bool = False
    anneal: bool = False
    warm_up: float = 0.0
    clip: float | None = None
    batch_size: int | None = None
    max_batches: int | None = None
    check_every: int = 1

    def __post_init__(self) -> None:
        for name in ("epochs", "check_every"):
            check_count(name, getattr(self, name))
        for name in ("patience", "batch_size", "max_batches"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_number("learning_rate", self.learning_rate, above=0, at_most=1e30)
        check_number("weight_decay", self.weight_decay, at_least=0, at_most=1e30)

    def rate(self, epoch: int) -> float:
        """Return the learning rate of an epoch, counted from 1."""
        rising = self.warm_up * self.epochs
        if epoch < rising + 1:
            return self.learning_rate * min(1, epoch / rising)
        done = (epoch - 1 - rising) / (self.epochs - rising) if self.anneal else 0
        return self.learning_rate * ((1 + math.cos(math.pi * done)) / 2)

    def steps_per_epoch(self, rows: int) -> int:
        """Return the number of batches in an epoch over this many rows."""
        batches = math.ceil(rows / self.batch_size) if self.batch_size else 1
        return min(batches, self.max_batches or batches)

    def overridden_by(self, settings: object) -> "Schedule":
        """Return a copy with the epochs, patience, rates and batch size that a model's user has set."""
        given = {name: getattr(settings, name, None) for name in _USER_SETTINGS}
        return replace(self, **{name: value for name, value in given.items() if value is not None})


@dataclass
class History:
    """Each epoch's mean loss and validation score (NaN where none was taken), and the epoch kept."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best_epoch: int = 0
    best_score: float = math.nan
    #: What is counted, which names the index of `to_frame`.
    unit: str = "epoch"

    def to_frame(self) -> pd.DataFrame:
        """Return the columns `loss` and `validation`, by epoch from 1."""
        epochs = pd.RangeIndex(1, len(self.losses) + 1, name=self.unit)
        return pd.DataFrame({"loss": self.losses, "validation": self.scores}, index=epochs)


def train(
    network: nn.Module,
    loss: Callable[[np.ndarray], Tensor],
    score: Callable[[], float] | None = None,
    schedule: Schedule = Schedule(),
    *,
    rows: int = 0,
    description: str = "Training",
    verbose: bool = False,
) -> History:
    """Train a network, and leave it in evaluation mode with the weights that validated best.

    Batches follow PyTorch's seed, or that of `hoplearn.gcn.devices.running`. Under `torchrun`,
    the processes share each mini-batch and end with the same weights.

    Parameters
    ----------
    loss
        Given the numbers of a batch's rows, returns their mean loss.
    score
        Returns the validation score, where higher is better. It runs in evaluation mode, without
        gradients. Without it, every epoch runs and the last weights stay.
    rows
        The number of training rows. Not needed for a full batch whose `loss` ignores its argument.

    Raises
    ------
    InputError
        If training diverges: the loss or the weights explode, and the network does not recover.
    """
    optimiser = Adam(network.parameters(), schedule.learning_rate, schedule.weight_decay, schedule.decoupled)
    shared = schedule.batch_size is not None and parallel.ranks()[1] > 1
    if shared:
        parallel.share_weights(network)
    epochs = _epochs(rows, schedule, shared)
    history, best = History(), None
    steps: list[float] = []
    with progress(description, schedule.epochs, verbose) as bar, torch.enable_grad():
        network.zero_grad()
        network.train()
        for epoch, batches in zip(range(1, schedule.epochs + 1), epochs, strict=False):
            optimiser.learning_rate = schedule.rate(epoch)
            for batch in batches:
                steps.append(_step(optimiser, loss, batch, schedule.clip, shared))
                bar.advance(1 / len(batches))
            history.losses.append(sum(steps[-len(batches) :]) / len(batches))
            history.scores.append(math.nan)
            if score is None or (epoch % schedule.check_every and epoch < schedule.epochs):
                continue
            history.scores[-1] = current = _validate(network, score, shared)
            if best is None or current > history.best_score or math.isnan(history.best_score):
                history.best_epoch, history.best_score = epoch, current
                best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            bar.advance(0, f"loss {history.losses[-1]:.4g}, best epoch {history.best_epoch}")
            if schedule.patience is not None and epoch - history.best_epoch >= schedule.patience:
                break
    if best is None:
        history.best_epoch = len(history.losses)
    else:
        network.load_state_dict(best)
    bounded = all((parameter.abs() < _MAX_WEIGHT).all() for parameter in optimiser.parameters)
    if not bounded or _collapsed(steps, history.losses[history.best_epoch - 1]):
        raise _diverged()
    network.eval()
    return history


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    """Return a copy of a network's weights, as a model file holds them."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    """Undo `weights_of`, and put the network in evaluation mode."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    network.eval()


def rebuild_network(
    build: Callable[[], Network], weights: Mapping[str, np.ndarray], device: torch.device | str = "cpu"
) -> Network:
    """Build a network and give it saved weights, without moving the caller's random generator."""
    with seeded(0):
        network = build()
    load_weights(network, weights)
    return network.to(device)


def _epochs(rows: int, schedule: Schedule, shared: bool) -> Iterator[list[np.ndarray]]:
    """Yield each epoch's batches. An epoch cut short leaves its other batches to the next."""
    if schedule.batch_size is None:
        everything = [np.arange(rows)]
        while True:
            yield everything
    check_count("The number of training rows", rows)
    seed = draw_seed()
    generator = np.random.default_rng(int(parallel.agree(seed)) if shared else seed)
    while True:
        batches = np.array_split(generator.permutation(rows), math.ceil(rows / schedule.batch_size))
        steps = schedule.steps_per_epoch(rows)
        for start in range(0, len(batches) - steps + 1, steps):
            yield batches[start : start + steps]


def _step(
    optimiser: Adam, loss: Callable[[np.ndarray], Tensor], batch: np.ndarray, clip: float | None, shared: bool
) -> float:
    if shared:
        rank, processes = parallel.ranks()
        own = batch[rank::processes]
        value = loss(own if len(own) else batch)
        value.backward()
        value = parallel.average_gradients(optimiser.parameters, value, len(own) / len(batch))
    else:
        value = loss(batch)
        value.backward()
    if not math.isfinite(number := value.item()):
        raise _diverged()
    if clip is not None:
        nn.utils.clip_grad_norm_(optimiser.parameters, clip)
    optimiser.step()
    return number


def _validate(network: nn.Module, score: Callable[[], float], shared: bool) -> float:
    network.eval()
    with torch.no_grad():
        value = float(score())
    network.train()
    return parallel.agree(value) if shared else value


def _collapsed(steps: list[float], kept: float) -> bool:
    """Tell whether the steps' losses exploded, and the kept epoch's is hardly better than the first step's.

    Steps that are far too long leave dead units, and the same answer for every row. The median keeps one
    batch with an outlier from counting as an explosion.
    """
    exploded = pd.Series(steps).rolling(5, min_periods=3).median().max() > 3 * max(abs(steps[0]), 1)
    return exploded and kept > 0.8 * steps[0]


def _diverged() -> InputError:
    return InputError(
        "Training diverged: the loss grew, and the network learned nothing. Lower learning_rate, or scale "
        "very large inputs."
    )
