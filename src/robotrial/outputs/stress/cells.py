"""The texts of the cells and captions that the terminal and the page of a stress test share."""

from typing import NamedTuple

from robotrial.comparison.robustness.model import RANKED_BY, AxisResult, LevelResult, StressResult
from robotrial.comparison.words import p_text
from robotrial.results.variations import level_text


class LevelCells(NamedTuple):
    """One row of an axis's table of levels."""

    level: str
    success: str
    trials: str
    points: str
    interval: str
    p_value: str
    left_out: str
    remark: str


LEVEL_HEADINGS = LevelCells("Level", "Success", "Trials", "Points", "95% interval", "p", "Left out", "")
RANKING_CAPTION = f"The mean loss is {RANKED_BY}."


def level_cells(axis: AxisResult, result: LevelResult) -> LevelCells:
    """The row of one level. Its difference from the plain run is in percentage points."""
    success = result.success
    cells = LevelCells(
        level=level_text(result.level, axis.unit),
        success="" if success.rate is None else f"{success.rate:.0%}",
        trials=f"{success.count:,}/{success.n:,}",
        points="",
        interval="",
        p_value="",
        left_out=f"{result.n_left_out:,}",
        remark=_remark(result),
    )
    if result.effect is None:
        return cells
    return cells._replace(
        points=points(result.effect.difference),
        interval=interval(result.effect.ci95),
        p_value=p_text(result.effect.p_value),
    )


def mean_loss(axis: AxisResult) -> str:
    """What an axis is ranked by. It is empty for one that never reached the policy, which 0% would make look safe."""
    if axis.mean_loss is None or axis.verdict == "not_reached":
        return ""
    return f"{round(100 * axis.mean_loss)}%"


def points(difference: float) -> str:
    """A difference of two shares in percentage points, with its sign."""
    return f"{100 * difference:+.1f}"


def interval(ends: tuple[float, float]) -> str:
    """A range of differences in percentage points."""
    low, high = ends
    return f"{points(low)} to {points(high)}"


def command_title(command_name: str) -> str:
    """What one of a search's commands is for."""
    return f"The region's episodes for robotrial {command_name}"


def levels_caption(result: StressResult) -> str:
    """How to read the tables of levels."""
    return (
        "Points are the varied success rate minus the plain one, on the same scenes. "
        f"Their intervals and p-values are corrected for the number of tests, {result.n_tests}."
    )


def _remark(result: LevelResult) -> str:
    remarks = []
    if result.loses:
        remarks.append("loses")
    if result.effect is not None and result.effect.withheld:
        remarks.append("withheld")
    if not result.reached:
        remarks.append("not reached")
    if result.n_untrusted:
        remarks.append(f"{result.n_untrusted:,} with errors or in doubt")
    return ", ".join(remarks)
