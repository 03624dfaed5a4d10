"""Figures of a trial, as PNG files in memory. They need the `plots` extra."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from robotrial.core.capabilities import Joints
from robotrial.goals.progress import GATE_FLAGS
from robotrial.outputs.diagnostics.pictures import camera_of, colour_range, pictures_in

MAX_IMAGES, MAX_PICTURES, MAX_COLUMNS = 12, 4, 40
"""The image inputs in a figure, the pictures of each, and the columns of a chunk."""

_LARGEST = 1e30
"""Larger actions are drawn at this height, as the length of an axis must not overflow."""

_style = rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 9})


@_style
def plot_inputs(
    title: str, sent: Mapping[str, np.ndarray], chunks: Mapping[str, np.ndarray], expert: Mapping[str, np.ndarray]
) -> bytes:
    """One trial's part of a call. Each chunk is (steps, columns), and `expert` has a frame for each camera."""
    images = {key: found for key, array in sent.items() if (found := pictures_in(array))}
    images = dict(list(images.items())[:MAX_IMAGES])
    text = "\n".join(_summary(key, array) for key, array in sent.items() if key not in images)
    columns = min(MAX_PICTURES, max(map(len, images.values()))) + bool(expert) if images else 0
    text_height = 0.14 * text.count("\n") + 0.5
    size = (3.6 * columns + 6.5, max(2.9 * len(images), text_height + 3.2) + 0.4)
    figure = Figure(size, layout="constrained")
    figure.suptitle(title, fontsize=11)
    right: Figure | SubFigure = figure
    if images:
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[3.6 * columns, 6.5])[0]
        for row, key in zip(left.subplots(len(images), columns, squeeze=False), images, strict=True):
            _show_input(row, key, sent[key], images[key], expert)
    listing, reply = right.subplots(2, height_ratios=[text_height, 3.2])
    listing.set_axis_off()
    listing.set_title("Other inputs", loc="left")
    listing.text(0, 0.98, text, family="monospace", size=7.5, va="top")
    _show_chunks(reply, chunks)
    return _png(figure)


def _show_input(
    row: np.ndarray, key: str, array: np.ndarray, pictures: list[np.ndarray], expert: Mapping[str, np.ndarray]
) -> None:
    for axes in row:
        axes.set_axis_off()
    numbered = list(enumerate(pictures, 1))[-MAX_PICTURES:]
    for axes, (number, picture) in zip(row, numbered, strict=False):
        place = f", {number} of {len(pictures)}" if len(pictures) > 1 else ""
        caption = f"{key[-48:]}{place}\n{array.dtype} {array.shape}\n{_range(picture)}"
        if picture.ndim == 2:
            shown = axes.imshow(picture.astype(float), interpolation="nearest")
            axes.figure.colorbar(shown, cax=axes.inset_axes((1.03, 0.1, 0.04, 0.8)))
        else:
            black, white = colour_range(picture)
            axes.imshow(np.nan_to_num((picture.astype(float) - black) / (white - black)).clip(0, 1))
            caption += f", shown from {black:.3g} to {white:.3g}"
        axes.set_title(caption)
    if camera := camera_of(key, expert):
        row[len(numbered)].imshow(expert[camera])
        row[len(numbered)].set_title(f"The dataset's first frame\n{camera}")


def _range(array: np.ndarray) -> str:
    finite = array[np.isfinite(array)]
    parts = [f"{float(finite.min()):.3g} to {float(finite.max()):.3g}"] if finite.size else []
    return ", ".join(parts + ([f"{array.size - finite.size} not finite"] if finite.size < array.size else []))


def _summary(key: str, array: np.ndarray) -> str:
    if array.dtype.kind in "SU":
        values = " ".join(map(repr, array.ravel().tolist()))
    elif array.size > 40:
        values = _range(array)
    else:
        values = " ".join(
            f"{value:.4g}" if isinstance(value, float) else str(value) for value in array.ravel().tolist()
        )
    kind = "" if array.dtype.kind in "SU" else f" {array.dtype} {array.shape}"
    return textwrap.fill(f"{key}{kind}: {values}", 88, subsequent_indent="    ", max_lines=6)


def _show_chunks(axes: Axes, chunks: Mapping[str, np.ndarray]) -> None:
    lines = [(f"{key}[{index}]", values) for key, chunk in chunks.items() for index, values in enumerate(chunk.T)]
    for number, (label, values) in enumerate(lines[:MAX_COLUMNS]):
        colour, dashes = colormaps["tab10"](number % 10), ("-", "--", ":", "-.")[number // 10]
        axes.plot(
            values.astype(float).clip(-_LARGEST, _LARGEST), marker=".", color=colour, linestyle=dashes, label=label
        )
    axes.set_title("Returned actions" if lines else "No actions were returned", loc="left")
    axes.set_xlabel("Step of the chunk")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False, ncols=1 + (len(lines) > 20))


@_style
def plot_joints(title: str, joints: Joints, control_hz: float) -> bytes:
    rows = -(-len(joints.names) // 4)
    figure = Figure((13, 2.6 * rows + 0.6), layout="constrained")
    figure.suptitle(title, fontsize=11)
    figure.supxlabel("Seconds", fontsize=9)
    edges = np.arange(len(joints.reached) + 1) / control_hz
    for index, name in enumerate(joints.names):
        axes = figure.add_subplot(rows, 4, index + 1)
        commanded, reached = joints.commanded[:, index], joints.reached[:, index]
        axes.stairs(commanded, edges, baseline=None, color="tab:orange", linewidth=2, label="commanded")
        axes.plot(edges[1:], reached, color="tab:blue", linewidth=1, label="reached")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_title(f"{name}: largest gap {np.abs(commanded - reached).max(initial=0):.3f}")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="upper right", ncols=2, frameon=False)
    return _png(figure)


@_style
def plot_goal_progress(record: Mapping[str, Any]) -> bytes:
    """When each part of the goal held, and each further condition of success."""
    traces = [(part["predicate"], part["trace"], "tab:green") for part in record["goal_progress"]]
    for name in GATE_FLAGS:
        if f"{name}_trace" in record:
            traces.append((name.removeprefix("goal_").replace("_", " "), record[f"{name}_trace"], "tab:blue"))
    steps, dt, height = record["episode_len"], record["step_dt_s"], 0.3 * len(traces) + 0.6
    figure = Figure((7, height))
    axes = figure.add_axes((0.42, 0.5 / height, 0.55, 1 - 0.6 / height))
    for row, (_, trace, colour) in enumerate(traces):
        ends = [step for step, _ in trace[1:]] + [steps + 1]
        held = [((step - 1) * dt, (end - step) * dt) for (step, value), end in zip(trace, ends, strict=True) if value]
        axes.broken_barh([(0, steps * dt)], (row - 0.35, 0.7), color="0.92")
        axes.broken_barh(held, (row - 0.35, 0.7), color=colour)
    axes.set_yticks(range(len(traces)), [text if len(text) <= 46 else f"{text[:45]}…" for text, _, _ in traces], size=8)
    axes.set(xlim=(0, max(steps, 1) * dt), ylim=(len(traces) - 0.5, -0.5), xlabel="Seconds (coloured while it holds)")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
