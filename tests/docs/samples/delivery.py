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
    orders = pd.read_csv(folder / "stops.csv").assign(service=10)
    orders["window"] = ["07:00-18:00", *np.resize(["09:00-12:00", "08:00-16:00", "13:00-17:00"], 11)]
    orders["latitude"], orders["longitude"] = 52.45 + orders.pop("y") / 700, 13.3 + orders.pop("x") / 500
    orders.to_csv(folder / "orders.csv", index=False)
    (folder / "fleet.csv").write_text(
        "name,count,capacity,shift,fixed_cost\nvan,2,40,8h,20\ntruck,1,90,9h,50\n"
    )
