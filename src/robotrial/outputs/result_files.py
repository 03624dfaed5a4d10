"""Writing the result files of a run folder. Records pass through one at a time, so a large run needs little memory."""

import csv
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.core.trial import SCORED, rollout_folder
from robotrial.core.verification import RECORD_KEY
from robotrial.helpers.errors import describe
from robotrial.helpers.files import replacing
from robotrial.helpers.formats import csv_cells, to_json
from robotrial.outputs import toyblocks_files, verification
from robotrial.outputs.eval_results import EvalResults
from robotrial.outputs.report.run import RunReport
from robotrial.results import skills
from robotrial.results.averaging import Stratum
from robotrial.results.store import RunStore
from robotrial.results.summary import RunResult, read_records, summarize

logger = logging.getLogger(__name__)


def export(store: RunStore, stop_reason: str | None = None) -> RunResult:
    """Write all result files of a run, and its page, from its store.

    Args:
        store: The run's store. The files go into its folder.
        stop_reason: Why the run stopped before its end, if it did.
    """
    result = summarize(store, stop_reason)
    folder = store.folder
    eval_results = EvalResults(result)
    report = RunReport(result)

    _write_trial_files(store, result, eval_results, report)
    eval_results.write()
    _write_json(folder / "summary.json", result.to_json())
    _write_json(folder / skills.FILE_NAME, result.skills.to_json())
    if result.header.args["dataset_path"]:
        _write_verification(store)
    if result.header.args.get("toyblocks_results"):
        toyblocks_files.write_launch_files(folder, result.header)

    try:
        report.write()
    except Exception as error:
        logger.warning(
            "The results are saved, but report.html is not; `robotrial report` writes it. %s", describe(error)
        )
    return result


def _write_trial_files(store: RunStore, result: RunResult, eval_results: EvalResults, report: RunReport) -> None:
    """Write the files that list the trials. The same pass gives each record to `eval_results` and `report`."""
    folder = store.folder
    is_for_toyblocks = result.header.args.get("toyblocks_results")
    with (
        replacing(folder / "eval_episodes.json") as json_file,
        replacing(folder / "episodes.jsonl") as jsonl_file,
        replacing(folder / "simulation_results.csv") as csv_file,
    ):
        csv_writer = csv.writer(csv_file)
        column_names = _flat_row({}, result).keys()
        csv_writer.writerow(csv_cells(column_names))

        json_file.write("[")
        separator = ""
        for record in read_records(store):
            listed = toyblocks_files.with_sub_goal_names(record) if is_for_toyblocks else record
            json_file.write(f"{separator}\n{to_json(listed)}")
            separator = ","

            row = _flat_row(record, result)
            jsonl_file.write(to_json(row) + "\n")
            csv_writer.writerow(csv_cells(row.values()))
            if result.header.views:
                _write_info(folder, row, result.header.args["policy_seed"])

            if record["status"] == SCORED:
                eval_results.add(record)
            report.add(record)
        json_file.write("\n]\n")


def _flat_row(record: Mapping[str, Any], result: RunResult) -> dict[str, Any]:
    """A trial in the columns of the exact-replay protocol, whose reward is the highest of any step.

    A benchmark's or a mix's trial also has its suite and its task, and a varied one whether it is left out.
    """

    def pick(*keys: str) -> dict[str, Any]:
        return {key: record.get(key) for key in keys}

    reward = None
    if "return" in record:
        reward = float(record["return"] > 0)
    reached = record.get("stages", {})
    place = {}
    if "benchmark" in result.header.protocol:
        place = Stratum.of(record.get("groups", {}))._asdict()
    left_out = {}
    if result.header.args.get("vary") or result.n_left_out:  # A benchmark's file may set the variation.
        left_out = pick("left_out")

    return {
        **pick("episode_index", "policy_seed", "status", "success"),
        "reward": reward,
        **pick("policy_steps", "video_path", "layout_id", "style_id"),
        "language": record.get("prompt"),
        **pick("target_mesh_keys"),
        **{stage: reached.get(stage) for stage in result.stages},
        **pick("partial_progress", "episode_len", "trajectory_sha256", "error"),
        **pick("failure_cause", "attempts", "in_doubt", "env_return", "env_max_reward"),
        **place,
        **left_out,
    }


def _write_info(folder: Path, row: Mapping[str, Any], seeds: list[int]) -> None:
    """Write a trial's row as `info.txt`, beside the videos of its cameras."""
    trial_folder = folder / rollout_folder(row["episode_index"], row["policy_seed"], seeds)
    with replacing(trial_folder / "info.txt") as file:
        file.writelines(f"{key}: {to_json(value)}\n" for key, value in row.items())


def _write_json(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(to_json(document, indent=2) + "\n")


def _write_verification(store: RunStore) -> None:
    reports = (record[RECORD_KEY] for record in store.records() if RECORD_KEY in record)
    document = verification.combine(reports)
    if document is not None:
        verification.write(store.folder / verification.FILE_NAME, document)
