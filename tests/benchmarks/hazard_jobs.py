"""The smoothed likelihood, and the linear and neural models on it."""

import os
from functools import partial

import pandas as pd

import riskset as rs
from tests.benchmarks.job import Call, Job, cox_data

FORMULA = "Surv(time, event) ~ ."
ARRAYS = "time, event, h1, h2 = (data[name].to_numpy() for name in ('time', 'event', 'x0', 'x1'))\n"
DENSE = """
import torch
def dense(time, event, h1, h2, b):
    r, died = time.log() + h1, event > 0
    z = (r[None] - r[died, None]) / b
    s0 = (torch.exp(-z * z / 2) * event).mean(1) / (b * 2.5066282746)
    s1 = (torch.special.ndtr(z) * torch.exp(h2 - h1)).mean(1)
    return ((h2 - r)[died] + s0.log() - s1.log()).sum() / len(r)
"""
GRADIENT = """
time, event, h1, h2 = (torch.tensor(a, dtype=torch.float32) for a in (time, event, h1, h2))
h1.requires_grad_(), h2.requires_grad_()
"""
EPOCH = """
import torch
torch.manual_seed(0)
x, time, event = (torch.tensor(a.to_numpy(), dtype=torch.float32) for a in (data.filter(regex='^x'), data['time'], data['event']))
net = torch.nn.Sequential(torch.nn.Linear(10, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
optimiser = torch.optim.AdamW(net.parameters(), lr=0)
def epoch(loss_of):
    optimiser.zero_grad()
    loss = loss_of(time, event, *net(x).T, 0.25)
    loss.backward()
    optimiser.step()
    return loss.item()
"""
COXTIME = """
import torchtuples as tt
from pycox.models import CoxTime
from pycox.models.cox_time import MLPVanillaCoxTime
x = data.filter(regex='^x').to_numpy('float32'); x = (x - x.mean(0)) / x.std(0)
time, event = data['time'].to_numpy('float32'), data['event'].to_numpy('float32')
def coxtime(held):
    labels = CoxTime.label_transform()
    y = labels.fit_transform(time[~held], event[~held])
    model = CoxTime(MLPVanillaCoxTime(x.shape[1], [32, 32], False, 0.1), tt.optim.Adam(0.01), labtrans=labels)
    validation = tt.tuplefy(x[held], labels.transform(time[held], event[held])).repeat(5).cat()
    model.fit(x[~held], y, 256, 512, [tt.callbacks.EarlyStopping(patience=10)], verbose=False, val_data=validation)
    model.compute_baseline_hazards()
    return model.predict_surv_df(x[held])
"""
SPARSESURV = """
from sparsesurv.{0} import {1}
from sparsesurv.utils import transform_survival
data = data.sort_values('time')
x, y = data.filter(regex='^x').to_numpy(), transform_survival(data['time'].to_numpy(), data['event'].to_numpy())
"""


def case_1(n):
    return rs.simulate.hazard_design("case1").sample(n, 1)


def kernel(n, *peers, target):
    ours = Call("riskset", "rs.kernels.eh_loglik(time, event, h1, h2, 0.2)", "result[1]", ARRAYS)
    return Job(
        f"eh_loglik with its gradient, {n:,} rows",
        partial(cox_data, n, 2),
        [ours, *peers],
        target,
        1e-3,
    )


def linear(model, module, name):
    return Job(
        f"ehreg ({model}) with its table, Case 1 at 4,000",
        partial(case_1, 4000),
        [
            Call("riskset", f"rs.ehreg({FORMULA!r}, data, model={model!r}).summary().table"),
            Call("sparsesurv", f"{name}().fit(x, y)", None, SPARSESURV.format(module, name)),
        ],
        100,
    )


def network(name, data, *peers, target):
    ours = Call(
        "riskset", f"rs.deepeh({FORMULA!r}, data)", None, f"rs.deepeh({FORMULA!r}, data[:100])"
    )
    return Job(f"deepeh, {name}", data, [ours, *peers], target)


def metabric_like():
    """METABRIC from the folder in RISKSET_STUDY_DATA, or else as many rows of rotterdam."""
    if folder := os.environ.get("RISKSET_STUDY_DATA"):
        data = pd.read_csv(f"{folder}/metabric.csv").drop(columns="fold")
        return data.rename(columns=lambda name: name if name in ("time", "event") else f"x_{name}")
    data = rs.datasets.load("rotterdam").sample(1904, random_state=0)
    names = ["age", "meno", "grade", "nodes", "pgr", "er", "hormon", "chemo", "year"]
    return data[names].add_prefix("x_").assign(time=data["rtime"], event=data["recur"])


JOBS = [
    kernel(
        10_000,
        Call(
            "torch",
            "torch.autograd.grad(dense(time, event, h1, h2, 0.2), (h1, h2))",
            "result[0]",
            ARRAYS + DENSE + GRADIENT,
            "dense PyTorch",
        ),
        target=1000,
    ),
    linear("eh", "eh", "EH"),
    linear("aft", "aft", "AFT"),
    Job(
        "one full-batch epoch of a network, 5,000 rows",
        partial(cox_data, 5000, 10),
        [
            Call(
                "riskset", "epoch(eh_loss)", "result", EPOCH + "from riskset.torch import eh_loss"
            ),
            Call("torch", "epoch(lambda *a: -dense(*a))", "result", EPOCH + DENSE, "dense PyTorch"),
        ],
        20,
        1e-4,
    ),
    network(
        "1,904 × 9",
        metabric_like,
        Call(
            "pycox",
            "[coxtime(np.arange(len(x)) % 5 == k) for k in range(5)]",
            None,
            COXTIME,
            "five CoxTime fits",
        ),
        target=2,
    ),
]
