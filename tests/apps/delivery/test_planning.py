import json
import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.delivery import Delivery
from tests.apps.delivery.checker import as_options, check_routes, random_problem


def town(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(100 * random.random((count, 2)), columns=["x", "y"])
    names = ["depot", *(f"s{stop}" for stop in range(1, count))]
    return frame.assign(id=names, demand=[0, *random.integers(1, 25, count - 1)])


def tiny(data, steps):
    return hl.DQN(hidden=16, batch_size=32, random_state=0).fit("delivery", steps, data=data, capacity=80)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("delivery") / "agent.hop"
    tiny(town(16), 30_000).save(path, resumable=False)
    return path


@pytest.fixture(scope="module")
def agent(saved):
    return hl.load(saved)


def test_it_learns_to_beat_nearest_neighbour_on_unseen_towns_of_another_size(agent):
    costs = [
        [hl.plan_routes(agent, town(25, seed), method=method, polish=False).cost for seed in range(8)]
        for method in ("agent", "nearest")
    ]
    assert np.mean(costs[0]) < 0.95 * np.mean(costs[1])


def test_stepping_the_environment_gives_the_planned_routes(agent):
    env = gym.make("hoplearn.envs:hoplearn/Delivery-v0", data=town(21, 5), capacity=80)
    (observation, info), total, ended = env.reset(), 0, False
    while not ended:
        action = agent.predict(observation, info["action_mask"])
        assert info["action_mask"][action]
        observation, reward, ended, _, info = env.step(action)
        total += reward
    plan = hl.plan_routes(agent, town(21, 5), polish=False)
    assert env.unwrapped.path == plan.path.tolist() and total == pytest.approx(-plan.cost)
    assert hl.evaluate(agent, env).metrics == {"cost": plan.cost, "vehicles": plan.vehicles}


def test_any_mask_is_obeyed_among_hundreds_of_stops(agent):
    env = Delivery(town(200), capacity=80)
    env.reset()
    observation = env.step(1)[0]
    for stop in (0, int(env.stops.times[1].argmax())):
        assert agent.predict(observation, np.arange(200) == stop) == stop
    with pytest.raises(hl.InputError, match="observation of a Delivery"):
        agent.predict(np.zeros(4))


@pytest.mark.parametrize("polish", [False, True])
def test_it_plans_again_when_a_road_is_blocked(agent, polish):
    first = hl.plan_routes(agent, polish=False)
    done, (here, ahead) = first.routes[0][:1], first.path[1:3]
    times = first.stops.times.copy()
    times[here, ahead] = times[ahead, here] = 5_000
    again = hl.plan_routes(agent, done=done, times=times, polish=polish)
    assert again.path[1] == here and again.path[2] != ahead and again.cost < 5_000
    visits = again.to_frame()
    assert visits["done"].sum() == 2 and visits["delivered"].max() <= 80
    assert sorted(visits["stop"][visits["stop"] != "depot"]) == sorted(town(16)["id"][1:])


@pytest.mark.parametrize(
    ("done", "message"), [(["s99"], "s99"), (["s1", "s1"], "twice"), (town(16)["id"], "overloads")]
)
def test_an_impossible_past_is_refused(agent, done, message):
    with pytest.raises(hl.InputError, match=message):
        hl.plan_routes(agent, done=done)


def test_predict_writes_routes_and_a_map(saved, cli, tmp_path):
    frame = town(30, 1)
    frame.to_csv(tmp_path / "new.csv", index=False)
    result = cli("predict", saved, "new.csv", "-o", "routes.csv", "--plot", "map.html", "--json").json
    visits = pd.read_csv(tmp_path / "routes.csv")
    assert visits["leg"].sum() == pytest.approx(result["parts"]["polished"]["cost"])
    assert result["written"]["cost"] <= min(scores["cost"] for scores in result["baselines"].values())
    assert result["written"]["cost"] <= result["metrics"]["cost"] < result["baselines"]["random"]["cost"]
    assert visits["demand"].sum() == frame["demand"].sum() and visits["delivered"].max() <= 80
    assert (visits.groupby("vehicle")["stop"].agg(["first", "last"]) == "depot").all(axis=None)
    assert json.dumps("s29") in (tmp_path / "map.html").read_text()
    greedy = cli("predict", saved, "new.csv", "--no-polish", "--done", "s3, s4", "--json").json
    assert greedy["written"]["cost"] == greedy["metrics"]["cost"] and greedy["routes"][0][:2] == ["s3", "s4"]


def test_train_says_plainly_when_the_rule_wins(cli, tmp_path):
    town(12).to_csv(tmp_path / "stops.csv", index=False)
    arguments = ("train", "agent", "delivery", "--data", "stops.csv", "--steps", 1, "--capacity")
    outcome = cli(*arguments, 80, "--policy", "routes.csv")
    *notes, verdict = outcome.out.splitlines()
    alone = (
        r"Without search, the agent's routes cost [\d,.]+, [\d.]+% more than the best baseline \(savings\)\."
    )
    assert any(re.fullmatch(alone, line) for line in notes)
    assert verdict.startswith("The routes (savings, polished) cost") and "Vehicle 1: depot > " in outcome.out
    assert len(set(pd.read_csv(tmp_path / "routes.csv")["stop"])) == 12
    refused = cli(*arguments, 0.5)
    assert refused.status == 2 and "a vehicle carries 0.5" in refused.err


def test_later_stops_are_searched_for_the_training_columns():
    renamed = {"x": "along", "demand": "crates"}
    options = {"data": town(9).rename(columns=renamed), "x": "along", "column": "crates", "capacity": 80}
    agent, _ = hl.train(hl.DQN(hidden=8, random_state=0), "delivery", 1, **options)
    later = town(7, 1).rename(columns=renamed)
    assert hl.plan_routes(agent, later).cost == hl.plan_routes(agent, town(7, 1)).cost
    assert hl.evaluate(agent, data=later).title == "Delivery to 6 stops, capacity 80"


@pytest.mark.parametrize("seed", range(4))
def test_the_agent_keeps_every_constraint_in_plans_and_in_the_environment(agent, seed):
    stops, vehicles = random_problem(seed, 14)
    for method in ("agent", "savings", "nearest"):
        plan = hl.plan_routes(agent, **as_options(stops, vehicles), method=method, polish=False)
        assert check_routes(plan.to_frame(), stops, vehicles) == pytest.approx(plan.cost)
    env = Delivery(**as_options(stops, vehicles))
    (observation, info), total, ended = env.reset(), 0, False
    while not ended:
        observation, reward, ended, _, info = env.step(agent.predict(observation, info["action_mask"]))
        total += reward
    plan = env._trip.routes()
    penalty = 2 * env.stops.times.max() * len(plan.unserved)
    assert check_routes(plan.to_frame(), stops, vehicles) == pytest.approx(-total - penalty)


def test_a_saved_agent_keeps_its_constraints_for_its_own_stops_and_for_later_ones(cli, tmp_path):
    (stops, vehicles), (later, _) = random_problem(2, 9), random_problem(5, 11)
    tables = {"stops": stops, "vans": vehicles, "later": later}
    for name, table in tables.items():
        table.replace(np.inf, np.nan).to_csv(tmp_path / f"{name}.csv", index=False)
    train = ("train", "agent", "delivery", "--data", "stops.csv", "--vehicles", "vans.csv", "--steps", 1)
    trained = cli(*train, "-o", "a.hop", "--policy", "first.csv", "--json").json
    cost = check_routes(pd.read_csv(tmp_path / "first.csv"), stops, vehicles)
    assert cost == pytest.approx(trained["parts"]["polished"]["cost"])
    for given, table in (((), stops), (("later.csv",), later)):
        written = cli("predict", "a.hop", *given, "-o", "routes.csv", "--json").json["written"]
        assert check_routes(pd.read_csv(tmp_path / "routes.csv"), table, vehicles) == pytest.approx(
            written["cost"]
        )
    assert (
        cli("evaluate", "a.hop", "later.csv", "--json").json["parts"]["polished"]["cost"] == written["cost"]
    )
    later.assign(pickup=3).to_csv(tmp_path / "later.csv", index=False)
    for command in (("predict", "a.hop"), ("evaluate", "a.hop"), ("solve", "delivery", "--data"), train[:4]):
        assert "'pickup' looks like a constraint" in cli(*command, "later.csv").err
