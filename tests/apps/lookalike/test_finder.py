import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.lookalike.baselines import baseline_scores
from hoplearn.graph.conversion import as_graph

CHANCES = np.diag([0.5, 0.12, 0.08, 0.1]) + 0.003


@pytest.fixture(scope="module")
def finder():
    return hl.AudienceFinder(nx.stochastic_block_model([150] * 4, CHANCES.tolist(), seed=0))


def test_scores_and_reasons_by_hand():
    vectors = pd.DataFrame([[1.0, 0], [0, 2], [3, 4], [-1, 0], [5, 0]], index=["s", "t", "a", "b", "c"])
    audience = hl.AudienceFinder(vectors).find(["s", "t", "s"], k=2, exclude=["c"])
    assert audience["score"].to_dict() == pytest.approx({"a": (0.6**2 + 0.8**2) / 2, "b": 0})
    assert audience["nearest_seed"].fillna("").tolist() == ["t", ""]


def test_an_audience_has_exactly_k_ids_without_seeds_or_exclusions(finder):
    audience = finder.find([0, "1", 2, "nobody"], k=590, exclude=[3, 4, "nothing"])
    assert audience.index.nunique() == 590
    assert not audience.index.isin(range(5)).any()
    assert audience["score"].is_monotonic_decreasing
    assert audience.attrs == {"seeds": 3, "unknown_seeds": 1, "unknown_exclusions": 1}


@pytest.mark.parametrize("sizes", [(5, 5, 5), (10, 3, 2), (1, 1, 1)])
def test_every_group_of_seeds_is_served(finder, sizes):
    seeds = [150 * group + number for group, size in enumerate(sizes) for number in range(size)]
    served = np.bincount(finder.find(seeds, k=60).index // 150, minlength=4)
    assert (served[:3] >= 0.6 * 60 * np.array(sizes) / sum(sizes)).all()
    assert served[3] == 0


def test_held_out_seeds_come_back_more_often_than_by_degree(finder):
    report = finder.report(range(300, 330), k=130)
    assert report.metrics["recall"] > 0.9
    assert report.baselines["degree"]["recall"] < 0.1
    assert "the best baseline" in report.verdict


def test_the_report_holds_the_notes_and_says_when_there_are_too_few_seeds(finder):
    report = finder.report([0, 1, "nobody"])
    assert report.notes == ["Seeds that match no node: 1."]
    assert "3 seeds or more" in report.verdict


def test_the_order_of_nodes_and_seeds_changes_nothing():
    edges = nx.to_pandas_edgelist(nx.les_miserables_graph())
    seeds = ["Enjolras", "Fantine", "Dahlia", "Myriel", "Joly", "Javert"]
    first, second = hl.AudienceFinder(edges), hl.AudienceFinder(edges[::-1])
    assert first.find(seeds, 60).index.equals(second.find(seeds[::-1], 60).index)
    assert first.report(seeds).to_dict() == second.report(seeds[::-1]).to_dict()


def test_the_pagerank_baseline_agrees_with_networkx():
    graph = nx.karate_club_graph()
    scores = baseline_scores(as_graph(graph), [np.array([5, 33])], threads=1)["personalised PageRank"]
    expected = nx.pagerank(graph, personalization={5: 1, 33: 1})
    np.testing.assert_allclose(scores[:, 0] / 2, list(expected.values()), atol=1e-3)


@pytest.mark.parametrize(
    ("seeds", "k", "message"),
    [(["x"], 5, "None of the seeds"), ([], 5, "no seeds"), ([0], 600, "Only 599"), ([0], 0, "k must")],
)
def test_impossible_queries_are_refused(finder, seeds, k, message):
    with pytest.raises(hl.InputError, match=message):
        finder.find(seeds, k)


def test_exclusions_in_another_spelling_are_refused(finder):
    with pytest.raises(hl.InputError, match="None of the 20 exclusions"):
        finder.find([0], exclude=[f"{number:04}" for number in range(20)])


def test_edges_with_float_ids_are_not_vectors():
    edges = pd.DataFrame({"source": [10.0, 11, 20, 21], "target": [11.0, 12, 21, 22]})
    assert set(hl.lookalikes(edges, [10], k=2).index) == {11, 12}


@pytest.mark.parametrize("step", [1, 0.25])
def test_an_unnamed_table_of_floats_that_may_be_edges_is_refused(step):
    table = pd.DataFrame(step * np.array([[1.0, 2], [2, 3], [0, 1], [5, 6]]))
    with pytest.raises(hl.InputError, match="edges or vectors"):
        hl.lookalikes(table, [1], k=2)
    assert len(hl.lookalikes(table.rename_axis("id"), [1], k=2)) == 2
