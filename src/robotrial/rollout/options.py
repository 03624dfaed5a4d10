"""The options of the rollout loop and its scoring."""

from dataclasses import dataclass
from typing import ClassVar

from robotrial.config.common import MAX_SEED, CommonOptions
from robotrial.config.options import Role, Topic, option
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError


@dataclass(frozen=True, kw_only=True)
class RolloutOptions(CommonOptions):
    """What the loop measures, and the seeds that it sends."""

    topic: ClassVar[str] = Topic.SCORING

    metric: tuple[str, ...] = option((), Role.MACHINERY, read=plugins.as_names)
    """Metrics of your own, as package.module:name, separated by commas."""
    seed_stride: int | None = option(None, Role.POLICY, between=(1, MAX_SEED), topic=Topic.POLICY)
    """Send policy_seed + episode_index * N + step as the seed, in place of a mix of the three."""
    # The files would cover only a part of the run if a resume changed this.
    save_step_metrics: bool = option(False, Role.MACHINERY, topic=Topic.OUTPUT, free_on_resume=False)
    """Write each trial's metrics, step by step, to a CSV file."""

    def check(self) -> None:
        """Refuse a metric that is named twice."""
        if len(set(self.metric)) < len(self.metric):
            raise InputError(f"--metric names one metric twice: {', '.join(self.metric)}. Give each its own name.")
