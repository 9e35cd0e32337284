"""How far a sandwich variance falls short, and its degrees of freedom, when units are few.

The fit absorbs the share h of a unit's own error, its leverage, so the unit's residual understates
it. Leverages come from the Poisson form of the Cox model, in which row i has W_i expected events
and each stratum has an intercept. The variance is scaled up by its expected shortfall (Young 2016),
and gets Satterthwaite's degrees of freedom (Bell and McCaffrey 2002), under a working covariance
that includes the clusters' estimated shared frailty (Imbens and Kolesár 2016).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtr

from riskset.inference.quadratic import inverse_root
from riskset.support.arrays import Codes, Floats, Indices, Outcomes, blocks, sum_by

_NEGLIGIBLE = 0.002
"""A unit with less leverage holds under 1/500 of any variance, and needs no correction."""
_AMPLE = 150
"""A variance needs no correction with this many degrees of freedom and a shortfall of 1/150."""
_MOST_PAIRED = 200
"""Correlations of residuals are counted among this many units: those with the most variance."""
_LARGEST_MISS = 0.065
"""A curve's usual 95% limits stand if they would miss no more often than this."""
_ABSORBED = 1 - 1e-8
"""At a leverage this near 1, the fit reproduces the unit exactly and leaves no residual."""


class Shortfall(NamedTuple):
    """The factor by which to multiply each contrast's variance, and its degrees of freedom.

    A variance that cannot be estimated at all has 0 degrees of freedom.
    """

    inflation: Floats
    df: Floats

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.ones(count), np.full(count, np.inf))

    @property
    def size(self) -> Floats:
        """How often the usual 5% test would reject."""
        return np.asarray(2 * stdtr(np.maximum(self.df, 0.01), ndtri(0.025) / self.inflation**0.5))

    def where_needed(self) -> "Shortfall":
        """The same, but with no correction where the usual limits would miss seldom enough."""
        needed = self.size > _LARGEST_MISS
        return Shortfall(np.where(needed, self.inflation, 1), np.where(needed, self.df, np.inf))


@dataclass(frozen=True, eq=False, kw_only=True)
class UnitLeverage:
    """The Poisson model's design matrix, for the units whose leverage is not negligible.

    The covariates are centred within strata, and transformed so that their information is the
    identity matrix. Each of `rows` holds those covariates times √W, and last √(W / its stratum's
    total W) for the stratum's intercept. On this scale a contrast has multipliers a for the
    covariates and b for the intercepts. The product of a row with (a, b of its stratum) is the
    influence of that row's standardised residual on the contrast.
    """

    rows: Floats
    row_cells: Codes
    """Each row's cell, which is the part of one unit within one stratum. Cells come by stratum."""
    cell_strata: Codes
    cell_units: Codes
    copies: Floats
    """The number of identical subjects that each unit stands for."""
    dispersion: Floats
    """Each unit's mean sampling weight, by which factor its variance exceeds its information."""
    other_dispersion: float
    """The same for the units of negligible leverage, taken together."""
    leverage: Floats
    """The sum of each unit's rows' leverages, which bounds its leverage on any one contrast."""
    is_fixed: Floats
    """Whether the model has a fixed effect of each unit, which makes its total residual 0."""
    frailty: float
    """The moment estimate of the variance of a frailty that a cluster's rows share."""
    root: Floats
    """The matrix that transforms the centred covariates."""
    stratum_means: Floats
    stratum_events: Floats
    """Each stratum's total W."""

    @classmethod
    def of(cls, sample: Outcomes, x: Floats, expected: Floats, residuals: Floats) -> Self:
        """`expected` holds each row's W, and `residuals` its weighted martingale residual."""
        strata = sample.stratum_codes
        totals = np.maximum(np.bincount(strata, expected), 1e-200)
        means = sum_by(strata, x * expected[:, None]) / totals[:, None]
        centred = (x - means[strata]) * np.sqrt(expected)[:, None]
        root = inverse_root(centred.T @ centred)
        rows = np.column_stack([centred @ root, np.sqrt(expected / totals[strata])])
        units = np.arange(len(sample), dtype=np.int32) if sample.units is None else sample.units
        copies, weights = np.ones(units.max() + 1), sample.case_weights
        if sample.counts is not None:
            copies[units], weights = sample.counts, np.ones(len(sample))
            rows /= np.sqrt(sample.counts)[:, None]
        events = np.bincount(units, expected) + 1e-200
        dispersion = np.bincount(units, expected * weights) / events
        leverage = np.bincount(units, np.einsum("ik,ik->i", rows, rows))
        matters = leverage > _NEGLIGIBLE
        kept, numbers = np.flatnonzero(matters[units]), np.cumsum(matters) - 1
        keys = strata[kept].astype(np.int64) * len(copies) + numbers[units[kept]]
        keys, cells = np.unique(keys, return_inverse=True)
        cell_strata, cell_units = (part.astype(np.int32) for part in np.divmod(keys, len(copies)))
        rows, row_cells = _compressed(rows[kept], cells.astype(np.int32))

        # The share of each unit's total residual that the fit absorbs.
        by_cell = sum_by(row_cells, rows * rows[:, -1:]) * np.sqrt(totals[cell_strata, None])
        absorbed = np.square(sum_by(cell_units, by_cell[:, :-1])).sum(axis=1)
        absorbed += np.bincount(cell_units, by_cell[:, -1] ** 2)
        absorbed *= (copies / events)[matters]
        frailty, is_free = 0.0, absorbed < _ABSORBED
        if sample.cluster is not None and sample.counts is None and is_free.any():
            squares = np.bincount(units, residuals)[matters][is_free] ** 2 / (1 - absorbed[is_free])
            own = events[matters][is_free]
            frailty = max((squares.sum() - dispersion[matters][is_free] @ own) / (own @ own), 0)
        return cls(
            rows=rows,
            row_cells=row_cells,
            cell_strata=cell_strata,
            cell_units=cell_units,
            copies=copies[matters],
            dispersion=dispersion[matters],
            other_dispersion=np.average(dispersion, weights=events * ~matters + 1e-200),
            leverage=leverage[matters].astype(np.float64),
            is_fixed=~is_free,
            frailty=frailty,
            root=root,
            stratum_means=means,
            stratum_events=totals,
        )

    def shortfall(self, contrasts: Floats, on_strata: Any = None) -> Shortfall:
        """The shortfall of the variance of each row of `contrasts` times the coefficients β.

        For a curve, the same row of the sparse matrix `on_strata` adds multiples of the strata's
        log baseline hazards.
        """
        result = Shortfall.none(len(contrasts))
        if not len(self.rows):
            return result
        for block in blocks(len(contrasts), 4 * len(self.rows) + len(self.stratum_events)):
            levels = np.zeros((len(contrasts[block]), len(self.stratum_events)))
            if on_strata is not None:
                levels += on_strata[block].toarray()[:, : levels.shape[1]]
            slopes = (contrasts[block] - levels @ self.stratum_means) @ self.root
            levels /= np.sqrt(self.stratum_events)
            part = self if slopes.size else self._within(np.flatnonzero(levels.any(axis=0)))
            result.inflation[block], result.df[block] = part._shortfalls(slopes, levels)
        return result

    def _within(self, strata: Indices) -> Self:
        """Without covariates, a contrast involves only the rows of its own strata."""
        cells = self.cell_strata.searchsorted([strata.min(initial=0), strata.max(initial=0) + 1])
        rows = slice(*self.row_cells.searchsorted(cells))
        units, cell_units = np.unique(self.cell_units[slice(*cells)], return_inverse=True)
        by_unit = ("copies", "dispersion", "leverage", "is_fixed")
        return replace(
            self,
            rows=self.rows[rows],
            row_cells=self.row_cells[rows] - cells[0],
            cell_strata=self.cell_strata[slice(*cells)],
            cell_units=cell_units.astype(np.int32),
            **{name: getattr(self, name)[units] for name in by_unit},
        )

    def _shortfalls(self, slopes: Floats, levels: Floats) -> Shortfall:
        """For contrasts with the multipliers a in `slopes` and b in `levels`.

        A quick bound picks out those that may need a correction, and only they are worked out.
        """
        result, intercepts = Shortfall.none(len(slopes)), self.rows[:, -1:]
        if not len(self.rows):
            return result
        influence = self.rows[:, :-1] @ slopes.T
        influence += intercepts * levels.T[self.cell_strata[self.row_cells]]
        variances = sum_by(self.cell_units[self.row_cells], influence**2)
        on_cells = sum_by(self.row_cells, influence * intercepts)
        on_frailty = sum_by(
            self.cell_units, on_cells * np.sqrt(self.stratum_events[self.cell_strata, None])
        )
        # Each unit's share of the variance, and last that of all the units left out.
        others = np.square(slopes).sum(axis=1) + np.square(levels).sum(axis=1)
        others = self.other_dispersion * np.maximum(others - self.copies @ variances, 0)
        shares = self.dispersion[:, None] * variances + self.frailty * on_frailty**2
        total = self.copies @ shares + others + 1e-300
        shares /= total
        bound = self.copies @ (shares * np.maximum(shares, self.leverage[:, None] / 2))
        for j in np.flatnonzero(bound * _AMPLE > 1).tolist():
            hidden = self.is_fixed & (on_frailty[:, j] ** 2 > 1e-6 * variances[:, j].sum())
            dispersion = shares[:, j] * total[j] / (variances[:, j] + 1e-300)
            result.inflation[j], result.df[j] = self._shortfall(
                influence[:, j], on_cells[:, j], variances[:, j], shares[:, j], dispersion, hidden
            )
        return result

    def _shortfall(
        self,
        influence: Floats,
        on_cells: Floats,
        variances: Floats,
        shares: Floats,
        dispersion: Floats,
        is_hidden: Floats,
    ) -> tuple[float, float]:
        """One contrast's inflation and degrees of freedom, from each row's `influence` on it.

        By unit, `variances` is its part in the model-based variance, `shares` its share of the
        working one, and `dispersion` the ratio of its working variance to its model-based one.
        `is_hidden` marks the units whose own fixed effect hides their error from the residuals.
        """
        copies, variances = self.copies, variances + 1e-300
        on_slopes = sum_by(self.cell_units[self.row_cells], self.rows[:, :-1] * influence[:, None])
        leverage = np.square(on_slopes).sum(axis=1) + np.bincount(self.cell_units, on_cells**2)
        leverage = np.minimum(leverage / variances, _ABSORBED)
        if shares @ (is_hidden | (leverage > 0.999)) > 0.01:
            return 1.0, 0.0
        # A residual keeps (1 − h)² of its unit's variance, and takes in h(1 − h) of the others'.
        mass = copies * variances
        others = (mass @ dispersion - variances * dispersion) / (mass.sum() - variances + 1e-300)
        kept = (1 - leverage) * (1 - leverage + leverage * others / (dispersion + 1e-300))
        inflation = 1 / (1 - (copies * shares) @ (1 - kept))

        # Residuals are correlated through the coefficients and the strata's intercepts. The
        # intercepts are taken in one combination, which is exact if the contrast has one stratum.
        combination = np.sqrt(np.bincount(self.cell_strata, on_cells**2))
        combination /= np.linalg.norm(combination) + 1e-300
        on_levels = np.bincount(self.cell_units, on_cells * combination[self.cell_strata])
        top = np.argsort(-shares)[:_MOST_PAIRED]
        vectors = np.column_stack([on_slopes[top], on_levels[top]])
        vectors *= np.sqrt(shares / (variances * (1 - leverage)))[top, None]
        pairs = np.square(vectors @ vectors.T)
        off_diagonal = copies[top] @ pairs @ copies[top] - copies[top] @ pairs.diagonal()
        return max(inflation, 1), max(1 / (copies @ shares**2 + off_diagonal), 1)


def _compressed(rows: Floats, cells: Codes) -> tuple[Floats, Codes]:
    """Sorted by cell, with each large cell cut to a few rows that have the same cross-products."""
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    rows, cells, width = rows[order], cells[order], rows.shape[1]
    ends, kept = np.cumsum(sizes), np.ones(len(rows), bool)
    for cell in np.flatnonzero(sizes > max(4 * width, 100)).tolist():
        first = ends[cell] - sizes[cell]
        rows[first : first + width] = np.linalg.qr(rows[first : ends[cell]], mode="r")
        kept[first + width : ends[cell]] = False
    return rows[kept], cells[kept]
