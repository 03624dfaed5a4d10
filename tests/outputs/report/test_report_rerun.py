import json
from types import SimpleNamespace

import pytest
from support.commands import call
from support.mixed_toys import WIDE
from support.toy import TOY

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


def test_the_command_of_a_trial_does_not_expect_all_episodes_of_its_run():
    config = RunConfig(task=f"{TOY},{WIDE}", policy="zero", episodes_per_task=2, expected_episodes=4)
    line = rerun_command(SimpleNamespace(args=config.to_json(), working_directory="."))
    ended = call(f"{line.removeprefix('cd . && robotrial ')} --episode-indices 1 --dry-run")
    assert ended.status == 0, ended.err
