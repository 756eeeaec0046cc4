from dataclasses import replace

import hoplearn as hl
from tests.apps.traffic.made_up import traffic
from tests.contract.case import Case

TABLE, ROADS = traffic(160, sensors=4)


def scramble(data, rows):
    values = data.readings.values.copy()
    values[data.rows[rows]] *= -3
    return replace(data, readings=replace(data.readings, values=values))


CASES = {
    "traffic": Case(
        task="traffic",
        tables={"speeds.csv": TABLE.tz_localize("Etc/GMT+8").reset_index(), "roads.csv": ROADS},
        model=lambda: hl.TrafficForecaster(epochs=1, hidden=8, layers=1, random_state=0),
        read=lambda: ((hl.read_series("speeds.csv"), hl.read_graph("roads.csv")), {}),
        train=["speeds.csv", "--graph", "roads.csv", "--epochs", 1, "--set", "hidden=8", "--set", "layers=1"],
        evaluate=["speeds.csv"],
        answers=lambda model: model.predict(TABLE)[TABLE.columns].to_numpy(),
        scramble=scramble,
        near_copies=[
            lambda rows: rows.assign(time=rows["time"].dt.tz_convert("UTC")),
            lambda rows: rows.assign(time=rows["time"].dt.tz_convert(None)),
            lambda rows: rows[["time", "s2", "s1"]],
            lambda rows: rows.drop(columns="time")[7:],
            lambda rows: rows.melt("time", var_name="sensor"),
        ],
        spoil=lambda rows: (rows.assign(s1=rows["s1"].mask(rows.index < 3)), "3 of 640 readings missing"),
    )
}
