"""Installs a released commit, and has it write pins/COMMIT/.

PYTHONPATH=tests .venvs/main/bin/python -m release.write_pins COMMIT
"""

import gzip
import os
import shutil
import signal
import sqlite3
import sys
import tarfile
from contextlib import closing, suppress
from pathlib import Path

from release import cases
from release.installing import Installation
from release.pinned import ARCHIVE, PINS
from release.user_code import STALL_AFTER
from support.commands import wait_for
from support.environments import ROOT

HOME = Path("/tmp/robotrial-release")
"""The stored files hold absolute paths. They all begin with this one, which is gone once the pins are written."""
FILES = HOME / "files"
TRIALS_BEFORE_THE_STALL = 7


def count_ended_trials(name):
    address = f"file:{FILES / name}/run.sqlite?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute("SELECT count(*) FROM trials").fetchone()[0]
    return 0


def write_interrupted_run(release, name):
    line = f"robotrial run {cases.INTERRUPTED_RUNS[name]} --output-dir {name}"
    process = release.start(line, FILES, **{STALL_AFTER: str(TRIALS_BEFORE_THE_STALL)})
    wanted = TRIALS_BEFORE_THE_STALL if name.startswith("gym_") else 1
    try:
        wait_for(lambda: count_ended_trials(name) >= wanted)
    finally:
        os.killpg(process.pid, signal.SIGKILL if name == "gym_killed" else signal.SIGINT)
    assert process.wait() != 0, f"{name} ended before it was interrupted"


def write_runs(release):
    for name, options in cases.FINISHED_RUNS.items():
        statuses = (0, 1) if name == "gym_nan" else (0,)
        release.run(f"robotrial run {options} --output-dir {name}", FILES, statuses)
    for name in cases.INTERRUPTED_RUNS:
        write_interrupted_run(release, name)
    assets = release.write_assets(HOME)
    release.run_in_kitchen(f"robotrial collect {cases.COLLECTION} --output-dir collected", FILES, assets)


def write_derived_files(release):
    for line in (
        "capture finished --output-dir captured",
        "diagnose two_level --output-dir diagnosis",
        "render served",
        "generate --problem stack2 --episode-indices 2 --image-size 160x90 --output-dir dataset",
        "verify --dataset-path dataset --output-dir verification",
    ):
        release.run(f"robotrial {line}", FILES)
    for unneeded in ("runs", "renders"):
        shutil.rmtree(FILES / "dataset" / unneeded)


def check_paths(folder):
    """No file may name the clone, the user's home or the Python that wrote it."""
    for path in filter(Path.is_file, folder.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for private in (ROOT, Path.home(), sys.base_prefix):
            assert f"{private}/".encode() not in content, f"{path} names {private}"


def pack(archive_path):
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive_path, "w:xz", preset=9) as archive:
        for path in sorted(FILES.iterdir()):
            archive.add(path, path.name, filter=without_owner)


def main(commit):
    HOME.mkdir()
    try:
        FILES.mkdir()
        release = Installation(commit, HOME / "source")
        write_runs(release)
        write_derived_files(release)
        tables = HOME / "tables"
        release.run(f"release.record_pins {tables}", FILES)
        check_paths(FILES)
        check_paths(tables)
        pack(tables / ARCHIVE)
        shutil.copytree(tables, PINS / commit, dirs_exist_ok=True)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main(*sys.argv[1:])
