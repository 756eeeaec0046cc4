from tests.gcn.made_up import write_rings


def write(folder):
    write_rings(folder / "molecules")
    write_rings(folder / "new-molecules", count=4)
