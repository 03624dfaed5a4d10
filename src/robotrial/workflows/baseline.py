"""Running against a baseline: checking the baseline, stopping the run early, and comparing the two."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from robotrial.comparison.sequential import ALPHA, BettingTest, identity, shuffled
from robotrial.comparison.weights import uneven_weights
from robotrial.core.protocol import protocol_changes, without_variations
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.helpers.hashing import digest
from robotrial.outputs.commands import resume_command
from robotrial.results.averaging import Stratum, average_of
from robotrial.results.store import Decision, RunStore, open_store
from robotrial.results.summary import RunResult, read_records
from robotrial.results.variations import describe_variation
from robotrial.runner.plan import Plan


@dataclass(frozen=True)
class Baseline:
    """The outcomes of the finished run that `--baseline` names."""

    folder: Path
    scenes: dict[int, list[int | None]]
    """The success of each episode's trials, by episode index. `None` is a trial without a trustworthy score."""
    sha256: str
    """A hash of the outcomes, by which a comparison recognises the baseline after it has moved."""
    strata: dict[int, Stratum] = field(default_factory=dict)
    """The suite and task of each episode, if the benchmark averages over them."""


def load_baseline(plan: Plan) -> Baseline | None:
    """Load the baseline of a planned run, or return `None` if it has none.

    Raises:
        InputError: If the baseline is the run itself, has another protocol, or is unfinished.
    """
    folder = plan.config.baseline
    if folder is None:
        return None
    output_dir = plan.config.output_dir
    if output_dir is not None and output_dir.resolve() == folder.resolve():
        raise InputError(f"{folder} cannot be its own baseline. Give --baseline another run.")

    with open_store(folder) as store:
        header = store.header()
        outcomes = store.trusted_outcomes()
        strata = {}
        if average_of(header.protocol) != "episodes":
            strata = {record["episode_index"]: Stratum.of(record["groups"]) for record in read_records(store)}

    changes = protocol_changes(without_variations(header.protocol), without_variations(strict(plan.protocol)))
    if changes:
        raise InputError(
            f"The baseline {folder} has another protocol: {'; '.join(changes)}. "
            "Use the options of the baseline, or run it again with these."
        )
    if plan.config.stop_when_decided and (describe_variation(header.protocol) or describe_variation(plan.protocol)):
        raise InputError(
            "A variation may leave scenes out, which the test of --stop-when-decided cannot allow for. "
            "Leave out --stop-when-decided."
        )
    if len(outcomes) < header.num_trials:
        command = resume_command(folder)
        if header.args.get("stop_when_decided"):
            command += " --no-stop-when-decided"
        raise InputError(f"The baseline is unfinished. Finish it with: {command}")

    by_episode = defaultdict(list)
    for outcome in outcomes:
        by_episode[outcome.episode_index].append(outcome.success)
    sha256 = identity((outcome.episode_index, outcome.policy_seed, outcome.success) for outcome in outcomes)
    return Baseline(folder.absolute(), by_episode, sha256, strata)


def conclude(result: RunResult, show: bool) -> RunResult:
    """Compare a run with its baseline, if it has one, and write the comparison into the run's folder.

    Args:
        result: The run's result.
        show: Also print the comparison.

    Returns:
        The result, with the comparison's verdict.
    """
    baseline = result.header.args["baseline"]
    if baseline is None or not result.success.n:
        return result
    from robotrial.workflows.publishing import publish  # Only such runs wait for SciPy to load.

    comparison = publish([Path(baseline), result.folder], result.folder, "comparison.html", show)
    effect = comparison.pairs[0].success
    return replace(result, verdict=effect.verdict, verdict_withheld=effect.withheld)


class EarlyStopper:
    """Decides for `--stop-when-decided` when a run is separated from its baseline.

    It gives the episodes to an anytime-valid test in an order that is fixed beforehand, and waits at the first one
    that has not ended. So the decision depends neither on the workers nor on which trials end first.
    """

    def __init__(self, plan: Plan, baseline: Baseline, store: RunStore) -> None:
        """Start from the trials that the store already holds."""
        self._baseline = baseline
        self._store = store
        self._n_seeds = len(plan.config.policy_seed)
        self._position_in_plan = {index: position for position, index in enumerate(plan.episode_indices)}

        header = store.header()
        self._episode_order = shuffled(plan.episode_indices, digest(header.protocol))
        strata = {index: baseline.strata.get(index, Stratum()) for index in self._episode_order}
        weights = uneven_weights(average_of(header.protocol), strata)
        self._test = BettingTest(ALPHA / header.candidates, weights)

        self._success_by_trial: dict[int, int | None] = {}
        self.see((outcome.id, outcome.success) for outcome in store.trusted_outcomes())

    @property
    def decided(self) -> bool:
        """Whether the test has separated the runs, so that no more trials are needed."""
        return self._test.decided

    def order(self) -> list[int]:
        """The ids of all trials, in the order in which the test needs them."""
        trial_ids: list[int] = []
        for episode_index in self._episode_order:
            trial_ids += self._trial_ids(episode_index)
        return trial_ids

    def see(self, ended: Iterable[tuple[int, int | None]]) -> None:
        """Take trials that have ended, and advance the test as far as they allow.

        Args:
            ended: Each trial's id and success, with `None` for no score or one in doubt.
        """
        self._success_by_trial.update(ended)
        while not self.decided and self._test.scenes < len(self._episode_order):
            episode_index = self._episode_order[self._test.scenes]
            trial_ids = self._trial_ids(episode_index)
            if not all(trial_id in self._success_by_trial for trial_id in trial_ids):
                return
            outcomes = [self._success_by_trial[trial_id] for trial_id in trial_ids]
            self._test.add(self._baseline.scenes[episode_index], outcomes)

    def save(self) -> None:
        """Write the state of the test into the run's header.

        An undecided test is saved too, as a fixed-sample test would not hold for a run that might have stopped.
        """
        header = self._store.header()
        header.decision = Decision(
            verdict=self._test.verdict,
            scenes=self._test.scenes,
            scenes_with_errors=self._test.scenes_with_errors,
            difference=self._test.difference,
            interval=list(self._test.interval()),
            p_value=self._test.p_value,
            alpha=self._test.alpha,
            baseline=str(self._baseline.folder),
            baseline_sha256=self._baseline.sha256,
        )
        self._store.save_header(header)

    def _trial_ids(self, episode_index: int) -> range:
        first = self._position_in_plan[episode_index] * self._n_seeds
        return range(first, first + self._n_seeds)
