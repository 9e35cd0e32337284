"""The descriptions of parameters that several public functions share; see `public`."""

SHARED = {
    "formula": """
formula : str
    An R formula, such as ``"Surv(time, status) ~ age + sex"``.
data : DataFrame or dict
    A pandas, polars or Arrow table, or a dict of columns. It is never changed.
""",
    "rows": """
weights : str or array-like, optional
    A column's name, or a case weight for each row. A weight of 0 leaves the row out.
weight_type : {"counts", "sampling"}, optional
    Whether a row stands for that many identical subjects, or has a survey or propensity
    weight, which makes the variance robust. By default fractional weights, and any with
    clusters, are sampling weights, and other whole numbers above 1 are refused.
subset : str or array-like of bool, optional
    The rows to use, as an R expression such as ``"etype == 2"`` or as flags.
cluster : str or array-like, optional
    The groups within which rows may be dependent, as ``cluster()`` in the formula.
id : str or array-like, optional
    The subject of each row. A subject's rows must not overlap, and stay together in
    resamples and folds.
na_action : {"omit", "raise"}, default "omit"
    Whether a row with a missing value is dropped and counted, or refused.
small_sample : bool, default True
    Whether to correct the tests and intervals that rest on few events, carriers or
    clusters. False gives R's numbers throughout.
""",
    "ties": """
ties : {"efron", "breslow"}, default "efron"
    The approximation to the partial likelihood at tied event times.
""",
    "unpenalized": """
unpenalized : str or list of str, optional
    The terms or coefficients that are never shrunk or dropped. By default all are penalized.
""",
    "cumulative": """
cumulative : bool, default False
    Whether to draw the cumulative hazard, in place of the smoothed hazard.
""",
    "n_resamples": """
n_resamples : int, default 2000
    The number of resamples, and of the draws behind a band.
""",
    "running": """
seed : int, default 0
    The seed of every random draw.
n_jobs : int, optional
    The number of threads. By default it follows `joblib.parallel_config`, and is otherwise
    one for each core. Results do not depend on it.
progress : bool, optional
    Whether to show a progress bar. By default long work shows one in a terminal or notebook.
""",
    "resampling": """
**resampling
    `n_resamples`, `seed`, `n_jobs` or `progress`, in place of the fit's own.
""",
    "level": """
level : float, default 0.95
    The confidence level.
""",
    "method": """
method : str, optional
    How uncertainty is measured: "asymptotic", "bootstrap" or "perturbation", and after
    selection also "voting" or "debiased". By default it is the fit's own method.
""",
    "newdata": """
newdata : DataFrame or dict, optional
    The subjects, with the formula's right-side columns. By default they are the rows that
    the fit kept.
""",
    "start": """
start : float or array-like, optional
    Curves are given survival to this time: one number, or one for each curve (a Series
    with the curves' labels is matched by label). For a start-stop regression the default is
    each new row's own start, if it has one.
""",
    "curve_question": """
times : float or array-like, optional
    When to read the curves, or where restricted means end. Except for restricted means, the
    default is the event times.
probs : float or array-like, default 0.5
    For "quantile": the shares who have had the event.
band : bool, default False
    Whether the limits hold at once over all of [min(times), max(times)].
""",
    "transform": """
transform : {"log-log", "log", "plain"}, default "log-log"
    The scale on which the limits of survival, or of a restricted mean, are symmetric. Those of
    cumulative hazards and quantiles follow from survival's. R's default is "log".
""",
    "ax": """
ax : matplotlib.axes.Axes, optional
    Where to draw. By default a new figure is made.
""",
    "axes": """
Returns
-------
matplotlib.axes.Axes
    The Axes drawn on.
""",
}
