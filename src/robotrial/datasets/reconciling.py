"""Bringing the rows of several datasets to today's format, in any world. A world's own columns need a subclass."""

from collections.abc import Sequence

import numpy as np

from robotrial.core.columns import Repeated
from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.datasets import layout
from robotrial.datasets.files import Description
from robotrial.datasets.merge_source import MergeSource, Part
from robotrial.helpers.errors import InputError

IS_VALID = "action.is_valid"
POLICY_COLUMNS = (STATE, ENVIRONMENT_STATE, "action")
"""The columns that lerobot's policies read."""


class Reconciler:
    """Converts the parts of some datasets. The merged dataset has the columns that all converted parts have alike.

    Attributes:
        sources: The datasets.
        notes: Sentences for the user about what the conversion changes.

    Raises:
        InputError: If the datasets cannot be merged.
    """

    def __init__(self, sources: Sequence[MergeSource]) -> None:
        self.sources = sources
        self.notes: list[str] = []
        self.check_alike()

    def check_alike(self) -> None:
        """Raise `InputError` unless the datasets are of one robot, as far as their metadata tells."""
        first = self.sources[0]
        for source in self.sources:
            labels = _labels(source)
            for what, first_label in _labels(first).items():
                if labels.get(what, first_label) != first_label:
                    raise InputError(
                        f"{first.root} and {source.root} differ in {what}: {first_label!r:.200} against "
                        f"{labels[what]!r:.200}. Merge only datasets of one robot."
                    )

    def convert(self, part: Part) -> None:
        """Change a part in place: a closing row repeats the last action, and what a policy reads has no NaN."""
        if IS_VALID in part.columns:
            _repeat_last_actions(part)
        for name in POLICY_COLUMNS:
            column = part.columns.get(name)
            if isinstance(column, np.ndarray):
                part.columns[name] = np.nan_to_num(column)

    def is_needed(self, column: str) -> bool:
        """Whether the merge is refused if the datasets do not have this column alike. Any other is left out."""
        return column in POLICY_COLUMNS

    def describe(self) -> Description:
        """The metadata of the merged dataset."""
        first = self.sources[0]
        return Description(
            robot_type=first.info.get("robot_type"),
            names={name: feature.get("names") for name, feature in first.features.items()},
            least_deviations={},
            info={},
            provenance={
                "environment_state": first.provenance.get("environment_state"),
                "lean": any(source.provenance.get("lean") for source in self.sources),
            },
        )


def _labels(source: MergeSource) -> dict[str, object]:
    """What a dataset says of its robot and its world, where it does."""
    labels = {"the robot": source.info.get("robot_type")}
    for name in POLICY_COLUMNS:
        labels[f"the names of {name}"] = source.features.get(name, {}).get("names")

    for run in layout.recorded_runs(source.provenance):
        labels["the world"] = run.get("protocol", {}).get("world", {}).get("name")
    return {what: label for what, label in labels.items() if label}


def _repeat_last_actions(part: Part) -> None:
    """Give each closing row without an action that of the row before. ToyBlocks and format version 1 have zeros."""
    is_closing = (part.lengths > 1) & (part.numbers(IS_VALID)[part.last_rows, 0] == 0)
    closing_rows = part.last_rows[is_closing]

    for name, column in part.columns.items():
        if layout.is_action(name) and name != IS_VALID and not isinstance(column, Repeated):
            blank_rows = closing_rows[~column[closing_rows].any(axis=1)]
            repeated = column.copy()
            repeated[blank_rows] = column[blank_rows - 1]
            part.columns[name] = repeated
