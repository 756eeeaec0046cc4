from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score

import hoplearn as hl
from benchmarks.harness import planted_edges
from hoplearn.embed.skipgram import _descend

each_method = pytest.mark.parametrize(
    "model",
    [
        hl.SpectralEmbedding(16, random_state=0),
        hl.DeepWalk(16, random_state=0),
        hl.Node2Vec(16, random_state=0),
    ],
    ids=lambda model: model.kind,
)


def agreement(vectors, groups):
    found = KMeans(len(set(groups)), n_init=10, random_state=0).fit_predict(vectors)
    return normalized_mutual_info_score(groups, found)


def planted(nodes, edges, communities):
    sources, targets, community = planted_edges(nodes, edges, communities, mixing=0.2)
    return hl.Graph.from_positions(range(nodes), sources, targets), community


@each_method
@given(arrays(float, (5, 5), elements=st.sampled_from([0, 0, 0, 1, 1e-30, 1e30])).filter(np.any))
def test_any_graph_gives_one_finite_row_per_node(model, matrix):
    vectors = clone(model).fit_transform(hl.Graph(matrix, list("edcba")))
    assert vectors.shape == (5, 16)
    assert list(vectors.index) == list("edcba")
    assert np.isfinite(vectors.to_numpy()).all()
    assert not vectors[(matrix + matrix.T).sum(axis=1) == 0].to_numpy().any()


@each_method
@pytest.mark.parametrize(
    "graph",
    [
        nx.path_graph(2),
        nx.path_graph(3),
        nx.star_graph(40),
        nx.complete_bipartite_graph(10, 12),
        nx.complete_graph(9),
        nx.Graph([(0, 0)]),
    ],
    ids=["pair", "path", "star", "bipartite", "complete", "loop"],
)
def test_a_graph_without_slow_modes_still_gets_vectors(model, graph):
    assert np.linalg.norm(clone(model).fit_transform(graph), axis=1).min() > 0.05


@each_method
def test_threads_do_not_change_the_bytes(model):
    graph, _ = planted(3000, 12_000, 4)
    model = clone(model).set_params(**({} if model.kind == "spectral" else {"n_walks": 1}))
    one, two, three = (model.set_params(n_jobs=jobs).fit_transform(graph).to_numpy() for jobs in (1, 2, 3))
    assert one.tobytes() == two.tobytes() == three.tobytes()


@each_method
@pytest.mark.parametrize("directed", [False, True])
def test_the_order_of_the_nodes_changes_no_vector(model, directed):
    graph = hl.Graph(sp.random_array((40, 40), density=0.1, rng=0), directed=directed)
    order = np.random.default_rng(0).permutation(40)
    other = hl.Graph(graph.adjacency[order][:, order], order, directed)
    vectors = clone(model).fit_transform(graph)
    pd.testing.assert_frame_equal(clone(model).fit_transform(other), vectors.loc[order], check_exact=True)


def test_edges_that_were_fitted_on_are_never_scored_as_unseen(tmp_path):
    edges = nx.to_pandas_edgelist(nx.karate_club_graph())
    hl.SpectralEmbedding(random_state=0).fit(edges.drop([1, 2, 3])).save(tmp_path / "karate.hop")
    model = hl.load(tmp_path / "karate.hop")
    assert hl.evaluate(model, nx.karate_club_graph()).details["test_edges"] == 3
    assert "was trained on these edges" in hl.evaluate(model, edges[10:]).verdict


def test_a_format_1_embedding_says_that_it_cannot_tell_which_edges_are_new():
    model = hl.load(Path(__file__).parents[1] / "saved/format-1/spectral.hop")
    report = hl.evaluate(model, nx.karate_club_graph())
    assert "may have been fitted on these edges" in report.verdict
    assert any("too optimistic" in note for note in report.notes)


def test_a_random_graph_scores_at_chance_so_nothing_leaks():
    report = hl.evaluate(hl.SpectralEmbedding(random_state=0), nx.gnm_random_graph(1000, 6000, seed=0))
    assert report.metrics["roc_auc"] == pytest.approx(0.5, abs=0.05)


@each_method
def test_weights_alone_reveal_groups(model):
    groups = np.repeat([0, 1, 2], 12)
    complete = np.where(groups[:, None] == groups, 20.0, 1.0) - 20 * np.eye(36)
    assert agreement(clone(model).fit_transform(complete), groups) == pytest.approx(1)


@each_method
def test_direction_alone_reveals_groups(model):
    random, groups = np.random.default_rng(0), np.repeat([0, 1], 100)
    edges = np.triu(random.random((200, 200)) < 0.1, 1)
    flip = (groups[:, None] == groups) & (random.random((200, 200)) < 0.5)
    vectors = clone(model).fit_transform(((edges & ~flip) | (edges & flip).T).astype(float))
    assert LogisticRegression().fit(vectors[::2], groups[::2]).score(vectors[1::2], groups[1::2]) > 0.85


def test_a_cycle_of_groups_is_found_where_the_undirected_graph_is_random():
    random, groups = np.random.default_rng(0), np.repeat([0, 1, 2], 80)
    edges = np.triu(random.random((240, 240)) < 0.1, 1)
    ahead = (groups - groups[:, None]) % 3
    flip = (ahead == 2) | ((ahead == 0) & (random.random((240, 240)) < 0.5))
    vectors = hl.SpectralEmbedding(random_state=0).fit_transform(
        ((edges & ~flip) | (edges & flip).T).astype(float)
    )
    assert LogisticRegression().fit(vectors[::2], groups[::2]).score(vectors[1::2], groups[1::2]) > 0.85


def test_skip_gram_learns_communities_from_a_random_start():
    graph, community = planted(400, 3000, 4)
    assert agreement(hl.DeepWalk(16, init="random", random_state=0).fit_transform(graph), community) > 0.95


def test_one_skip_gram_step_by_hand():
    random = np.random.default_rng(0)
    moving, fixed = random.normal(0, 0.5, (2, 4, 16)).astype(np.float32)
    labels, rates = np.float32([0, 0, 1, 1]), np.float32([0.3, 0.2, 0.1, 0])
    expected = moving[1] + rates * (labels - expit(fixed @ moving[1])) @ fixed
    _descend(
        moving, np.uint32(1), fixed, np.arange(4, dtype=np.uint32), 3, labels, rates, np.zeros(4, "f"), (0,)
    )
    np.testing.assert_allclose(moving[1], expected, atol=1e-3)


def test_small_cliques_do_not_crowd_out_a_large_graph():
    graph, community = planted(3000, 24_000, 10)
    cliques = [np.ones((size, size)) - np.eye(size) for size in np.resize(np.arange(3, 16), 200)]
    vectors = hl.SpectralEmbedding(32, random_state=0).fit_transform(
        sp.block_diag([graph.adjacency, *cliques])
    )
    main = vectors[:3000]
    assert LogisticRegression().fit(main[::2], community[::2]).score(main[1::2], community[1::2]) > 0.97


def test_neighbours_on_a_long_chain_are_close():
    vectors = hl.SpectralEmbedding(random_state=0).fit_transform(nx.path_graph(5000)).to_numpy() / 2
    assert (vectors[1:] * vectors[:-1]).sum(axis=1).min() > 0.8
    assert abs((vectors[100:] * vectors[:-100]).sum(axis=1).mean()) < 0.1


@each_method
def test_a_saved_embedding_gives_vectors_to_new_nodes(model, tmp_path):
    graph = nx.karate_club_graph()
    model = clone(model).fit(graph)
    model.save(tmp_path / "karate.hop")
    graph.add_edges_from([("new", 0), ("newer", "new"), ("far", "away")])
    vectors = hl.load(tmp_path / "karate.hop").transform(graph)
    np.testing.assert_array_equal(vectors.iloc[:34], model.embedding_)
    np.testing.assert_allclose(vectors.loc[["new", "newer"]], model.embedding_.loc[[0, 0]], atol=1e-5)
    assert not vectors.loc["far"].any()
    with pytest.raises(hl.InputError, match="None of this graph's ids"):
        model.transform(pd.DataFrame({"source": ["x"], "target": ["y"]}))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hl.DeepWalk(16, learning_rate=50), "diverged"),
        (hl.Node2Vec(p=0), "p must be"),
        (hl.DeepWalk(window=0), "window"),
        (hl.SpectralEmbedding(0), "n_components"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(hl.InputError, match=message):
        model.fit(nx.karate_club_graph())
    assert not hasattr(model, "embedding_")


@each_method
def test_football_conferences(model, shared):
    graph = hl.read_graph(shared / "data/football/football.gml")
    assert (
        agreement(clone(model).set_params(n_components=None).fit_transform(graph), graph.node_data["value"])
        > 0.9
    )
