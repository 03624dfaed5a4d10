"""A package outside the checkout adds a world with its own option, a wire format and a metric."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import Command, call
from support.environments import ROOT, python_of

import robotrial

SERVER = shlex.quote(f"{shlex.quote(sys.executable)} -m rink.wire --port {{port}}")
RUN = f"run --task rink --serve {SERVER} --policy 'jsonhttp://127.0.0.1:{{port}}' --num-episodes 4 --num-workers 1"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder into which the package is really installed, from a copy outside the checkout."""
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copytree(ROOT / "examples/plugin", folder / "source")
    uv = python_of("main").parents[2] / "uv/bin/uv"
    install = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", folder / "site", folder / "source"], check=True)
    return folder / "site"


@pytest.fixture
def installed(site, monkeypatch):
    """Runs a command in a new process that has the package. This process never has it."""
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    return lambda line: Command(line).end()


def test_a_package_adds_a_world_with_an_option_a_wire_format_and_a_metric(installed):
    icy = installed(f"{RUN} --metric puck_speed --output-dir icy")
    rough = installed(f"{RUN} --metric puck_speed --output-dir rough --friction 4")
    assert (icy.status, rough.status) == (0, 0), icy.err + rough.err

    # The runs are read, reported and compared where the package is not installed.
    runs = [robotrial.load(name) for name in ("icy", "rough")]
    assert [run.success.count for run in runs] == [4, 4]
    assert [run.header.protocol["options"] for run in runs] == [{"friction": 0.1}, {"friction": 4.0}]
    assert runs[0].header.policy_metadata["policy_class"] == "DampingPolicy"
    for on_ice, on_rough in zip(*(run.records() for run in runs), strict=True):
        assert 0 < on_rough["stats/puck_speed/max"] < on_ice["stats/puck_speed/max"]

    assert call("report rough").status == 0
    assert "--friction 4.0" in Path("rough/report.html").read_text()
    refused = call("compare icy rough")
    assert refused.status == 2
    assert "options.friction was 0.1 and is now 4.0" in refused.err

    changed = installed("resume rough --friction 1")
    assert changed.status == 2
    assert "--friction was 4.0 and is now 1.0" in changed.err
    assert installed("resume rough").status == 0


def test_the_option_is_a_flag_and_a_toml_key_of_its_task_alone(installed):
    assert "How strongly the ice slows the puck" in installed("run --help").out

    Path("rough.toml").write_text("friction = 2")
    plan = json.loads(installed("run --task rink --policy zero --config rough.toml --dry-run").out)
    assert plan["config"]["friction"] == 2

    too_high = installed("run --task rink --policy zero --friction 6")
    assert too_high.status == 2
    assert "--friction is 6.0. It must lie between 0 and 5." in too_high.err
    assert installed("run --task CartPole-v1 --policy zero --friction 1").status == 2
