"""The state that a policy was sent, against the 1st and the 99th percentile of its training data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from robotrial.outputs.diagnostics.pictures import is_numeric
from robotrial.outputs.diagnostics.plots import as_png, styled

MAX_VALUES = 64
"""An input with more numbers than this is no state."""


class _Part(NamedTuple):
    """Some consecutive numbers of a state."""

    label: str
    size: int
    statistics_key: str | None = None
    """Their key in `stats.json`. Unset: the model gets them as they are."""


_ARM = _Part("arm", 7, "observation.state.joint_position")
_ARM_VELOCITY = _Part("arm velocity", 7, "observation.state.joint_velocity")
_HAND = _Part("hand", 3, "observation.state.ee_position")
_GRIPPER = _Part("gripper", 1)
_MODE = _Part("mode", 1)
_LAYOUTS = {
    ("agent_pos", 8): (_ARM, _GRIPPER),
    ("agent_pos", 9): (_ARM, _GRIPPER, _MODE),
    ("agent_pos", 19): (_ARM, _ARM_VELOCITY, _HAND, _GRIPPER, _MODE),
    ("agent/joint_pos", 8): (_ARM, _GRIPPER),
    ("agent/joint_vel", 8): (_ARM_VELOCITY, _Part("gripper velocity", 1)),
    ("agent/ee_pos", 3): (_HAND,),
}
"""The parts of ManiFlow's states and of the blocks world's own, by the input's key and size."""


class StateValue(NamedTuple):
    """One number of a state."""

    label: str
    value: float
    band: tuple[float, float] | None
    """The q01 and the q99 of the training data, if they are known."""

    @property
    def is_outside(self) -> bool:
        """Whether it lies outside its band."""
        return self.band is not None and not self.band[0] <= self.value <= self.band[1]


def state_values(inputs: Mapping[str, np.ndarray], statistics: Mapping[str, Any]) -> list[StateValue]:
    """The numbers of the state in one trial's inputs. The list is empty if none of them has a band.

    Args:
        inputs: What the policy was sent, by key. Of a history, the last step counts.
        statistics: As in `stats.json`. An input whose key is among them needs no known layout.
    """
    values = []
    for key, array in inputs.items():
        if not (is_numeric(array) and array.ndim in (1, 2) and array.size and array.shape[-1] <= MAX_VALUES):
            continue
        state = np.atleast_2d(array)[-1].astype(float)
        parts = _LAYOUTS.get((key, len(state)), ())
        if not parts and key in statistics:
            parts = (_Part(key, len(state), statistics_key=key),)

        start = 0
        for part in parts:
            values += _values_of(part, state[start : start + part.size], statistics)
            start += part.size

    if all(value.band is None for value in values):
        return []
    return values


def _values_of(part: _Part, numbers: np.ndarray, statistics: Mapping[str, Any]) -> list[StateValue]:
    percentiles = statistics.get(part.statistics_key or "", {})
    lows = np.ravel(percentiles.get("q01", ())).astype(np.float32)  # States are sent as float32.
    highs = np.ravel(percentiles.get("q99", ())).astype(np.float32)
    has_band = min(len(lows), len(highs)) >= part.size

    values = []
    for index, number in enumerate(numbers.tolist()):
        label = part.label if part.size == 1 else f"{part.label}[{index}]"
        band = (float(lows[index]), float(highs[index])) if has_band else None
        values.append(StateValue(label, number, band))
    return values


@styled
def plot_state(title: str, values: list[StateValue]) -> bytes:
    """Plot each number of a state on its band, in red if it lies outside."""
    figure = Figure((9, 0.3 * len(values) + 1.2), layout="constrained")
    axes = figure.add_subplot()
    for row, entry in enumerate(values):
        colour = "0.5"
        if entry.band is not None:
            axes.hlines(row, *entry.band, color="lightsteelblue", linewidth=9)
            colour = "tab:red" if entry.is_outside else "tab:green"
        axes.plot(entry.value, row, "o", color=colour)

    labels = [f"{entry.label} = {entry.value:.4g}" for entry in values]
    axes.set_yticks(range(len(values)), labels)
    axes.set_ylim(len(values) - 0.5, -0.5)
    axes.set_xlabel("The value as it was sent. Bars span q01 to q99, and gray values have no band")
    axes.set_title(f"{title}: {sum(entry.is_outside for entry in values)} outside")
    return as_png(figure)
