"""Time `logitlab.lasso_path` beside glmnet and adelie.

    ADELIE_PYTHON=PATH .venv/bin/python scripts/benchmark_lasso.py [case ...]

A path has 30 steps, from the least penalty that keeps no column down to a share of that. logitlab
runs with its defaults. Each peer runs at the loosest tolerance that ends within 1e-6 of the best
objective at every step, on the layout that it prefers, and adelie on the faster of 1 and 2 threads.
A time is the best of about three. glmnet needs Rscript. adelie pins an old NumPy, so it has a
Python of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import logitlab

GAP, STEPS, PATIENCE = 1e-6, 30, 90
BASELINES = Path(__file__).with_name("baselines")
PEERS = {
    "glmnet": ["Rscript", BASELINES / "lasso_glmnet.R"],
    "adelie": [os.environ.get("ADELIE_PYTHON", sys.executable), BASELINES / "lasso_adelie.py"],
}
Data = tuple[Any, Any]


def labels_for(X: Any, rng: np.random.Generator, informative: Any) -> Any:
    logits = X[:, informative] @ rng.normal(size=len(informative))
    logits = 2 * (logits - logits.mean()) / logits.std()
    return (rng.logistic(size=len(logits)) < logits).astype(float)


def gaussian(rows: int, columns: int, neighbours: float = 0, shared: float = 0) -> Data:
    """With these correlations: between neighbouring columns, and between all."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(columns, rows))
    for column in range(1, columns if neighbours else 0):
        X[column] = neighbours * X[column - 1] + (1 - neighbours**2) ** 0.5 * X[column]
    X = (1 - shared) ** 0.5 * X + shared**0.5 * rng.normal(size=rows)
    X = np.ascontiguousarray(X.T)
    return X, labels_for(X, rng, rng.choice(columns, 30, replace=False))


def sparse(rows: int, columns: int, filled: int, skew: float = 0) -> Data:
    """With skew, columns are as unequally common as words are."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(10, columns + 10) ** skew
    shares /= shares.sum()
    places = np.arange(rows).repeat(filled), rng.choice(columns, rows * filled, p=shares)
    values = np.ones(rows * filled) if skew else rng.normal(size=rows * filled)
    X = scipy.sparse.csr_matrix((values, places), (rows, columns))
    return X, labels_for(X, rng, rng.choice(columns, 1_000, replace=False, p=shares))


CASES: dict[str, tuple[Callable[[], Data], float]] = {
    "wide": (partial(gaussian, 500, 20_000), 0.01),
    "wide-correlated": (partial(gaussian, 500, 20_000, shared=0.5), 0.01),
    "square": (partial(gaussian, 5_000, 2_000), 0.01),
    "square-correlated": (partial(gaussian, 5_000, 2_000, neighbours=0.9), 0.01),
    "tall": (partial(gaussian, 100_000, 100, neighbours=0.5), 0.001),
    "sparse": (partial(sparse, 50_000, 50_000, 60), 0.05),
    "sparse-words": (partial(sparse, 50_000, 50_000, 60, skew=1), 0.003),
}


def penalties(X: Any, y: Any, share: float) -> Any:
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, share, STEPS)


def objectives(X: Any, y: Any, l1s: Any, coefficients: Any, intercepts: Any) -> Any:
    margins = (2 * y - 1)[:, None] * (X @ coefficients.T + intercepts)
    return np.logaddexp(0, -margins).mean(axis=0) + l1s * np.abs(coefficients).sum(axis=1)


def write(folder: Path, X: Any, y: Any, l1s: Any) -> None:
    arrays = {"shape": np.array(X.shape, np.int32), "y": y, "l1s": l1s}
    if scipy.sparse.issparse(X):
        by_column = X.tocsc()
        arrays |= {"values": by_column.data, "rows": by_column.indices, "starts": by_column.indptr}
    else:
        arrays["values"] = X.ravel("F")
    for name, array in arrays.items():
        array.tofile(folder / name)


def race(peer: str, folder: Path, gap_of: Callable[[Any], float]) -> tuple[float, float] | None:
    """None if it fails, or needs too long."""
    for tolerance in 10.0 ** -np.arange(5, 14):
        try:
            shown = subprocess.check_output(
                [*PEERS[peer], folder, str(tolerance)], timeout=PATIENCE
            )
        except subprocess.SubprocessError:
            return None
        if (gap := gap_of(np.fromfile(folder / "weights"))) <= GAP:
            return float(shown), gap
    return None


def compare(case: str) -> dict[str, float]:
    make, share = CASES[case]
    X, y = make()
    l1s, times = penalties(X, y, share), []
    for _ in range(3):
        start = time.perf_counter()
        own = logitlab.lasso_path(X, y, l1s)
        times.append(time.perf_counter() - start)
    best = objectives(X, y, l1s, *logitlab.lasso_path(X, y, l1s, tol=1e-12))

    def gap_of(flat: Any) -> float:
        weights = flat.reshape(-1, 1 + X.shape[1])
        if len(weights) < STEPS:
            return np.inf
        return float((objectives(X, y, l1s, weights[:, 1:], weights[:, 0]) - best).max())

    gap, ratios = (objectives(X, y, l1s, *own) - best).max(), {}
    line = (
        f"{case:18} {np.count_nonzero(own[0][-1]):6,} kept, logitlab {min(times):.2f} s ({gap:.0e})"
    )
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), X, y, l1s)
        for peer in PEERS:
            if found := race(peer, Path(folder), gap_of):
                ratios[peer] = found[0] / min(times)
            line += f" | {peer} " + ("{:.2f} s ({:.0e})".format(*found) if found else "stopped")
    print(line, flush=True)
    return ratios


def main() -> None:
    found = [compare(case) for case in sys.argv[1:] or CASES]
    for peer in PEERS:
        ratios = [case[peer] for case in found if peer in case]
        mean = np.exp(np.log(ratios).mean())
        print(f"Against {peer}: {mean:.2f}x in the geometric mean, and at least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
