"""Reading the tables of results that people keep by hand: a row for each trial, or counts, of one policy or several.

A trial's row says nothing about its scene. Only a column for the scene, the episode or the seed lets it be paired.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.comparison import columns
from robotrial.comparison.counts import Count, CountColumns, parse_fraction
from robotrial.comparison.matching import NAMED_SCENE, TASK_NUMBER, TASK_SEED, folded, task_key
from robotrial.comparison.records import MAX_TRIALS, TABLE_SUFFIXES, read_headings
from robotrial.comparison.rows import TICKS, cell_text, first_key, make_row, whole
from robotrial.comparison.runs import Row, Run
from robotrial.comparison.words import listed
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import SUITE, TASK

_POLICY = "policy"
_SUMMARY = re.compile(r"(grand |sub)?totals?|overall|average|avg\.?|mean|sum|all|all tasks|success rate")
_HARNESS_FAULT = re.compile(r"timeout|exception|server_unreachable|connection_closed.*|env_start|env_step|model_act")
"""The values that vla-eval gives `failure_reason`. Any other says why the policy failed."""

_Line = tuple[str, dict[str, Any]]
"""A record after its place in the file."""


def load_sheet(path: Path, lines: list[_Line]) -> list[Run]:
    """A run for each policy in a file's records, in the order in which they appear.

    Raises:
        InputError: If the records cannot be read without a guess.
    """
    if path.suffix.lower() in TABLE_SUFFIXES:
        lines = _long_form(path, lines)
        lines = [(place, _without_own_reason(record)) for place, record in lines]
    keys = list({key: None for _, record in lines for key in record})
    lines, notes = _without_summaries(lines, keys)
    try:
        count_columns = CountColumns.of(keys, [record for _, record in lines])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error

    lines_by_policy = defaultdict(list)
    for place, record in _named(lines, keys, is_counted=count_columns is not None):
        lines_by_policy[record.get(_POLICY) or path.stem].append((place, record))
    if count_columns is None:
        rows_by_policy = {name: _trial_rows(own, keys, path.parent) for name, own in lines_by_policy.items()}
    else:
        rows_by_policy = _counted_rows(lines_by_policy, count_columns)

    runs = [replace(Run.of(name, path.parent, rows), notes=notes) for name, rows in rows_by_policy.items() if rows]
    if not runs:
        raise InputError(f"{path} holds no trials. Check that it is the right file.")
    return runs


def run_of_count(name: str, count: Count) -> Run:
    """A run of which only the count is known. Raises `InputError` if it is impossible, or has no trials."""
    if not count.checked().trials:
        raise InputError(f"{name} has no trials. Write successes and trials, as in 14/20.")
    return Run.of(name, Path(), list(_rows_of_count(count, groups={}, first_index=0)))


def _long_form(path: Path, lines: list[_Line]) -> list[_Line]:
    """A grid of policies by tasks, with cells such as 14/20, as a line for each cell. Other tables stay as they are."""
    keys = list(lines[0][1]) if lines else []
    if not keys or columns.find(keys, (*columns.OUTCOME, *columns.SUCCESSES, *columns.RATE)):
        return lines
    grid_keys = [key for key in keys if any(parse_fraction(record[key]) for _, record in lines)]
    if not grid_keys:
        raise InputError(f"{path} has no column named success. Give it a header, as in: task,success")
    if len(grid_keys) == 1:
        return [(place, record | {"success": record[grid_keys[0]]}) for place, record in lines]

    has_policies = bool(columns.find(keys, columns.POLICY))
    if has_policies and columns.find(keys, columns.TASK):
        raise InputError(f"{path} has counts under {grid_keys[0]} and {grid_keys[1]}. Name the one to use success.")
    kind = TASK if has_policies else _POLICY
    headings = read_headings(path)
    return [
        (place, record | {kind: headings[key], "success": record[key]})
        for place, record in lines
        for key in grid_keys
        if not _SUMMARY.fullmatch(columns.plain(key))
    ]


def _without_own_reason(record: dict[str, Any]) -> dict[str, Any]:
    """The record without a `failure_reason` such as "dropped the cube", which would make the failure an error."""
    if _HARNESS_FAULT.fullmatch(str(record.get("failure_reason")).strip()):
        return record
    return {key: value for key, value in record.items() if key != "failure_reason"}


def _without_summaries(lines: list[_Line], keys: Sequence[str]) -> tuple[list[_Line], tuple[str, ...]]:
    """The lines without those that add others up, such as `Total`, and a note of them. Lone ones stay."""
    label_keys = [*keys[:1], *columns.find(keys, (*columns.POLICY, *columns.SUITE, *columns.TASK))]
    kept = []
    summaries = set()
    for place, record in lines:
        labels = [str(record.get(key)).strip(" :*").casefold() for key in label_keys]
        own_summaries = set(filter(_SUMMARY.fullmatch, labels))
        summaries |= own_summaries
        if not own_summaries:
            kept.append((place, record))
    if not kept or not summaries:
        return lines, ()
    return kept, (f"The lines named {listed(sorted(summaries))} are left out, as sums of the others.",)


def _named(lines: list[_Line], keys: Sequence[str], is_counted: bool) -> Iterator[_Line]:
    """The lines with their policy, suite and task under those keys. A name keeps the spelling that it has first."""
    keys_by_kind = {
        _POLICY: _policy_keys(lines, keys),
        SUITE: _filled(lines, columns.find(keys, columns.SUITE))[:1],
        TASK: _filled(lines, columns.find(keys, columns.TASK))[:1],
    }
    spellings: dict[tuple[str, str], str] = {}
    named_lines = []
    for place, record in lines:
        names = {}
        for kind, own_keys in keys_by_kind.items():
            name = " ".join(word for key in own_keys for word in _name_in(record, key).split())
            if own_keys and not name and kind != SUITE:
                advice = " A line that adds others up needs the word Total." if is_counted else ""
                raise InputError(f"{place}: {own_keys[0]} is blank. Give it on every line.{advice}")
            names[kind] = spellings.setdefault((kind, folded(name)), name)
        named_lines.append((place, record | names))

    suites_by_task = defaultdict(set)
    for _, record in named_lines:
        suites_by_task[record[TASK]].add(record[SUITE])
    for place, record in named_lines:
        is_ambiguous = record[TASK].isdigit() or len(suites_by_task[record[TASK]]) > 1
        if is_ambiguous and record[TASK]:
            record[TASK] = f"{record[SUITE]} {record[TASK]}".strip()
        yield place, record


def _name_in(record: dict[str, Any], key: str) -> str:
    """Words such as `none` are names here, unlike in a column of outcomes."""
    value = record.get(key)
    return "" if value is None else str(value).strip()


def _filled(lines: list[_Line], keys: list[str]) -> list[str]:
    return [key for key in keys if any(_name_in(record, key) for _, record in lines)]


def _policy_keys(lines: list[_Line], keys: Sequence[str]) -> list[str]:
    """The columns that name a policy together: those that vary, such as a model and its checkpoint, or the first."""
    policy_keys = _filled(lines, columns.find(keys, columns.POLICY))
    varying = [key for key in policy_keys if len({folded(_name_in(record, key)) for _, record in lines}) > 1]
    return varying or policy_keys[:1]


def _counted_rows(lines_by_policy: dict[str, list[_Line]], count_columns: CountColumns) -> dict[str, list[Row]]:
    """Each policy's rows. Lines of one task add up, as those of two sessions do."""
    rows_by_policy: dict[str, list[Row]] = defaultdict(list)
    n_trials = 0
    for name, lines in lines_by_policy.items():
        rows = rows_by_policy[name]
        for place, record in lines:
            try:
                count = count_columns.read(record)
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
            if count is None:
                continue
            n_trials += count.trials
            if n_trials > MAX_TRIALS:
                raise InputError(f"{place}: the trials are over the limit of {MAX_TRIALS:,}. Check the numbers.")
            groups = {kind: record[kind] for kind in (SUITE, TASK) if record[kind]}
            rows += _rows_of_count(count, groups, first_index=len(rows))
    return rows_by_policy


def _rows_of_count(count: Count, groups: dict[str, str], first_index: int) -> Iterator[Row]:
    for number in range(count.trials):
        yield Row(first_index + number, None, success=number < count.successes, groups=groups, numbered=False)


def _trial_rows(lines: list[_Line], keys: Sequence[str], folder: Path) -> list[Row]:
    """One policy's rows, with the indices and the keys of their scenes."""
    outcome_key = next(iter(columns.find(keys, columns.OUTCOME)), None)
    _check_ticks(lines, outcome_key)
    episode_keys = tuple(columns.find(keys, columns.EPISODE))
    episode_key = next(filter(None, (first_key(record, episode_keys) for _, record in lines)), None)
    scene_key = next(iter(_filled(lines, columns.find(keys, columns.SCENE))), None)

    rows: list[Row] = []
    scenes = []
    for place, record in lines:
        if outcome_key in record:
            record = record | {"success": record[outcome_key]}
        try:
            row = make_row(record, folder, index=len(rows))
            row, scene = _with_scene(row, record, episode_key, scene_key)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        rows.append(row)
        scenes.append(scene)

    if episode_key is not None:
        _check_repeats(lines, rows, scenes)
        if len({row.episode_index for row in rows}) == len(set(scenes)):
            return [replace(row, numbered=True) for row in rows]
    indices: dict[str, int] = {}  # The numbers start again in each task, or there are none.
    return [
        replace(row, episode_index=indices.setdefault(scene, len(indices)))
        for row, scene in zip(rows, scenes, strict=True)
    ]


def _with_scene(row: Row, record: dict[str, Any], episode_key: str | None, scene_key: str | None) -> tuple[Row, str]:
    """The row with the keys of its scene, and a text that only the trials of that scene share."""
    task = task_key(row) or ""
    keys = dict(row.scene_keys)
    seed = cell_text(record.get("seed"))
    if seed is not None:
        keys[TASK_SEED] = f"{task} {seed.removesuffix('.0')}"

    index = row.episode_index
    scene = f"line {index}"
    if episode_key is not None:
        number = whole(record, episode_key)
        if number is None:
            raise InputError(f"only some trials have {episode_key}. Give it for all.")
        index = number
        scene = f"{task} {number}"
        if task:
            keys[TASK_NUMBER] = scene
    elif scene_key is not None:
        name = " ".join(folded(_name_in(record, scene_key)).split())
        if not name:
            raise InputError(f"only some trials have {scene_key}. Give it for all.")
        scene = f"{task} {name.removesuffix('.0')}"
        keys[NAMED_SCENE] = scene
    return replace(row, episode_index=index, numbered=False, scene_keys=keys), scene


def _check_repeats(lines: list[_Line], rows: list[Row], scenes: list[str]) -> None:
    trials = set()
    for (place, _), row, scene in zip(lines, rows, scenes, strict=True):
        if (scene, row.policy_seed) in trials:
            raise InputError(
                f"{place}: episode {row.episode_index} is listed a second time. Remove one, or add a policy_seed."
            )
        trials.add((scene, row.policy_seed))


def _check_ticks(lines: list[_Line], outcome_key: str | None) -> None:
    """Among nothing but ticks, a blank is more likely a failure than the error that it is elsewhere."""
    cells = [(place, cell_text(record.get(outcome_key or ""))) for place, record in lines]
    blanks = [place for place, text in cells if text is None]
    marks = [text for _, text in cells if text is not None]
    if blanks and marks and all(mark.startswith(TICKS) for mark in marks):
        raise InputError(f"{blanks[0]}: {outcome_key} is blank among ticks. Write no for a failure, or error.")
