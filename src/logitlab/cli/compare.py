"""logitlab compare"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..base.errors import LogitlabError
from ..base.wording import counted, shorten_apart
from .options import RUN, parser_for

if TYPE_CHECKING:
    from ..data.facts import Facts
    from ..evaluation.scores import Scored
    from ..tracking.reading import StoredRun
    from ..tracking.store import Store


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("compare")
    parser.add_argument("a", metavar="A", help=RUN)
    parser.add_argument("b", metavar="B", help=RUN)
    options = parser.parse_args(arguments)

    from ..evaluation.paired import differences
    from ..evaluation.results import SCORE_NAMES, TOO_FEW
    from ..reporting.terminal import say, table
    from ..tracking.reading import find_trained
    from ..tracking.store import locate

    store = locate(options.uri)
    a, b = runs = [find_trained(store, reference) for reference in (options.a, options.b)]
    say(f"A is {a.id[:8]} ({a.name}), and B is {b.id[:8]} ({b.name}).", "")
    changed = [
        key for key in sorted({*a.params, *b.params}) if a.params.get(key) != b.params.get(key)
    ]
    rows = [
        [key, *shorten_apart([run.params.get(key, "-") for run in runs], 40)] for key in changed
    ]
    say(
        *(
            table(["setting", "A", "B"], rows, (0, 1, 2))
            if rows
            else ["The settings are the same."]
        ),
        "",
    )

    first, second, kind = _paired_rows(store, runs)
    found = differences(first, second)
    rows = [
        [
            SCORE_NAMES[name],
            f"{d.first:.4f}",
            f"{d.second:.4f}",
            f"{d.second - d.first:+.4f}",
            "{:+.4f} to {:+.4f}".format(*d.interval) if d.interval else "",
            f"{d.winner} is better" if d.winner else "within noise" if d.interval else TOO_FEW,
        ]
        for name, d in found.items()
    ]
    say(*table(["", "A", "B", "B - A", "95% interval", ""], rows, (0, 5)), "")
    winner = found["log_loss"].winner
    conclusion = (
        f"{winner} is better by more than noise" if winner else "the difference is within noise"
    )
    if not found["log_loss"].interval:
        conclusion = "there are too few events or errors to tell them apart"
    same = counted(first.observations.size, f"{kind} row")
    say(f"Judged by log loss on the same {same}, {conclusion}.")


def _paired_rows(store: Store, runs: Sequence[StoredRun]) -> tuple[Scored, Scored, str]:
    """Each run's test rows, or without those its out-of-fold rows; and what to call them."""
    from ..evaluation.paired import TEST_SCORES, in_common, unpack
    from ..evaluation.results import RESULTS_JSON
    from ..tracking.reading import read_file

    results = [RESULTS_JSON.read(read_file(store, run.id, RESULTS_JSON.name)) for run in runs]
    facts, kinds = [r.facts for r in results], {r.assessment.rows for r in results}
    # Format version 1, which has no hashes of columns, kept no out-of-fold scores.
    is_old = not all(fact.column_hashes for fact in facts)
    if not kinds <= ({"test"} if is_old else {"test", "out-of-fold"}):
        raise LogitlabError("A run without test rows or out-of-fold scores cannot be compared.")
    a, b = (unpack(read_file(store, run.id, TEST_SCORES)) for run in runs)
    pair = None
    if facts[0].same_source(facts[1]) and not _of_other_files(runs, facts):
        if kinds != {"test"}:
            pair = in_common(a, b) if facts[0].classes == facts[1].classes else None
        elif facts[0].test_hash == facts[1].test_hash:
            pair = a, b
    if pair is None:
        raise LogitlabError(
            "These runs have different test rows, so their scores cannot be paired. Train both "
            "on the same rows, weights and classes, with the same split.seed and split.test."
        )
    return *pair, kinds.pop() if len(kinds) == 1 else "held-out"


def _of_other_files(runs: Sequence[StoredRun], facts: Sequence[Facts]) -> bool:
    """A run of format version 1 has no hash of its source, so the path has to tell."""
    if all(fact.column_hashes for fact in facts) or facts[0].data_hash == facts[1].data_hash:
        return False
    return len({run.params.get("dataset.path") for run in runs}) > 1
