"""Telling which harness has written a file or a folder."""

from collections.abc import Mapping
from pathlib import Path

from robotrial.comparison.harnesses import lerobot, vla_eval, vla_eval_files
from robotrial.comparison.harnesses.documents import read_document
from robotrial.comparison.runs import Run


def load_harness_run(path: Path, labels: Mapping[str, str]) -> Run | None:
    """The run in a file or an output folder of lerobot-eval or vla-eval, or `None` if the path is neither.

    Raises:
        InputError: If it is such a file, but cannot be read without a guess.
    """
    if (path / lerobot.FILE_NAME).is_file():
        path /= lerobot.FILE_NAME
    if path.is_dir():
        return vla_eval.make_run(vla_eval_files.read_folder(path), path)
    if path.is_file() and path.suffix.lower() == vla_eval_files.RECORDING_SUFFIX:
        return vla_eval.make_run(vla_eval_files.read_recording(path), path)

    document = read_document(path)
    if lerobot.has_written(document):
        return lerobot.make_run(document, path, labels)
    if vla_eval_files.has_written(document):
        return vla_eval.make_run([vla_eval_files.result_of(document, path)], path)
    return None
