"""Episodes that `--episode-indices` lists more than once.

A repeat is a trial of the same scene under another policy seed. So every interval and test counts the scene once.
"""

from dataclasses import replace

from robotrial.core.selection import times_listed
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig


def settle_duplicates(config: RunConfig) -> tuple[RunConfig, list[str]]:
    """The options with one policy seed for each repeat, and a warning if there are repeats that are not allowed.

    Raises:
        InputError: If the episodes are not listed equally often, or if the given seeds do not fit the repeats.
    """
    if config.episode_indices is None:
        return config, []
    counts = times_listed(config.episode_indices)
    commonest = max(counts, key=counts.__getitem__)
    repeats = counts[commonest]
    if repeats == 1:
        return config, []

    listed = f"Episode {commonest} is listed {repeats} times in --episode-indices"
    if not config.allow_duplicate_episodes:
        return config, [f"{listed}. Each episode is run once under each seed. --allow-duplicate-episodes repeats it."]

    rarest = min(counts, key=counts.__getitem__)
    if counts[rarest] < repeats:
        raise InputError(
            f"{listed}, and episode {rarest} less often. All scenes of a run weigh the same, so list each equally "
            "often, or make one run for each number of repeats."
        )

    seeds = config.policy_seed
    if len(seeds) == 1:
        seeds = tuple(range(seeds[0], seeds[0] + repeats))
    if len(seeds) != repeats:
        raise InputError(f"{listed}, and --policy-seed has {len(seeds)} seeds. Give it one seed, or {repeats}.")

    return replace(config, policy_seed=seeds), []
