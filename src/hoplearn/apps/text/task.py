"""Text classification, beside a linear SVM on TF-IDF of words and pairs, and the majority class."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.apps.text.classifier import TextClassifier
from hoplearn.apps.text.dataset import Documents
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.evaluation.comparison import compare_classes
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.leading import class_cases
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.task import Task
from hoplearn.graph.ids import locate
from hoplearn.io.tokens import tokenize

_MIN_TEXTS = 10
_CLASSES_SHOWN = 12
_WORDS_SHOWN = 8
_WORDS_PER_TEXT = 4


class TextTask(Task[TextClassifier, Documents]):
    """A fifth of each class is held out, with the copies of a text kept together."""

    subject, unit = "Text classes", "texts"

    def dataset(
        self, model: TextClassifier, X: ArrayLike, y: ArrayLike, split: ArrayLike | None = None
    ) -> Documents:
        documents = Documents.of(X, y, getattr(model, "classes_", None))
        columns = getattr(X, "attrs", {}).get("columns", {})  # As `read_texts` leaves them.
        return replace(documents, marks=as_marks(split, len(documents)), columns=columns)

    def split(self, data: Documents) -> list[Split]:
        if len(data) < _MIN_TEXTS:
            raise InputError(f"Too few rows: {len(data)} texts to train on, where {_MIN_TEXTS} are needed.")
        return super().split(data)

    def fit(self, model: TextClassifier, train: Documents, validation: Documents | None) -> TextClassifier:
        checked = None if validation is None else (validation.texts, validation.targets.labels())
        return model.fit(train.texts, train.targets.labels(), checked)

    def predict(self, model: TextClassifier, test: Documents) -> Predictions:
        answers, evidence = model.compare(test.texts)
        if not evidence.all():
            note(f"Texts with no known word, given the majority class: {(~evidence).sum():,}.")
        answers["majority"] = np.tile(model.class_counts_ / model.class_counts_.sum(), (len(test), 1))
        answers = {name: test.targets.align(answer, model.classes_) for name, answer in answers.items()}
        baselines = {name: answers.pop(name) for name in ("TF-IDF SVM", "majority")}
        return Predictions(test.targets.values, answers.pop("model"), baselines, parts=answers)

    def score(self, model: TextClassifier, test: Documents, predictions: Predictions, title: str) -> Report:
        report = compare_classes(title, predictions, test.targets, model.classes_)
        leading = model.leading_words().groupby("class", sort=False)["word"].agg(list)
        report.details |= {"texts": len(test), "leading_words": leading.to_dict()}
        for name, words in leading.head(_CLASSES_SHOWN).items():
            report.notes.append(f"Top words of {name}: {', '.join(words[:_WORDS_SHOWN])}")
        return report

    def leading_cases(self, model: TextClassifier, test: Documents, predictions: Predictions) -> LeadingCases:
        caption, table = class_cases(predictions, test.targets.classes, self.unit)
        texts = test.texts[table.index].tolist()
        table.insert(0, "text", [" ".join(text.split()) for text in texts])
        table["words"] = _strongest_words(model, texts, locate(pd.Index(model.classes_), table["predicted"]))
        return LeadingCases(f"{caption} The words are those that point most to the predicted class.", table)


def _strongest_words(model: TextClassifier, texts: list[str], classes: np.ndarray) -> list[str]:
    """Return the words of each text that, taken alone, give its class the highest probability."""
    corpus, found = tokenize(texts), []
    answers, evidence = model.compare(corpus.words)
    gains = answers["model"] - model.class_counts_ / model.class_counts_.sum()
    gains[~(evidence & corpus.words.str.contains(r"\w"))] = 0
    for tokens, column in zip(np.split(corpus.tokens, corpus.starts[1:-1]), classes, strict=True):
        own = pd.Series(gains[np.unique(tokens), column], corpus.words[np.unique(tokens)])
        found.append(", ".join(own[own > 0].nlargest(_WORDS_PER_TEXT).index))
    return found
