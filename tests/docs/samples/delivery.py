import numpy as np
import pandas as pd


def write(folder):
    for name, count in (("stops.csv", 12), ("tomorrow.csv", 18)):
        random = np.random.default_rng(count)
        ids = ["depot", "Mill Lane", "Quay", *(f"Shop {number}" for number in range(3, count))]
        x, y = random.integers(0, 100, (2, count))
        demands = [0, *random.integers(1, 20, count - 1)]
        pd.DataFrame({"id": ids, "x": x, "y": y, "demand": demands}).to_csv(folder / name, index=False)
    (folder / "jam.csv").write_text("from,to,time\nQuay,Shop 3,400\nShop 4,depot,250\n")
