import numpy as np
import pandas as pd

import hoplearn as hl


def log():
    rows = np.arange(120)
    contexts = pd.DataFrame({"age": 20 + rows * 7 % 40, "device": np.where(rows % 2, "phone", "desk")})
    arms = np.array(["hats", "shoes", "socks"])[rows % 3]
    return contexts, arms, (arms == "hats") == (rows % 2 == 1)


def make():
    return hl.LinUCB().fit(*log())


def ask(bandit):
    return np.array([bandit.scores({"age": 31, "device": device}) for device in ("phone", "desk", "tv")])


def make_online():
    bandit = hl.LinUCB(["hats", 7], alpha=0.5, regularization=2.0)
    bandit.update({"device": "phone"}, "hats", 1)
    bandit.update({"age": 30, "device": "desk"}, 7, 2)
    bandit.update_many(*log())
    return bandit


def resume_and_ask(bandit):
    bandit.update({"age": 45, "device": "tv"}, "new", 1)
    return ask(bandit)


def make_of_vectors():
    bandit = hl.LinUCB(range(3))
    for step in range(20):
        bandit.update(np.array([1, np.sin(step)]), step % 3, np.cos(step))
    return bandit


def ask_vectors(bandit):
    bandit.update(np.array([1, 0.5]), 2, 1)
    return bandit.scores([1, -0.5]).to_numpy()


MODELS = {
    "linucb": (make, ask),
    "linucb-online": (make_online, resume_and_ask),
    "linucb-vectors": (make_of_vectors, ask_vectors),
    "linucb-untrained": (lambda: hl.LinUCB(["a", "b"]), resume_and_ask),
}
