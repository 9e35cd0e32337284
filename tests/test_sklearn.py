"""`SurvivalEstimator` against scikit-learn's contract."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import riskset as rs
from riskset.sklearn import SurvivalEstimator
from tests.fitters import assert_same, each_regression, patients

DATA = patients().assign(dose=np.random.default_rng(1).random(120))
X, Y = DATA[["age", "dose"]], Surv.from_dataframe("status", "time", DATA)
COEF = rs.coxph("Surv(time, status) ~ age + dose", DATA).coef.to_numpy()


def outcomes(y):
    time = np.abs(np.asarray(y)).astype(float).ravel() + 1
    return np.column_stack([time, np.ones(len(time))])


class Named(partial):
    def __repr__(self):  # A test's name must not hold an address, which differs between processes.
        return self.func.__name__


class OnPlainTargets(SurvivalEstimator):
    """scikit-learn's checks pass one number for each row, which serves here as its event time."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, outcomes(y), sample_weight)

    def score(self, X, y):
        return super().score(X, outcomes(y))


@pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")
@parametrize_with_checks([OnPlainTargets(Named(rs.coxph, ties="breslow"))])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")
def test_feature_names_are_checked():
    check_dataframe_column_names_consistency("SurvivalEstimator", OnPlainTargets())


@pytest.mark.parametrize("formula", ["Surv(time, event) ~ .", "Surv(time = time, event == 1) ~ ."])
def test_features_may_be_named_time_and_event(formula):
    renamed = X.set_axis(["time", "event"], axis=1)
    estimator, plain = SurvivalEstimator(formula=formula).fit(renamed, Y), SurvivalEstimator()
    assert estimator.fit_.coef.index.tolist() == ["time", "event"]
    assert_same(estimator.coef_, COEF)
    assert estimator.score(renamed, Y) == plain.fit(X, Y).score(X, Y)


def test_an_outcome_left_in_the_features_is_not_one_of_them():
    assert_same(SurvivalEstimator().fit(DATA[["time", "age", "dose"]], Y).coef_, COEF)


def test_outcomes_may_be_found_in_the_features():
    estimator = SurvivalEstimator(formula="Surv(time, status) ~ age + dose").fit(DATA)
    assert_same(estimator.predict(X), (X - X.mean()) @ COEF)


def test_an_extra_column_is_refused():
    estimator = SurvivalEstimator().fit(X.to_numpy(), Y)
    with pytest.raises(ValueError, match="3 features"):
        estimator.predict(np.column_stack([np.ones(len(X)), X]))


def test_options_are_attributes():
    tied = DATA[["time", "status"]].round(0)
    breslow = rs.coxph("Surv(time, status) ~ .", X.join(tied), ties="breslow").coef.to_numpy()
    for estimator in (SurvivalEstimator(ties="efron"), SurvivalEstimator()):
        estimator.ties = "breslow"
        assert_same(clone(estimator).fit(X, tied).coef_, breslow)
    with pytest.raises(ValueError, match="tries"):
        SurvivalEstimator().set_params(tries="breslow")


def test_whole_weights_are_repeats_and_others_are_sampling_weights():
    counts = np.arange(len(X)) % 4
    estimator, rows = SurvivalEstimator(ties="breslow"), np.arange(len(X)).repeat(counts)
    weighted, repeated = (
        clone(estimator).fit(X, Y, counts),
        clone(estimator).fit(X.iloc[rows], Y[rows]),
    )
    assert_same(weighted.fit_.confint().to_numpy(), repeated.fit_.confint().to_numpy())
    assert_same(weighted.score(X, Y, counts), repeated.score(X.iloc[rows], Y[rows]))
    assert estimator.fit(X, Y, counts + 0.5).fit_.robust
    assert estimator.set_params(weight_type="sampling").fit(X, Y, counts).fit_.robust


def test_survival_functions_are_scikit_survivals():
    ours, theirs = SurvivalEstimator().fit(X, Y), CoxPHSurvivalAnalysis().fit(X, Y)
    assert_same(ours.unique_times_, theirs.unique_times_)
    assert_same(*(model.predict_survival_function(X, True) for model in (ours, theirs)), 1e-6)
    own, other = (model.predict_survival_function(X)[3] for model in (ours, theirs))
    assert_same(own([0.3, 1, 2]), other([0.3, 1, 2]), 1e-6)
    assert own(0) == 1
    with pytest.raises(rs.RisksetError, match="follow-up"):
        own(100)


@each_regression
def test_every_regression_serves(fitter):
    estimator = SurvivalEstimator(fitter, n_jobs=None).fit(X, Y)
    assert estimator.score(X, Y) > 0.6
    assert estimator.predict_survival_function(X).shape == (len(X),)
    assert hasattr(estimator, "coef_") == (fitter.func is not rs.deepeh)


def test_a_grid_search_over_a_pipeline():
    design = rs.simulate.selection_design(8)
    data = design.sample(200, 1)
    x, y = (
        data.filter(like="z"),
        data[["event", "time"]].astype({"event": bool}).to_records(index=False),
    )
    pipeline = make_pipeline(StandardScaler(), SurvivalEstimator(rs.coxnet, folds=None))
    search = GridSearchCV(pipeline, {"survivalestimator__lambdas": [[5.0], [0.01]]}, cv=3).fit(x, y)
    assert search.best_params_ == {"survivalestimator__lambdas": [0.01]}
    assert search.cv_results_["mean_test_score"][0] == 0.5
    direct = rs.coxnet(design.formula, data, lambdas=[0.01], folds=None)
    assert_same(search.predict(x), direct.predict(data, "lp"), 1e-6)
