"""Loading results that have no run store: robotrial's exports, the exact-replay protocol's files, and ToyBlocks'."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from robotrial.comparison.model import Row, Run
from robotrial.comparison.records import LIMIT_MB, parse_json, read_records
from robotrial.comparison.rows import EPISODE, first_key, make_row, whole
from robotrial.comparison.steps import model_paths, read_labels, steps_in
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.results.averaging import average_of
from robotrial.results.store import FILE_NAME

FILES = ("eval_episodes.json", "episodes.jsonl", "simulation_results.csv")
"""The files of results that a folder may hold, the richest first."""

_TOYBLOCKS_EPISODE_KEY = "source_dataset_episode_idx"
_TOYBLOCKS_START_KEYS = ("source_dataset_path", "init_frame_index")
_OWN_KEYS = ("episode_sha256", "target_mesh_keys", "in_cab", _TOYBLOCKS_EPISODE_KEY)
"""A file of another name is one of these harnesses' if it has such a key."""

_Starts = dict[tuple[int, int | None], list[str] | None]
"""The dataset and start frame of each episode and seed that has been read. `None` outside ToyBlocks."""


def is_known_record(record: Mapping[str, Any]) -> bool:
    """Whether a record is one of robotrial, of the exact-replay protocol or of ToyBlocks."""
    return any(key in record for key in _OWN_KEYS)


def load_foreign(path: Path) -> Run:
    """Load a run from a folder with one of `FILES`, or from one file of results.

    Raises:
        InputError: If there is no such file, or its trials cannot be read without a guess.
    """
    main_file, *other_files = _result_files(path)
    rows, is_numbered = _read_rows(main_file)
    for other_file in other_files:
        rows = _merged(rows, main_file, other_file)

    folder = main_file.parent
    if main_file.name in FILES:
        name = folder.resolve().name
        summary = _read_summary(folder / "summary.json")
    else:
        name = path.stem
        summary = {}

    # Another harness may use the keys of robotrial's summary for other things.
    robotrial_summary = summary if "robotrial_version" in summary else {}
    protocol = robotrial_summary.get("protocol")
    if not isinstance(protocol, dict):
        protocol = None

    run = replace(
        Run.of(name, folder, rows),
        protocol=protocol,
        labels=read_labels(robotrial_summary.get("config", {})),
        steps=steps_in(model_paths(summary)),
        decision=robotrial_summary.get("decision"),
        average=average_of(protocol),
    )

    notes = []
    if not is_numbered:
        notes.append(f"{main_file.name} does not number its episodes, so they are paired by their order in the file.")
    notes += _summary_mismatches(run, summary)
    return replace(run, notes=tuple(notes))


def _result_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    files = [path / name for name in FILES if (path / name).is_file()]
    if files:
        return files

    mend = "Name a run's folder, or a file of results."
    if path.is_dir():
        names = ", ".join([FILE_NAME, *FILES])
        raise InputError(f"{path} has none of {names}, nor results of lerobot-eval or vla-eval. {mend}")
    raise InputError(f"{path} does not exist. {mend}")


def _read_rows(path: Path) -> tuple[list[Row], bool]:
    """The rows of a file, and whether it numbers its episodes. If not, their order in the file numbers them."""
    rows: list[Row] = []
    episode_keys: set[str | None] = set()
    starts: _Starts = {}
    for place, record in read_records(path):
        episode_key = first_key(record, EPISODE)
        episode_keys.add(episode_key)
        try:
            if len(episode_keys) > 1:
                partly_given = next(key for key in episode_keys if key is not None)
                raise InputError(f"only some trials have {partly_given}. Give it for all.")
            index = len(rows)
            if episode_key is not None:
                index = whole(record, episode_key) or 0
            row = make_row(record, path.parent, index)
            _check_repeat(row, _toyblocks_start(record, episode_key), starts)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        rows.append(row)

    if not rows:
        raise InputError(f"{path} holds no trials. Check that it is the right file.")
    return rows, None not in episode_keys


def _toyblocks_start(record: dict[str, Any], episode_key: str | None) -> list[str] | None:
    if episode_key != _TOYBLOCKS_EPISODE_KEY:
        return None
    return [str(record.get(key)) for key in _TOYBLOCKS_START_KEYS]


def _check_repeat(row: Row, toyblocks_start: list[str] | None, starts: _Starts) -> None:
    """Refuse a trial that is already in `starts`, and else add it.

    ToyBlocks may run one start several times. Elsewhere, a repeat needs a seed of its own.
    """
    trial = (row.episode_index, row.policy_seed)
    if trial not in starts:
        starts[trial] = toyblocks_start
        return

    problem = f"episode {row.episode_index} is listed a second time."
    if toyblocks_start is None:
        raise InputError(f"{problem} Remove one, or add a policy_seed.")
    if toyblocks_start != starts[trial]:
        raise InputError(f"{problem} Keep one dataset and one start frame to a file.")


def _merged(rows: list[Row], path: Path, other_path: Path) -> list[Row]:
    """The rows of `path`, with what a second file of the same trials adds to them.

    The exact-replay protocol keeps stages in one file, and objects and prompts in the other.
    """
    other_rows, is_numbered = _read_rows(other_path)
    if Counter(_successes(rows)) != Counter(_successes(other_rows)):
        raise InputError(
            f"{path} and {other_path.name} disagree on the outcomes. Name the file to use, not its folder."
        )
    if is_numbered:
        rows = sorted(rows, key=attrgetter("episode_index"))
        other_rows = sorted(other_rows, key=attrgetter("episode_index"))
    if _successes(rows) != _successes(other_rows):
        return rows  # The files list their trials in different orders.
    return [_completed(row, other) for row, other in zip(rows, other_rows, strict=True)]


def _successes(rows: list[Row]) -> list[bool]:
    return [bool(row.success) for row in rows]


def _completed(row: Row, other: Row) -> Row:
    """A row, with the groups, the prompt and the video of `other` where it has none."""
    groups = row.groups
    has_at_most_prompt = groups.keys() <= {"prompt"}
    if has_at_most_prompt and other.groups:
        groups = other.groups
    return replace(row, groups=groups, prompt=row.prompt or other.prompt, video_path=row.video_path or other.video_path)


def _read_summary(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    summary = parse_json(read_text(path, LIMIT_MB), str(path))
    if not isinstance(summary, dict):
        return {}
    return summary


def _summary_mismatches(run: Run, summary: dict[str, Any]) -> list[str]:
    """A note for each count in `summary.json` that the listed trials do not bear out."""
    accepted_counts = {
        "n_episodes": [run.success.n, len(run.rows)],  # Without the errors, or with them.
        "n_success": [run.success.count],
        "n_unfinished": [0],
    }
    notes = []
    for key, counts in accepted_counts.items():
        stated = summary.get(key)
        if isinstance(stated, int) and stated not in counts:
            notes.append(f"summary.json gives {key} as {stated}, but the listed trials give {counts[0]}.")
    return notes
