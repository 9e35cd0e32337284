"""The C++ likelihoods as PyTorch losses, for networks of your own."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

from riskset import kernels
from riskset.errors import RisksetError, require
from riskset.support.public import public

require("torch", "riskset.torch", "deep")

import torch  # noqa: E402

__all__ = ["cox_loss", "eh_loss"]


def _vector(values: Any) -> Any:
    """A network with one output gives a column, which counts as a vector."""
    is_column = getattr(values, "shape", ())[1:] == (1,)
    return values.squeeze(axis=1) if is_column else values


def _array(values: Any) -> Any:
    if not isinstance(values, torch.Tensor):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


def _constant(name: str, values: Any) -> Any:
    if isinstance(values, torch.Tensor) and values.requires_grad and torch.is_grad_enabled():
        raise RisksetError(
            f"`{name}` requires a gradient, and the loss has none for it. Pass `{name}.detach()`."
        )
    return _array(_vector(values))


class _Gradient(torch.autograd.Function):
    """Ties a gradient to the outputs it depends on, so that differentiating it is an error.

    Autograd would otherwise take the gradient for a constant, and second derivatives for 0.
    """

    @staticmethod
    def forward(ctx: Any, gradient: torch.Tensor, *outputs: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> Any:
        raise RisksetError(
            "cox_loss and eh_loss have no second derivatives. Use a method that needs gradients "
            "alone, such as Adam or L-BFGS."
        )


class _NegativeLikelihood(torch.autograd.Function):
    """`likelihood` takes the outputs as arrays, and returns its value and a gradient for each."""

    @staticmethod
    def forward(ctx: Any, likelihood: Callable[..., Any], *outputs: torch.Tensor) -> torch.Tensor:
        value, *gradients = likelihood(*map(_array, outputs))
        ctx.gradients = [torch.from_numpy(gradient).to(outputs[0]) for gradient in gradients]
        ctx.save_for_backward(*outputs)
        return outputs[0].new_tensor(-value)

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> Any:
        outputs = ctx.saved_tensors
        tied = (_Gradient.apply(gradient, *outputs) for gradient in ctx.gradients)  # type: ignore[no-untyped-call]
        return None, *(-upstream[0] * gradient for gradient in tied)


def _loss(likelihood: Callable[..., Any], **outputs: torch.Tensor) -> torch.Tensor:
    for name, output in outputs.items():
        if not isinstance(output, torch.Tensor) or not output.is_floating_point():
            raise RisksetError(f"`{name}` must be a tensor of floating-point numbers.")
    # Half precision ends at 65,504, which a sum over some thousands of events passes.
    dtype = reduce(torch.promote_types, (part.dtype for part in outputs.values()), torch.float32)
    vectors = (_vector(output).to(dtype, copy=True) for output in outputs.values())
    return _NegativeLikelihood.apply(likelihood, *vectors)  # type: ignore[no-any-return,no-untyped-call]


@public
def eh_loss(
    time: Any,
    event: Any,
    h1: torch.Tensor,
    h2: torch.Tensor,
    bandwidth: float,
    *,
    weights: Any = None,
) -> torch.Tensor:
    """Minus the smoothed log likelihood of the hazard λ0(t·e^h1)·e^h2: a mean over the rows.

    The loss falls without bound once h1 spreads the rows far apart, so bound h1 or stop early.

    Parameters
    ----------
    time : array or tensor of shape (n,) or (n, 1)
        Each row's time of event or censoring, in any order.
    event : array or tensor of shape (n,) or (n, 1)
        1 for an event and 0 for censoring.
    h1, h2 : tensor of shape (n,) or (n, 1)
        The effects on the time scale and on the hazard. Pass one tensor twice for an AFT model.
    bandwidth : float
        The width of the smoothing kernel, on the scale of log time.
    weights : array or tensor of shape (n,) or (n, 1), default None
        Case weights. None gives each row 1.

    Returns
    -------
    torch.Tensor
        A scalar of at least single precision, with first derivatives in `h1` and `h2`. Asking for
        any other derivative is an error.

    References
    ----------
    Zhong, Mueller and Wang (2021). Deep extended hazard models for survival analysis. NeurIPS 34.

    Examples
    --------
    >>> h = torch.zeros(3, requires_grad=True)
    >>> round(eh_loss([1, 2, 4], [1, 1, 0], h, h, 0.5).item(), 4)
    0.5946
    """
    outcomes = _constant("time", time), _constant("event", event)
    weights = _constant("weights", weights)
    likelihood = partial(kernels.eh_loglik, *outcomes, bandwidth=bandwidth, weights=weights)
    return _loss(likelihood, h1=h1, h2=h2)


@public
def cox_loss(
    time: Any,
    event: Any,
    eta: torch.Tensor,
    ties: Literal["efron", "breslow"] = "efron",
    *,
    weights: Any = None,
) -> torch.Tensor:
    """Minus the Cox log partial likelihood: a sum over the events.

    Parameters
    ----------
    time : array or tensor of shape (n,) or (n, 1)
        Each row's time of event or censoring, in any order.
    event : array or tensor of shape (n,) or (n, 1)
        1 for an event and 0 for censoring.
    eta : tensor of shape (n,) or (n, 1)
        Each row's log relative hazard.
    {ties}
    weights : array or tensor of shape (n,) or (n, 1), default None
        Case weights. None gives each row 1.

    Returns
    -------
    torch.Tensor
        A scalar of at least single precision, with first derivatives in `eta`. Asking for any other
        derivative is an error.

    Examples
    --------
    >>> round(cox_loss([2, 1], [1, 1], torch.zeros(2)).item(), 4)
    0.6931
    """
    outcomes = _constant("time", time), _constant("event", event)
    weights = _constant("weights", weights)
    return _loss(partial(kernels.cox_loglik, *outcomes, ties=ties, weights=weights), eta=eta)
