from dataclasses import replace

import hoplearn as hl
from tests.contract.case import Case, shift_classes
from tests.gcn.made_up import network
from tests.gcn.made_up_bank import bank, shop

GRAPH, LABELS, FEATURES = network(150)


def read():
    graph = hl.read_graph("edges.csv")
    labels = hl.read_labels("labels.csv", graph.nodes).classes
    return (graph, labels, hl.read_features("features.csv", graph.nodes)), {}


CASES = {
    "nodes": Case(
        task="nodes",
        tables={
            "labels.csv": LABELS.rename_axis("id").reset_index(name="label"),
            "edges.csv": GRAPH.to_edges()[["source", "target"]],
            "features.csv": FEATURES.round(3).reset_index(names="id"),
        },
        model=lambda: hl.NodeClassifier(epochs=10, random_state=0),
        read=read,
        train=["edges.csv", "--labels", "labels.csv", "--features", "features.csv", "--epochs", 10],
        evaluate=["labels.csv"],
        answers=lambda model: model.predict_proba(GRAPH.nodes),
        scramble=shift_classes,
        spoil=lambda rows: (rows.assign(id=rows["id"].mask(rows.index < 3, "0" + rows["id"])), "3 of 150"),
        feature_files=("features.csv",),
    )
}


def read_values():
    graph = hl.read_graph("edges.csv")
    values = hl.read_labels("labels.csv", graph.nodes, numbers=None).classes
    return (graph, values, hl.read_features("features.csv", graph.nodes)), {}


def read_tables():
    database = hl.read_database(".", leave_out=["labels.csv"])
    return (database, hl.read_labels("labels.csv", database).classes), {}


def negate(data, rows):
    values = data.targets.values.copy()
    values[rows] *= -1
    return replace(data, targets=replace(data.targets, values=values))


VALUES = (FEATURES.sum(axis=1) + LABELS.str.len()).round(3)
BANK, _ = bank(300)
SHOP, ORDERS_SOON = shop(30)
IN_FOLDER = {
    "task": "nodes",
    "model": lambda: hl.NodeClassifier("trees", random_state=0),
    "scramble": shift_classes,
}
IN_FOLDER |= {"train": [".", "--labels", "labels.csv", "--model", "trees"], "evaluate": ["labels.csv"]}

CASES["node-regressor"] = replace(
    CASES["nodes"],
    tables=CASES["nodes"].tables | {"labels.csv": VALUES.rename_axis("id").reset_index(name="label")},
    model=lambda: hl.NodeRegressor(epochs=10, random_state=0),
    read=read_values,
    answers=lambda model: model.predict(GRAPH.nodes),
    scramble=negate,
)
CASES["nodes-database"] = Case(
    tables={"labels.csv": BANK["accounts"][["account_id"]].assign(label=BANK["accounts"]["is_fraud"])}
    | {f"{name}.csv": table.drop(columns="is_fraud", errors="ignore") for name, table in BANK.items()},
    read=read_tables,
    answers=lambda model: model.predict_proba(BANK["accounts"]["account_id"]),
    feature_files=("accounts.csv", "transfers.csv", "logins.csv"),
    **IN_FOLDER,
)
CASES["nodes-times"] = Case(
    tables={"labels.csv": ORDERS_SOON.reset_index(name="label")}
    | {f"{name}.csv": table for name, table in SHOP.items()},
    read=read_tables,
    answers=lambda model: model.predict_proba(ORDERS_SOON.index),
    feature_files=("customers.csv", "orders.csv"),
    **IN_FOLDER,
)
