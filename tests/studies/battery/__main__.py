"""The calibration battery: `python -m tests.studies.battery [--sets N] [--only PATTERN]`.

It prints the worst cell of each call and every cell that breaks a limit, and fails if any does. A
model joins by adding a module beside this one, with a list of `ROWS`.
"""

import argparse
import re
import sys

import pandas as pd
from joblib import Parallel, delayed

from tests.studies.battery.cells import all_rows, failing, measure
from tests.studies.tools import print_table


def _number(value, digits=3):
    return "" if pd.isna(value) else f"{value:.{digits}f}"


def worst_cells(cells):
    tests, intervals = [], []
    for call, own in cells.groupby("call", sort=False):
        is_test = own["size"].notna().any()
        worst = own.loc[own["size"].idxmax() if is_test else own["coverage"].idxmin()]
        line = {"call": call, "cells": len(own), "worst design": worst["design"]}
        if is_test:
            line |= {"size": _number(worst["size"]), "power there": _number(worst["power"], 2)}
            line |= {"most p < 0.001": _number(own["extreme"].max())}
            line |= {"median size": _number(own["size"].median())}
        else:
            line |= {
                "coverage": _number(worst["coverage"]),
                "width there": _number(worst["width"], 2),
            }
            line |= {"median coverage": _number(own["coverage"].median())}
        line |= {"withheld there": _number(worst["withheld"], 2)}
        (tests if is_test else intervals).append(line)
    return tests, intervals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="data sets a cell")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", default="", help="a pattern for rows, as 'module: design'")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--csv", help="a file for every cell, with its power or width")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.sets)
    rows = [row for name, row in all_rows() if re.search(options.only, name)]
    cells = pd.concat(
        Parallel(options.jobs)(delayed(measure)(row, seeds) for row in rows), ignore_index=True
    )
    if options.csv:
        cells.round(4).to_csv(options.csv, index=False)
    for title, lines in zip(("Tests", "Intervals"), worst_cells(cells), strict=True):
        if lines:
            print_table(f"{title}, {options.sets} data sets a cell", lines)
    if len(failures := failing(cells)):
        print(f"\n{failures.drop(columns='call').round(3).to_string()}")
    return len(failures) > 0


if __name__ == "__main__":
    sys.exit(main())
