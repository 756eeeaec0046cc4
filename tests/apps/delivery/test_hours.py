import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.delivery.reading import read_stops


def near_berlin(**columns):
    """A depot whose cells are empty, and one stop 11.1 km to its north."""
    table = pd.DataFrame({"id": ["depot", "a"], "lat": [52.5, 52.6], "lon": [13.4, 13.4]})
    return table.assign(**{name: pd.Series([cell], [1]) for name, cell in columns.items()})


@pytest.mark.parametrize(
    "columns",
    [
        {"ready_time": "08:30", "due_time": "14:00"},
        {"Earliest": "8:30 AM", "Latest": "2 p.m."},
        {"from": "8h30", "to": "14h"},
        {"open": datetime.time(8, 30), "close": datetime.time(14)},
        {"tw_start": pd.Timedelta(hours=8.5), "tw_end": pd.Timedelta(hours=14)},
        {"window start": "2027-01-04 08:30", "window end": "2027-01-04T14:00:00"},
        {"ready": pd.Timestamp("2027-01-04 08:30+01:00"), "due": pd.Timestamp("2027-01-04 13:00+00:00")},
        {"ready": "1899-12-30 08:30:00", "due": "1899-12-30 14:00:00"},
        {"ready": 0.354166667, "due": 0.583333333},
        {"ready": 46391.354166667, "due": 46391.583333333},
        {"ready": 8.5, "due": 14},
        {"ready": 830, "due": 1400},
        {"ready": 510, "due": 840},
        {"ready_sec": 30_600, "due_sec": 50_400},
        {"Time window": "08:30-14:00"},
        {"window": "8:30am – 2pm"},
        {"slot": "2027-01-04 08:30 to 14:00"},
        {"window": "2027-01-04 08:30 - 2027-01-04 14:00"},
        {"window": "510-840"},
    ],
    ids=str,
)
def test_windows_as_planners_write_them(columns):
    assert read_stops(near_berlin(**columns)).hours.tolist() == [[0, np.inf, 0], [510, 840, 0]]


@pytest.mark.parametrize(
    ("columns", "hours"),
    [
        ({"window": "1-3 PM"}, [780, 900, 0]),
        ({"window": "11-1 PM"}, [660, 780, 0]),
        ({"window": "9-12"}, [540, 720, 0]),
        ({"window": "18:00-00:00"}, [1080, 1440, 0]),
        ({"ready": "10:00", "due": "any"}, [600, np.inf, 0]),
        ({"deadline": "12:00"}, [480, 720, 0]),
        ({"ready": "2027-01-04 22:00", "due": "2027-01-05"}, [1320, 2880, 0]),
        *(
            ({"service": cell}, [0, np.inf, 90])
            for cell in (90, "1:30", "01:30:00", "90 mins", "1.5h", "1h30")
        ),
        ({"Service time (s)": 5400}, [0, np.inf, 90]),
    ],
    ids=str,
)
def test_open_ends_and_durations(columns, hours):
    assert read_stops(near_berlin(**columns)).hours[1].tolist() == hours


@given(st.lists(st.tuples(st.integers(1, 1200), st.integers(0, 239)), min_size=1, max_size=5), st.booleans())
def test_any_windows_are_read_back(windows, twelve_hours):
    ends = np.cumsum(windows, axis=1)
    form = "%I:%M %p" if twelve_hours else "%H:%M"
    cells = ["-".join(datetime.time(*divmod(end, 60)).strftime(form) for end in pair) for pair in ends]
    table = pd.DataFrame({"x": 0, "y": 0, "window": ["", *cells]})
    np.testing.assert_array_equal(read_stops(table, speed=30).hours[1:, :2], ends)


def test_a_workbook_gives_times_of_day_and_gets_them_back(tmp_path):
    with pd.ExcelWriter(tmp_path / "stops.xlsx", engine="xlsxwriter") as writer:
        near_berlin(von=0, bis=0, service=0).to_excel(writer, index=False)
        style = writer.book.add_format({"num_format": "hh:mm"})
        writer.sheets["Sheet1"].write_row(2, 3, [9 / 24, 10 / 24, 0.25 / 24], style)
    visits = hl.solve("delivery", data=tmp_path / "stops.xlsx", window="von,bis", start="8:00").to_frame()
    assert visits["start"].tolist() == ["08:37:46", "09:00:00", "09:37:14"]


def test_dates_come_back_as_dates():
    visits = hl.solve("delivery", data=near_berlin(ready="2027-01-04 23:50"), speed=11.119508).to_frame()
    assert visits["arrival"].iloc[-1] == pd.Timestamp("2027-01-05 00:50")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (
            {"window": "9:00-12:00, 14:00-17:00"},
            {},
            "line 2: '9:00-12:00, 14:00-17:00' is not one time window",
        ),
        ({"window": "morning"}, {}, "not one time window"),
        ({"ready": "9:00", "due": "5:00"}, {}, "line 2: these times .* end before they start"),
        ({"ready": "9:00", "due": "25:70"}, {}, "line 2: '25:70' is not a time of day"),
        ({"ready": 30_600, "due": 50_400}, {}, "the unit of 'due' is not clear"),
        ({"service": "long"}, {}, "'long' is not a duration"),
        ({"service": -5}, {}, "not a duration"),
        ({"service": 0.25}, {}, "may be hours"),
        ({}, {"shift": 8}, "--shift 8: .* may be hours"),
        ({"due": 300}, {"start": "08:00"}, "Use one format"),
        ({"window": "9-12", "due": "11:00"}, {}, "'due' looks like a constraint"),
    ],
    ids=str,
)
def test_unclear_times_are_refused(columns, options, message):
    with pytest.raises(hl.InputError, match=message):
        read_stops(near_berlin(**columns), **options)


def test_times_of_day_need_a_speed_on_a_plain_map():
    with pytest.raises(hl.InputError, match="--speed"):
        read_stops(pd.DataFrame({"x": [0, 3], "y": [0, 4], "due": ["", "9:00"]}))
