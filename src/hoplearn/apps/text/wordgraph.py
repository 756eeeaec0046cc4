"""The graph of TextGCN (Yao, Mao and Luo, 2019): words joined by positive PMI, and to documents by TF-IDF."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.apps.text.features import Vocabulary
from hoplearn.apps.text.tokens import Corpus, as_texts, tokenize
from hoplearn.core.compiled import kernel
from hoplearn.core.errors import check_count
from hoplearn.core.selection import largest
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.graph.graph import Graph

MAX_NEIGHBOURS = 128
_WORDS_AT_A_TIME = 1024


class _Text(NamedTuple):
    """Each token's word (or -1) and document, and the width of the window."""

    tokens: np.ndarray
    documents: np.ndarray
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
    text = _Text(tokens, corpus.documents, window)
    totals = _totals(text, n_words)
    neighbours, weights = np.zeros((n_words, k), np.int32), np.zeros((n_words, k), np.float32)

    def fill(start: int, stop: int) -> None:
        _keep_strongest(
            text, occurrences.indptr, occurrences.indices, totals, neighbours, weights, start, stop
        )

    run_ranges(fill, n_words, threads, _WORDS_AT_A_TIME)
    starts = np.arange(n_words + 1, dtype=np.int32) * k
    edges = sp.csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(n_words, n_words))
    edges.eliminate_zeros()
    return edges


@kernel
def _shared_windows(tokens: np.ndarray, documents: np.ndarray, window: int, place: int, other: int) -> int:
    if documents[other] != documents[place] or tokens[other] < 0 or tokens[other] == tokens[place]:
        return 0
    return window - abs(other - place)


@kernel
def _totals(text: _Text, n_words: int) -> np.ndarray:
    """Return each word's count, summed over all its partners."""
    (tokens, documents, window), totals = text, np.zeros(n_words)
    for place in range(len(tokens)):
        if tokens[place] >= 0:
            total = 0
            for other in range(max(0, place - window + 1), min(len(tokens), place + window)):
                total += _shared_windows(tokens, documents, window, place, other)
            totals[tokens[place]] += total
    return totals


@kernel
def _keep_strongest(
    text: _Text,
    first: np.ndarray,
    places: np.ndarray,
    totals: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill the rows ``start:stop``. Word w occurs at ``places[first[w] : first[w + 1]]``."""
    tokens, documents, window = text
    counts, partners, everything = np.zeros(len(totals)), np.empty(len(totals), np.int32), totals.sum()
    for word in range(start, stop):
        found = 0
        for place in places[first[word] : first[word + 1]]:
            for other in range(max(0, place - window + 1), min(len(tokens), place + window)):
                shared = _shared_windows(tokens, documents, window, place, other)
                if shared > 0:
                    if counts[tokens[other]] == 0:
                        partners[found] = tokens[other]
                        found += 1
                    counts[tokens[other]] += shared
        information, strength = np.empty(found), np.empty(found)
        for number in range(found):
            count, total = counts[partners[number]], totals[partners[number]]
            information[number] = np.log(count * everything / (totals[word] * total))
            strength[number] = count * information[number]
            counts[partners[number]] = 0
        order = largest(strength, neighbours.shape[1])
        for rank in range(len(order)):
            neighbours[word, rank] = partners[order[rank]]
            weights[word, rank] = max(information[order[rank]], 0.0)
