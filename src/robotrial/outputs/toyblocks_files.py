"""What `--toyblocks-results` adds to a run's files, where ToyBlocks' form differs from robotrial's."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.helpers.files import replacing
from robotrial.helpers.formats import to_json
from robotrial.outputs.commands import as_arguments
from robotrial.results.store import Header
from robotrial.runner.config import RunConfig


def with_sub_goal_names(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """A record whose `sub_goals` are only their names. The rest of what is known of them is in `sub_goal_details`."""
    if "sub_goals" not in record:
        return record
    details = record["sub_goals"]
    return {**record, "sub_goals": [sub_goal["name"] for sub_goal in details], "sub_goal_details": details}


def write_launch_files(folder: Path, header: Header) -> None:
    """Write the run's options as `launch_params.json`, and as a command that starts it anew in `launch_command.sh`."""
    with replacing(folder / "launch_params.json") as file:
        file.write(to_json(header.args | {"robotrial_version": header.robotrial_version}, indent=2) + "\n")

    config = RunConfig.from_stored(header.args)
    words = ["robotrial", "run"]
    for name, value in header.args.items():
        is_default = name in config.declared() and not config.is_given(name)
        if not (is_default or value is None or name == "output_dir"):
            words += as_arguments(name, value)

    with replacing(folder / "launch_command.sh") as file:
        file.write(f'cd {shlex.quote(header.working_directory)} && {shlex.join(words)} "$@"\n')
