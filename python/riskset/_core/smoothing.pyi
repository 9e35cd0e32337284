from riskset.support.arrays import Codes, Flags, Floats

def loglik(
    log_time: Floats,
    event: Flags,
    h1: Floats,
    h2: Floats,
    bandwidth: float,
    exact: bool = False,
    weights: Floats | None = None,
    resampling: Floats | None = None,
    strata: Codes | None = None,
) -> tuple[float, Floats, Floats]: ...

class RiskSets:
    """Smoothed risk sets on the residual scale. The sums take and give (m, n) matrices."""

    def __init__(self, residual: Floats, bandwidth: float, strata: Codes | None = None) -> None: ...
    def sum_at_risk(self, values: Floats, with_slopes: bool = False) -> tuple[Floats, Floats]: ...
    def sum_while_at_risk(
        self, values: Floats, with_slopes: bool = False
    ) -> tuple[Floats, Floats]: ...
