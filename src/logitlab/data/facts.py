"""What is known about the data of a run before any training. results.json stores this."""

from dataclasses import dataclass, field

from ..tables.columns import Column


@dataclass(frozen=True)
class Facts:
    target: str
    classes: tuple[str, ...]
    class_rows: tuple[int, ...]
    split_rows: dict[str, int]
    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    data_hash: str
    test_hash: str  # equal for runs that are tested on the same rows of one source
    column_hashes: tuple[str, ...] = ()  # of the source; format version 1 has none
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by the reason
    treatments: tuple[str, ...] = ()  # those notes that say what was done to columns

    def same_source(self, other: Facts) -> bool:
        """But for its spelling, or for added columns."""
        fewer, more = sorted((set(self.column_hashes), set(other.column_hashes)), key=len)
        return self.data_hash == other.data_hash or fewer <= more
