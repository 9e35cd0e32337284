"""The keys of a saved `deepeh` fit."""

from riskset.models.deep.ensemble import Ensemble, Member, Recipe
from riskset.models.deep.fit import NetworkFit
from riskset.models.deep.network import Network, Scaling
from riskset.models.deep.settings import NetworkSettings
from riskset.storage.layout import LIST, Layout, each, named
from riskset.storage.parts import BASELINE, RegressionLayout

_SETTINGS = Layout(
    NetworkSettings,
    hidden="hidden",
    dropout="dropout",
    learning_rate="learning_rate",
    weight_decay="weight_decay",
    max_epochs="max_epochs",
    ensemble="ensemble",
    bandwidth="bandwidth",
    batch_size="batch_size",
)
_ARGUMENTS = Layout(
    Recipe,
    model="model",
    candidates=("candidates", each(_SETTINGS)),
    shrink="shrink",
    log_skewed="log_skewed",
    device="device",
)
_SCALING = Layout(
    Scaling, skewed="skewed", origin="anchor", unit="unit", mean="mean", inverse_sd="factor"
)
_NETWORK = Layout(
    Network, model="model", layers=("layers", each(named(weight=None, bias=None))), bound="bound"
)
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
        arguments=("recipe", _ARGUMENTS),
        settings=("chosen", _SETTINGS),
        validation_scores="validation_scores",
        search_scores=("trial_scores", LIST),
        history="checks",
        event_times="event_times",
    )
}
