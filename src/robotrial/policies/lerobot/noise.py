"""Giving each row of a batch the noise that it would get alone, after `torch.manual_seed` with its own seed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode


@contextmanager
def seeded(seed: int, device: Any) -> Iterator[None]:
    """Seed the global generators for a while. They then go on as if nothing had been drawn."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    accelerators = [] if device.type == "cpu" else [device]
    try:
        with torch.random.fork_rng(accelerators, device_type=device.type):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def seeded_by_row(seeds: Sequence[int], device: Any) -> Iterator[None]:
    """Let each row of a model's batch draw from a generator of its own.

    Raises:
        RuntimeError: If the model has drawn from the global generator all the same, which would tie its rows together.
    """
    if len(seeds) == 1:
        with seeded(seeds[0], device):
            yield
        return

    generators = torch.get_device_module(device) if device.type != "cpu" else torch
    state_before = generators.get_rng_state()
    with _RowNoise(seeds, device):
        yield
    if not torch.equal(state_before, generators.get_rng_state()):
        raise RuntimeError("The model draws noise that cannot be seeded row by row. Use --pad-batches 1.")


class _RowNoise(TorchFunctionMode):
    """Cuts the draws of lerobot's batched models along their first axis, on which the rows lie in order."""

    def __init__(self, seeds: Sequence[int], device: Any) -> None:
        super().__init__()
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is torch.multinomial:
            return self._choose(*args, **kwargs)
        if function is torch.normal and "size" in kwargs:
            return self._draw(function, **kwargs)
        if function is torch.randn and len(args) <= 1:
            return self._draw(function, *args, **kwargs)
        return function(*args, **kwargs)

    def _draw(self, function: Any, size: Sequence[int], **kwargs: Any) -> Any:
        own_size = (size[0] // len(self._generators), *size[1:])
        parts = []
        for generator in self._generators:
            parts.append(function(size=own_size, **kwargs | {"generator": generator}))
        return torch.cat(parts)

    def _choose(self, probabilities: Any, *args: Any, **kwargs: Any) -> Any:
        probabilities_by_row = probabilities.chunk(len(self._generators))
        parts = []
        for own, generator in zip(probabilities_by_row, self._generators, strict=True):
            parts.append(torch.multinomial(own, *args, **kwargs | {"generator": generator}))
        return torch.cat(parts)
