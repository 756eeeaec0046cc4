"""Cutting texts into words, in scripts with and without spaces."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.evaluation.keys import Keys, text_keys

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U000323af"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_MAX_WORD_LENGTH = 40
# A number in any script's digits, with the lower-case letters and the marks that cling to it.
_CODE = r"[-#№_\p{Ll}]*\p{Nd}(?:[-#_\p{Ll}\p{Nd}]|[.,:/]\p{Nd})*"
# Codes are passed over only if the rest of the text has this many bytes, and some more for each code.
_MIN_BYTES, _BYTES_PER_CODE = 10, 5


@dataclass(frozen=True)
class Corpus:
    """Documents as word numbers: document d is ``tokens[starts[d] : starts[d + 1]]``."""

    words: pd.Index
    tokens: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    def documents(self) -> np.ndarray:
        """The document of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @functools.cached_property
    def spellings(self) -> "Corpus":
        """The words as documents, whose own words are their character n-grams."""
        return _numbered([char_ngrams(word) for word in self.words.tolist()])

    def count(self, columns: np.ndarray, width: int, weights: np.ndarray | None = None) -> sp.csr_array:
        """Return documents x width, with each token's weight added in its column, or nowhere for -1."""
        known = columns >= 0
        values = np.ones(int(known.sum()), np.float32) if weights is None else weights[known]
        places = self.documents[known], columns[known].astype(np.int32)
        return sp.csr_array((values, places), shape=(len(self), width))


def as_texts(texts: Any) -> list[str]:
    """Return a list of strings for any sequence of them, or a table of one column. Gaps become empty."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or sp.issparse(texts):
        raise InputError(f"Expected a list of texts, not a {type(texts).__name__}. Put one text in a list.")
    if getattr(texts, "ndim", 1) == 2:
        if texts.shape[1] != 1:  # type: ignore[attr-defined]
            raise InputError("Expected one column of texts. Choose a column, or join several with spaces.")
        texts = np.asarray(texts)[:, 0]
    listed = texts.tolist() if hasattr(texts, "tolist") else list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            if pd.isna(text) is not True:
                raise InputError(f"Text {row + 1:,} is a {type(text).__name__}. Texts must be strings.")
            listed[row] = ""
    return listed


def document_keys(texts: list[str]) -> Keys:
    """Return two keys for each text, neither of which depends on case or spacing.

    The first also ignores numbers and codes such as ``T-1042``, so a ticket that is sent again under another
    number is a copy. Where a text holds little else, they are its content, and they count.

    Examples
    --------
    >>> keys = document_keys(["Ticket 17: no heating", "ticket #A204:  No heating", "Error 404", "Error 500"])
    >>> bool(keys[0, 0] == keys[1, 0]), bool(keys[2, 0] == keys[3, 0])
    (True, False)
    """
    plain = [" ".join(text.casefold().split()) for text in texts]
    cells = pa.array([text.encode(errors="replace") for text in plain], pa.large_binary())
    masked = pc.replace_substring_regex(cells.cast(pa.large_string()), _CODE, "0")
    n_codes, n_bytes = np.asarray(pc.count_substring(masked, "0")), np.asarray(pc.binary_length(masked))
    rows = np.flatnonzero((n_codes > 0) & (n_bytes >= _MIN_BYTES + _BYTES_PER_CODE * n_codes))
    keys = text_keys(plain).repeat(2).reshape(-1, 2)
    keys[rows, 0] = text_keys(
        " ".join(text.replace("0", "").split()) for text in masked.take(rows).to_pylist()
    )
    return keys


def tokenize(texts: list[str]) -> Corpus:
    """Cut texts into lower-case words and punctuation marks.

    A run of Chinese, Japanese or Thai gives its overlapping pairs of characters, so no dictionary is needed.

    Examples
    --------
    >>> corpus = tokenize(["Don't stop!", "天气好"])
    >>> list(corpus.words[corpus.tokens])
    ["don't", 'stop', '!', '天气', '气好']
    """
    # Arrow splits at spaces, so that the slower pattern sees each distinct stretch only once.
    encoded = pa.array([text.encode(errors="replace") for text in texts], pa.large_binary())
    split = pc.utf8_split_whitespace(encoded.cast(pa.large_string()))
    stretches = split.flatten().dictionary_encode()
    cuts = _numbered([_cut(stretch) for stretch in stretches.dictionary.to_pylist()])
    used = stretches.indices.to_numpy()
    sizes = np.diff(cuts.starts)[used]
    ends = np.append(0, sizes.cumsum())
    places = np.repeat(cuts.starts[used] - ends[:-1], sizes) + np.arange(ends[-1])
    return Corpus(cuts.words, cuts.tokens[places], ends[split.offsets.to_numpy()])


def char_ngrams(word: str) -> list[str]:
    """Return the parts by which a word resembles others: its runs of 3 to 5 letters, or its characters."""
    if _IS_UNSPACED(word):
        return list(word)
    padded = f" {word} "
    return [padded[start : start + size] for size in (3, 4, 5) for start in range(len(padded) - size + 1)]


def _numbered(documents: list[list[str]]) -> Corpus:
    numbers, words = pd.factorize(np.array(list(itertools.chain.from_iterable(documents)), dtype=object))
    return Corpus(
        pd.Index(words, dtype=object), numbers.astype(np.int32), np.cumsum([0, *map(len, documents)])
    )


def _cut(stretch: str) -> list[str]:
    if stretch.isascii() and stretch.isalnum():
        return [stretch.lower()[:_MAX_WORD_LENGTH]]
    words: list[str] = []
    for word in _pattern().findall(unicodedata.normalize("NFKC", stretch).casefold().replace("’", "'")):
        if len(word) > 2 and _IS_UNSPACED(word):
            words.extend(word[start : start + 2] for start in range(len(word) - 1))
        else:
            words.append(word[:_MAX_WORD_LENGTH])
    return words


@functools.cache
def _pattern() -> re.Pattern[str]:
    # `\w` leaves out combining marks, such as the vowels of Hindi.
    marks = "".join(filter(lambda one: unicodedata.category(one)[0] == "M", map(chr, range(0x300, 0x1E00))))
    letters = rf"(?:[^\W{_UNSPACED}]|[{marks}])+"
    return re.compile(rf"[{_UNSPACED}]+|{letters}(?:'{letters})?|\S")
