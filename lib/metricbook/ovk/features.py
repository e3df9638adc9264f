"""Random Fourier features of operator-valued kernels, and the ridge that they make cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state

from metricbook.learners.options import Seed, require_positive
from metricbook.learners.sources import matrix_root
from metricbook.ovk.algebra import Kernel, Product
from metricbook.ovk.expansion import VectorRegressor, settle, settle_alpha
from metricbook.ovk.gram import MatrixOperator
from metricbook.ovk.kernels import Constant, CurlFree, Decomposable, DivergenceFree
from metricbook.ovk.scalar import Gaussian
from metricbook.solvers.gram_systems import Dense
from metricbook.solvers.memory import require_memory, row_blocks


@dataclass(frozen=True)
class FourierFeatures:
    """Features that are each a cosine or a sine of the input, times a direction among the outputs.

    :func:`~metricbook.ovk.random_features` draws them, and has an example. See
    :doc:`/chapters/many-kernels`.

    Attributes
    ----------
    frequencies : ndarray of shape (n_waves × n_summands, d)
        Each gives a cosine and a sine.
    waves, summand : ndarray of shape (F,)
        For each of the F features, its place among the cosines and then the sines, and its term of
        the kernel.
    directions : ndarray of shape (F, p)
        The vector that each feature's wave multiplies.
    """

    frequencies: np.ndarray
    waves: np.ndarray
    summand: np.ndarray
    directions: np.ndarray

    def scalars(self, X: np.ndarray) -> np.ndarray:
        """All the cosines and then all the sines, at each row."""
        phases = X @ self.frequencies.T
        return np.hstack([np.cos(phases), np.sin(phases)])

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Φ, of shape (len(X) p, F), with ``Φ Φᵀ`` near the kernel's Gram matrix."""
        values = self.scalars(check_array(X, dtype=float))[:, self.waves]
        return (values[:, None] * self.directions.T).reshape(-1, len(self.waves))


def random_features(
    kernel: Kernel, X: ArrayLike, n_waves: int = 300, random_state: Seed = None
) -> FourierFeatures:
    r"""Draw a feature map Φ with :math:`\mathbb{E}\, \Phi(x) \Phi(z)^\top = K(x, z)`.

    The error in the kernel falls as one over the root of ``n_waves``. A curl-free kernel's features
    are exactly gradients, and a divergence-free kernel's have exactly no divergence. Derived in
    :doc:`/chapters/many-kernels`.

    Parameters
    ----------
    kernel : Kernel
        A function of ``x - z``, and so with no linear factor.
    X : array of shape (n, d)
        It gives the dimension, and any ``sigma`` that is None.
    n_waves : int
        The frequencies drawn for each summand.
    random_state : int, RandomState or None
        Seeds them.

    Returns
    -------
    :class:`~metricbook.ovk.features.FourierFeatures`

    Examples
    --------
    >>> K, X = CurlFree(1.0), np.random.default_rng(0).normal(size=(5, 2))
    >>> Phi = random_features(K, X, n_waves=5000, random_state=0).transform(X)
    >>> bool(np.abs(Phi @ Phi.T - K.gram(X)).max() < 0.1)
    True
    """
    require_positive("n_waves", n_waves, integer=True)
    rows, rng = check_array(X, dtype=float), check_random_state(random_state)
    draws = [_draw(K, (n_waves, rows.shape[1]), rng) for K in kernel.settled(rows).summands()]
    ranks = np.repeat([B.shape[1] for _, B in draws], n_waves)
    waves = np.repeat(np.arange(len(ranks)), ranks)
    directions = np.vstack([B.reshape(-1, B.shape[2]) for _, B in draws]) / np.sqrt(n_waves)
    return FourierFeatures(
        np.vstack([W for W, _ in draws]),
        np.append(waves, waves + len(ranks)),
        np.tile(waves // n_waves, 2),
        np.vstack([directions, directions]),
    )


def _draw(
    kernel: Kernel, shape: tuple[int, int], rng: np.random.RandomState
) -> Sequence[np.ndarray]:
    """Frequencies w, and for each a matrix B such that K is the mean of ``cos(w (x - z)) BᵀB``."""
    if isinstance(kernel, Product):
        W, B = _draw(kernel.kernel, shape, rng)
        if isinstance(kernel.factor, Gaussian):
            return W + rng.normal(size=shape) / kernel.factor.sigma, B
        if not callable(kernel.factor):
            return W, B * np.sqrt(kernel.factor)
    elif isinstance(kernel, CurlFree | DivergenceFree):
        W = rng.normal(size=shape) / kernel.sigma
        if isinstance(kernel, CurlFree):
            return W, W[:, None]
        return W, np.linalg.svd(W[:, None])[2][:, 1:] * np.linalg.norm(W, axis=1)[:, None, None]
    elif isinstance(kernel, Constant) and getattr(kernel, "base", None) != "linear":
        width = kernel.sigma if isinstance(kernel, Decomposable) else np.inf
        return rng.normal(size=shape) / width, np.tile(matrix_root(kernel.A), (shape[0], 1, 1))
    raise ValueError(f"Only a kernel of x - z has Fourier features, and {kernel!r} is not one.")


class RandomFeatureRidge(VectorRegressor):
    r""":class:`OVKRidge` on random features: linear time in the rows, and constant memory.

    Derived in :doc:`/chapters/many-kernels`. With Φ from :func:`random_features`, it predicts
    :math:`\Phi(x) w`, where w solves

    .. math:: \min_w \; \frac1n \sum_{i=1}^n \|\Phi(x_i) w - y_i\|^2 + \alpha \|w\|^2.

    Parameters
    ----------
    kernel, alpha
        As for :class:`OVKRidge`, but with no linear kernel.
    n_waves : int
        The frequencies drawn for each summand. A narrow kernel, or many dimensions, needs more.
    random_state : int, RandomState or None
        Seeds them.

    Attributes
    ----------
    features_ : FourierFeatures
        For a decomposable kernel, those of its scalar part.
    coef_ : ndarray of shape (F, p)
        The vector by which each of the F features' waves is multiplied.
    kernel_, alpha_
        The values used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 2))
    >>> K = CurlFree(sigma=2.0)
    >>> model = RandomFeatureRidge(K, 1e-8, n_waves=50, random_state=0)
    >>> model.fit(X, 2 * X).predict([[1.0, 0.5]]).round(2)
    array([[2., 1.]])
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        alpha: float | str = "auto",
        *,
        n_waves: int = 300,
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.n_waves = n_waves
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from rows and their outputs, of shape (n, p) or (n,)."""
        rows, Y = self._sample(X, y)
        kernel = settle(self.kernel, rows, Y.shape[1])
        alpha, factors = settle_alpha(self.alpha, kernel, rows), kernel.factors()
        inner, A = factors or (kernel, np.ones((1, 1)))
        features = random_features(inner, rows, self.n_waves, self.random_state)
        waves, B, width = features.waves, features.directions, 2 * len(features.frequencies)
        require_memory(4 * len(B) ** 2 + 2 * width**2, f"{len(B):,} features", "Lower n_waves")
        # Two features' inner product is that of their waves times that of their directions, so one
        # pass over the rows needs only the waves.
        products, moments = np.zeros((width, width)), np.zeros((width, Y.shape[1]))
        for block in row_blocks(len(rows), width, 2**21):
            scalars = features.scalars(rows[block])
            products += scalars.T @ scalars
            moments += scalars.T @ Y[block]
        normal = MatrixOperator(Dense(products[np.ix_(waves, waves)] * (B @ B.T)), A)
        right = moments[waves] if factors else np.sum(moments[waves] * B, axis=1, keepdims=True)
        right = right * B if factors else right
        solution = normal.solve(right, len(rows) * alpha, 0, 1)[0] @ A if len(B) else right
        self.kernel_, self.alpha_, self.features_, self.coef_ = (
            kernel,
            alpha,
            features,
            solution * B,
        )
        return self

    def _parts(self, X: np.ndarray) -> np.ndarray:
        features, width = self.features_, 2 * len(self.features_.frequencies)
        table = np.zeros((len(self.kernel_.summands()), width, self.coef_.shape[1]))
        np.add.at(table, (features.summand, features.waves), self.coef_)
        blocks = row_blocks(len(X), width, 2**21)
        return np.hstack([features.scalars(X[block]) @ table for block in blocks])
