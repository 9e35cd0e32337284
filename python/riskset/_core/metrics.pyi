from riskset.arrays import Codes, Flags, Floats, Indices

def count_pairs(
    time: Floats,
    event: Flags,
    weights: Floats,
    time_weights: Floats,
    start: Floats | None,
    strata: Codes | None,
    risk: Floats,
    by_risk: Indices,
    by_start: Indices | None,
    tolerance: float,
) -> Floats: ...
def count_curve_pairs(
    time: Floats,
    event: Flags,
    weights: Floats,
    time_weights: Floats,
    survival: Floats,
    bounds: Indices,
) -> Floats: ...
