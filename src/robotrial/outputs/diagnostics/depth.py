"""The depth that a policy was sent, against the dataset's own at the same start."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robotrial.outputs.diagnostics.plots import as_png, styled

_BINS = 60
_LEAST_SHOWN_DIFFERENCE_M = 0.005
"""The scale of the differences is no finer than this, so that the millimetres' rounding does not look like a fault."""


class DepthPair(NamedTuple):
    """Two depth maps of one size, in metres. NaN stands for a pixel without a depth."""

    sent: np.ndarray
    recorded: np.ndarray

    @classmethod
    def of(cls, sent: np.ndarray, recorded: np.ndarray) -> "DepthPair":
        """The pair of two maps that mark a missing depth with zero, NaN or infinity."""
        return cls(_with_nan(sent), _with_nan(recorded))

    def describe_difference(self) -> str:
        """How far the maps are apart on average, and over how much of the picture."""
        gaps = np.abs(self.sent - self.recorded)
        is_shared = np.isfinite(gaps)
        if not is_shared.any():
            return "an unknown amount, as no pixel has a depth in both"
        return f"{1000 * gaps[is_shared].mean():.1f} mm on average, over {is_shared.mean():.0%} of the pixels"


def _with_nan(depth: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(depth) & (depth > 0), depth.astype(float), np.nan)


@styled
def plot_depth(title: str, pair: DepthPair) -> bytes:
    """Plot both maps on one scale, their difference, and their histograms."""
    figure = Figure((16, 4), layout="constrained")
    figure.suptitle(title, fontsize=11)
    sent_axes, recorded_axes, difference_axes, histogram_axes = figure.subplots(1, 4)

    known = {name: depth[np.isfinite(depth)] for name, depth in pair._asdict().items()}
    edges = np.histogram_bin_edges(np.concatenate(list(known.values())), _BINS)
    _show(sent_axes, pair.sent, "Sent, in metres", "viridis", (edges[0], edges[-1]))
    _show(recorded_axes, pair.recorded, "The dataset's, in metres", "viridis", (edges[0], edges[-1]))

    difference = pair.sent - pair.recorded
    limit = np.nanmax(np.abs(difference), initial=_LEAST_SHOWN_DIFFERENCE_M)
    caption = f"Sent less the dataset's:\n{pair.describe_difference()}"
    _show(difference_axes, difference, caption, "coolwarm", (-limit, limit))

    for name, depths in known.items():
        histogram_axes.hist(depths, edges, histtype="step", label=name)
    histogram_axes.set_xlabel("Metres")
    histogram_axes.set_ylabel("Pixels")
    histogram_axes.legend(frameon=False)
    return as_png(figure)


def _show(axes: Axes, values: np.ndarray, caption: str, colours: str, scale: tuple[float, float]) -> None:
    image = axes.imshow(values, cmap=colours, vmin=scale[0], vmax=scale[1], interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, shrink=0.7)
    axes.set_axis_off()
    axes.set_title(caption)
