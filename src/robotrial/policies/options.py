"""The options that name a policy and say how it is called."""

from dataclasses import dataclass
from typing import ClassVar

from robotrial.config.common import CommonOptions
from robotrial.config.options import Role, Topic, option
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError

BUILT_IN_POLICIES = ("oracle", "zero", "random")
"""The policies that need no model."""


@dataclass(frozen=True, kw_only=True)
class PolicyOptions(CommonOptions):
    """The policy, and how it is called."""

    topic: ClassVar[str] = Topic.POLICY

    policy: str | None = option(None, Role.POLICY, read=plugins.as_name, main=True)
    """oracle, zero, random, ws://HOST:PORT, wss://, gr00t:// or package.module:Class. Commas separate replicas."""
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
    batched: bool = option(False, Role.MACHINERY)
    """Send all environments in one request, although the server's metadata does not ask for it."""
    unbatched: bool = option(False, Role.MACHINERY)
    """Send one request per environment, whatever the server's metadata says."""

    def check(self) -> None:
        """Put a built-in policy's name in lower case, and refuse flags that contradict each other."""
        if self.policy is not None and self.policy.lower() in BUILT_IN_POLICIES:
            self._settle("policy", self.policy.lower())
        if self.batched and self.unbatched:
            raise InputError("--batched and --unbatched exclude each other. Give one.")
        if self.serve is not None and "{port}" not in self.serve:
            raise InputError("--serve needs {port} in its command, as in 'python serve.py --port {port}'.")
