"""LinUCB beside MABWiser and Thompson sampling, the coverage of its intervals, and its policies from logs."""

from functools import partial

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, cpu_seconds, timed, timing
from hoplearn.charts.bandit import report_chart
from hoplearn.charts.saving import save_chart
from hoplearn.core.compiled import kernel


def peer(arms, alpha=1.0):
    from mabwiser.mab import MAB, LearningPolicy

    return MAB(list(range(arms)), LearningPolicy.LinUCB(alpha=alpha, l2_lambda=1.0))


def linear_problem(rows, arms, features, seed):
    random = np.random.default_rng(seed)
    contexts = random.normal(size=(rows, features)) / features**0.5
    means = contexts @ random.normal(size=(features, arms))
    return contexts, means, means + random.normal(0, 0.5, (rows, 1))


def play_ours(contexts, rewards, **settings):
    bandit, chosen = hl.LinUCB(range(rewards.shape[1]), **settings), []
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


def cpu_timed(work, repeat=1):
    """Return the least CPU time of `work()`, over all its threads, and its last result."""
    return min((cpu_seconds(work) for _ in range(repeat)), key=lambda pair: pair[0])


def online():
    """MABWiser's time per round is constant. The default bandit's falls, as its refits become rare."""
    for arms, features, rows in ((20, 20, 5000), (3, 5, 3000), (100, 100, 500)):
        for name, play, rounds, repeat in (
            ("MABWiser", play_peer, rows, 1),
            ("alpha=1", partial(play_ours, alpha=1.0), rows, 4),
            ("Default", play_ours, rows, 3),
            ("Default", play_ours, 20 * rows, 1),
        ):
            contexts, means, rewards = linear_problem(rounds, arms, features, seed=arms)
            play(contexts[:3], rewards[:3])
            seconds, chosen = cpu_timed(partial(play, contexts, rewards), repeat)
            if play is play_peer:
                peer_rate = rounds / seconds
            yield {
                "Arms x features": f"{arms} x {features}",
                "Bandit": name,
                "Rounds": rounds,
                "Rounds per second": rounds / seconds,
                "Ratio": f"{rounds / seconds / peer_rate:.0f}x",
                "Regret": float((means.max(axis=1) - means[np.arange(rounds), chosen]).sum()),
            }


def batches():
    contexts, _, rewards = linear_problem(1_000_000, 20, 20, seed=0)
    arms = np.random.default_rng(1).integers(20, size=len(contexts))
    earned, some = rewards[np.arange(len(arms)), arms], contexts[:200_000]
    ours, theirs = hl.LinUCB(range(20), alpha=1.0), peer(20)
    ours.choose_many(contexts[:9])
    ours.update_many(contexts[:9], arms[:9], earned[:9])
    for what, *works in (
        (
            "Update on 1M rows",
            lambda: ours.update_many(contexts, arms, earned),
            lambda: theirs.fit(arms, earned, contexts),
        ),
        ("Choose for 200,000 rows", lambda: ours.choose_many(some), lambda: theirs.predict(some)),
    ):
        seconds, peer_seconds = (cpu_timed(work, 3)[0] for work in works)
        yield timing(what, seconds, "MABWiser", peer_seconds)
    yield timing(
        "Fit on 1M rows", cpu_timed(lambda: ours.set_params(alpha=None).fit(contexts, arms, earned))[0]
    )
    yield timing("Choose for 200,000 rows, by default", cpu_timed(lambda: ours.choose_many(some))[0])
    yield timing("Save", cpu_timed(lambda: ours.save(SCRATCH / "bandit.hop"), 3)[0])
    yield timing("Load", cpu_timed(lambda: hl.load(SCRATCH / "bandit.hop"), 3)[0])


def speed():
    yield from online()
    yield from batches()
    contexts, _, rewards = linear_problem(1_000_000, 20, 20, seed=0)
    arms = np.random.default_rng(1).integers(20, size=len(contexts))
    earned = rewards[np.arange(len(arms)), arms]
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


def own_log(seed, rows=5000, arms=5):
    """Return the log of a bandit that learned every 500 rounds, with its propensities, and the true means."""
    uniform, means = simulated_log(seed, rows, arms, 0.2, 0, 0, True)
    rewards = np.random.default_rng([seed, 1]).random(means.shape) < means
    contexts, bandit, parts = (
        uniform.contexts.to_numpy(),
        hl.LinUCB(range(arms), random_state=seed + 1000),
        [],
    )
    for part in np.arange(rows).reshape(-1, 500):
        shown, chances = bandit.choose_many(contexts[part], propensity=True)
        bandit.update_many(contexts[part], shown, rewards[part, shown])
        parts.append((shown, rewards[part, shown], chances))
    return hl.Log(contexts, *map(np.concatenate, zip(*parts, strict=True))), means


def coverage(trials=200):
    for name, setting in (SETTINGS | {"The bandit's own, 20% clicks": None}).items():
        outcomes = []
        for seed in range(trials):
            log, means = own_log(seed) if setting is None else simulated_log(seed, *setting)
            cut = len(log) * 7 // 10
            early, late = log[:cut], log[cut:]
            bandit = hl.LinUCB(range(means.shape[1])).fit(early.contexts, early.arms, early.rewards)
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


#: Arms, click rate, effect of the context (None for no context), whether clicks are purchases, and rounds.
ONLINE_PROBLEMS = {
    "1% clicks, 4 arms, no context": (4, 0.01, None, False, 30_000),
    "2% clicks, 40 arms, no context": (40, 0.02, None, False, 20_000),
    "2% clicks, 6 arms, useless context": (6, 0.02, 0.0, False, 20_000),
    "2% clicks, 6 arms, useful context": (6, 0.02, 1.0, False, 20_000),
    "2% clicks, 25 arms, useful context": (25, 0.02, 1.0, False, 20_000),
    "Revenue, 6 arms, no context": (6, 0.1, None, True, 10_000),
    "Revenue, 40 arms, useless context": (40, 0.1, 0.0, True, 10_000),
    "Revenue, 10 arms, useful context": (10, 0.1, 1.0, True, 10_000),
}


def online_problem(seed, arms, rate, effect, purchases, rounds):
    """Return contexts (a constant, two flags and three numbers), each arm's mean, and its reward."""
    random = np.random.default_rng(seed)
    contexts = np.column_stack(
        [np.ones(rounds), random.random((rounds, 2)) < 0.4, random.random((rounds, 3))]
    )
    slopes = (effect or 0) * random.normal(size=(5, arms)) * (random.random((5, arms)) < 0.6)
    chances = rate * random.gamma(4, 1 / 4, arms) * np.exp((contexts[:, 1:] - 0.5) @ slopes)
    prices = random.uniform(20, 80, arms) if purchases else np.ones(arms)
    chances = chances.clip(max=1)
    amounts = random.gamma(2, 1 / 2, (rounds, 1)) if purchases else 1
    rewards = (random.random(chances.shape) < chances) * prices * amounts
    return contexts[:, : 1 if effect is None else None].copy(), chances * prices, rewards


def varied_problem(seed, effect):
    """Like `online_problem`, but logistic, and of a random size, rate and kind. Also return a click rate."""
    random = np.random.default_rng([seed, 2])
    arms, rate, rounds = np.exp(random.uniform(np.log([2.5, 0.008, 5000]), np.log([50, 0.15, 30_000])))
    arms, size = int(arms), 0 if effect is None else random.integers(2, 9)
    causes = random.normal(size=(int(rounds), size))
    contexts = np.where(random.random(size) < 1 / 3, causes > 0.4, causes / 2)
    shared = random.choice([0, 0.3]) * random.normal(size=(size, 1))
    slopes = (shared + (effect or 0) * random.normal(size=(size, arms))) / max(size, 1) ** 0.5
    logits = 2 * contexts @ slopes + random.normal(0, random.uniform(0.15, 0.7), arms)
    chances = 1 / (1 + np.exp(-logits) * (1 - rate) / rate)
    contexts, clicks = np.insert(contexts, 0, 1, axis=1), 1.0 * (random.random((len(chances), 1)) < chances)
    if seed % 3:
        return contexts, chances, clicks, rate
    prices = random.lognormal(3, 0.4, arms)
    return contexts, chances * prices, clicks * prices * random.gamma(2, 1 / 2, (len(chances), 1)), None


@kernel
def beta_thompson(rewards, failures, random):
    """Thompson sampling of clicks, from the prior Beta(1, failures)."""
    wins, losses = np.ones(rewards.shape[1]), np.full(rewards.shape[1], failures)
    chosen = np.empty(len(rewards), np.int64)
    for row in range(len(rewards)):
        chosen[row] = arm = np.array([random.beta(wins[at], losses[at]) for at in range(len(wins))]).argmax()
        wins[arm], losses[arm] = wins[arm] + rewards[row, arm], losses[arm] + 1 - rewards[row, arm]
    return chosen


@kernel
def linear_thompson(contexts, rewards, deviation, random):
    """Thompson sampling from a ridge regression per arm (Agrawal and Goyal, 2013), with a penalty of 1."""
    arms, size = rewards.shape[1], contexts.shape[1]
    inverses, weights = np.zeros((arms, size, size)) + np.eye(size), np.zeros((arms, size))
    chosen = np.empty(len(rewards), np.int64)
    for row in range(len(contexts)):
        gains = (inverses.reshape(-1, size) @ contexts[row]).reshape(arms, size)
        means, variances = weights @ contexts[row], gains @ contexts[row]
        chosen[row] = arm = (means + deviation * np.sqrt(variances) * random.standard_normal(arms)).argmax()
        weights[arm] += gains[arm] * (rewards[row, arm] - means[arm]) / (1 + variances[arm])
        inverses[arm] -= np.outer(gains[arm], gains[arm]) / (1 + variances[arm])
    return chosen


def shares_of_optimum(seed, contexts, means, rewards, click_rate):
    """Thompson sampling is told the rewards' scale, and the click rate if they are clicks."""
    random, spread = np.random.default_rng(seed), rewards.std()
    plays = {
        "hoplearn": play_ours(contexts, rewards),
        "Thompson": linear_thompson(contexts, rewards, spread, random),
        "Half the spread": linear_thompson(contexts, rewards, spread / 2, random),
    }
    if click_rate:
        plays["Beta, no context"] = beta_thompson(rewards, 1 / click_rate, random)
    rows, optimum = np.arange(len(means)), means.max(axis=1).sum()
    return {player: means[rows, arms].sum() / optimum for player, arms in plays.items()}


def exploration_row(name, shares):
    table = pd.DataFrame(shares)
    leads = table.rsub(table["hoplearn"], axis=0).drop(columns="hoplearn")
    lead = leads[leads.mean().idxmin()]
    means = table.dropna(axis=1).mean().round(3)
    return {"Problem": name, **means, "Lead over the best": f"{lead.mean():+.3f} ± {lead.sem():.3f}"}


def exploration(trials=100):
    for name, setting in ONLINE_PROBLEMS.items():
        rate = None if setting[3] else setting[1]
        seeds = range(200, 200 + trials)
        yield exploration_row(
            name, [shares_of_optimum(seed, *online_problem(seed, *setting), rate) for seed in seeds]
        )


def varied_exploration(trials=150):
    for name, effect in {"no": None, "useless": 0.0, "weak": 0.25, "strong": 0.65}.items():
        shares = [shares_of_optimum(seed, *varied_problem(seed, effect)) for seed in range(trials)]
        yield exploration_row(f"Varied, {name} context", shares)


def quality():
    yield from exploration()
    yield from varied_exploration()
    yield from coverage()
    yield from policies()
    for campaign in ("men", "women"):
        report = hl.evaluate(hl.LinUCB(), hl.read_log(DATA / f"open-bandit/random/{campaign}/{campaign}.csv"))
        for policy, scores in ({"LinUCB": report.metrics} | report.baselines).items():
            yield {"Open Bandit": campaign, "Policy": policy, **scores}
