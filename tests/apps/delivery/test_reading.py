from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from hoplearn import InputError, collect_notes
from hoplearn.apps.delivery import Delivery
from hoplearn.apps.delivery.reading import read_stops
from hoplearn.apps.delivery.savings import path_cost
from hoplearn.io.sources import Source

HERE = Path(__file__).parent
TOWN = "id,x,y,demand\ndepot,0,0,\n007,3,0,6\nNA,3,4,5\nNew York,0,4,4\n"
LIBRARY = """NAME : three
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 10
NODE_COORD_SECTION
1 0 0
2 1.5 0
3 1 1
DEMAND_SECTION
1 4
2 0
3 7
DEPOT_SECTION
2
-1
EOF
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="stops.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_an_episode_by_hand(write):
    env = gym.make("hoplearn.envs:hoplearn/Delivery-v0", data=write(TOWN), capacity=10)
    _, info = env.reset(seed=3)
    assert info["action_mask"].tolist() == [0, 1, 1, 1]
    for action, reward, mask in [
        (1, -3, [1, 0, 0, 1]),
        (2, -5, [1, 0, 0, 1]),  # Too heavy: nothing changes.
        (0, -3, [0, 0, 1, 1]),
        (2, -5, [1, 0, 0, 1]),
        (3, -3, [1, 0, 0, 0]),
    ]:
        _, paid, ended, _, info = env.step(action)
        assert (paid, ended, info["action_mask"].tolist()) == (reward, False, mask)
    assert env.step(0)[1:4] == (-4, True, False)


def test_one_vehicle_returns_only_at_the_end_and_meets_changed_times(write):
    env = Delivery(write(TOWN))
    env.reset()
    assert not env.step(1)[4]["action_mask"][0]
    observation, _ = env.set_travel_times(2 * env.stops.times)
    assert env.step(2)[1] == -8 and observation.edges.max() == 10
    assert env.reset()[0].edges.max() == 5


def test_gymnasium_accepts_it():
    check_env(gym.make("hoplearn.envs:hoplearn/Delivery-v0").unwrapped)


def test_ids_stay_as_written_and_the_depot_goes_first(write):
    stops = read_stops(write("Stop;Demand;Y;X\n007;1,5;0;3\nDepot;0;0;0\nNA;2;4;3\n"), capacity=2)
    assert stops.ids.tolist() == ["Depot", "007", "NA"] and stops.demands.tolist() == [0, 1.5, 2]
    assert stops.times[0].tolist() == [0, 3, 5]


def test_longitudes_and_latitudes_give_kilometres():
    stops = read_stops(pd.DataFrame({"lat": [0, 0, 1], "lng": [179.5, -179.5, 179.5]}))
    assert stops.times[0, 1:] == pytest.approx([111.195] * 2, abs=0.01)
    assert stops.flat_map[1, 0] == pytest.approx(111.195, abs=0.01)


def test_coordinates_are_found_by_the_end_of_their_names():
    with collect_notes() as notes:
        stops = read_stops(Path(__file__).with_name("meters_coor.csv"))
    assert (stops.ids[0], stops.metric, stops.coordinates[0].tolist()) == (
        "M0",
        "kilometres",
        [-9.14018, 38.74322],
    )
    assert "columns not used: 'District'" in notes[-1]


def test_every_column_can_be_named():
    table = pd.DataFrame({"van": 9, "up": [0, 4], "along": [0, 3], "crates": [0, 5], "who": ["base", "a"]})
    legs = pd.DataFrame({"b": ["base"], "a": ["a"], "toll": [1], "wait": [7]})
    named = {"id": "who", "x": "along", "y": "up", "column": "crates", "capacity_column": "van"}
    stops = read_stops(table, **named, times=legs, source="a", target="b", weight="wait")
    assert (stops.ids.tolist(), stops.coordinates[1].tolist()) == (["base", "a"], [3, 4])
    assert (stops.demands[1], stops.capacity, stops.times[1, 0]) == (5, 9, 7)


@pytest.mark.parametrize("text", ["0,0\n3,4\n", "a,0,0\nb,3,4\n", "1,0,0,0\n2,3,4,1\n"])
def test_a_table_without_a_header_is_read_by_position(write, text):
    assert read_stops(write(text), header=False).times[0, 1] == 5


@given(st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 2, st.integers(0, 9)), min_size=1, max_size=8))
def test_any_table_of_stops_is_read_back(rows):
    frame = pd.DataFrame([(0.0, 0.0, 0), *rows], columns=["x", "y", "demand"])
    stops = read_stops(read_stops(frame, capacity=9).to_dict())
    np.testing.assert_array_equal(np.c_[stops.coordinates, stops.demands], frame)
    assert stops.capacity == 9


def test_library_distances_are_rounded_half_up_and_its_depot_is_used(write):
    stops = read_stops(write(LIBRARY, "three.vrp"))
    assert stops.ids.tolist() == ["2", "1", "3"] and stops.times[0].tolist() == [0, 2, 1]
    assert stops.shares.tolist() == [0, 0.4, 0.7]


def test_a_library_matrix_gets_a_map(write):
    head = "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: LOWER_ROW\n"
    stops = read_stops(write(head + "EDGE_WEIGHT_SECTION\n3\n4 5\nEOF\n", "three.tsp"))
    assert np.linalg.norm(stops.flat_map - stops.flat_map[0], axis=1) == pytest.approx([0, 3, 4])


@pytest.mark.parametrize(("name", "cost"), [("A-n32-k5", 784), ("P-n16-k8", 450)])
def test_published_solutions_cost_what_is_published(shared, name, cost):
    lines = (shared / f"data/cvrplib/{name}.sol").read_text().splitlines()
    routes = [map(int, line.partition(":")[2].split()) for line in lines if line.startswith("Route")]
    path = np.array([0, *(stop for route in routes for stop in [*route, 0])])
    assert path_cost(read_stops(shared / f"data/cvrplib/{name}.vrp").times, path) == cost


@pytest.mark.parametrize(
    ("text", "there", "back"),
    [
        ("from,to,minutes\ndepot,007,9\n", 9, 9),
        ("from,to,minutes\ndepot,007,9\n007,depot,7\n", 9, 7),
        (",007,depot\n007,0,7\ndepot,9,0\n", 9, 7),
    ],
)
def test_travel_times_join_by_id(write, text, there, back):
    times = read_stops(write(TOWN), times=write(text, "times.csv")).times
    assert (times[0, 1], times[1, 0], times[0, 2]) == (there, back, 5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TOWN.replace(",5", ",-5"), {}, "line 4: stop 'NA' has the negative demand"),
        (TOWN.replace(",5", ","), {}, "line 4: the demand is missing"),
        (TOWN.replace(",y", ",z"), {}, "hold no pair of coordinates"),
        (TOWN.replace("demand", "crates"), {"capacity": 9}, "needs a column of demands"),
        (TOWN.replace("NA", "007"), {}, "line 4: the stop '007' is listed twice"),
        (TOWN.replace("depot,0,0,\n", ""), {"capacity": 9}, "the depot, '007', has the demand 6"),
        (TOWN, {"depot": "Paris"}, "no stop 'Paris'"),
        (TOWN, {"capacity": 0}, "above 0"),
        (TOWN, {"times": np.ones((3, 3))}, r"shape \(4, 4\)"),
        (TOWN, {"times": pd.DataFrame({"from": ["NA"], "to": ["Rome"], "time": [1]})}, "'Rome' is not"),
        (TOWN, {"times": pd.DataFrame({"from": ["NA"], "to": ["007"], "time": [-1]})}, "negative"),
        ("x,y\n1,2\n", {}, "Give a depot and at least one more"),
        pytest.param("x,y\n" + "1,2\n" * 5_001, {}, "Split them", id="too many"),
        ("lat,lon\n0,0\n120,40\n", {}, "line 3: this is not a longitude"),
        (LIBRARY.replace("3 1 1\n", ""), {}, "Is it complete"),
        (LIBRARY.replace("EUC_2D", "SPECIAL"), {}, "EDGE_WEIGHT_TYPE SPECIAL"),
        (LIBRARY.replace("DEPOT_", "FIXED_EDGES_SECTION\n1 3\n-1\nDEPOT_"), {}, "FIXED_EDGES_SECTION"),
        ("TYPE : OVRP\n" + LIBRARY, {}, "TYPE OVRP"),
        ("TYPE : VRPTW\n" + LIBRARY, {}, "no 'TIME_WINDOW_SECTION'"),
        (LIBRARY.replace("2\n-1", "2\n3\n-1"), {}, "several depots"),
        (LIBRARY.replace("3 7", "4 7"), {}, "other node numbers"),
        (HERE.joinpath("pdptw2.vrp").read_text(), {}, "'TYPE PDPTW', 'PICKUP_AND_DELIVERY_SECTION'"),
        ("from,to,time\na,b,1\nb,c,2\n", {}, "no value for 1 leg, such as from 'a' to 'c'"),
        (",a,b\na,0,1\nb,1,0\n", {"speed": 30}, "--speed does not apply"),
        (TOWN, {"times": np.ones((4, 4)), "max_distance": 9}, "needs distances"),
        (TOWN, {"times": pd.DataFrame(1 - np.eye(2), ["a", "b"], ["a", "b"])}, "'a' is not one of the stops"),
        ("x,y,depot\n0,0,north\n1,1,south\n", {}, "Routes have one depot"),
        (TOWN, {"vehicles": 0}, "number of vehicles"),
        (TOWN, {"vehicles": pd.DataFrame({"capacity": [9], "pallets": [2]})}, "'pallets' looks like"),
        (TOWN, {"vehicles": pd.DataFrame({"capacity": [9], "depot": ["north"]})}, "'depot' looks like"),
        (TOWN, {"vehicles": pd.DataFrame({"capacity": [9, -1]})}, "line 2: the capacity must be above 0"),
        (LIBRARY.replace("DIMENSION : 3\n", ""), {}, "no 'DIMENSION'"),
    ],
)
def test_bad_input_is_refused(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_stops(write(text), **options)


def test_demands_under_another_name_are_not_ignored():
    table = pd.DataFrame({"x": [0, 3], "y": [0, 4], "boxes": [0, 5]})
    with pytest.raises(InputError, match="such as 'boxes'"):
        read_stops(table, usual_capacity=9)
    assert read_stops(table, column="boxes", usual_capacity=9).capacity == 9
    assert read_stops(table, np.inf, usual_capacity=9).capacity == np.inf
    assert read_stops(table[["x", "y"]], usual_capacity=9).capacity == np.inf


@pytest.mark.parametrize(
    "column",
    [
        {"pickup": [0, 2]},
        {"Required skill": ["", "crane"]},
        {"vehicle": ["", "van 2"]},
        {"delivery date": ["2027-01-04", "2027-01-05"]},
        {"type": ["depot", "pickup"]},
        {"order deadline": [0, 30]},
        {"bis": ["", "12:00"]},
    ],
)
def test_a_column_that_looks_like_a_constraint_is_refused_until_it_is_ignored(column):
    table, (name,) = (
        pd.DataFrame({"x": [0, 3], "y": [0, 4], "order date": ["2027-01-01", "2027-01-02"]} | column),
        column,
    )
    with pytest.raises(InputError, match=f"{name!r} looks like a constraint"):
        read_stops(table)
    stops = read_stops(table, ignore=[name])
    assert read_stops(table, remembered=stops.columns).times[0, 1] == 5


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,3,4\nb,6,0,5\nc,4,5,0\n",
        ",1,2,3\n1,0,3,4\n2,6,0,5\n3,4,5,0\n",
        "a,b,c\n0,3,4\n6,0,5\n4,5,0\n",
        "0,3,4\n6,0,5\n4,5,0\n",
        "from,to,minutes\na,b,3\nb,a,6\na,c,4\nb,c,5\n",
    ],
)
def test_a_matrix_needs_no_coordinates(write, text):
    assert read_stops(write(text)).times.tolist() == [[0, 3, 4], [6, 0, 5], [4, 5, 0]]


def test_stops_without_coordinates_take_times_and_distances(write):
    table = write("id,demand,window\nb,4,9:00-10:00\ndepot,,8:00-17:00\n")
    seconds, kilometres = (
        write("from,to,seconds\ndepot,b,600\n", "t.csv"),
        write(",b,depot\nb,0,7\ndepot,7,0\n", "d.csv"),
    )
    for options, cost, minutes in [
        ({"times": seconds}, 10, 10),
        ({"times": seconds, "distances": kilometres}, 7, 10),
        ({"distances": kilometres, "speed": 20}, 7, 21),
    ]:
        stops = read_stops(table, **options)
        assert (stops.times[0, 1], stops.durations[0, 1]) == (cost, minutes)
    with pytest.raises(InputError, match="--speed"):
        read_stops(table, distances=kilometres)


@given(
    st.integers(0, 999), st.integers(2, 7), st.sampled_from(["UPPER", "LOWER"]), st.booleans(), st.booleans()
)
def test_every_layout_of_a_library_matrix_is_read(seed, count, side, diagonal, by_rows):
    matrix = np.triu(np.random.default_rng(seed).integers(1, 99, (count, count)), 1)
    matrix += matrix.T
    cells = [(a, b) if by_rows else (b, a) for a in range(count) for b in range(count)]
    kept = [
        (row, col) for row, col in cells if (diagonal if row == col else (row < col) == (side == "UPPER"))
    ]
    layout = f"{side}{'_DIAG' * diagonal}_{'ROW' if by_rows else 'COL'}"
    values = "".join(f"{matrix[cell]}{' ' if at % 4 else chr(10)}" for at, cell in enumerate(kept))
    text = f"DIMENSION: {count}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    text += f"EDGE_WEIGHT_SECTION\n{values}"
    np.testing.assert_array_equal(read_stops(Source("a.tsp", ".tsp", text.encode())).times, matrix)


@pytest.mark.parametrize(
    ("kind", "point", "distance"),
    [
        ("MAX_2D", "3 4.5", 5),
        ("MAN_2D", "3 4.4", 7),
        ("CEIL_2D", "1 1", 2),
        ("ATT", "30 40", 16),
        ("GEO", "1.30 0", 167),
        ("EUC_3D", "2 3 6", 7),
        ("MAN_3D", "2 3 6", 11),
        ("MAX_3D", "2 3 6", 6),
        ("XRAY1", "355 3 2", 500),
        ("XRAY2", "355 3 2", 400),
    ],
)
def test_library_distances_by_hand(write, kind, point, distance):
    origin = " 0" * len(point.split())
    text = f"DIMENSION: 2\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n1{origin}\n2 {point}\nEOF\n"
    assert read_stops(write(text, "two.tsp")).times[0, 1] == distance


def test_library_sections_join_by_node_number_and_limits_are_kept(write):
    assert read_stops(HERE / "order2.vrp").demands.tolist() == [0, 9, 9, 1]
    windows = "TIME_WINDOW_SECTION\n3 5 6\n2 0 99\n1 3 4\nDEPOT_"
    stops = read_stops(
        write("VEHICLES: 2\nDISTANCE: 50\nSERVICE_TIME: 7\n" + LIBRARY.replace("DEPOT_", windows))
    )
    assert stops.fleet[0].to_dict() == {"count": 2, "capacity": 10, "shift": 50}
    assert stops.hours.tolist() == [[0, 99, 0], [3, 4, 7], [5, 6, 7]]


def test_solomon(write):
    head = "T1\n\nVEHICLE\nNUMBER  CAPACITY\n 3  50\n\nCUSTOMER\nCUST NO.  XCOORD.  YCOORD.\n\n"
    stops = read_stops(write(head + " 0 0 0 0 0 200 0\n 1 1.5 2 10 30 40 9\n", "T1.txt"))
    assert (stops.times[0, 1], stops.hours[1].tolist()) == (2.5, [30, 40, 9])
    assert stops.fleet[0].to_dict() == {"count": 3, "capacity": 50}


@pytest.mark.parametrize("column", [{"is_depot": [False, True]}, {"kind": ["shop", "Depot"]}])
def test_a_column_can_mark_the_depot(column):
    assert read_stops(pd.DataFrame({"x": [0, 3], "y": [0, 4]} | column)).ids[0] == "1"


def test_a_cancelled_stop_is_not_visited():
    stops = pd.DataFrame({"id": ["depot", "a", "b"], "x": [0, 3, 9], "y": [0, 4, 9]})
    assert read_stops(stops.assign(status=["", "open", "Cancelled"])).ids.tolist() == ["depot", "a"]


def test_one_table_gives_distances_in_metres_and_times_in_seconds():
    stops = pd.DataFrame({"id": ["depot", "a"], "window": ["8:00-17:00", "9:00-12:00"]})
    legs = pd.DataFrame({"from": ["depot"], "to": "a", "duration_s": 600, "distance_m": 4_500})
    read = read_stops(stops, times=legs, distances=legs)
    assert (read.times[0, 1], read.durations[0, 1]) == (4.5, 10)


def test_stops_with_swapped_or_missing_coordinates_are_named(write):
    rows = "depot,52.5,13.4\nA,52.6,13.5\nlost,0,0\nB,52.4,13.3\nswapped,13.3,52.4\nC,52.5,13.2\n"
    with collect_notes() as notes:
        read_stops(write("id,lat,lon\n" + rows))
    assert any("check the coordinates of 'lost', 'swapped', which" in note for note in notes)
