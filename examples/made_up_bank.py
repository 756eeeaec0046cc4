"""Write the made-up tables of a small bank, to try risk scoring: `python made_up_bank.py FOLDER`.

Some of the accounts are fraudulent. Rings of them share a device and pay each other, and money mules
receive large transfers. A fifth of the accounts have not been reviewed, so their label is blank.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

N_ACCOUNTS, N_TRANSFERS = 6000, 30_000

rng = np.random.default_rng(0)
ids = np.array([f"A{number:05}" for number in range(N_ACCOUNTS)])
role = rng.choice(["honest", "ring", "mule"], N_ACCOUNTS, p=[0.95, 0.03, 0.02])
accounts = pd.DataFrame(
    {
        "account_id": ids,
        "age": rng.integers(18, np.where(role == "mule", 45, 80)),
        "product": rng.choice(["basic", "premium", "business"], N_ACCOUNTS, p=[0.6, 0.3, 0.1]),
        "is_fraud": pd.Series(role != "honest", dtype="Int8").mask(rng.random(N_ACCOUNTS) < 0.2),
    }
)

# Each ring has six accounts. Honest households share devices too.
rings = ids[role == "ring"][: np.sum(role == "ring") // 6 * 6].reshape(-1, 6)
devices = pd.Series(rng.integers(0, N_ACCOUNTS, N_ACCOUNTS), ids)
careless = rng.random(rings.shape) < 0.8
devices[rings[careless]] = N_ACCOUNTS + careless.nonzero()[0]
logins = pd.DataFrame({"account_id": ids, "device_id": [f"D{number:05}" for number in devices]})

mules = ids[role == "mule"].repeat(2)
ordinary = (rng.choice(ids, N_TRANSFERS), rng.choice(ids, N_TRANSFERS), rng.lognormal(4, 1, N_TRANSFERS))
inside_rings = (rings.ravel(), np.roll(rings, 1, axis=1).ravel(), rng.lognormal(4.5, 1, rings.size))
to_mules = (rng.choice(ids, len(mules)), mules, rng.lognormal(6.8, 0.6, len(mules)))
sender, receiver, amount = map(np.concatenate, zip(ordinary, inside_rings, to_mules, strict=True))
sent = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 180 * 86_400, len(amount)), "s")
transfers = pd.DataFrame(
    {"timestamp": sent, "sender": sender, "receiver": receiver, "amount": amount.round(2)}
)

folder = Path(sys.argv[1] if sys.argv[1:] else "bank")
folder.mkdir(parents=True, exist_ok=True)
for name, table in {
    "accounts": accounts,
    "logins": logins,
    "transfers": transfers.sort_values("timestamp"),
}.items():
    table.to_csv(folder / f"{name}.csv", index=False)
    print(f"Wrote {len(table):,} rows to {folder / name}.csv")
