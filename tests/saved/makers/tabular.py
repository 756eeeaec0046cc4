import numpy as np

import hoplearn as hl


def make():
    return hl.QLearning(random_state=0).fit("maze", 5_000)


def ask(agent):
    actions = [agent.predict(room) for room in range(5)]
    return np.array([*actions, *agent.q_table_.max(axis=1), hl.evaluate(agent).metrics["mean_return"]])


MODELS = {"q-learning": (make, ask)}
