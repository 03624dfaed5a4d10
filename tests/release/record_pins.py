"""Records what the installed robotrial offers and reads. `write_pins` runs this in a release's environment.

It starts in the folder of the stored files, and takes the folder for the tables that are kept as text.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

from PIL import Image
from release import cases, interface, observing, scenes
from support.commands import call

import robotrial


def write_table(path, table):
    """JSON with one line for each key."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_interface(tables):
    write_table(tables / "names.json", interface.describe_names())
    write_table(tables / "modules.json", interface.describe_modules(Path(robotrial.__file__).parent))
    write_table(tables / "flags.json", {name: interface.describe_flags(name) for name in interface.list_commands()})


def record_scenes(tables, files):
    write_table(tables / "machine.json", observing.describe_machine())
    write_table(tables / "episodes.json", {problem: scenes.episode_hashes(problem) for problem in scenes.PROBLEMS})
    write_table(tables / "observation.json", scenes.observation_layout())
    (files / "pictures").mkdir()
    for problem in scenes.PICTURED_PROBLEMS:
        for camera, picture in scenes.default_pictures(problem).items():
            Image.fromarray(picture).save(files / f"pictures/{problem}_{camera}.png")


def record_readings(tables, files):
    for name in cases.RUNS:
        write_table(files / f"as_read/{name}.json", observing.read_run(name))
    for name, runs in cases.COMPARISONS.items():
        write_table(files / f"compare_{name}.json", observing.printed_json(f"compare {runs} --json"))
    plans = {}
    for name, options in cases.OPTION_SETS.items():
        plans[name] = observing.printed_json(f"run {observing.as_toml(options)} --dry-run")
    write_table(tables / "plans.json", plans)


def record_changes(tables, files):
    write_table(tables / "statuses.json", {line: call(line).status for line in cases.EXITING})
    for name in cases.INTERRUPTED_RUNS:
        robotrial.resume(name)
        write_table(files / f"as_resumed/{name}.json", observing.read_run(name))


def main(tables):
    files = Path.cwd()
    record_interface(tables)
    record_scenes(tables, files)
    with chdir(shutil.copytree(files, "../copy")):  # Even reading a killed run changes its files.
        record_readings(tables, files)
        record_changes(tables, files)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
