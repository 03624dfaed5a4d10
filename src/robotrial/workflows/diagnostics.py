"""What follows the result files: diagnostic plots and W&B. Neither can cost a result."""

import logging
from collections.abc import Callable

from robotrial.core.task import Task
from robotrial.core.trial import Job
from robotrial.helpers import extras
from robotrial.helpers.errors import describe
from robotrial.outputs.wandb.log import log_run
from robotrial.policies.choice import BUILT_IN
from robotrial.results.store import RunStore
from robotrial.runner.config import RunConfig

logger = logging.getLogger(__name__)


def check_diagnostics(config: RunConfig) -> list[str]:
    """Refuse a missing extra before the run. Returns notes for the results."""
    if config.save_diagnostic_plots:
        extras.require("plots")
    if config.wandb:
        extras.require("wandb")
    if config.policy in BUILT_IN and (config.save_first_batch_data or config.save_diagnostic_plots):
        return [f"The policy {config.policy} is built in, and nothing is sent to it. There are no inputs to save."]
    return []


def finish_diagnostics(
    config: RunConfig, task: Task, job: Callable[[int], Job], store: RunStore, stopped: bool
) -> None:
    """A run that has `stopped` on an error gets its plots, which may show why."""
    if config.save_diagnostic_plots:
        try:
            from robotrial.outputs.diagnostics.figures import draw_diagnostics  # Matplotlib is an extra.

            draw_diagnostics(store, task, job)
        except Exception as error:
            logger.warning("The diagnostic plots could not be drawn: %s", describe(error))
    if config.wandb and not stopped and (problem := log_run(store.folder, config.wandb_project)):
        logger.warning("%s", problem)
