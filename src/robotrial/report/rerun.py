"""The command that runs one trial of a run again."""

import shlex
from dataclasses import fields

from robotrial.config import RunConfig, flag
from robotrial.options import EpisodeOptions, HighLevelOptions, PolicyOptions, ScoringOptions
from robotrial.results.store import Header

_TOPICS = (EpisodeOptions, PolicyOptions, HighLevelOptions, ScoringOptions)
_KEPT = [field.name for topic in _TOPICS for field in fields(topic)]
_OF_THE_WHOLE_RUN = {"num_episodes", "per_object", "episode_indices", "policy_seed", "server_per_worker"}


def rerun_command(header: Header) -> str:
    """A shell command that lacks only `--episode-indices` and `--policy-seed`."""
    config, defaults = RunConfig(**header.args), RunConfig()
    words = ["robotrial", "run"]
    for name in [*_KEPT, "physics", "video_height"]:
        value = getattr(config, name)
        if name not in _OF_THE_WHOLE_RUN and value != getattr(defaults, name):
            words += _words(flag(name), value)
    # The user's modules and the command of --serve are found from the run's working directory.
    return f"cd {shlex.quote(header.working_directory)} && {shlex.join(words)} --videos all"


def _words(option: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [option if value else option.replace("--", "--no-")]
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return [f"{option}={text}"] if text.startswith("-") else [option, text]
