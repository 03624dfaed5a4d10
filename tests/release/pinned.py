"""The pins of each release, and how today's results are held against them."""

import csv
import json
import math
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from release.observing import describe_machine

import robotrial
from robotrial.core.protocol import corrected_since

PINS = Path(__file__).parent / "pins"
ARCHIVE = "files.tar.xz"
WORDING = ["notes", "warnings", "stop_reason"]
"""These keys hold sentences, which may be reworded and added to."""
SCHEDULING = ["sim_env_idx", "episode_idx_for_sim_env"]


@dataclass(frozen=True)
class Release:
    commit: str

    def table(self, name):
        return json.loads((PINS / self.commit / f"{name}.json").read_text())

    def unpack(self, folder):
        with tarfile.open(PINS / self.commit / ARCHIVE) as archive:
            archive.extractall(folder, filter="data")

    @property
    def bits_repeat_here(self):
        """Whether this machine computes the same physics and pictures as the one that wrote the pins."""
        return self.table("machine") == describe_machine()


def releases():
    return [Release(archive.parent.name) for archive in sorted(PINS.glob(f"*/{ARCHIVE}"))]


def result_files(folder):
    """The content of each table that a run has derived, by its path. Of a Parquet file, only the columns' types."""
    contents = {}
    for path in sorted(Path(folder).rglob("*")):
        name = str(path.relative_to(folder))
        if path.suffix == ".json":
            contents[name] = json.loads(path.read_text())
        elif path.suffix == ".jsonl":
            contents[name] = [json.loads(line) for line in path.read_text().splitlines()]
        elif path.suffix == ".csv":
            contents[name] = list(csv.DictReader(path.read_text().splitlines()))
        elif path.suffix == ".parquet":
            contents[name] = {column.name: {_pinned_type(column): None} for column in pq.read_schema(path)}
    return contents


def _pinned_type(column):
    """The type of a Parquet column. Since format 2 the blocks world's `action` has its ninth value only if needed."""
    if column.name == "action":
        return str(column.type).replace("[9]", "[8]")
    return str(column.type)


def losses(old, new, unpinned=(), path=""):
    """Each value of `old` that `new` lacks or has changed, as a line. Dicts may have gained keys.

    The keys in `unpinned` must be there, with any value. Floats may differ in their last digits.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        for key in (old.keys() & new.keys()) - set(unpinned):
            found += losses(old[key], new[key], unpinned, f"{path}/{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [loss for place, pair in pairs for loss in losses(*pair, unpinned, f"{path}/{place}")]
    if isinstance(old, float) and isinstance(new, float) and math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12):
        return []
    is_same = old == new and isinstance(old, bool) == isinstance(new, bool)
    return [] if is_same else [f"{path} was {old!r:.80} and is {new!r:.80}"]


def key_paths(value, path=""):
    """The path of every key in nested dicts and lists."""
    if isinstance(value, list):
        return set().union(*(key_paths(item, path) for item in value))
    if isinstance(value, dict):
        return set().union(*({f"{path}/{key}"} | key_paths(item, f"{path}/{key}") for key, item in value.items()))
    return set()


def assert_compared_under_a_note(old, new):
    """The runs pair in every scene without --force, and the comparison names each rule that was corrected."""
    comparison = robotrial.compare([old, new])
    old_summary, new_summary = (robotrial.load(folder).to_json() for folder in (old, new))
    assert comparison.pairs[0].success.n_scenes == old_summary["n_scenes"]
    rules = corrected_since(old_summary["protocol"])
    assert bool(rules) == (old_summary["protocol"] != new_summary["protocol"])
    for rule in rules:
        assert any(rule in warning for warning in comparison.warnings)
    return comparison
