"""LinUCB beside MABWiser, the coverage of its intervals, and the policies that it learns from logs."""

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.charts.bandit import report_chart
from hoplearn.charts.saving import save_chart


def peer(arms, alpha=1.0):
    from mabwiser.mab import MAB, LearningPolicy

    return MAB(list(range(arms)), LearningPolicy.LinUCB(alpha=alpha, l2_lambda=1.0))


def linear_problem(rows, arms, features, seed):
    random = np.random.default_rng(seed)
    contexts = random.normal(size=(rows, features)) / features**0.5
    means = contexts @ random.normal(size=(features, arms))
    return contexts, means, means + random.normal(0, 0.5, (rows, 1))


def play_ours(contexts, rewards):
    bandit, chosen = hl.LinUCB(range(rewards.shape[1])), []
    for context, row in zip(contexts, rewards, strict=True):
        chosen.append(arm := bandit.choose(context))
        bandit.update(context, arm, row[arm])
    return chosen


def play_peer(contexts, rewards):
    bandit, chosen = peer(rewards.shape[1]), []
    bandit.fit([0], [0.0], 0 * contexts[:1])  # It cannot choose before a first fit.
    for context, row in zip(contexts[:, None], rewards, strict=True):
        chosen.append(arm := bandit.predict(context))
        bandit.partial_fit([arm], [row[arm]], context)
    return chosen


def online():
    for arms, features, rows in ((20, 20, 5000), (3, 5, 3000), (100, 100, 500)):
        contexts, means, rewards = linear_problem(rows, arms, features, seed=arms)
        row = {"Arms x features": f"{arms} x {features}", "Rounds": rows}
        for name, play, repeat in (("hoplearn", play_ours, 4), ("MABWiser", play_peer, 1)):
            play(contexts[:3], rewards[:3])
            seconds, chosen = timed(lambda play=play, x=contexts, r=rewards: play(x, r), repeat)
            row[f"{name}, rounds per second"] = rows / seconds
            row[f"{name}, regret"] = float((means.max(axis=1) - means[np.arange(rows), chosen]).sum())
        yield row | {
            "Ratio": f"{row['hoplearn, rounds per second'] / row['MABWiser, rounds per second']:.0f}x"
        }


def speed():
    yield from online()
    contexts, _, rewards = linear_problem(1_000_000, 20, 20, seed=0)
    arms = np.random.default_rng(1).integers(20, size=len(contexts))
    earned = rewards[np.arange(len(arms)), arms]
    ours, theirs = hl.LinUCB(range(20)), peer(20)
    ours.choose_many(contexts[:9])
    ours.update_many(contexts[:9], arms[:9], earned[:9])
    seconds = timed(lambda: theirs.fit(arms, earned, contexts), 2)[0]
    yield timing(
        "Update on 1M rows",
        timed(lambda: ours.update_many(contexts, arms, earned), 2)[0],
        "MABWiser",
        seconds,
    )
    some = contexts[:200_000]
    seconds = timed(lambda: theirs.predict(some))[0]
    yield timing("Choose for 200,000 rows", timed(lambda: ours.choose_many(some), 2)[0], "MABWiser", seconds)
    yield timing("Fit on 1M rows, choosing penalties", timed(lambda: ours.fit(contexts, arms, earned))[0])
    yield timing("Save", timed(lambda: ours.save(SCRATCH / "bandit.hop"), 3)[0])
    yield timing("Load", timed(lambda: hl.load(SCRATCH / "bandit.hop"), 3)[0])
    log = pd.DataFrame(contexts).add_prefix("x").assign(arm=arms, reward=earned).round(4)
    log.to_parquet(SCRATCH / "log.parquet")
    small = DATA / "open-bandit/random/men/men.csv"
    for name, file in (("10,000 rows", small), ("1M rows", "log.parquet")):
        yield timing(f"`train bandit`, {name}", command("train", "bandit", file, "-o", "b.hop").seconds)
        yield timing(f"`predict`, {name}", command("predict", "b.hop", file, "-o", "b.csv").seconds)
    bandit, report = hl.train(hl.LinUCB(), hl.read_log(small))
    yield timing("Plot", timed(lambda: save_chart(report_chart(bandit, report), SCRATCH / "b.png"), 2)[0])


def simulated_log(seed, rows, arms, rate, skew, amounts, told, effect=0.7):
    """Return a log of clicks, or of purchases with skewed amounts, and each arm's true mean in each row."""
    random = np.random.default_rng(seed)
    contexts = random.normal(size=(rows, 5))
    logits = contexts @ random.normal(0, effect / 5**0.5, (5, arms)) + random.normal(0, 0.3, arms)
    means = 1 / (1 + np.exp(-logits - contexts[:, :1] / 2) * (1 - rate) / rate)
    chances = np.exp(skew * (contexts @ random.normal(0, 5**-0.5, (5, arms)) + random.normal(size=arms)))
    chances /= chances.sum(axis=1, keepdims=True)
    shown = (chances.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    rewards = (random.random(rows) < means[np.arange(rows), shown]) * random.lognormal(
        -(amounts**2) / 2, amounts, rows
    )
    return hl.Log(contexts, shown, rewards, chances[np.arange(rows), shown] if told else None), means


SETTINGS = {
    "Uniform, 20% clicks, propensities": (3000, 5, 0.2, 0, 0, True),
    "Uniform, 20% clicks, replay": (3000, 5, 0.2, 0, 0, False),
    "Uniform, 0.5% clicks, 34 arms, propensities": (10_000, 34, 0.005, 0, 0, True),
    "Uniform, 0.5% clicks, 34 arms, replay": (10_000, 34, 0.005, 0, 0, False),
    "Skewed logging, 5% clicks": (5000, 10, 0.05, 1, 0, True),
    "Very skewed logging, 5% clicks": (5000, 10, 0.05, 3, 0, True),
    "Skewed logging, heavy-tailed amounts": (5000, 10, 0.05, 1, 1.0, True),
    "Skewed logging, propensities estimated": (5000, 10, 0.05, 1, 0, False),
}


def coverage(trials=200):
    for name, setting in SETTINGS.items():
        outcomes = []
        for seed in range(trials):
            log, means = simulated_log(seed, *setting)
            cut = len(log) * 7 // 10
            early, late = log[:cut], log[cut:]
            bandit = hl.LinUCB(range(setting[1])).fit(early.contexts, early.arms, early.rewards)
            scores = hl.evaluate_policy(bandit, late).metrics
            truth = means[np.arange(cut, len(log)), bandit.predict(late.contexts)].mean()
            outcomes.append((scores["low"] <= truth <= scores["high"], scores["high"] - scores["low"], truth))
        covered, width, truth = np.mean(outcomes, axis=0).tolist()
        yield {"Log": name, "Trials": trials, "Covered": covered, "Mean width": width, "Mean truth": truth}


def policies(trials=10):
    for rows, rate, effect in (
        (3000, 0.2, 0.7),
        (50_000, 0.01, 0.7),
        (50_000, 0.01, 0.0),
        (20_000, 0.1, 0.2),
    ):
        values = []
        for seed in range(trials):
            log, means = simulated_log(1000 + seed, rows + 5000, 20, rate, 0, 0, True, effect)
            past, future, means = log[:rows], log.contexts[rows:].to_numpy(), means[rows:]
            theirs = peer(20, alpha=0.0)  # Like ours here, it only exploits.
            theirs.fit(past.arms.to_numpy(), past.rewards, np.insert(past.contexts.to_numpy(), 0, 1, axis=1))
            chosen = (
                hl.LinUCB().fit(past.contexts, past.arms, past.rewards).predict(future),
                theirs.predict(np.insert(future, 0, 1, axis=1)),
                pd.Series(past.rewards).groupby(past.arms).mean().idxmax(),
                means.argmax(axis=1),
            )
            values.append([*(means[np.arange(len(means)), arms].mean() for arms in chosen), means.mean()])
        names = ("hoplearn", "MABWiser", "Best single arm", "Optimum", "Random")
        log_name = f"{rows:,} rows, {rate:.0%} clicks, context effect {effect}"
        yield {"Log": log_name, **dict(zip(names, np.mean(values, axis=0).tolist(), strict=True))}


def quality():
    yield from coverage()
    yield from policies()
    for campaign in ("men", "women"):
        report = hl.evaluate(hl.LinUCB(), hl.read_log(DATA / f"open-bandit/random/{campaign}/{campaign}.csv"))
        for policy, scores in ({"LinUCB": report.metrics} | report.baselines).items():
            yield {"Open Bandit": campaign, "Policy": policy, **scores}
