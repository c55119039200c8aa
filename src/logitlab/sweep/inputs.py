"""From trials to jobs: a file is read once, and a split encoded once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd
import pyarrow as pa

from ..config.plan import Trial, problem_key, stack_key, table_key
from ..config.schema import Config
from ..data.problem import Problem, prepare
from ..errors import LogitlabError
from ..jobs import Job, Outcome
from ..tables.table import Table, build_table, dataset_cells, source_key

T = TypeVar("T")
# Results reach the store a stack at a time, and on a CPU larger stacks gain little.
_STACK = {"gpu": 1024, "cpu": 32}
_STACK_BYTES = 200_000_000


def grouped(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


@dataclass
class Inputs:
    """The tables of a command, and the problem that was prepared last."""

    frame: pd.DataFrame | None

    def __post_init__(self) -> None:
        self.tables: dict[str, Table] = {}
        self._last: tuple[str, Problem] | None = None

    def read(self, trials: Sequence[Trial]) -> None:
        configs = {table_key(trial.config): trial.config for trial in trials}
        unread = [config for key, config in configs.items() if key not in self.tables]
        for same_file in grouped(unread, lambda config: source_key(config.dataset)):
            cells = dataset_cells(same_file[0].dataset, self.frame)
            for config in same_file:
                table = build_table(cells, config.dataset, config.split.group, config.split.time)
                self.tables[table_key(config)] = table
            del cells
            pa.default_memory_pool().release_unused()

    def table(self, config: Config) -> Table:
        return self.tables[table_key(config)]

    def problem(self, config: Config) -> Problem:
        key = problem_key(config)
        if self._last is None or self._last[0] != key:
            self._last = None  # free it before the next is built
            self._last = key, prepare(self.table(config), config)
        return self._last[1]

    def jobs(
        self, trials: Sequence[Trial], slots: int, failed: Callable[[list[Outcome]], None]
    ) -> Iterator[Job]:
        """Stacks, cut to fit memory and to keep `slots` workers busy."""
        for sharing in grouped(trials, lambda trial: problem_key(trial.config)):
            try:
                problem = self.problem(sharing[0].config)
            except LogitlabError as error:
                failed([Outcome(trial, error=str(error)) for trial in sharing])
                continue
            weights = problem.final.encoder.width * len(problem.facts.classes)
            trial_bytes = 400 * weights + 8 * min(len(problem.final.train), 1_000_000)
            for stack in grouped(sharing, stack_key):
                most = _STACK["gpu" if stack[0].config.trainer.accelerator == "gpu" else "cpu"]
                most = max(
                    1, min(most, -(-len(trials) // slots), _STACK_BYTES * most // 32 // trial_bytes)
                )
                count = -(-len(stack) // most)
                for part in range(count):
                    yield Job(
                        tuple(stack[len(stack) * part // count : len(stack) * (part + 1) // count]),
                        problem,
                    )
