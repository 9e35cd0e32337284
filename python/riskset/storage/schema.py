"""The records that a saved fit may hold. A file can name these classes and no others.

A record's name and fields are part of the format, and its module is not. To rename, add or change
one, raise VERSION and convert the older manifests on loading; tests/storage/saved holds them.
"""

FORMAT = "riskset fit"
VERSION = 1

_NAMES_BY_MODULE = {
    "arrays": ["Sample"],
    "formula.design": ["Design"],
    "formula.frame": ["ModelFrame"],
    "formula.values": ["Factor", "Numbers"],
    "inference.baseline": ["Baseline"],
    "inference.coefficients": ["Coefficients"],
    "inference.resampling": ["Resampling"],
    "inference.voting": ["Votes"],
    "models.cox.estimate": ["CoxEstimate"],
    "models.cox.fit": ["CoxFit"],
    "models.cox.hazards": ["ProportionalHazards"],
    "models.deep.ensemble": ["Ensemble", "Member", "Recipe"],
    "models.deep.fit": ["NetworkFit"],
    "models.deep.network": ["Network", "Scaling"],
    "models.deep.settings": ["NetworkSettings"],
    "models.extended_hazard.effects": ["LinearEffects"],
    "models.extended_hazard.estimate": ["Solution"],
    "models.extended_hazard.fit": ["ExtendedHazardFit"],
    "models.nonparametric.fit": ["SurvivalCurves"],
    "models.nonparametric.log_rank": ["LogRankTest"],
    "models.penalized.adaptive": ["Selection"],
    "models.penalized.adaptive_fit": ["AdaptiveFit", "AdaptiveSettings"],
    "models.penalized.debiased": ["Debiased"],
    "models.penalized.path_fit": ["PathFit", "PathSettings"],
    "models.penalized.tuning": ["Penalties"],
    "report.page": ["Table"],
    "report.summary": ["Commentary"],
}
RECORDS = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
