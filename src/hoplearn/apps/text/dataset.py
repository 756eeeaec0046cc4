"""Labelled texts, as the protocol's rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hoplearn.apps.text.tokens import as_texts, document_keys
from hoplearn.evaluation.dataset import Dataset
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.targets import Multiclass, encode_labels


@dataclass(frozen=True)
class Documents(Dataset):
    """Texts with one class each."""

    per_row = ("texts", "targets", "text_keys")

    texts: np.ndarray
    targets: Multiclass
    text_keys: Keys

    @classmethod
    def of(cls, texts: ArrayLike, labels: ArrayLike, known: np.ndarray | None = None) -> "Documents":
        """Check texts and their labels. `known` are the classes of a fitted model."""
        listed = as_texts(texts)
        return cls(np.array(listed, object), encode_labels(labels, len(listed), known), document_keys(listed))

    def keys(self) -> Keys:
        return self.text_keys

    def strata(self) -> np.ndarray:
        return self.targets.strata()
