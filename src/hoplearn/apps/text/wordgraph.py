"""The graph of TextGCN (Yao, Mao and Luo, 2019): words joined by positive PMI, and to documents by TF-IDF."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.apps.text.dataset import as_texts
from hoplearn.apps.text.features import Vocabulary
from hoplearn.core.compiled import kernel
from hoplearn.core.errors import check_count
from hoplearn.core.products import multiply, truncated_svd
from hoplearn.core.selection import largest
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.embed.base import unit_rows
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import neighbour_matrix
from hoplearn.io.tokens import Corpus, tokenize

MAX_NEIGHBOURS = 128
_WORDS_AT_A_TIME = 1024
_SPECTRAL_LENGTH = 0.5


class _Text(NamedTuple):
    """Each token's word (or -1), the span of those that share a window with it, and the window's width."""

    tokens: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    window: int


def text_graph(texts: ArrayLike, window: int = 20, n_jobs: int | None = None) -> Graph:
    """Return the graph of documents and words, for `hoplearn.NodeClassifier` or an embedding.

    The documents come first, with the ids 0 to n - 1, then the words, whose ids are strings.

    Examples
    --------
    >>> list(text_graph(["red fox", "blue jay"]).nodes)
    [0, 1, 'red', 'fox', 'blue', 'jay']
    """
    check_count("window", window, at_least=2)
    corpus = tokenize(as_texts(texts))
    vocabulary = Vocabulary.learn(corpus, max(1, len(corpus.words)))
    tokens = vocabulary.numbers(corpus)
    words = word_edges(corpus, tokens, len(vocabulary.words), window, resolve_jobs(n_jobs))
    documents = vocabulary.views(corpus)["words"]
    adjacency = sp.block_array([[None, documents], [documents.T, words.maximum(words.T)]], format="csr")
    return Graph(adjacency, pd.Index([*range(len(corpus)), *vocabulary.words], dtype=object), directed=False)


def word_edges(
    corpus: Corpus, tokens: np.ndarray, n_words: int, window: int, threads: int, k: int = MAX_NEIGHBOURS
) -> sp.csr_array:
    """Return words x words of PMI(a, b) = log(p(a, b) / (p(a) p(b))), where that is positive.

    A pair of tokens counts once for each sliding window that holds both. Counting goes word by word, and
    each word keeps the `k` neighbours with the largest count x PMI, so memory is linear in the
    tokens and the words, however many pairs occur. ``tokens`` are the corpus's word numbers, or -1.
    """
    known = np.flatnonzero(tokens >= 0)
    occurrences = sp.csr_array((np.ones(len(known), bool), (tokens[known], known)), (n_words, len(tokens)))
    places = np.arange(len(tokens))
    starts = np.maximum(places - window + 1, corpus.starts[corpus.documents]).astype(np.uint32)
    stops = np.minimum(places + window, corpus.starts[corpus.documents + 1]).astype(np.uint32)
    text = _Text(tokens, starts, stops, window)
    totals = _totals(text, n_words)
    neighbours, weights = np.zeros((n_words, k), np.int32), np.zeros((n_words, k), np.float32)

    def fill(start: int, stop: int) -> None:
        first, rows = occurrences.indptr[start : stop + 1], slice(start, stop)
        _keep_strongest(text, first, occurrences.indices, totals, neighbours[rows], weights[rows])

    run_ranges(fill, n_words, threads, _WORDS_AT_A_TIME)
    return neighbour_matrix(neighbours, weights)


def word_vectors(edges: sp.csr_array, size: int, seed: int, threads: int) -> np.ndarray:
    """Return centred unit vectors from the word graph's leading singular vectors; zeros for a lone word."""
    joined = np.diff(edges.indptr) > 0
    if not joined.any():
        return np.zeros((len(joined), 1), np.float32)
    vectors, values = truncated_svd(edges, size, 3, seed, threads)
    vectors = unit_rows(vectors * np.sqrt(values))
    return np.ascontiguousarray((vectors - vectors[joined].mean(axis=0)) * joined[:, None], np.float32)


def spectral_view(documents: sp.csr_array, vectors: np.ndarray) -> sp.csr_array:
    """Put each document's words beside their convolution with the word graph's leading eigenvectors."""
    smooth = multiply(documents[:, : len(vectors)], vectors)
    smooth *= _SPECTRAL_LENGTH / np.maximum(np.linalg.norm(smooth, axis=1, keepdims=True), 1e-9)
    return sp.hstack([documents, sp.csr_array(smooth)], format="csr")


@kernel
def _totals(text: _Text, n_words: int) -> np.ndarray:
    """Return each word's count, summed over all its partners."""
    (tokens, starts, stops, window), totals = text, np.zeros(n_words)
    for place, word in enumerate(tokens):
        if word >= 0:
            total = 0
            for other in range(starts[place], stops[place]):
                total += (window - abs(other - place)) * ((tokens[other] >= 0) & (tokens[other] != word))
            totals[word] += total
    return totals


@kernel
def _keep_strongest(
    text: _Text,
    first: np.ndarray,
    places: np.ndarray,
    totals: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill a row for each of some words, of which number i occurs at ``places[first[i] : first[i + 1]]``."""
    (tokens, starts, stops, window), everything = text, totals.sum()
    # Word w is counted at w + 1, so that the tokens of no word need no test.
    counts, partners = np.zeros(len(totals) + 1, np.int64), np.empty(len(totals) + 2, np.uint32)
    joined = np.empty(len(totals), np.int32)
    information, strengths = np.empty(len(totals)), np.empty(len(totals))
    for row in range(len(neighbours)):
        n_met = n_joined = word = 0
        for place in places[first[row] : first[row + 1]]:
            word = tokens[place]
            for other in range(starts[place], stops[place]):
                partners[n_met] = partner = np.uint32(tokens[other] + 1)
                n_met += counts[partner] == 0
                counts[partner] += window - abs(other - place)
        counts[0] = counts[word + 1] = 0
        for partner in partners[:n_met]:
            together, expected = counts[partner], totals[word] * totals[partner - 1] / everything
            counts[partner] = 0
            if together > expected:
                joined[n_joined], information[n_joined] = partner - 1, np.log(together / expected)
                strengths[n_joined] = together * information[n_joined]
                n_joined += 1
        for rank, best in enumerate(largest(strengths[:n_joined], neighbours.shape[1])):
            neighbours[row, rank], weights[row, rank] = joined[best], information[best]
