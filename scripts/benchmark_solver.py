"""Time `logitlab.LogisticRegression.fit` beside scikit-learn and glum.

    .venv/bin/python scripts/benchmark_solver.py [case ...]

logitlab runs with its defaults. Each peer runs at the loosest tolerance that ends within 1e-6
of the best objective. A time is the best of three fits, or of one where that takes over 3 s.
The real files are read from LOGITLAB_DATA.
"""

import multiprocessing
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import benchmark_lasso
import numpy as np
import psutil
import scipy.sparse
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import logitlab

GAP = 1e-6
PATIENCE = 12  # seconds; a peer that needs longer for one fit is stopped
Data = tuple[Any, Any]
Fits = list[tuple[Any, Any]]  # coefficients and intercepts, for each penalty


def labels_for(X: Any, rng: np.random.Generator, classes: int = 2, offset: float = 0) -> Any:
    logits = X @ rng.normal(size=(X.shape[1], classes))
    logits *= 1.5 / logits.std()
    logits[:, 1] += offset
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def gaussian(rows: int, columns: int, correlation: float = 0, **labels: Any) -> Data:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    for column in range(1, columns if correlation else 0):
        X[:, column] = correlation * X[:, column - 1] + (1 - correlation**2) ** 0.5 * X[:, column]
    return X, labels_for(X, rng, **labels)


def one_hot() -> Data:
    rng = np.random.default_rng(0)
    sizes = (5, 10, 20, 30, 50, 50, 100, 100, 200, 200)
    shares = [1 / np.arange(1, size + 1) ** 1.5 for size in sizes]
    codes = np.column_stack([rng.choice(len(p), 500_000, p=p / p.sum()) for p in shares])
    X = OneHotEncoder().fit_transform(codes)
    return X, labels_for(X, rng)


def real(name: str, target: str) -> Data:
    path = Path(os.environ["LOGITLAB_DATA"], name)
    overrides = [f"dataset.path={path}", f"dataset.target={target}", "split.val=0", "split.test=0"]
    rows = logitlab.DataModule(logitlab.compose("dataset=file", *overrides)).train_rows
    return rows.matrix.full()[:, 1:].contiguous().numpy(), rows.labels.long().numpy()


CASES: dict[str, Callable[[], Data]] = {
    "independent": partial(gaussian, 1_000_000, 100),
    "correlated": partial(gaussian, 1_000_000, 100, correlation=0.95),
    "wide": partial(gaussian, 200_000, 500),
    "one-hot": one_hot,
    "ten-classes": partial(gaussian, 200_000, 50, classes=10),
    "rare-events": partial(gaussian, 1_000_000, 100, offset=-6.6),
    "l1-path": partial(gaussian, 100_000, 100, correlation=0.5),
    "ridge-wide": benchmark_lasso.CASES["wide"][0],
    "ridge-sparse": benchmark_lasso.CASES["sparse"][0],
    "credit": partial(real, "default of credit card clients.csv", "DEFAULT"),
    "mammography": partial(real, "mammography.csv", "last"),
    "beans": partial(real, "Dry_Bean_Dataset.csv", "Class"),
    "letters": partial(real, "letterdata.csv", "letter"),
    "car-insurance": partial(real, "car_insurance_claim.csv", "CLAIM_FLAG"),
}


def penalties(case: str, X: Any, y: Any) -> list[tuple[float, float]]:
    if case != "l1-path":
        return [(1 / len(y), 0)]
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return [(0, l1) for l1 in largest * np.geomspace(0.9, 1e-3, 20)]


def objectives(X: Any, y: Any, path: list[tuple[float, float]], fits: Fits) -> Any:
    values = []
    for (l2, l1), (coefficients, intercepts) in zip(path, fits):
        logits = X @ np.atleast_2d(coefficients).T + intercepts
        if logits.shape[1] == 1:
            logits = np.column_stack([np.zeros(len(y)), logits])
        loss = (logsumexp(logits, axis=1) - logits[np.arange(len(y)), y.astype(int)]).mean()
        values.append(loss + l2 / 2 * (coefficients**2).sum() + l1 * np.abs(coefficients).sum())
    return np.array(values)


def fit(solver: str, tol: float, X: Any, y: Any, path: list[tuple[float, float]]) -> Fits:
    if solver == "glum":
        import glum  # benchmark_gpu.py does without it

        alphas, ratio = [l2 + l1 for l2, l1 in path], float(path[0][1] > 0)
        model = glum.GeneralizedLinearRegressor(
            family="binomial", l1_ratio=ratio, gradient_tol=tol, alpha=alphas[0]
        )
        if len(path) == 1:
            return [(model.fit(X, y).coef_, model.intercept_)]
        model.set_params(alpha=alphas, alpha_search=True).fit(X, y)
        return list(zip(model.coef_path_, model.intercept_path_))
    if solver == "logitlab":
        model = logitlab.LogisticRegression(warm_start=True)
    else:
        model = LogisticRegression(solver=solver, tol=tol, max_iter=10_000, warm_start=True)
    fits = []
    for l2, l1 in path:
        if solver == "logitlab":
            model.set_params(l2=l2, l1=l1)
        else:
            model.set_params(alpha=len(y) * (l2 + l1), l1_ratio=float(l1 > 0))
        fits.append((model.fit(X, y).coef_.copy(), model.intercept_.copy()))
    return fits


def timed[T](call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def extra_memory(call: Callable[[], Fits]) -> float:
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            readings.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    call()
    done.set()
    return max(readings) - readings[0]


def race(case: str, solver: str, best: Any, pipe: Any) -> None:
    """In a process of its own, so that no solver's idle threads or freed memory affect another."""
    warnings.simplefilter("ignore")
    X, y = CASES[case]()
    path = penalties(case, X, y)
    memory = 0.0
    if solver == "logitlab":
        fit(solver, 0, X[:5000], np.arange(len(y[:5000])) % 2, path[:1])
        memory = extra_memory(partial(fit, solver, 0, X, y, path))
        exact = [logitlab.LogisticRegression(l2, l1, tol=1e-13).fit(X, y) for l2, l1 in path]
        best = objectives(X, y, path, [(model.coef_, model.intercept_) for model in exact])
    for tol in 10.0 ** -np.arange(1, 10.1, 0.5):
        pipe.send(None)
        seconds, fits = timed(partial(fit, solver, tol, X, y, path))
        gap = (objectives(X, y, path, fits) - best).max()
        if gap <= GAP or solver == "logitlab":
            for _ in range(2 if seconds < 3 else 0):
                seconds = min(seconds, timed(partial(fit, solver, tol, X, y, path))[0])
            size = X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else X.nbytes
            pipe.send((seconds, gap, best, memory / size, len(set(y))))
            return


def run(case: str, solver: str, best: Any) -> Any:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=race, args=(case, solver, best, theirs)
    )
    process.start()
    theirs.close()
    result = None
    try:
        while result is None and ours.poll(PATIENCE):
            result = ours.recv()
    except EOFError:
        pass
    process.kill()
    return result


def peers(case: str, classes: int) -> Iterator[str]:
    if case.startswith("ridge"):  # a Hessian of these would not fit
        yield from ("lbfgs", "newton-cg", "newton-cd")
        return
    yield from (
        ("newton-cd", "newton-cd-gram") if case == "l1-path" else ("lbfgs", "newton-cholesky")
    )
    if classes == 2:
        yield "glum"


def main() -> None:
    ratios = []
    for case in sys.argv[1:] or CASES:
        seconds, gap, best, memory, classes = run(case, "logitlab", None)
        line = f"{case:14} logitlab {seconds:.3f} s ({gap:.0e}), memory +{memory:.0%}"
        times = []
        for peer in peers(case, classes):
            result = run(case, peer, best)
            times.append(result[0] if result else PATIENCE)
            line += f" | {peer} " + (
                f"{result[0]:.3f} s ({result[1]:.0e})" if result else "stopped"
            )
        ratios.append(min(times) / seconds)
        print(f"{line} | {ratios[-1]:.1f}x", flush=True)
    print(f"Geometric mean against the fastest peer: {np.exp(np.log(ratios).mean()):.2f}x")


if __name__ == "__main__":
    main()
