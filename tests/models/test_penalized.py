"""The elastic net fits, against their optimality conditions and a simulated truth."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize

import riskset as rs
from tests.fitters import FORMULA, assert_same, patients

DESIGN = rs.simulate.selection_design(12, 0.5)


class Standardised:
    """ℓ per row and its gradient, by the O(n²) definition, for data without ties."""

    def __init__(self, data):
        x = data.filter(like="z").to_numpy()
        self.scale, self.event = x.std(axis=0), data["event"].to_numpy() == 1
        self.x = (x - x.mean(axis=0)) / self.scale
        self.at_risk = data["time"].to_numpy() >= data["time"].to_numpy()[self.event, None]

    def __call__(self, coef):
        eta = self.x @ coef
        risks = self.at_risk * np.exp(eta)
        totals = risks.sum(axis=1)
        gradient = (self.x[self.event] - risks @ self.x / totals[:, None]).sum(axis=0)
        return (eta[self.event] - np.log(totals)).sum() / len(eta), gradient / len(eta)

    def check_optimal(self, coef, lasso, ridge, tolerance):
        slope = self(coef)[1] - ridge * coef
        excess = np.where(
            coef == 0, np.maximum(np.abs(slope) - lasso, 0), slope - lasso * np.sign(coef)
        )
        assert np.abs(excess).max() < tolerance

    def ridge(self, lambda2):
        def loss(coef):
            value, gradient = self(coef)
            return lambda2 * coef @ coef - value, 2 * lambda2 * coef - gradient

        options = {"gtol": 1e-11, "ftol": 0}
        return minimize(loss, 0 * self.scale, jac=True, method="L-BFGS-B", options=options).x


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("n", "p", "alpha"), [(150, 12, 1), (60, 300, 1), (60, 300, 0.3), (60, 300, 0)]
)
def test_every_solution_on_a_path_is_optimal(n, p, alpha):
    design = rs.simulate.selection_design(p)
    data = design.sample(n, 1)
    reference = Standardised(data)
    path = rs.coxnet(design.formula, data, alpha=alpha, n_lambdas=20, folds=None).path
    assert len(path) == 20
    for strength, coef in path.iterrows():
        penalties = alpha * strength, (1 - alpha) * strength
        reference.check_optimal(coef.to_numpy() * reference.scale, *penalties, 1e-5)


@pytest.mark.parametrize(
    ("n", "p", "lambdas"),
    [(200, 12, {}), (200, 12, {"lambda1": 0.01, "lambda2": 0.1}), (60, 300, {})],
)
def test_the_adaptive_fit_is_optimal(n, p, lambdas):
    design = rs.simulate.selection_design(p)
    data = design.sample(n, 1)
    fit, reference = (
        rs.adaptive_coxnet(design.formula, data, inference="asymptotic", **lambdas),
        Standardised(data),
    )
    weights = 1 / np.abs((1 + fit.lambda2) * reference.ridge(fit.lambda2))
    scale = 1 + fit.lambda2 if p < n else fit.first.penalties.scale
    coef = fit.coef.to_numpy() * reference.scale / scale
    assert 0 < fit.selected.sum() < p
    reference.check_optimal(coef, fit.lambda1 * weights, 2 * fit.lambda2, 1e-6)


def test_cross_validated_deviance_by_refitting():
    from riskset.inference.folds import assign_folds

    data = DESIGN.sample(90, 2).sort_values("time")
    fit = rs.coxnet(DESIGN.formula, data, lambdas=[10.0, 0.0], folds=3)
    folds, total = assign_folds(data["event"].to_numpy() == 1, None, 3, 0), 0
    for training in (data[folds != fold] for fold in range(3)):
        cox, whole = rs.coxph(DESIGN.formula, training), Standardised(data)
        total += 2 * (cox.loglik - 90 * whole(cox.coef.to_numpy() * whole.scale)[0])
    assert fit.cv["deviance"].iloc[1] == pytest.approx(total / data["event"].sum(), rel=1e-3)


def test_a_path_says_what_it_cannot_give():
    fit = rs.coxnet(FORMULA, patients(), rule="1se")
    assert fit.lambda_1se >= fit.lambda_min
    assert_same(fit.coef, fit.path.loc[fit.lambda_1se])
    with pytest.raises(rs.RisksetError, match="adaptive_coxnet"):
        fit.confint()
    with pytest.raises(rs.RisksetError, match="folds=10"):
        rs.coxnet(FORMULA, patients(), folds=None).predict()


@pytest.mark.parametrize(
    "method", ["voting", "asymptotic", "bootstrap", "perturbation", "debiased"]
)
def test_each_method_agrees_with_itself_and_the_truth(method):
    fit = rs.adaptive_coxnet(
        DESIGN.formula, DESIGN.sample(2000, 3), inference=method, n_resamples=200
    )
    table = fit.confint(level=0.999)
    assert_same(fit.coef, table["estimate"])
    assert_same(np.sqrt(np.diag(fit.vcov)), table["se"])
    assert DESIGN.coef[:5].between(table["lower"][:5], table["upper"][:5]).all()
    dropped = table[~fit.selected]
    assert len(dropped)
    assert dropped["se"].notna().all() if method == "debiased" else (dropped["estimate"] == 0).all()
    assert ("not selected" in str(fit.summary())) == (method != "debiased")
    question = {"newdata": DESIGN.patients, "times": [0.4, 0.7, 1.0]}
    points, band = (
        fit.confint("survival", **question),
        fit.confint("survival", **question, band=True),
    )
    assert_same(points["estimate"], fit.predict(**question).to_numpy().ravel())
    assert ((band["lower"] < points["lower"]) & (points["upper"] < band["upper"])).all()
    truth = DESIGN.survival(DESIGN.patients, question["times"]).to_numpy().ravel()
    assert (np.abs(points["estimate"] - truth) < 4 * points["se"]).all()


def test_votes_decide_what_may_be_selected():
    fit = rs.adaptive_coxnet(DESIGN.formula, DESIGN.sample(300, 4), n_resamples=200, threshold=0.9)
    assert (fit.votes["threshold"] == 0.9).all()
    assert (fit.votes["share"][fit.selected] >= 0.9).all()
    assert fit.selected[:3].all()


@pytest.mark.parametrize(
    "formula",
    [
        FORMULA + " + strata(age > 70) + offset(age / 100)",
        "Surv(start, time, status) ~ age + arm + cluster(id)",
    ],
)
def test_without_a_penalty_the_fit_is_cox(formula):
    data = patients().assign(
        start=lambda d: d["time"] / 3, id=np.arange(120) // 2, w=lambda d: d["age"] / 50
    )
    cox = rs.coxph(formula, data, weights="w").confint()
    for options in ({"lambda1": 0, "lambda2": 0}, {"unpenalized": ["age", "arm"]}):
        fit = rs.adaptive_coxnet(formula, data, weights="w", n_resamples=300, **options)
        assert_same(fit.confint(method="asymptotic").values, cox, 1e-6)
        np.testing.assert_allclose(
            fit.inference_table().xs("se", axis=1, level=1).T / cox["se"], 1, atol=0.25
        )


def test_nothing_selected_leaves_the_baseline():
    fit = rs.adaptive_coxnet(FORMULA, patients(), lambda1=100, n_resamples=50)
    assert not fit.selected.any()
    assert_same(
        fit.predict(times=0.5).values,
        rs.coxph("Surv(time, status) ~ 1", patients()).predict(times=0.5),
    )
    for method in fit._methods:
        assert (
            fit.confint("survival", newdata=patients(1), times=0.5, method=method)["se"] > 0
        ).all()


@pytest.mark.parametrize("p", [12, 80])
def test_an_unpenalized_dummy_without_events_is_flagged_alone(p):
    data = rs.simulate.selection_design(p).sample(200, 5)
    data["rare"] = 1.0 * data.index.isin(data.query("event == 0")["time"].nlargest(20).index[-2:])
    with pytest.warns(rs.RisksetWarning, match="Infinite coefficient for rare"):
        fit = rs.adaptive_coxnet(DESIGN.formula, data, unpenalized=["rare", "z1"], n_resamples=200)
    for method in fit._methods:
        table = fit.confint(method=method)
        assert table.loc["rare", ["lower", "upper"]].tolist() == [-np.inf, np.inf]
        assert table["se"].drop("rare").max() < 1
        assert "failed" not in str(fit.summary(method))


def test_wide_data_need_no_square_matrix():
    design = rs.simulate.selection_design(6000, 0, signal=[2])
    data = design.sample(80, 6)
    tracemalloc.start()
    fit = rs.adaptive_coxnet(design.formula, data, n_resamples=30)
    text, debiased = str(fit.summary()), fit.confint(method="debiased")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 3
    assert fit.coef.idxmax() == "z1"
    assert len(text.splitlines()) < 100
    assert debiased["se"].notna().all()
