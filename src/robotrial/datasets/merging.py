"""Writing the episodes of several datasets, one after the other, as one dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.columns import Column, Repeated
from robotrial.datasets import layout
from robotrial.datasets.files import DatasetFiles, FileContent
from robotrial.datasets.merge_source import MergeSource, Part
from robotrial.datasets.merge_videos import MergedVideos
from robotrial.datasets.reconciling import Reconciler
from robotrial.helpers.errors import InputError

_IS_SUCCESSFUL = "is_episode_successful"


class _Kind(NamedTuple):
    """What a column's cells hold. Text has no width."""

    dtype: np.dtype
    width: int | None

    def __str__(self) -> str:
        return "text" if self.width is None else f"{self.width} wide"


def write_merged(reconciler: Reconciler, root: Path) -> list[str]:
    """Write the episodes that the reconciler's sources have taken into an empty folder.

    Returns:
        Sentences for the user about what was changed or left out. `meta/provenance.json` has them too.

    Raises:
        InputError: If the datasets cannot be merged, or if one is damaged.
    """
    sources = reconciler.sources
    _check_rates(sources)
    videos = MergedVideos(sources, root)
    kinds, left_out = _shared_columns(reconciler)

    files = DatasetFiles(root, sources[0].fps)
    files.write(_contents(reconciler, kinds, videos))

    all_notes = [*reconciler.notes, *videos.notes, *_failure_notes(sources)]
    notes = list(dict.fromkeys(all_notes))  # A dataset may be named twice.
    description = reconciler.describe()
    if left_out and description.provenance["lean"]:
        notes.append("The merged dataset is lean, as one of its sources is. No run can start from it.")
    elif left_out:
        notes.append(f"These columns are left out, as not every dataset has them alike: {', '.join(left_out)}.")

    provenance = {**description.provenance, "sources": [_describe(source) for source in sources], "notes": notes}
    if videos.features:
        provenance["videos"] = videos.looks()
    files.finish(
        replace(
            description, provenance=provenance, video_features=videos.features, video_statistics=videos.statistics()
        )
    )
    return notes


def _contents(reconciler: Reconciler, kinds: dict[str, _Kind], videos: MergedVideos) -> Iterator[FileContent]:
    """Convert each part of each source, and put its videos in place."""
    for source in reconciler.sources:
        for part in source.parts():
            reconciler.convert(part)
            columns = {name: _as_written(part, name, kind) for name, kind in kinds.items()}
            origin = ([str(source.root)] * len(part.lengths), part.episodes["episode_index"].cast("int64"))
            listed = dict(zip(layout.SOURCE_COLUMNS, origin, strict=True)) | videos.add(part)
            yield FileContent(columns, part.lengths, part.tasks, listed)


def _failure_notes(sources: Sequence[MergeSource]) -> list[str]:
    """Say which sources bring failed episodes, as a run's dataset does. A trainer would imitate them too."""
    notes = []
    for source in sources:
        if _IS_SUCCESSFUL not in source.features:
            continue
        failure_count = 0
        for part in source.parts([_IS_SUCCESSFUL]):
            failure_count += int(np.count_nonzero(part.numbers(_IS_SUCCESSFUL)[part.last_rows] == 0))
        if failure_count:
            notes.append(f"Of the {len(source.episodes)} episodes from {source.root}, {failure_count} failed.")
    return notes


def _check_rates(sources: Sequence[MergeSource]) -> None:
    first = sources[0]
    for source in sources:
        if source.fps != first.fps:
            raise InputError(
                f"{first.root} has {first.fps:g} frames a second and {source.root} has {source.fps:g}, so their "
                "actions last unequally long. Resample one of them, or record it again."
            )


def _shared_columns(reconciler: Reconciler) -> tuple[dict[str, _Kind], list[str]]:
    """The columns that all sources have alike once they are converted, and the names of the others."""
    kinds_by_source = []
    for source in reconciler.sources:
        first_episode = next(source.parts(one_by_one=True))
        reconciler.convert(first_episode)
        kinds_by_source.append({name: _kind_of(column) for name, column in first_episode.columns.items()})

    shared = {}
    left_out = []
    for name in dict.fromkeys(name for kinds in kinds_by_source for name in kinds):
        kinds = [kinds[name] for kinds in kinds_by_source if name in kinds]
        if len(kinds) == len(kinds_by_source) and len({kind.width for kind in kinds}) == 1:
            shared[name] = _Kind(np.result_type(*(kind.dtype for kind in kinds)), kinds[0].width)
        elif reconciler.is_needed(name):
            raise _unlike(name, reconciler.sources, kinds_by_source)
        else:
            left_out.append(name)
    return shared, left_out


def _unlike(name: str, sources: Sequence[MergeSource], kinds_by_source: list[dict[str, _Kind]]) -> InputError:
    """The error for a column that the merged dataset needs, and that the sources do not have alike."""
    roots_by_state: dict[str, Path] = {}
    for source, kinds in zip(sources, kinds_by_source, strict=True):
        roots_by_state.setdefault(str(kinds.get(name, "missing")), source.root)

    states = " and ".join(f"{state} in {root}" for state, root in roots_by_state.items())
    return InputError(
        f"The column {name} is {states}, and without it the episodes would not mean the same. Record the datasets "
        "alike, or remove the column from all with lerobot-edit-dataset."
    )


def _kind_of(column: Column) -> _Kind:
    values = column.values if isinstance(column, Repeated) else column
    if isinstance(values, list):
        return _Kind(np.dtype(str), None)
    return _Kind(values.dtype, values[0].size)


def _as_written(part: Part, name: str, kind: _Kind) -> Column:
    """A column in the merged dataset's type. One that no episode changes is quicker to write as `Repeated`."""
    if kind.width is None:
        return part.columns[name]

    rows = part.numbers(name).astype(kind.dtype, copy=False)
    constant = Repeated(rows[part.first_rows], part.lengths)
    ends_as_it_began = np.array_equal(rows[part.last_rows], constant.values)
    if ends_as_it_began and np.array_equal(rows, np.repeat(constant.values, part.lengths, axis=0)):
        return constant
    return rows


def _describe(source: MergeSource) -> dict[str, Any]:
    """A source's entry under `sources` in `meta/provenance.json`."""
    return {
        "path": str(source.root),
        "num_episodes": len(source.lengths),
        "num_frames": int(source.lengths.sum()),
        "provenance": source.provenance or None,
    }
