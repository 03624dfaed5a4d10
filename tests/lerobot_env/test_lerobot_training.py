"""From `generate` through the stock `lerobot-train` to a run of its checkpoint, with nothing converted in between."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

import robotrial

SOLVED = """(define (problem solved) (:domain blocks-tamp) (:objects block_red - block workspace_table - table)
  (:init (on_table block_red workspace_table)) (:goal (on_table block_red workspace_table)))"""
TINY_ACT = """
    --policy.type=act --policy.pretrained_backbone_weights=null
    --policy.chunk_size=5 --policy.n_action_steps=5 --policy.dim_model=32 --policy.dim_feedforward=64
    --policy.n_encoder_layers=1 --policy.n_vae_encoder_layers=1 --policy.optimizer_lr=1e-3
"""
ON_THIS_MACHINE = "--policy.device=cpu --policy.push_to_hub=false --dataset.video_backend=pyav --num_workers=0"
LARGEST_NORMAL_LOSS = 200
"""ACT starts below 100. A row that is badly normalised gives it hundreds of thousands."""


def train(dataset, output, steps, batch_size, policy=TINY_ACT):
    """Run the trainer's own command, and return the loss of each step."""
    command = [Path(sys.executable).with_name("lerobot-train"), *policy.split(), *ON_THIS_MACHINE.split()]
    command += ["--dataset.repo_id=local/demos", f"--dataset.root={dataset}", f"--output_dir={output}"]
    command += [f"--steps={steps}", f"--batch_size={batch_size}", "--log_freq=1"]
    variables = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(output.with_name("cache"))}
    ended = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert ended.returncode == 0, ended.stderr

    losses = [float(loss) for loss in re.findall(r" loss:(\S+)", ended.stderr)]
    assert len(losses) == steps
    assert all(loss < LARGEST_NORMAL_LOSS for loss in losses), losses
    return losses


def play(checkpoint, folder, **options):
    """Run one trial. Returns the text of the run's summary, and the rows of its dataset."""
    result = robotrial.run(policy=f"lerobot:{checkpoint}", videos="none", output_dir=folder, **options)
    (record,) = result.records()
    assert record["error"] is None
    rows = pq.read_table(folder / "lerobot_dataset/data/chunk-000/file-000.parquet").to_pydict()
    return (folder / "summary.json").read_text(), rows


def test_act_learns_from_states_and_its_checkpoint_runs(tmp_path):
    scenes = {"problem": "stack2", "num_episodes": 1, "num_workers": 1}
    demonstrations = robotrial.generate(**scenes, cameras=False, output_dir=tmp_path / "demos")
    steps, batch_size = 8, 32
    assert steps * batch_size >= demonstrations.num_frames  # So the closing row is among them.

    losses = train(tmp_path / "demos", tmp_path / "act", steps, batch_size)
    assert losses[-1] < losses[0]

    summary, rows = play(tmp_path / "act", tmp_path / "run", **scenes, seed=1, episode_length_s=0.4)
    assert "observation.environment_state = the blocks' poses" in summary
    assert rows["observation.state"][-1] != rows["observation.state"][0]


def test_act_takes_pictures_and_the_prompt_of_a_lean_dataset(tmp_path):
    problem = tmp_path / "solved.pddl"
    problem.write_text(SOLVED)
    scenes = {"problem": str(problem), "num_episodes": 1, "num_workers": 1, "episode_length_s": 0.08}
    robotrial.generate(**scenes, image_size="32x32", encode_prompt=True, lean=True, output_dir=tmp_path / "demos")

    train(tmp_path / "demos", tmp_path / "act", steps=2, batch_size=2)

    summary, _ = play(tmp_path / "act", tmp_path / "run", **scenes)
    assert "observation.environment_state = the prompt as numbers" in summary
    assert "the camera gripper_camera, 32x32" in summary
