"""Printed pages, their exports and the plots."""

import io
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.text import Text

import riskset as rs
from tests.fitters import FORMULA, REGRESSIONS, each_regression, patients

ODD = r"_<b>&%$\frac$|x"


def odd_data():
    return patients().replace({"arm": {"b": "b" + ODD}})


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def pages():
    data = odd_data()
    cox, curves = rs.coxph(FORMULA, data), rs.survfit("Surv(time, status) ~ arm", data)
    models = {ODD: (rs.coxph, FORMULA), "age": (rs.coxph, "Surv(time, status) ~ age")}
    yield from (
        REGRESSIONS[name](FORMULA, data).summary() for name in REGRESSIONS if name != "deepeh"
    )
    yield from (cox.zph(terms=False), cox.lincom([0, 1, -1]), curves, curves.summary([1]))
    yield from (rs.survdiff("Surv(time, status) ~ arm", data), rs.cross_validate(models, data))


def test_users_text_stays_text():
    for page in pages():
        text, parser = [], HTMLParser()
        parser.handle_data = text.append
        parser.feed(page._repr_html_())
        assert ODD in "".join(text)
        assert ODD in str(page)
        assert max(map(len, str(page).splitlines())) <= 80
        assert (
            r"\_\textless{}b\textgreater{}\&\%\$\textbackslash{}frac\$\textbar{}x"
            in page.to_latex()
        )
        assert r"\_&lt;b&gt;&amp;%\$\\frac\$\|x" in page.to_markdown()


def drawn_text(ax):
    assert isinstance(ax, Axes)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in ax.figure.findobj(Text)]


@each_regression
def test_survival_plots_draw_the_predictions(fitter):
    fit, new = fitter(FORMULA, patients()), patients(2).set_axis([ODD, "other"])
    given = pyplot.subplots()[1]
    assert fit.plot_survival(new, ax=given) is given
    assert ODD in drawn_text(given)
    times, heights = given.lines[1].get_data()
    np.testing.assert_allclose(heights, fit.predict(new, times=np.asarray(times)).iloc[1])


def test_numbers_at_risk_stand_under_their_ticks():
    data = odd_data()
    ax = rs.survfit("Surv(time, status) ~ arm", data).plot(band=True)
    assert f"arm=b{ODD}" in drawn_text(ax)
    cells = [(note.xy[0], note.get_text()) for note in ax.texts if note.get_text().isdigit()]
    expected = [
        (tick, str((group["time"] >= tick).sum()))
        for _, group in data.groupby("arm")
        for tick in ax.get_xticks()
    ]
    assert cells == expected
    boxes = [note.get_window_extent() for note in ax.texts]
    assert not any(a.overlaps(b) for k, a in enumerate(boxes) for b in boxes[:k])


@pytest.mark.parametrize(
    ("name", "plot", "expected"),
    [
        *(
            (name, lambda fit: fit.plot_coef(), f"armb{ODD}")
            for name in REGRESSIONS
            if name != "deepeh"
        ),
        ("coxph", lambda fit: fit.zph().plot()[0], f"armb{ODD}"),
        ("coxph", lambda fit: fit.plot_baseline(cumulative=True), "Cumulative baseline hazard"),
        ("coxph", lambda fit: fit.plot_survival(band=True), "Shaded: 95% simultaneous band"),
        (
            "coxph",
            lambda fit: rs.evaluate(fit, odd_data()).plot_calibration(1),
            "Predicted risk by time 1",
        ),
        ("coxph", lambda fit: rs.evaluate(fit, odd_data(), [0.5, 1]).plot("auc"), "AUC"),
        ("ehreg", lambda fit: fit.plot_baseline(), "Smoothed baseline hazard"),
        ("coxnet", lambda fit: fit.plot_path(), f"armb{ODD}"),
        ("coxnet", lambda fit: fit.plot_cv(), "Held-out deviance per event (± se)"),
        ("adaptive_coxnet", lambda fit: fit.plot_votes(), f"armb{ODD}"),
        ("deepeh", lambda fit: fit.plot_history(), "Validation"),
        ("deepeh", lambda fit: fit.plot_effect("arm"), f"b{ODD}"),
        ("deepeh", lambda fit: fit.plot_effect("age", [1]), "Time 1"),
    ],
)
def test_plots_render_with_their_labels(name, plot, expected):
    assert expected in drawn_text(plot(REGRESSIONS[name](FORMULA, odd_data())))


def test_printed_results_list_only_their_documented_members():
    lung, exports = rs.datasets.load("lung"), {"to_html", "to_latex", "to_markdown"}
    fit = rs.coxph("Surv(time, status) ~ age", lung)
    scores = rs.evaluate(fit, lung)
    assert set(dir(fit.summary())) == exports | {"table", "level"}
    assert set(dir(scores)) == exports | {
        *("table", "by_time", "score", "calibration", "n_dropped", "plot", "plot_calibration")
    }
    assert dir(scores.score("harrell")) == ["estimate"]
