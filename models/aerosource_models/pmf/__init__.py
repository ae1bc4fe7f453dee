"""Positive matrix factorisation: the solver, and what is run around it."""

from aerosource_models.pmf.solver import PmfFit, Solver, scaled_residuals
from aerosource_models.pmf.starts import fit_pmf

__all__ = ["PmfFit", "Solver", "fit_pmf", "scaled_residuals"]
