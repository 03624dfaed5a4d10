"""The interface that a model implements."""

from abc import ABC, abstractmethod
from typing import Any

SEED = "__seed__"
"""int64, one per environment: the seed for this call's sampling noise."""
RESET = "__reset__"
"""bool, one per environment: true in the first call of a trial."""
TRIAL_ID = "__trial_id__"
"""int64, one per environment: the key for whatever a policy remembers between calls."""
STEP = "__step__"
"""int64, one per environment: how many steps the trial has taken."""
SLOT = "__slot__"
"""int64, one per environment, for a `stateful` policy: where the trial runs, unlike any place of any other client."""
REPEATED = "__repeated__"
"""In a reply of our server: true if the model was asked for it twice, first in a merged call that failed."""


class BasePolicy(ABC):
    """A model, served with `robotrial serve` or loaded into each worker with `--policy package.module:Class`.

    Example:
        class Mine(BasePolicy):
            reproducible = True

            def infer(self, obs):
                images, seeds = obs["images"]["front_camera"]["rgb"], obs["__seed__"]
                return {"actions": self.model.sample(images, seeds)}  # (T, B, 8)
    """

    batched: bool = True
    """Whether `infer` takes many environments, on axis 0. A row's place in the batch means nothing."""
    reproducible: bool = False
    """Whether a trial's actions follow from its own observations and seeds alone. If not, the results say so."""
    stateful: bool = False
    """Whether `infer` remembers earlier calls. If so, trials start again when a connection is lost."""

    @abstractmethod
    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The reply to an observation.

        Its `actions` are (T, B, D) for a chunk or (B, D) for one step, without B if the policy is not `batched`.
        """

    def reset(self) -> None:  # noqa: B027
        """Forget all trials, as the last client has left. The start of one trial is marked in `obs["__reset__"]`."""

    @property
    def metadata(self) -> dict[str, Any]:
        """What the policy says about itself. It is sent to each client, and kept with the results.

        The keys `obs_transform`, `obs_mode`, `image_size`, `depth`, `action_horizon` and `control_mode` are
        defaults for the flags of those names. `control_hz` says how many of its actions make a second.
        `history_steps` asks for so many consecutive observations, on an axis after that of the batch.
        """
        return {}

    @property
    def exclusive(self) -> bool:
        """Whether only one client may be connected at a time."""
        return False


def announce(policy: BasePolicy) -> dict[str, Any]:
    """All that a client is told about a policy."""
    return {
        "policy_class": type(policy).__name__,
        "supports_batched_obs": policy.batched,
        "reproducible": policy.reproducible,
        "stateful": policy.stateful,
        "exclusive": policy.exclusive,
        **policy.metadata,
    }
