from tests.gcn.made_up import purchases


def write(folder):
    purchases(40, 60, 500).to_csv(folder / "purchases.csv", index=False)
