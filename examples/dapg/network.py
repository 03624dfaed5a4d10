"""DAPG's Gaussian policy in NumPy, and its `.npz` file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

VECTORS = ("in_shift", "in_scale", "out_shift", "out_scale", "log_std")
"""The fields of `Network` that are one array each, and are stored under their own names."""


@dataclass(frozen=True)
class Network:
    """Linear layers with tanh between them, whose input and output are normalised.

    Attributes:
        weights: Each layer's matrix, of shape (outputs, inputs).
        biases: Each layer's bias, of shape (outputs,).
        in_shift: What is subtracted from an observation.
        in_scale: What the observation is then divided by.
        out_shift: What is added to the scaled output.
        out_scale: What the last layer's output is multiplied by.
        log_std: The logarithm of the noise's standard deviation in each column of an action.
    """

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    in_shift: np.ndarray
    in_scale: np.ndarray
    out_shift: np.ndarray
    out_scale: np.ndarray
    log_std: np.ndarray

    def __post_init__(self) -> None:
        if not self._shapes_fit():
            raise ValueError("the shapes of its layers do not fit together")

    def _shapes_fit(self) -> bool:
        """Return whether each layer takes the width that the one before gives, from observation to action."""
        width = self.in_shift.size
        checks = [len(self.weights) > 0, self.in_shift.shape == self.in_scale.shape == (width,)]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            checks.append(bias.ndim == 1 and weight.shape == (bias.size, width))
            width = bias.size
        checks.append(self.out_shift.shape == self.out_scale.shape == self.log_std.shape == (width,))
        return all(checks)

    @property
    def sizes(self) -> list[int]:
        """The widths of the observation, each hidden layer and the action."""
        return [self.in_shift.size, *map(len, self.biases)]

    def mean_action(self, observation: np.ndarray) -> np.ndarray:
        """Return the action without noise, for one observation."""
        values = (observation.astype(np.float32) - self.in_shift) / (self.in_scale + 1e-8)
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = np.tanh(weight @ values + bias)
        values = self.weights[-1] @ values + self.biases[-1]
        return values * self.out_scale + self.out_shift

    def sampled_action(self, observation: np.ndarray, seed: int) -> np.ndarray:
        """Return the mean action plus Gaussian noise, which depends on the seed alone."""
        noise = np.random.default_rng(seed).standard_normal(self.log_std.size)
        return self.mean_action(observation) + np.exp(self.log_std) * noise

    def save(self, path: Path) -> None:
        """Write all arrays to an `.npz` file."""
        arrays = {name: getattr(self, name) for name in VECTORS}
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays[f"weight_{layer}"] = weight
            arrays[f"bias_{layer}"] = bias
        with path.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Network":
        """Read a file that `save` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            weight_names = [name for name in arrays if name.startswith("weight_")]
            layers = range(len(weight_names))
            return cls(
                weights=[arrays[f"weight_{layer}"] for layer in layers],
                biases=[arrays[f"bias_{layer}"] for layer in layers],
                **{name: arrays[name] for name in VECTORS},
            )
