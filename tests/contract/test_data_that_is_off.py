"""A wild value is named with its line and spoils nothing, in every task that reads numbers."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from tests.apps.traffic.made_up import traffic

SPEEDS = traffic(300, sensors=3)[0]
QUICK_FORECASTER = {"hidden": 8, "layers": 1, "epochs": 1, "random_state": 0}


def ratings():
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.permutation(900)[:400], 30)
    stars = 1.0 + users % 3 + items % 2 + rng.integers(2, size=400)
    return pd.DataFrame({"user": users, "item": items, "rating": stars})


def log():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(40, 9, 1500).round(2), "arm": rng.choice(["a", "b"], 1500)})
    chances = 0.1 + 0.5 * ((table["age"] > 40) == (table["arm"] == "a"))
    return table.assign(reward=1.0 * (rng.random(1500) < chances), propensity=0.5)


def long_speeds():
    return SPEEDS.reset_index().melt("time", var_name="sensor", value_name="speed")


@pytest.mark.parametrize(
    ("task", "table", "column", "value", "step"),
    [
        ("ratings", ratings, "rating", 999, 1000),
        ("ratings", ratings, "rating", -1, 20),
        ("traffic", SPEEDS.reset_index, "s1", 65535, 1000),
        ("traffic", long_speeds, "speed", -1, 20),
        ("bandit", log, "reward", 999, 2000),
        ("bandit", log, "propensity", 1e-9, 2000),
        ("bandit", log, "age", 99999, 2000),
    ],
)
def test_a_wild_cell_is_named_and_spoils_nothing(cli, tmp_path, task, table, column, value, step):
    def train(rows):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        return cli("train", task, "rows.csv", "--json", *(() if task == "bandit" else ("--epochs", 1))).json

    rows = table()
    clean = train(rows)
    rows.loc[15::step, column] = value
    report = train(rows)
    assert any("line 17" in sentence and f"{value:g}" in sentence for sentence in report["notes"])
    assert not any("outlier" in sentence.lower() for sentence in clean["notes"])
    metric = next(iter(clean["metrics"]))
    assert report["metrics"][metric] == pytest.approx(clean["metrics"][metric], rel=0.25)


@pytest.mark.parametrize(
    ("task", "rows"),
    [
        ("ratings", ratings().assign(rating=1)),
        ("traffic", (0 * SPEEDS).reset_index()),
        ("bandit", log().assign(reward=1)),
    ],
)
def test_a_constant_target_is_refused(cli, tmp_path, task, rows):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    outcome = cli("train", task, "rows.csv", "-o", "model.hop")
    assert outcome.status == 2 and "Check" in outcome.err and not (tmp_path / "model.hop").exists()


def test_in_python_a_wild_rating_is_named_by_its_label():
    rows = ratings().rename(index="r{}".format)
    rows.loc["r7", "rating"] = 999
    model = hl.RatingCompleter(epochs=1, random_state=0).fit(rows[["user", "item"]], rows["rating"])
    assert model.range_ == (1, 5) and "row 'r7'" in model.notes_[0]


def test_a_forecaster_judges_a_short_history_by_its_training(tmp_path):
    hl.TrafficForecaster(**QUICK_FORECASTER).fit(SPEEDS[:250]).save(tmp_path / "model.hop")
    model, latest = hl.load(tmp_path / "model.hop"), SPEEDS[-12:]

    def forecast(history):
        with hl.collect_notes() as notes:
            return model.predict(history), notes

    def ending_in(value):
        return latest.assign(s1=[*latest["s1"][:-1], value])

    assert not forecast(latest)[1]
    for value in (65535, -1):
        found, notes = forecast(ending_in(value))
        assert found.equals(forecast(ending_in(np.nan))[0]) and "'s1'" in notes[0]
    assert "blank" in forecast(latest.assign(s0=np.nan))[1][0]
    for factor in (100, 0.01):
        assert "may be wrong: 's2'." in forecast(latest.assign(s2=factor * latest["s2"]))[1][0]


def test_a_forecast_is_the_same_in_any_zone():
    history = SPEEDS.tz_localize("Etc/GMT+8")
    model = hl.TrafficForecaster(**QUICK_FORECASTER).fit(history)
    assert model.predict(history.tz_convert("UTC")).tz_convert("Etc/GMT+8").equals(model.predict(history))


def test_a_bandit_names_contexts_in_other_units():
    rows = log()
    bandit = hl.LinUCB().fit(rows[["age"]], rows["arm"], rows["reward"])
    with hl.collect_notes() as notes:
        bandit.predict(rows[["age"]][:5])
        assert not notes
        decisions = bandit.decisions(100 * rows[["age"]][:5])
    assert "'age'" in notes[0] and decisions["expected_reward"].between(0, 1.5).all()
    assert bandit.scores({"age": 4000})["expected"].max() == pytest.approx(decisions["expected_reward"][0])


@pytest.mark.parametrize("kind", [hl.QLearning, hl.DQN])
def test_an_agent_names_far_observations(kind):
    agent = kind(random_state=0).fit("CartPole-v1", 300)
    with hl.collect_notes() as notes:
        agent.predict(np.zeros(4))
        assert not notes
        for speed in (500, 600):
            agent.predict([0, speed, 0, 0])
        agent.predict(np.tile([0, 0, 0, 500], (5, 1)))
    assert len(notes) == 2 and "'field_1'" in notes[0] and "'field_3'" in notes[1]


def test_a_bandit_never_learns_from_rounds_marked_test(cli, tmp_path):
    rows = log().assign(split=np.repeat(["train", "test"], [1000, 500]))
    rows[:400].to_csv(tmp_path / "early.csv", index=False)
    rows.to_csv(tmp_path / "all.csv", index=False)
    assert cli("train", "bandit", "early.csv", "-o", "a.hop").status == 0
    assert cli("evaluate", "a.hop", "all.csv", "--save", "b.hop", "--json").json["rows"] == 500
    assert hl.load(tmp_path / "b.hop").counts_.sum() == 1000


@pytest.mark.parametrize("weight", [1e-310, 1e308])
@pytest.mark.parametrize("changed", [slice(-1, None), slice(2), slice(None)])
def test_extreme_weights_leave_the_communities_apart(weight, changed):
    edges = np.array([*nx.planted_partition_graph(3, 30, 0.3, 0.02, seed=0).edges, (0, 90)])
    weights = np.ones(len(edges))
    weights[changed] = weight
    graph = hl.Graph.from_edges(*edges.T, weights, directed=False)
    for model in (hl.SpectralEmbedding(random_state=0), hl.DeepWalk(n_walks=1, random_state=0)):
        assert np.isfinite(model.fit_transform(graph)).all(axis=None)
        assert (hl.lookalikes(model, [33, 34, 35], k=20).index // 30 == 1).all()
    report = hl.AudienceFinder(graph).report([33, 34, 35, 36], k=30)
    assert report.baselines["personalised PageRank"]["recall"] == 1
