"""The records that a saved fit may hold. A file can name these classes and no others.

A record's name and fields are part of the format, and its module is not. To rename, add or change
one, raise VERSION and convert the older manifests on loading; tests/storage/saved holds them.
"""

FORMAT = "riskset fit"
VERSION = 1

_NAMES_BY_MODULE = {
    "arrays": ["Sample"],
    "inference.baseline": ["Baseline"],
    "inference.coefficients": ["Coefficients"],
    "inference.resampling": ["Resampling"],
    "models.cox.estimate": ["CoxEstimate"],
    "models.cox.fit": ["CoxFit"],
    "models.cox.hazards": ["ProportionalHazards"],
    "report.page": ["Table"],
    "report.summary": ["Commentary"],
}
RECORDS = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
