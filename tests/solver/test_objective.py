import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

from logitlab.solver import rows as rows_module
from logitlab.solver.cores import threads_over_rows
from logitlab.solver.curvature import hessian
from logitlab.solver.lbfgs import Diagonal
from logitlab.solver.matrix import Matrix
from logitlab.solver.objective import Binary, Multinomial, Objective
from logitlab.solver.rows import Rows
from logitlab.solver.sparse import SparseMatrix


@given(
    st.integers(0, 999),
    st.sampled_from([Binary(), Multinomial(2), Multinomial(4)]),
    st.booleans(),
    st.sampled_from(["codes", "folded", "csr", "csc"]),
    st.booleans(),
)
def test_loss_gradient_and_curvature_equal_autograds(seed, family, weighted, layout, valued):
    rng, count = np.random.default_rng(seed), 700
    dense, codes = (
        rng.normal(size=(count, 3)),
        np.stack([rng.integers(0, 3, count), rng.integers(3, 7, count)]),
    )
    values = rng.normal(size=codes.shape) if valued else np.ones(codes.shape)
    full = torch.tensor(
        np.hstack([np.ones((count, 1)), dense, (np.eye(7)[codes] * values[..., None]).sum(0)])
    )
    matrix = Matrix(
        torch.tensor(dense), torch.tensor(codes).int(), 7, torch.tensor(values) if valued else None
    )
    labels = torch.tensor(rng.integers(0, family.classes, count))
    row_weights = torch.tensor(rng.uniform(0, 2, count) if weighted else np.ones(count))
    if layout != "codes":
        entries = scipy.sparse.csr_array(full[:, 1:].numpy())
        matrix = matrix.compact() if layout == "folded" else SparseMatrix(entries.asformat(layout))
    rows = Rows(matrix, labels.double(), row_weights if weighted else None)
    weights = torch.tensor(rng.normal(size=(family.outputs, 11)))

    def smooth(w):
        logits = torch.nn.functional.pad(full @ w.T, (family.classes - family.outputs, 0))
        losses = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
        return (losses * row_weights).mean() + 0.3 / 2 * w[:, 1:].square().sum()

    objective = Objective(family, rows, 0.3, 0.1)
    expected = torch.autograd.functional.hessian(smooth, weights).reshape(weights.numel(), -1)
    with pytest.MonkeyPatch.context() as patch, threads_over_rows():
        patch.setitem(rows_module._CHUNK_CELLS, "cpu", 1)  # several chunks, on several threads
        patch.setattr("logitlab.solver.sparse._WORTH_A_THREAD", 1)
        value, gradient = objective.evaluate(weights)
        diagonal = Diagonal(objective, weights)
    assert value == pytest.approx(float(smooth(weights) + 0.1 * weights[:, 1:].abs().sum()))
    torch.testing.assert_close(gradient, torch.func.grad(smooth)(weights))
    of_intercepts = expected.diagonal().view_as(weights)[:, :1]
    uncentred = diagonal.spreads[:, 1:] + diagonal.means[:, 1:].square() * of_intercepts
    torch.testing.assert_close(uncentred, expected.diagonal().view_as(weights)[:, 1:])
    torch.testing.assert_close(
        hessian(family, rows, weights) + objective.penalty.l2.flatten().diag(), expected
    )
