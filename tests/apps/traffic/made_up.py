import numpy as np
import pandas as pd


def traffic(steps=600, sensors=6, period=24, seed=0, dated=True):
    """Return readings on a ring road, and its edges. A jam moves one sensor a step, over a daily cycle."""
    random = np.random.default_rng(seed)
    jams = random.normal(size=(steps, sensors))
    for step in range(1, steps):
        jams[step] += 0.9 * np.roll(jams[step - 1], 1)
    day = np.sin(2 * np.pi * np.arange(steps)[:, None] / period + random.uniform(0, 1, sensors))
    names = [f"s{n}" for n in range(sensors)]
    times = pd.date_range("2024-03-13", periods=steps, freq=pd.Timedelta(days=1) / period) if dated else None
    readings = pd.DataFrame((50 + 12 * day + 2 * jams).round(2), times, names).rename_axis(index="time")
    return readings, pd.DataFrame({"source": names, "target": np.roll(names, -1)})
