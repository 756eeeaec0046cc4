"""What sales do not show: the price in a period without a sale, and the demand in one that sold out."""

import numpy as np

_EM_STEPS = 50
# A gap in sales has no known price if chance would explain it in fewer than this share of all files.
_MAX_CHANCE = 0.05


def is_too_long(gaps: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Mark the gaps between sales that no known price explains. Prices are numbered from 0.

    Where the price changed during a gap, the one that sells least may have come in between.
    """
    is_steady = np.diff(prices) == 0
    totals, counts = (np.bincount(prices[1:], is_steady * part, prices.max() + 1) for part in (gaps, 1))
    usual = (totals + gaps.mean()) / (counts + 1)
    both = usual[prices[:-1]] + np.where(is_steady, usual[prices[1:]], usual[prices[1:]] + usual.max())
    return len(gaps) * (both / (1 + both)) ** gaps < _MAX_CHANCE


def prices_in_gaps(gaps: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return the price of every period, from those of the periods with a sale and the gaps between them.

    The prices form a hidden Markov chain, which only a sale reveals (Baum and Welch). So a gap is shared
    among the prices before and after it, and any that may have come and gone without a sale.

    Examples
    --------
    >>> prices_in_gaps(np.array([0, 0, 0, 2, 2, 2]), np.array([0, 0, 0, 0, 1, 1, 1])).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    """
    sold, n_prices = np.append(0, np.cumsum(gaps + 1)), prices.max() + 1
    forward = np.zeros((sold[-1] + 1, n_prices))
    forward[sold, prices] = 1
    backward, n_sales, is_empty = forward.copy(), forward.sum(0), forward.sum(1) == 0
    moves, no_sale = 0.9 * np.eye(n_prices) + 0.1 / n_prices, np.full(n_prices, is_empty.mean())
    for _ in range(_EM_STEPS):
        for depth in range(1, gaps.max() + 1):
            after, before = sold[:-1][gaps >= depth] + depth, sold[1:][gaps >= depth] - depth
            forward[after] = _shares(forward[after - 1] @ moves * no_sale)
            backward[before] = _shares(backward[before + 1] @ moves.T * no_sale)
        ahead = backward[1:] @ moves.T
        weighted = forward[:-1] / np.sum(forward[:-1] * ahead, 1, keepdims=True)
        chances = (weighted * ahead)[is_empty[:-1]]
        moves = _shares(moves * (weighted.T @ backward[1:]) + 0.1 / n_prices)
        no_sale = (chances.sum(0) + is_empty.mean()) / (chances.sum(0) + n_sales + 1)
    found, owed = forward.argmax(1), np.zeros(n_prices)
    for period, chance in zip(np.flatnonzero(is_empty), chances, strict=True):  # Rounding errors carry over.
        owed += chance
        found[period] = np.where(chance > 0.01 * chance.max(), owed, -np.inf).argmax()
        owed[found[period]] -= 1
    return found


def demands(sales: np.ndarray, prices: np.ndarray, is_out: np.ndarray) -> np.ndarray:
    """Draw the demand of each period that sold out, given that it reached the sales (stochastic EM).

    To keep such a period as it is understates the demand, and to leave it out often does so even more.
    """
    from scipy.stats import nbinom

    units, ranks = sales.copy(), (np.random.default_rng(0).permutation(is_out.sum()) + 0.5) / is_out.sum()
    for _ in range(_EM_STEPS):
        means = np.maximum(np.bincount(prices, units) / np.bincount(prices), 1e-9)[prices]
        dispersion = max(np.sum((units - means) ** 2 / means) / max(len(units) - prices.max() - 1, 1), 1.001)
        shape = means[is_out] / (dispersion - 1), 1 / dispersion
        tail = np.maximum(ranks * nbinom.sf(sales[is_out] - 1, *shape), 1e-12)
        units[is_out] = np.maximum(nbinom.isf(tail, *shape), sales[is_out])
    return units


def _shares(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(1, keepdims=True)
