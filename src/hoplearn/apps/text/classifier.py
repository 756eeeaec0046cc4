"""The text classifier: graph members and plain ones, weighed on held-out documents."""

import math
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from hoplearn.apps.text.dataset import Documents, as_texts
from hoplearn.apps.text.features import Views, Vocabulary
from hoplearn.apps.text.svm import SVM, Member
from hoplearn.apps.text.wordgraph import spectral_view, word_edges, word_vectors
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.native import one_blas_thread
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.splits import Split, key_order, stratified_folds
from hoplearn.evaluation.stack import (
    Estimator,
    Examples,
    Fit,
    Job,
    fit_stack,
    fit_weights,
    run_on_threads,
    weighted_sum,
)
from hoplearn.evaluation.targets import Multiclass
from hoplearn.io.tokens import Corpus, tokenize

MAX_CLASSES = 1000
_FOLDS = 5
_ENOUGH_HELD_OUT = 1000
_MAX_CLASSES_FOR_BAYES = 10  # With more, NB-SVM is the slowest member, and adds no accuracy.
_MAX_WEIGHTS = 10_000_000  # For one kind of feature, over all classes.
_MAX_GRAPH_WORDS = 30_000
_MIN_OCCURRENCES = 3
_BATCH_SIZE = 20_000
_HIDDEN, _EPOCHS = 32, 40
_ON_GRAPH = ("network", "spectral")


@dataclass(repr=False, eq=False)
class TextClassifier(ClassifierMixin, Model):
    """Classify documents, in any language, over a graph of their words.

    Words are joined by positive pointwise mutual information in a sliding window, and to documents by
    TF-IDF. A spectral convolution reads that graph. It is stacked with linear SVMs on word and character
    n-grams, by weights fitted on held-out documents. The SVMs do most of the work: the graph adds about 0.1
    points of accuracy on validation folds of R8 and MR.

    Parameters
    ----------
    window
        Tokens in the sliding window.
    n_components
        Eigenvectors of the word graph.
    hidden, epochs
        Giving either adds a trained graph network (TextGCN) of this width (32), for so many steps (40).
        It is off by default, as it adds no accuracy on R8, MR or Python's docstrings.
    max_features
        The max number of words, of bigrams and of character n-grams. With over 20 classes, fewer are kept.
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
    default_grid = {"window": [10, 20, 40], "n_components": [32, 64, 128]}
    _saved = (
        *("classes_", "class_counts_", "vocabulary_", "word_vectors_", "stack_"),
        *("weights_without_graph_", "leading_words_", "validation_score_"),
    )

    window: int = 20
    n_components: int = 64
    hidden: int | None = None
    epochs: int | None = None
    max_features: int = 500_000
    random_state: RandomState = None
    n_jobs: int | None = None
    device: str | None = None
    verbose: bool = False

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, validation: tuple[ArrayLike, ArrayLike] | None = None) -> Self:
        """Learn from the texts ``X`` and one class each.

        ``validation`` is a pair of texts and classes that weigh the members and are never trained on. By
        default, folds of the training texts do that.
        """
        check_count("window", self.window, at_least=2, at_most=1000)
        check_count("n_components", self.n_components, at_most=1024)
        check_count("max_features", self.max_features)
        train, seed = Documents.of(X, y), resolve_seed(self.random_state)
        if self._has_network:
            from hoplearn.gcn.settings import check_settings, shared_seed  # Only the network needs PyTorch.

            check_settings(self)
            seed = shared_seed(seed)
        _check_classes(train.targets)
        train = train.take(key_order(np.column_stack([train.keys(), train.targets.values.astype(np.uint64)])))
        self.classes_, self.class_counts_ = train.targets.classes, train.targets.counts()
        self.row_keys_ = np.unique(train.keys())
        corpus = tokenize(train.texts.tolist())
        if not len(corpus.tokens):
            raise InputError("Every text is empty. Check that the right column holds the texts.")
        require_memory(250 * len(corpus.tokens), "Training on these texts", "Train on a sample of them.")
        max_features = min(self.max_features, _MAX_WEIGHTS // len(self.classes_))
        self.vocabulary_ = Vocabulary.learn(corpus, max_features)
        estimators = self._estimators(self._build_graph(corpus, seed), seed)
        targets, rows = train.targets, np.arange(len(train))
        if validation is None:
            folds = stratified_folds(train.keys(), targets.strata(), _FOLDS, seed)
            folds = folds[: min(_FOLDS - 1, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(train)))]
        else:
            checked = Documents.of(*validation, known=self.classes_)
            checked = checked.take(key_order(checked.keys()))
            checked = checked.take(np.flatnonzero(checked.targets.values < len(self.classes_)))
            corpus = tokenize([*train.texts, *checked.texts])
            targets = Multiclass(np.append(targets.values, checked.targets.values), self.classes_)
            folds = [Split(rows, len(train) + np.arange(len(checked)))]
        views = self._views(corpus)
        examples = Examples(views, np.arange(len(targets)), targets)
        fit = fit_stack(estimators, examples, folds, refit=validation is None, keep=estimators, run=self._run)
        self.stack_, truth = fit.stack, fit.held_out.targets
        plain = {name: estimator.prior for name, estimator in estimators.items() if name not in _ON_GRAPH}
        self.weights_without_graph_ = fit_weights(fit.outputs, truth, plain)
        self.validation_score_ = -truth.loss(fit.stacked_outputs()) if len(truth) else math.nan
        self.leading_words_ = self._rank_words(views["words"][rows], train.targets)
        return self

    @property
    def _has_network(self) -> bool:
        return self.hidden is not None or self.epochs is not None

    @property
    def blend_(self) -> dict[str, float]:
        return {name: self.stack_.weights.get(name, 0.0) for name in self.stack_.members}

    def summary(self) -> dict[str, object]:
        return {
            "classes": self.classes_.astype(str).tolist(),
            "documents": int(self.class_counts_.sum()),
            "words": len(self.vocabulary_.words),
            "stack_weights": self.blend_,
            "validation_score": self.validation_score_,
        }

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each text's most likely class."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return texts x classes. A text with nothing known in it gets the classes' shares in training."""
        return self.compare(X)[0]["model"]

    def compare(self, X: ArrayLike) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return probabilities from the model, its parts and its baseline, and which texts gave evidence."""
        self._check_fitted()
        texts = as_texts(X)
        contenders = {
            "model": self.stack_.weights,
            "without the graph": self.weights_without_graph_,
            "graph network alone": {"network" if "network" in self.stack_.members else "spectral": 1.0},
            "TF-IDF SVM": {"phrases": 1.0},
        }
        answers = {name: np.empty((len(texts), len(self.classes_))) for name in contenders}
        evidence = np.empty(len(texts), bool)
        for start in range(0, len(texts), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            views = self._views(tokenize(texts[rows]))
            evidence[rows] = np.diff(views["words"].indptr) + np.diff(views["char_ngrams"].indptr) > 0
            outputs = {name: member.decision_function(views) for name, member in self.stack_.members.items()}
            for name, weights in contenders.items():
                answers[name][rows] = softmax(weighted_sum(outputs, weights), axis=1)
        for probabilities in answers.values():
            probabilities[~evidence] = self.class_counts_ / self.class_counts_.sum()
        return answers, evidence

    def predictions(self, X: ArrayLike, every_class: bool = False) -> pd.DataFrame:
        """Return a row per text: ``class``, its ``probability``, and whether the text gave any ``evidence``.

        `every_class` adds a column ``probability_CLASS`` for each class.
        """
        answers, evidence = self.compare(X)
        probabilities = pd.DataFrame(answers["model"], columns=self.classes_)
        best = {"class": probabilities.idxmax(axis=1), "probability": probabilities.max(axis=1)}
        table = pd.DataFrame(best).assign(evidence=evidence)
        return table.join(probabilities.add_prefix("probability_")) if every_class else table

    def leading_words(self, k: int = 10) -> pd.DataFrame:
        """Return up to ``k`` (at most 50) words that point most to each class: class, word and weight."""
        self._check_fitted()
        check_count("k", k, at_most=50)
        return self.leading_words_.groupby("class", sort=False).head(k).reset_index(drop=True)

    def _build_graph(self, corpus: Corpus, seed: int) -> sp.csr_array:
        """Keep the words' spectral coordinates, and return their edges."""
        tokens = self.vocabulary_.numbers(corpus)
        n_words = min(len(self.vocabulary_.words), _MAX_GRAPH_WORDS)
        tokens[tokens >= n_words] = -1
        tokens[np.bincount(tokens + 1)[tokens + 1] < _MIN_OCCURRENCES] = -1
        n_words = max(1, int(tokens.max()) + 1)
        threads = resolve_jobs(self.n_jobs)
        edges = word_edges(corpus, tokens, n_words, self.window, threads)
        with one_blas_thread:  # Or sums would depend on the number of threads.
            self.word_vectors_ = word_vectors(edges.maximum(edges.T), self.n_components, seed, threads)
        return edges

    def _views(self, corpus: Corpus) -> Views:
        views = self.vocabulary_.views(corpus)
        views["spectral"] = spectral_view(views["position_weighted"], self.word_vectors_)
        views["graph_words"] = views["position_weighted"][:, : len(self.word_vectors_)]
        return views

    def _estimators(self, edges: sp.csr_array, seed: int) -> dict[str, Estimator[Views, Multiclass]]:
        svms: dict[str, Estimator[Views, Multiclass]] = {
            "spectral": SVM("spectral", 0.7, seed, cost=0.7),
            "opening": SVM("position_weighted", 0.6, seed),
            "phrases": SVM("word_ngrams", 0.5, seed),
            "bayes": SVM("presence", 0.5, seed, cost=0.05, bayes=True),
            "spelling": SVM("char_ngrams", 0.7, seed, cost=0.5),
        }
        if len(self.classes_) > _MAX_CLASSES_FOR_BAYES:
            del svms["bayes"]
        if not self._has_network:
            return svms
        from hoplearn.apps.text.network import TextGCN

        hidden, epochs = self.hidden or _HIDDEN, self.epochs or _EPOCHS
        network = TextGCN(edges, self.word_vectors_, hidden, epochs, seed, self.device, self.n_jobs)
        return {"network": network, **svms}

    def _run(self, jobs: list[Job]) -> list[Fit]:
        """Run any networks in turn, as each uses every thread, and then the SVMs side by side."""
        networks = sum(job.name == "network" for job in jobs)
        fits = run_on_threads(jobs[:networks], 1, self.verbose)
        return fits + run_on_threads(jobs[networks:], resolve_jobs(self.n_jobs), self.verbose)

    def _rank_words(self, words: sp.csr_array, targets: Multiclass) -> pd.DataFrame:
        """Rank words by their SVM weight, times the root of their mean TF-IDF in the class."""
        svm, names = cast(Member, self.stack_.members["opening"]).linear, self.vocabulary_.words
        means = (sp.csr_array(targets.flags().T) @ words / self.class_counts_[:, None]).tocoo()
        weights = svm.coefficients[means.col, means.row] * np.sqrt(means.data, dtype=np.float32)
        kept = (weights > 0) & names.str.contains(r"[^\W_]")[means.col]
        table = pd.DataFrame({"class": means.row, "word": means.col, "weight": weights})[kept]
        table = table.sort_values("weight", ascending=False, kind="stable").groupby("class").head(50)
        table = table.sort_values("class", kind="stable", ignore_index=True)
        return table.assign(word=names[table["word"]], **{"class": self.classes_[table["class"]]})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _check_classes(targets: Multiclass) -> None:
    targets.check_trainable()
    n_classes = len(targets.classes)
    if n_classes > MAX_CLASSES or n_classes == len(targets) > 20:
        raise InputError(
            f"There are {n_classes:,} classes for {len(targets):,} texts: too many (the limit is "
            f"{MAX_CLASSES:,}, and classes must repeat). Check that the right column holds the labels."
        )
