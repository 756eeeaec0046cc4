"""What a document is made of: its words, word bigrams and character n-grams, weighted by TF-IDF.

The weights are those of scikit-learn's ``TfidfVectorizer(sublinear_tf=True)``. Here each distinct word is
cut only once for all the views.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.packing import record
from hoplearn.graph.operators import with_values
from hoplearn.io.tokens import Corpus

Views = dict[str, sp.csr_array]

# The extra weight of a word near the start falls by a factor of e over this many tokens.
_POSITION_SCALE = 15
# Character n-grams are the one view with more entries than tokens, so only a text's start is spelled out.
_MAX_SPELLED_PER_TEXT, _MAX_SPELLED = 200, 2_000_000
# Among more n-grams than this, those that occur in a single document add little but size.
_MAX_FEATURES_WITH_SINGLES = 100_000
# English, German, French, Spanish, Portuguese, Italian, Dutch, Russian and Chinese.
_NEGATION = re.compile(
    r"not|no|never|nor|neither|cannot|without|hardly|.+n't|nicht|kein(e[mnrs]?)?|nie|ohne|pas|jamais|sans"
    r"|nunca|sin|não|sem|non|senza|niet|geen|не|нет|без|[不没沒无無].?"
)
_NEGATED_WORDS = 4


@record("text vocabulary")
@dataclass
class Vocabulary:
    """The features seen in training, the commonest first, and their inverse document frequencies.

    The bigram of the words a and b is the number ``a * len(words) + b``. Character n-grams are counted in
    the first `max_spelled` tokens of a text.
    """

    words: pd.Index
    bigrams: pd.Index
    char_ngrams: pd.Index
    word_idf: np.ndarray
    bigram_idf: np.ndarray
    char_ngram_idf: np.ndarray
    max_spelled: int

    def __post_init__(self) -> None:
        # A file gives Arrow strings, which every look-up would convert anew.
        self.words, self.char_ngrams = self.words.astype(object), self.char_ngrams.astype(object)

    @classmethod
    def learn(cls, corpus: Corpus, max_features: int) -> "Vocabulary":
        """Keep up to `max_features` features of each kind."""
        kept, word_idf = _frequent(corpus.count(corpus.tokens, len(corpus.words)), max_features, singles=True)
        words = corpus.words[kept]
        keys = _bigram_keys(corpus, words.get_indexer(corpus.words)[corpus.tokens], len(words))
        columns, bigrams = pd.factorize(keys)
        counts = corpus.count(np.where(keys < 0, -1, columns), len(bigrams))
        kept, bigram_idf = _frequent(counts, max_features)
        bigrams, ngrams = pd.Index(bigrams[kept]), corpus.spellings.words
        spelled = min(_MAX_SPELLED_PER_TEXT, max(1, _MAX_SPELLED // max(1, len(corpus))))
        counts = _count_char_ngrams(corpus, spelled, np.arange(len(ngrams)), len(ngrams))
        kept, ngram_idf = _frequent(counts, max_features)
        return cls(words, bigrams, ngrams[kept], word_idf, bigram_idf, ngram_idf, spelled)

    def numbers(self, corpus: Corpus) -> np.ndarray:
        """Return each token's number among the known words, or -1."""
        return self.words.get_indexer(corpus.words).astype(np.int32)[corpus.tokens]

    def views(self, corpus: Corpus) -> Views:
        """Return documents x features in five ways. A row depends on its own document alone.

        "words", "word_ngrams" (words and bigrams) and "char_ngrams" are TF-IDF. "position_weighted" adds
        weight to the first words, where a title or a topic sentence stands: 0.5 points of accuracy on R8.
        "presence" marks which words and bigrams occur, with the words after a negation kept apart from
        the plain ones (Das and Chen, 2001): 0.5 points on MR.
        """
        tokens, n_words = self.numbers(corpus), len(self.words)
        counts = corpus.count(tokens, n_words)
        columns = self.bigrams.get_indexer(_bigram_keys(corpus, tokens, n_words))
        bigrams = corpus.count(columns, len(self.bigrams))
        distances = np.minimum(corpus.places, 40 * _POSITION_SCALE)  # Further on, the weight would underflow.
        fading = np.exp(distances / -_POSITION_SCALE, dtype=np.float32)
        words = _tf_idf(counts, self.word_idf)
        early = corpus.count(tokens, n_words, fading)  # Its entries are in the same order as the words'.
        early = _unit_rows(with_values(early, np.sqrt(early.data)), self.word_idf)
        stances = corpus.count(np.where(tokens < 0, -1, tokens + n_words * _negated(corpus)), 2 * n_words)
        word_ngrams, presence = (sp.hstack([part, bigrams], format="csr") for part in (counts, stances))
        columns = self.char_ngrams.get_indexer(corpus.spellings.words)
        char_ngrams = _count_char_ngrams(corpus, self.max_spelled, columns, len(self.char_ngrams))
        return {
            "words": words,
            "position_weighted": _unit_rows(with_values(words, words.data + early.data)),
            "word_ngrams": _tf_idf(word_ngrams, np.append(self.word_idf, self.bigram_idf)),
            "presence": with_values(presence, np.ones_like(presence.data)),
            "char_ngrams": _tf_idf(char_ngrams, self.char_ngram_idf),
        }


def _frequent(counts: sp.csr_array, limit: int, singles: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns to keep, and their inverse document frequencies."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    min_documents = 1 if singles or len(documents) <= _MAX_FEATURES_WITH_SINGLES else 2
    kept = np.argsort(-documents, kind="stable")[: min(limit, int((documents >= min_documents).sum()))]
    return kept, (np.log((1 + counts.shape[0]) / (1 + documents[kept])) + 1).astype(np.float32)


def _negated(corpus: Corpus) -> np.ndarray:
    """Mark the few tokens after a negation, up to the end of its clause."""
    words, places = corpus.words.tolist(), np.arange(len(corpus.tokens), dtype=np.int32)
    negates = np.array([_NEGATION.fullmatch(word) is not None for word in words], bool)[corpus.tokens]
    ends = np.array([word in ",.;:!?。、" for word in words], bool)[corpus.tokens]
    latest = np.maximum.accumulate(np.where(negates, places, -1))
    clause = np.maximum.accumulate(np.where(ends | (corpus.places == 0), places, 0))
    return (latest >= clause) & ~negates & (places - latest <= _NEGATED_WORDS)


def _bigram_keys(corpus: Corpus, tokens: np.ndarray, n_words: int) -> np.ndarray:
    """Return the number of the bigram that ends at each token, or -1."""
    before = np.roll(tokens, 1).astype(np.int64)
    return np.where((before >= 0) & (tokens >= 0) & (corpus.places > 0), before * n_words + tokens, -1)


def _count_char_ngrams(corpus: Corpus, spelled: int, columns: np.ndarray, width: int) -> sp.csr_array:
    """Count character n-grams in every word, so that a misspelt or unknown word still has a meaning."""
    spellings = corpus.spellings
    spelling = spellings.count(columns[spellings.tokens], width)
    spelled_out = np.where(corpus.places < spelled, corpus.tokens, -1)
    return corpus.count(spelled_out, len(spellings)) @ spelling


def _tf_idf(counts: sp.csr_array, idf: np.ndarray) -> sp.csr_array:
    return _unit_rows(with_values(counts, 1 + np.log(counts.data)), idf)


def _unit_rows(matrix: sp.csr_array, weights: np.ndarray | None = None) -> sp.csr_array:
    values = matrix.data if weights is None else matrix.data * weights[matrix.indices]
    lengths = np.sqrt(with_values(matrix, values**2).sum(axis=1))
    return with_values(matrix, values / np.repeat(lengths, np.diff(matrix.indptr)))
