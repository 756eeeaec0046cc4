import shutil
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd

import hoplearn as hl
from tests.contract.case import Case, shift_classes

# Trees with two or four more edges: no two are isomorphic, and the classes overlap.
SHAPES = [nx.random_labeled_tree(12 + number % 5, seed=number) for number in range(40)]
for number, shape in enumerate(SHAPES):
    shape.add_edges_from((node, node + 5) for node in range(2 + 2 * (number % 2)))
ROWS = pd.DataFrame({"file": [f"g{number}.csv" for number in range(40)], "label": ["few", "many"] * 20})


class FolderCase(Case):
    """The folder holds the graphs that the rows name. A copy has other node ids."""

    def write(self, rows=None, change=lambda table: table):
        shutil.rmtree("shapes", ignore_errors=True)
        Path("shapes").mkdir()
        for file in (self.rows if rows is None else rows)["file"]:
            edges = nx.to_pandas_edgelist(SHAPES[int(file.strip("copyg.sv"))])
            change(99 - edges[::-1] if "copy" in file else edges).to_csv(f"shapes/{file}", index=False)
        super().write(rows, change)


def shift_numbers(data, rows):
    values = data.targets.values.copy()
    values[rows] += 1
    return replace(data, targets=replace(data.targets, values=values))


CASES = {
    "graphs": FolderCase(
        task="graphs",
        tables={"shapes/labels.csv": ROWS},
        model=lambda: hl.GraphClassifier(epochs=3, random_state=0),
        read=lambda: (hl.read_graphs("shapes"), {}),
        train=["shapes", "--epochs", 3],
        evaluate=["shapes"],
        answers=lambda model: model.predict_proba(SHAPES[:10]),
        scramble=shift_classes,
        near_copies=[lambda rows: rows.assign(file="copy" + rows["file"])],
    )
}
CASES["graph numbers"] = replace(
    CASES["graphs"],
    tables={"shapes/labels.csv": ROWS.assign(label=[nx.wiener_index(shape) / 7 for shape in SHAPES])},
    model=lambda: hl.GraphRegressor(epochs=2, random_state=0),
    train=["shapes", "--epochs", 2],
    answers=lambda model: model.predict_interval(SHAPES[:10]).to_numpy(),
    scramble=shift_numbers,
)
