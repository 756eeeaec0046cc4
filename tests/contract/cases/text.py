import pandas as pd

import hoplearn as hl
from tests.apps.text.made_up import documents
from tests.contract.case import Case, shift_classes

TEXTS, LABELS = documents(150, length=6)


def read():
    rows = hl.read_texts("texts.csv")
    return (rows["text"], rows["label"]), {}


CASES = {
    "text": Case(
        task="text",
        tables={
            "texts.csv": pd.DataFrame(
                {"text": [f"ticket {at}: {text}" for at, text in enumerate(TEXTS)], "label": LABELS}
            )
        },
        model=lambda: hl.TextClassifier(random_state=0),
        read=read,
        train=["texts.csv"],
        evaluate=["texts.csv"],
        answers=lambda model: model.predict_proba(documents(20, seed=1)[0]),
        scramble=shift_classes,
        near_copies=[
            lambda rows: rows.assign(text=rows["text"].str.upper()),
            lambda rows: rows.assign(text=rows["text"].str.replace("ticket ", "ticket #A-90")),
            lambda rows: rows.assign(text="Re: " + rows["text"] + "!"),
            lambda rows: rows.assign(text=rows["text"] + " (3 Jan, a@b.co)"),
        ],
        spoil=lambda rows: (rows.assign(label=rows["label"].mask(rows.index < 3)), "3 rows without a label"),
    )
}
