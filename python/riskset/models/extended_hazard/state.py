"""The keys of a saved `ehreg` fit."""

from riskset.models.cox.state import ESTIMATE
from riskset.models.extended_hazard.effects import LinearEffects
from riskset.models.extended_hazard.estimate import Solution
from riskset.models.extended_hazard.fit import ExtendedHazardFit
from riskset.storage.layout import Layout
from riskset.storage.parts import BASELINE, RegressionLayout

_EFFECTS = Layout(LinearEffects, coef="coef", event_mean="centre", baseline=("baseline", BASELINE))
_SOLUTION = Layout(
    Solution,
    whitened_coef="theta",
    pilot_coef="slope_theta",
    bandwidth="bandwidth",
    score_bandwidth="score_bandwidth",
    identified="identified",
    converged="converged",
)
LAYOUTS = {
    "ehreg": RegressionLayout(
        ExtendedHazardFit,
        ("effects", _EFFECTS),
        model="model",
        estimator="estimator",
        bandwidth_rule="bandwidth_rule",
        cox=("cox", ESTIMATE),
        solution=("solution", _SOLUTION),
        event_times="event_times",
    )
}
