"""Installs a released commit beside this clone, with the packages that it pinned, and runs commands in it."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support.environments import OSMESA, ROOT

_ROBOCASA = "robocasa-placeholders"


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
        python = self.python(environment)
        variables["PYTHONPATH"] = str(self.folder / "tests")
        variables["PATH"] = os.pathsep.join([str(python.parent), os.environ["PATH"]])
        command = [python, "-m", *shlex.split(line)]
        return subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stdout=stdout, start_new_session=True)

    def run(self, line, cwd, statuses=(0,), **options):
        status = self.start(line, cwd, **options).wait()
        assert status in statuses, f"{line} ended with status {status}"

    def write_assets(self, folder):
        """Writes RoboCasa's placeholder assets under this folder, and returns their path."""
        self.run(f"support.robocasa_assets {shlex.quote(str(folder))}", folder, environment=_ROBOCASA)
        return str(folder / "placeholders/robocasa/models/assets")

    def run_in_kitchen(self, line, cwd, assets):
        self.run(line, cwd, environment=_ROBOCASA, ROBOCASA_ASSETS_PATH=assets, **OSMESA)

    def python(self, environment="main"):
        """The interpreter of one of the commit's environments, which is built on first use."""
        environments = self.folder / ".venvs"
        command = [sys.executable, self.folder / "dev", "env", environment]
        variables = os.environ | {"ROBOTRIAL_VENVS": str(environments)}
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True)
        return environments / environment / "bin/python"
