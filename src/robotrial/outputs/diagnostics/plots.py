"""Plots of one trial, as PNG files in memory. They need the `plots` extra."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from robotrial.core.capabilities import Joints
from robotrial.goals.progress import GATE_FLAGS
from robotrial.outputs.diagnostics.pictures import camera_of, colour_range, pictures_in

MAX_IMAGES = 12
"""The most image inputs in a figure."""
MAX_PICTURES = 4
"""The most pictures of one image input. The last ones are shown."""
MAX_COLUMNS = 40
"""The most columns of the action chunks that are drawn."""

_PICTURE_WIDTH_IN = 3.6
_PICTURE_HEIGHT_IN = 2.9
_SIDE_PANEL_WIDTH_IN = 6.5
_CHUNK_PLOT_HEIGHT_IN = 3.2
_TEXT_LINE_HEIGHT_IN = 0.14
_TITLE_HEIGHT_IN = 0.4

_KEY_CHARACTERS = 48
_LABEL_CHARACTERS = 46
_LINE_CHARACTERS = 88
_MAX_LISTED_VALUES = 40
_MAX_LEGEND_ROWS = 20
_JOINTS_PER_ROW = 4

_COLOURS = colormaps["tab10"]
_LINE_STYLES = ("-", "--", ":", "-.")
_LARGEST_ACTION = 1e30
"""Larger actions are drawn at this height, as the length of an axis must not overflow."""

styled = rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 9})
"""The decorator of every function that plots. Users' text is never read as a formula."""


@styled
def plot_inputs(
    title: str, sent: Mapping[str, np.ndarray], chunks: Mapping[str, np.ndarray], expert: Mapping[str, np.ndarray]
) -> bytes:
    """Plot one trial's part of a call to the policy: its images on the left, the other inputs and the reply beside.

    Args:
        title: The figure's title.
        sent: The inputs, by their keys in the request.
        chunks: The returned actions, each (steps, columns), by their keys in the reply.
        expert: The dataset's first frame of the episode, by camera. It is shown beside the matching input.
    """
    images = _image_inputs(sent)
    listing = "\n".join(_describe_input(key, array) for key, array in sent.items() if key not in images)

    n_columns = _count_picture_columns(images, expert)
    images_width = _PICTURE_WIDTH_IN * n_columns
    listing_height = _TEXT_LINE_HEIGHT_IN * listing.count("\n") + 0.5
    height = max(_PICTURE_HEIGHT_IN * len(images), listing_height + _CHUNK_PLOT_HEIGHT_IN) + _TITLE_HEIGHT_IN
    figure = Figure((images_width + _SIDE_PANEL_WIDTH_IN, height), layout="constrained")
    figure.suptitle(title, fontsize=11)

    side_panel: Figure | SubFigure = figure
    if images:
        panels = figure.subfigures(1, 2, squeeze=False, width_ratios=[images_width, _SIDE_PANEL_WIDTH_IN])
        image_panel, side_panel = panels[0]
        rows = image_panel.subplots(len(images), n_columns, squeeze=False)
        for row, key in zip(rows, images, strict=True):
            _show_image_input(row, key, sent[key], images[key], expert)

    listing_axes, chunk_axes = side_panel.subplots(2, height_ratios=[listing_height, _CHUNK_PLOT_HEIGHT_IN])
    listing_axes.set_axis_off()
    listing_axes.set_title("Other inputs", loc="left")
    listing_axes.text(0, 0.98, listing, family="monospace", size=7.5, va="top")
    _show_chunks(chunk_axes, chunks)
    return as_png(figure)


def _image_inputs(sent: Mapping[str, np.ndarray]) -> dict[str, list[np.ndarray]]:
    """The pictures in each of the first inputs that have any."""
    images = {}
    for key, array in sent.items():
        pictures = pictures_in(array)
        if pictures:
            images[key] = pictures
    return dict(islice(images.items(), MAX_IMAGES))


def _count_picture_columns(images: Mapping[str, list[np.ndarray]], expert: Mapping[str, np.ndarray]) -> int:
    if not images:
        return 0
    most_pictures = max(map(len, images.values()))
    n_columns = min(MAX_PICTURES, most_pictures)
    if expert:
        n_columns += 1
    return n_columns


def _show_image_input(
    row: np.ndarray, key: str, array: np.ndarray, pictures: list[np.ndarray], expert: Mapping[str, np.ndarray]
) -> None:
    """Fill a row of axes with an input's last pictures, and then the dataset's frame from the same camera."""
    for axes in row:
        axes.set_axis_off()

    shown = list(enumerate(pictures, 1))[-MAX_PICTURES:]
    for axes, (number, picture) in zip(row, shown, strict=False):
        name = key[-_KEY_CHARACTERS:]
        if len(pictures) > 1:
            name += f", {number} of {len(pictures)}"
        _show_picture(axes, picture, f"{name}\n{array.dtype} {array.shape}\n{_describe_range(picture)}")

    camera = camera_of(key, expert)
    if camera:
        expert_axes = row[len(shown)]
        expert_axes.imshow(expert[camera])
        expert_axes.set_title(f"The dataset's first frame\n{camera}")


def _show_picture(axes: Axes, picture: np.ndarray, caption: str) -> None:
    if picture.ndim == 2:
        image = axes.imshow(picture.astype(float), interpolation="nearest")
        axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0.1, 0.04, 0.8)))
    else:
        black, white = colour_range(picture)
        scaled = (picture.astype(float) - black) / (white - black)
        axes.imshow(np.nan_to_num(scaled).clip(0, 1))
        caption += f", shown from {black:.3g} to {white:.3g}"
    axes.set_title(caption)


def _describe_range(array: np.ndarray) -> str:
    """As in `0 to 0.98, 3 not finite`."""
    finite = array[np.isfinite(array)]
    parts = []
    if finite.size:
        parts.append(f"{float(finite.min()):.3g} to {float(finite.max()):.3g}")
    if finite.size < array.size:
        parts.append(f"{array.size - finite.size} not finite")
    return ", ".join(parts)


def _describe_input(key: str, array: np.ndarray) -> str:
    """A few lines about an input that is no image: its values, or their range if there are many."""
    is_text = array.dtype.kind in "SU"
    if is_text:
        texts = " ".join(map(repr, array.ravel().tolist()))
        description = f"{key}: {texts}"
    elif array.size > _MAX_LISTED_VALUES:
        description = f"{key} {array.dtype} {array.shape}: {_describe_range(array)}"
    else:
        numbers = " ".join(map(_format_number, array.ravel().tolist()))
        description = f"{key} {array.dtype} {array.shape}: {numbers}"
    return textwrap.fill(description, _LINE_CHARACTERS, subsequent_indent="    ", max_lines=6)


def _format_number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value)


def _show_chunks(axes: Axes, chunks: Mapping[str, np.ndarray]) -> None:
    """Draw each column of the action chunks as a line over the steps."""
    columns = []
    for key, chunk in chunks.items():
        for index, values in enumerate(chunk.T):
            columns.append((f"{key}[{index}]", values))

    for number, (label, values) in enumerate(columns[:MAX_COLUMNS]):
        style, colour = divmod(number, _COLOURS.N)
        clipped = values.astype(float).clip(-_LARGEST_ACTION, _LARGEST_ACTION)
        axes.plot(clipped, marker=".", color=_COLOURS(colour), linestyle=_LINE_STYLES[style], label=label)

    axes.set_xlabel("Step of the chunk")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not columns:
        axes.set_title("No actions were returned", loc="left")
        return
    axes.set_title("Returned actions", loc="left")
    legend_columns = 2 if len(columns) > _MAX_LEGEND_ROWS else 1
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False, ncols=legend_columns)


@styled
def plot_joints(title: str, joints: Joints, control_hz: float) -> bytes:
    """Plot the commanded and the reached position of each joint over a trial."""
    n_rows = math.ceil(len(joints.names) / _JOINTS_PER_ROW)
    figure = Figure((13, 2.6 * n_rows + 0.6), layout="constrained")
    figure.suptitle(title, fontsize=11)
    figure.supxlabel("Seconds", fontsize=9)

    step_edges_s = np.arange(len(joints.reached) + 1) / control_hz
    for index, name in enumerate(joints.names):
        commanded = joints.commanded[:, index]
        reached = joints.reached[:, index]
        largest_gap = np.abs(commanded - reached).max(initial=0)

        axes = figure.add_subplot(n_rows, _JOINTS_PER_ROW, index + 1)
        axes.stairs(commanded, step_edges_s, baseline=None, color="tab:orange", linewidth=2, label="commanded")
        axes.plot(step_edges_s[1:], reached, color="tab:blue", linewidth=1, label="reached")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_title(f"{name}: largest gap {largest_gap:.3f}")

    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=2, frameon=False)
    return as_png(figure)


@styled
def plot_goal_progress(record: Mapping[str, Any]) -> bytes:
    """Plot when each part of the goal held in a trial, and each further condition of success."""
    conditions = [(part["predicate"], part["trace"], "tab:green") for part in record["goal_progress"]]
    for name in GATE_FLAGS:
        if f"{name}_trace" in record:
            label = name.removeprefix("goal_").replace("_", " ")
            conditions.append((label, record[f"{name}_trace"], "tab:blue"))

    height_in = 0.3 * len(conditions) + 0.6
    figure = Figure((7, height_in))
    axes = figure.add_axes((0.42, 0.5 / height_in, 0.55, 1 - 0.6 / height_in))

    n_steps = record["episode_len"]
    step_s = record["step_dt_s"]
    for row, (_, trace, colour) in enumerate(conditions):
        band = (row - 0.35, 0.7)  # The bar's lower edge and its height.
        axes.broken_barh([(0, n_steps * step_s)], band, color="0.92")
        axes.broken_barh(_spans_held(trace, n_steps, step_s), band, color=colour)

    labels = [_shortened(label) for label, _, _ in conditions]
    axes.set_yticks(range(len(conditions)), labels, size=8)
    axes.set_xlim(0, max(n_steps, 1) * step_s)
    axes.set_ylim(len(conditions) - 0.5, -0.5)
    axes.set_xlabel("Seconds (coloured while it holds)")
    return as_png(figure)


def _spans_held(trace: Sequence[tuple[int, bool]], n_steps: int, step_s: float) -> list[tuple[float, float]]:
    """The start and the length, in seconds, of each span in which a trace of (step, value) changes is true."""
    end_steps = [step for step, _ in trace[1:]]
    end_steps.append(n_steps + 1)

    spans = []
    for (step, holds), end_step in zip(trace, end_steps, strict=True):
        if holds:
            spans.append(((step - 1) * step_s, (end_step - step) * step_s))
    return spans


def _shortened(label: str) -> str:
    if len(label) <= _LABEL_CHARACTERS:
        return label
    return label[: _LABEL_CHARACTERS - 1] + "…"


def as_png(figure: Figure) -> bytes:
    """A figure as the content of a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
