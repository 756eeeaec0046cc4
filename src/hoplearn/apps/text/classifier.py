"""The text classifier: graph members and plain ones, weighed on held-out documents."""

import dataclasses
import itertools
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from hoplearn.apps.text import members
from hoplearn.apps.text.features import Views, Vocabulary
from hoplearn.apps.text.members import MEMBERS
from hoplearn.apps.text.svm import apply_table, fit_svm
from hoplearn.apps.text.tokens import Corpus, as_texts, fingerprints, tokenize
from hoplearn.apps.text.wordgraph import word_edges
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.progress import progress
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs, run_threads
from hoplearn.gcn.blending import blend_weights, log_loss
from hoplearn.graph.operators import normalize
from hoplearn.graph.splits import split_rows

Tables = dict[str, np.ndarray]

MOST_CLASSES = 1000
_FOLDS = 5
_ENOUGH_HELD_OUT = 3000
_MOST_WEIGHTS = 10_000_000  # For one kind of feature, over all classes.
_MOST_GRAPH_WORDS = 30_000
_FEWEST_OCCURRENCES = 3
_DOCUMENTS_AT_A_TIME = 20_000


class TextClassifier(ClassifierMixin, Model):
    """Classify documents, in any language, over a graph of their words.

    Words are joined by positive pointwise mutual information in a sliding window, and to documents by
    TF-IDF. A graph network and a spectral convolution read that graph. They are blended with linear SVMs on
    words, pairs of words and pieces of words, by weights fitted on held-out documents.

    Parameters
    ----------
    window
        Tokens in the sliding window.
    n_components
        Eigenvectors of the word graph.
    hidden, epochs
        The graph network's width, and its training steps.
    max_features
        The most words, the most pairs and the most pieces. With over 20 classes, fewer are kept.
    columns
        The training file's column names by role, which the commands look for first in later files.
    random_state, n_jobs, device, verbose
        As for every model.

    Attributes
    ----------
    classes_ : ndarray
    blend_ : dict
        Each member's weight.
    validation_score_ : float
        Minus the log-loss on the held-out documents.

    Examples
    --------
    >>> texts = ["a fine film", "fine acting", "a dull film", "dull acting"]
    >>> TextClassifier(random_state=0).fit(texts, ["+", "+", "-", "-"]).predict(["so dull"]).tolist()
    ['-']
    """

    kind = "text"
    _saved = (
        *("classes_", "class_counts_", "vocabulary_", "word_vectors_", "tables_", "blend_"),
        *("blend_without_graph_", "leading_words_", "seen_", "validation_score_", "held_out_"),
    )

    def __init__(
        self,
        window: int = 20,
        n_components: int = 64,
        hidden: int = 32,
        epochs: int = 40,
        max_features: int = 500_000,
        columns: dict[str, list[str]] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.window = window
        self.n_components = n_components
        self.hidden = hidden
        self.epochs = epochs
        self.max_features = max_features
        self.columns = columns
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> Self:
        """Learn from the texts ``X`` and one class each.

        ``validation`` is a pair of texts and classes that weigh the members and are never trained on. By
        default, folds of the training texts do that.
        """
        from hoplearn.gcn.settings import check_settings, shared_seed  # Only training needs PyTorch.

        check_settings(self)
        check_count("window", self.window, at_least=2, at_most=1000)
        check_count("n_components", self.n_components, at_most=1024)
        check_count("max_features", self.max_features)
        texts, labels = labelled_texts(X, y)
        classes, codes = _number_classes(labels)
        seed, corpus = shared_seed(self.random_state), tokenize(texts)
        if not len(corpus.tokens):
            raise InputError("Every text is empty. Check that the right column holds the texts.")
        require_memory(250 * len(corpus.tokens), "Training on these texts", "Train on a sample of them.")
        copies = fingerprints(texts)
        folds = [] if validation is not None else _folds(copies, codes, seed)
        most = min(self.max_features, _MOST_WEIGHTS // len(classes))
        self.classes_, self.vocabulary_ = classes, Vocabulary.learn(corpus, most)
        operator = self._build_graph(corpus, seed)
        views, everything = self._views(corpus), np.arange(len(codes))
        self.tables_, *held_out = self._fit_members(views, codes, [None, *folds], operator, seed)
        if validation is None:
            truth = codes[np.concatenate([everything[:0], *folds])]
        else:
            texts, labels = labelled_texts(*validation)
            truth = pd.Index(classes).get_indexer(labels)
            held_out = [_scores(self._views(tokenize(texts)), self.tables_, np.flatnonzero(truth >= 0))]
            truth = truth[truth >= 0]
        self._blend(held_out or [_scores(views, self.tables_, everything[:0])], truth)
        self.class_counts_, self.seen_ = np.bincount(codes), np.unique(copies)
        self.held_out_: dict[str, Any] | None = None
        self.leading_words_ = self._rank_words(views["words"], codes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each text's most likely class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return texts x classes. A text with nothing known in it gets the classes' shares in training."""
        return self.compare(X)[0]["model"]

    def compare(self, X: Any) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return probabilities from the model, its parts and its baseline, and which texts gave evidence."""
        self._check_fitted()
        texts = as_texts(X)
        blends = {
            "model": self.blend_,
            "without the graph": self.blend_without_graph_,
            "graph network alone": {"network": 1.0},
            "TF-IDF SVM": {"phrases": 1.0},
        }
        answers = {name: np.empty((len(texts), len(self.classes_))) for name in blends}
        evidence = np.empty(len(texts), bool)
        for start in range(0, len(texts), _DOCUMENTS_AT_A_TIME):
            rows = slice(start, start + _DOCUMENTS_AT_A_TIME)
            views = self._views(tokenize(texts[rows]))
            evidence[rows] = np.diff(views["words"].indptr) + np.diff(views["pieces"].indptr) > 0
            scores = _scores(views, self.tables_)
            for name, blend in blends.items():
                answers[name][rows] = softmax(_weighted(scores, blend), axis=1)
        for probabilities in answers.values():
            probabilities[~evidence] = self.class_counts_ / self.class_counts_.sum()
        return answers, evidence

    def predictions(self, X: Any, every_class: bool = False) -> pd.DataFrame:
        """Return a row a text: ``class``, its ``probability``, and whether the text gave any ``evidence``.

        `every_class` adds a column ``probability_CLASS`` for each class.
        """
        answers, evidence = self.compare(X)
        probabilities = pd.DataFrame(answers["model"], columns=self.classes_)
        best = {"class": probabilities.idxmax(axis=1), "probability": probabilities.max(axis=1)}
        table = pd.DataFrame(best).assign(evidence=evidence)
        return table.join(probabilities.add_prefix("probability_")) if every_class else table

    def leading_words(self, k: int = 10) -> pd.DataFrame:
        """Return up to ``k`` (at most 50) words that speak most for each class: class, word and weight."""
        self._check_fitted()
        check_count("k", k, at_most=50)
        return self.leading_words_.groupby("class", sort=False).head(k).reset_index(drop=True)

    def _build_graph(self, corpus: Corpus, seed: int) -> sp.csr_array:
        """Keep the words' spectral coordinates, and return the network's operator."""
        tokens = self.vocabulary_.numbers(corpus)
        n_words = min(len(self.vocabulary_.words), _MOST_GRAPH_WORDS)
        tokens[tokens >= n_words] = -1
        tokens[np.bincount(tokens + 1)[tokens + 1] < _FEWEST_OCCURRENCES] = -1
        n_words = max(1, int(tokens.max()) + 1)
        edges = word_edges(corpus, tokens, n_words, self.window, resolve_jobs(self.n_jobs))
        self.word_vectors_ = members.word_vectors(edges.maximum(edges.T), self.n_components, seed)
        return normalize(edges, "random-walk")

    def _views(self, corpus: Corpus) -> Views:
        views = self.vocabulary_.views(corpus)
        views["spectral"] = members.spectral_view(views["opening"], self.word_vectors_)
        views["graph words"] = views["opening"][:, : len(self.word_vectors_)]
        return views

    def _fit_members(
        self, views: Views, codes: np.ndarray, folds: list[Any], operator: sp.csr_array, seed: int
    ) -> list[Tables]:
        """Return the members' scores on each fold, trained on the other rows; for None, their tables."""
        from hoplearn.apps.text.network import fit_network

        def fit(job: tuple[str, int]) -> np.ndarray:
            name, fold = job[0], folds[job[1]]
            features = views[MEMBERS[name].view]
            rows = np.delete(np.arange(len(codes)), [] if fold is None else fold)
            if name == "network":
                settings = {key: getattr(self, key) for key in ("hidden", "epochs", "device", "n_jobs")}
                table = fit_network(
                    features[rows], codes[rows], operator, self.word_vectors_, seed=seed, **settings
                )
            else:
                table = fit_svm(features, codes, rows, MEMBERS[name].cost, seed, bayes=name == "bayes")
            bar.advance()
            return table if fold is None else apply_table(features[fold], table)

        jobs = list(itertools.product(MEMBERS, range(len(folds))))
        with progress("Training", len(jobs), self.verbose) as bar:
            # The networks come first. They take turns, as they share PyTorch's generator and threads.
            done = [
                *map(fit, jobs[: len(folds)]),
                *run_threads(fit, jobs[len(folds) :], resolve_jobs(self.n_jobs)),
            ]
        return [dict(zip(MEMBERS, done[fold :: len(folds)], strict=True)) for fold in range(len(folds))]

    def _blend(self, held_out: list[Tables], truth: np.ndarray) -> None:
        scores = {name: np.vstack([fold[name] for fold in held_out]) for name in MEMBERS}

        def weigh(names: list[str]) -> dict[str, float]:
            prior = [MEMBERS[name].prior for name in names]
            weights = blend_weights([scores[name] for name in names], truth, prior)
            return dict(zip(names, weights.tolist(), strict=True))

        self.blend_ = weigh(list(MEMBERS))
        self.blend_without_graph_ = weigh([name for name, member in MEMBERS.items() if not member.on_graph])
        self.validation_score_ = -log_loss(_weighted(scores, self.blend_), truth) if len(truth) else np.nan

    def _rank_words(self, words: sp.csr_array, codes: np.ndarray) -> pd.DataFrame:
        """Rank words by their SVM weight, times the root of their mean TF-IDF in the class."""
        names, parts = self.vocabulary_.words, []
        spoken = np.array([any(map(str.isalnum, word)) for word in names.tolist()])
        for code, label in enumerate(self.classes_):
            weights = self.tables_["words"][:-1, code] * np.sqrt(words[codes == code].mean(axis=0)) * spoken
            best = np.argsort(-weights, kind="stable")[: min(50, int((weights > 0).sum()))]
            parts.append(pd.DataFrame({"class": label, "word": names[best], "weight": weights[best]}))
        return pd.concat(parts, ignore_index=True)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"vocabulary_": vars(self.vocabulary_)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        stored = Vocabulary(**state["vocabulary_"])
        # Look-ups in an index of Arrow strings convert it anew each time.
        texts = {name: getattr(stored, name).astype(object) for name in ("words", "pieces")}
        self.vocabulary_ = dataclasses.replace(stored, **texts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def labelled_texts(texts: Any, labels: Any) -> tuple[list[str], np.ndarray]:
    """Return texts and their classes, after checking that each text has one."""
    texts, labels = as_texts(texts), np.asarray(labels, dtype=object)
    if labels.shape not in ((len(texts),), (len(texts), 1)):
        raise InputError(
            f"There are {len(texts):,} texts, and labels of shape {labels.shape}. Give one each."
        )
    if (missing := pd.isna(labels.ravel())).any():
        raise InputError(f"Text {missing.argmax() + 1:,} has no label. Leave out the texts without one.")
    return texts, pd.Series(labels.ravel()).infer_objects().to_numpy()


def split_texts(hashes: np.ndarray, labels: np.ndarray, shares: list[float], seed: int) -> list[np.ndarray]:
    """Like `split_rows`, with the texts of one fingerprint in one part and every class in the first."""
    copies, _ = pd.factorize(hashes)
    parts = split_rows(labels[np.unique(copies, return_index=True)[1]], shares, seed)
    part = np.empty(copies.max() + 1, int)
    for number, groups in enumerate(parts):
        part[groups] = number
    lacking = ~pd.Index(labels).isin(labels[part[copies] == 0])
    part[copies[lacking]] = 0
    return [np.flatnonzero(part[copies] == number) for number in range(len(parts))]


def _number_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) < 2:
        raise InputError(f"Training needs texts of two classes or more, and there are {len(classes)}.")
    if len(classes) > MOST_CLASSES or len(classes) == len(labels) > 20:
        raise InputError(
            f"There are {len(classes):,} classes for {len(labels):,} texts: too many (the limit is "
            f"{MOST_CLASSES:,}, and classes must repeat). Check that the right column holds the labels."
        )
    return classes, codes


def _folds(hashes: np.ndarray, codes: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return as many folds as it takes to weigh the members well."""
    folds = split_texts(hashes, codes, [1 / _FOLDS] * (_FOLDS - 1), seed)[1:]
    return [fold for fold in folds if len(fold)][: -(-_ENOUGH_HELD_OUT * _FOLDS // len(codes))]


def _scores(views: Views, tables: Tables, rows: np.ndarray | None = None) -> Tables:
    scores = {name: apply_table(views[MEMBERS[name].view], table) for name, table in tables.items()}
    return scores if rows is None else {name: values[rows] for name, values in scores.items()}


def _weighted(scores: Tables, blend: dict[str, float]) -> np.ndarray:
    return np.tensordot(list(blend.values()), np.stack([scores[name] for name in blend]), axes=1)
