"""The daily and weekly cycle: its length, each sensor's usual values, and where in it some readings lie."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import fft, ndimage

_DAY = pd.Timedelta(days=1)
# Steps in a day at the usual intervals. A peak found near one of these is taken to be it.
_USUAL_PERIODS = np.array([24, 48, 72, 96, 144, 168, 240, 288, 480, 720, 1440, 2880])
_SENSORS_SAMPLED = 256
_SMOOTHING = 48  # Usual values are averaged over this fraction of a cycle: half an hour of a day.
_FAINTEST_CYCLE = 0.1
_BLOCKS = 6
_FEWEST_WEEKS = 2
_LEANS = (0.25, 2.0)  # The mean over all days counts as this many readings of one day of the week.


def period_of(step: pd.Timedelta) -> int | None:
    """Return the steps in a day, or in a week for daily readings; None if the step does not divide it."""
    steps = (7 * _DAY if step >= _DAY else _DAY) / step
    return int(steps) if steps == int(steps) else None


def find_period(values: np.ndarray) -> int:
    """Return the steps after which the readings repeat, or 1 if they do not."""
    sample = np.nan_to_num(values[:, :: -(-values.shape[1] // _SENSORS_SAMPLED)].astype(np.float64))
    steps = len(sample)
    line = np.linspace(-1, 1, steps)[:, None]
    sample -= sample.mean(axis=0) + line * (line.T @ sample) / (line.T @ line)
    power = (np.abs(fft.rfft(sample, fft.next_fast_len(2 * steps) // 2 * 2 + 2, axis=0)) ** 2).sum(axis=1)
    products, overlaps = fft.irfft(power)[:steps] / (np.sum(sample**2) / steps or 1), steps - np.arange(steps)
    # The mean correlation between rows that are a whole number of periods apart.
    periods = np.arange(steps // 2 + 1)
    alike = np.array([0, 0, *(products[lag::lag].sum() / overlaps[lag::lag].sum() for lag in periods[2:])])
    best = int((alike[: len(periods)] * (1 - periods / steps)).argmax())
    if alike[best] < _FAINTEST_CYCLE:
        return 1
    # Multiples of a period score as well as it does, and a week somewhat better than its days.
    parts = np.arange(1, best // 2 + 1)
    shorter = np.rint(best / parts).astype(int)
    period = shorter[alike[shorter] >= np.where(parts % 7 | (shorter < 12), 0.85, 0.5) * alike[best]].min()
    usual = _USUAL_PERIODS[np.abs(_USUAL_PERIODS - period).argmin()]
    return int(usual if abs(usual - period) <= 0.03 * usual else period)


def usual_values(values: np.ndarray, tick: int, period: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each sensor's mean and spread at each point of the cycle, and the same for each row.

    The first is cycle x sensors x 2, where the cycle is a week if the days of the week prove to differ. In
    the second, each row's figures leave out the block of days that it lies in, so that training cannot read
    its own answer.
    """
    weekly = period > 7 and len(values) >= _FEWEST_WEEKS * 7 * period
    choices = [(period, 1.0)] + [(7 * period, lean) for lean in _LEANS] * weekly
    return min(
        (_usual_values(values, tick, period, *choice) for choice in choices),
        key=lambda tables: np.nansum((values - tables[1][..., 0]) ** 2),
    )


def match_phase(values: np.ndarray, usual: np.ndarray) -> int:
    """Return the point of the cycle at which these readings most likely start."""
    cycle = len(usual)
    padded = np.pad(values.astype(np.float64), ((0, -len(values) % cycle), (0, 0)), constant_values=np.nan)
    folded = padded.reshape(-1, cycle, values.shape[1])
    mean, precision = usual[..., 0].astype(np.float64), 1 / (usual[..., 1].astype(np.float64) ** 2 + 0.25)
    # Minus twice the log-likelihood of every shift at once, as circular correlations.
    terms = (
        (np.nansum(folded**2, axis=0), precision),
        (np.nansum(folded, axis=0), -2 * mean * precision),
        ((~np.isnan(folded)).sum(axis=0), mean**2 * precision - np.log(precision)),
    )
    spectrum = sum(
        (fft.rfft(seen, axis=0).conj() * fft.rfft(model, axis=0)).sum(axis=1) for seen, model in terms
    )
    return int(fft.irfft(spectrum, cycle).argmin())


def _usual_values(
    values: np.ndarray, tick: int, period: int, cycle: int, lean: float
) -> tuple[np.ndarray, np.ndarray]:
    phases, known = (tick + np.arange(len(values))) % cycle, ~np.isnan(values)
    values = np.nan_to_num(values)

    def sums(rows: slice) -> np.ndarray:
        count = len(phases[rows])
        gather = sp.csr_array((np.ones(count, np.float32), (phases[rows], np.arange(count))), (cycle, count))
        return np.stack([gather @ part for part in (known[rows], values[rows], values[rows] ** 2)])

    everything, by_row = sums(slice(None)), np.empty((*values.shape, 2), np.float32)
    size = period * max(1, round(len(values) / period / _BLOCKS))
    for rows in (slice(start, start + size) for start in range(0, len(values), size)):
        by_row[rows] = _profile(everything - sums(rows), period, lean)[phases[rows]]
    return _profile(everything, period, lean), by_row


def _profile(sums: np.ndarray, period: int, lean: float) -> np.ndarray:
    """Turn counts, sums and sums of squares into means and spreads. A weekday leans on the other days."""
    reach = period // _SMOOTHING // 2
    sums = ndimage.uniform_filter1d(sums, 2 * reach + 1, axis=1, mode="wrap")
    days = sums.shape[1] // period
    daily = sums.reshape(3, days, period, -1).sum(axis=1)
    moments = np.tile(daily[1:] / (daily[0] + 0.01), (1, days, 1))
    mean, square = (sums[1:] + lean * moments) / (sums[0] + lean)
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=-1).astype(np.float32)
