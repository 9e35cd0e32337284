"""A manifest of format 1, which release 0.1.0 wrote, as one of format 2.

Both sides are frozen text: nothing here refers to a class or an attribute of today's code.
"""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

_FITS = {
    "CoxFit": ("cox", "coxph"),
    "PathFit": ("penalized", "coxnet"),
    "AdaptiveFit": ("penalized", "adaptive_coxnet"),
    "ExtendedHazardFit": ("extended_hazard", "ehreg"),
    "NetworkFit": ("deep", "deepeh"),
    "SurvivalCurves": ("nonparametric", "survfit"),
    "LogRankTest": ("nonparametric", "survdiff"),
}
# By record, the fields whose key is not their name. A part's keys join its owner's where the key
# is "*", and a field is dropped where it is "-".
_REGRESSION = "frame:rows kept_coefficients:summary_table kept_commentary:summary_text"
_KEYS = {
    "AdaptiveFit": f"{_REGRESSION} settings:arguments first:selection vote:voting",
    "AdaptiveSettings": "free:unpenalized",
    "Baseline": "times:time jumps:hazard events:n_event bounds:stratum_bounds "
    "origins:follow_up_start horizons:follow_up_end",
    "CoxEstimate": "hazards:*",
    "CoxFit": f"{_REGRESSION} estimate:*",
    "Debiased": "coefficients:* hazards:predictor",
    "Design": "dot:dot_columns kinds:column_kinds names:coef_names widths:term_widths",
    "Ensemble": "share:network_share",
    "ExtendedHazardFit": f"{_REGRESSION} effects:*",
    "Factor": "labels:levels",
    "LinearEffects": "centre:event_mean",
    "Member": "network:* centres:event_mean",
    "ModelFrame": "design:- n_dropped:- sample:* columns:variables",
    "NetworkFit": f"{_REGRESSION} ensemble:* recipe:arguments chosen:settings "
    "trial_scores:search_scores checks:history",
    "PathFit": f"{_REGRESSION} settings:arguments coefs:path deviance:cv_deviance "
    "step:chosen_step hazards:predictor",
    "PathSettings": "free:unpenalized",
    "ProportionalHazards": "offset_center:mean_offset",
    "Sample": "strata:stratum positions:input_position",
    "Scaling": "anchor:origin factor:inverse_sd",
    "Selection": "hazards:*",
    "Solution": "theta:whitened_coef slope_theta:pilot_coef",
    "SurvivalCurves": "sample:rows kept_tables:tables",
}
_PAIRS = {
    "cv_deviance": ("mean", "se"),
    "tables": ("groups", "life_table"),
    "voting": ("votes", "refit"),
}


def _record(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    keys = dict(pair.split(":") for pair in _KEYS.get(kind, "").split())
    state: dict[str, Any] = {}
    for field, node in fields.items():
        key, value = keys.get(field, field), _value(node)
        if key in _PAIRS and value is not None:
            value = dict(zip(_PAIRS[key], value, strict=True))
        elif key == "layers":
            value = [{"weight": weight, "bias": bias} for weight, bias in value]
        if key != "-":
            state |= value if key == "*" else {key: value}
    return state


def _value(node: Any) -> Any:
    match node:
        case list(items) | {"tuple": items}:
            return [_value(item) for item in items]
        case {"record": kind, "fields": fields}:
            return _record(kind, fields)
        case {"dict": pairs}:
            return {"$pairs": _value(pairs)}
        case {"table": [columns, index]}:
            return {"columns": _value(columns), "index": _value(index)}
        case {"range": [*bounds, name]}:
            return {"range": bounds, "name": _value(name)}
        case {"index": levels}:
            keys = ("values", "dtype", "name")
            return {"levels": [dict(zip(keys, level, strict=True)) for level in _value(levels)]}
        case dict():  # an array, an array of objects, a float or a date
            return {f"${tag}": _value(content) for tag, content in node.items()}
    return node


def convert(manifest: dict[str, Any], read_array: Callable[[int], NDArray[Any]]) -> dict[str, Any]:
    model, fitter = _FITS[manifest["fit"]["record"]]
    fit = _value(manifest["fit"]) | {"small_sample": False}
    if rows := fit.get("rows"):
        # Format 1 took whole weights for counts, unless the variance was robust for another reason.
        are_counts = rows["weights"] is None or not (
            rows["cluster"]
            or fit.get("robust")
            or (read_array(rows["weights"]["$array"]) % 1).any()
        )
        rows |= {"weight_type": "counts" if are_counts else "sampling", "subject": None}
        if fitter == "survfit":  # Its rows had an empty matrix of covariates.
            del rows["x"], rows["offset"]
    return {"model": model, "fitter": fitter, "fit": fit}
