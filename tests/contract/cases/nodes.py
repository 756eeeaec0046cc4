import hoplearn as hl
from tests.contract.case import Case, shift_classes
from tests.gcn.made_up import network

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
