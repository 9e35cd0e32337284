"""Threads, forks, pickles, a Dask cluster, progress and Ctrl-C."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import riskset as rs
from riskset._core import cox, smoothing
from riskset.inference.resampling import Resampling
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

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = tables()
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert all(there.equals(here) for there, here in zip(remote, tables(), strict=True))


def workers_used(n_jobs=None):
    """Each task waits a little, so that an idle worker would take the next."""

    def work(_):
        threading.Event().wait(0.02)
        return threading.get_ident()

    return set(Resampling(n_jobs=n_jobs).map(work, range(9), ""))


def test_n_jobs_follows_parallel_config_unless_it_is_given():
    here = {threading.get_ident()}
    assert (workers_used() == here) == (joblib.cpu_count() == 1)
    with joblib.parallel_config(n_jobs=1):
        assert workers_used() == here
        assert workers_used(2).isdisjoint(here)
    with joblib.parallel_config(n_jobs=3):
        assert len(workers_used() - here) in (2, 3)


def test_work_within_a_worker_keeps_to_its_share_of_the_cores():
    def stays_on_this_thread(_=None):
        return workers_used() == {threading.get_ident()}

    assert all(Resampling(n_jobs=1).map(stays_on_this_thread, range(2), ""))
    assert all(Resampling(n_jobs=2).map(stays_on_this_thread, range(2), ""))
    assert not any(Resampling(n_jobs=4).map(stays_on_this_thread, range(2), ""))
    job = joblib.delayed(stays_on_this_thread)
    assert all(joblib.Parallel(2, backend="loky")([job(), job()]))


@pytest.mark.filterwarnings("ignore:This process.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "sequential"])
def test_every_joblib_backend_gives_the_same_numbers(backend):
    def table():
        fit = rs.adaptive_coxnet(FORMULA, patients(), n_resamples=600, n_jobs=None)
        return fit.confint(method="perturbation")

    with joblib.parallel_config(backend=backend, n_jobs=2):
        there = table()
    assert there.equals(table())


def test_a_notebook_without_widgets_gets_no_warning():
    script = """
import sys, types, riskset as rs
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
sys.modules["ipykernel"], sys.modules["ipywidgets"] = types.ModuleType("ipykernel"), None
for progress in (False, True):
    fit = rs.coxph("Surv(time, status) ~ age", rs.datasets.load("lung"), progress=progress)
    fit.confint(method="bootstrap", n_resamples=20)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)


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
    assert process.returncode == -signal.SIGINT


def long_kernel(name):
    """A single call that would take minutes."""
    rng = np.random.default_rng(0)
    n, p = (200_000, 1) if name == "smoothing" else (1500, 1000)
    time, event, x = np.arange(1.0, n + 1), np.ones(n, bool), rng.normal(size=(n, p))
    if name == "smoothing":
        return lambda: smoothing.loglik(np.log(time), event, x[:, 0], x[:, 0], 1.0, True)
    sets, weights = cox.RiskSets(time, event), np.ones((2000, n))
    return lambda: cox.refit(sets, cox.Ties.efron, x, None, weights, np.zeros(p))


@pytest.mark.parametrize("name", ["cox", "smoothing"])
def test_a_signal_stops_a_kernel_midway(name):
    kernel, previous = long_kernel(name), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernel()
    signal.signal(signal.SIGINT, previous)


def test_a_kernel_on_another_thread_stops_once_its_caller_has():
    kernel, began, stopped = long_kernel("cox"), threading.Event(), threading.Event()

    def work(number):
        if number == 0:
            began.wait()
            raise ZeroDivisionError
        try:
            began.set()
            kernel()
        finally:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(Resampling(n_jobs=2).map(work, range(2), ""))
    assert stopped.wait(60)
