"""The options that name a policy and say how it is called."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, Topic, option
from robotrial.config.text import as_json_text, parse_object
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError

BUILT_IN_POLICIES = ("oracle", "zero", "random")
"""The policies that need no model."""
MAX_PADDED_SIZE = 4096
"""The most rows that a batch is padded to."""


@dataclass(frozen=True, kw_only=True)
class PolicyOptions(CommonOptions):
    """The policy, and how it is called."""

    topic: ClassVar[str] = Topic.POLICY

    policy: str | None = option(None, Role.POLICY, read=plugins.as_name, main=True)
    """oracle, zero, random, lerobot:PATH, package.module:Class, or servers: ws://HOST:PORT, gr00t://, vla-eval://."""
    policy_args: str = option("{}", Role.POLICY, read=as_json_text)
    """The arguments of the policy's class or loader, as in '{"device": "cuda:1"}'."""
    pad_batches: int | None = option(None, Role.POLICY, between=(0, MAX_PADDED_SIZE))
    """Always call the model with N rows, so that its bits do not depend on the layout. 0: never. Unset: as it asks."""
    feature_map: tuple[str, ...] = option((), Role.POLICY)
    """Where a lerobot checkpoint's inputs come from, as in observation.images.top=front_camera. Unset: by name."""
    # A resume may move the server: the policy's metadata shows whether it is still the same model.
    serve: str | None = option(None, Role.POLICY, topic=Topic.SERVER, free_on_resume=True, main=True)
    """A shell command that starts your policy server on {port}. It is started, awaited and stopped for you."""
    policy_timeout_s: float = option(600.0, Role.MACHINERY, between=(0.01, 86_400))
    """The deadline for one call to a policy server."""
    action_key: str = option("actions", Role.POLICY)
    """The key of the actions in the policy's reply."""
    obs_transform: str | None = option(None, Role.POLICY, read=plugins.as_name)
    """maniflow, maniflow_blocks_table, droid, droid_jointpos, libero, gr00t, gr00t_nvidia or package.module:Name."""
    center_crop_ratio: float | None = option(None, Role.POLICY, between=(0.1, 1))
    """The central share of each image that the maniflow transforms keep. Unset: 0.95."""
    depth: bool = option(False, Role.POLICY)
    """Send depth and intrinsics with each camera's image."""
    depth_aug: Literal["ejbl"] | None = option(None, Role.POLICY)
    """Give the depth that the maniflow transforms send the errors of a stereo camera."""
    batched: bool = option(False, Role.MACHINERY)
    """Send all environments in one request, although the server's metadata does not ask for it."""
    unbatched: bool = option(False, Role.MACHINERY)
    """Send one request per environment, whatever the server's metadata says."""

    def check(self) -> None:
        """Put a built-in policy's name in lower case, and refuse flags that contradict each other."""
        if self.policy is not None and self.policy.lower() in BUILT_IN_POLICIES:
            self._settle("policy", self.policy.lower())
        self._settle("policy_args", json.dumps(self.policy_arguments, sort_keys=True))  # Equal ones compare equal.
        if self.batched and self.unbatched:
            raise InputError("--batched and --unbatched exclude each other. Give one.")
        if self.serve is not None and "{port}" not in self.serve:
            raise InputError("--serve needs {port} in its command, as in 'python serve.py --port {port}'.")

    @property
    def policy_arguments(self) -> dict[str, Any]:
        """The keyword arguments that `--policy-args` holds."""
        return parse_object("policy_args", self.policy_args, '{"checkpoint": "step_1000.pt"}')
