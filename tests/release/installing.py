"""Installs a released commit beside this clone, with the packages that it pinned, and runs commands in it."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support.environments import ROOT


class Installation:
    """`folder` keeps the commit's source and its environments. The commit must be in the history of this clone."""

    def __init__(self, commit, folder):
        self.folder = folder
        if not (folder / "dev").exists():
            exported = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
            with tarfile.open(fileobj=io.BytesIO(exported.stdout)) as archive:
                archive.extractall(folder, filter="data")
        leaving_out = shutil.ignore_patterns("pins", "__pycache__")
        shutil.copytree(Path(__file__).parent, folder / "tests/release", ignore=leaving_out, dirs_exist_ok=True)

    def start(self, line, cwd, environment="main", stdout=None, **variables):
        """Starts `python -m LINE` in a process group of its own. No module of this clone is on its path."""
        programs = self._build(environment) / "bin"
        variables["PYTHONPATH"] = str(self.folder / "tests")
        variables["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])
        command = [programs / "python", "-m", *shlex.split(line)]
        return subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stdout=stdout, start_new_session=True)

    def run(self, line, cwd, statuses=(0,), **options):
        status = self.start(line, cwd, **options).wait()
        assert status in statuses, f"{line} ended with status {status}"

    def collect(self, options, cwd, assets_folder):
        """Runs `robotrial collect` in RoboCasa, on placeholder assets."""
        environment = "robocasa-placeholders"
        self.run(f"support.robocasa_assets {assets_folder}", cwd, environment=environment)
        assets = assets_folder / "placeholders/robocasa/models/assets"
        variables = {"ROBOCASA_ASSETS_PATH": str(assets), "MUJOCO_GL": "osmesa"}
        self.run(f"robotrial collect {options}", cwd, environment=environment, **variables)

    def _build(self, environment):
        environments = self.folder / ".venvs"
        command = [sys.executable, self.folder / "dev", "env", environment]
        variables = os.environ | {"ROBOTRIAL_VENVS": str(environments)}
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True)
        return environments / environment
