"""Holds the page for ToyBlocks' users to the code: its commands run, and no flag of ToyBlocks goes unanswered."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.datasets import demonstrated
from support.environments import ROOT
from support.manual import blocks, shell_commands, tables
from support.toyblocks_server import ManiFlow, TwoLevel, toyblocks_server

from robotrial import RunConfig
from robotrial.cli.config_file import read_options
from robotrial.cli.toyblocks_flags import ADVICE
from robotrial.config.text import flag

PAGE = ROOT / "docs/reference/toyblocks.md"

LAUNCH_EVAL = """
    policy replay replay-clip-stats smoke-test dry-run output dataset-path task-name episode-indices queue-limit
    allow-duplicate-episodes init-after-hl-action queue-log-level usd-library num-envs num-eval-gpus episode-length-s
    expert-timeout-scale episode-end collision goal-ori-yaw-tol-deg post-place-lift model-path config-path stats-path
    train-config-path action-mode policy-seed replicate-noise hl-model-path hl-prompt no-hl-prev-action use-oracle
    hl-max-new-tokens oracle-comparison async-hl async-hl-call-scale ll-oracle ll-oracle-hl-call-scale go-home
    hl-update-interval-ms hl-update-interval-jitter-ms estimated-hl-inference-time-ms save-hl-latency-video
    obs-transform action-horizon robot-id scene-preset center-crop-ratio depth-aug enable-crop use-calibrated-cameras
    use-render-params replay-block-identity wave-resets eval-table-z-offset replay-gripper-close-target save-lerobot
    lerobot-dataset-name num-shards video-codec save-sensor-obs-video save-hl-overlay-video save-step-metrics
    save-diagnostic-plots save-first-batch-data deterministic-cuda wandb wandb-project out-subdir policy-name problem-id
    legacy-ee-pos
"""
EVALUATE = """
    task num-eval-steps num-episodes obs-mode control-mode seed exp-name env-spacing device headless enable-cameras
    kit-args rendering-mode env-cfg env-cfg.robot-id env-cfg.track-collisions random-actions policy-host policy-port
    action-key unbatched sync-action-chunks queue-url ingest-camera-intrinsics render-replay-assets-paths verify-scene
    render-replay-warmup-frames verify-scene-strict pddl-problem-file hl-from-model output-dir video-fps video-env-ids
    save-video-all-envs video-camera drop-cameras hl-overlay-camera save-expert-video max-steps-per-video track-metrics
    track-joint-metrics track-ee-metrics tamper-output-dir tamper-capture-successes tamper-max-states wandb-entity
    tamper-source-env-path wandb-group wandb-name wandb-job-type wandb-tags wandb-log-interval-seconds debug
    enable-viewer
"""
THEIR_FLAGS = {f"--{name}" for name in f"{LAUNCH_EVAL} {EVALUATE}".split()}

SERVED = "--dataset-path my_dataset --policy ws://127.0.0.1:1"
COMMANDS_OF_TAKEN_FLAGS = [
    f"""{SERVED} --smoke-test --episode-indices 0,0 --allow-duplicate-episodes --num-envs 3 --robot-id droid_franka
    --eval-table-z-offset -0.02 --use-calibrated-cameras --episode-length-s 9 --collision off --goal-ori-yaw-tol-deg 9
    --obs-transform maniflow --action-horizon 9 --center-crop-ratio 0.9 --action-key a --unbatched --obs-mode rgb+state
    --control-mode arm_joint_gripper_binary --hl-prompt stack --async-hl --async-hl-call-scale 2 --go-home
    --output-dir out --no-save-lerobot --save-step-metrics --save-diagnostic-plots --wandb --wandb-project p
    --policy-seed 3 --depth-aug ejbl --scene-preset sim2real --episode-end ll_done --no-verify-scene""",
    f"""{SERVED} --num-episodes 1 --expert-timeout-scale 2 --post-place-lift 0.035 --hl-update-interval-ms 400
    --hl-update-interval-jitter-ms 40 --estimated-hl-inference-time-ms 80 --use-render-params --use-oracle
    --init-after-hl-action flip --save-first-batch-data""",
    f"{SERVED} --ll-oracle --ll-oracle-hl-call-scale 2 --oracle-comparison",
    "--dataset-path my_dataset --replay --replay-clip-stats stats.json --replay-gripper-close-target 0.7",
    "--task support.toy:Toy --policy zero --seed 1",
]

PROBLEM = """
(define (problem my_problem) (:domain blocks-tamp)
  (:objects block_red block_green - block workspace_table - table)
  (:init (on_table block_red workspace_table) (on_table block_green workspace_table))
  (:goal (on block_green block_red)))
"""
STAND_IN_SERVER = """
import sys, threading
from support.toyblocks_server import ManiFlow, toyblocks_server

with toyblocks_server(ManiFlow(), port=int(sys.argv[sys.argv.index("--port") + 1])):
    threading.Event().wait()
"""
# To save time. Of a repeated flag, the last value counts.
SMALL_RUN = "--num-episodes 1 --videos none"
SMALL_DATASET = "--no-cameras --num-workers 1"
ADDED_FLAGS = {"run": SMALL_RUN, "generate": f"{SMALL_DATASET} --num-episodes 1", "recover": SMALL_DATASET}


def rows_under(*heading):
    """The rows of the page's tables that have this heading."""
    return [row for head, *rows in tables(PAGE) if tuple(head) == heading for row in rows]


def spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def taken_flags():
    same = [span for _, cell in rows_under("Topic", "Flags") for span in spans(cell)]
    differing = [span for cell, _ in rows_under("Flag", "Here") for span in spans(cell)]
    return {*same, *differing}


def advice_by_flag():
    return {span: advice.replace("`", "") for cell, advice in rows_under("Flag", "Advice") for span in spans(cell)}


def with_underscores(line):
    return re.sub(r"(?<=--)[\w.-]+", lambda name: name[0].replace("-", "_"), line)


@pytest.fixture
def _dataset():
    rows = [("reorient", "left_flip"), *[("pnp_table_block", "block_red")] * 4]
    demonstrated(Path("my_dataset"), *[rows] * 20, per_file=20)


def test_the_page_has_every_flag_of_toyblocks_and_the_program_s_advice():
    assert taken_flags() | advice_by_flag().keys() >= THEIR_FLAGS >= taken_flags()
    in_program = {name.replace("=", " "): advice for group, advice in ADVICE.items() for name in group.split()}
    assert advice_by_flag() == in_program


@pytest.mark.parametrize("spelling", [str, with_underscores])
def test_a_flag_that_is_not_taken_is_refused_with_its_advice(spelling):
    for their_flag, advice in advice_by_flag().items():
        switched_off = their_flag.replace("--", "--no-") if " " not in their_flag else their_flag
        for given in (their_flag, switched_off.replace("no-no-", "no-")):
            ended = call(f"run --problem stack2 {spelling(given)}")
            assert (ended.status, advice in ended.err) == (2, True), (given, ended.err)


@pytest.mark.usefixtures("_dataset")
@pytest.mark.parametrize("spelling", [str, with_underscores])
def test_a_flag_that_is_taken_reaches_the_plan_and_is_not_idle(spelling):
    bands = {"q01": [-3.0] * 7, "q99": [3.0] * 7}
    Path("stats.json").write_text(json.dumps({"action.joint_target": bands}))
    defaults = RunConfig().to_json()

    reached = {"--dry-run"}
    for flags in COMMANDS_OF_TAKEN_FLAGS:
        ended = call(spelling(f"run {flags} --dry-run"))
        assert ended.status == 0, ended.err
        plan = json.loads(ended.out)
        assert not [note for note in plan["notes"] if "no effect" in note]
        changed = {flag(name) for name, value in plan["config"].items() if value != defaults[name]}
        reached |= changed & set(flags.replace("--no-", "--").split())
    assert reached == taken_flags()


def test_one_message_answers_a_whole_command_even_if_its_task_is_unknown():
    ended = call("run --task my_dataset-v0 --policy_host localhost --policy_port=8000 --env-cfg.sim.dt 0.01")
    assert ended.err.splitlines()[1:] == [
        "  --policy-host, --policy-port: Use --policy ws://HOST:PORT.",
        "  --env-cfg.sim.dt: It needs Isaac Sim.",
    ]
    assert "give its --dataset-path" in call("run --task my_dataset-v0 --policy zero").err
    assert "use --high-level none" in call("run --problem stack2 --policy zero --no-use_oracle --dry-run").err


def test_a_file_of_options_gets_the_same_advice():
    Path("mine.toml").write_text("Queue_Limit = 5\n")
    assert "--queue-limit: Use --num-episodes." in call("run --config mine.toml").err
    assert "Did you mean 'toyblocks'?" in call("run --config toyblock").err


def test_the_page_lists_the_preset():
    listed = {span for cell, _, _ in rows_under("Flag", "Ours", "The preset") for span in spans(cell)}
    assert listed == set(map(flag, read_options(Path("toyblocks"))))


@pytest.mark.usefixtures("_dataset")
def test_the_commands_run_and_write_the_listed_metrics(monkeypatch):
    Path("my_problem.pddl").write_text(PROBLEM)
    Path("toyblocks/serving").mkdir(parents=True)
    Path("toyblocks/serving/serve_maniflow_policy.py").write_text(STAND_IN_SERVER)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)

    low = ManiFlow((1, 0, -1, *[1] * 7), action_dim8="play_mode")
    with toyblocks_server(low) as low_url, toyblocks_server(TwoLevel(low, ["place on table"])) as two_level_url:
        stand_ins = {"ws://127.0.0.1:8000": low_url, "ws://127.0.0.1:8001": two_level_url}
        for block in blocks(PAGE):
            for _, command, *words in shell_commands(block):
                words = [stand_ins[word] if word.startswith("ws://") else word for word in words]
                line = f"{command} {shlex.join(words)} {ADDED_FLAGS.get(command, '')}"
                if command == "run" and not {"--replay", "--expert_timeout_scale"}.intersection(words):
                    line += " --episode-length-s 0.2"
                ended = call(line)
                assert ended.status == 0, (line, ended)
                assert "no effect" not in ended.out + ended.err, line

    assert read_json("round1_data/meta/info.json")["total_episodes"] == 2

    written = set()
    for path in Path("runs").glob("*/eval_episodes.json"):
        written.update(*read_json(path))
    needing_videos = ("video_path", "expert_video")
    for _, cell in rows_under("Topic", "Keys"):
        for key in spans(cell):
            pattern = re.compile(re.sub("[A-Z]+", r"\\w+", key))
            assert key.startswith(needing_videos) or any(map(pattern.fullmatch, written)), key


def test_a_sweep_takes_the_preset_and_the_flags_of_a_high_level():
    low = ManiFlow(action_dim8="play_mode")
    flags = f"--problem stack2 --async-hl --go-home --episode-length-s 0.04 {SMALL_RUN} --output-dir sweep"
    with toyblocks_server(low) as url:
        ended = call(f"sweep {url} --config toyblocks {flags}")
    assert (ended.status, len(low.requests)) == (0, 1), ended.err
