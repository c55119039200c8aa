"""From trials to jobs: a split is encoded once, and trials that can train together do."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from ..base.batching import evenly, grouped
from ..base.errors import LogitlabError
from ..config.plan import Trial
from ..config.sameness import problem_key, stack_key
from ..config.schema import Config
from ..data.problem import Problem, prepare
from ..data.sources import Tables
from ..jobs import Failed, Job, Outcome
from .launchers.launcher import Launcher

# Results reach the store a stack at a time, and on a CPU larger stacks gain little.
_MOST_TRIALS = {"cpu": 32, "gpu": 1024}
_TRIAL_BYTES = 6_250_000  # a stack of larger trials holds fewer
_BYTES_PER_WEIGHT = 400  # with its gradient, optimizer state, copies and lines in the files
_CHUNK_ROWS = 1_000_000  # the most whose logits are held at once
type JobMaker = Callable[[Sequence[Trial], Problem], Job]


class Stacks:
    """Makes jobs as a launcher asks for them, and holds the problem that was prepared last."""

    def __init__(self, tables: Tables, counts_epochs: bool = False) -> None:
        """Where epochs are compared, no exact fit may start from another's solution."""
        self.tables, self.counts_epochs = tables, counts_epochs
        self._last: tuple[str, Problem] | None = None

    def problem(self, config: Config) -> Problem:
        key = problem_key(config)
        if self._last is None or self._last[0] != key:
            self._last = None  # free it before the next is built
            self._last = key, prepare(self.tables[config], config)
        return self._last[1]

    def outcomes(
        self, trials: Sequence[Trial], launcher: Launcher, make_job: JobMaker = Job
    ) -> Iterator[list[Outcome]]:
        """The outcomes of each stack as it ends, and of trials whose data cannot be prepared."""
        refused: list[Outcome] = []
        stacks = self._stacks(trials, launcher.slots, refused)
        for outcomes in launcher.run(itertools.starmap(make_job, stacks)):
            yield [*refused, *outcomes]
            refused.clear()
        if refused:
            yield refused

    def _stacks(
        self, trials: Sequence[Trial], slots: int, refused: list[Outcome]
    ) -> Iterator[tuple[Sequence[Trial], Problem]]:
        fair_share = math.ceil(len(trials) / slots)
        for sharing in grouped(trials, lambda trial: problem_key(trial.config)):
            try:
                problem = self.problem(sharing[0].config)
            except LogitlabError as error:
                refused += [Failed(trial, str(error)) for trial in sharing]
                continue
            for stack in grouped(sharing, lambda trial: stack_key(trial.config)):
                most = min(fair_share, _most_that_fit(stack[0].config, problem))
                if self.counts_epochs and stack[0].config.optimizer.exact:
                    most = 1
                yield from ((part, problem) for part in evenly(stack, most))


def _most_that_fit(config: Config, problem: Problem) -> int:
    weights = problem.final.encoder.width * len(problem.facts.classes)
    size = _BYTES_PER_WEIGHT * weights + 8 * min(len(problem.final.train), _CHUNK_ROWS)
    most = _MOST_TRIALS["gpu" if config.trainer.accelerator == "gpu" else "cpu"]
    return max(1, min(most, most * _TRIAL_BYTES // size))
