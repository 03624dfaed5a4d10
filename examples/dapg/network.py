"""DAPG's Gaussian policy in NumPy, and its `.npz` file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

VECTORS = ("in_shift", "in_scale", "out_shift", "out_scale", "log_std")


@dataclass(frozen=True)
class Network:
    """Linear layers with tanh between them, whose input and output are normalised."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    in_shift: np.ndarray
    in_scale: np.ndarray
    out_shift: np.ndarray
    out_scale: np.ndarray
    log_std: np.ndarray

    def __post_init__(self) -> None:
        width = self.in_shift.size
        fits = bool(self.weights) and self.in_shift.shape == self.in_scale.shape == (width,)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            fits &= weight.shape == (bias.size, width) and bias.ndim == 1
            width = bias.size
        if not (fits and self.out_shift.shape == self.out_scale.shape == self.log_std.shape == (width,)):
            raise ValueError("the shapes of its layers do not fit together")

    @property
    def sizes(self) -> list[int]:
        """The widths of the observation, each hidden layer and the action."""
        return [self.in_shift.size, *map(len, self.biases)]

    def mean_action(self, observation: np.ndarray) -> np.ndarray:
        values = (observation.astype(np.float32) - self.in_shift) / (self.in_scale + 1e-8)
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = np.tanh(weight @ values + bias)
        values = self.weights[-1] @ values + self.biases[-1]
        return values * self.out_scale + self.out_shift

    def sampled_action(self, observation: np.ndarray, seed: int) -> np.ndarray:
        noise = np.random.default_rng(seed).standard_normal(self.log_std.size)
        return self.mean_action(observation) + np.exp(self.log_std) * noise

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in VECTORS}
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays[f"weight_{layer}"] = weight
            arrays[f"bias_{layer}"] = bias
        with path.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Network":
        with np.load(path, allow_pickle=False) as arrays:
            layers = range(sum(name.startswith("weight_") for name in arrays))
            return cls(
                weights=[arrays[f"weight_{layer}"] for layer in layers],
                biases=[arrays[f"bias_{layer}"] for layer in layers],
                **{name: arrays[name] for name in VECTORS},
            )
