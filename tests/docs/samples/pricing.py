import numpy as np
import pandas as pd


def write(folder):
    random = np.random.default_rng(0)
    prices = random.choice([10, 12, 15, 18, 20], 200)
    sales = random.poisson(20 * np.exp(-prices / 6))
    pd.DataFrame({"price": prices, "sales": sales}).to_csv(folder / "sales.csv", index=False)
