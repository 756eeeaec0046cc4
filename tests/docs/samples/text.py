import pandas as pd

from tests.apps.text.made_up import documents


def write(folder):
    for name, seed in (("reviews.csv", 0), ("checked.csv", 1)):
        texts, labels = documents(120, seed=seed)
        pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / name, index=False)
    (folder / "new.txt").write_text("\n".join([*texts[:3], "", texts[3]]) + "\n")
