"""Training the forecasting network on windows that are split by time, and calibrating it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.apps.traffic.network import Outputs, TrafficNetwork, Windows
from hoplearn.evaluation.metrics import rmse
from hoplearn.evaluation.stack import fit_weights
from hoplearn.evaluation.targets import Numbers
from hoplearn.gcn.training import History, Schedule, train

# A row is one sensor at one origin.
_ROWS_PER_BATCH = 1600
_ROWS_FOR_RIDGE = 200_000
_ROWS_TO_VALIDATE = 100_000
_MAX_ROWS = 20_000_000  # Over all the epochs, unless their number is given.
_MIN_BATCHES = 40
_MAX_BATCHES = 400
_PASSES = 3
_ENOUGH_STEPS = 500
# The last round, on all the rows, has this share of the first round's steps.
_CATCH_UP, _CATCH_UP_STAGES = 0.18, 4
_RIDGE_PENALTY = 10.0
_INTERVAL_WEIGHT = 0.3


class Calibration(NamedTuple):
    """The weight of the network's correction, the factor on each step's interval, and the RMSE with both."""

    shrinkage: float
    conformal_scale: np.ndarray
    rmse: float


class Trainer:
    """A network with the readings that it learns from. An origin is the last row of a window.

    `units` undo each sensor's standardisation, so that its errors count as they do in the RMSE.
    """

    def __init__(self, network: TrafficNetwork, windows: Windows, units: np.ndarray, coverage: float) -> None:
        self.network, self.windows, self.units, self.coverage = network, windows, units, coverage
        squares = torch.tensor((units / units.max()) ** 2, dtype=torch.float32, device=windows.device)
        self.weights = (0.8 * squares / squares.mean() + 0.2)[:, None, None]
        self.batch_size = int(np.clip(round(_ROWS_PER_BATCH / len(units)), 2, 64))

    def default_epochs(self, origins: np.ndarray) -> int:
        """Return the epochs that make three passes: up to six over a short history, fewer over a long one."""
        visits = min(_PASSES * len(origins), _MAX_ROWS / len(self.units))
        enough = min(math.ceil(_ENOUGH_STEPS * self.batch_size / len(origins)), 2 * _PASSES)
        return max(_PASSES, enough, round(visits / (self.batch_size * _MAX_BATCHES)))

    @torch.no_grad()
    def fit_ridge(self, origins: np.ndarray) -> None:
        """Solve for the linear forecast that the network starts from: one regression per step ahead."""
        size, horizon = self.network.ridge.shape
        gram = torch.eye(size, dtype=torch.float64, device=self.windows.device) * _RIDGE_PENALTY
        moments = gram.new_zeros(size, horizon)
        for batch in self.windows.batches(self._sample(origins, _ROWS_FOR_RIDGE)):
            features, _ = self.windows.inputs(batch)
            changes = self.windows.targets(batch) - features[..., :1]
            # The steps share one Gram matrix, in which a row counts as far as its targets are known.
            root = (self.weights * (~changes.isnan()).float().mean(dim=2, keepdim=True)).sqrt()
            inputs = (self.network.ridge_inputs(features) * root).flatten(0, 1).double()
            targets = changes.nan_to_num() * self.weights / root.clamp(min=1e-6)
            gram += inputs.T @ inputs
            moments += inputs.T @ targets.flatten(0, 1).double()
        self.network.ridge[:] = torch.linalg.solve(gram, moments)

    def train(
        self, origins: np.ndarray, validation: np.ndarray, epochs: int, rate: float, verbose: bool
    ) -> History:
        """Train, and keep the weights that do best at the `validation` origins. `rate` is Adam's."""
        return self._train(origins, lambda: -self._rmse(validation), epochs, _MAX_BATCHES, rate, verbose)

    def catch_up(self, origins: np.ndarray, epochs: int, rate: float, verbose: bool) -> None:
        """Train on for a fraction of so many `epochs`, at a lower rate that falls from stage to stage."""
        steps = _CATCH_UP * epochs * np.clip(len(origins) / self.batch_size, _MIN_BATCHES, _MAX_BATCHES)
        self._train(origins, None, _CATCH_UP_STAGES, math.ceil(steps / _CATCH_UP_STAGES), rate / 4, verbose)

    def calibrate(self, validation: np.ndarray) -> Calibration:
        """Weigh the correction, then scale the interval until it holds `coverage` of these readings.

        The second is conformalised quantile regression (Romano, Patterson and Candès, 2019), with a factor.
        """
        truth, outputs = self._validate(validation)
        known, residuals, correction = ~np.isnan(truth), truth - outputs.ridge, outputs.correction
        members = {"network": (correction * self.units)[known]}
        weights = fit_weights(members, Numbers((residuals * self.units)[known]), prior={"network": 0.5})
        shrinkage = min(weights["network"], 1.0)  # Training goes on, and will make a weak correction larger.
        errors = residuals - shrinkage * correction
        needed = np.maximum(-errors / outputs.below.clip(1e-6), errors / outputs.above.clip(1e-6))
        by_step = (needed[:, step][known[:, step]] for step in range(truth.shape[1]))
        scales = [np.quantile(one, self.coverage, method="higher") if len(one) else 1 for one in by_step]
        error = rmse(residuals * self.units, shrinkage * correction * self.units)
        return Calibration(shrinkage, np.array(scales, np.float32), error)

    def _train(
        self,
        origins: np.ndarray,
        score: Callable[[], float] | None,
        epochs: int,
        max_batches: int,
        rate: float,
        verbose: bool,
    ) -> History:
        repeated = np.tile(origins, math.ceil(_MIN_BATCHES * self.batch_size / len(origins)))
        schedule = Schedule(
            epochs=epochs,
            patience=None,
            learning_rate=rate,
            weight_decay=0.02,
            decoupled=True,
            anneal=True,
            batch_size=self.batch_size,
            max_batches=max_batches,
        )

        def loss(rows: np.ndarray) -> Tensor:
            return self._loss(repeated[rows])

        return train(self.network, loss, score, schedule, rows=len(repeated), verbose=verbose)

    def _validate(self, origins: np.ndarray) -> tuple[np.ndarray, Outputs[np.ndarray]]:
        origins = self._sample(origins, _ROWS_TO_VALIDATE)
        truth = self.windows.targets(origins).movedim(0, 2).cpu().numpy()
        return truth, self.network.predict(self.windows, origins)

    def _rmse(self, origins: np.ndarray) -> float:
        truth, outputs = self._validate(origins)
        return rmse(truth * self.units, (outputs.ridge + outputs.correction) * self.units)

    def _loss(self, origins: np.ndarray) -> Tensor:
        outputs, targets = self.network(*self.windows.inputs(origins)), self.windows.targets(origins)
        known, residuals = ~targets.isnan(), targets.nan_to_num() - outputs.ridge
        point = nn.functional.huber_loss(outputs.correction, residuals, reduction="none")
        # The pinball loss of both ends of the interval, which leaves the forecast itself alone.
        errors = residuals - outputs.correction.detach()
        beyond = (-errors - outputs.below).relu() + (errors - outputs.above).relu()
        interval = beyond + (outputs.below + outputs.above) * ((1 - self.coverage) / 2)
        return ((self.weights * point + _INTERVAL_WEIGHT * interval) * known).mean()

    def _sample(self, origins: np.ndarray, rows: int) -> np.ndarray:
        """Keep enough origins for about `rows` rows. A fixed stride could keep in step with the cycle."""
        return np.sort(np.random.default_rng(0).permutation(origins)[: max(rows // len(self.units), 100)])
