from riskset.arrays import Codes, Flags, Floats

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
