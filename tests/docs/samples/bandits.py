import numpy as np
import pandas as pd


def write(folder):
    random, rows = np.random.default_rng(0), 3000
    log = pd.DataFrame(
        {"device": random.choice(["phone", "desk"], rows), "age": random.integers(18, 70, rows)}
    )
    log["ad"] = random.choice(["hats", "shoes", "socks"], rows)
    suits = log["ad"] == log["device"].map({"phone": "shoes", "desk": "hats"})
    log["click"] = 1 * (random.random(rows) < 0.05 + 0.2 * suits)
    log[:2000].to_csv(folder / "log.csv", index=False)
    log[2000:].to_csv(folder / "next-week.csv", index=False)
    log[["device", "age"]][:5].to_csv(folder / "requests.csv", index=False)
