"""Pricing and trading, beside the rules that practitioners use."""

import numpy as np

import hoplearn as hl
from benchmarks.harness import DATA


def scored(env, **options):
    return hl.evaluate(hl.QLearning(random_state=0).fit(env, **options))


def beside_the_rule(what, report):
    metric, (rule, scores) = next(iter(report.metrics)), next(iter(report.baselines.items()))
    gap = f"{report.details['relative_gap']:.2%}"
    return {
        "What": what,
        "hoplearn": report.metrics[metric],
        "Gap": gap,
        "Rule": rule,
        "Its score": scores[metric],
    }


def quality():
    for stock, periods in ((40, 20), (10, 50), (150, 60)):
        report = scored("pricing", stock=stock, periods=periods)
        yield beside_the_rule(f"Pricing {stock} units over {periods} periods, revenue", report)
    for name, drift in (("A planted drift of 0.4% that turns every 40 days", 0.004), ("A random walk", 0)):
        statistics = []
        for seed in range(20):
            random = np.random.default_rng(seed)
            returns = random.normal(0, 0.01, 4_000) + np.repeat(random.choice([-drift, drift], 100), 40)
            statistics.append(scored("trading", data=100 * np.exp(returns.cumsum())).details["timing_t"])
        found = f"{np.sum(np.array(statistics) >= 2)} of 20 (mean t {np.mean(statistics):.1f})"
        yield {"Trading": name, "Result": f"timing better than chance in {found}"}
    report = scored("trading", data=DATA / "prices" / "aapl.csv")
    for name, scores in (("the agent", report.metrics), ("buy and hold", report.baselines["buy and hold"])):
        result = f"return {scores['total_return']:.0%}, Sharpe ratio {scores['sharpe_ratio']:.2f}"
        yield {"Trading": f"Apple, 2002 to 2008, {name}", "Result": result}
