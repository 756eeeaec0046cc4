import networkx as nx


def write(folder):
    graph = nx.les_miserables_graph()
    nx.to_pandas_edgelist(graph).to_csv(folder / "edges.csv", index=False)
    groups = nx.community.greedy_modularity_communities(graph)
    rows = (f"{node},group {number}\n" for number, group in enumerate(groups) for node in sorted(group))
    (folder / "labels.csv").write_text("node,label\n" + "".join(rows))
    (folder / "new-edges.csv").write_text("source,target\nNewcomer,Valjean\nNewcomer,Cosette\n")
    (folder / "seeds.csv").write_text("id\nEnjolras\nBahorel\nFantine\nDahlia\n")
    (folder / "customers.csv").write_text("id\nJavert\nJoly\n")
    (folder / "later-edges.csv").write_text("source,target\nValjean,Eponine\nMarius,Javert\nJoly,Javert\n")
