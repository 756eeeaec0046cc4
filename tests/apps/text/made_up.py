import numpy as np


def documents(count=240, classes=3, seed=0, length=14, chinese=False):
    """Each class has words of its own among common ones. Class k is 1 / (k + 1) as common as the first."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, classes + 1)
    labels = random.choice(classes, count, p=shares / shares.sum())
    own = 100 + 10 * labels[:, None] + random.integers(10, size=(count, length))
    numbers = np.where(random.random(own.shape) < 0.3, own, random.integers(100, size=own.shape))
    if chinese:
        texts = ["".join(chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n in row) + "。" for row in numbers]
    else:
        letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (100 + 10 * classes, 6))
        words = np.array(["".join(word) for word in letters])
        texts = [" ".join(words[row]) for row in numbers]
    return texts, np.array([f"topic {label}" for label in labels])
