"""Every public function, method and result is documented, and shows nothing that is not."""

import inspect
import re

import pytest

import riskset as rs
from riskset.support.public import lazy
from tests.fitters import FITTERS, FORMULA, TIMES, patients

MODULES = ["datasets", "kernels", "simulate", "sklearn", "torch"]
INTERNALS = {"kept_commentary", "kept_coefficients", "first", "of", "vote", "frame", "design"}
INTERNALS |= {"resampling", "hazards", "solution", "recipe"}
# These default to None only so that leaving them out is refused with an example.
REQUIRED = {("contrast", "times")}


def _fit(name):
    if name == "deepeh":
        pytest.importorskip("torch")
    return FITTERS[name](FORMULA, patients())


def _cross_validation():
    return rs.cross_validate({"cox": (rs.coxph, FORMULA)}, patients(), folds=3)


RESULTS = {name: lambda name=name: _fit(name) for name in FITTERS} | {
    "summary": lambda: _fit("coxph").summary(),
    "lincom": lambda: _fit("coxph").lincom({"age": 1}),
    "zph": lambda: _fit("coxph").zph(),
    "concordance": lambda: _fit("coxph").concordance,
    "survfit summary": lambda: _fit("survfit").summary(TIMES),
    "deepeh summary": lambda: _fit("deepeh").summary(),
    "evaluate": lambda: rs.evaluate(_fit("coxph"), patients(seed=1), TIMES),
    "cross_validate": _cross_validation,
    "selection_design": rs.simulate.selection_design,
    "hazard_design": lambda: rs.simulate.hazard_design("ll"),
}


def entries(docstring, section):
    """By name: the type line and the description of each entry in a numpydoc section."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", docstring, re.M | re.S)
    pattern = r"^(\*{0,2}\w+(?:, \w+)*)(?: : (.*))?\n((?: +.*\n?)*)"
    return {
        name.lstrip("*"): (kind, meaning)
        for names, kind, meaning in re.findall(pattern, found[1] + "\n" if found else "", re.M)
        for name in names.split(", ")
    }


def _annotation(parameter):
    return inspect.formatannotation(parameter.annotation).strip("'")


def parameter_faults(function):
    described = entries(inspect.getdoc(function) or "", "Parameters")
    parameters = {k: v for k, v in inspect.signature(function).parameters.items() if k != "self"}
    for name in described.keys() - parameters.keys():
        yield f"describes {name}, which it does not take"
    for name, parameter in parameters.items():
        kind, meaning = described.get(name, ("", ""))
        default = parameter.default
        if not meaning.strip() or not (kind or parameter.kind is parameter.VAR_KEYWORD):
            yield f"does not describe {name}"
        elif re.match(r'\{"', kind) and re.fullmatch(r"str( \| None)?", _annotation(parameter)):
            yield f"takes any str for {name}, where a Literal would list the choices"
        elif default is None and (function.__name__, name) not in REQUIRED:
            if not re.search("optional|default", kind):
                yield f"does not say that {name} may be left out"
        elif default not in (None, parameter.empty):
            spelling = re.escape(getattr(default, "__name__", str(default)))
            if not re.search(rf'default ("|`riskset\.)?{spelling}(\.0)?["`]?$', kind):
                yield f"does not give {name}'s default, {default!r}"


def faults(function):
    docstring = inspect.getdoc(function) or ""
    yield from parameter_faults(function)
    if re.search(r"^ *\{\w+\}$", docstring, re.M):
        yield "has a shared description that was not filled in"
    if inspect.isclass(function):
        return
    returns = inspect.signature(function).return_annotation not in (None, "None")
    if returns and "\nReturns\n-------\n" not in docstring:
        yield "has no Returns section"
    with pytest.raises((TypeError, rs.RisksetError)) as refusal:
        function(levle=0.9)
    if not refusal.errisinstance(rs.RisksetError) or "'levle'" not in str(refusal.value):
        yield "does not refuse a misspelt keyword in the user's terms"


def public_functions(name):
    if name == "sklearn":
        pytest.importorskip(name)
        estimator = rs.sklearn.SurvivalEstimator
        # scikit-learn's own protocol sets the signatures of get_params and set_params.
        names = [each for each in vars(estimator) if not re.match("_|[gs]et_", each)]
        return [estimator, *filter(inspect.isfunction, (getattr(estimator, n) for n in names))]
    if name == "torch":
        pytest.importorskip(name)
    module = rs if name == "riskset" else getattr(rs, name)
    return list(filter(inspect.isfunction, (getattr(module, each) for each in module.__all__)))


@pytest.mark.parametrize("module", ["riskset", *MODULES])
def test_functions_describe_their_parameters(module):
    functions = public_functions(module)
    assert functions
    found = [f"{each.__name__} {fault}" for each in functions for fault in faults(each)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("kind", RESULTS)
def test_results_show_their_documented_members_alone(kind):
    result, found = RESULTS[kind](), []
    attributes = {
        name: entry
        for cls in type(result).__mro__
        for name, entry in entries(inspect.cleandoc(cls.__doc__ or ""), "Attributes").items()
    }
    for name in dir(result):
        member = inspect.getattr_static(type(result), name, None)
        if name.startswith("_") or name in INTERNALS:
            found.append(f"{name} is internal")
        elif inspect.isfunction(member):
            found += [f"{name} {fault}" for fault in faults(getattr(result, name))]
        elif isinstance(member, property | lazy):
            found += [] if member.__doc__ else [f"{name} has no docstring"]
        elif not (all(attributes.get(name, [None])) and hasattr(result, name)):
            found.append(f"{name} is not a described attribute")
    assert not found, "\n".join(found)


SHARED = "n n_events n_dropped loglik converged summary predict plot_survival save"
INTERVALS = "coef vcov confint contrast lincom plot_coef"


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        ("coxph", f"{SHARED} {INTERVALS} residuals basehaz zph anova concordance plot_baseline"),
        ("adaptive_coxnet", f"{SHARED} {INTERVALS} selected votes lambda1 lambda2 plot_votes"),
        ("coxnet", f"{SHARED} coef path cv lambda_min lambda_1se selected at plot_path plot_cv"),
        ("ehreg", f"{SHARED} {INTERVALS} bandwidth identified test_submodels test_terms basehaz"),
        ("deepeh", f"{SHARED} confint settings search history importance plot_effect"),
        ("survfit", "table summary confint contrast predict plot save"),
        ("survdiff", "table chisq df p"),
        ("zph", "table plot"),
        ("evaluate", "table by_time calibration plot plot_calibration"),
        ("cross_validate", "table differences predictions folds"),
    ],
    ids=lambda value: value.split()[0],
)
def test_the_interface_is_offered_for_completion(kind, members):
    assert set(members.split()) <= set(dir(RESULTS[kind]()))
