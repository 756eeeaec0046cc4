import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl


@pytest.fixture
def log(tmp_path):
    random, rows = np.random.default_rng(0), 2000
    frame = pd.DataFrame({"timestamp": pd.date_range("2024-01-13", periods=rows, freq="h")})
    frame["request_id"] = [f"r{row}" for row in range(rows)]
    frame["device"], frame["age"] = (
        random.choice(["phone", "desk"], rows),
        random.normal(40, 9, rows).round(2),
    )
    frame["ad"] = random.choice(["007", "NA", "hats"], rows)
    frame["price"] = frame["ad"].map({"007": 1, "NA": 2, "hats": 3})
    best = frame["device"].map({"phone": "007", "desk": "NA"})
    frame["click"] = 1 * (random.random(rows) < 0.1 + 0.5 * (frame["ad"] == best))
    frame["revenue"] = frame["click"] * frame["price"]
    frame.to_csv(tmp_path / "log.csv", index=False)
    return frame


def test_train_predict_evaluate(cli, log, tmp_path):
    log[:1500].to_csv(tmp_path / "early.csv", index=False)
    outcome = cli("train", "bandit", "early.csv", "-o", "b.hop", "--json", "--plot", "b.svg")
    report = outcome.json
    assert report["method"] == "replay" and report["metrics"]["low"] < 0.6 < report["metrics"]["high"]
    assert report["verdict"].startswith("In value, the learned policy beats the best baseline")
    assert set(report["baselines"]) == {"logging policy", "random arm", "best single arm"}
    assert "'price' (fixed by the arm shown), 'revenue' (an outcome)" in outcome.err
    assert "best single arm" in (tmp_path / "b.svg").read_text()
    (tmp_path / "new.csv").write_text("User ID;Age;Device;available\n01;30,5;phone;007|NA\n02;;phone;hats\n")
    results = cli("predict", "b.hop", "new.csv", "--json").json["results"]
    assert [(row["User ID"], row["arm"]) for row in results] == [("01", "007"), ("02", "hats")]
    assert cli("evaluate", "b.hop", "log.csv", "--save", "c.hop", "--json").json["rows"] == 500
    assert cli("evaluate", "c.hop", "log.csv", "--save", "d.hop").status == 0
    assert [hl.load(tmp_path / name).counts_.sum() for name in ("c.hop", "d.hop")] == [2000, 2000]


def test_positions_and_propensities_make_a_log_that_can_be_valued(cli, log, tmp_path):
    log.assign(position=1 + log.index % 2).to_csv("log.csv", index=False)
    cli("train", "bandit", "log.csv", "-o", "b.hop")
    log[["request_id", "device", "age"]].to_csv("new.csv", index=False)
    asked = "predict", "b.hop", "new.csv", "--positions", "2", "--propensity", "--epsilon", "0.3", "--json"
    first, second, third, fourth = (
        pd.DataFrame(cli(*asked, *seed).json["results"])
        for seed in ([], [], ["--seed", "1"], ["--seed", "1"])
    )
    assert third.equals(fourth) and not first.equals(second)
    assert list(third) == ["request_id", "position", "arm", "expected_reward", "propensity"]
    assert (third.groupby("request_id")["arm"].nunique() == 2).all()
    assert set(third["propensity"].round(9)) == {0.1, 0.8}
    shown = third.merge(log[["request_id", "device", "age"]]).drop(columns="expected_reward")
    suits = shown["arm"] == shown["device"].map({"phone": "007", "desk": "NA"})
    shown.assign(click=np.random.default_rng(1).random(len(shown)) < 0.1 + 0.5 * suits).to_csv("own.csv")
    report = cli("evaluate", "b.hop", "own.csv", "--json").json
    assert report["method"] == "doubly robust" and report["metrics"]["low"] < 0.6 < report["metrics"]["high"]


def test_a_new_arm_is_offered_by_its_features(cli, log, tmp_path):
    (tmp_path / "ads.csv").write_text("format,ad\nsmall,007\nwide,NA\nplain,hats\n")
    (tmp_path / "more.csv").write_text("ad,format\nnew small,small\nnew wide,wide\n")
    (tmp_path / "new.csv").write_text(
        "device,age,available\nphone,30,new wide|new small\ndesk,30,new small|new wide\n"
    )
    cli("train", "bandit", "log.csv", "--arm-features", "ads.csv", "--half-life", "900", "-o", "b.hop")
    facts = cli("info", "b.hop", "--json").json
    assert (facts["arm_features"], facts["parameters"]["half_life"]) == (["format"], 900)
    results = cli("predict", "b.hop", "new.csv", "--arm-features", "more.csv", "--json").json["results"]
    assert [row["arm"] for row in results] == ["new small", "new wide"]


def test_a_resaved_log_gives_the_same_report(cli, log, tmp_path):
    other = log[::-1].rename(columns=str.upper).assign(CLICK=log["click"].map({0: "no", 1: "yes"}))
    other.to_csv(
        tmp_path / "other.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", encoding="utf-16"
    )
    first, second = (cli("train", "bandit", file, "--json").json for file in ("log.csv", "other.csv"))
    assert first | {"notes": []} == second | {"notes": []}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.drop(columns=["click", "revenue"]), "holds the reward. Name it with --reward"),
        (lambda log: log.assign(propensity=np.arange(len(log)) % 2), "line 2: the propensity 0"),
        (lambda log: log.assign(click=log["click"].where(log.index != 3)), "line 5: the empty cell"),
        (lambda log: log.assign(available="hats"), "was not available"),
        (lambda log: log[:5], "too short"),
    ],
)
def test_a_bad_log_gets_a_message(cli, log, tmp_path, change, message):
    change(log).to_csv(tmp_path / "bad.csv", index=False)
    status, _, err = cli("train", "bandit", "bad.csv", "-o", "b.hop")
    assert status == 2 and message in err and not (tmp_path / "b.hop").exists()


def test_a_bandit_of_plain_vectors_answers_for_a_file(cli, tmp_path):
    bandit = hl.LinUCB(["a", "b"])
    bandit.update_many(np.eye(2), ["a", "b"], [1, 1])
    bandit.save(tmp_path / "b.hop")
    for content in ("0,1\n1,0\n", "x,y\n0,1\n1,0\n"):
        (tmp_path / "new.csv").write_text(content)
        assert [row["arm"] for row in cli("predict", "b.hop", "new.csv", "--json").json["results"]] == [
            "b",
            "a",
        ]


def test_few_clicks_show_as_wide_intervals(cli, shared):
    report = cli("train", "bandit", shared / "data/open-bandit/random/men/men.csv", "--json").json
    scores, logged = report["metrics"], report["baselines"]["logging policy"]
    assert report["method"] == "doubly robust" and scores["effective_sample_size"] < 150
    assert scores["high"] - scores["low"] > 5 * logged["value"]
    assert "little data" in report["notes"][-1] and "within the noise" in report["verdict"]


def test_what_follows_a_reward_is_not_context(cli, log, tmp_path):
    after = {"basket": log["click"] * log["age"], "page": log["ad"].where(log["click"] == 1)}
    log.assign(**after).to_csv(tmp_path / "leaky.csv", index=False)
    leaky, plain = (cli("train", "bandit", file, "--json").json for file in ("leaky.csv", "log.csv"))
    assert leaky["metrics"] == plain["metrics"]
    assert any("'basket' (it varies only" in note for note in leaky["notes"])


def test_click_rates_are_not_taken_for_propensities(cli, log, tmp_path):
    log.assign(probability=0.05).to_csv(tmp_path / "scored.csv", index=False)
    report = cli("train", "bandit", "scored.csv", "--json").json
    assert report["metrics"] == cli("train", "bandit", "log.csv", "--json").json["metrics"]
    assert "set aside" in report["notes"][-1]


def test_a_log_sorted_by_reward_is_not_cut_in_that_order(cli, log, tmp_path):
    log.drop(columns="timestamp").sort_values("click").to_csv(tmp_path / "sorted.csv", index=False)
    logging = cli("train", "bandit", "sorted.csv", "--json").json["baselines"]["logging policy"]
    assert logging["value"] == pytest.approx(log["click"].mean(), abs=0.05)


def test_words_under_the_names_of_roles_are_context(cli, log, tmp_path):
    words = {"time": np.where(log["age"] > 40, "morning", "evening"), "available": log["age"] > 30}
    log.drop(columns="timestamp").assign(**words).to_csv(tmp_path / "words.csv", index=False)
    assert "'time', 'available'." in cli("train", "bandit", "words.csv", "-o", "b.hop").err
    assert {row["arm"] for row in cli("predict", "b.hop", "words.csv", "--json").json["results"]} == {
        "007",
        "NA",
    }


def test_later_files_are_searched_for_the_columns_of_training(cli, log, tmp_path):
    named = log.rename(columns={"ad": "shown", "click": "won", "timestamp": "at"})
    named[:1500].to_csv(tmp_path / "early.csv", index=False)
    named.to_csv(tmp_path / "all.csv", index=False)
    assert cli("train", "bandit", "early.csv", "--arm", "shown", "--reward", "won", "-o", "b.hop").status == 0
    report = cli("evaluate", "b.hop", "all.csv", "--json").json
    assert report["baselines"]["logging policy"]["value"] == pytest.approx(log["click"][1500:].mean())
    assert cli("info", "b.hop", "--json").json["context_numbers"] == ["age"]


@pytest.mark.parametrize(("name", "option"), [("split", []), ("part", ["--split", "part"])])
def test_a_split_is_followed_and_is_no_context(cli, log, name, option):
    marked = log.assign(**{name: ["test", "train", "train", "train"] * 500})
    marked.sample(frac=1, random_state=0).to_csv("marked.csv", index=False)
    report = cli("train", "bandit", "marked.csv", *option, "-o", "b.hop", "--json").json
    assert report["baselines"]["logging policy"]["value"] == pytest.approx(log["click"][::4].mean())
    facts = cli("info", "b.hop", "--json").json
    assert (facts["rounds"], facts["context_categories"]) == (1500, ["device"])
    assert cli("evaluate", "b.hop", "marked.csv", "--json").json["metrics"] == report["metrics"]


@pytest.mark.parametrize("time", [None, "time", "date"])
def test_a_date_and_a_time_of_day_are_joined(log, time):
    stamps = log.pop("timestamp")
    apart = log.assign(time=stamps.dt.strftime("%H:%M"), date=stamps.dt.strftime("%Y-%m-%d"))
    read = hl.read_log(apart.sample(frac=1, random_state=0), time=time)
    assert read.times.tolist() == stamps.tolist()
    assert list(read.contexts) == ["device", "age"]


def test_equal_times_are_ordered_by_neither_the_file_nor_the_reward(log):
    days = log[["ad", "click"]].assign(date=np.repeat(["2024-01-13", "2024-01-14"], 1000))
    assert hl.read_log(days).rewards.tolist() == log["click"].tolist()
    shuffled, by_reward = days.sample(frac=1, random_state=0), days.sort_values(["date", "click"])
    one, other = hl.read_log(shuffled), hl.read_log(by_reward)
    assert (one.arms.tolist(), one.rewards.tolist()) == (other.arms.tolist(), other.rewards.tolist())
    assert one.rewards[-400:].mean() == pytest.approx(log["click"].mean(), abs=0.06)


def test_unnamed_dates_order_the_rows_only_if_they_are_sorted(log):
    newest_first = log[::-1].rename(columns={"timestamp": "at"})
    assert hl.read_log(newest_first).rewards.tolist() == log["click"].tolist()
    born = newest_first.assign(at=log["timestamp"].sample(frac=1, random_state=0).to_numpy())
    assert hl.read_log(born).rewards.tolist() == newest_first["click"].tolist()


@given(st.permutations(range(6)), st.permutations(["time", "ad", "click", "age", "available", "pscore"]))
def test_any_order_of_rows_and_columns_reads_as_the_same_log(rows, columns):
    frame = pd.DataFrame({"time": range(6), "ad": list("ababab"), "click": [0, 1, 1, 0, 0, 1]})
    frame = frame.assign(age=np.arange(6) + 0.5, available=["a|b", "b"] * 3, pscore=[0.5, 1] * 3)
    log = hl.read_log(frame.loc[rows, columns])
    read = [log.arms, log.rewards, log.contexts["age"], map("|".join, log.available), log.propensities]
    assert list(map(list, read)) == frame.iloc[:, 1:].T.to_numpy().tolist()


@pytest.mark.parametrize("spelling", ["day %j of %Y", "%d%m%y"])
def test_dates_that_cannot_give_the_order_are_refused(spelling):
    dates = pd.date_range("2022-01-03", periods=90)[::-1].strftime(spelling)
    with pytest.raises(hl.InputError, match="column 'date'"):
        hl.read_log(pd.DataFrame({"date": dates, "arm": ["a", "b"] * 45, "reward": [0, 1, 1] * 30}))
