"""Classifying a target domain from source labels, and tuning that without target labels."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from metricbook.errors import MetricbookError
from metricbook.learners.options import Seed, check_classes, check_target, deal_folds
from metricbook.learners.transport_map import TransportMap

PLAN_TOLERANCE = 1e-3


class _TargetClassifier(ClassifierMixin, BaseEstimator):
    """Prediction on target rows."""

    adapter: Any
    classifier: Any

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Classify rows of the target domain."""
        rows = self._rows(X)
        return self.classifier_.predict(rows)

    @available_if(lambda self: hasattr(self._new_classifier(), "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Class probabilities for rows of the target domain."""
        rows = self._rows(X)
        return self.classifier_.predict_proba(rows)

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "classifier_")
        rows = validate_data(self, X, reset=False, dtype=float)
        return _target_rows(self.adapter_, rows) if self._adapted else rows

    def _validate(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None) -> Any:
        source, labels = validate_data(self, X, y, dtype=float)
        check_classes(labels)
        return source, labels, None if X_target is None else check_target(self, X_target)

    def _new_classifier(self) -> Any:
        return KNeighborsClassifier(1) if self.classifier is None else clone(self.classifier)

    def _new_adapter(self) -> Any:
        return TransportMap() if self.adapter is None else clone(self.adapter)

    def _adapt(self, adapter: Any, X: np.ndarray, y: np.ndarray, target: np.ndarray | None) -> Self:
        if target is not None:
            X = _fit_adapter(adapter, X, y, target).transform(X)
        self.adapter_, self.classifier_ = adapter, self._new_classifier().fit(X, y)
        self.classes_, self._adapted = self.classifier_.classes_, target is not None
        return self


class AdaptedClassifier(_TargetClassifier):
    """Map labelled source rows into the target domain, and train a classifier there.

    Tune it with :class:`CircularSearch`. An ordinary grid search would score it on source rows,
    and would slice ``X_target`` if that had as many rows as ``X``. See
    :doc:`/chapters/transport-applications`.

    Parameters
    ----------
    adapter : estimator or None
        Anything with ``fit(X, y, X_target=...)`` and ``transform``, or a transport class from
        POT's ``ot.da``. None means ``TransportMap()``. A plan that misplaces more than 0.1 % of
        the mass is an error. Target rows are left alone, unless it has a ``transform_target``.
    classifier : estimator or None
        None means the nearest neighbour.

    Attributes
    ----------
    adapter_ : estimator
        The fitted adapter.
    classifier_ : estimator
        The classifier, fitted on the mapped source.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> X, y = [[0.0], [1.0]], ["low", "high"]
    >>> model = AdaptedClassifier().fit(X, y, X_target=[[10.0], [11.0]])
    >>> model.predict([[9.9], [11.2]]).tolist()
    ['low', 'high']
    """

    __metadata_request__fit = {"X_target": True}  # noqa: RUF012

    def __init__(self, adapter: Any = None, classifier: Any = None) -> None:
        self.adapter = adapter
        self.classifier = classifier

    def fit(self, X: ArrayLike, y: ArrayLike, *, X_target: ArrayLike | None = None) -> Self:
        """Learn from labelled source rows and unlabelled target rows; without those, no mapping."""
        return self._adapt(self._new_adapter(), *self._validate(X, y, X_target))


class CircularSearch(_TargetClassifier):
    """An :class:`AdaptedClassifier` whose adapter is tuned by circular validation.

    Thesis Algorithm 5: adapt on half of the source and label the target with the result. Then
    train on those labels, and score on the other half of the source, mapped. The halves swap, and
    the two accuracies are averaged. No target label is ever used. A setting whose solve fails or
    does not converge is skipped; ties go to the first setting. See
    :doc:`/chapters/transport-applications`.

    Parameters
    ----------
    adapter : estimator
        As for :class:`AdaptedClassifier`.
    param_grid : dict or list of dict
        The adapter's settings to try, as in scikit-learn's ``GridSearchCV``.
    classifier : estimator or None
        Used in both directions; None means the nearest neighbour.
    n_jobs : int or None
        How many settings are tried at once.
    random_state : int, RandomState or None
        Seeds the halves, which are stratified.

    Attributes
    ----------
    best_params_ : dict
        The setting chosen.
    best_score_ : float
        Its circular accuracy.
    cv_results_ : dict
        ``params``, ``score`` (NaN if skipped) and ``error`` for each setting.
    n_failed_ : int
        How many settings were skipped.
    adapter_ : estimator
        The adapter at that setting, fitted on all rows.
    classifier_ : estimator
        The classifier, fitted on the mapped source.
    classes_ : ndarray
        The labels.
    halves_ : tuple of ndarray
        The source rows in each half.

    Examples
    --------
    The target is the source, shrunk. A stiff map can only shift the source, and loses.

    >>> X = np.linspace(-1, 1, 30)[:, None]
    >>> y = np.repeat(["low", "middle", "high"], 10)
    >>> grid = {"alpha_map": [1e3, 1e-2]}
    >>> search = CircularSearch(TransportMap(), grid, random_state=0)
    >>> search.fit(X, y, X_target=X / 10).best_params_
    {'alpha_map': 0.01}
    >>> search.predict([[-0.08], [0.0], [0.08]]).tolist()
    ['low', 'middle', 'high']
    """

    __metadata_request__fit = {"X_target": True}  # noqa: RUF012

    def __init__(
        self,
        adapter: Any,
        param_grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]],
        *,
        classifier: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.adapter = adapter
        self.param_grid = param_grid
        self.classifier = classifier
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, X_target: ArrayLike | None = None) -> Self:
        """Choose a setting and refit with it. Without ``X_target``, the source stands in."""
        source, labels, target = self._validate(X, y, X_target)
        target = source if target is None else target
        fold = deal_folds(labels, 2, self.random_state)
        halves = np.flatnonzero(fold == 0), np.flatnonzero(fold == 1)
        settings = list(ParameterGrid(self.param_grid))
        outcomes = Parallel(self.n_jobs)(
            delayed(self._try)(self._configured(params), source, labels, target, halves)
            for params in settings
        )
        scores, errors = (
            np.array([score for score, _ in outcomes]),
            [error for _, error in outcomes],
        )
        # A setting that solved on the halves can still fail on the whole; the next then serves.
        for best in np.argsort(-scores.round(12), kind="stable")[: np.isfinite(scores).sum()]:
            try:
                self._adapt(self._configured(settings[best]), source, labels, target)
                break
            except MetricbookError as error:
                scores[best], errors[best] = np.nan, str(error)
        else:
            raise MetricbookError(f"All {len(settings)} settings failed. The first: {errors[0]}")
        self.cv_results_ = {"params": settings, "score": scores, "error": errors}
        self.best_params_, self.best_score_ = settings[best], float(scores[best])
        self.n_failed_, self.halves_ = int(np.isnan(scores).sum()), halves
        return self

    def _configured(self, params: Mapping[str, Any]) -> Any:
        return self._new_adapter().set_params(**params)

    def _try(
        self, adapter: Any, X: np.ndarray, y: np.ndarray, target: np.ndarray, halves: Any
    ) -> tuple[float, str]:
        scores = []
        for seen, unseen in (halves, halves[::-1]):
            with warnings.catch_warnings(action="ignore"):
                try:
                    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
                        fitted = _fit_adapter(clone(adapter), X[seen], y[seen], target)
                except (MetricbookError, ConvergenceWarning, np.linalg.LinAlgError) as error:
                    return np.nan, str(error)
            shared = _target_rows(fitted, target)
            pseudo_labels = self._predict(fitted.transform(X[seen]), y[seen], shared)
            returned = self._predict(shared, pseudo_labels, fitted.transform(X[unseen]))
            scores.append(np.mean(returned == y[unseen]))
        return float(np.mean(scores)), ""

    def _predict(self, X: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
        labels, codes = np.unique(y, return_inverse=True)
        # All classes but one can vanish from the pseudo-labels, which most classifiers refuse.
        if len(labels) == 1:
            return labels.repeat(len(queries))
        return labels[self._new_classifier().fit(X, codes).predict(queries)]


def _target_rows(adapter: Any, rows: np.ndarray) -> np.ndarray:
    return adapter.transform_target(rows) if hasattr(adapter, "transform_target") else rows


def _fit_adapter(adapter: Any, X: np.ndarray, y: np.ndarray, target: np.ndarray) -> Any:
    """Fit through our interface or POT's, and refuse a plan that is not one."""
    if "Xt" not in inspect.signature(adapter.fit).parameters:
        return adapter.fit(X, y, X_target=target)
    # POT reads a label of -1 as "unlabelled", so it gets codes.
    adapter.fit(Xs=X, ys=np.unique(y, return_inverse=True)[1], Xt=target)
    if (plan := getattr(adapter, "coupling_", None)) is not None:
        error = sum(np.abs(plan.sum(axis=k) - 1 / plan.shape[1 - k]).sum() for k in (0, 1))
        if not error <= PLAN_TOLERANCE:
            raise MetricbookError(
                f"{type(adapter).__name__} returned a plan whose marginals are off by {error:.2g}. "
                "Raise its entropic weight or its number of iterations."
            )
    return adapter
