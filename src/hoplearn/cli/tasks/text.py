"""The commands' arguments for text classification."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Input
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note

if TYPE_CHECKING:
    from hoplearn.apps.text.dataset import Documents
    from hoplearn.apps.text.task import TextTask


@dataclass(kw_only=True)
class _Texts:
    """
    Parameters
    ----------
    id
        The column of the documents' ids, by name or number.
    text
        The column of texts. Repeat it to join several, such as a title and a body.
    """

    id: str | None = None
    text: list[str] | None = None
    reading: Reading = field(default_factory=Reading)


@dataclass(kw_only=True)
class _LabelledTexts(_Texts):
    """
    Parameters
    ----------
    label
        The column of classes.
    split
        The column that says train, validation or test.
    labels
        A second table of classes: by id or file name, or with a row for each document in order.
    """

    label: str | None = None
    split: str | None = None
    labels: str | None = None

    def _read(self, source: str, model: "hl.TextClassifier", task: "TextTask") -> "Documents":
        rows = hl.read_texts(
            source,
            labels=self.labels,
            columns=model.columns_,
            id=self.id,
            text=self.text,
            label=self.label,
            split=self.split,
            **self.reading.options(),
        )
        return task.dataset(model, rows["text"], rows["label"], rows["split"])


@dataclass
class Train(_LabelledTexts, commands.Train):
    """Classify documents, in any language, over a graph of their words.

    Parameters
    ----------
    documents
        A table of texts and labels, a folder with a subfolder for each class, or (with --labels) a file with
        one document per line.
    window
        Words that are this close are neighbours in the graph. Default: 20.
    epochs
        Add a trained graph network (TextGCN) to the model, with this many steps. 40 is usual.
    """

    name = "text"
    documents: Input
    _: KW_ONLY
    window: int | None = None
    epochs: int | None = None

    def estimator(self) -> "hl.TextClassifier":
        return configure(hl.TextClassifier(), self.options, window=self.window, epochs=self.epochs)

    def read(self, model: "hl.TextClassifier", task: "TextTask") -> "Documents":
        return self._read(self.documents, model, task)


@dataclass
class Evaluate(_LabelledTexts, commands.Evaluate):
    """Score a text classifier on documents that it has not seen, beside the baselines.

    Parameters
    ----------
    documents
        As for training. If a test part is marked, only that is scored. Default: the scores from training.
    """

    name = "text"
    documents: Input | None = None

    def read(self, model: "hl.TextClassifier", task: "TextTask") -> "Documents | None":
        return None if self.documents is None else self._read(self.documents, model, task)


@dataclass
class Predict(_Texts, commands.Predict):
    """Give each document its likeliest class, or list each class's leading words.

    Parameters
    ----------
    documents
        A table, a folder of text files, or a file with one document per line ("-" for standard input).
    probabilities
        Add a column for every class's probability.
    words
        In place of documents: list this many leading words of each class.
    """

    documents: Input | None = None
    _: KW_ONLY
    probabilities: bool = False
    words: int | None = None

    def answer(self, model: "hl.TextClassifier") -> Answers:
        if self.documents is None and self.words is not None:
            words = model.leading_words(self.words)
            return Answers(words, chart("text:words_chart", words))
        if self.documents is None or self.words is not None:
            raise InputError("Name the documents to classify, or ask for leading words with --words 10.")
        given = hl.read_texts(
            self.documents,
            labelled=False,
            columns=model.columns_,
            id=self.id,
            text=self.text,
            **self.reading.options(),
        )
        rows = model.predictions(given["text"], every_class=self.probabilities)
        rows.insert(0, "id", given["id"])
        if blank := int((~rows["evidence"]).sum()):
            note(f"Texts with no known word, given the majority class: {blank:,}.")
        return Answers(rows, chart("classification:predictions_chart", rows), {"without_evidence": blank})
