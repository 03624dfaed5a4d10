"""Running a list of trials: the plan, the queue, workers and servers."""
