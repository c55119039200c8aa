"""A lasso path by adelie: FOLDER TOLERANCE. benchmark_lasso.py writes and reads the folder."""

import sys
import time
from pathlib import Path

import adelie
import numpy as np
import scipy.sparse

folder, tolerance = Path(sys.argv[1]), float(sys.argv[2])
rows, columns = np.fromfile(folder / "shape", np.int32)
y, l1s, values = (np.fromfile(folder / name) for name in ("y", "l1s", "values"))
if (folder / "starts").exists():
    positions = (np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))
    X, wrap = scipy.sparse.csc_matrix((values, *positions), (rows, columns)), adelie.matrix.sparse
else:
    X, wrap = values.reshape(columns, rows).T, adelie.matrix.dense

times = []
for threads in (1, 2, 1, 2):
    start = time.perf_counter()
    state = adelie.grpnet(
        wrap(X, n_threads=threads),
        adelie.glm.binomial(y),
        lmda_path=l1s,
        tol=tolerance,
        irls_tol=tolerance,
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
    )
    times.append(time.perf_counter() - start)
    if sum(times) > 6 and threads == 2:
        break
np.column_stack([state.intercepts, state.betas.toarray()]).tofile(folder / "weights")
print(min(times))
