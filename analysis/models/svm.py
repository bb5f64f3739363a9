"""scikit-learn's default SVM, on a kernel that is worked out as one product of matrices."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

MAX_KERNEL_ROWS = 6000
"""Their kernel takes 290 MB. For more, libsvm works it out pair by pair, as it needs them."""
_ROWS_AT_ONCE = 64


class KernelSVC(ClassifierMixin, BaseEstimator):
    """Classifies as ``SVC()`` does. Equal trials, as those of one image, become one row."""

    def fit(self, train: np.ndarray, truth: np.ndarray) -> Self:
        self.gamma_ = 1 / (train.shape[1] * train.var() or 1)
        rows, counts = np.unique(np.column_stack([train, truth]), return_counts=True, axis=0)
        self.train_, self.has_kernel_ = rows[:, :-1], len(rows) <= MAX_KERNEL_ROWS
        self.svc_ = SVC(kernel="precomputed" if self.has_kernel_ else "rbf", gamma=self.gamma_)
        self.svc_.fit(self._inputs(self.train_), rows[:, -1].astype(truth.dtype), counts)
        return self

    def predict(self, test: np.ndarray) -> np.ndarray:
        return self.svc_.predict(self._inputs(test))

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        if not self.has_kernel_:
            return rows
        # -γ|a - b|² is the product of (a, |a|², 1) and γ(2b, -1, -|b|²). libsvm too keeps float32.
        a, b = rows, self.train_
        left = np.column_stack([a, (a**2).sum(axis=1), np.ones(len(a))])
        right = self.gamma_ * np.vstack([2 * b.T, -np.ones(len(b)), -(b**2).sum(axis=1)])
        left, right, kernel = left.astype("f4"), right.astype("f4"), np.empty((len(a), len(b)))
        for start in range(0, len(a), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            kernel[part] = np.exp(left[part] @ right)
        return kernel
