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
def sum_squared_errors(
    survival: Floats, ended: Indices, weights: Floats, case_weight: Floats, control_weight: Floats
) -> tuple[Floats, Floats, Floats]: ...
