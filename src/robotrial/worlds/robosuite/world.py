"""robosuite environments behind the batched `World` interface. Its slots are stepped one after another."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.rules import Rules
from robotrial.core.trial import rollout_folder
from robotrial.core.world import ActionSpace, Evaluation, Sensors, World
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.episodes.episode import meta_file
from robotrial.worlds.robosuite.episodes.layout import MANIFEST, manifest_file
from robotrial.worlds.robosuite.families import SceneError
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.scene import Scene
from robotrial.worlds.robosuite.stages import load_stages, read_flags

logger = logging.getLogger(__name__)

IMAGE_SIZE = 256
_ROBOT = "robot0_"


@dataclass
class _Slot:
    scene: Scene
    files: dict[str, bytes]
    flags: dict[str, bool] = field(default_factory=dict)


class RobosuiteWorld(World):
    def __init__(self, config: RobosuiteOptions, num_envs: int, control_hz: float) -> None:
        self._control_hz = control_hz
        self.num_envs, self._config, self._stages = num_envs, config, load_stages(config.stages)
        self._slots: dict[int, _Slot] = {}

    @property
    def envs(self) -> list[Any]:
        """The robosuite environment of each slot, or `None`. For users' metrics."""
        return [self._slots[slot].scene.env if slot in self._slots else None for slot in range(self.num_envs)]

    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str]:
        faults = {}
        for slot, episode in zip(slots.tolist(), episodes, strict=True):
            if slot in self._slots:
                self._slots.pop(slot).scene.close()
            try:
                scene = Scene(episode, self._config.repair_masses)
            except SceneError as error:
                logger.exception("Episode %d cannot start", episode.index)
                faults[slot] = f"Episode {episode.index} cannot start: {error}"
                continue
            self._check_rate(scene)
            low, high = scene.env.action_spec
            self.action_space = ActionSpace(low, high, f"those of {episode.task}'s own action vector")
            self._slots[slot] = _Slot(scene, self._files_of(scene))
            self._judge(self._slots[slot])
        return faults

    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        faults = {}
        for slot, action in zip(slots.tolist(), actions, strict=True):
            if fault := self._slots[slot].scene.step(action):
                faults[slot] = fault
            else:
                self._judge(self._slots[slot])
        return faults

    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        if sensors.depth:
            raise InputError("robosuite tasks give no depth images. Leave out --depth.")
        scenes = [self._slots[slot].scene for slot in slots.tolist()]
        rows = [scene.observe() for scene in scenes]
        # The keys that end in -state only join the others.
        names = [name for name in rows[0] if not name.endswith("-state") and all(name in row for row in rows)]
        arrays = {name: np.array([np.ravel(row[name]) for row in rows], dtype=np.float32) for name in names}
        agent = {name.removeprefix(_ROBOT): arrays.pop(name) for name in names if name.startswith("robot")}
        observation: dict[str, Any] = {"agent": agent, "prompt": [scene.prompt for scene in scenes]}
        if sensors.state:
            observation["objects"] = arrays
        if sensors.cameras:
            sizes = camera_sizes(scenes[0].episode.arguments, scenes[0].family.cameras, sensors.image_size)
            observation["images"] = {
                name: {"rgb": np.stack([scene.cameras.render(name, *size) for scene in scenes])}
                for name, size in sizes.items()
            }
        return observation

    def evaluate(self) -> Evaluation:
        success, stages = np.zeros(self.num_envs, dtype=bool), dict[str, np.ndarray]()
        over = np.zeros(self.num_envs, dtype=bool)
        reward = np.zeros(self.num_envs)
        for number, slot in self._slots.items():
            outcome = slot.scene.outcome
            success[number] = outcome.success
            reward[number] = outcome.reward
            over[number] = slot.scene.is_over
            for name, flag in slot.flags.items():
                stages.setdefault(name, np.zeros(self.num_envs, dtype=bool))[number] = flag
        return Evaluation(success, stages=stages, over=over, reward=reward)

    def record(self) -> np.ndarray:
        states = {number: slot.scene.state() for number, slot in self._slots.items()}
        rows = np.full((self.num_envs, max(map(len, states.values()), default=0)), np.nan)
        for number, state in states.items():
            rows[number, : len(state)] = state
        return rows

    def report(self, slot: int) -> dict[str, Any]:
        scene = self._slots[slot].scene
        return {"prompt": scene.prompt, **scene.family.describe(scene.meta), "notes": scene.notes}

    def files(self, slot: int) -> dict[str, bytes]:
        return self._slots[slot].files

    def _check_rate(self, scene: Scene) -> None:
        rate = scene.env.control_freq
        if rate != self._control_hz:
            raise InputError(
                f"{scene.episode.task} runs at {rate} Hz. Add --robosuite-args '{{\"control_freq\": {rate}}}'."
            )

    def _judge(self, slot: _Slot) -> None:
        scene = slot.scene
        slot.flags = read_flags(self._stages or scene.family.stages(), scene.env, scene.start)

    def _files_of(self, scene: Scene) -> dict[str, bytes]:
        episode, seeds = scene.episode, self._config.policy_seed
        files = {f"{rollout_folder(episode.index, min(seeds), seeds)}/ep_meta.json": meta_file(scene.meta)}
        if self._config.save_episodes:
            steps = Rules.of(self._config, self._control_hz).step_limit(episode)
            saved = {MANIFEST: manifest_file(episode.task, episode.arguments, steps), **scene.save().files()}
            files |= {f"episodes/{name}": content for name, content in saved.items()}
        return files


def camera_sizes(
    arguments: dict[str, Any], default_names: Sequence[str], size: tuple[int, int] | None
) -> dict[str, tuple[int, int]]:
    """The width and height for each camera, by robosuite's arguments of these names."""
    names = np.ravel(arguments.get("camera_names", default_names)).tolist()
    widths, heights = (
        np.resize(arguments.get(f"camera_{key}", IMAGE_SIZE), len(names)) for key in ("widths", "heights")
    )
    return {name: size or (int(w), int(h)) for name, w, h in zip(names, widths, heights, strict=True)}
