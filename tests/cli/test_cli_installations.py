"""Installations that are not a workstation's: a pyarrow that refuses its NumPy, and a read-only home."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import UNPRIVILEGED, read_json, started
from support.toy import TOY

from robotrial.helpers import caches


@pytest.fixture
def _mismatched_pyarrow(monkeypatch):
    """It fails as pyarrow 26 and later do beside NumPy 1. The blocks world is left out, to save time."""
    Path("site").mkdir()
    Path("site/pyarrow.py").write_text("raise ImportError('pyarrow requires NumPy 2.0 or newer')")
    Path("site/sitecustomize.py").write_text("import sys\nsys.modules['mujoco_warp'] = None")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))


def ended(line):
    """Run a command in a process of its own, and return how it ended."""
    with started(line) as command:
        return command.end()


@pytest.mark.usefixtures("_mismatched_pyarrow")
def test_a_run_needs_no_pyarrow_and_what_does_names_the_mend():
    run = ended(f"run --task {TOY} --policy zero --num-episodes 1 --videos none --output-dir out")
    assert run.status == 0
    assert read_json("out/summary.json")["n_unfinished"] == 0
    render = ended("render out")
    assert render.status == 2
    for text in (run.err, render.err):
        assert "pip install 'pyarrow" in text
        assert "Traceback" not in text


@pytest.mark.usefixtures("_mismatched_pyarrow")
def test_doctor_fails_on_a_pyarrow_that_cannot_be_imported():
    doctor = ended("doctor")
    (failure,) = [line for line in doctor.out.splitlines() if line.startswith("FAILED")]
    assert doctor.status == 1
    assert "requires NumPy 2.0" in failure
    assert "pip install 'pyarrow" in failure


@pytest.fixture
def environment(monkeypatch):
    """Environment variables that name no cache, with a home and a temporary folder in the working directory."""
    Path("tmp").mkdir()
    variables = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    variables |= {"HOME": str(Path("home").absolute()), "TMPDIR": str(Path("tmp").absolute())}
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(caches.tempfile, "tempdir", variables["TMPDIR"])
    return variables


def test_the_blocks_world_starts_warp_under_a_read_only_home(environment):
    Path("home").mkdir(mode=0o555)
    code = (
        "import warp, robotrial\n"
        "from robotrial.worlds.registry import open_task\n"
        "open_task(robotrial.RunConfig(problem='stack2'))\n"
        "warp.init()\n"
        "print(warp.config.kernel_cache_dir)\n"
    )
    words = [*shlex.split(UNPRIVILEGED), sys.executable, "-c", code]
    output = subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stdout
    assert Path(output.splitlines()[-1]).is_relative_to(Path("tmp").absolute())


def test_a_cache_that_works_or_that_the_user_placed_stays(environment):
    before = dict(environment)
    caches.redirect_unwritable()
    assert environment == before
    environment |= {"HOME": os.devnull, "WARP_CACHE_PATH": "mine"}
    caches.redirect_unwritable()
    assert environment["WARP_CACHE_PATH"] == "mine"
    assert Path(environment["NUMBA_CACHE_DIR"]).parent.stat().st_mode & 0o777 == 0o700


def test_a_temporary_cache_that_others_can_write_to_is_not_used(environment):
    environment["HOME"] = os.devnull
    planted = Path(environment["TMPDIR"], f"robotrial-cache-{os.getuid()}")
    planted.mkdir()
    planted.chmod(0o777)
    caches.redirect_unwritable()
    assert not Path(environment["WARP_CACHE_PATH"]).is_relative_to(planted)
