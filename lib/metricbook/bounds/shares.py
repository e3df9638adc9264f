"""Summaries of what the probes measure."""

import numpy as np


def largest_shares(draws: list[dict[str, float]]) -> dict[str, float]:
    """The largest share of each bound that any draw reached."""
    return {name: max(draw[name] for draw in draws) for name in draws[0]}


def exact_quantile(values: np.ndarray, chances: np.ndarray, level: float) -> float:
    """The least of ``values`` that a draw stays within, with a chance of at least ``level``."""
    return float(np.quantile(values, level, weights=chances, method="inverted_cdf"))
