"""The examples in the README, the manual and the docstrings run and print what they show."""

import doctest
import inspect
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import riskset as rs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("vignettes/*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(rs.__path__, "riskset.")]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "figures").mkdir()
    monkeypatch.chdir(tmp_path)
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    flags = doctest.NORMALIZE_WHITESPACE
    assert not doctest.testfile(str(page), False, optionflags=flags, encoding="utf-8").failed
    for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_docstrings():
    flags = doctest.NORMALIZE_WHITESPACE
    assert not [
        name for name in MODULES if doctest.testmod(import_module(name), optionflags=flags).failed
    ]


def test_every_public_function_has_an_example():
    modules = (rs, rs.datasets, rs.kernels, rs.simulate, rs.torch)
    functions = [getattr(module, name) for module in modules for name in module.__all__]
    assert not [f for f in functions if inspect.isfunction(f) and ">>>" not in f.__doc__]


def test_the_quick_start(capsys):
    runpy.run_path(str(ROOT / "vignettes/quickstart.py"))
    printed = capsys.readouterr().out
    assert all(title in printed for title in ("Cox prop", "Adaptive elastic", "Extended hazard"))
