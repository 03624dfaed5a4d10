"""Two suites of the toy world, whose episodes name their tasks as LIBERO's do."""

from dataclasses import dataclass

from support.toy import Toy, ToyEpisode, ToySource

NEAR = "support.toy_suites:Near"
FAR = "support.toy_suites:Far"


@dataclass(frozen=True, kw_only=True)
class SuiteEpisode(ToyEpisode):
    """The tasks take turns."""

    n_tasks: int

    def groups(self):
        return {"task": f"{self.index % self.n_tasks}: go there"}


class SuiteSource(ToySource):
    """Twelve episodes of each task, with the toy's targets moved by a factor."""

    def __init__(self, seed, n_tasks, scale):
        super().__init__(seed)
        self._n_tasks = n_tasks
        self._scale = scale
        self.indices = list(range(12 * n_tasks))

    def load(self, index):
        x, y = super().load(index).target
        target = (x * self._scale, y * self._scale)
        return SuiteEpisode(index=index, prompt="go there", target=target, n_tasks=self._n_tasks)


class Near(Toy):
    """Two tasks that the seeker solves in two seconds."""

    def source(self):
        return SuiteSource(self.config.seed, n_tasks=2, scale=1)


class Far(Toy):
    """Three tasks, of which the seeker solves only some episodes in two seconds."""

    def source(self):
        return SuiteSource(self.config.seed, n_tasks=3, scale=2.5)
