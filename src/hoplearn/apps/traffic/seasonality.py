"""Seasonality: the period, each sensor's seasonal profile, and the phase at which some readings lie."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import fft, ndimage

_DAY = pd.Timedelta(days=1)
_MAX_SENSORS = 256
_SMOOTHING = 48  # A profile is averaged over this fraction of the period: half an hour of a day.
_MIN_CORRELATION = 0.1
_MAX_CORRECTION = 10
_MINUTES_PER_DAY = 1440
_TIE = 1.01
_HARMONICS = (1, 2, 4, 8, 16, 24)
_BLOCKS = 6
_MIN_WEEKS = 2
_PRIOR_COUNTS = (0.25, 2.0)  # The mean over all days counts as this many readings of one day of the week.


class Profile(NamedTuple):
    """Each sensor's mean and standard deviation, on the last axis.

    Attributes
    ----------
    cycle
        At each phase of the period, or of seven periods if the days of the week prove to differ.
    by_row
        At each row, from the other blocks of days alone, so that training cannot read its own answer.
    """

    cycle: np.ndarray
    by_row: np.ndarray


def period_of(step: pd.Timedelta) -> int | None:
    """Return the steps in a day, or in a week for daily readings; None if the step does not divide it."""
    steps = (7 * _DAY if step >= _DAY else _DAY) / step
    return int(steps) if steps == int(steps) else None


def find_period(values: np.ndarray) -> int:
    """Return the steps after which the readings repeat, or 1 if they do not."""
    sample = np.nan_to_num(values[:, :: math.ceil(values.shape[1] / _MAX_SENSORS)].astype(np.float64))
    steps = len(sample)
    line = np.linspace(-1, 1, steps)[:, None]
    sample -= sample.mean(axis=0) + line * (line.T @ sample) / (line.T @ line)
    power = (np.abs(fft.rfft(sample, fft.next_fast_len(2 * steps) // 2 * 2 + 2, axis=0)) ** 2).sum(axis=1)
    products, overlaps = fft.irfft(power)[:steps] / (np.sum(sample**2) / steps or 1), steps - np.arange(steps)
    # The mean correlation between rows that are a whole number of periods apart.
    periods = np.arange(steps // 2 + 1)
    alike = np.array([0, 0, *(products[lag::lag].sum() / overlaps[lag::lag].sum() for lag in periods[2:])])
    best = int((alike[: len(periods)] * (1 - periods / steps)).argmax())
    if alike[best] < _MIN_CORRELATION:
        return 1
    # Multiples of a period score as well as it does, and a week somewhat better than its days.
    parts = np.arange(1, best // 2 + 1)
    shorter = np.rint(best / parts).astype(int)
    is_day = (parts % 7 == 0) & (shorter >= 12)
    period = int(shorter[alike[shorter] >= np.where(is_day, 0.5, 0.85) * alike[best]].min())
    # The peak of a smooth cycle's correlation is flat, so harmonic regression settles the last few steps.
    radius = min(period // 50, _MAX_CORRECTION)
    errors = {near: _unexplained(sample, near) for near in range(period - radius, period + radius + 1)}
    # A few noisy cycles cannot tell 288 from 290. Among such ties, a day of whole-minute steps is likeliest.
    return min(errors, key=lambda near: errors[near] * (_TIE if _MINUTES_PER_DAY % near else 1))


def seasonal_profile(values: np.ndarray, time_index: int, period: int) -> Profile:
    """Return the daily or weekly profile that best predicts held-out days. Row 0 lies at `time_index`."""
    choices = [(period, 1.0)]
    if period > 7 and len(values) >= _MIN_WEEKS * 7 * period:
        choices += [(7 * period, prior_count) for prior_count in _PRIOR_COUNTS]
    profiles = (_profile(values, time_index, period, cycle, prior_count) for cycle, prior_count in choices)
    return min(profiles, key=lambda profile: np.nansum((values - profile.by_row[..., 0]) ** 2))


def match_phase(values: np.ndarray, profile: np.ndarray) -> int:
    """Return the phase of a profile's cycle at which these readings most likely start."""
    cycle = len(profile)
    padded = np.pad(values.astype(np.float64), ((0, -len(values) % cycle), (0, 0)), constant_values=np.nan)
    folded = padded.reshape(-1, cycle, values.shape[1])
    mean, precision = profile[..., 0].astype(np.float64), 1 / (profile[..., 1].astype(np.float64) ** 2 + 0.25)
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


def _unexplained(values: np.ndarray, period: int) -> float:
    """Return the sum of squares that a trend and a period's harmonics leave, with the penalty of BIC.

    Harmonics that a smooth cycle lacks would only fit noise, which blurs the period.
    """
    steps = len(values)
    angles = np.outer(np.arange(steps), np.arange(1, _HARMONICS[-1] + 1)) * (2 * np.pi / period)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(steps, -1)
    inputs = np.column_stack([np.ones(steps), np.arange(steps) / steps, waves])
    gram, moments, total = inputs.T @ inputs, inputs.T @ values, np.sum(values**2)
    errors = []
    for width in (2 + 2 * count for count in _HARMONICS):
        explained = np.sum(moments[:width] * np.linalg.lstsq(gram[:width, :width], moments[:width])[0])
        errors.append((total - explained) * steps ** (width / steps))
    return float(min(errors))


def _profile(values: np.ndarray, time_index: int, period: int, cycle: int, prior_count: float) -> Profile:
    phases, known = (time_index + np.arange(len(values))) % cycle, ~np.isnan(values)
    values = np.nan_to_num(values)

    def sums(rows: slice) -> np.ndarray:
        count = len(phases[rows])
        gather = sp.csr_array((np.ones(count, np.float32), (phases[rows], np.arange(count))), (cycle, count))
        return np.stack([gather @ part for part in (known[rows], values[rows], values[rows] ** 2)])

    everything, by_row = sums(slice(None)), np.empty((*values.shape, 2), np.float32)
    size = period * max(1, round(len(values) / period / _BLOCKS))
    for rows in (slice(start, start + size) for start in range(0, len(values), size)):
        by_row[rows] = _moments(everything - sums(rows), period, prior_count)[phases[rows]]
    return Profile(_moments(everything, period, prior_count), by_row)


def _moments(sums: np.ndarray, period: int, prior_count: float) -> np.ndarray:
    """Turn counts, sums and sums of squares into means and deviations, shrunk to those of all days."""
    radius = period // _SMOOTHING // 2
    sums = ndimage.uniform_filter1d(sums, 2 * radius + 1, axis=1, mode="wrap")
    days = sums.shape[1] // period
    daily = sums.reshape(3, days, period, -1).sum(axis=1)
    moments = np.tile(daily[1:] / (daily[0] + 0.01), (1, days, 1))
    mean, square = (sums[1:] + prior_count * moments) / (sums[0] + prior_count)
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=-1).astype(np.float32)
