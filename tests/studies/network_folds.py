"""The data sets and test folds of the real-data study, and its cache of predictions."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# Name: file and fold column.
DATA_SETS = {
    "rotgbsg": ("rotgbsg", "fold"),
    "metabric": ("metabric", "fold"),
    "colon_death": ("colon_death", "fold"),
    "whas500": ("whas500", "fold"),
    "whas by row": ("whas", "fold"),
    "whas by subject": ("whas", "subject_fold"),
    "support": ("support", "fold"),
}


@dataclass
class Fold:
    data_set: str
    number: int
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def brier_times(self):
        return np.linspace(self.test.time.min(), self.test.time.quantile(0.9), 100)

    @property
    def times(self):
        """Every time at which a score reads the curves."""
        return np.union1d(self.test.time[self.test.event == 1], self.brier_times)


def folds(folder, data_set):
    file, column = DATA_SETS[data_set]
    data = pd.read_csv(Path(folder) / f"{file}.csv")
    fold = data[column]
    data = data.drop(columns=["fold", "subject_fold"], errors="ignore")
    if file == "support":
        data = data.astype({"race": "category", "cancer": "category"})
    return [Fold(data_set, k, data[fold != k], data[fold == k]) for k in range(5)]


def cached_curves(cache, name, method, fold):
    """`method(fold)`, the test rows' survival at `fold.times`, and the CPU seconds it took."""
    path = Path(cache) / f"{name} {fold.data_set} {fold.number}.npz".replace(" ", "_")
    if not path.exists():
        start = time.process_time()
        survival = method(fold)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, survival=survival, seconds=time.process_time() - start)
    with np.load(path) as stored:
        return stored["survival"], float(stored["seconds"])
