from tests.gcn.made_up import write_network


def write(folder):
    _, labels, features = write_network(folder, nodes=450)
    (folder / "more-edges.csv").write_text((folder / "edges.csv").read_text() + "new,n1\nnew,n2\n")
    features[:1].set_axis(["new"]).to_csv(folder / "new-features.csv", index_label="id")
    labels[400:].to_csv(folder / "new-labels.csv", index_label="id", header=["label"])
