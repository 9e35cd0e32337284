"""Threads, forks, pickles, a Dask cluster, progress and Ctrl-C."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import riskset as rs
from tests.fitters import FORMULA, REGRESSIONS, TIMES, each_fitter, numbers, patients


def intervals(fit):
    return fit.confint("survival", newdata=patients(2), times=TIMES, method="bootstrap")


@each_fitter
def test_fits_pickle(fitter):
    fit = fitter(FORMULA, patients())
    text = str(fit.summary()) if hasattr(fit, "summary") else str(fit)
    copy = pickle.loads(pickle.dumps(fit))
    assert (numbers(copy) == numbers(fit)).all()
    if hasattr(fit, "summary"):
        assert str(copy.summary()) == str(pickle.loads(pickle.dumps(fit.summary()))) == text


@pytest.mark.parametrize("name", ["coxph", "adaptive_coxnet", "ehreg", "deepeh"])
def test_threads_share_a_fit_and_restore_the_blas(name):
    expected = intervals(REGRESSIONS[name](FORMULA, patients()))
    before, fit = threadpool_info(), REGRESSIONS[name](FORMULA, patients())
    with ThreadPoolExecutor(4) as pool:
        assert all(table.equals(expected) for table in pool.map(intervals, [fit] * 4))
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="fork")
@pytest.mark.filterwarnings("ignore:This process.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("name", ["coxph", "adaptive_coxnet", "ehreg", "deepeh"])
def test_fits_work_after_a_fork(name):
    fit = REGRESSIONS[name](FORMULA, patients())
    expected = intervals(fit)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(intervals, [fit]).get(120).equals(expected)


def test_a_dask_cluster_gives_the_same_numbers():
    def tables():
        fitters = (rs.coxph, rs.adaptive_coxnet)
        return [
            fitter(FORMULA, patients(), n_resamples=600).confint(method="perturbation")
            for fitter in fitters
        ]

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = tables()
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert all(there.equals(here) for there, here in zip(remote, tables(), strict=True))


@pytest.mark.parametrize("progress", [None, False, True])
def test_progress_is_shown_only_on_request_outside_a_terminal(progress, capsys):
    rs.adaptive_coxnet(FORMULA, patients(), n_resamples=50, progress=progress)
    assert ("perturbation" in capsys.readouterr().err) == bool(progress)


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_ctrl_c_stops_work_that_would_take_hours():
    script = """
import signal, riskset as rs
signal.signal(signal.SIGINT, signal.default_int_handler)
design = rs.simulate.selection_design(100)
rs.adaptive_coxnet(design.formula, design.sample(5000), n_resamples=1_000_000, progress=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        process.stderr.read(200)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
