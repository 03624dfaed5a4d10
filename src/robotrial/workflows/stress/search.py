"""`robotrial stress --search`: rounds of runs that look for a region of failures, and two more that test it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.comparison.regions.confirming import Side, choose_fresh, confirm, confirming_trials
from robotrial.comparison.regions.model import Confirmation, Search
from robotrial.comparison.regions.region import Region
from robotrial.comparison.regions.rounds import Rounds, round_sizes
from robotrial.comparison.regions.scenes import Scenes
from robotrial.config.options import Role
from robotrial.core.capabilities import HasCameras, has_oracle
from robotrial.outputs.commands import as_arguments
from robotrial.results.notes import CHOSEN_SCENES
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.workflows.series import Series
from robotrial.workflows.stress.search_files import (
    SEARCH,
    TEST,
    TRAIN,
    Progress,
    read_progress,
    save_episodes,
    write_progress,
)
from robotrial.workflows.stress.search_scenes import MOST_SCENES, FreshEpisodes, on_episodes

logger = logging.getLogger(__name__)

_SIDES = ("inside", "outside")
_TRAINING_EPISODES = 500
"""How many episodes of the region are sampled for an oracle to demonstrate."""
_FEWEST_TEST_EPISODES = 20
"""With fewer unplayed episodes in the region, those that confirmed it are saved for testing too."""


def search_failures(
    series: Series,
    config: RunConfig,
    budget: int,
    used: Sequence[int],
    stress_folder: Path,
    retry_errors: bool = False,
) -> Search:
    """Search for the region where a policy fails most, or go on with the search that has begun.

    Args:
        series: What plays the policy's runs.
        config: Their options. `output_dir` is the policy's folder, and `vary` the variation to search under.
        budget: The most trials to play.
        used: The episodes that the sweep has played.
        stress_folder: What the paths in the result are relative to.
        retry_errors: Also run the trials again that ended in an error.
    """
    assert config.output_dir is not None
    folder = config.output_dir / SEARCH
    progress = read_progress(folder) or Progress(budget, config.vary)
    if progress.result is None or (retry_errors and progress.result.n_errors):
        write_progress(progress, folder)
        config = replace(config, vary=progress.vary, policy_seed=config.policy_seed[:1])
        progress = _Course(series, config, used, progress, stress_folder, retry_errors).finish()
        write_progress(progress, folder)

    result = progress.result_in(folder)
    assert result is not None
    return result


class _Course:
    """One search. Half of its scenes are for the rounds, and the other half is held out for the test."""

    def __init__(
        self,
        series: Series,
        config: RunConfig,
        used: Sequence[int],
        progress: Progress,
        stress_folder: Path,
        retry_errors: bool,
    ) -> None:
        assert config.output_dir is not None
        self._series = series
        self._config = config
        self._progress = progress
        self._folder = config.output_dir / SEARCH
        self._place = self._folder.relative_to(stress_folder)
        self._retry_errors = retry_errors
        self._results: list[RunResult] = []

        self._episodes = FreshEpisodes(config, used)
        indices = self._episodes.sample(progress.budget)
        logger.info("Search: describing %d starts.", len(indices))
        factors = dict(self._episodes.describe(indices))
        self._searched = np.array([index for index in indices[::2] if index in factors], dtype=int)
        self._held_out = np.array([index for index in indices[1::2] if index in factors], dtype=int)
        self._searched_scenes = Scenes([factors[index] for index in self._searched])
        self._held_out_scenes = Scenes([factors[index] for index in self._held_out])

    def finish(self) -> Progress:
        """Play all that is left, and save a region that is confirmed."""
        budget = self._progress.budget
        names = tuple(dict.fromkeys(condition.factor.name for condition in self._searched_scenes.conditions()))
        n_searching = min(budget - confirming_trials(budget), len(self._searched)) if names else 0
        notes = list(self._notes_on_scenes(n_searching))
        search = Search(budget, n_searching, 0, self._config.vary, names, None)

        region = self._play_rounds(n_searching) if n_searching else None
        region = self._progress.region or region
        progress = replace(self._progress, region=region)
        write_progress(progress, self._folder)

        commands: dict[str, list[str]] = {}
        if region is not None:
            is_inside = self._held_out_scenes.within(region)
            if is_inside.all() or not is_inside.any():
                notes.append(f"Too few fresh scenes are left to test the likeliest one, where {region}.")
            else:
                search = self._test(search, region, is_inside)
        if search.confirmed is not None:
            search, commands = self._save(search, search.confirmed)

        notes += self._notes_on_trials(search.confirmation)
        n_errors = sum(result.n_errors for result in self._results)
        search = replace(search, n_errors=n_errors, notes=(*notes, *search.notes))
        return replace(progress, result=search, commands=commands)

    def _play_rounds(self, trials: int) -> Region | None:
        """Play the rounds, and return the region that fits them best."""
        rounds = Rounds(self._searched_scenes)
        place_of = {index: place for place, index in enumerate(self._searched.tolist())}
        sizes = list(round_sizes(trials))
        logger.info(
            "Search: %d trials in %d rounds. It chooses their scenes, so their rates mean nothing.", trials, len(sizes)
        )

        for number, size in enumerate(sizes, start=1):
            name = f"round_{number:02d}"
            indices = self._searched[rounds.choose(size)].tolist()
            if has_begun(self._folder / name):  # Another machine's rounding, or a retried error, could choose others.
                with open_store(self._folder / name) as store:
                    indices = store.header().episode_indices

            (result,) = self._play({name: indices})
            failed = {index: value for index, value in _failures(result).items() if index in place_of}
            rounds.record(np.array([place_of[index] for index in failed], dtype=int), np.array(list(failed.values())))
        return rounds.posterior.best_region()

    def _test(self, search: Search, region: Region, is_inside: np.ndarray) -> Search:
        """The search with the test of its region, in which these of the held-out scenes lie."""
        places = choose_fresh(is_inside, confirming_trials(search.budget))
        results = self._play({side: self._held_out[own].tolist() for side, own in zip(_SIDES, places, strict=True)})
        inside, outside = [Side(np.array(list(_failures(run).values())), run.n_left_out) for run in results]
        return replace(
            search,
            n_confirming=sum(map(len, places)),
            confirmation=confirm(region, float(is_inside.mean()), inside, outside),
            folders={side: (self._place / side).as_posix() for side in _SIDES},
        )

    def _play(self, episodes: dict[str, list[int]]) -> list[RunResult]:
        """Finish a run for each of these names of folders. Only the scenes inside the region get videos."""
        configs = []
        for name, indices in episodes.items():
            is_shown = name == _SIDES[0] or self._config.videos != "sample"
            videos = self._config.videos if is_shown else "none"
            configs.append(replace(on_episodes(self._config, indices), output_dir=self._folder / name, videos=videos))
        results = self._series.finish(configs, retry_errors=self._retry_errors, notes=[CHOSEN_SCENES])
        self._results += results
        return results

    def _save(self, search: Search, confirmed: Confirmation) -> tuple[Search, dict[str, list[str]]]:
        """Save the region's episodes. Returns the search with their files, and the commands for `Progress`."""
        region = confirmed.region
        plan = self._episodes.plan
        config = on_episodes(self._config, None)
        if plan.parts:  # A benchmark's file is then named by its absolute path.
            config = replace(config, task=plan.config.task)
        if self._series.policy_name is not None:  # A policy object was served at an address that is now closed.
            config = replace(config, policy="POLICY")

        notes = []
        held_out = self._held_out[self._held_out_scenes.within(region)].tolist()
        played = {index for result in self._results for index in result.header.episode_indices}
        to_test = [index for index in held_out if index not in played]
        if len(to_test) < _FEWEST_TEST_EPISODES:
            notes.append(f"The region has few episodes, so {TEST} also holds those that confirmed it.")
            to_test = held_out
        to_train = self._searched[self._searched_scenes.within(region)].tolist()
        can_generate = has_oracle(plan.task) and not plan.parts
        if can_generate and plan.source.indices is None:
            most_described = min(10 * len(self._searched), MOST_SCENES)
            to_train += self._episodes.further_within(region, _TRAINING_EPISODES - len(to_train), most_described)
        save_episodes(self._folder / TEST, config, to_test, region)
        save_episodes(self._folder / TRAIN, config, to_train, region)

        commands = {"run": [TEST, *_policy_arguments(config)]}
        if can_generate:
            cameras = [] if isinstance(plan.task, HasCameras) else ["--no-cameras"]
            commands["generate"] = [TRAIN, *cameras, "--output-dir", "demos"]
        files = {Path(name).stem: (self._place / name).as_posix() for name in (TEST, TRAIN)}
        return replace(search, files=files, notes=tuple(notes)), commands

    def _notes_on_scenes(self, n_searching: int) -> Iterator[str]:
        unreadable = self._episodes.unreadable
        if unreadable:
            yield f"The search passed over {len(unreadable)} episodes. The first: {unreadable[min(unreadable)]}"
        if n_searching < self._progress.budget - confirming_trials(self._progress.budget):
            yield "The budget was not spent, as there are too few fresh scenes that are fair tests and differ."

    def _notes_on_trials(self, tested: Confirmation | None) -> Iterator[str]:
        with_errors = [result for result in self._results if result.n_errors]
        if with_errors:
            first_error = next(iter(with_errors[0].errors)).splitlines()[0]
            yield (
                f"Trials of the search that ended in an error: {sum(result.n_errors for result in with_errors)}. "
                f"--retry-errors plays them again. The first, in {with_errors[0].folder.name}: {first_error}"
            )
        if tested is None:
            return
        if tested.n_unscored:
            yield (
                f"Fresh scenes in neither rate: {tested.n_unscored}. They are no fair test, ended in an error, or have "
                "a score in doubt. A region is confirmed only if no error or doubt could undo that."
            )
        lost = self._results[-len(_SIDES)].lost_at_start
        if lost:
            yield f"No policy could have succeeded in {len(lost)} of the scenes inside. These are lost from the start."


def _failures(result: RunResult) -> dict[int, float]:
    """By episode: 1 for a failure, 0 for a success, and NaN without a score that can be trusted."""
    with open_store(result.folder) as store:
        outcomes = store.trusted_outcomes()
    return {outcome.episode_index: np.nan if outcome.success is None else 1.0 - outcome.success for outcome in outcomes}


def _policy_arguments(config: RunConfig) -> list[str]:
    """The flags that name the policy, and say how it is played."""
    words = []
    for name, value in config.to_json().items():
        if config.declared()[name].role is Role.POLICY and config.is_given(name):
            words += as_arguments(name, value)
    return words
