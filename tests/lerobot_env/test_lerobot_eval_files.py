"""What lerobot-eval really writes is read with the rates that it prints, and pairs with a run on the same seeds."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import call
from support.environments import ROOT

from robotrial import compare
from robotrial.comparison.loading import load_run

CHECKPOINT = ROOT / "examples/pusht/checkpoint"
LEROBOT_EVAL = """
import json
from lerobot.scripts import lerobot_eval

def keeping_result(*arguments, eval_policy=lerobot_eval.eval_policy, **options):
    result = eval_policy(*arguments, **options)
    with open("older.json", "w") as file:
        json.dump(result, file)
    return result

lerobot_eval.eval_policy = keeping_result
lerobot_eval.main()
"""
"""The command, which also saves the result of its one task. Up to lerobot 0.3, that was the whole eval_info.json."""


def test_both_layouts_have_the_printed_rates_and_pair_with_a_run():
    flags = "--env.type=pusht --env.obs_type=environment_state_agent_pos --eval.n_episodes=3 --eval.batch_size=1"
    # Within this limit, the checkpoint solves only some of the scenes.
    flags += " --env.episode_length=120 --seed=1002 --output_dir=outputs/theirs"
    command = [sys.executable, "-c", LEROBOT_EVAL, f"--policy.path={CHECKPOINT}", *flags.split()]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    printed = ended.stdout + ended.stderr
    assert ended.returncode == 0, printed
    rate = float(re.search(r"'pc_success': ([\d.]+)", printed)[1]) / 100
    mean_return = float(re.search(r"'avg_sum_reward': ([\d.]+)", printed)[1])
    assert 0 < rate < 1

    theirs = Path("outputs/theirs").rename("moved")
    for path in (theirs, theirs / "eval_info.json", "older.json"):
        run = load_run(path, {"seed": 1002})
        assert (run.success.rate, run.success.n, run.notes) == (pytest.approx(rate), 3, ())
        assert sum(row.env_return for row in run.rows) / 3 == pytest.approx(mean_return)
    assert load_run(theirs).rows[2].video_path == Path("moved/videos/pusht_0/eval_episode_2.mp4").absolute()

    flags = "--episode-indices 2-4 --episode-length-s 12 --num-workers 1 --videos none --output-dir ours"
    ended = call(f"run --task pusht@lerobot --policy lerobot:{CHECKPOINT} {flags}")
    assert ended.status == 0, ended.err
    for pair in compare(["ours", theirs, "older.json"], labels=[{}, {"seed": 1002}, {}]).pairs:
        assert (pair.success.n_scenes, pair.flipped) == (3, ())
    assert not compare(["ours", theirs]).pairs[0].success.paired
