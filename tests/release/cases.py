"""The commands and options that are pinned. A release writes their results, and the tests run them again."""

CODE = "release.user_code"
WORLD = "release.user_world"
BLOCKS = "--problem stack2 --num-episodes 3 --episode-length-s 4 --num-workers 1"
"""The oracle is too slow for episodes 0 and 1, by 5 steps or more, and solves episode 2."""
TRACK = f"--task {CODE}:Track-v0 --num-episodes 40 --num-workers 1"
NO_EXTRAS = "--videos none --no-save-lerobot"

FINISHED_RUNS = {
    "finished": f"{BLOCKS} --policy oracle --video-height 36",
    "motionless": f"{BLOCKS} --policy zero {NO_EXTRAS}",
    "two_level": (
        f"--problem stack2 --episode-indices 2 --episode-length-s 6 --high-level {CODE}:PickThenStop --ll-oracle "
        f"--oracle-comparison --metric {CODE}:hand_height --save-step-metrics {NO_EXTRAS}"
    ),
    "served": (
        "--problem stack2 --num-episodes 1 --episode-length-s 0.12 --image-size 160x90 --videos none "
        f"--serve 'robotrial serve {CODE}:PixelFollower --port {{port}}'"
    ),
    "gym_solved": f"{TRACK} --policy {CODE}:Homing --label steps=2000 {NO_EXTRAS}",
    "gym_baseline": f"{TRACK} --policy {CODE}:StillInOddScenes --label steps=1000 {NO_EXTRAS}",
    "gym_nan": f"{TRACK} --policy {CODE}:NanInOddScenes {NO_EXTRAS}",
    "gym_seeded": (
        f"--task {CODE}:Track-v0 --episode-indices 0,1,7 --seed 3 --num-workers 1 --policy {CODE}:SeedFollower "
        "--policy-seed 1,2 --save-step-metrics"
    ),
    "own_world": (
        f"--task {WORLD}:Puck --policy {WORLD}:Damper --obs-transform {WORLD}:JoinedState --metric {WORLD}:speed "
        "--num-episodes 4 --episode-length-s 3.6 --num-workers 1"
    ),
}
"""The options of `robotrial run`, by the name of the run folder."""

INTERRUPTED_RUNS = {
    "interrupted": f"{BLOCKS} --policy oracle --num-envs 1 {NO_EXTRAS}",
    "gym_interrupted": f"{TRACK} --policy {CODE}:Homing --num-envs 1",
    "gym_killed": f"{TRACK} --policy {CODE}:Homing --num-envs 1",
    "gym_undecided": f"{TRACK} --policy {CODE}:Homing --num-envs 1 --baseline gym_baseline --stop-when-decided",
}
"""These got Ctrl-C, but for `gym_killed`, which got `kill -9` and has its trials in SQLite's write-ahead log."""

KITCHEN_POLICY = f"--policy {CODE}:KitchenWanderer --episode-length-s 1.6 --seed 42 --num-workers 1 --videos none"
COLLECTION = (
    """--task PickPlaceCounterToCabinet --robosuite-args '{"layout_ids": [1, 2], "style_ids": [1, 2]}' """
    f"{KITCHEN_POLICY} --num-episodes 2"
)

RUNS = [*FINISHED_RUNS, *INTERRUPTED_RUNS, "collected"]

COMPARISONS = {
    "blocks": "motionless finished",
    "gym": "gym_baseline gym_solved",
    "unfinished": "gym_baseline gym_solved gym_interrupted",
    "stopped": "gym_baseline gym_undecided",
}
"""The arguments of `robotrial compare`, whose JSON is kept as compare_NAME.json."""

EXITING = [
    "",
    "--version",
    "no-such-command",
    "run --no-such-flag",
    "run --problem no-such-problem --policy zero",
    f"run {TRACK} --policy zero --output-dir gym_solved",
    f"run {TRACK} --policy zero --baseline finished --dry-run",
    f"run {TRACK} --policy zero --baseline gym_solved --dry-run",
    "resume gym_baseline --baseline gym_solved --fail-on-regression",
    "resume gym_solved",
    "resume gym_solved --seed 1",
    "resume gym_nan",
    "resume no-such-folder",
    "compare gym_solved gym_baseline",
    "compare gym_solved gym_baseline --fail-on-regression",
    "compare gym_baseline gym_solved --fail-on-regression",
    "compare gym_solved finished",
    "compare gym_solved gym_seeded --force",
    "report no-such-folder",
    "capture finished --at 50 --output-dir midway",
    "capture motionless --at drop --output-dir no_states",
    "diagnose gym_solved --output-dir gym_baseline",
    "slice collected sliced --per-object 1",
    f"check-world --task {WORLD}:Puck",
]
"""Commands whose exit status is pinned. They run in the folder of the stored files."""

OPTION_SETS = {
    "server": {
        "problem": "stack3",
        "num_episodes": 2,
        "seed": 5,
        "serve": "python serve.py {port}",
        "server_per_worker": True,
        "server_memory_gb": 2.5,
        "serve_timeout_s": 30.0,
        "policy_seed": [1, 2],
        "seed_stride": 1000,
        "policy_timeout_s": 20.0,
        "action_horizon": 4,
        "action_key": "chunk",
        "obs_transform": "maniflow",
        "center_crop_ratio": 0.9,
        "obs_mode": "rgb+state",
        "image_size": "224x224",
        "depth": True,
        "batched": True,
        "control_mode": "arm_relative_joint_gripper_binary",
        "episode_length_s": 7.5,
        "episode_end": "horizon",
        "collision": "penalize",
        "goal_ori_yaw_tol_deg": 20.0,
        "strict_sides": True,
        "num_envs": 2,
        "num_workers": 1,
        "worker_timeout_s": 60.0,
        "output_dir": "planned",
        "videos": "failures",
        "video_height": 90,
        "save_lerobot": False,
        "save_step_metrics": True,
        "save_first_batch_data": True,
        "save_diagnostic_plots": True,
    },
    "latency": {
        "episode_set": "captured",
        "policy": "ws://127.0.0.1:8000",
        "unbatched": True,
        "high_level": f"{CODE}:PickThenStop",
        "hl_prompt": "build a tower",
        "hl_update_interval_ms": 400.0,
        "hl_update_interval_jitter_ms": 80.0,
        "estimated_hl_inference_time_ms": 120.0,
        "oracle_comparison": True,
        "physics": "gpu",
        "gpus": [],
        "ray_address": "auto",
        "ray_worker_gpus": 0.25,
    },
    "oracles": {
        "dataset_path": "dataset",
        "expected_episodes": 1,
        "episode_indices": "0",
        "init_after_hl_action": "flip",
        "robot_id": "droid_franka",
        "scene_preset": "sim2real",
        "verify_scene": False,
        "expert_timeout_scale": 2.0,
        "use_oracle": True,
        "ll_oracle": True,
        "async_hl": True,
        "async_hl_call_scale": 2.0,
        "ll_oracle_hl_call_scale": 4.0,
        "go_home": True,
    },
    "replay": {"dataset_path": "dataset", "replay": True},
    "smoke": {"problem": "unstack", "policy": "random", "smoke_test": True},
    "baseline": {
        "task": f"{CODE}:Track-v0",
        "task_args": "{}",
        "success_key": "success",
        "num_episodes": 40,
        "policy": "zero",
        "metric": [f"{WORLD}:speed"],
        "label": ["name=new", "steps=30000"],
        "baseline": "gym_baseline",
        "stop_when_decided": True,
        "fail_on_regression": True,
        "wandb": True,
        "wandb_project": "pins",
    },
}
"""Options for `robotrial run --dry-run`. With `REPLAY_OPTIONS`, they name every option."""

REPLAY_OPTIONS = {
    "replay_state_root": "collected/episodes",
    "episode_indices": "1",
    "per_object": 2,
    "robosuite_args": "{}",
    "repair_masses": False,
    "stages": [],
    "save_episodes": False,
}
"""These need RoboCasa's environment, where they are read for the replay of the collected set."""
