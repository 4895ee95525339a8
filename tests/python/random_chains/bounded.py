"""Arithmetic in float64 that bounds how far a narrower type's result may be from its own."""

import re
from typing import NamedTuple

import numpy as np


class Bounded(NamedTuple):
    value: np.ndarray
    error: np.ndarray  # 0 where the value is exact, infinite where anything is right


def exact(array):
    return Bounded(array.astype(np.float64), np.zeros(array.shape))


def size(value):
    """What is not finite makes an exact result, so it adds nothing to an error."""
    magnitude = np.abs(value)
    return np.where(magnitude < np.inf, magnitude, 0)


class Arithmetic:
    def __init__(self, dtype):
        self.limits = np.finfo(dtype)
        # In float64 the error is NumPy's, which adds up a column from top to bottom.
        self.sum_eps = 2e-11 if dtype == np.float64 else 32 * float(np.finfo(np.float32).eps)

    def of(self, op):
        """The method for an ONNX op."""
        return getattr(self, re.sub("(?<=.)(?=[A-Z])", "_", op).lower())

    def rounded(self, value, error, ulps=1):
        """Only an operation that is correctly rounded keeps small integers exact."""
        magnitude, limits = size(value), self.limits
        slack = ulps * float(limits.eps) * magnitude + float(limits.tiny)
        if ulps == 1 and not error.any():
            slack = slack * ((magnitude > 2048) | (magnitude != np.floor(magnitude)))
        error = error + slack
        return Bounded(value, np.where(magnitude + error < float(limits.max), error, np.inf))

    def neg(self, x):
        return Bounded(-x.value, x.error)

    def abs(self, x):
        return Bounded(np.abs(x.value), x.error)

    def tanh(self, x):
        return self.rounded(np.tanh(x.value), x.error, 4)

    def exp(self, x):
        value = np.exp(x.value)
        return self.rounded(value, size(value) * np.expm1(x.error), 4)

    def add(self, a, b):
        return self.rounded(a.value + b.value, a.error + b.error)

    def sub(self, a, b):
        return self.rounded(a.value - b.value, a.error + b.error)

    def max(self, a, b):
        return Bounded(np.maximum(a.value, b.value), np.maximum(a.error, b.error))

    def mul(self, a, b):
        error = size(a.value) * b.error + (size(b.value) + b.error) * a.error
        return self.rounded(a.value * b.value, error + self.doubt(a, b) + self.doubt(b, a))

    def div(self, a, b):
        value = a.value / b.value
        margin = np.abs(b.value) - b.error
        error = np.where(margin <= 0, np.inf, (a.error + size(value) * b.error) / margin)
        return self.rounded(value, np.where(np.isnan(margin), 0, error), 2)

    @staticmethod
    def doubt(a, b):
        """An infinity times what may or may not be 0 can be anything."""
        return np.where(np.isinf(a.value) & (np.abs(b.value) < b.error), np.inf, 0)

    def reduce_max(self, x, axes):
        value = x.value.max(axes, keepdims=True, initial=-np.inf)
        return Bounded(value, x.error.max(axes, keepdims=True, initial=0))

    def reduce_min(self, x, axes):
        return self.neg(self.reduce_max(self.neg(x), axes))

    def reduce_sum(self, x, axes, count=1):
        error = (x.error + self.sum_eps * size(x.value)).sum(axes, keepdims=True)
        return self.rounded(x.value.sum(axes, keepdims=True) / count, error / max(count, 1), 2)

    def reduce_mean(self, x, axes):
        return self.reduce_sum(x, axes, np.prod([x.value.shape[axis] for axis in axes]))

    def softmax(self, x, axes):
        e = self.exp(self.sub(x, self.reduce_max(x, axes)))
        return self.div(e, self.reduce_sum(e, axes))

    def log_softmax(self, x, axes):
        d = self.sub(x, self.reduce_max(x, axes))
        return self.sub(d, self.log_of_sum(d, axes))

    def log_of_sum(self, exponents, axes):
        total = self.reduce_sum(self.exp(exponents), axes)
        error = -np.log1p(-np.where(np.isnan(total.value), 0, total.error / total.value))
        return self.rounded(np.log(total.value), error, 4)

    def reduce_log_sum_exp(self, x, axes):
        top = self.reduce_max(x, axes)
        y = self.add(top, self.log_of_sum(self.sub(x, top), axes))
        return Bounded(np.where(np.isinf(top.value), top.value, y.value), y.error)

    def mat_mul(self, a, b):
        """`b` is exact and finite. Short sums of small integers are exact."""
        is_exact = not a.error.any() and a.value.shape[-1] < 64 and size(a.value).max(initial=0) < 8
        error = (a.error + (0 if is_exact else self.sum_eps) * size(a.value)) @ size(b.value)
        return self.rounded(np.einsum("...ij,jk->...ik", a.value, b.value), error)
