import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl

TIMES = pd.date_range("2024-03-13 22:00", periods=4, freq="h")
WIDE = pd.DataFrame({"007": [1.5, 2, np.nan, 4], "b": [5.5, 6, 7, 8]}, TIMES)
LONG = WIDE.stack().dropna().rename_axis(["Timestamp", "Station"]).rename("Flow").reset_index()
DAY_AND_CLOCK = {"Date": TIMES.strftime("%d.%m.%Y"), "Time": TIMES.strftime("%H:%M")}


def read(tmp_path, content, **options):
    (tmp_path / "s.csv").write_text(content, "utf-8")
    return hl.read_series(tmp_path / "s.csv", **options)


@pytest.mark.parametrize(
    "content",
    [
        WIDE.to_csv(),
        WIDE[::-1].to_csv(index_label="when", sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"),
        WIDE.fillna(-1).set_axis(TIMES.as_unit("s").astype(int)).to_csv(index_label="timestamp"),
        WIDE.assign(**DAY_AND_CLOCK)[["Date", "Time", "007", "b"]].to_csv(index=False),
        WIDE.set_axis(45364 + np.arange(22, 26) / 24).to_csv(index_label="time"),
        WIDE.tz_localize("Asia/Shanghai").to_csv(),
        WIDE.assign(day=TIMES.day_name()).to_csv(date_format="%Y-%m-%dT%H:%MZ"),
        WIDE.assign(end=TIMES + pd.Timedelta(hours=1), month=3).to_csv(),
        LONG.to_csv(),
        LONG.set_axis(["时间", "传感器", "流量"], axis=1).iloc[:, ::-1].to_csv(index=False),
        LONG.assign(lanes=2).to_csv(index_label="ID"),
        LONG.to_csv(index=False, header=False),
    ],
)
def test_usual_layouts(tmp_path, content):
    table = read(tmp_path, content, missing=-1)
    np.testing.assert_array_equal(table, WIDE)
    assert (table.index.tolist(), table.columns.tolist()) == (TIMES.tolist(), ["007", "b"])


@pytest.mark.parametrize(("zone", "hours"), [("America/New_York", -4), ("UTC", 0), ("Asia/Kolkata", 5.5)])
def test_a_zone_moves_no_time_and_is_kept(tmp_path, zone, hours):
    zoned = LONG.assign(Timestamp=LONG["Timestamp"].dt.tz_localize(zone))
    for table in (hl.read_series(zoned), read(tmp_path, zoned.to_csv())):
        assert (table.index.tolist(), table.attrs["utc_offset"]) == (TIMES.tolist(), 3600 * hours)
    assert hl.read_series(LONG).attrs["utc_offset"] is None


def test_numpy_files(tmp_path):
    cube = np.arange(24.0).reshape(4, 3, 2)
    np.savez(tmp_path / "pems.npz", data=cube)
    np.save(tmp_path / "flat.npy", cube[..., 0])
    with hl.collect_notes() as notes:
        np.testing.assert_array_equal(hl.read_series(tmp_path / "pems.npz"), cube[..., 0])
    assert "the first of 2 channels" in notes[0]
    second = hl.read_series(tmp_path / "pems.npz", value=2)
    np.testing.assert_array_equal(hl.read_series(tmp_path / "pems.npz", **second.attrs), cube[..., 1])
    assert hl.read_series(tmp_path / "flat.npy", missing=0).isna().sum().tolist() == [1, 0, 0]
    with pytest.raises(hl.InputError, match="from 1 to 2"):
        hl.read_series(tmp_path / "pems.npz", value="speed")


@given(st.permutations(range(len(LONG))), st.permutations(list(LONG)))
def test_the_order_of_a_long_table_changes_nothing(rows, columns):
    np.testing.assert_array_equal(hl.read_series(LONG.iloc[rows][columns])[["007", "b"]], WIDE)


def test_without_timestamps(tmp_path):
    assert read(tmp_path, "773869,767541\n64.3,67.6\n62.6,68.5\n").columns.tolist() == ["773869", "767541"]
    assert read(tmp_path, ",a,b\n0,1.5,2\n1,3,4\n").columns.tolist() == ["a", "b"]
    assert read(tmp_path, "64.3,67.6\n62.6,68.5\n").shape == (2, 2)
    assert read(tmp_path, "time,a\n23:00,1\n00:00,2\n01:00,3\n").index.tolist() == [82800, 86400, 90000]
    assert read(tmp_path, "sensor,count\n1,5\n0,6\n1,7\n0,8\n").to_numpy().tolist() == [[6, 5], [8, 7]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,a\n01/02/2024 08:00,1\n01/02/2024 09:00,2\n", "--day-first"),
        ("time,a\n2024-01-31 08:00,1\nsoon,2\n", "line 3"),
        ("time,sensor,speed,flow\n1,a,2,3\n2,a,2,3\n", "any of the columns 'speed', 'flow'"),
        ("time,,b\n1,2.5,3\n2,3,4\n", "column 2 has readings but no name"),
        ("time,a,a\n1,2,3\n2,3,4\n", "two columns each"),
        ("time,x,a,b\n1,7,2,3\n1,8,2,3\n2,7,2,3\n2,8,2,3\n", "Name one with --sensor"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(hl.InputError, match=message):
        read(tmp_path, content)


def hourly_readings():
    times = pd.date_range("2024-01-28", periods=200, freq="h")
    return pd.DataFrame(np.random.default_rng(0).normal(50, 5, (200, 2)), times, ["a", "b"])


@pytest.mark.parametrize(
    ("step", "spelling"), [("5min", "%H%M"), ("h", "%H%M"), ("MS", "%Y%m"), ("D", "%d%m%y")]
)
def test_times_without_separators_are_not_taken_for_steps(step, spelling):
    times = pd.date_range("2024-01-01", periods=200, freq=step).strftime(spelling)
    with pytest.raises(hl.InputError, match="number the steps"):
        hl.read_series(hourly_readings().reset_index(drop=True).assign(time=times))


def test_parts_of_the_time_are_not_sensors():
    rows = hourly_readings()
    at = rows.index
    rows = rows.assign(h=at.hour, wave=np.sin(at.hour), wd=at.day_of_week, m=at.month, doy=at.day_of_year)
    assert hl.TrafficForecaster().prepare(rows, None)[0].sensors.tolist() == ["a", "b"]
    assert hl.read_series(pd.DataFrame({"a": [1, 2], "Hour": [0, 1]})).columns.tolist() == ["a"]


def test_a_split_that_cuts_the_time_is_followed():
    rows, marks = hourly_readings(), np.repeat(["train", "test"], [170, 30])
    long = rows.assign(split=marks).rename_axis("time").reset_index().melt(["time", "split"])
    model = hl.TrafficForecaster(epochs=1, hidden=4, layers=1, random_state=0)
    for history, split in ((rows, marks), (long[::-1], None)):
        fitted, report = hl.train(model, history, split=split)
        assert report.details["scored_rows"] == hl.evaluate(fitted, rows).details["scored_rows"] == 30
    with pytest.raises(hl.InputError, match="must be the latest"):
        hl.train(model, rows, split=marks[::-1])
