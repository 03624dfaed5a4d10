"""The import paths of earlier releases, and where their modules and names are now.

A module's row sends all its names to the new module. A name's row is for one that went elsewhere or was renamed.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

MOVED = {
    "arrow": "helpers.arrow",
    "caches": "helpers.caches",
    "cli.parsing:configured": "cli.run_flags:configured",
    "collecting": "workflows.collect",
    "comparison.api": "workflows.compare",
    "comparison.checkpoints": "workflows.checkpoints",
    "comparison.documents": "outputs.comparison.markdown",
    "comparison.documents:FORMAT_VERSION": "comparison.serialization:FORMAT_VERSION",
    "comparison.documents:as_json": "comparison.serialization:as_json",
    "comparison.measures:SceneMeans": "comparison.measures:EpisodeMeans",
    "comparison.pairing:Groups": "comparison.groups:Groups",
    "comparison.pairing:find_groups": "comparison.groups:find_groups",
    "comparison.pairing:letters": "comparison.letters:letters",
    "comparison.pairing:rates_of": "comparison.groups:rates_of",
    "comparison.publishing": "workflows.publishing",
    "comparison.sweep": "workflows.sweep",
    "comparison.tables": "outputs.comparison.tables",
    "comparison.terminal": "outputs.comparison.terminal",
    "config:ControlMode": "config.common:ControlMode",
    "config:LONGEST_TIME_LIMIT_S": "config.common:LONGEST_TIME_LIMIT_S",
    "config:MAX_EPISODES": "config.common:MAX_EPISODES",
    "config:MAX_EPISODE_SECONDS": "config.common:MAX_EPISODE_SECONDS",
    "config:MAX_SEED": "config.common:MAX_SEED",
    "config:ObsMode": "config.common:ObsMode",
    "config:RunConfig": "runner.config:RunConfig",
    "config:SHORTEST_TIME_LIMIT_S": "config.common:SHORTEST_TIME_LIMIT_S",
    "config:flag": "config.text:flag",
    "config:parse_object": "config.text:parse_object",
    "config:parse_size": "config.text:parse_size",
    "config:roles": "runner.config:roles",
    "config:split_list": "config.text:split_list",
    "conformance": "workflows.check_world",
    "conformance.api": "workflows.check_world.check",
    "conformance.bench": "workflows.check_world.bench",
    "conformance.checks": "workflows.check_world.checks",
    "conformance.snapshots": "workflows.check_world.snapshots",
    "conformance.snapshots:judged": "workflows.check_world.snapshots:evaluation_snapshot",
    "conformance.snapshots:observed": "workflows.check_world.snapshots:observation_snapshot",
    "conformance.snapshots:recorded": "workflows.check_world.snapshots:record_snapshot",
    "diagnosis": "workflows.diagnose",
    "diagnosis.api": "workflows.diagnose.run",
    "diagnosis.arms": "workflows.diagnose.arms",
    "diagnosis.arms:AS_IS": "comparison.arms:AS_IS",
    "diagnosis.arms:BOTH_ORACLES": "comparison.arms:BOTH_ORACLES",
    "diagnosis.arms:HIGH_ORACLE": "comparison.arms:HIGH_ORACLE",
    "diagnosis.arms:LOW_ORACLE": "comparison.arms:LOW_ORACLE",
    "diagnosis.arms:TITLES": "comparison.arms:TITLES",
    "diagnosis.blame": "comparison.blame",
    "diagnosis.films": "workflows.diagnose.videos",
    "diagnosis.folder": "workflows.diagnose.folder",
    "diagnosis.terminal": "outputs.diagnosis",
    "doctor": "workflows.doctor",
    "episodes": "core",
    "episodes.base": "core.episode",
    "episodes.blocks": "worlds.blocks.episodes",
    "episodes.blocks.arrangement": "worlds.blocks.episodes.arrangement",
    "episodes.blocks.builtin": "worlds.blocks.episodes.builtin",
    "episodes.blocks.captured": "worlds.blocks.episodes.episode_set",
    "episodes.blocks.captured:MAX_STATES": "core.recovery:MAX_STATES",
    "episodes.blocks.captured:Skipped": "core.recovery:Skipped",
    "episodes.blocks.content": "worlds.blocks.episodes.content",
    "episodes.blocks.dataset": "worlds.blocks.episodes.dataset",
    "episodes.blocks.demonstration": "worlds.blocks.episodes.demonstration",
    "episodes.blocks.episode": "worlds.blocks.episodes.episode",
    "episodes.blocks.evidence": "worlds.blocks.episodes.start_reader",
    "episodes.blocks.evidence:read_motion": "worlds.blocks.episodes.motion_reader:read_motion",
    "episodes.blocks.gain_modes": "worlds.blocks.episodes.gain_modes",
    "episodes.blocks.precision": "worlds.blocks.episodes.precision",
    "episodes.blocks.problem": "worlds.blocks.episodes.problem",
    "episodes.blocks.recorded": "worlds.blocks.episodes.recorded",
    "episodes.blocks.row": "worlds.blocks.episodes.row",
    "episodes.blocks.row:CAMERA_ALIASES": "worlds.blocks.episodes.column_names:CAMERA_ALIASES",
    "episodes.blocks.row:GAIN_COLUMNS": "worlds.blocks.episodes.column_names:GAIN_COLUMNS",
    "episodes.blocks.row:OPTICAL_AXES": "worlds.blocks.episodes.column_names:OPTICAL_AXES",
    "episodes.blocks.row:OWN_SCENE": "worlds.blocks.episodes.column_names:OWN_SCENE",
    "episodes.blocks.row:PD_MODE": "worlds.blocks.episodes.column_names:PD_MODE",
    "episodes.blocks.row:is_changing": "worlds.blocks.episodes.column_names:is_changing",
    "episodes.blocks.row:is_needed": "worlds.blocks.episodes.column_names:is_needed",
    "episodes.blocks.row:object_names": "worlds.blocks.episodes.column_names:object_names",
    "episodes.blocks.row:text_of": "worlds.blocks.episodes.cells:text_of",
    "episodes.blocks.sampling": "worlds.blocks.episodes.sampling",
    "episodes.blocks.setup": "worlds.blocks.workcell",
    "episodes.blocks.sizes": "worlds.blocks.sizes",
    "episodes.blocks.support": "worlds.blocks.episodes.support",
    "episodes.checksums": "datasets.checksums",
    "episodes.clips": "datasets.clips",
    "episodes.lerobot": "datasets.lerobot",
    "episodes.lerobot:Location": "datasets.metadata:Location",
    "episodes.plain": "core.plain",
    "episodes.replay": "worlds.robosuite.episodes",
    "episodes.replay.episode": "worlds.robosuite.episodes.episode",
    "episodes.replay.episode:FORMAT_VERSION": "worlds.robosuite.episodes.file_kinds:FORMAT_VERSION",
    "episodes.replay.episode:KINDS": "worlds.robosuite.episodes.file_kinds:KINDS",
    "episodes.replay.episode:META": "worlds.robosuite.episodes.file_kinds:META",
    "episodes.replay.episode:STATE": "worlds.robosuite.episodes.file_kinds:STATE",
    "episodes.replay.episode:XML": "worlds.robosuite.episodes.file_kinds:XML",
    "episodes.replay.episode:describe_scene": "worlds.robosuite.episodes.meta:describe_scene",
    "episodes.replay.episode:meta_file": "worlds.robosuite.episodes.meta:meta_file",
    "episodes.replay.episode:object_models": "worlds.robosuite.episodes.meta:object_models",
    "episodes.replay.episode:plain_meta": "worlds.robosuite.episodes.meta:plain_meta",
    "episodes.replay.episode:read_episode": "worlds.robosuite.episodes.reading:read_episode",
    "episodes.replay.layout": "worlds.robosuite.episodes.layout",
    "episodes.replay.layout:MANIFEST": "worlds.robosuite.episodes.manifest:MANIFEST",
    "episodes.replay.layout:manifest_file": "worlds.robosuite.episodes.manifest:manifest_file",
    "episodes.replay.pickles": "worlds.robosuite.episodes.pickles",
    "episodes.replay.source": "worlds.robosuite.episodes.source",
    "episodes.selection": "core.selection",
    "errors": "helpers.errors",
    "extras": "helpers.extras",
    "files": "helpers.files",
    "gpus": "helpers.gpus",
    "hashing": "helpers.hashing",
    "lfs": "helpers.lfs",
    "options": "runner.options",
    "options:ControlMode": "config.common:ControlMode",
    "options:EpisodeOptions": "config.common:EpisodeOptions",
    "options:HighLevelOptions": "policies.two_level.options:HighLevelOptions",
    "options:ObsMode": "config.common:ObsMode",
    "options:PolicyOptions": "policies.options:PolicyOptions",
    "options:ReportingOptions": "runner.options:ComparisonOptions",
    "options:Role": "config.options:Role",
    "options:RunningOptions": "runner.options:WorkerOptions",
    "options:ScoringOptions": "rollout.options:RolloutOptions",
    "plugins": "helpers.plugins",
    "policies.actor": "core.actor",
    "policies.base": "core.policy",
    "policies.batching": "helpers.nested",
    "policies.choice:BUILT_IN": "policies.options:BUILT_IN_POLICIES",
    "policies.choice:connect": "policies.connecting:connect",
    "policies.choice:greet": "policies.choice:fetch_metadata",
    "policies.choice:is_server": "policies.connecting:is_server",
    "policies.commands": "core.commands",
    "policies.model:ModelActor": "policies.model.actor:ModelActor",
    "policies.model:control_keys": "policies.model.actor:control_keys",
    "policies.modes": "policies.model.modes",
    "policies.molmo": "policies.two_level.molmo",
    "policies.postprocessing": "policies.model.postprocessing",
    "policies.prompts": "policies.model.prompts",
    "policies.rates": "policies.model.rates",
    "policies.tap": "policies.first_call",
    "policies.tap:Tap": "policies.first_call:FirstCallRecorder",
    "policies.transforms.images": "helpers.images",
    "policies.two_level.choice:BUILT_IN": "policies.two_level.options:BUILT_IN_HIGH_LEVELS",
    "policies.two_level.choice:HUGGING_FACE": "policies.loaders:HUGGING_FACE",
    "policies.two_level.choice:NONE": "policies.two_level.options:NONE",
    "policies.two_level.choice:ORACLE": "policies.two_level.options:ORACLE",
    "policies.two_level.choice:SERVER": "policies.two_level.options:SERVER",
    "policies.two_level.levels": "core.levels",
    "recording": "datasets",
    "recording.attaching": "datasets.attaching",
    "recording.columns": "core.columns",
    "recording.exporting": "outputs.dataset",
    "recording.generating": "workflows.generate",
    "recording.layout": "datasets.layout",
    "recording.layout:preview_look": "datasets.layout:preview_folder",
    "recording.rendering": "workflows.render",
    "recording.statistics": "datasets.statistics",
    "recording.writer": "datasets.writer",
    "recovery": "workflows",
    "recovery.capturing": "workflows.capture",
    "recovery.recovering": "workflows.recover",
    "recovery.screening": "worlds.blocks.recovery.screening",
    "recovery.screening:Screening": "core.recovery:Screening",
    "recovery.states": "worlds.blocks.recovery.states",
    "report": "outputs.report",
    "report:write_comparison": "outputs.report.comparison:write_comparison",
    "report:write_report": "outputs.report.run:write_report",
    "report.comparison": "outputs.report.comparison",
    "report.diagnosis": "outputs.report.diagnosis",
    "report.page": "outputs.report.page",
    "report.rerun": "outputs.report.rerun",
    "report.run": "outputs.report.run",
    "report.starts": "outputs.report.starts",
    "report.trials": "outputs.report.trials",
    "results.diagnostics": "outputs.diagnostics.figures",
    "results.export": "outputs.result_files",
    "results.formats": "helpers.formats",
    "results.pictures": "outputs.diagnostics.pictures",
    "results.plots": "outputs.diagnostics.plots",
    "results.protocol": "core.protocol",
    "results.replay": "core.divergence",
    "results.store:Rollout": "core.trial:Rollout",
    "results.summary:next_stage": "results.causes:next_stage",
    "results.terminal": "outputs.terminal",
    "results.terminal:ProgressBar": "runner.progress:ProgressBar",
    "results.verification": "outputs.verification",
    "results.videos:Clips": "helpers.video:Clips",
    "results.videos:Encoder": "helpers.video:Encoder",
    "results.videos:encode": "helpers.video:encode",
    "results.videos:encode_cameras": "helpers.video:encode_cameras",
    "results.videos:encode_views": "helpers.video:encode_views",
    "results.videos:rollout_folder": "core.trial:rollout_folder",
    "results.wandb_log": "outputs.wandb.log",
    "results.wandb_upload": "outputs.wandb.upload",
    "rollout.clock": "helpers.clock",
    "rollout.record": "core.record",
    "rollout.scoring:Rules": "core.rules:Rules",
    "rollout.scoring:SCORING_VERSION": "core.rules:SCORING_VERSION",
    "rollout.trial": "core.trial",
    "rollout.trial:SCORED": "core.record:SCORED",
    "runner.api": "workflows.run",
    "runner.api:needs_resume": "workflows.resume:needs_resume",
    "runner.api:resume": "workflows.resume:resume",
    "runner.baseline": "workflows.baseline",
    "runner.baseline:Referee": "workflows.baseline:EarlyStopper",
    "runner.continuity": "runner.resume_checks",
    "runner.continuity:admit_levels": "runner.resume_checks:record_worker_models",
    "runner.continuity:admit_policy": "runner.resume_checks:record_metadata",
    "runner.continuity:differences": "core.protocol:differences",
    "runner.continuity:keep_command": "runner.resume_checks:record_serve_command",
    "runner.diagnostics": "workflows.diagnostics",
    "runner.diagnostics:check_diagnostics": "runner.plan:check_diagnostics",
    "runner.drawing:draw_videos": "runner.trial_videos:draw_videos",
    "runner.drawing:missing_videos": "runner.trial_videos:missing_videos",
    "runner.limits": "helpers.limits",
    "runner.line": "runner.worker_channel",
    "runner.line:Line": "runner.worker_channel:WorkerChannel",
    "runner.machine:Gpu": "helpers.gpus:Gpu",
    "runner.machine:cores": "helpers.limits:cores",
    "runner.machine:gpus": "helpers.gpus:gpus",
    "runner.machine:memory_gb": "helpers.limits:memory_gb",
    "runner.machine:placed_on": "helpers.gpus:placed_on",
    "runner.messages:Shoot": "runner.messages:DrawCameras",
    "runner.pool:LocalPool": "runner.local_pool:LocalPool",
    "runner.pool:Order": "runner.messages:Order",
    "runner.ray_cluster": "runner.ray.cluster",
    "runner.ray_cluster:joined": "runner.ray.cluster:connected",
    "runner.ray_host": "runner.ray.host",
    "runner.ray_host:Post": "runner.ray.host:WorkerUpdate",
    "runner.ray_modules": "runner.ray.modules",
    "runner.ray_nodes": "runner.ray.nodes",
    "runner.ray_nodes:Gate": "runner.ray.nodes:NodeCheck",
    "runner.ray_pool": "runner.ray.pool",
    "runner.served": "runner.servers",
    "runner.served:hosting": "runner.servers:serving_policy_object",
    "runner.served:supplanting": "runner.servers:replacing_server",
    "runner.versions": "runner.ray.versions",
    "runner.watchdog:Pulse": "runner.watchdog:Heartbeat",
    "runner.watchdog:PulsingClient": "runner.watchdog:HeartbeatClient",
    "verifying": "workflows.verify",
    "workflows.stress.documents": "helpers.documents",
    "worlds:open_task": "worlds.registry:open_task",
    "worlds.base": "core.world",
    "worlds.base:Joints": "core.capabilities:Joints",
    "worlds.base:Task": "core.task:Task",
    "worlds.blocks.annotations": "worlds.blocks.recordings.annotations",
    "worlds.blocks.captions": "worlds.blocks.cameras.captions",
    "worlds.blocks.columns": "worlds.blocks.recordings.columns",
    "worlds.blocks.control": "worlds.blocks.physics.control",
    "worlds.blocks.film": "worlds.blocks.cameras.video",
    "worlds.blocks.film:Film": "worlds.blocks.cameras.video:VideoRenderer",
    "worlds.blocks.gain_switch": "worlds.blocks.physics.gain_switch",
    "worlds.blocks.glyphs": "worlds.blocks.cameras.glyphs",
    "worlds.blocks.grip": "worlds.blocks.physics.grip",
    "worlds.blocks.judge": "worlds.blocks.scoring.judge",
    "worlds.blocks.kinematics": "worlds.blocks.physics.kinematics",
    "worlds.blocks.lost_starts": "worlds.blocks.scoring.lost_starts",
    "worlds.blocks.motion": "worlds.blocks.scoring.motion",
    "worlds.blocks.movable": "worlds.blocks.scoring.movable",
    "worlds.blocks.notes": "worlds.blocks.scoring.notes",
    "worlds.blocks.oracle.orientations": "worlds.blocks.orientations",
    "worlds.blocks.oracle.planner": "worlds.blocks.oracle.high_level",
    "worlds.blocks.oracle.skills": "worlds.blocks.oracle.low_level",
    "worlds.blocks.oracle.snapshot:poses_of": "worlds.blocks.oracle.poses:poses_of",
    "worlds.blocks.physics:Loaded": "worlds.blocks.physics.base:LoadedScene",
    "worlds.blocks.physics:MAX_SPEED": "worlds.blocks.physics.base:MAX_SPEED",
    "worlds.blocks.physics:Physics": "worlds.blocks.physics.base:Physics",
    "worlds.blocks.physics_cpu": "worlds.blocks.physics.cpu",
    "worlds.blocks.physics_gpu": "worlds.blocks.physics.gpu",
    "worlds.blocks.pointing": "worlds.blocks.cameras.pointing",
    "worlds.blocks.predicates": "worlds.blocks.scoring.predicates",
    "worlds.blocks.recorded": "worlds.blocks.recordings.states",
    "worlds.blocks.renderer": "worlds.blocks.cameras.renderer",
    "worlds.blocks.replay": "worlds.blocks.recordings.replay",
    "worlds.blocks.resampling": "worlds.blocks.cameras.resampling",
    "worlds.blocks.scene": "worlds.blocks.physics.scene",
    "worlds.blocks.scene:ROBOT_JOINTS": "worlds.blocks.physics.indices:ROBOT_JOINTS",
    "worlds.blocks.settling": "worlds.blocks.scoring.settling",
    "worlds.blocks.state": "worlds.blocks.physics.state",
    "worlds.blocks.sub_goals": "worlds.blocks.scoring.sub_goals",
    "worlds.blocks.visuals": "worlds.blocks.cameras.visuals",
    "worlds.blocks.visuals:DRAWN_GROUP": "worlds.blocks.physics.scene:DRAWN_GROUP",
    "worlds.blocks.visuals:Stage": "worlds.blocks.cameras.visuals:VisualModel",
    "worlds.gym.simulation:GlobalGenerators": "worlds.gym.generators:GlobalGenerators",
    "worlds.gym.task:GymEpisode": "worlds.gym.episodes:GymEpisode",
    "worlds.gym.task:ResetSeeds": "worlds.gym.episodes:ResetSeeds",
    "worlds.gym.verdict:has_evaluate": "worlds.gym.evaluating:has_evaluate",
    "worlds.gym.versions:require_isaac_lab": "worlds.isaac.installation:require_isaac_lab",
    "worlds.isaac:is_isaac_id": "worlds.isaac.simulator:is_isaac_id",
    "worlds.robosuite.cameras:film": "worlds.robosuite.cameras:draw_views",
    "worlds.robosuite.families:FIXED": "worlds.robosuite.families:FIXED_ARGUMENTS",
    "worlds.robosuite.installation:mend_for": "worlds.robosuite.installation:advice_for",
    "worlds.robosuite.sampled": "worlds.robosuite.episodes.sampled",
    "worlds.robosuite.sampled:TARGETS": "worlds.robosuite.arguments:TARGETS",
    "worlds.robosuite.scene": "worlds.robosuite.simulation",
    "worlds.robosuite.scene:Scene": "worlds.robosuite.simulation:Simulation",
    "worlds.robosuite.snapshot:put_back": "worlds.robosuite.snapshot:restore",
    "worlds.robosuite.snapshot:settle": "worlds.robosuite.snapshot:set_integration_state",
    "worlds.robosuite.task:CHUNK": "worlds.robosuite.limits:CHUNK",
    "worlds.robosuite.task:CONTROL_HZ": "worlds.robosuite.arguments:CONTROL_HZ",
    "worlds.robosuite.task:HORIZON": "worlds.robosuite.limits:FIRST_VERSION_STEPS",
    "worlds.robosuite.task:parse_arguments": "worlds.robosuite.arguments:parse_arguments",
    "worlds.robosuite.world:IMAGE_SIZE": "worlds.robosuite.cameras:IMAGE_SIZE",
    "worlds.robosuite.world:camera_sizes": "worlds.robosuite.cameras:camera_sizes",
    "worlds.verification": "core.verification",
}
"""The new path for each old one, as `module` or `module:name`, both without the leading `robotrial.`."""

_PREFIX = "robotrial."
_WITH_MOVED_NAMES = {old.partition(":")[0] for old in MOVED if ":" in old}


def install() -> None:
    """Make the old paths importable in this process."""
    sys.meta_path.insert(0, _Finder)


class _Finder:
    """Finds the modules that are gone, and those that have lost names."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        old = name.removeprefix(_PREFIX)
        if old in MOVED:
            is_package = any(other.startswith(f"{old}.") for other in MOVED)
            return ModuleSpec(name, _Loader(None), is_package=is_package)  # type: ignore[arg-type]
        if old not in _WITH_MOVED_NAMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Loads a module as usual, or makes an empty one, and has it look up the names that it lacks in the table."""

    def __init__(self, usual_loader: Any) -> None:
        self._usual_loader = usual_loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._usual_loader, name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix(_PREFIX)
        vars(module)["__getattr__"] = partial(_look_up, old)
        if self._usual_loader is not None:
            self._usual_loader.exec_module(module)


def _look_up(old_module: str, name: str) -> Any:
    """What `name` of an old module stands for now."""
    new_path = MOVED.get(f"{old_module}:{name}")
    if new_path is not None:
        new_module, _, new_name = new_path.partition(":")
        return getattr(import_module(_PREFIX + new_module), new_name)
    if old_module in MOVED:
        new = import_module(_PREFIX + MOVED[old_module])
        if name == "__all__":  # For `import *`.
            moved_names = [old.partition(":")[2] for old in MOVED if old.startswith(f"{old_module}:")]
            return [*moved_names, *(known for known in vars(new) if not known.startswith("_"))]
        if not name.startswith("__") and hasattr(new, name):
            return getattr(new, name)
    raise AttributeError(f"module '{_PREFIX}{old_module}' has no attribute {name!r}")
