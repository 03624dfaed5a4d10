"""The toy world, with episodes that hold arrays in containers."""

from dataclasses import dataclass

import numpy as np

from support.toy import Toy, ToyEpisode, ToySource


@dataclass(frozen=True, kw_only=True)
class NestedEpisode(ToyEpisode):
    """An episode with a field that holds dicts, lists and arrays."""

    scene: dict


class NestedSource(ToySource):
    """The toy's episodes, with arrays in their scene and in their provenance."""

    def load(self, index):
        plain = super().load(index)
        scene = {"target": np.array(plain.target), "walls": [{"corners": np.eye(2, dtype=np.float32)}], 7: np.int8(1)}
        provenance = {"drawn_from": {"bounds": np.array([0.3, 1])}}
        fields = vars(plain) | {"provenance": provenance, "scene": scene}
        return NestedEpisode(**fields)


class Nested(Toy):
    """The toy task on these episodes."""

    def source(self):
        return NestedSource(self.config.seed)
