"""The baseline hazard far from the covariates' own range."""

import numpy as np
import pytest

from riskset._core import cox


@pytest.mark.parametrize("level", [-650.0, -400.0, 400.0, 650.0])
def test_jumps_span_the_range_of_a_double(level):
    sets = cox.RiskSets(np.arange(1.0, 5), np.ones(4, bool))
    jumps = cox.Likelihood(sets, cox.Ties.efron, np.full(4, level)).hazard()
    np.testing.assert_allclose(jumps, np.exp(-level) / np.array([4, 3, 2, 1]), rtol=1e-12)
