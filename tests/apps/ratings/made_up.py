import numpy as np
import pandas as pd


def ratings(users=150, items=80, share=0.25, seed=0):
    """Return ratings, every true rating, and graphs that join users, and items, of one group."""
    random = np.random.default_rng(seed)
    names = np.array([f"u{n}" for n in range(users)]), np.array([f"i{n}" for n in range(items)])
    groups = np.arange(users) % 3, np.arange(items) % 4
    liking = np.array([[1.0, -1, 0.5, 0], [-0.5, 1.2, 1, 0.3], [-1, -0.8, -1.2, 0.8]])
    truth = 3 + liking[groups[0]][:, groups[1]] + 0.3 * random.normal(size=items)
    rows, columns = np.nonzero(random.random(truth.shape) < share)
    given = truth[rows, columns] + 0.3 * random.normal(size=len(rows))
    graphs = []
    for ids, kinds in zip(names, (3, 4), strict=True):
        sources = np.arange(len(ids)).repeat(4)
        targets = sources % kinds + kinds * random.integers(len(ids) // kinds, size=len(sources))
        graphs.append(pd.DataFrame({"source": ids[sources], "target": ids[targets]}))
    table = pd.DataFrame({"user": names[0][rows], "item": names[1][columns], "rating": given.round(2)})
    return table, pd.DataFrame(truth, *names).stack(), *graphs
