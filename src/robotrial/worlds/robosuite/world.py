"""robosuite environments behind the batched `World` interface."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.benchmarks import NamesTasks
from robotrial.core.capabilities import KeepsFiles
from robotrial.core.rules import Rules
from robotrial.core.trial import rollout_folder
from robotrial.core.variation import InvalidScene, InvalidSceneError
from robotrial.core.world import ActionSpace, Evaluation, Sensors, World
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import InputError
from robotrial.variations.scene import NEVER_SHOVED
from robotrial.worlds.robosuite.cameras import camera_sizes
from robotrial.worlds.robosuite.episodes.manifest import MANIFEST, manifest_file
from robotrial.worlds.robosuite.episodes.meta import meta_file
from robotrial.worlds.robosuite.families import SceneError
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.simulation import Simulation
from robotrial.worlds.robosuite.stages import load_stages, read_flags

logger = logging.getLogger(__name__)

_FIRST_ROBOT_PREFIX = "robot0_"


@dataclass
class _Trial:
    """What the world keeps for the trial in one slot."""

    simulation: Simulation
    files: dict[str, bytes]
    """What the trial adds to the run folder, by path."""
    stage_flags: dict[str, bool] = field(default_factory=dict)
    steps: int = 0
    last_seen_at: int = 0
    """The step at which its cameras were last read."""


class RobosuiteWorld(KeepsFiles, NamesTasks, World):
    """A world that builds a new robosuite environment for every trial, and steps its slots one after another.

    A policy mostly looks at even intervals. So a trial's next images are begun as soon as it has taken that many steps,
    and the GPU draws them while the other slots are stepped. A wrong guess only wastes them.
    """

    def __init__(self, config: RobosuiteOptions, num_envs: int, control_hz: float) -> None:
        self.num_envs = num_envs
        self._config = config
        self._control_hz = control_hz
        self._stepping = config.stepping or "stock"
        self._is_watched = bool(config.stages) or config.has_metrics
        self._user_stages = load_stages(config.stages)
        self._trials: dict[int, _Trial] = {}
        self._image_sizes: dict[str, tuple[int, int]] = {}
        self._steps_between_images: int | None = None

    @property
    def envs(self) -> list[Any]:
        """The robosuite environment of each slot, or `None` for an empty slot. For users' metrics."""
        envs = [None] * self.num_envs
        for slot, trial in self._trials.items():
            envs[slot] = trial.simulation.env
        return envs

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        """Build an environment for each episode. Returns the reason for each slot whose episode cannot start."""
        faults: dict[int, str] = {}
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            self.vacate(slot)
            try:
                simulation = Simulation(episode, self._config.repair_masses, self._stepping == "fast", self._is_watched)
            except InvalidSceneError as error:
                faults[slot] = InvalidScene(error)
                continue
            except SceneError as error:
                logger.exception("Episode %d cannot start", episode.index)
                faults[slot] = f"Episode {episode.index} cannot start: {error}"
                continue

            self._check_rate(simulation)
            low, high = simulation.env.action_spec
            description = f"those of {episode.task}'s own action vector"
            is_switch = simulation.family.switch_columns(simulation.env)
            closing_sign = simulation.family.closing_action(simulation.env).clip(min=0)
            self.action_space = ActionSpace(low, high, description, is_switch=is_switch, closing_sign=closing_sign)

            trial = _Trial(simulation, self._files_of(simulation))
            self._trials[slot] = trial
            self._update_stages(trial)
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Step these slots in turn. Returns the reason for each whose simulation broke down."""
        faults = {}
        for slot, action in zip(slots.tolist(), actions, strict=True):
            trial = self._trials[slot]
            fault = trial.simulation.step(action)
            if fault:
                faults[slot] = fault
                continue

            trial.steps += 1
            self._update_stages(trial)
            is_image_due = trial.steps - trial.last_seen_at == self._steps_between_images
            if is_image_due and len(slots) > 1 and not self._is_watched:  # A user's code may yet change the scene.
                with clock.timing("rendering"):
                    trial.simulation.cameras.draw_ahead(self._image_sizes)
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """robosuite's observables: the robots' under `agent`, and the others under `objects`."""
        if sensors.depth:
            raise InputError("robosuite tasks give no depth images. Leave out --depth.")
        trials = [self._trials[slot] for slot in slots.tolist()]
        simulations = [trial.simulation for trial in trials]

        agent = {}
        objects = {}
        observations = [simulation.observe() for simulation in simulations]
        for name, values in stack_observables(observations).items():
            if name.startswith("robot"):
                agent[name.removeprefix(_FIRST_ROBOT_PREFIX)] = values
            else:
                objects[name] = values

        prompts = [simulation.prompt for simulation in simulations]
        observation: dict[str, Any] = {"agent": agent, "prompt": prompts}
        if sensors.state:
            observation["objects"] = objects
        if sensors.cameras:
            observation["images"] = self._read_cameras(trials, sensors.image_size)
        return observation

    def evaluate(self) -> Evaluation:
        """What each slot's task said of its last step, with the stages that hold now."""
        success = np.zeros(self.num_envs, dtype=bool)
        over = np.zeros(self.num_envs, dtype=bool)
        reward = np.zeros(self.num_envs)

        for slot, trial in self._trials.items():
            simulation = trial.simulation
            success[slot] = simulation.outcome.success
            reward[slot] = simulation.outcome.reward
            over[slot] = simulation.is_over

        stages = self._by_name({slot: trial.stage_flags for slot, trial in self._trials.items()})
        return Evaluation(success, stages=stages, over=over, reward=reward)

    def record(self) -> np.ndarray:
        """(num_envs, width): each slot's time, qpos and qvel. Shorter rows end in NaN."""
        states = {slot: trial.simulation.state() for slot, trial in self._trials.items()}
        width = max(map(len, states.values()), default=0)

        rows = np.full((self.num_envs, width), np.nan)
        for slot, state in states.items():
            rows[slot, : len(state)] = state
        return rows

    def report(self, slot: int) -> dict[str, Any]:
        """The trial's prompt, the keys that describe its scene and its shove, and any warnings."""
        simulation = self._trials[slot].simulation
        scene_keys = simulation.family.describe(simulation.meta)
        report = {"prompt": simulation.prompt, **scene_keys, "notes": simulation.notes}
        if simulation.shove is not None:
            report |= simulation.shove.report()
            if report["shove_step"] is None:
                report["notes"] = [*simulation.notes, NEVER_SHOVED]
        return report

    def files(self, slot: int) -> dict[str, bytes]:
        """The trial's ep_meta.json, and under `--save-episodes` its part of the replay set."""
        return self._trials[slot].files

    def vacate(self, slot: int) -> None:
        """Close a slot's environment, if it has one."""
        if slot in self._trials:
            self._trials.pop(slot).simulation.close()

    def close(self) -> None:
        """Close the environment of every slot."""
        for slot in list(self._trials):
            self.vacate(slot)

    def benchmark_task(self, slot: int) -> dict[str, Any]:
        """The name of the task's class, and the episode's index."""
        episode = self._trials[slot].simulation.episode
        return {"name": episode.task, "episode_idx": episode.index}

    def _read_cameras(self, trials: Sequence[_Trial], size: tuple[int, int] | None) -> dict[str, Any]:
        """For each camera that a policy sees, `{"rgb": (trials, height, width, 3)}`."""
        first = trials[0].simulation
        self._image_sizes = camera_sizes(first.episode.arguments, first.family.cameras, size)
        for trial in trials:
            if trial.steps > trial.last_seen_at:
                self._steps_between_images = trial.steps - trial.last_seen_at
            trial.last_seen_at = trial.steps

        images = {}
        for name, (width, height) in self._image_sizes.items():
            frames = [trial.simulation.cameras.render(name, width, height) for trial in trials]
            images[name] = {"rgb": np.stack(frames)}
        return images

    def _by_name(self, flags: Mapping[int, Mapping[str, bool]]) -> dict[str, np.ndarray]:
        """The flags of each slot, as one array for each name. It is NaN in the slots that lack the name."""
        arrays: dict[str, np.ndarray] = {}
        for slot, named_flags in flags.items():
            for name, holds in named_flags.items():
                if name not in arrays:
                    arrays[name] = np.full(self.num_envs, np.nan)
                arrays[name][slot] = holds
        return arrays

    def _check_rate(self, simulation: Simulation) -> None:
        rate = simulation.env.control_freq
        if rate != self._control_hz:
            raise InputError(
                f"{simulation.episode.task} runs at {rate} Hz. Add --robosuite-args '{{\"control_freq\": {rate}}}'."
            )

    def _update_stages(self, trial: _Trial) -> None:
        simulation = trial.simulation
        stages = self._user_stages or simulation.family.stages()
        trial.stage_flags = read_flags(stages, simulation.env, simulation.start)

    def _files_of(self, simulation: Simulation) -> dict[str, bytes]:
        """The files of a trial that has just been reset, by their paths in the run folder."""
        episode = simulation.episode
        seeds = self._config.policy_seed
        folder = rollout_folder(episode.index, min(seeds), seeds)
        files = {f"{folder}/ep_meta.json": meta_file(simulation.meta)}

        if self._config.save_episodes:
            step_limit = Rules.of(self._config, self._control_hz).step_limit(episode)
            manifest = manifest_file(episode.task, episode.arguments, step_limit, self._stepping)
            files[f"episodes/{MANIFEST}"] = manifest
            for name, content in simulation.save().files().items():
                files[f"episodes/{name}"] = content
        return files


def stack_observables(observations: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """The observables that all these observations have, each as (observations, size) float32."""
    stacked = {}
    for name in observations[0]:
        if name.endswith("-state"):  # These only join the others.
            continue
        if all(name in observation for observation in observations):
            rows = [np.ravel(observation[name]) for observation in observations]
            stacked[name] = np.array(rows, dtype=np.float32)
    return stacked
