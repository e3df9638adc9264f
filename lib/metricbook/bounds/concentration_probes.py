"""Two problems whose true risk is known, on which to measure thesis Theorems 1.1 and 1.2."""

import numpy as np
from scipy.stats import binom

from metricbook.bounds.shares import exact_quantile


def shrunk_mean_gap(n: int, alpha: float, p: float = 0.4, delta: float = 0.05) -> float:
    """The exact ``1 - delta`` quantile of the gap, for a ridge on n tosses of a coin.

    The ridge predicts the share of heads over ``1 + alpha``, and has a squared loss.
    """
    heads = np.arange(n + 1)
    gaps = (p - heads / n) * (1 - 2 * heads / n / (1 + alpha))
    return exact_quantile(gaps, binom.pmf(heads, n, p), 1 - delta)


def threshold_gaps(n: int, rng: np.random.Generator, n_draws: int = 400) -> tuple[float, float]:
    """The 95th percentile of the largest gap among thresholds, and their Rademacher complexity.

    Points are uniform on [0, 1]. The label says which half a point is in, and is wrong one time in
    five, so the threshold t has a true error of ``0.2 + 0.6 |t - 0.5|``.
    """
    x = np.sort(rng.random((n_draws, n)), axis=1)
    right = (x > 0.5) ^ (rng.random(x.shape) < 0.2)

    def mean_loss(weights: np.ndarray) -> np.ndarray:
        """For a threshold in each of the n + 1 spaces between the points."""
        passed = np.cumsum(weights * np.where(right, 1, -1), axis=1)
        return (np.sum(weights * ~right, axis=1)[:, None] + np.pad(passed, ((0, 0), (1, 0)))) / n

    # Within a space, the true error is largest at one of its ends.
    ends = 0.2 + 0.6 * np.abs(np.pad(x, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1))) - 0.5)
    gaps = np.maximum(ends[:, :-1], ends[:, 1:]) - mean_loss(np.ones(x.shape))
    follows = np.abs(mean_loss(rng.choice([-1, 1], x.shape))).max(axis=1)
    return float(np.quantile(gaps.max(axis=1), 0.95)), float(follows.mean())
