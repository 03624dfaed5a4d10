"""The options of a user's task in a sweep, a comparison, a report and a diagnosis."""

import sys
from pathlib import Path

import pytest

import robotrial
from robotrial.outputs.report import write_report
from robotrial.workflows.diagnose.arms import arms_of
from robotrial.workflows.diagnose.run import stored_options

MODULE = """
from dataclasses import dataclass

from support.toy import Toy

import robotrial


@dataclass(frozen=True, kw_only=True)
class TiltOptions(robotrial.Options):
    tilt: float = 0.0


class Tilted(Toy):
    options_class = TiltOptions
"""
OPTIONS = {"task": "tilted_toy:Tilted", "num_episodes": 2, "episode_length_s": 0.2, "videos": "none", "num_workers": 1}


def test_a_task_s_option_is_carried_along_and_read_without_its_module(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    module = Path("tilted_toy.py")
    module.write_text(MODULE)
    swept = robotrial.sweep(["zero"], tilt=0.5, output_dir="swept", **OPTIONS).runs["zero"]
    assert swept.header.args["tilt"] == 0.5
    robotrial.run(policy="zero", output_dir="level", **OPTIONS)

    # A diagnosis finds the module in the run's working directory, from any other.
    del sys.modules["tilted_toy"]
    sys.path.remove(str(Path.cwd()))
    folder = swept.folder.absolute()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path.parent)
        _, config = stored_options(folder)
    assert [arm.tilt for arm in arms_of(config, "a:High").values()] == [0.5] * 3

    del sys.modules["tilted_toy"]
    module.unlink()
    with pytest.raises(robotrial.InputError, match=r"protocols differ.*tilt"):
        robotrial.compare(["level", folder])
    comparison = robotrial.compare(["level", folder], force=True)
    assert comparison.settings == {"tilt": {"level": 0.0, "zero": 0.5}}
    assert any("differ in --tilt (level: 0.0; zero: 0.5)" in warning for warning in comparison.warnings)
    assert "--tilt 0.5" in write_report(folder).read_text()
