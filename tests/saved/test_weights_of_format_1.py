from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl


@pytest.mark.parametrize("name", ["nodes-gcn", "nodes-no-features", "nodes-smoothed"])
def test_a_heavy_edge_elsewhere_changes_nothing(name):
    model = hl.load(Path(__file__).parent / f"format-1/{name}.hop")
    graph = model.graph_.as_given()
    edges = graph.to_edges().assign(weight=lambda table: 7 * table["weight"])
    edges = pd.concat([edges, pd.DataFrame({"source": ["x"], "target": ["y"], "weight": [1e9]})])
    larger = hl.Graph.from_edges(edges["source"], edges["target"], edges["weight"], directed=graph.directed)
    nodes = graph.nodes.intersection(larger.nodes)
    np.testing.assert_allclose(model.predict_proba(nodes, larger), model.predict_proba(nodes), atol=1e-4)
