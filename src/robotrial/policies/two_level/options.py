"""The options of a policy that has a high level over a low level."""

from dataclasses import dataclass
from typing import ClassVar

from robotrial.config.common import MAX_EPISODE_SECONDS
from robotrial.config.options import Role, Topic, option
from robotrial.config.text import flag
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies.options import BUILT_IN_POLICIES, PolicyOptions

ORACLE = "oracle"
"""The name of the task's scripted expert, as a high level or as the whole policy."""
SERVER = "server"
"""The name of the high level that the policy's own server has."""
NONE = "none"
"""The name for running a policy without a high level."""
BUILT_IN_HIGH_LEVELS = (ORACLE, SERVER, NONE)

_CALL_SCALES = (0, 1000)
_DELAYS_MS = (0, 1000 * MAX_EPISODE_SECONDS)


@dataclass(frozen=True, kw_only=True)
class HighLevelOptions(PolicyOptions):
    """A high level that gives commands, over a low level that moves the robot."""

    topic: ClassVar[str] = Topic.TWO_LEVEL

    high_level: str | None = option(None, Role.POLICY, read=plugins.as_name)
    """Who gives commands: oracle, server, none, ws://HOST:PORT, hf:MODEL or package.module:Class. Unset: as suits."""
    use_oracle: bool = option(False, Role.POLICY)
    """The same as --high-level oracle."""
    ll_oracle: bool = option(False, Role.POLICY)
    """The low-level oracle executes the commands."""
    async_hl: bool = option(False, Role.POLICY)
    """Ask the high level only at the start and when a play-mode low level ends a skill."""
    async_hl_call_scale: float = option(0.0, Role.POLICY, between=_CALL_SCALES)
    """If above 0, a trial under --async-hl ends after this many times the commands that the oracle needs."""
    ll_oracle_hl_call_scale: float = option(3.0, Role.POLICY, between=_CALL_SCALES)
    """The same limit under --ll-oracle."""
    post_place_lift: float = option(0.0, Role.POLICY, between=(0, 0.5))
    """Raise the hand by this many metres when a play-mode low level ends a skill with its gripper open."""
    hl_prompt: str | None = option(None, Role.POLICY)
    """Give the high level this goal in place of each episode's."""
    hl_update_interval_ms: float = option(0.0, Role.POLICY, between=_DELAYS_MS)
    """The least simulated time between two calls to the high level."""
    hl_update_interval_jitter_ms: float = option(0.0, Role.POLICY, between=_DELAYS_MS)
    """Each interval is longer or shorter by up to this, as the policy seed decides."""
    estimated_hl_inference_time_ms: float = option(0.0, Role.POLICY, between=_DELAYS_MS)
    """The simulated time that a command takes to reach the low level."""
    oracle_comparison: bool = option(False, Role.POLICY)
    """Record what the oracle would have said at each call to the high level."""

    def check(self) -> None:
        """Settle the names of the levels, and refuse options that contradict each other."""
        self._settle_levels()

        if self.post_place_lift and self.go_home:
            raise InputError("--post-place-lift and --go-home both move the arm after a skill. Give one.")
        for name in ("post_place_lift", "depth_aug"):
            if self.is_given(name) and (self.ll_oracle or self.policy in BUILT_IN_POLICIES):
                raise InputError(f"{flag(name)} is for a learned low level, and this run has none. Leave it out.")

        has_latency = self.hl_update_interval_ms or self.estimated_hl_inference_time_ms
        if self.async_hl and has_latency:
            raise InputError("--async-hl and the flags for latency both decide when the high level runs. Give one.")
        if self.hl_update_interval_jitter_ms > self.hl_update_interval_ms:
            raise InputError("--hl-update-interval-jitter-ms must not exceed --hl-update-interval-ms.")

    def _settle_levels(self) -> None:
        """Fill in the levels that `--use-oracle` and `--ll-oracle` stand for."""
        if self.use_oracle:
            if self.high_level not in (None, ORACLE):
                raise InputError("--use-oracle and --high-level both name the high level. Give one.")
            self._settle("high_level", ORACLE)
        if self.high_level is not None and self.high_level.lower() in BUILT_IN_HIGH_LEVELS:
            self._settle("high_level", self.high_level.lower())
        if self.ll_oracle and self.policy is None and self.serve is None:
            self._settle("policy", ORACLE)
