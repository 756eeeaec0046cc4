import contextlib
import tempfile

import numpy as np

import hoplearn as hl
from hoplearn.cli.app import main
from tests.apps.traffic.made_up import traffic

TABLE, ROADS = traffic(420, sensors=5)
ZONED = TABLE.tz_localize("Etc/GMT+8")
VALUES = TABLE.to_numpy() - 50
SMALL = {"hidden": 4, "layers": 2, "epochs": 2, "random_state": 0}


def trained_by_command():
    """From a long table with a zone and marked gaps, with a weekly profile and held-out scores."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows, roads, model = "speeds.csv", "roads.csv", "m.hop"
        marked = ZONED[:360].mask(ZONED[:360] > 66, -1)
        marked.stack().rename_axis(["time", "sensor"]).to_frame("mph").assign(flow=1).to_csv(rows)
        ROADS.to_csv(roads, index=False)
        options = ["--value=mph", "--missing=-1", *(f"--set={name}={value}" for name, value in SMALL.items())]
        main(["train", "traffic", rows, "--graph", roads, "-o", model, *options])
        return hl.load(model)


MODELS = {
    "traffic-command": (
        trained_by_command,
        lambda model: np.array(
            model.predict_interval(ZONED.iloc[370:, :0:-1].replace(ZONED.iloc[-2, 2], -1))
        ),
    ),
    # No graph and no times: one history is placed by the rows that it shares, and one by its likeness.
    "traffic-array": (
        lambda: hl.TrafficForecaster(horizon=2, **SMALL).fit(VALUES[:200]),
        lambda model: np.array([model.predict_interval(VALUES[rows]) for rows in np.s_[195:209, 301:340]]),
    ),
}
