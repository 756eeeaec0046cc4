import numpy as np
import pandas as pd


def write(folder):
    prices = (100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 600).cumsum())).round(2)
    table = pd.DataFrame(
        {"Date": pd.bdate_range("2022-01-03", periods=600), "Close": prices, "Adj Close": prices}
    )
    table[::-1].to_csv(folder / "prices.csv", index=False)
