import numpy as np
import pandas as pd

import hoplearn as hl


def make():
    rows = np.arange(120)
    contexts = pd.DataFrame({"age": 20 + rows * 7 % 40, "device": np.where(rows % 2, "phone", "desk")})
    arms = np.array(["hats", "shoes", "socks"])[rows % 3]
    return hl.LinUCB().fit(contexts, arms, (arms == "hats") == (rows % 2 == 1))


def ask(bandit):
    return np.array([bandit.scores({"age": 31, "device": device}) for device in ("phone", "desk", "tv")])


MODELS = {"linucb": (make, ask)}
