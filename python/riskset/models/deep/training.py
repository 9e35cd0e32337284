"""One network trained by AdamW on the C++ likelihoods, and stopped early."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import Lock, Thread
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from riskset._core import cox, smoothing
from riskset.errors import RisksetError
from riskset.inference.draws import stable_generator
from riskset.inference.resampling import is_cancelled
from riskset.models.deep.network import Network, effects_of
from riskset.models.deep.settings import NetworkSettings
from riskset.models.extended_hazard.bandwidth import choose_bandwidth, robust_sd, subject_weights
from riskset.support.arrays import Flags, Floats, Indices, Sample
from riskset.support.tolerances import CANCELLATION

_PATIENCE = 15
"""Training stops after this many checks without a gain, or more at a low learning rate."""
_LEAST_GAIN = 1e-5
"""A smaller fall in the validation loss per row is no gain."""
_STEPS_PER_CHECK = 5
_MOST_CHECKED_ROWS = 20_000
_BOUND = 4.0
"""h1 is held within this many robust SDs of the log event times; `effects_of` says why."""

_thread_count_lock = Lock()


def _has_diverged(h1: Floats, h2: Floats) -> bool:
    """Whether any log risk is NaN, or far beyond what a model of real data could have."""
    return not np.abs(h1 - h2).max() < 1e6


def check_device(device: Any) -> str:
    try:
        return str(torch.zeros(1, device=device).add(1).cpu().to(device).device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise RisksetError(f'device={device!r} cannot be used ({error}). Use "cpu".') from None


@contextmanager
def _training_mode(device: str) -> Iterator[None]:
    """Gradients, full precision and one thread, whatever the caller has asked of PyTorch.

    One thread lets the networks run side by side, and keeps results from depending on the cores.
    """
    with _thread_count_lock:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also set the count that new threads start with. Another thread can put it back
        # without changing this one's.
        restorer = Thread(target=torch.set_num_threads, args=[threads])
        restorer.start()
        restorer.join()
    try:
        full_precision = torch.autocast(torch.device(device).type, enabled=False)
        with torch.inference_mode(False), torch.enable_grad(), full_precision:
            yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True, eq=False)
class _Objective:
    """The log likelihood of some of the rows, which ascend in time."""

    model: str
    sample: Sample
    multipliers: Floats | None
    bandwidth: float

    def take(self, rows: Indices | Flags) -> Self:
        multipliers = None if self.multipliers is None else self.multipliers[rows]
        return replace(self, sample=self.sample.take(rows), multipliers=multipliers)

    @property
    def weights(self) -> Floats:
        return self.sample.case_weights * (1 if self.multipliers is None else self.multipliers)

    def __call__(self, h1: Floats, h2: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood per unit of weight, and its gradients in h1 and in h2."""
        sample = self.sample
        if self.model == "cox":
            weights = self.weights / self.weights.mean()
            sets = cox.RiskSets(sample.time, sample.event)
            at = cox.Likelihood(sets, cox.Ties.efron, h2, weights)
            return at.value / len(h2), 0 * h1, at.gradient() / len(h2)
        with np.errstate(divide="ignore"):
            log_time = np.log(sample.time)
        return smoothing.loglik(
            log_time, sample.event, h1, h2, self.bandwidth, False, sample.weights, self.multipliers
        )


class _Learner:
    """A network's weights as tensors, with their optimiser."""

    def __init__(
        self, start: Network, settings: NetworkSettings, device: str, rng: np.random.RandomState
    ) -> None:
        self.start, self.settings, self.device, self.rng = start, settings, device, rng
        self.layers = [
            [torch.tensor(part, device=device, requires_grad=True) for part in layer]
            for layer in start.layers
        ]
        self.optimiser = torch.optim.AdamW(
            [part for layer in self.layers for part in layer],
            lr=settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.masks = torch.ones(0)

    def network(self) -> Network:
        arrays = [[part.detach().cpu().numpy().copy() for part in layer] for layer in self.layers]
        return replace(self.start, layers=[(weight, bias) for weight, bias in arrays])

    def _dropped(self, values: torch.Tensor) -> torch.Tensor:
        """Dropout. Each mask is a random window on one long mask, as drawing a new one is slow."""
        size, kept = values.numel(), 1 - self.settings.dropout
        if len(self.masks) < 2 * size:
            drawn = self.rng.randint(2**32, size=2 * size + 4096, dtype=np.uint32) < kept * 2**32
            self.masks = torch.from_numpy(drawn * np.float32(1 / kept)).to(self.device)
        first = int(self.rng.randint(2**32, dtype=np.uint32)) * (len(self.masks) - size) >> 32
        return values * self.masks[first : first + size].view(values.shape)

    def step(self, z: NDArray[Any], objective: _Objective) -> bool:
        """One step of AdamW on a batch. It returns False if the network has diverged."""
        values = torch.from_numpy(z).to(self.device)
        for number, (weight, bias) in enumerate(self.layers):
            if number:
                values = values.relu_()
                values = self._dropped(values) if self.settings.dropout else values
            values = torch.addmm(bias, values, weight)
        effects = effects_of(self.start.model, values, self.start.bound, torch.tanh)
        h1, h2 = (effect.detach().cpu().numpy().astype(np.float64) for effect in effects)
        if _has_diverged(h1, h2):
            return False
        gradients = [torch.from_numpy(-part).to(values) for part in objective(h1, h2)[1:]]
        self.optimiser.zero_grad()
        torch.autograd.backward(effects, gradients)
        self.optimiser.step()
        return True


def _initial(model: str, widths: list[int], bound: float, rng: np.random.RandomState) -> Network:
    """The last layer starts at 0, so that training starts from the model without covariates."""
    layers = [
        (rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(max(inputs, 1))).astype(np.float32)
        for inputs, outputs in pairwise([*widths, 2 if model == "eh" else 1])
    ]
    layers[-1][:] = 0
    return Network(model, [(layer[:-1], layer[-1]) for layer in layers], bound)


def train(
    model: str,
    sample: Sample,
    z: NDArray[np.float32],
    multipliers: Floats | None,
    held_out: Flags,
    settings: NetworkSettings,
    device: str,
    seed: list[int],
) -> tuple[Network, list[tuple[float, float, float]]]:
    """The best network, and the epoch, training loss and validation loss at each check.

    Held-out rows are scored by what they add to the training rows' likelihood. On their own, each
    would be most of its own kernel sum, and a network could gain by pulling their residuals apart.
    The default bandwidth, which goes as n^(−1/5), is widened to suit the size of a batch.
    """
    rng, training = stable_generator(seed), np.flatnonzero(~held_out)
    n_batches = -(-len(training) // settings.batch_size)
    bandwidth, bound = 1.0, 1.0
    if model != "cox":
        bandwidth = choose_bandwidth(settings.bandwidth, sample)
        bandwidth *= n_batches**0.2 if settings.bandwidth is None else 1
        events = sample.event
        bound = _BOUND * robust_sd(np.log(sample.time[events]), subject_weights(sample)[events])
    objective = _Objective(model, sample, multipliers, bandwidth)
    checked = np.sort(rng.permutation(len(sample))[:_MOST_CHECKED_ROWS])
    whole, is_training, z_checked = objective.take(checked), ~held_out[checked], z[checked]
    known = whole.take(is_training)
    share = known.weights.sum() / whole.weights.sum()

    def losses(network: Network) -> tuple[float, float]:
        h1, h2 = network(z_checked)
        if _has_diverged(h1, h2):
            return np.inf, np.inf
        own = known(h1[is_training], h2[is_training])[0]
        return -own, (share * own - whole(h1, h2)[0]) / max(1 - share, CANCELLATION)

    best = _initial(model, [z.shape[1], *settings.hidden], bound, rng)
    history, best_check = [(0.0, *losses(best))], 0
    interval, n_steps = max(_STEPS_PER_CHECK, min(n_batches, 50)), settings.max_epochs * n_batches
    with _training_mode(device):
        learner = _Learner(best, settings, device, rng)
        for step in range(n_steps):
            if step % n_batches == 0:
                batches = np.array_split(rng.permutation(training), n_batches)
            rows = np.sort(batches[step % n_batches])
            if is_cancelled() or not learner.step(z[rows], objective.take(rows)):
                break
            if (step + 1) % interval and step + 1 < n_steps:
                continue
            network = learner.network()
            history.append(((step + 1) / n_batches, *losses(network)))
            if history[-1][2] < history[best_check][2] - _LEAST_GAIN:
                best, best_check = network, len(history) - 1
            if len(history) - best_check > _PATIENCE * max(1, 0.003 / settings.learning_rate):
                break
    return best, history
