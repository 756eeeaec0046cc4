"""Made-up linked tables with planted causes."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")


def bank(n_accounts=1500, seed=0, rate=0.06, prefix="A"):
    """Return accounts, transfers and logins, and each account's cause of fraud, if it has one.

    A "ring" shares a device, a "mule" receives one large transfer, and a "memo" names crypto.
    """
    rng = np.random.default_rng(seed)
    ids = np.array([f"{prefix}{number:05}" for number in range(n_accounts)], object)
    cause = pd.Series(
        rng.choice(["ring", "mule", "memo", None], n_accounts, p=[rate / 3] * 3 + [1 - rate]), ids
    )
    words = ["rent", "food", "school", "travel", "bills", "gifts", "family", "savings"]
    purposes = [" ".join([*rng.choice(words, 4), *["crypto"] * (one == "memo")]) for one in cause]
    accounts = pd.DataFrame(
        {
            "account_id": ids,
            "age": rng.integers(18, 80, n_accounts),
            "purpose": purposes,
            "is_fraud": cause.notna().to_numpy(int),
        }
    )
    mules, size = ids[cause == "mule"], 4 * n_accounts
    transfers = pd.DataFrame(
        {
            "sender": rng.choice(ids, size + len(mules)),
            "receiver": np.append(rng.choice(ids, size), mules),
            "amount": np.append(rng.normal(40, 30, size), rng.uniform(600, 900, len(mules))).round(2),
            "timestamp": START + pd.to_timedelta(rng.integers(0, 200 * 86400, size + len(mules)), "s"),
        }
    )
    households = rng.integers(0, n_accounts, n_accounts)
    devices = np.where(cause == "ring", n_accounts + np.cumsum(cause == "ring") // 10, households)
    logins = pd.DataFrame({"account_id": ids, "device_id": [f"d{prefix}{number}" for number in devices]})
    return {"accounts": accounts, "transfers": transfers, "logins": logins}, cause


def shop(n_customers=150, seed=0):
    """Return customers and orders, and by (id, time) whether a customer orders in the next 30 days.

    Each customer orders about weekly, until leaving for good.
    """
    rng = np.random.default_rng(seed)
    leaves = rng.uniform(30, 700, n_customers)
    who, days = rng.integers(0, n_customers, 50 * n_customers), rng.uniform(0, 365, 50 * n_customers)
    who, days = who[days < leaves[who]], days[days < leaves[who]]
    ids = np.array([f"c{number}" for number in range(n_customers)], object)
    placed = (START + pd.to_timedelta(days, "D")).round("s")
    orders = pd.DataFrame(
        {"customer_id": ids[who], "placed": placed, "total": rng.lognormal(3, 1, len(who)).round(2)}
    )
    customers = pd.DataFrame({"customer_id": ids, "town": rng.choice(["Bonn", "Lyon"], n_customers)})
    labels = {
        (ids[customer], START + pd.Timedelta(days=day)): int(
            ((who == customer) & (days >= day) & (days < day + 30)).any()
        )
        for day in range(60, 331, 30)
        for customer in range(n_customers)
    }
    return {"customers": customers, "orders": orders}, pd.Series(labels).rename_axis(["customer_id", "date"])
