import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.delivery import search
from hoplearn.apps.delivery.reading import read_stops
from hoplearn.apps.delivery.routes import Route, Routes
from tests.apps.delivery.checker import as_options, check_routes, optimum, random_problem

HERE = Path(__file__).parent


def line(**columns):
    """The depot, and stops 10, 20 and 30 along a road."""
    return pd.DataFrame({"id": ["depot", "a", "b", "c"], "x": [0, 10, 20, 30], "y": 0, **columns})


def test_the_rules_by_hand():
    stops = pd.DataFrame({"x": [0, 1, 10, 10], "y": [0, 0, 0, 1.5], "demand": [0, 1, 1, 1]})
    rules = hl.solve("delivery", data=stops, capacity=2).baselines
    assert rules["nearest neighbour"].path.tolist() == [0, 1, 2, 0, 3, 0]
    assert rules["savings"].path.tolist() == [0, 1, 0, 2, 3, 0]


@pytest.mark.parametrize(("demand", "capacity"), [(0.1, 0.3), (1 / 3, 1), (123_457, 370_371)])
def test_demands_that_add_up_exactly_share_a_vehicle(demand, capacity):
    assert hl.solve("delivery", data=line(demand=[0, *[demand] * 3]), capacity=capacity).vehicles == 1


@settings(max_examples=10)
@given(st.integers(0, 9_999), st.integers(8, 18), st.integers(1, 4), st.booleans())
def test_plans_keep_every_constraint_also_on_the_way(seed, count, driven, is_late):
    stops, vehicles = random_problem(seed, count)
    options = as_options(stops, vehicles) | {"iterations": 60}
    plan = hl.solve("delivery", **options)
    visits = plan.to_frame()
    assert check_routes(visits, stops, vehicles) == pytest.approx(plan.cost)
    assert all(plan.rank <= rule.rank for rule in plan.baselines.values())
    names = visits.groupby("vehicle")["vehicle_name"].first()
    pasts = [route[:driven] for route in plan.routes[:2]]
    done = [word for name, past in zip(names, pasts, strict=False) for word in (name, *past)]
    again = hl.solve("delivery", **options, done=done, now=90 if is_late and "start" in visits else None)
    assert [route[: len(past)] for route, past in zip(again.routes, pasts, strict=False)] == pasts
    visits = again.to_frame()
    if is_late and "start" in visits:
        assert visits["start"].min() >= 90
    else:
        assert check_routes(visits, stops, vehicles) == pytest.approx(again.cost)


@pytest.mark.parametrize("seed", range(8))
def test_the_search_meets_the_exact_optimum(seed):
    stops, vehicles = random_problem(seed, 6)
    assert hl.solve("delivery", **as_options(stops, vehicles)).rank == pytest.approx(optimum(stops, vehicles))


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        ({"demand": [0, 1, 1, 9]}, {"capacity": 5}, "it needs 9, and a vehicle carries 5 at most"),
        ({"due": [99, 99, 99, 25]}, {}, "closes at 25, and no vehicle can be there before 30"),
        ({}, {"shift": 50}, "would not be back by the end of its shift"),
        ({}, {"max_distance": 50}, "longer than the max distance of 50"),
        ({"demand": [0, 2, 2, 2]}, {"capacity": 5, "vehicles": 1}, "need 6 in all, and the vehicles carry 5"),
        ({"service": [0, 9, 9, 9]}, {"shift": 70, "vehicles": 1}, "no vehicle has the room, the time"),
    ],
)
def test_an_unserved_stop_has_its_reason(columns, options, reason):
    plan = hl.solve("delivery", data=line(**columns), **options)
    last = plan.to_frame().iloc[-1]
    assert (last["stop"], last["unserved"]) == ("c", plan.unserved["c"]) and reason in last["unserved"]
    assert len(plan.unserved) == 1 and plan.report().verdict.startswith("1 of 3 stops could not be served")


def test_a_stop_behind_a_blocked_road_is_reached_by_a_detour():
    blocked = pd.DataFrame({"from": ["depot"], "to": ["c"], "time": [1e12]})
    plan = hl.solve("delivery", data=line(due=[200, 200, 200, 35]), times=blocked)
    assert plan.is_complete and plan.cost == 60


def test_a_vehicle_leaves_as_late_as_its_shift_requires():
    stops = line(ready=[0, 0, 0, 200], due=[999, 150, 190, 999])
    visits = hl.solve("delivery", data=stops, shift=100, vehicles=1).to_frame()
    assert visits["arrival"].tolist() == [130, 140, 150, 160, 230] and visits["start"][3] == 200


def test_a_delay_costs_the_stops_that_can_no_longer_be_reached():
    options = {"data": line(due=[999, 30, 45, 80]), "done": ["a"]}
    assert hl.solve("delivery", **options).is_complete
    late = hl.solve("delivery", **options, now=40)
    assert late.routes == [["a", "c"]] and late.to_frame()["arrival"][2] == 60 and "45" in late.unserved["b"]


def test_each_broken_constraint_is_found():
    table = line(demand=[0, 2, 2, 2], due=[99, 99, 15, 99])
    stops = read_stops(table, capacity=5, shift=50, max_distance=50, vehicles=1)
    assert Routes(stops, (Route(0, (1, 2, 3)), Route(0, (1,)))).violations() == [
        *("a stop is served twice", "number of vehicles"),
        *("capacity", "time window", "end of shift", "max distance"),
    ]


def test_the_command_keeps_windows_and_gives_the_same_routes_again(cli, tmp_path):
    arguments = ("solve", "delivery", "--data", HERE / "berlin_tw.csv", "--iterations", 200)
    result = cli(*arguments, "-o", "routes.csv", "--json").json
    visits = pd.read_csv(tmp_path / "routes.csv").merge(
        pd.read_csv(arguments[3]), left_on="stop", right_on="id"
    )
    assert visits["start"].between(visits["ready_time"], visits["due_time"]).all()
    assert visits["stop"].nunique() == 31 and visits["leg"].sum() == pytest.approx(result["metrics"]["cost"])
    assert cli(*arguments).out == (tmp_path / "routes.csv").read_text()
    short = cli(*arguments, "--vehicles", 1, "--quiet", "--plot", "map.html")
    assert short.status == 0 and "of 30 stops could not be served" in short.err
    assert "not served (crosses)" in (tmp_path / "map.html").read_text()


def test_a_library_file_keeps_its_max_distance():
    assert hl.solve("delivery", data=HERE / "maxdist.vrp").to_frame()["travelled"].max() <= 205


def test_ctrl_c_keeps_the_best_routes_so_far(cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(search._Search, "on_iteration", interrupt)
    assert cli("solve", "delivery", "--time-limit", 600, "-o", "routes.csv").status == 130
    assert pd.read_csv(tmp_path / "routes.csv")["stop"].nunique() == 30


def test_solving_never_loads_pytorch():
    code = "import sys; from hoplearn.cli.app import main; main('solve delivery --iterations 9'.split()); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_a_solomon_instance_is_solved_within_a_percent(shared):
    plan = hl.solve("delivery", data=shared / "data/solomon/C101.txt", iterations=500)
    assert plan.is_complete and np.isclose(plan.cost, 827.3, rtol=0.01)
