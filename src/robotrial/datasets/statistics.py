"""The content of a dataset's `meta/stats.json`, gathered file by file."""

import math
from typing import Any

import numpy as np

from robotrial.core.columns import Column, Repeated

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLE = 10_000
"""The quantiles come from at least this many evenly spaced rows. The other figures come from all."""


class Statistics:
    """Of one column. NaN is left out, and a component that has nothing else gets zeros."""

    def __init__(self) -> None:
        self._rows, self._stride = 0, 1
        self._low: Any = np.inf
        self._high: Any = -np.inf
        self._sums: Any = 0.0
        self._samples: list[np.ndarray] = []

    def add(self, column: Column) -> None:
        values, counts = column if isinstance(column, Repeated) else (column, np.ones(len(column), dtype=int))
        values = np.asarray(values)
        table = values.reshape(len(counts), math.prod(values.shape[1:]))
        components = np.array(table.T, dtype=float, order="C")
        self._low = np.fmin(self._low, np.fmin.reduce(components, axis=1, initial=np.inf))
        self._high = np.fmax(self._high, np.fmax.reduce(components, axis=1, initial=-np.inf))
        weights, absent, rows = counts.astype(float), np.isnan(components), int(counts.sum())
        known = np.full(len(components), rows)
        if absent.any():
            components[absent], known = 0, known - np.einsum("ij,j", absent, counts)
        first = np.einsum("ij,j", components, weights)
        self._sums += np.array([known, first, np.einsum("ij,j", np.square(components, out=components), weights)])

        while (self._rows + rows) // self._stride >= 2 * _SAMPLE:
            self._samples, self._stride = [sample[::2] for sample in self._samples], 2 * self._stride
        picked = np.arange(-self._rows % self._stride, rows, self._stride)
        self._samples = [np.concatenate([*self._samples, table[np.searchsorted(counts.cumsum(), picked, "right")]])]
        self._rows += rows

    def to_json(self) -> dict[str, list[float]]:
        known, first, second = self._sums
        mean = first / np.maximum(known, 1)
        figures = {"min": self._low, "max": self._high, "mean": mean}
        figures["std"] = np.sqrt(np.maximum(second / np.maximum(known, 1) - mean**2, 0)) * (self._high > self._low)
        sample = self._samples[0] if self._rows else np.zeros((1, len(mean)))
        ordered = np.sort(sample.T.astype(float), axis=1)  # NaN comes last.
        last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
        for name, share in _QUANTILES.items():
            figures[name] = ordered[np.arange(len(ordered)), np.rint(share * last).astype(int)]
        listed = {name: np.where(np.isfinite(values), values, 0).tolist() for name, values in figures.items()}
        return listed | {"count": [self._rows]}
