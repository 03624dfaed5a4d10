"""The episodes of RoboCasa and robosuite, and the three files in which one is saved."""

import gzip
import hashlib
import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.episode import Episode
from robotrial.core.variation import Change
from robotrial.worlds.robosuite.episodes.file_kinds import FORMAT_VERSION
from robotrial.worlds.robosuite.episodes.meta import describe_scene, meta_file

SNAPSHOT_PREFIX = "robotrial/"
"""In a state file, the names of the snapshot's arrays start with this."""


@dataclass(frozen=True, kw_only=True)
class RobosuiteEpisode(Episode):
    """What saved and sampled episodes share: all that is needed to make their environment."""

    task: str | None
    """The task's name. `None` if the episode's replay set does not say."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """Further arguments for `robosuite.make`."""
    changes: tuple[Change, ...] = field(default=(), compare=False)
    """How its simulation is to vary the scene, once that is built. They are no part of the episode's content."""


@dataclass(frozen=True, kw_only=True)
class SavedEpisode(RobosuiteEpisode):
    """An episode of a replay set or an HDF5 file: a MuJoCo model, a start state, and a description of the scene."""

    xml_gz: bytes
    """The model's XML, compressed with gzip."""
    state: np.ndarray
    """The start state: the time, qpos and qvel."""
    meta: dict[str, Any]
    """robosuite's ep_meta, as JSON values."""
    snapshot: dict[str, np.ndarray] = field(default_factory=dict)
    """What the stock restore loses, such as the controller's state. Only the sets that robotrial collects have it."""
    is_of_first_version: bool = False
    """Whether version 1 of the robosuite world collected it. Its replay then keeps that version's endings."""

    @property
    def xml(self) -> str:
        """The model's XML."""
        return gzip.decompress(self.xml_gz).decode()

    def groups(self) -> dict[str, Any]:
        """The scene's object, layout and style, as far as the ep_meta names them."""
        return describe_scene(self.meta)["groups"]

    def details(self) -> dict[str, Any]:
        """The keys that describe the scene in a trial's record, and whether it gets the full or the stock restore."""
        restore = "full" if self.snapshot else "stock"
        return describe_scene(self.meta) | {"restore": restore}

    def content(self) -> dict[str, Any]:
        """All that defines the episode, with a hash in place of the model and of each array."""
        blobs = {"xml": self.xml.encode(), "state": self.state.tobytes()}
        for name, array in self._snapshot_arrays().items():
            blobs[name] = array.tobytes()

        hashes = {name: hashlib.sha256(blob).hexdigest() for name, blob in blobs.items()}
        content = {"index": self.index, "task": self.task, "arguments": self.arguments, "meta": self.meta, **hashes}
        if self.expert_seconds is None:
            return content
        return {**content, "expert_seconds": self.expert_seconds}

    def files(self) -> dict[str, bytes]:
        """The episode's three files, by their paths in a replay set.

        They are named as RoboCasa365 names them, so that its tools read them too.
        """
        state_file = io.BytesIO()
        np.savez(state_file, states=self.state[None], format_version=FORMAT_VERSION, **self._snapshot_arrays())

        folder = f"episode_{self.index:06d}"
        return {
            f"{folder}/model.xml.gz": self.xml_gz,
            f"{folder}/states.npz": state_file.getvalue(),
            f"{folder}/ep_meta.json": meta_file(self.meta),
        }

    def _snapshot_arrays(self) -> dict[str, Any]:
        return {SNAPSHOT_PREFIX + name: array for name, array in self.snapshot.items()}


def compress(xml: str) -> bytes:
    """A model's XML in gzip's format. It has no time stamp, so equal models give equal bytes."""
    return gzip.compress(xml.encode(), compresslevel=3, mtime=0)
