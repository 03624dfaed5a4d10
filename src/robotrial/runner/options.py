"""The options that say how a run is carried out: its servers, its workers, what it keeps, and its baseline."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from robotrial.config.options import Options, Role, Topic, option
from robotrial.config.text import flag
from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions

_RAY_ADDRESS = re.compile(r"none|auto|([\w.-]+|\[[\w:]+\]):\d{1,5}")
_LEAST_GPU_SHARE = 0.001


@dataclass(frozen=True, kw_only=True)
class ServerOptions(PolicyOptions):
    """The policy servers that `--serve` starts."""

    topic: ClassVar[str] = Topic.SERVER

    server_per_worker: bool = option(False, Role.MACHINERY)
    """Start the server of --serve once for each worker, on that worker's GPU."""
    server_memory_gb: float | None = option(None, Role.MACHINERY, between=(0.001, 10_000))
    """The GPU memory that one server needs. The run is refused if a card has too little free."""
    serve_timeout_s: float = option(900.0, Role.MACHINERY, between=(0.01, 86_400))
    """How long the server of --serve may take to start."""

    def check(self) -> None:
        """Refuse the options of servers without `--serve`."""
        for name in ("server_per_worker", "server_memory_gb"):
            if self.is_given(name) and self.serve is None:
                raise InputError(f"{flag(name)} is about the servers that --serve starts. Add --serve.")


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    """Where and how the workers run, and when one counts as hung."""

    topic: ClassVar[str] = Topic.WORKERS

    overlap: bool = option(True, Role.MACHINERY)
    """Let a worker simulate some of its trials while the others wait for a server."""
    worker_timeout_s: float | None = option(None, Role.MACHINERY, between=(2, 604_800))
    """A worker that makes no progress for this long is replaced. Unset: 1800 plus --policy-timeout-s."""
    ray_address: str | None = option(None, Role.MACHINERY)
    """Run the workers on the Ray cluster at HOST:PORT, or at auto. none runs them on this machine."""
    ray_worker_gpus: float | None = option(None, Role.MACHINERY, between=(0, 1))
    """The share of a GPU that Ray gives each worker, as in 0.25, or 0. Unset: chosen from the nodes."""

    def check(self) -> None:
        """Bring the address into one spelling, and refuse a share of a GPU that Ray cannot give."""
        address = (self.ray_address or "none").strip().lower()
        if not _RAY_ADDRESS.fullmatch(address):
            raise InputError(f"--ray-address is {self.ray_address!r}. Write the head's HOST:PORT, auto or none.")
        self._settle("ray_address", None if address == "none" else address)

        share = self.ray_worker_gpus
        if share and share < _LEAST_GPU_SHARE:
            raise InputError(f"--ray-worker-gpus is {share}. It takes 0, or a share from {_LEAST_GPU_SHARE} to 1.")


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """What a run keeps besides its results."""

    topic: ClassVar[str] = Topic.OUTPUT

    output_dir: Path | None = option(None, Role.MACHINERY, main=True)
    """The run folder. Unset: a new folder under runs/."""
    videos: Literal["none", "sample", "failures", "all"] = option("sample", Role.MACHINERY, main=True)
    """Which trials get a video. sample is two successes and a failure of each cause."""
    save_lerobot: bool = option(True, Role.MACHINERY)
    """Keep the rollouts as a LeRobot dataset, under lerobot_dataset/ in the run folder."""
    save_first_batch_data: bool = option(False, Role.MACHINERY)
    """Keep the arrays of each worker's first call to the policy, as they were sent and received."""
    save_diagnostic_plots: bool = option(False, Role.MACHINERY)
    """Draw the first call's inputs beside the dataset's frame, and commanded against reached joints."""
    wandb: bool = option(False, Role.MACHINERY)
    """Log the finished run to Weights & Biases."""
    wandb_project: str = option("robotrial", Role.MACHINERY)
    """The W&B project. W&B's own variables, such as WANDB_ENTITY and WANDB_TAGS, set the rest."""

    @property
    def saves_clips(self) -> bool:
        """Whether the frames of the trials' videos also become the dataset's camera videos."""
        return self.save_lerobot and self.videos == "all"


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Options):
    """How a run is named in comparisons, and the baseline that it is held against."""

    topic: ClassVar[str] = Topic.COMPARISON

    label: tuple[str, ...] = option((), Role.MACHINERY)
    """Facts about the checkpoint for comparisons, as in name=mimicgen,steps=30000."""
    baseline: Path | None = option(None, Role.MACHINERY)
    """A finished run under the same protocol. This run ends in a comparison with it."""
    stop_when_decided: bool = option(False, Role.MACHINERY)
    """Stop as soon as an anytime-valid test separates this run from --baseline."""
    fail_on_regression: bool = option(False, Role.MACHINERY)
    """Exit with status 3 if this run is significantly worse than --baseline, and 1 if the verdict is withheld."""

    def check(self) -> None:
        """Refuse malformed labels, and the options that need a baseline where there is none."""
        for name in ("stop_when_decided", "fail_on_regression"):
            if self.is_given(name) and not self.has_baseline:
                raise InputError(f"{flag(name)} needs a run to compare with. Add --baseline RUN.")
        for label in self.label:
            if not re.fullmatch("[^=]+=.+", label):
                raise InputError(f"--label is {label!r}. Write it as KEY=VALUE without spaces, as in steps=30000.")

    @property
    def has_baseline(self) -> bool:
        """Whether there is a run to compare with."""
        return self.baseline is not None
