"""The largest input that logitlab takes. docs/limits.md states each of these."""

from .errors import LogitlabError

CLASSES = 1_000
TABLE_COLUMNS = 50_000
ENCODED_COLUMNS = 200_000
CELL_CHARACTERS = 131_072  # the csv module's own limit
LINE_CHARACTERS = 16_000_000
LARGEST_NUMBER = 1e100
TRIALS = 20_000
OBSERVATIONS = 10**15  # the sum of dataset.counts, which float64 still holds exactly
SUBGROUPS = 100  # of one column
DRAWS = 10_000
FIRTH_WEIGHTS = 1_000
EPOCHS = 100_000
PACKING_RATIO = 200  # real tables pack 3 to 30 times
MODEL_BYTES = 500_000_000


def check_memory(size: float, what: str) -> None:
    """Refuse one object of over a third of the memory: working on it takes copies."""
    if size < 1e8:
        return
    from .memory import total_memory  # `--help` does without numpy

    memory = total_memory()
    if size > memory / 3:
        raise LogitlabError(
            f"{what} needs at least {size / 1e9:,.1f} GB; the limit is a third of the "
            f"{memory / 1e9:,.1f} GB of memory here. Use fewer rows or columns."
        )


def check_unpacking(packed: int, unpacked: int) -> None:
    if unpacked > max(1e8, PACKING_RATIO * packed):
        raise LogitlabError(
            f"The file unpacks to over {PACKING_RATIO} times its size, which is the limit. "
            "If it really is a table, save it as plain CSV."
        )
