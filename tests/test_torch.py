"""The likelihoods as PyTorch losses."""

import math

import numpy as np
import pytest
import torch

import riskset as rs
from riskset.torch import cox_loss, eh_loss
from tests.fitters import patients

DATA = patients(25).round({"time": 1}).query("time > 0")
TIME, EVENT = torch.tensor(DATA["time"].to_numpy()), torch.tensor(DATA["status"].to_numpy())
H1, H2 = (
    torch.tensor(h, requires_grad=True)
    for h in np.random.default_rng(0).normal(size=(2, len(DATA)))
)
each_loss = pytest.mark.parametrize(
    "loss",
    [cox_loss, lambda time, event, h, **options: eh_loss(time, event, h, 2 * h, 0.4, **options)],
    ids=["cox", "eh"],
)


def test_the_losses_pass_gradcheck():
    assert torch.autograd.gradcheck(lambda a, b: eh_loss(TIME, EVENT, a, b, 0.4), (H1, H2))
    assert torch.autograd.gradcheck(lambda a: 3 * eh_loss(TIME, EVENT, a, a, 0.4), (H1,))
    assert torch.autograd.gradcheck(lambda a: cox_loss(TIME, EVENT, a), (H1,))
    assert cox_loss(TIME, EVENT, H1.float()).dtype == torch.float32
    assert eh_loss(TIME, 0 * EVENT, H1, H2, 0.4).item() == cox_loss(TIME, 0 * EVENT, H1).item() == 0
    for wrong in (H1[None], H1[1:], H1.long(), H1 * np.nan, H1.tolist()):
        with pytest.raises(rs.RisksetError, match="eta"):
            cox_loss(TIME, EVENT, wrong)


@each_loss
def test_second_derivatives_are_an_error(loss):
    def penalized(h):
        return loss(TIME, EVENT, h) + h.square().sum()

    (gradient,) = torch.autograd.grad(penalized(H1), H1, create_graph=True)
    with pytest.raises(rs.RisksetError, match="second derivatives"):
        torch.autograd.grad(gradient.square().sum(), H1)
    with pytest.raises(rs.RisksetError, match="second derivatives"):
        torch.autograd.functional.hessian(penalized, H1)


@each_loss
def test_a_gradient_for_the_weights_or_times_is_an_error(loss):
    weights = H2.exp()
    with pytest.raises(rs.RisksetError, match=r"weights.detach"):
        loss(TIME, EVENT, H1, weights=weights)
    with pytest.raises(rs.RisksetError, match=r"time.detach"):
        loss(weights, EVENT, H1)
    with torch.no_grad():
        unrecorded = loss(TIME, EVENT, H1, weights=weights)
    assert unrecorded == loss(TIME, EVENT, H1, weights=weights.detach())


@each_loss
def test_columns_count_as_vectors(loss):
    column = H1.detach()[:, None].requires_grad_()
    value = loss(DATA[["time"]], EVENT[:, None], column, weights=np.ones((len(DATA), 1)))
    expected = loss(TIME, EVENT, H1)
    assert value == expected
    assert torch.autograd.grad(value, column)[0][:, 0].equal(torch.autograd.grad(expected, H1)[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_a_single_precision_loss(dtype):
    n = 20_000
    eta = torch.zeros(n, dtype=dtype, requires_grad=True)
    loss = cox_loss(np.arange(n), np.ones(n), eta)
    loss.backward()
    assert (loss.dtype, eta.grad.dtype) == (torch.float32, dtype)
    assert loss.item() == pytest.approx(math.lgamma(n + 1))  # the risk sets' sizes multiply to n!
    assert eta.grad[0].item() == pytest.approx(1 / n - 1, abs=0.01)
