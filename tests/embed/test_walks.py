import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hoplearn as hl

biases = st.sampled_from([1e-6, 0.5, 1, 3, 1e6])


@given(arrays(float, (6, 6), elements=st.sampled_from([0, 0, 0, 1, 2.5])), biases, biases)
def test_every_step_is_an_edge_and_only_a_dead_end_stops_a_walk(matrix, p, q):
    for walk in hl.random_walks(matrix, n_walks=2, walk_length=8, p=p, q=q, random_state=0):
        steps = walk[walk >= 0]
        assert (walk[len(steps) :] == -1).all()
        assert matrix[steps[:-1], steps[1:]].all()
        assert len(steps) == 8 or not matrix[steps[-1]].any()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (1e-4, 1e4), (1e4, 1e4), (1e4, 1e-4)])
def test_step_frequencies_match_the_formula(directed, weighted, p, q):
    random = np.random.default_rng(1)
    matrix = (random.random((7, 7)) < 0.55) * (random.uniform(0.2, 3, (7, 7)) if weighted else 1.0)
    matrix = matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T
    walks = hl.random_walks(matrix, n_walks=20_000, walk_length=3, p=p, q=q, random_state=0)
    counts = np.zeros((7, 7, 7))
    np.add.at(counts, tuple(walks[walks[:, 2] >= 0].T), 1)
    for previous, node in zip(*np.nonzero(matrix), strict=True):
        bias = np.where(np.arange(7) == previous, 1 / p, np.where(matrix[previous] > 0, 1, 1 / q))
        chances = (
            matrix[previous, node] / matrix[previous].sum() * (bias * matrix[node]) / (bias @ matrix[node])
        )
        expected = 20_000 * chances
        assert (np.abs(counts[previous, node] - expected) <= 4.5 * np.sqrt(expected) + 2).all()


def test_a_large_star_needs_no_table_of_edge_pairs():
    leaves = np.arange(1, 100_001)
    star = sp.csr_array((np.ones(len(leaves)), (leaves * 0, leaves)), shape=(len(leaves) + 1,) * 2)
    walks = hl.random_walks(star + star.T, n_walks=1, walk_length=4, p=0.25, q=4, random_state=0)
    assert (walks[1:, 1] == 0).all()
    assert len(np.unique(walks[1:, 2])) > 60_000


def test_threads_do_not_change_the_walks():
    graph = hl.read_graph("les-miserables")
    one, three = (hl.random_walks(graph, 20, p=2, q=0.5, random_state=3, n_jobs=jobs) for jobs in (1, 3))
    assert one.tobytes() == three.tobytes()
