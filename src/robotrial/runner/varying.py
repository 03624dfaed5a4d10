"""Drawing the variations of a worker's jobs."""

from dataclasses import replace

from robotrial.core.task import Task
from robotrial.core.trial import Job
from robotrial.runner.benchmarks.joined import own_job
from robotrial.variations.drawing import draw_variation


def with_variation(job: Job, task: Task) -> Job:
    """The job with its variation drawn, if it is to have one and has none yet."""
    if not job.vary or job.variation is not None:
        return job
    return replace(job, variation=draw_variation(job.vary, own_job(job).episode, task))
