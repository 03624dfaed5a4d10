"""The command that runs one trial of a run again."""

import shlex

from robotrial.config.options import Option, Role, Topic
from robotrial.outputs.commands import as_arguments
from robotrial.results.store import Header
from robotrial.runner.config import RunConfig

_TOPICS_OF_THE_WHOLE_RUN = (Topic.WORKERS, Topic.OUTPUT, Topic.COMPARISON)
_OPTIONS_OF_THE_WHOLE_RUN = {
    "num_episodes",
    "episodes_per_task",
    "per_object",
    "episode_indices",
    "expected_episodes",
    "policy_seed",
    "server_per_worker",
    "smoke_test",
}


def rerun_command(header: Header) -> str:
    """A shell command that repeats a trial with a video. The page adds `--episode-indices` and `--policy-seed`."""
    config = RunConfig.from_stored(header.args)
    words = ["robotrial", "run"]
    for name, declared in config.declared().items():
        if _shapes_one_trial(declared) and config.is_given(name):
            words += as_arguments(name, getattr(config, name))

    # The defaults of a user's task are unknown without the user's code, so all its options are given.
    for name, value in header.args.items():
        is_of_users_task = name not in config.declared()
        if is_of_users_task and value is not None:
            words += as_arguments(name, value)

    # The user's modules and the command of --serve are found from the run's working directory.
    return f"cd {shlex.quote(header.working_directory)} && {shlex.join(words)} --videos all"


def _shapes_one_trial(declared: Option) -> bool:
    """Whether an option bears on a single trial or its video, and not only on the run as a whole."""
    if declared.name == "video_height":
        return True
    keeps_files_of_every_trial = declared.role is Role.MACHINERY and not declared.is_free_on_resume
    is_of_whole_run = declared.name in _OPTIONS_OF_THE_WHOLE_RUN or declared.topic in _TOPICS_OF_THE_WHOLE_RUN
    return not (is_of_whole_run or keeps_files_of_every_trial)
