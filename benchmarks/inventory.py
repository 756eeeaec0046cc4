"""Inventory, beside the rules that planners use."""

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timing


def shop(n_products, n_days=730):
    """Return made-up sales that drift. A fifth of the products start late, and some are discontinued."""
    random, days = np.random.default_rng(1), pd.date_range("2022-01-03", periods=n_days)
    drift = random.normal(0, 0.02, (n_days, n_products)).cumsum(0)
    means = np.exp(random.normal(0.5, 1.5, n_products) + drift)
    means *= np.array([0.8, 0.8, 0.9, 1, 1.3, 1.6, 0.6])[days.day_of_week, None]
    first = random.integers(n_days, size=n_products) * (random.random(n_products) < 0.2)
    last = n_days - random.integers(n_days // 2, size=n_products) * (random.random(n_products) < 0.15)
    means *= (np.arange(n_days)[:, None] >= first) & (np.arange(n_days)[:, None] < last)
    sold = random.poisson(means * random.gamma(6, 1 / 6, means.shape))
    day, product = np.nonzero(sold)
    return pd.DataFrame({"date": days[day], "sku": product, "quantity": sold[day, product]})


def beside_the_rules(what, **options):
    report = hl.evaluate(hl.QLearning(random_state=0).fit("inventory", **options))
    rules = {name.split(" rule")[0]: one for name, one in report.baselines.items() if " rule" in name}
    costs = {name: one["cost_per_period"] for name, one in ({"hoplearn": report.metrics} | rules).items()}
    return {"Sales": what, **costs}


def quality():
    cdnow, yaz = DATA / "cdnow" / "CDNOW_master.txt", DATA / "yaz-demand" / "yaz_target.csv"
    yield beside_the_rules("CDNOW", data=cdnow)
    yield beside_the_rules("CDNOW, lead time 5", data=cdnow, lead_time=5)
    for column in pd.read_csv(yaz):
        yield beside_the_rules(f"YAZ {column}", data=yaz, column=column)
    yield beside_the_rules("Made up, steady", data=np.random.default_rng(0).poisson(20, 4_000))
    yield beside_the_rules("Made up, 100 products that drift", data=shop(100))


def speed():
    shop(1_000).to_csv(SCRATCH / "shop.csv", index=False)
    pd.DataFrame({"sku": range(1_000), "on_hand": 3}).to_csv(SCRATCH / "today.csv", index=False)
    trained = command("train", "agent", "inventory", "--data", "shop.csv", "-o", "shop.hop")
    yield timing("1,000 products, two years: read, back-test and save", trained.seconds)
    ordered = command("predict", "shop.hop", "today.csv", "-o", "orders.csv")
    yield timing("1,000 products: today's orders", ordered.seconds)
