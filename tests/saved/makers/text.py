import tempfile
from pathlib import Path

import pandas as pd

import hoplearn as hl
from hoplearn.cli.app import main
from tests.apps.text.made_up import documents

TEXTS, LABELS = documents(30, length=5)


def make_by_command():
    """A model that holds its scores and the names of its columns."""
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "texts.csv"), Path(folder, "model.hop")
        pd.DataFrame({"subject": TEXTS, "queue": LABELS}).to_csv(table, index=False)
        small = ["--epochs", "2", "--set", "n_components=4", "--set", "max_features=200", "--quiet"]
        main(["train", "text", str(table), "--text", "subject", "--label", "queue", "-o", str(model), *small])
        return hl.load(model)


MODELS = {
    "text-scored": (make_by_command, lambda model: model.predict_proba([f"not {TEXTS[0]}", *TEXTS[:3]]))
}
