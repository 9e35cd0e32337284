"""The keys of a saved `deepeh` fit, and what is pooled when it is saved without data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskset.models.deep.ensemble import Ensemble, Member, Recipe
from riskset.models.deep.fit import NetworkFit
from riskset.models.deep.network import Network, Scaling
from riskset.models.deep.settings import NetworkSettings
from riskset.models.extended_hazard.state import pooled_baseline, pooled_event_times
from riskset.storage import privacy
from riskset.storage.layout import LIST, Layout, each, named
from riskset.storage.parts import BASELINE, RegressionLayout
from riskset.storage.patients import Patients, extreme, rounded
from riskset.support.arrays import Floats, Sample

_SETTINGS = Layout(
    NetworkSettings,
    "hidden dropout learning_rate weight_decay max_epochs ensemble bandwidth batch_size",
)
_ARGUMENTS = Layout(
    Recipe, "model shrink log_skewed device", candidates=("candidates", each(_SETTINGS))
)
_SCALING = Layout(Scaling, "skewed unit mean", origin="anchor", inverse_sd="factor")
_NETWORK = Layout(Network, "model bound", layers=("layers", each(named(weight=None, bias=None))))
_MEMBER = Layout(
    Member, ("network", _NETWORK), event_mean="centres", baseline=("baseline", BASELINE)
)
_ENSEMBLE = Layout(
    Ensemble,
    scaling=("scaling", _SCALING),
    networks=("networks", each(_MEMBER)),
    linear=("linear", _MEMBER),
    network_share="share",
)
LAYOUTS = {
    "deepeh": RegressionLayout(
        NetworkFit,
        ("ensemble", _ENSEMBLE),
        "validation_scores event_times",
        arguments=("recipe", _ARGUMENTS),
        settings=("chosen", _SETTINGS),
        search_scores=("trial_scores", LIST),
        history="checks",
    )
}


def _pool(fit: NetworkFit, sample: Sample, shift: Floats) -> dict[str, Any]:
    old, patients, rows = fit.ensemble.scaling, Patients.of(sample), np.arange(len(sample))
    # A skewed input is measured from its least or greatest value, in a unit set by its median.
    origins = [
        extreme(column, rows, patients, highest=bool(anchor > column.mean()))
        for column, anchor in zip(
            sample.columns().T[old.skewed], old.anchor + shift[old.skewed], strict=True
        )
    ]
    units = [rounded(unit, 2) for unit in old.unit]
    scaling = replace(
        old, anchor=np.array(origins), unit=np.array(units), mean=0 * shift, factor=1 + 0 * shift
    )
    z, mean = scaling(sample.columns()), old.mean + shift
    mean[old.skewed] = sample.case_weights @ z[:, old.skewed] / sample.case_weights.sum()

    def pooled(member: Member) -> Member:
        # The mean and SD of a rare input would give its carriers' values, so the first layer
        # absorbs them.
        (weight, bias), *later = member.network.layers
        weight = old.factor[:, None] * weight
        network = replace(member.network, layers=[(weight, bias - mean @ weight), *later])
        member = Member.of(network, sample, z)
        h1, h2 = member.effects(z)
        return replace(member, baseline=pooled_baseline(sample, h1, h2))

    networks, linear = list(map(pooled, fit.ensemble.networks)), pooled(fit.ensemble.linear)
    ensemble = replace(fit.ensemble, scaling=scaling, networks=networks, linear=linear)
    return {"ensemble": ensemble, "event_times": pooled_event_times(sample)}


without_patients = partial(privacy.without_patients, pool_parts=_pool)
