"""The commands' arguments for text classification."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Column, Columns, File, Input, Setting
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
        The column of the documents' ids.
    text
        The column of texts. Repeat it to join several, such as a title and a body.
    """

    id: Column = None
    text: Columns = None
    reading: Reading = field(default_factory=Reading)


@dataclass(kw_only=True)
class _LabelledTexts(_Texts):
    """
    Parameters
    ----------
    label
        The column of classes.
    split
        The column that marks each row as train, validation or test.
    labels
        A separate table of classes. Its rows are matched by id or file name, or else by their order.
    """

    label: Column = None
    split: Column = None
    labels: File = None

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
    """Classify documents in any language.

    Parameters
    ----------
    documents
        A table of texts and labels, a folder with a subfolder for each class, or (with --labels) a file with
        one document per line.
    window
        The size of the window in which two words count as co-occurring. Default: 20.
    epochs
        Also train a graph network (TextGCN) for this many epochs, such as 40. Default: no network.
    """

    name = "text"
    documents: Input
    _: KW_ONLY
    window: Setting[int | None] = None
    epochs: Setting[int | None] = None

    def estimator(self) -> "hl.TextClassifier":
        return configure(hl.TextClassifier(), self.options, window=self.window, epochs=self.epochs)

    def read(self, model: "hl.TextClassifier", task: "TextTask") -> "Documents":
        return self._read(self.documents, model, task)


@dataclass
class Evaluate(_LabelledTexts, commands.Evaluate):
    """Score a text classifier and its baselines on documents that it has not seen.

    Parameters
    ----------
    documents
        Labelled data, in the same form as for training. If a test part is marked, only that is scored. With
        no input, the scores from training are shown.
    """

    name = "text"
    documents: Input | None = None

    def read(self, model: "hl.TextClassifier", task: "TextTask") -> "Documents | None":
        return None if self.documents is None else self._read(self.documents, model, task)


@dataclass
class Predict(_Texts, commands.Predict):
    """Predict the class of each document, or list the top words of each class.

    Parameters
    ----------
    documents
        A table, a folder of text files, or a file with one document per line ("-" for standard input).
    probabilities
        Add a column with the probability of each class.
    words
        List the top N words of each class, instead of classifying documents.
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
            raise InputError("Name the documents to classify, or list the top words with --words 10.")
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
