import json
from types import SimpleNamespace

import pytest
from support.commands import call

from robotrial import RunConfig
from robotrial.outputs.report.rerun import rerun_command


@pytest.mark.parametrize(
    "options",
    [
        {"ll_oracle": True, "high_level": "support.faulty_levels:WrongBlock", "hl_prompt": "-a b", "go_home": True},
        {"policy": "ws://127.0.0.1:1", "use_oracle": True, "hl_update_interval_ms": 400},
    ],
)
def test_the_command_of_a_trial_keeps_the_high_level(options):
    stored = json.loads(json.dumps(RunConfig(problem="stack2", episode_length_s=5, videos="all", **options).to_json()))
    line = rerun_command(SimpleNamespace(args=stored, working_directory=".")).removeprefix("cd . && robotrial ")
    assert json.loads(call(f"{line} --dry-run").out)["config"] == stored
