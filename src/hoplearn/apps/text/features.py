"""What a document is made of: its words, pairs of words and pieces of words, weighted by TF-IDF."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.apps.text.tokens import Corpus
from hoplearn.core.packing import record
from hoplearn.graph.operators import with_values

Views = dict[str, sp.csr_array]

# In the view "opening", a word's weight falls by a factor of e over this many tokens.
_OPENING = 15
# Documents x pieces is the one view with more entries than tokens, so only their start is spelled out.
_MOST_SPELLED = 200
_SPELLED_IN_ALL = 2_000_000
# Among this many pairs or pieces, those that occur in a single document add little but size.
_FEW_FEATURES = 100_000
# English, German, French, Spanish, Portuguese, Italian, Dutch, Russian and Chinese. The blend gives no
# weight to this view where it does not help.
_NEGATION = re.compile(
    r"not|no|never|nor|neither|cannot|without|hardly|.+n't|nicht|kein(e[mnrs]?)?|nie|ohne|pas|jamais|sans"
    r"|nunca|sin|não|sem|non|senza|niet|geen|не|нет|без|[不没沒无無].?"
)
_NEGATED_WORDS = 4


@record("text vocabulary")
@dataclass
class Vocabulary:
    """The features seen in training, most frequent first, and their inverse document frequencies.

    The pair of the words a and b is the number ``a * len(words) + b``.
    """

    words: pd.Index
    pairs: pd.Index
    pieces: pd.Index
    word_idf: np.ndarray
    pair_idf: np.ndarray
    piece_idf: np.ndarray
    spelled: int

    def __post_init__(self) -> None:
        # A file gives Arrow strings, which every look-up would convert anew.
        self.words, self.pieces = self.words.astype(object), self.pieces.astype(object)

    @classmethod
    def learn(cls, corpus: Corpus, most: int) -> "Vocabulary":
        """Keep up to ``most`` features of each kind."""
        kept, word_idf = _frequent(corpus.count(corpus.tokens, len(corpus.words)), most, singles=True)
        words = corpus.words[kept]
        keys = _pair_keys(corpus, words.get_indexer(corpus.words)[corpus.tokens], len(words))
        columns, pairs = pd.factorize(keys)
        columns[keys < 0] = -1
        kept, pair_idf = _frequent(corpus.count(columns, len(pairs)), most)
        spelled = min(_MOST_SPELLED, max(1, _SPELLED_IN_ALL // max(1, len(corpus))))
        counts, pieces = _count_pieces(corpus, spelled)
        kept_pieces, piece_idf = _frequent(counts, most)
        return cls(words, pd.Index(pairs[kept]), pieces[kept_pieces], word_idf, pair_idf, piece_idf, spelled)

    def numbers(self, corpus: Corpus) -> np.ndarray:
        """Return each token's number among the known words, or -1."""
        return self.words.get_indexer(corpus.words).astype(np.int32)[corpus.tokens]

    def views(self, corpus: Corpus) -> Views:
        """Return documents x features in five ways. A row depends on its own document alone.

        "words" and "pieces" are TF-IDF. "opening" adds weight to the first words, where a title or a topic
        sentence stands. "phrases" is TF-IDF of words and pairs, and "presence" marks which of those occur,
        with a word that follows a negation kept apart from the plain word.
        """
        tokens, n_words = self.numbers(corpus), len(self.words)
        counts = corpus.count(tokens, n_words)
        pairs = corpus.count(self.pairs.get_indexer(_pair_keys(corpus, tokens, n_words)), len(self.pairs))
        fading = np.exp(np.minimum(_places(corpus), 40 * _OPENING) / -_OPENING, dtype=np.float32)
        words = _tf_idf(counts, self.word_idf)
        first_words = _unit_rows(corpus.count(tokens, n_words, fading).sqrt(), self.word_idf)
        stances = corpus.count(np.where(tokens < 0, -1, tokens + n_words * _negated(corpus)), 2 * n_words)
        phrases = sp.hstack([counts, pairs], format="csr")
        return {
            "words": words,
            "opening": _unit_rows(words + first_words),
            "phrases": _tf_idf(phrases, np.append(self.word_idf, self.pair_idf)),
            "presence": sp.hstack([stances, pairs], format="csr").sign(),
            "pieces": _tf_idf(_count_pieces(corpus, self.spelled, self.pieces)[0], self.piece_idf),
        }


def _frequent(counts: sp.csr_array, most: int, singles: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns to keep, and their inverse document frequencies."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    fewest = 1 if singles or len(documents) <= _FEW_FEATURES else 2
    kept = np.argsort(-documents, kind="stable")[: min(most, int((documents >= fewest).sum()))]
    return kept, (np.log((1 + counts.shape[0]) / (1 + documents[kept])) + 1).astype(np.float32)


def _places(corpus: Corpus) -> np.ndarray:
    return np.arange(len(corpus.tokens)) - corpus.starts[corpus.documents]


def _negated(corpus: Corpus) -> np.ndarray:
    """Mark the few tokens after a negation, up to the end of its clause."""
    words, places = corpus.words.tolist(), np.arange(len(corpus.tokens), dtype=np.int32)
    negates = np.array([_NEGATION.fullmatch(word) is not None for word in words], bool)[corpus.tokens]
    ends = np.array([word in ",.;:!?。、" for word in words], bool)[corpus.tokens]
    latest = np.maximum.accumulate(np.where(negates, places, -1))
    clause = np.maximum.accumulate(np.where(ends | (_places(corpus) == 0), places, 0))
    return (latest >= clause) & ~negates & (places - latest <= _NEGATED_WORDS)


def _pair_keys(corpus: Corpus, tokens: np.ndarray, n_words: int) -> np.ndarray:
    """Return the number of the pair that ends at each token, or -1."""
    before = np.roll(tokens, 1).astype(np.int64)
    return np.where((before >= 0) & (tokens >= 0) & (_places(corpus) > 0), before * n_words + tokens, -1)


def _count_pieces(
    corpus: Corpus, spelled: int, known: pd.Index | None = None
) -> tuple[sp.csr_array, pd.Index]:
    """Count pieces in every word, so that a misspelt or unknown word still has a meaning."""
    spellings = corpus.spellings
    known = spellings.words if known is None else known
    spelling = spellings.count(known.get_indexer(spellings.words)[spellings.tokens], len(known))
    opening = np.where(_places(corpus) < spelled, corpus.tokens, -1)
    return corpus.count(opening, len(spellings)) @ spelling, known


def _tf_idf(counts: sp.csr_array, idf: np.ndarray) -> sp.csr_array:
    return _unit_rows(with_values(counts, 1 + np.log(counts.data)), idf)


def _unit_rows(matrix: sp.csr_array, weights: np.ndarray | None = None) -> sp.csr_array:
    values = matrix.data if weights is None else matrix.data * weights[matrix.indices]
    lengths = np.sqrt(with_values(matrix, values**2).sum(axis=1))
    return with_values(matrix, values / np.repeat(lengths, np.diff(matrix.indptr)))
