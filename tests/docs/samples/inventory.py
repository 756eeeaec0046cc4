import numpy as np
import pandas as pd


def write(folder):
    random = np.random.default_rng(0)
    for name, first in (("demand.csv", "2024-01-01"), ("next-year.csv", "2025-01-01")):
        days = pd.date_range(first, periods=365)
        demand = random.poisson(np.where(days.day_of_week >= 5, 9, 4))
        pd.DataFrame({"date": days, "demand": demand}).to_csv(folder / name, index=False)
    (folder / "today.csv").write_text("sku,on_hand,on_order\nA100,4,2\n")
