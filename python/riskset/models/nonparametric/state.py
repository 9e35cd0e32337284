"""The keys of saved `survfit` curves and `survdiff` tests."""

from riskset.models.nonparametric.fit import SurvivalCurves
from riskset.models.nonparametric.log_rank import LogRankTest
from riskset.storage.layout import LIST, Layout, named
from riskset.storage.parts import BASELINE, EVERY_FIT, RESAMPLING, SAMPLE
from riskset.storage.tables import TABLE

LAYOUTS = {
    "survfit": Layout(
        SurvivalCurves,
        **EVERY_FIT,
        formula="formula",
        groups="groups",
        causes="causes",
        n="n",
        n_events="n_events",
        notes="notes",
        stype="stype",
        resampling=("resampling", RESAMPLING),
        baseline=("baseline", BASELINE),
        rows=("sample", SAMPLE),
        tables=("kept_tables", named(groups=TABLE, life_table=TABLE)),
    ),
    "survdiff": Layout(
        LogRankTest,
        **EVERY_FIT,
        table=("table", TABLE),
        chisq="chisq",
        df="df",
        p="p",
        heading=("heading", LIST),
    ),
}
