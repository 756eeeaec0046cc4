"""Training the forecasting network on windows that are split by time."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.apps.traffic.network import TrafficNetwork, Windows
from hoplearn.gcn.training import History, Schedule, train

_ROWS_A_BATCH = 1600  # Sensors x origins.
_ROWS_AT_A_TIME = 20_000
_ROWS_FOR_RIDGE = 200_000
_ROWS_TO_VALIDATE = 100_000
_RIDGE_PENALTY = 10.0
_FEWEST_BATCHES = 40
_PASSES = 6
_MOST_ROWS = 20_000_000  # Over all the epochs, unless their number is given.
_MOST_BATCHES = 400
_INTERVAL_WEIGHT = 0.3
_HUBER = 1.0


class Trainer:
    """A network with the readings that it learns from. An origin is the last row of a window.

    ``scale`` is each sensor's unit, by which its errors count as they do in the RMSE.
    """

    def __init__(self, network: TrafficNetwork, windows: Windows, scale: np.ndarray, coverage: float) -> None:
        self.network, self.windows, self.coverage = network, windows, coverage
        self.scale = torch.tensor(scale, dtype=torch.float32, device=windows.device)[:, None, None]
        squares = (self.scale / self.scale.max()) ** 2
        self.weights = 0.8 * squares / squares.mean() + 0.2
        self.batch_size = int(np.clip(round(_ROWS_A_BATCH / len(scale)), 2, 64))
        self.answered = ~windows.readings.isnan().all(dim=0).cpu().numpy()

    def origins(self, start: int, stop: int) -> np.ndarray:
        """Return the origins whose targets lie in these rows, and are not all gaps."""
        origins = np.arange(max(start, self.windows.window) - 1, stop - self.windows.horizon)
        answers = np.append(0, self.answered.cumsum())
        return origins[answers[origins + 1 + self.windows.horizon] > answers[origins + 1]]

    def usual_epochs(self, origins: np.ndarray) -> int:
        """Return the epochs that make six passes, or fewer passes over a long history."""
        passes = min(_PASSES * len(origins), _MOST_ROWS / len(self.scale))
        return max(_PASSES, round(passes / (self.batch_size * _MOST_BATCHES)))

    @torch.no_grad()
    def fit_ridge(self, origins: np.ndarray) -> None:
        """Solve for the linear forecast that the network starts from: one regression a step ahead."""
        size, horizon = self.network.ridge.shape
        gram = torch.eye(size, dtype=torch.float64, device=self.windows.device) * _RIDGE_PENALTY
        moments = gram.new_zeros(size, horizon)
        for batch in batches(self._thin(origins, _ROWS_FOR_RIDGE), len(self.scale)):
            features, _ = self.windows.inputs(batch)
            changes = self.windows.targets(batch) - features[..., :1]
            known = ~changes.isnan()
            # The steps share one Gram matrix, in which a row counts as far as its targets are known.
            root = (self.weights * known.float().mean(dim=2, keepdim=True)).sqrt()
            inputs = (self.network.ridge_inputs(features) * root).flatten(0, 1).double()
            gram += inputs.T @ inputs
            moments += (
                inputs.T @ (changes.nan_to_num() * self.weights / root.clamp(min=1e-6)).flatten(0, 1).double()
            )
        self.network.ridge[:] = torch.linalg.solve(gram, moments)

    def train(
        self,
        origins: np.ndarray,
        validation: np.ndarray | None,
        epochs: int,
        learning_rate: float,
        verbose: bool,
    ) -> History:
        """Train, and keep the weights that do best at the ``validation`` origins."""
        size = self.batch_size
        repeated = np.tile(origins, math.ceil(_FEWEST_BATCHES * size / len(origins)))
        schedule = Schedule(
            epochs=epochs,
            patience=None,
            learning_rate=learning_rate,
            weight_decay=0.02,
            decoupled=True,
            anneal=True,
            batch_size=size,
            most_batches=_MOST_BATCHES,
        )

        def score() -> float:
            assert validation is not None
            return -self._rmse(self.errors(validation)[0])

        return train(
            self.network,
            lambda rows: self._loss(repeated[rows]),
            None if validation is None else score,
            schedule,
            rows=len(repeated),
            verbose=verbose,
        )

    def errors(self, origins: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """Return truth minus forecast, the interval's reaches, and the forecast minus the ridge's."""
        origins = self._thin(origins, _ROWS_TO_VALIDATE)
        forecast, reach, ridge = run(self.network, self.windows, origins)
        return self.windows.targets(origins) - forecast, reach, forecast - ridge

    def calibrate(self, validation: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Return how far to trust the network over the ridge, each step's widening, and the RMSE.

        With the widening, the interval holds ``coverage`` of the validation readings.
        """
        errors, reach, corrections = self.errors(validation)
        weighted = corrections * self.scale**2 * ~errors.isnan()
        slope = 1 + (weighted * errors).nansum() / (weighted * corrections).sum().clamp(min=1e-30)
        trust = float(slope.clamp(0, 1))
        errors = errors + (1 - trust) * corrections
        needed = (
            torch.maximum(-errors / reach[0], errors / reach[1]).flatten(0, 1).nan_to_num(torch.nan, 1e6, 1e6)
        )
        widening = needed.nanquantile(self.coverage, dim=0, interpolation="higher").nan_to_num(1)
        return trust, widening.cpu().numpy(), self._rmse(errors)

    def _loss(self, origins: np.ndarray) -> Tensor:
        forecast, reach, _ = self.network(*self.windows.inputs(origins))
        targets = self.windows.targets(origins)
        known, targets = ~targets.isnan(), targets.nan_to_num()
        point = nn.functional.huber_loss(forecast, targets, reduction="none", delta=_HUBER)
        # The pinball loss of both ends of the interval, which leaves the forecast itself alone.
        errors = targets - forecast.detach()
        beyond = (torch.stack([-errors, errors]) - reach).relu()
        interval = (beyond + reach * ((1 - self.coverage) / 2)).sum(dim=0)
        return ((self.weights * point + _INTERVAL_WEIGHT * interval) * known).mean()

    def _rmse(self, errors: Tensor) -> float:
        return float((errors * self.scale).double().square().nanmean().sqrt())

    def _thin(self, origins: np.ndarray, rows: int) -> np.ndarray:
        """Keep enough origins for about ``rows`` rows. A fixed stride could keep in step with the cycle."""
        most = max(rows // len(self.scale), 100)
        return np.sort(np.random.default_rng(0).permutation(origins)[:most])


def batches(origins: np.ndarray, sensors: int) -> list[np.ndarray]:
    """Split origins so that each batch's tensors stay small."""
    return np.array_split(origins, min(len(origins), math.ceil(len(origins) * sensors / _ROWS_AT_A_TIME)))


@torch.no_grad()
def run(network: TrafficNetwork, windows: Windows, origins: np.ndarray) -> tuple[Tensor, ...]:
    """Return the network's outputs at any number of origins."""
    outputs = [network(*windows.inputs(batch)) for batch in batches(origins, len(windows.readings))]
    return tuple(torch.cat(parts, dim=-2) for parts in zip(*outputs, strict=True))
