"""What the installed RoboCasa says of its target tasks and its splits.

python -m support.robocasa_registry OUTPUT     in RoboCasa's environment
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from robocasa.utils.dataset_registry import TARGET_TASKS
from robocasa.utils.dataset_registry_utils import get_task_horizon
from robocasa.utils.env_utils import create_env


def arguments_of(split):
    """The arguments of `robosuite.make` that RoboCasa sets for a split."""
    with patch("robosuite.make", dict):
        plain = create_env("CloseDrawer")
        of_split = create_env("CloseDrawer", split=split)
    return {name: value for name, value in of_split.items() if value != plain[name]}


if __name__ == "__main__":
    tasks = [[name, task, get_task_horizon(task)] for name, members in TARGET_TASKS.items() for task in members]
    splits = {split: arguments_of(split) for split in ("pretrain", "target")}
    Path(sys.argv[1]).write_text(json.dumps({"tasks": tasks, "splits": splits}))
