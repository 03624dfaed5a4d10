"""Running against a baseline: checking it, refereeing the run while its trials end, and comparing the two."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from robotrial.comparison.sequential import ALPHA, BettingTest, identity, shuffled
from robotrial.core.protocol import protocol_changes
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.results.store import Decision, RunStore, open_store
from robotrial.results.summary import RunResult
from robotrial.runner.plan import Plan


@dataclass(frozen=True)
class Baseline:
    folder: Path
    scenes: dict[int, list[int | None]]
    sha256: str


def load_baseline(plan: Plan) -> Baseline | None:
    """Refuses a baseline that the planned run could not be compared with."""
    folder, own = plan.config.baseline, plan.config.output_dir
    if folder is None:
        return None
    if own is not None and own.resolve() == folder.resolve():
        raise InputError(f"{folder} cannot be its own baseline. Give --baseline another run.")
    with open_store(folder) as store:
        header, outcomes = store.header(), store.trusted_outcomes()
    if changes := protocol_changes(header.protocol, strict(plan.protocol)):
        raise InputError(
            f"The baseline {folder} has another protocol: {'; '.join(changes)}. "
            "Use the options of the baseline, or run it again with these."
        )
    if len(outcomes) < header.num_trials:
        mend = f"robotrial resume {shlex.quote(str(folder))}"
        mend += " --no-stop-when-decided" if header.args.get("stop_when_decided") else ""
        raise InputError(f"The baseline is unfinished. Finish it with: {mend}")
    scenes = defaultdict(list)
    for outcome in outcomes:
        scenes[outcome.episode_index].append(outcome.success)
    return Baseline(folder.absolute(), scenes, identity(outcome[1:] for outcome in outcomes))


def conclude(result: RunResult, show: bool) -> RunResult:
    """Compares the run with its baseline, if it has one."""
    baseline = result.header.args["baseline"]
    if baseline is None or not result.success.n:
        return result
    from robotrial.outputs.comparison.publishing import publish  # Only such runs wait for SciPy to load.

    comparison = publish([Path(baseline), result.folder], result.folder, "comparison.html", show)
    effect = comparison.pairs[0].success
    return replace(result, verdict=effect.verdict, verdict_withheld=effect.withheld)


class EarlyStopper:
    """Feeds the test in an order that is fixed beforehand, and waits at the first scene that has not ended.

    So the decision depends neither on the workers nor on which trials end first.
    """

    def __init__(self, plan: Plan, baseline: Baseline, store: RunStore) -> None:
        self._baseline, self._store, self._seeds = baseline, store, len(plan.config.policy_seed)
        self._scenes = shuffled(plan.episode_indices, digest(store.header().protocol))
        self._first_trial = {index: place * self._seeds for place, index in enumerate(plan.episode_indices)}
        self._test = BettingTest(ALPHA / store.header().candidates)
        self._ended: dict[int, int | None] = {}
        self.see((outcome.id, outcome.success) for outcome in store.trusted_outcomes())

    @property
    def decided(self) -> bool:
        return self._test.decided

    def order(self) -> list[int]:
        """All trials, scene by scene."""
        return [trial for scene in self._scenes for trial in self._trials(scene)]

    def see(self, ended: Iterable[tuple[int, int | None]]) -> None:
        """Takes the id and the success of trials that have ended, with `None` for no score or one in doubt."""
        self._ended.update(ended)
        while not self.decided and self._test.scenes < len(self._scenes):
            scene = self._scenes[self._test.scenes]
            if not all(trial in self._ended for trial in self._trials(scene)):
                return
            self._test.add(self._baseline.scenes[scene], [self._ended[trial] for trial in self._trials(scene)])

    def save(self) -> None:
        """Also while it is open, as a fixed-sample test would not hold for a run that might have stopped."""
        header, test = self._store.header(), self._test
        header.decision = Decision(
            verdict=test.verdict,
            scenes=test.scenes,
            scenes_with_errors=test.scenes_with_errors,
            difference=test.difference,
            interval=list(test.interval()),
            p_value=test.p_value,
            alpha=test.alpha,
            baseline=str(self._baseline.folder),
            baseline_sha256=self._baseline.sha256,
        )
        self._store.save_header(header)

    def _trials(self, scene: int) -> range:
        return range(self._first_trial[scene], self._first_trial[scene] + self._seeds)
