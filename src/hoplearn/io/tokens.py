"""Cutting texts into words, in scripts with and without spaces."""

import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view

from hoplearn.core.compiled import kernel

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U000323af"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_ASCII_WORDS = re.compile(r"\w+(?:'\w+)?|\S").findall
_MAX_WORD_LENGTH = 40
_NGRAM_SIZES = (3, 4, 5)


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
    def places(self) -> np.ndarray:
        """The position of each token in its document."""
        return (np.arange(len(self.tokens)) - self.starts[self.documents]).astype(np.int32)

    @functools.cached_property
    def spellings(self) -> "Corpus":
        """The words as documents of character n-grams: runs of 3 to 5 letters, with a space at each end.

        A word in a script without spaces gives its single characters.
        """
        texts = [word if _IS_UNSPACED(word) else f" {word} " for word in self.words.tolist()]
        lengths, longest = np.array(list(map(len, texts)), np.intp), _NGRAM_SIZES[-1]
        points = np.frombuffer(("".join(texts) + " " * longest).encode("utf-32-le"), "<u4")
        owners, ends = np.repeat(np.arange(len(texts)), lengths), np.append(0, lengths.cumsum())
        sizes = np.where(points[ends[owners], None] == ord(" "), _NGRAM_SIZES, (1, 0, 0))
        left = ends[owners + 1] - np.arange(len(owners))
        starts, kinds = np.nonzero((sizes > 0) & (sizes <= left[:, None]))
        runs = sliding_window_view(points, longest)[starts]
        runs *= np.arange(longest) < sizes[starts, kinds, None]
        ngrams = pa.array(runs.view(f"V{4 * longest}").ravel(), pa.binary(4 * longest)).dictionary_encode()
        distinct = np.frombuffer(ngrams.dictionary.buffers()[1], f"<U{longest}", len(ngrams.dictionary))
        numbers = ngrams.indices.to_numpy(zero_copy_only=False, writable=True)
        return Corpus(pd.Index(distinct.tolist(), dtype=object), numbers, np.searchsorted(starts, ends))

    def count(self, columns: np.ndarray, width: int, weights: np.ndarray | None = None) -> sp.csr_array:
        """Return documents x width, with each token's weight added in its column, or nowhere for -1.

        A row's entries are in the order of their first tokens.
        """
        weights = np.ones(len(columns), np.float32) if weights is None else weights
        return sp.csr_array(_count(self.starts, columns.astype(np.int32), weights, width), (len(self), width))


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
    split = pc.utf8_split_whitespace(as_arrow(texts))
    stretches = split.flatten().dictionary_encode()
    cuts = [_cut(stretch) for stretch in stretches.dictionary.to_pylist()]
    numbers, words = pd.factorize(np.array(list(itertools.chain.from_iterable(cuts)), dtype=object))
    starts, used = np.cumsum([0, *map(len, cuts)]), stretches.indices.to_numpy()
    sizes = np.diff(starts)[used]
    ends = np.append(0, sizes.cumsum())
    places = np.repeat(starts[used] - ends[:-1], sizes) + np.arange(ends[-1])
    tokens = numbers.astype(np.int32)[places]
    return Corpus(pd.Index(words, dtype=object), tokens, ends[split.offsets.to_numpy()])


def as_arrow(texts: list[str]) -> pa.Array:
    """Return texts as Arrow's, which cannot hold a lone surrogate."""
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())


@kernel
def _count(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values, indices = np.zeros(len(columns), np.float32), np.empty(len(columns), np.int32)
    indptr, after, size = np.zeros(len(starts), np.int32), np.zeros(width, np.int32), 0
    for row in range(len(starts) - 1):
        for token in range(starts[row], starts[row + 1]):
            column = columns[token]
            if column >= 0:
                if after[column] <= indptr[row]:  # Its latest entry belongs to an earlier row.
                    indices[size] = column
                    size += 1
                    after[column] = size
                values[after[column] - 1] += weights[token]
        indptr[row + 1] = size
    return values[:size], indices[:size], indptr


def _cut(stretch: str) -> list[str]:
    if stretch.isascii() and len(stretch) <= _MAX_WORD_LENGTH:
        return _ASCII_WORDS(stretch.lower())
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
