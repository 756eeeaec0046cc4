"""Scoring a text classifier on documents that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.protocol import flag_seen, marked_rows, refitted, score_unseen
from hoplearn.apps.text.classifier import TextClassifier, labelled_texts, split_texts
from hoplearn.apps.text.tokens import fingerprints
from hoplearn.core.classification import class_scores
from hoplearn.core.errors import InputError, examples
from hoplearn.core.scores import Report
from hoplearn.gcn.held_out import remember, remembered
from hoplearn.graph.ids import locate

_TEST_SHARE = 0.2
_FEWEST_TEXTS = 10
_CLASSES_SHOWN = 12
_WORDS_SHOWN = 8


class TextExperiment:
    """Labelled texts with a test part set aside.

    ``split`` gives "train", "validation" or "test" for each text. Without test texts, a fifth of each class
    is held out, and copies of a text stay together.
    """

    def __init__(self, texts: Any, labels: Any, split: Any = None, seed: int = 0) -> None:
        texts, self.labels = labelled_texts(texts, labels)
        self.texts = np.array(texts, dtype=object)
        self.hashes = fingerprints(texts)
        self.train, self.validation, self.test = map(np.flatnonzero, marked_rows(split, len(texts)))
        self.given_test = len(self.test) > 0
        if len(self.train) < _FEWEST_TEXTS:
            raise InputError(
                f"Too few rows: {len(self.train)} texts to train on, where {_FEWEST_TEXTS} are needed."
            )
        if not self.given_test:
            parts = split_texts(self.hashes[self.train], self.labels[self.train], [_TEST_SHARE], seed)
            self.train, self.test = (self.train[part] for part in parts)
        if not len(self.test):
            raise InputError(
                "No text can be held out, as the classes have too few distinct texts. Check that the right "
                "columns hold the texts and the labels."
            )

    def fit(self, model: TextClassifier) -> TextClassifier:
        """Train without the test texts."""
        return model.fit(*self._data(self.train))

    def report(self, model: TextClassifier) -> Report:
        """Score the test texts."""
        report = _report(model, *self._part(self.test), "held-out texts")
        return remember(model, flag_seen(report, np.isin(self.hashes[self.test], model.seen_), "texts"))

    def finish(self, model: TextClassifier) -> TextClassifier:
        """Train again with the held-out texts, unless the user marked them as the test part."""
        return model if self.given_test else refitted(model, *self._data(np.union1d(self.train, self.test)))

    def _data(self, rows: np.ndarray) -> tuple[Any, Any, Any]:
        return *self._part(rows), self._part(self.validation) if len(self.validation) else None

    def _part(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.texts[rows], self.labels[rows]


def evaluate_texts(model: TextClassifier, texts: Any = None, labels: Any = None, split: Any = None) -> Report:
    """Score a model beside a linear SVM on TF-IDF of words and pairs, and the commonest class.

    The texts that ``split`` marks as "test" are scored, else those that the model was not trained on.
    Without texts, its held-out scores are repeated.
    """
    model._check_fitted()
    if texts is None:
        return remembered(model)
    texts, labels = labelled_texts(texts, labels)
    seen, texts = np.isin(fingerprints(texts), model.seen_), np.array(texts, dtype=object)
    return score_unseen(
        model, lambda rows, what: _report(model, texts[rows], labels[rows], what), seen, split, "texts"
    )


def _report(model: TextClassifier, texts: np.ndarray, labels: np.ndarray, what: str) -> Report:
    answers, evidence = model.compare(texts)
    classes = pd.Index(model.classes_)
    codes = locate(classes, labels)
    if (codes < 0).all():
        raise InputError(
            f"No label is a class of the model. The labels look like {examples(pd.unique(labels)[:3])}, and "
            f"the classes like {examples(classes[:3])}."
        )
    names = classes.astype(str).to_numpy(object)
    truth = np.where(codes < 0, labels.astype(str), names[codes])
    predicted = {name: names[probabilities.argmax(axis=1)] for name, probabilities in answers.items()}
    predicted["commonest class"] = np.full(len(texts), names[model.class_counts_.argmax()], object)
    scores = {name: class_scores(truth, guesses) for name, guesses in predicted.items()}
    notes = []
    if (codes < 0).any():
        unknown = examples(pd.unique(labels[codes < 0]))
        notes.append(
            f"Texts of classes not seen in training, counted as wrong: {(codes < 0).sum():,} ({unknown})."
        )
    if not evidence.all():
        notes.append(f"Texts with no known word, given the commonest class: {(~evidence).sum():,}.")
    leading = model.leading_words().groupby("class", sort=False)["word"].agg(list)
    for name, words in leading.head(_CLASSES_SHOWN).items():
        notes.append(f"Leading words of {name}: {', '.join(words[:_WORDS_SHOWN])}")
    return Report(
        f"Text classes, {len(texts):,} {what}",
        scores.pop("model"),
        baselines={name: scores.pop(name) for name in ("TF-IDF SVM", "commonest class")},
        parts=scores,
        details={"texts": len(texts), "classes": len(classes), "leading_words": leading.to_dict()},
        notes=notes,
        data={"truth": truth, "predicted": predicted["model"]},
    )
