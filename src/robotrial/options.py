"""The fields of `RunConfig`, by topic. Each is a flag of `robotrial run`, and states its role."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TypeVar

ControlMode = Literal[
    "arm_joint_gripper_binary",
    "arm_relative_joint_gripper_binary",
    "arm_relative_joint_target_gripper_binary",
    "arm_raw_relative_joint_gripper_binary",
    "arm_relative_joint_no_gripper",
]
ObsMode = Literal["rgb", "state", "rgb+state"]


class Role(StrEnum):
    """How an option bears on a score. It decides what a resume may change, and what a comparison warns of."""

    EPISODES = "episodes"
    """It chooses the episodes. The protocol holds their content."""
    RULES = "rules"
    """It changes the world or its scoring. The protocol holds its value."""
    POLICY = "policy"
    """It changes the policy, or what the policy sees and how it is played."""
    MACHINERY = "machinery"
    """It cannot change a score."""


_T = TypeVar("_T")
OfEpisodes = Annotated[_T, Role.EPISODES]
OfRules = Annotated[_T, Role.RULES]
OfPolicy = Annotated[_T, Role.POLICY]
OfMachinery = Annotated[_T, Role.MACHINERY]


@dataclass(frozen=True, kw_only=True)
class EpisodeOptions:
    dataset_path: OfEpisodes[Path | None] = None
    """A LeRobot dataset (v3.0 or v2.1) in ToyBlocks' layout. Each trial starts from an episode's first row."""
    problem: OfEpisodes[str | None] = None
    """A .pddl file, or one of stack2, stack3, unstack, mix, spell[:WORD] and spell_turned[:WORD]."""
    episode_set: OfEpisodes[Path | None] = None
    """A folder of robotrial capture. Each trial starts from one of its states."""
    task: OfEpisodes[str | None] = None
    """A RoboCasa, robosuite or LIBERO task, a Gymnasium or Isaac Lab id as module:Env-v0, or your own module:Task."""
    task_args: OfRules[str] = "{}"
    """Further arguments of gymnasium.make, as in '{"reward_type": "sparse"}', or Isaac Lab's overrides."""
    replay_state_root: OfEpisodes[Path | None] = None
    """A set of saved RoboCasa or robosuite episodes. Each trial starts from one, restored exactly."""
    expected_episodes: OfMachinery[int | None] = None
    """Refuse a dataset or set that holds another number of episodes."""
    per_object: OfEpisodes[int | None] = None
    """Run only the first N episodes of each object, or of each task of a LIBERO suite."""
    num_episodes: OfEpisodes[int | None] = None
    """How many episodes to run. Unset: all of a dataset, or 100 scenes of a problem."""
    episode_indices: OfEpisodes[str | None] = None
    """Which episodes to run, as "0,3,10-19" or @FILE."""
    seed: OfEpisodes[int] = 0
    """Seeds the scenes that are sampled, and nothing else."""
    init_after_hl_action: OfRules[str | None] = None
    """Start each episode of a dataset after the last of these actions in its demonstration, as in flip,rotate."""
    robot_id: OfRules[str | None] = None
    """Use this robot in place of the dataset's."""
    scene_preset: OfRules[str | None] = None
    """Use this scene in place of the dataset's."""
    verify_scene: OfMachinery[bool] = True
    """Compare each scene of a dataset with its recording. A hard mismatch makes the trial an error."""
    robosuite_args: OfRules[str] = "{}"
    """Further arguments of robosuite.make, as in '{"robots": "Panda"}'."""
    repair_masses: OfRules[bool] = False
    """Undo the change of masses that a saved XML has. This changes the benchmark."""


@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    policy: OfPolicy[str | None] = None
    """oracle, zero, random, ws://HOST:PORT, wss://, gr00t:// or package.module:Class. Commas separate replicas."""
    replay: OfRules[bool] = False
    """Play the dataset's recorded actions in place of a policy, and report how far the outcome diverges."""
    serve: OfPolicy[str | None] = None
    """A shell command that starts your policy server on {port}. It is started, awaited and stopped for you."""
    server_per_worker: OfMachinery[bool] = False
    """Start the server of --serve once for each worker, on that worker's GPU."""
    server_memory_gb: OfMachinery[float | None] = None
    """The GPU memory that one server needs. The run is refused if a card has too little free."""
    serve_timeout_s: OfMachinery[float] = 900.0
    """How long the server of --serve may take to start."""
    policy_seed: OfPolicy[tuple[int, ...]] = (0,)
    """Each episode is run once under each of these seeds, as in 1,2,3."""
    seed_stride: OfPolicy[int | None] = None
    """Send policy_seed + episode_index * N + step as the seed, in place of a mix of the three."""
    policy_timeout_s: OfMachinery[float] = 600.0
    """The deadline for one call to a policy server."""
    action_horizon: OfPolicy[int | None] = None
    """How many actions of a chunk are played. Unset: as the policy or the transform asks, else all."""
    action_key: OfPolicy[str] = "actions"
    """The key of the actions in the policy's reply."""
    obs_transform: OfPolicy[str | None] = None
    """maniflow, maniflow_blocks_table, droid, droid_jointpos, libero, gr00t, gr00t_nvidia or package.module:Name."""
    center_crop_ratio: OfPolicy[float | None] = None
    """The central share of each image that the maniflow transforms keep. Unset: 0.95."""
    obs_mode: OfPolicy[ObsMode | None] = None
    """What the policy sees besides the robot's joints. Unset: as it asks, else rgb."""
    image_size: OfPolicy[str | None] = None
    """The width and height of the cameras' images, as in 224x224. Unset: as the policy asks, else the world's own."""
    depth: OfPolicy[bool] = False
    """Send depth and intrinsics with each camera's image."""
    batched: OfMachinery[bool] = False
    """Send all environments in one request, although the server's metadata does not ask for it."""
    unbatched: OfMachinery[bool] = False
    """Send one request per environment, whatever the server's metadata says."""
    control_mode: OfPolicy[ControlMode | None] = None
    """How actions are read. Unset: as the policy or the transform asks, else absolute joint targets."""


@dataclass(frozen=True, kw_only=True)
class HighLevelOptions:
    high_level: OfPolicy[str | None] = None
    """Who gives commands: oracle, server, none, ws://HOST:PORT, hf:MODEL or package.module:Class. Unset: as suits."""
    use_oracle: OfPolicy[bool] = False
    """The same as --high-level oracle."""
    ll_oracle: OfPolicy[bool] = False
    """The low-level oracle executes the commands."""
    async_hl: OfPolicy[bool] = False
    """Ask the high level only at the start and when a play-mode low level ends a skill."""
    async_hl_call_scale: OfPolicy[float] = 0.0
    """If above 0, a trial under --async-hl ends after this many times the commands that the oracle needs."""
    ll_oracle_hl_call_scale: OfPolicy[float] = 3.0
    """The same limit under --ll-oracle."""
    hl_prompt: OfPolicy[str | None] = None
    """Give the high level this goal in place of each episode's."""
    hl_update_interval_ms: OfPolicy[float] = 0.0
    """The least simulated time between two calls to the high level."""
    hl_update_interval_jitter_ms: OfPolicy[float] = 0.0
    """Each interval is longer or shorter by up to this, as the policy seed decides."""
    estimated_hl_inference_time_ms: OfPolicy[float] = 0.0
    """The simulated time that a command takes to reach the low level."""
    oracle_comparison: OfPolicy[bool] = False
    """Record what the oracle would have said at each call to the high level."""
    go_home: OfPolicy[bool] = False
    """The low-level oracle leaves the front camera's view of the table after each skill that ends empty-handed."""


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    episode_length_s: OfRules[float | None] = None
    """The time limit, in simulated seconds. Unset: the task's own, which for blocks is 30."""
    expert_timeout_scale: OfRules[float] = 0.0
    """If above 0, each time limit is the length of the episode's demonstration times this."""
    episode_end: OfRules[Literal["goal", "horizon", "ll_done"]] = "goal"
    """End a trial when its goal is reached, only at the time limit, or when a play-mode policy stops."""
    collision: OfRules[Literal["end", "penalize", "off"]] = "end"
    """Moving a block that should stay fails the trial at once, fails it at its end, or is allowed."""
    success_key: OfRules[str] = "success"
    """The key of success in a Gymnasium or Isaac Lab environment's evaluate() or info."""
    goal_ori_yaw_tol_deg: OfRules[float] = 40.0
    """The turn that ori_of allows."""
    strict_sides: OfRules[bool] = False
    """Make on_left, on_right, on_front and on_back check the side."""
    stages: OfRules[tuple[str, ...]] = ()
    """Stages of your own for a robosuite task, as package.module:name, separated by commas."""
    metric: OfMachinery[tuple[str, ...]] = ()
    """Metrics of your own, as package.module:name, separated by commas."""


@dataclass(frozen=True, kw_only=True)
class RunningOptions:
    physics: OfRules[Literal["cpu", "gpu"]] = "cpu"
    """cpu is exact. gpu is for thousands of environments, and repeats only statistically."""
    num_envs: OfMachinery[int | None] = None
    """Environments per worker. Unset: 50; 1024 with GPU physics, 8 for Gymnasium and 1 for robosuite."""
    num_workers: OfMachinery[int | None] = None
    """Worker processes. Unset: one per entry of --gpus, else chosen from the cores."""
    gpus: OfMachinery[tuple[int, ...]] = ()
    """The GPUs that workers are placed on in turn, as in 2,3,2,3."""
    ray_address: OfMachinery[str | None] = None
    """Run the workers on the Ray cluster at HOST:PORT, or at auto. none runs them on this machine."""
    ray_worker_gpus: OfMachinery[float | None] = None
    """The share of a GPU that Ray gives each worker, as in 0.25, or 0. Unset: chosen from the nodes."""
    worker_timeout_s: OfMachinery[float | None] = None
    """A worker that makes no progress for this long is replaced. Unset: 1800 plus --policy-timeout-s."""
    output_dir: OfMachinery[Path | None] = None
    """The run folder. Unset: a new folder under runs/."""
    videos: OfMachinery[Literal["none", "sample", "failures", "all"]] = "sample"
    """Which trials get a video. sample is two successes and two failures."""
    video_height: OfMachinery[int | None] = None
    """The height of videos in pixels. Unset: 360 on a GPU; on the CPU 180, and every third step."""
    save_lerobot: OfMachinery[bool] = True
    """Keep the rollouts as a LeRobot dataset, under lerobot_dataset/ in the run folder."""
    save_step_metrics: OfMachinery[bool] = False
    """Write each trial's metrics, step by step, to a CSV file."""
    save_episodes: OfMachinery[bool] = False
    """Keep the start of each RoboCasa or robosuite episode as a set, under episodes/ in the run folder."""
    smoke_test: OfEpisodes[bool] = False
    """Default to 10 episodes of 3 seconds, in 1 worker with 2 environments."""


@dataclass(frozen=True, kw_only=True)
class ReportingOptions:
    label: OfMachinery[tuple[str, ...]] = ()
    """Facts about the checkpoint for comparisons, as in name=mimicgen,steps=30000."""
    baseline: OfMachinery[Path | None] = None
    """A finished run under the same protocol. This run ends in a comparison with it."""
    stop_when_decided: OfMachinery[bool] = False
    """Stop as soon as an anytime-valid test separates this run from --baseline."""
    fail_on_regression: OfMachinery[bool] = False
    """Exit with status 3 if this run is significantly worse than --baseline, and 1 if the verdict is withheld."""
    save_first_batch_data: OfMachinery[bool] = False
    """Keep the arrays of each worker's first call to the policy, as they were sent and received."""
    save_diagnostic_plots: OfMachinery[bool] = False
    """Draw the first call's inputs beside the dataset's frame, and commanded against reached joints."""
    wandb: OfMachinery[bool] = False
    """Log the finished run to Weights & Biases."""
    wandb_project: OfMachinery[str] = "robotrial"
    """The W&B project. W&B's own variables, such as WANDB_ENTITY and WANDB_TAGS, set the rest."""
