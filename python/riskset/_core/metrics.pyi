from riskset.support.arrays import Codes, Flags, Floats, Indices

class Censoring:
    def __init__(self, time: Floats, event: Flags, weights: Floats, /) -> None: ...
    def before_each_row(self) -> Floats: ...
    def before(self, times: Floats, /) -> Floats: ...
    def influence(self, own: Floats, times: Floats, totals: Floats, /) -> Floats: ...

def count_pairs(
    time: Floats,
    event: Flags,
    weights: Floats,
    time_weights: Floats,
    start: Floats | None,
    strata: Codes | None,
    risk: Floats,
    rounding: float,
) -> Floats: ...
def holds_survival(survival: Floats, /) -> bool: ...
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
