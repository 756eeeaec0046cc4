"""Labelled texts as the protocol's rows, and the keys that tell copies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.evaluation.dataset import Dataset
from hoplearn.evaluation.keys import Keys, text_keys
from hoplearn.evaluation.targets import Multiclass, encode_labels
from hoplearn.io.tokens import as_arrow

_ADDRESS = r"(?:https?://|www\.)[!-~]+|[-+.\w]+@[-.\w]+"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"\d\w* {_MONTH}|\b{_MONTH}\.? \d\w*"
# A number in any script's digits, with the lower-case letters and the marks that cling to it.
_CODE = r"[-#№_\p{Ll}]*\p{Nd}(?:[-#_\p{Ll}\p{Nd}]|[.,:/]\p{Nd})*"
# Codes are passed over only if the rest of the text has this many bytes, and some more for each code.
_MIN_BYTES, _BYTES_PER_CODE = 10, 5


@dataclass(frozen=True)
class Documents(Dataset):
    """Texts with one class each."""

    per_row = ("texts", "targets", "row_keys")

    texts: np.ndarray
    targets: Multiclass
    row_keys: Keys

    @classmethod
    def of(cls, texts: ArrayLike, labels: ArrayLike, known: np.ndarray | None = None) -> "Documents":
        """Check texts and their labels. `known` are the classes of a fitted model."""
        listed = as_texts(texts)
        return cls(np.array(listed, object), encode_labels(labels, len(listed), known), document_keys(listed))

    def keys(self) -> Keys:
        return self.row_keys

    def strata(self) -> np.ndarray:
        return self.targets.strata()


def as_texts(texts: ArrayLike) -> list[str]:
    """Return a list of strings for any sequence of them, or a table of one column. Gaps become empty."""
    if isinstance(texts, str | bytes | Mapping) or not np.iterable(texts) or sp.issparse(texts):
        raise InputError(f"Expected a list of texts, not a {type(texts).__name__}. Put one text in a list.")
    is_array = hasattr(texts, "shape")
    cells = np.asarray(texts, object) if is_array else np.fromiter(cast(Iterable, texts), object)
    if cells.size != len(cells):
        raise InputError("Expected one column of texts. Choose a column, or join several with spaces.")
    listed = np.where(pd.isna(cells), "", cells).ravel().tolist()
    for row, text in enumerate(listed, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {row:,} has the type {type(text).__name__}. Texts must be strings.")
    return listed


def document_keys(texts: list[str]) -> Keys:
    """Return two keys for each text, neither of which depends on case or spacing.

    The first also ignores punctuation, a leading "Re:", and whatever varies between two sendings of one
    message: numbers, codes such as ``T-1042``, dates and addresses. Where a text holds little else, those
    are its content, and they count.

    Examples
    --------
    >>> keys = document_keys(["Ticket 17: no heating", "ticket #A204:  No heating", "Error 404", "Error 500"])
    >>> bool(keys[0, 0] == keys[1, 0]), bool(keys[2, 0] == keys[3, 0])
    (True, False)
    """
    plain = [" ".join(text.casefold().split()) for text in texts]
    masked = pc.replace_substring_regex(as_arrow(plain), f"{_ADDRESS}|{_DATE}|{_CODE}", "0")
    words = pc.replace_substring_regex(masked, r"^(?:(?:re|fwd?|aw) ?: ?)+|[\p{P}0]+", "")
    n_codes, n_bytes = np.asarray(pc.count_substring(masked, "0")), np.asarray(pc.binary_length(masked))
    rows = np.flatnonzero(n_bytes >= _MIN_BYTES + _BYTES_PER_CODE * n_codes)
    keys = text_keys(plain).repeat(2).reshape(-1, 2)
    keys[rows, 0] = text_keys(text.replace(" ", "") for text in words.take(rows).to_pylist())
    return keys
