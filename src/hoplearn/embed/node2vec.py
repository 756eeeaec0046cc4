"""DeepWalk and node2vec: skip-gram over random walks, which are drawn as they are needed."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from hoplearn.core.errors import InputError, check_choice, check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Grid
from hoplearn.core.progress import progress
from hoplearn.core.threads import resolve_jobs
from hoplearn.embed.base import Embedding
from hoplearn.embed.skipgram import SkipGram
from hoplearn.embed.spectral import LENGTH, spectral_vectors
from hoplearn.embed.walks import MAX_WALK_LENGTH, Walker
from hoplearn.graph.graph import Graph

_LEARNING_RATES = {"spectral": 0.005, "random": 0.025}
_VISITS_PER_BATCH = 2  # To each node. Node and context vectors must take turns often.
_MAX_STEPS_PER_BATCH = 500_000
_DIVERGED = 30  # No sound vector has a coordinate this large.


@dataclass(kw_only=True, repr=False, eq=False)
class DeepWalk(Embedding):
    """Skip-gram vectors from random walks (Perozzi et al., 2014).

    Walks follow the edges' weights and direction. The result is the mean of each node's two
    skip-gram vectors; a node without edges gets zeros.

    Unlike in the paper, training starts from `SpectralEmbedding`'s vectors. On BlogCatalog, micro-F1 is 42.9
    for that start alone, 43.0 after the walks, and 37.3 with ``init="random"``, the published method.

    Parameters
    ----------
    n_components
        By default from 4 to 128, growing with the graph.
    n_walks, walk_length
        Walks from each node, and nodes in each walk.
    window
        How far apart on a walk two nodes may be and still make a pair.
    negatives
        Negative samples for each pair.
    init
        ``"spectral"`` or ``"random"``. A random start needs more walks for the same quality.
    learning_rate
        At the start; it falls linearly to 0. By default 0.005, or 0.025 from a random start.
    n_jobs
        Threads; by default every core. The result does not depend on it.

    Examples
    --------
    >>> import hoplearn as hl
    >>> hl.DeepWalk(n_components=16, random_state=0).fit_transform(hl.read_graph("karate")).shape
    (34, 16)
    """

    n_walks: int = 10
    walk_length: int = 80
    window: int = 10
    negatives: int = 5
    init: Literal["spectral", "random"] = "spectral"
    learning_rate: float | None = None

    kind = "deepwalk"
    default_grid: ClassVar[Grid] = {"n_components": [16, 64, 128], "window": [2, 5, 10]}
    p = q = 1.0  # `Node2Vec` makes these parameters.

    def _embed(self, graph: Graph, n_components: int, seed: int) -> np.ndarray:
        check_count("n_walks", self.n_walks)
        check_count("window", self.window, at_most=MAX_WALK_LENGTH)
        check_count("negatives", self.negatives, at_most=1000)
        check_choice("init", self.init, _LEARNING_RATES)
        rate = _LEARNING_RATES[self.init] if self.learning_rate is None else self.learning_rate
        check_number("learning_rate", rate, above=0)
        threads = resolve_jobs(self.n_jobs)
        walker = Walker(graph, self.walk_length, self.p, self.q, seed)
        window = min(self.window, self.walk_length)
        model = SkipGram(self._start(graph, n_components, seed, threads), window, self.negatives, seed)
        starts = np.flatnonzero(np.diff(graph.adjacency.indptr))
        steps = min(_VISITS_PER_BATCH * len(starts), _MAX_STEPS_PER_BATCH)
        size = max(8, steps // self.walk_length)
        random = np.random.default_rng(seed)
        done, total = 0, self.n_walks * len(starts)
        with progress("Learning from walks", total, self.verbose) as bar:
            for _ in range(self.n_walks):
                for batch in np.array_split(random.permutation(starts), max(1, len(starts) // size)):
                    model.update(walker.walk(batch, done, threads), done, rate * (1 - done / total), threads)
                    done += len(batch)
                    bar.advance(len(batch))
                if not -_DIVERGED < model.nodes.min() <= model.nodes.max() < _DIVERGED:
                    raise InputError(f"Training diverged. Use a learning_rate well below {rate:g}.")
        model.nodes += model.contexts
        model.nodes /= 2
        return model.nodes[:, :n_components]

    def _start(self, graph: Graph, width: int, seed: int, threads: int) -> np.ndarray:
        if self.init == "spectral":
            vectors = spectral_vectors(graph.adjacency, width, seed, threads, self.verbose, graph.directed)
            return vectors / LENGTH
        job = f"Embedding {graph.n_nodes:,} nodes in {width} dimensions"
        require_memory(3 * 4 * graph.n_nodes * width, job, "Ask for fewer dimensions.")
        start = (np.random.default_rng(seed).random((graph.n_nodes, width), np.float32) - 0.5) * (2 / width)
        start[graph.adjacency.sum(axis=0) + graph.adjacency.sum(axis=1) == 0] = 0
        return start


@dataclass(kw_only=True, repr=False, eq=False)
class Node2Vec(DeepWalk):
    """`DeepWalk` with biased walks of the second order (Grover and Leskovec, 2016).

    Parameters
    ----------
    p, q
        A low ``p`` favours stepping back, and a low ``q`` moving away.
    n_components, n_walks, walk_length, window, negatives, init, learning_rate, n_jobs
        As for `DeepWalk`. Most of the quality comes from the spectral start, which the paper does not have.

    Examples
    --------
    >>> import hoplearn as hl
    >>> hl.Node2Vec(p=1, q=0.5, random_state=0).fit_transform(hl.read_graph("karate")).shape
    (34, 8)
    """

    p: float = 1.0
    q: float = 0.5

    kind = "node2vec"
    default_grid = {"p": [0.25, 1, 4], "q": [0.25, 1, 4]}
