import numpy as np
import pandas as pd


def machines(episodes, seed, steps=20):
    """A machine earns less as it wears, and a repair costs 3. The logged policy repairs at random."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        wear = 0
        for step in range(steps):
            load, action = rng.choice(["light", "heavy"]), "repair" if rng.random() < 0.4 else "run"
            rows.append(
                (f"m{seed}-{episode}", step, wear, load, action, -3 if action == "repair" else 4 - wear)
            )
            wear = (
                0 if action == "repair" else min(wear + (rng.random() < (0.8 if load == "heavy" else 0.3)), 4)
            )
    return pd.DataFrame(rows, columns=["episode", "step", "wear", "load", "action", "reward"])


def write(folder):
    machines(200, 0).to_csv(folder / "log.csv", index=False)
    machines(50, 1).to_csv(folder / "newer-log.csv", index=False)
    (folder / "states.csv").write_text("machine,load,wear\nA,light,0\nB,heavy,4\n")
