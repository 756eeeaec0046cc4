from tests.gcn.made_up import write_network


def write(folder):
    write_network(folder)
    for name in ("pairs.csv", "later-edges.csv"):
        (folder / name).write_text("source,target\nn1,n2\nn3,n50\nn7,n90\n")
