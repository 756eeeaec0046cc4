"""Inventory, beside the rules that planners use."""

import os

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command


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


def by_day(sales):
    """Return a row for each day and product, from a column for each product."""
    dated = sales.set_axis(pd.date_range("2022-01-03", periods=len(sales), name="date"))
    return dated.rename_axis(columns="sku").stack().rename("quantity").reset_index()


def beside_the_rules(what, **options):
    report = hl.evaluate(hl.QLearning(random_state=0).fit("inventory", **options))
    rules = {name.split(" rule")[0]: one for name, one in report.baselines.items() if " rule" in name}
    costs = {name: one["cost_per_period"] for name, one in ({"hoplearn": report.metrics} | rules).items()}
    return {"Sales": what, **costs}


def quality():
    cdnow, yaz = DATA / "cdnow" / "CDNOW_master.txt", DATA / "yaz-demand" / "yaz_target.csv"
    yield beside_the_rules("CDNOW", data=cdnow)
    yield beside_the_rules("CDNOW, lead time 5", data=cdnow, lead_time=5)
    yield beside_the_rules("CDNOW, lead time 30", data=cdnow, lead_time=30)
    for column in pd.read_csv(yaz):
        yield beside_the_rules(f"YAZ {column}", data=yaz, column=column)
    yield beside_the_rules("Made up, steady", data=np.random.default_rng(0).poisson(20, 4_000))
    yield beside_the_rules("Made up, 100 products that drift", data=shop(100))
    restaurant = by_day(pd.read_csv(yaz))
    steady = by_day(pd.DataFrame(np.random.default_rng(2).poisson(np.geomspace(1, 100, 20), (730, 20))))
    for what, sales in (("YAZ, all seven", restaurant), ("Made up, 20 steady products", steady)):
        for lead_time in (14, 30, 60):
            yield beside_the_rules(f"{what}, lead time {lead_time}", data=sales, lead_time=lead_time)
    yield beside_the_rules("Made up, 100 products that drift, lead time 30", data=shop(100), lead_time=30)
    yield beside_the_rules(
        "Made up, 100 products that drift, by month", data=shop(100, 1_826), period="month"
    )


def speed():
    shop(1_000).to_csv(SCRATCH / "shop.csv", index=False)
    pd.DataFrame({"sku": range(1_000), "on_hand": 3}).to_csv(SCRATCH / "today.csv", index=False)
    train = "train", "agent", "inventory", "--data", "shop.csv"
    for what, arguments in {
        "read, back-test and save": (*train, "-o", "shop.hop"),
        "the same at lead time 14": (*train, "--lead-time", "14", "-o", "slow.hop"),
        "today's orders": ("predict", "shop.hop", "today.csv", "-o", "orders.csv"),
    }.items():
        before = sum(os.times()[2:4])
        seconds = command(*arguments).seconds
        yield {"1,000 products": what, "Seconds": seconds, "CPU seconds": sum(os.times()[2:4]) - before}
