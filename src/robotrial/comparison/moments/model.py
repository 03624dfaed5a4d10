"""What is known of the moment at which each failed trial was lost, and of those moments over a run."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import median
from typing import Any

import msgspec

from robotrial.results.statistics import Rate, Tally

LOST = "lost"
HARD_SCENE = "hard_scene"
NOT_REPEATED = "not_repeated"
UNPLAYABLE = "unplayable"
UNSEARCHED = "unsearched"

KINDS = {
    LOST: "It could still be won after one step, and hardly after a later one",
    HARD_SCENE: "No branch wins from the start, so it is a hard scene and has no moment",
    NOT_REPEATED: "The same actions did not lead to the same state, so it cannot be branched",
    UNPLAYABLE: "Its branches ended in errors",
    UNSEARCHED: "Its search has not ended",
}
"""What each kind of `Moment` says about a failure."""
GRADUALLY = "gradually"
"""The phase of a failure whose bracket is too wide for one moment."""
HARD_SCENE_LABEL = "from the start"
"""Stands in place of a phase for a hard scene."""


@dataclass(frozen=True)
class Probe:
    """The branches that left a trial after `step` steps."""

    step: int
    successes: int
    n: int
    branch_id: int | None = None
    """One of them that succeeded, and is kept so that it can be watched."""


@dataclass(frozen=True)
class Sign:
    """The first thing that shows a failure, once it has been decided."""

    event: str
    """The end of a sentence that begins with "before", such as "anything falls"."""
    step: int
    lead_s: float
    """How long after the middle of `lost_between` it comes."""


@dataclass(frozen=True, kw_only=True)
class Moment:
    """When one failed trial was lost. Steps count the actions played, so step t is frame t of the trial's video."""

    kind: str
    """A key of `KINDS`."""
    steps: int
    """The length of the trial."""
    step_s: float
    """The simulated seconds of one step."""
    lost_between: tuple[int, int] | None = None
    """After the first of these steps the trial could still be won, and after the second hardly."""
    probes: tuple[Probe, ...] = ()
    """The policy's branches, in the order of their steps. Many steps have only one."""
    before: Rate | None = None
    """The success of all branches up to the first step of `lost_between`."""
    after: Rate | None = None
    """The success of all branches from its second step on."""
    branch_id: int | None = None
    """The successful branch from the first step of `lost_between`, to be watched beside the trial."""
    phase: str | None = None
    """What the robot was doing, in words that follow "decided", such as "while the gripper closes"."""
    sign: Sign | None = None
    events: tuple[tuple[int, str], ...] = ()
    """The step and the name of what happened in the trial, such as "gripper closes", "lifted" and "drop"."""
    oracle_probes: tuple[Probe, ...] = ()
    """The steps at which the oracle took over, with a new time limit. Empty if it was not asked."""
    rescued_until: int | None = None
    """The last step from which the oracle succeeded. `None` if it never did, or was not asked."""
    repeats: bool | None = None
    """Whether a branch under the trial's own seed gave the trial's own hash. `None` if none was played."""
    has_departed: bool = True
    """Whether any of the policy's branches has acted otherwise than the trial."""
    n_branches: int = 0
    """How many branches were played for it, the oracle's and the checks included."""
    reason: str | None = None
    """For the kinds that are neither a moment nor a hard scene: what went wrong, if anything did."""

    @property
    def is_recoverable(self) -> bool | None:
        """Whether the oracle can still win once the policy hardly does. `None` without its verdict, or a moment."""
        if not self.oracle_probes or self.lost_between is None:
            return None
        return self.rescued_until is not None and self.rescued_until >= self.lost_between[1]

    def to_json(self) -> dict[str, Any]:
        """The entry `moment` of a trial in `diagnosis.json`."""
        return asdict(self) | {"is_recoverable": self.is_recoverable}


@dataclass(frozen=True)
class Phase:
    """The failures that were decided in one phase."""

    name: str
    """As `Moment.phase`."""
    share: Rate
    """Their share of the failures whose search has ended."""
    event: str
    """The commonest first sign of them, as `Sign.event`."""
    lead_s: float
    """The median time from the moment to that sign."""


@dataclass(frozen=True, repr=False)
class Moments:
    """The moments of all failures of a run."""

    by_trial: dict[tuple[int, int], Moment] = field(default_factory=dict)
    """The moment of each failure, by its episode's index and its policy seed."""
    n_branches: int = 0
    """How many branches have been played in all."""
    noise_level: float | None = None
    """The noise on a branch's actions, as a share of their standard deviation. `None` if there is none."""
    ignores_seed: bool = False
    """Whether the noise was chosen because other seeds gave the same actions."""
    noise_control: Rate | None = None
    """How many of the run's successes stay successes under that noise."""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Moments":
        """The moments that a `diagnosis.json` with this content holds."""
        by_trial = {
            (trial["episode_index"], trial["policy_seed"]): msgspec.convert(trial["moment"], Moment)
            for trial in content["trials"]
            if trial["moment"] is not None
        }
        return replace(msgspec.convert(content["moments"], cls), by_trial=by_trial)

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of failures of each kind."""
        return Counter(moment.kind for moment in self.by_trial.values())

    @property
    def n_searched(self) -> int:
        """How many failures have a moment, or are hard scenes. All shares but the oracle's are shares of these."""
        return self.counts[LOST] + self.counts[HARD_SCENE]

    @cached_property
    def phases(self) -> list[Phase]:
        """The phases in which failures were decided, the commonest first."""
        names = Counter(moment.phase for moment in self.by_trial.values() if moment.phase is not None)
        return [self._phase(name) for name, _ in names.most_common()]

    @property
    def leading_phase(self) -> Phase | None:
        """The commonest phase that is one moment, and not `GRADUALLY`."""
        return next((phase for phase in self.phases if phase.name != GRADUALLY), None)

    @cached_property
    def hard_scenes(self) -> Rate:
        """The share of the searched failures that no branch wins from the start."""
        return self._share(lambda moment: moment.kind == HARD_SCENE)

    @cached_property
    def recoverable(self) -> Rate:
        """Of the moments that the oracle has tried, the share after which it still wins."""
        tally = Tally()
        for (episode_index, _), moment in self.by_trial.items():
            if moment.is_recoverable is not None:
                tally.add(episode_index, moment.is_recoverable)
        return tally.rate()

    @property
    def sentence(self) -> str:
        """When the failures are decided, in a few sentences."""
        from robotrial.comparison.moments.words import sentence  # It reads this class.

        return sentence(self)

    @property
    def notes(self) -> list[str]:
        """What limits the meaning of the moments."""
        from robotrial.comparison.moments.words import notes

        return notes(self)

    def to_json(self) -> dict[str, Any]:
        """The entry `moments` of `diagnosis.json`."""
        return {
            "sentence": self.sentence,
            "n_failures": len(self.by_trial),
            "n_branches": self.n_branches,
            "kinds": {kind: self.counts[kind] for kind in KINDS},
            "phases": [asdict(phase) for phase in self.phases],
            "hard_scenes": asdict(self.hard_scenes),
            "recoverable": asdict(self.recoverable),
            "noise_level": self.noise_level,
            "ignores_seed": self.ignores_seed,
            "noise_control": self.noise_control and asdict(self.noise_control),
        }

    def _phase(self, name: str) -> Phase:
        signs = [moment.sign for moment in self.by_trial.values() if moment.phase == name and moment.sign]
        ((event, _),) = Counter(sign.event for sign in signs).most_common(1)
        lead_s = median(sign.lead_s for sign in signs if sign.event == event)
        return Phase(name, self._share(lambda moment: moment.phase == name), event, lead_s)

    def _share(self, applies: Callable[[Moment], bool]) -> Rate:
        tally = Tally()
        for (episode_index, _), moment in self.by_trial.items():
            if moment.kind in (LOST, HARD_SCENE):
                tally.add(episode_index, applies(moment))
        return tally.rate()
