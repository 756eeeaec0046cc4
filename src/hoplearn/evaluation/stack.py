"""Stacking (Wolpert, 1992): estimators whose raw outputs are added, with weights fitted out of fold."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from scipy.optimize import minimize

from hoplearn.core.packing import record
from hoplearn.core.progress import progress
from hoplearn.core.threads import run_threads
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.metrics import accuracy
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.targets import Multiclass, Targets

Inputs = TypeVar("Inputs")
Read = TypeVar("Read", contravariant=True)
Truth = TypeVar("Truth", bound=Targets, covariant=True)

#: The name of a member whose outputs are the same for every row. Its weight may be negative.
INTERCEPT = "intercept"
# Departing from the prior by 1 costs as much as this much loss, summed over the held-out rows.
_PRIOR_STRENGTH = 1.0
# A member with less than this share of the largest weight is not worth its time in every prediction.
_MIN_SHARE = 0.04
# Where no member is of any use, the stack still ranks the classes, with probabilities that are nearly even.
_MIN_WEIGHT = 0.01
# A smaller gain in a row's loss may only be better calibration.
_CLEAR_GAIN = 0.1
_MIN_ROWS_TO_SCREEN = 400


@dataclass(frozen=True)
class Examples(Generic[Inputs, Truth]):
    """Some rows of the inputs, with their targets and perhaps times. The inputs are never copied."""

    inputs: Inputs
    rows: Rows
    targets: Truth
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Rows) -> Self:
        """Return some of these examples."""
        times = None if self.times is None else self.times[positions]
        return replace(self, rows=self.rows[positions], targets=self.targets[positions], times=times)

    def none(self) -> Self:
        """Return no examples, to stand for a missing validation set."""
        return self.take(np.empty(0, np.intp))


class Predictor(Protocol[Read]):
    """A fitted member: a record of plain data, which a model file can hold."""

    def decision_function(self, inputs: Read) -> np.ndarray:
        """Return raw outputs for the inputs."""


@dataclass(frozen=True)
class Fit(Generic[Inputs]):
    """A fitted member, and its raw outputs for the validation examples."""

    predictor: Predictor[Inputs]
    outputs: np.ndarray


class Estimator(ABC, Generic[Inputs, Truth]):
    """A way to fit one member of a stack.

    Attributes
    ----------
    prior
        The member's weight until held-out rows say otherwise.
    """

    prior: float

    @abstractmethod
    def fit(self, train: Examples[Inputs, Truth], validation: Examples[Inputs, Truth]) -> Fit[Inputs]:
        """Train on `train`. `validation` may choose settings such as the epochs, and may be empty."""

    def refit(self, train: Examples[Inputs, Truth], folds: Sequence[Predictor[Inputs]]) -> Predictor[Inputs]:
        """Return the member to keep. It may reuse what the `folds` chose, or be their average."""
        return self.fit(train, train.none()).predictor


@record("stack")
@dataclass
class Stack(Generic[Inputs]):
    """Fitted members, by name. Those without a weight are kept as baselines, and add nothing."""

    members: dict[str, Predictor[Inputs]]
    weights: dict[str, float]

    def decision_function(self, inputs: Inputs) -> np.ndarray:
        """Return the weighted sum of the members' raw outputs."""
        weighted = (
            weight * self.members[name].decision_function(inputs) for name, weight in self.weights.items()
        )
        return sum(weighted, start=next(weighted))


@dataclass(frozen=True)
class StackFit(Generic[Inputs, Truth]):
    """A stack, and how it did out of fold.

    Attributes
    ----------
    held_out
        The examples of all the folds.
    outputs
        Each estimator's raw outputs for them, from the copy that was not trained on them.
    folds
        Those copies.
    """

    stack: Stack[Inputs]
    held_out: Examples[Inputs, Truth]
    outputs: dict[str, np.ndarray]
    folds: dict[str, list[Predictor[Inputs]]]

    def stacked_outputs(self) -> np.ndarray:
        """Return the stack's raw outputs for the held-out examples."""
        return weighted_sum(self.outputs, self.stack.weights)


@dataclass(frozen=True)
class Job(Generic[Inputs, Truth]):
    """The fit of one estimator on one fold or, with `earlier` fits, its refit. It can be pickled."""

    name: str
    estimator: Estimator[Inputs, Truth]
    examples: Examples[Inputs, Truth]
    fold: Split | None = None
    earlier: Sequence[Predictor[Inputs]] = ()

    def run(self) -> Fit[Inputs]:
        """Do the work."""
        if self.fold is None:
            return Fit(self.estimator.refit(self.examples, self.earlier), np.empty(0))
        return self.estimator.fit(self.examples.take(self.fold.train), self.examples.take(self.fold.test))


def run_on_threads(jobs: Sequence[Job], threads: int, verbose: bool) -> list[Fit]:
    """Run jobs side by side, under one progress bar."""
    with progress("Training", len(jobs), verbose and bool(jobs)) as bar:

        def run(job: Job) -> Fit:
            fit = job.run()
            bar.advance()
            return fit

        return run_threads(run, jobs, threads)


def fit_stack(
    estimators: Mapping[str, Estimator[Inputs, Truth]],
    examples: Examples[Inputs, Truth],
    folds: Sequence[Split],
    *,
    refit: bool = True,
    keep: Collection[str] = (),
    prefer: Sequence[str] = (),
    screen: Collection[str] = (),
    run: Callable[[list[Job]], Iterable[Fit]] = lambda jobs: map(Job.run, jobs),
) -> StackFit[Inputs, Truth]:
    """Fit every estimator on every fold, weigh them on the held-out rows, and refit those that count.

    Parameters
    ----------
    folds
        Positions in `examples`. Without any, the priors are the weights.
    refit
        False keeps the members of the first fold, which never saw its held-out rows.
    keep
        Members to keep even without a weight.
    prefer
        Simple members. The first that the stack does not beat by the Bayesian information criterion
        decides alone. For classes, a stack with a small gain must also get more rows right.
    screen
        Slow members, which are given up if they are far behind the best after a first fold of many rows.
    run
        Runs jobs and returns their results in order: on threads or processes, if the estimators allow.
    """
    folds = folds or [Split(np.arange(len(examples)), np.empty(0, np.intp))]
    held_out = examples.take(np.concatenate([fold.test for fold in folds]))
    fits: dict[str, list[Fit[Inputs]]] = {name: [] for name in estimators}
    screens = screen and len(folds[0].test) >= _MIN_ROWS_TO_SCREEN
    for group in (folds[:1], folds[1:]) if screens else (folds,):
        if all(fits.values()) and group:
            first = {name: fits[name][0].outputs for name in fits}
            contenders = _contenders(first, examples.targets[folds[0].test])
            fits = {name: fits[name] for name in fits if name in contenders or name not in screen}
        done = iter(run([Job(name, estimators[name], examples, fold) for name in fits for fold in group]))
        fits = {name: fits[name] + [next(done) for _ in group] for name in fits}
    outputs = {name: np.concatenate([fit.outputs for fit in fits[name]]) for name in fits}
    predictors = {name: [fit.predictor for fit in fits[name]] for name in fits}
    weights = fit_weights(outputs, held_out.targets, {name: estimators[name].prior for name in fits})
    if len(held_out):
        weights = _simplest(outputs, held_out.targets, weights, prefer)
    members = {name: predictors[name][0] for name in fits if name in weights or name in keep}
    if refit and len(held_out):
        refits = run([Job(name, estimators[name], examples, earlier=predictors[name]) for name in members])
        members = {name: fit.predictor for name, fit in zip(members, refits, strict=True)}
    return StackFit(Stack(members, weights), held_out, outputs, predictors)


def fit_weights(
    outputs: Mapping[str, np.ndarray], targets: Targets, prior: Mapping[str, float]
) -> dict[str, float]:
    """Return positive weights for the members in `prior` that help to minimise the targets' loss.

    The weights need not add up to 1, so they also calibrate probabilities. They lean towards the prior,
    which decides where there are few rows.
    """
    start = np.array(list(prior.values()), np.float64)
    stacked = np.stack([outputs[name] for name in prior], axis=-1, dtype=np.float64)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, distance = stacked @ weights, weights - start
        loss = targets.loss(total) * len(targets) + _PRIOR_STRENGTH * distance @ distance
        gradient = np.tensordot(targets.gradient(total), stacked, total.ndim)
        return loss, gradient + 2 * _PRIOR_STRENGTH * distance

    is_signed = np.array([name == INTERCEPT for name in prior])
    bounds = [(None if signed else 0, None) for signed in is_signed]
    weights = minimize(objective, start, jac=True, bounds=bounds).x if len(targets) else start
    if not weights[~is_signed].any():
        weights[start.argmax()] = _MIN_WEIGHT
    kept = is_signed | (weights >= _MIN_SHARE * weights[~is_signed].max())
    if weights[~kept].any():  # The others take over what the small ones did.
        return fit_weights(outputs, targets, dict(itertools.compress(prior.items(), kept)))
    return dict(itertools.compress(zip(prior, weights.tolist(), strict=True), kept))


def calibrated_loss(outputs: np.ndarray, targets: Targets) -> float:
    """Return the loss of some outputs at their best scale and intercept: what a stack could make of them."""
    pair = {"alone": outputs, INTERCEPT: np.broadcast_to(targets.constant(), outputs.shape)}
    return targets.loss(weighted_sum(pair, fit_weights(pair, targets, {"alone": 1.0, INTERCEPT: 0.0})))


def _contenders(outputs: Mapping[str, np.ndarray], targets: Targets) -> list[str]:
    """Return the members that alone gain over a constant at least two thirds of what the best one does."""
    constant = targets.loss(np.broadcast_to(targets.constant(), (len(targets), targets.width)))
    gains = {name: constant - calibrated_loss(own, targets) for name, own in outputs.items()}
    best = max(gains.values())
    return [name for name, gain in gains.items() if gain >= best - abs(best) / 3]


def _simplest(
    outputs: Mapping[str, np.ndarray], targets: Targets, weights: dict[str, float], prefer: Sequence[str]
) -> dict[str, float]:
    for name in filter(outputs.__contains__, prefer):
        alone = fit_weights(outputs, targets, {name: 1.0})
        stacked, single = weighted_sum(outputs, weights), weighted_sum(outputs, alone)
        gain = targets.loss(single) - targets.loss(stacked)
        if len(targets) * gain <= len(weights.keys() - {name}) * np.log(len(targets)) / 2:
            return alone
        must_be_right = isinstance(targets, Multiclass) and gain < _CLEAR_GAIN
        if must_be_right and accuracy(targets.values, stacked) <= accuracy(targets.values, single):
            return alone
    return weights


def weighted_sum(outputs: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """Add the members' raw outputs by their weights."""
    return np.tensordot(list(weights.values()), np.stack([outputs[name] for name in weights]), axes=1)
