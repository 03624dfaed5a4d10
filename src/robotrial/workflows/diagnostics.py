"""What follows the result files: diagnostic plots and W&B. Neither can cost a result."""

import logging
from collections.abc import Callable

from robotrial.core.task import Task
from robotrial.core.trial import Job
from robotrial.helpers.errors import describe
from robotrial.outputs.result_files import export
from robotrial.outputs.wandb.log import log_run
from robotrial.results.figure_files import input_plots_by_trial
from robotrial.results.store import RunStore
from robotrial.runner.config import RunConfig

logger = logging.getLogger(__name__)


def finish_diagnostics(
    config: RunConfig, task: Task, job: Callable[[int], Job], store: RunStore, stopped: bool
) -> None:
    """Draw the diagnostic plots and log the run to W&B, as far as the options ask. A failure is only a warning.

    Args:
        config: The run's options.
        task: The run's task.
        job: Loads a trial's job by its id.
        store: The run's store.
        stopped: Whether the run ended on an error. It then gets its plots, which may show why, but is not logged.
    """
    if config.save_diagnostic_plots:
        try:
            from robotrial.outputs.diagnostics.figures import draw_diagnostics  # Matplotlib is an extra.

            draw_diagnostics(store, task, job)
            if not stopped and input_plots_by_trial(store.folder):
                export(store)  # The records name their plots.
        except Exception as error:
            logger.warning("The diagnostic plots could not be drawn: %s", describe(error))

    if config.wandb and not stopped:
        failure = log_run(store.folder, config.wandb_project)
        if failure:
            logger.warning("%s", failure)
