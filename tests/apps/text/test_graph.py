import itertools
import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import hoplearn as hl
from hoplearn.apps.text.features import Vocabulary
from hoplearn.apps.text.svm import fit_svm
from hoplearn.apps.text.wordgraph import word_edges
from hoplearn.evaluation.targets import Multiclass
from hoplearn.io.tokens import Corpus, tokenize
from tests.apps.text.made_up import documents


def words_of(*texts):
    corpus = tokenize(list(texts))
    return [list(corpus.words[corpus.tokens[a:b]]) for a, b in itertools.pairwise(corpus.starts)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s GOOD, no?", ["it's", "good", ",", "no", "?"]),
        ("iPhone很好用。", ["iphone", "很好", "好用", "。"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("Cafe\u0301\xa0ＣＡＦÉ", ["café", "café"]),
        (" \t\n", []),
    ],
)
def test_words_in_several_scripts(text, words):
    assert words_of(text) == [words]


@given(st.lists(st.text(st.characters(), max_size=12), max_size=4))
def test_a_text_is_cut_the_same_in_any_batch(texts):
    assert words_of(*texts) == [words_of(text)[0] for text in texts]


@given(st.text("ab é\0!天气\U0001f600", max_size=20))
def test_a_word_is_spelled_by_its_runs_of_three_to_five_letters(text):
    corpus = tokenize([text])
    spellings = corpus.spellings
    for word, (start, stop) in zip(corpus.words, itertools.pairwise(spellings.starts), strict=True):
        runs = [f" {word} "[at : at + size] for size in (3, 4, 5) for at in range(len(word) + 3 - size)]
        expected = word if word[0] in "天气" else runs
        assert sorted(spellings.words[spellings.tokens[start:stop]]) == sorted(expected)


@given(st.lists(st.lists(st.sampled_from("abcdef"), max_size=9), min_size=1, max_size=5), st.integers(2, 5))
def test_word_edges_are_the_positive_pmi_of_sliding_windows(texts, window):
    counts = Counter()
    for text in texts:
        for end in range(1, len(text) + window):
            inside = text[max(0, end - window) : end]
            counts.update(pair for pair in itertools.permutations(inside, 2) if pair[0] != pair[1])
    corpus = tokenize([" ".join(text) for text in texts])
    totals = {word: sum(count for pair, count in counts.items() if pair[0] == word) for word in corpus.words}
    expected = np.zeros((len(corpus.words),) * 2)
    for (a, b), count in counts.items():
        ratio = count * counts.total() / (totals[a] * totals[b])
        expected[corpus.words.get_loc(a), corpus.words.get_loc(b)] = max(0, math.log(ratio))
    found = word_edges(corpus, corpus.tokens, len(corpus.words), window, threads=1)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)


def test_counting_pairs_has_bounded_memory():
    tokens = np.random.default_rng(0).integers(2000, size=20_000, dtype=np.int32)
    corpus = Corpus(None, tokens, np.array([0, len(tokens)]))
    word_edges(corpus, tokens, 2000, 2, threads=1)
    tracemalloc.start()
    edges = word_edges(corpus, tokens, 2000, 100, threads=2, k=8)  # 4 million pairs.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert edges.nnz == 2000 * 8
    assert peak < 2e6


def test_documents_join_their_words_by_tf_idf():
    texts, _ = documents(30)
    graph = hl.text_graph(texts)
    expected = TfidfVectorizer(sublinear_tf=True, vocabulary=list(graph.nodes[30:])).fit_transform(texts)
    np.testing.assert_allclose(graph.adjacency[:30, 30:].toarray(), expected.toarray(), atol=1e-6)
    assert graph.adjacency[:30, :30].nnz == 0 < graph.adjacency[30:, 30:].nnz


def test_a_negation_reaches_to_the_end_of_its_clause_only():
    corpus = tokenize(["not very good, fine", "good not", "fine"])
    vocabulary = Vocabulary.learn(corpus, 100)
    size = len(vocabulary.words)
    negated = vocabulary.views(corpus)["presence"][:, size : 2 * size].toarray() > 0
    assert [set(vocabulary.words[row]) for row in negated] == [{"very", "good"}, set(), set()]


@pytest.mark.parametrize("classes", [2, 5])
def test_the_svm_agrees_with_scikit_learn(classes):
    texts, labels = documents(200, classes)
    features, codes = TfidfVectorizer().fit_transform(texts), np.unique(labels, return_inverse=True)[1]
    exact = LinearSVC(C=0.7, tol=1e-6, intercept_scaling=0.1**0.5)
    expected = exact.fit(features[:150], codes[:150]).decision_function(features)
    features = sp.csr_array(features, dtype=np.float32)
    targets = Multiclass(codes[:150], np.arange(classes))
    found = fit_svm(features, np.arange(150), targets, 0.7, seed=0).decision_function(features)
    np.testing.assert_allclose(found[:, 1] if classes == 2 else found, expected, atol=0.06)
