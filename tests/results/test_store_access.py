"""A run's store where it is read-only, damaged, shared between hosts, or taken away."""

import fcntl
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, UNPRIVILEGED, call, hashes, started, wait_for
from support.toy import SEEKER, TOY

import robotrial
from robotrial import InputError, RobotrialError
from robotrial.results import claim
from robotrial.results.store import open_store

RUN = f"run --task {TOY} --policy {SEEKER} --num-episodes 8 --num-envs 2 --num-workers 1"
STORE = Path("out/run.sqlite")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert call(f"{RUN} --output-dir {folder}").status == 0
    return folder


@pytest.fixture
def out(finished):
    return shutil.copytree(finished, Path("out"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_first_version(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        database.executescript("DROP TABLE unended; DROP TABLE in_doubt; PRAGMA user_version = 1")


def copy_while_open(folder, target):
    """As a killed run leaves it: the name "in the log" is only in the write-ahead log."""
    with open_store(folder, write=True) as store:
        store.save_header(replace(store.header(), name="in the log"))
        subprocess.run(["cp", "-r", folder, target], check=True)  # Closing the files here would drop SQLite's locks.
    return Path(target)


@contextmanager
def read_only(*folders):
    subprocess.run(["chmod", "-R", "a-w", *folders], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", *folders], check=True)


def without_privileges(line):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    words = shlex.split(f"{UNPRIVILEGED} {ROBOTRIAL} {line}")
    return subprocess.run(words, env=environment, capture_output=True, text=True)


def test_runs_are_compared_without_write_access(out):
    older = shutil.copytree(out, Path("older #1?"))
    as_first_version(older)
    killed = copy_while_open(out, "killed")
    moved = shutil.copytree(killed, Path("moved"), ignore=shutil.ignore_patterns("*-shm"))
    folders = [out, older, killed, moved]
    with read_only(*folders):
        ended = without_privileges(f"compare {shlex.join(map(str, folders))} --json")
    assert ended.returncode == 0, ended.stderr
    assert len(json.loads(ended.stdout)["runs"]) == 4
    assert robotrial.load(moved).header.name == "in the log"


def test_a_read_only_run_is_a_baseline_and_has_a_report_but_cannot_be_resumed(out):
    as_first_version(out)
    with read_only(out):
        candidate = without_privileges(f"{RUN} --videos none --baseline out --output-dir new")
        report = without_privileges("report out")
        resume = without_privileges("resume out")
    assert candidate.returncode == 0, candidate.stderr
    assert Path("new/comparison.json").is_file()
    assert report.stdout == "Report: out_report.html\n"
    assert '"out/videos/episode_' in Path("out_report.html").read_text(encoding="utf-8")
    assert resume.returncode == 2
    assert "Cannot write to out (Permission denied)" in resume.stderr


def test_reading_a_finished_run_makes_no_file(out):
    before = contents(out)
    with open_store(out) as store:
        assert len(store.outcomes()) == 8
        assert contents(out) == before


def test_a_reader_notices_a_writer_that_came_meanwhile(out):
    os.utime(STORE, (0, 0))
    records = robotrial.load(out).records()
    next(records)
    with open_store(out, write=True) as store:
        store.spend({"trials": 1})
    with pytest.raises(InputError, match="while this one read it"):
        list(records)


def overwrite(offset, content):
    with STORE.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def replace_by_empty_database():
    STORE.unlink()
    with closing(sqlite3.connect(STORE)) as database:
        database.execute("PRAGMA journal_mode = WAL")


DAMAGE = {
    "emptied": lambda: os.truncate(STORE, 0),
    "one byte": lambda: os.truncate(STORE, 1),
    "one page": lambda: os.truncate(STORE, 4096),
    "halved": lambda: os.truncate(STORE, STORE.stat().st_size // 2),
    "cut short": lambda: os.truncate(STORE, STORE.stat().st_size - 100),
    "garbage": lambda: overwrite(0, b"no database" * 100),
    "zeroed inside": lambda: overwrite(3 * 4096, bytes(4 * 4096)),
    "without tables": replace_by_empty_database,
    "missing": STORE.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_store_is_named_and_nothing_is_touched(damage, out):
    damage()
    before = contents(out)
    for line in (f"{RUN} --output-dir out", "resume out", "report out", f"{RUN} --baseline out"):
        ended = call(line)
        assert ended.status == 2, line
        assert "The store is damaged" in ended.err
    assert contents(out) == before


def test_damage_in_the_stored_states_is_found_before_a_resume_writes(out):
    with closing(sqlite3.connect(STORE)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'rollouts'").fetchone()
    overwrite((page - 1) * 4096, bytes(4096))
    before = contents(out)
    assert "The store is damaged" in call("resume out").err
    assert contents(out) == before


def test_the_log_of_an_emptied_store_is_kept(out):
    killed = copy_while_open(out, "killed")
    os.truncate(killed / "run.sqlite", 0)
    before = contents(killed)
    assert "The store is damaged" in call("resume killed").err
    assert contents(killed) == before


@pytest.fixture
def elsewhere(out, monkeypatch):
    """A run as another host sees it while it is written, on a file system whose locks stay on each host."""
    with monkeypatch.context() as other_host:
        other_host.setattr(claim, "kernel", lambda: "another")
        other_host.setattr(claim.socket, "gethostname", lambda: "node7")
        return copy_while_open(out, "shared")


def test_a_run_that_another_host_writes_is_neither_read_nor_written(elsewhere):
    before = contents(elsewhere)
    for line in ("resume shared", "report shared", "compare out shared", f"{RUN} --output-dir shared"):
        ended = call(line)
        assert ended.status == 2
        assert "from the host node7" in ended.err
    assert contents(elsewhere) == before


def test_a_run_whose_host_has_died_is_read_and_resumed(elsewhere):
    last_touch = time.time() - claim.LIFETIME_S - 1
    os.utime(elsewhere / claim.FILE_NAME, (last_touch, last_touch))
    before = contents(elsewhere)
    assert robotrial.load(elsewhere).header.name == "in the log"
    assert contents(elsewhere) == before
    assert robotrial.resume(elsewhere).header.name == "in the log"
    assert not (elsewhere / claim.FILE_NAME).exists()


def test_a_lock_from_another_host_holds_however_old_it_is(out):
    with (out / claim.FILE_NAME).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        os.utime(file.fileno(), (0, 0))
        assert "Another command is writing" in call("resume out").err


def test_a_writer_keeps_its_claim_fresh_and_stops_when_it_is_taken_over(out, monkeypatch):
    monkeypatch.setattr(claim, "_TOUCH_S", 0.01)
    path = out / claim.FILE_NAME

    def write_on():
        with open_store(out, write=True) as store:
            os.utime(path, (0, 0))
            wait_for(lambda: path.stat().st_mtime > 0)
            path.write_text("another host's")
            store.spend({"too late": 1})

    with pytest.raises(RobotrialError, match="taken over"):
        write_on()
    assert path.read_text() == "another host's"
    assert "too late" not in robotrial.load(out).timing


@pytest.mark.parametrize("how", ["moved", "deleted", "store deleted"])
def test_a_folder_that_goes_away_during_a_run_is_an_error(how, finished):
    Path("hold").touch()
    with started(f"{RUN} --output-dir out") as command:
        command.wait_for(lambda: any(Path().glob("held_*")))
        if how == "moved":
            Path("out").rename("moved")
        elif how == "deleted":
            shutil.rmtree("out")
        else:
            STORE.unlink()
        Path("hold").unlink()
        ended = command.end()
    assert ended.status == 1
    assert "was moved, deleted or taken over" in ended.err
    assert "Traceback" not in ended.err
    assert not Path("out/summary.json" if how == "store deleted" else "out").exists()
    if how == "moved":
        assert 0 < robotrial.load("moved").n_unfinished < 8
        robotrial.resume("moved", num_envs=1, videos="none")
        assert hashes("moved") == hashes(finished)
