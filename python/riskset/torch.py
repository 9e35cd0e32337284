"""The C++ likelihoods as PyTorch losses, for networks of your own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from riskset import kernels
from riskset.errors import RisksetError, require

require("torch", "riskset.torch", "deep")

import torch  # noqa: E402
from torch.autograd.function import once_differentiable  # noqa: E402

__all__ = ["cox_loss", "eh_loss"]


def _array(values: Any) -> Any:
    if not isinstance(values, torch.Tensor):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


class _NegativeLikelihood(torch.autograd.Function):
    """`likelihood` takes the outputs as arrays, and returns its value and a gradient for each."""

    @staticmethod
    def forward(ctx: Any, likelihood: Callable[..., Any], *outputs: torch.Tensor) -> torch.Tensor:
        value, *gradients = likelihood(*map(_array, outputs))
        pairs = zip(gradients, outputs, strict=True)
        ctx.save_for_backward(*(torch.from_numpy(gradient).to(like) for gradient, like in pairs))
        return outputs[0].new_tensor(-value)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: torch.Tensor) -> Any:
        return None, *(-upstream[0] * gradient for gradient in ctx.saved_tensors)


def _loss(likelihood: Callable[..., Any], **outputs: torch.Tensor) -> torch.Tensor:
    for name, output in outputs.items():
        if not isinstance(output, torch.Tensor) or not output.is_floating_point():
            raise RisksetError(f"`{name}` must be a tensor of floating-point numbers.")
    return _NegativeLikelihood.apply(likelihood, *outputs.values())  # type: ignore[no-any-return,no-untyped-call]


def eh_loss(
    time: Any,
    event: Any,
    h1: torch.Tensor,
    h2: torch.Tensor,
    bandwidth: float,
    *,
    weights: Any = None,
) -> torch.Tensor:
    """Minus `rs.kernels.eh_loglik`: a mean over the rows. Pass `h1` twice for an AFT model.

    The loss falls without bound once h1 spreads the rows far apart, so bound h1 or stop early.

    >>> h = torch.zeros(3, requires_grad=True)
    >>> round(eh_loss([1, 2, 4], [1, 1, 0], h, h, 0.5).item(), 4)
    0.5946
    """
    outcomes = _array(time), _array(event)
    likelihood = partial(kernels.eh_loglik, *outcomes, bandwidth=bandwidth, weights=_array(weights))
    return _loss(likelihood, h1=h1, h2=h2)


def cox_loss(
    time: Any, event: Any, eta: torch.Tensor, ties: str = "efron", *, weights: Any = None
) -> torch.Tensor:
    """Minus `rs.kernels.cox_loglik`: a sum over the events.

    >>> round(cox_loss([2, 1], [1, 1], torch.zeros(2)).item(), 4)
    0.6931
    """
    outcomes = _array(time), _array(event)
    return _loss(
        partial(kernels.cox_loglik, *outcomes, ties=ties, weights=_array(weights)), eta=eta
    )
