"""The order of the stages of a run, whose tasks may each have others."""

from collections.abc import Iterable, Sequence


def merged_order(orders: Iterable[Sequence[str]]) -> list[str]:
    """All stages in one order, which keeps that of each task as far as the tasks agree.

    The longest order comes first, and the stages that another adds go in before the next one that is already placed.
    So the result does not depend on which trial ended first.
    """
    merged: list[str] = []
    for order in sorted(orders, key=lambda order: (-len(order), order)):
        place = len(merged)
        for stage in reversed(order):
            if stage in merged:
                place = min(place, merged.index(stage))
            else:
                merged.insert(place, stage)
    return merged
