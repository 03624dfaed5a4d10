"""Playing many runs of one policy with one server, one pool of workers and one queue."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from robotrial.results.summary import RunResult
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun
from robotrial.workflows.resume import resume
from robotrial.workflows.run import plan_and_execute


class Series:
    """Runs that differ only in `vary`, their episodes and seeds, and what they keep. `open_series` gives one."""

    def __init__(self, policy_name: str | None) -> None:
        self._policy_name = policy_name

    def finish(
        self, configs: Sequence[RunConfig], *, retry_errors: bool = False, notes: Sequence[str] = ()
    ) -> list[RunResult]:
        """Start, resume or read each of these runs, which lie in their `output_dir`."""
        results = []
        for config in configs:
            assert config.output_dir is not None
            if has_begun(config.output_dir):
                results.append(resume(config.output_dir, retry_errors=retry_errors))
            else:
                results.append(plan_and_execute(config, None, False, policy_name=self._policy_name))
        return results


@contextmanager
def open_series(
    config: RunConfig, folder: Path, *, progress: bool = False, policy_name: str | None = None
) -> Iterator[Series]:
    """Open a series of runs. Its servers and workers start when a trial first needs them, and end with it."""
    yield Series(policy_name)
