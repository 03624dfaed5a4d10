"""Small runs for the tests of the pages."""

import json
import shutil
import sqlite3
from contextlib import closing

import robotrial
from support.planted_toy import PLANTED_TOY
from support.toy import TOY

HZ = 10
"""The steps in a second of all these toys."""
STRESS_OPTIONS = {"task": PLANTED_TOY, "num_episodes": 30, "episode_length_s": 2, "num_workers": 1, "refine": 1}


def toy_run(folder, policy, **options):
    """Twenty scenes under two seeds, with so little time that `Seeker` fails in some."""
    options |= {"num_episodes": 20, "policy_seed": (1, 2), "seed": 5, "episode_length_s": 0.7, "num_workers": 1}
    return robotrial.run(task=TOY, policy=policy, output_dir=folder, **options)


def edited(run, folder, **changes):
    """A copy of the run in which the records have these values."""
    shutil.copytree(run.folder, folder)
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute("UPDATE trials SET record = json_patch(record, ?)", [json.dumps(changes)])
    return folder
