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

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U000323af"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_MAX_WORD_LENGTH = 40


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
        """The words as documents, whose own words are their character n-grams."""
        return _numbered([char_ngrams(word) for word in self.words.tolist()])

    def count(self, columns: np.ndarray, width: int, weights: np.ndarray | None = None) -> sp.csr_array:
        """Return documents x width, with each token's weight added in its column, or nowhere for -1."""
        known = columns >= 0
        values = np.ones(int(known.sum()), np.float32) if weights is None else weights[known]
        places = self.documents[known], columns[known].astype(np.int32)
        return sp.csr_array((values, places), shape=(len(self), width))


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
    cuts = _numbered([_cut(stretch) for stretch in stretches.dictionary.to_pylist()])
    used = stretches.indices.to_numpy()
    sizes = np.diff(cuts.starts)[used]
    ends = np.append(0, sizes.cumsum())
    places = np.repeat(cuts.starts[used] - ends[:-1], sizes) + np.arange(ends[-1])
    return Corpus(cuts.words, cuts.tokens[places], ends[split.offsets.to_numpy()])


def as_arrow(texts: list[str]) -> pa.Array:
    """Return texts as Arrow's, which cannot hold a lone surrogate."""
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())


def char_ngrams(word: str) -> list[str]:
    """Return the parts by which a word resembles others: its runs of 3 to 5 letters, or its characters."""
    if _IS_UNSPACED(word):
        return list(word)
    padded = f" {word} "
    return [padded[start : start + size] for size in (3, 4, 5) for start in range(len(padded) - size + 1)]


def _numbered(documents: list[list[str]]) -> Corpus:
    numbers, words = pd.factorize(np.array(list(itertools.chain.from_iterable(documents)), dtype=object))
    starts = np.cumsum([0, *map(len, documents)])
    return Corpus(pd.Index(words, dtype=object), numbers.astype(np.int32), starts)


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
