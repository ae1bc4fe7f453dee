"""The result of an analysis: its tables, its cautions and its figures."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
import pandas as pd

from aerosource_models.arrays import Matrix
from aerosource_models.bayesian.draws import Posterior
from aerosource_models.figures.charts import Figure
from aerosource_models.figures.colours import source_colours
from aerosource_models.figures.notebook import Figures
from aerosource_models.figures.polar import polar_panels
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.pmf.solver import PmfFit
from aerosource_models.workbench import figures as draw
from aerosource_models.workbench.bootstrap import Bootstrapped
from aerosource_models.workbench.disp import Displaced
from aerosource_models.workbench.expanded import ExpandedFit
from aerosource_models.workbench.fpeak import Sweep
from aerosource_models.workbench.interpretation import Interpretation
from aerosource_models.workbench.intervals import Intervals, of_archetypes, of_bootstrap, of_posterior
from aerosource_models.workbench.misfit import UNDERSTATED
from aerosource_models.workbench.rolling import Rolled
from aerosource_models.workbench.scan import Scan
from aerosource_models.workbench.solution import Commission, Solution
from aerosource_models.workbench.time_axis import TimeAxis

LEAST_LEVELS = 3  # hours, weekdays or months, for a cycle to be drawn
_CYCLES = {"diurnal_cycles": "hour", "weekly_cycles": "weekday", "annual_cycles": "month"}
_BOUNDED = ("profiles", "contributions", "mass_contributions")
_PARTS = {
    "fpeak": ("summary", "profiles", "contributions"),
    "bootstrap": ("mapping", "runs", "profiles", "contributions_lower", "contributions_upper"),
    "disp": ("intervals", "swaps"),
    "bs_disp": ("intervals", "swaps"),
    "expanded": ("effects", "profiles", "contributions", "modelled", "explained"),
    "rolling": ("windows", "profiles", "contributions", "deviation"),
}
# The name of each table that a result can have, and the attributes that lead to it.
TABLES = {
    "profiles": "profiles",
    "contributions": "contributions",
    "source_means": "intervals.sources",
    **{f"{name}_{end}": f"intervals.{name}_{end}" for name in _BOUNDED for end in ("lower", "upper")},
    "uncertainties_used": "uncertainties",
    "scaled_residuals": "interpretation.residuals",
    "source_summary": "interpretation.sources",
    "species_summary": "interpretation.species",
    "explained_variation": "interpretation.explained_variation",
    "mass_regression": "interpretation.mass",
    "mass_balance": "interpretation.mass_balance",
    "mass_contributions": "mass_contributions",
    "source_cycles": "interpretation.cycles",
    "tracer_correlations": "interpretation.tracers",
    "cbpf": "interpretation.cbpf",
    "reference_comparison": "interpretation.references",
    "constraint_outcomes": "solution.constraints",
    "source_scan": "scan.table",
} | {f"{part}_{name}": f"{part}.{name}" for part, names in _PARTS.items() for name in names}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A solution, with all that was asked of it. :func:`analyse` makes it.

    ``contributions @ profiles`` is the fitted table, in the unit of the concentrations. Read :attr:`notes`
    before using the numbers. A part that was not asked for is None.

    Attributes
    ----------
    solution
        How the fit was reached. ``agreement`` is the share of the starts that found the same sources as the
        best. ``constraints`` has each constraint's value before and after, and ``q_of_base`` is Q robust
        before the constraints and FPEAK.
    interpretation
        The tables ``sources`` (each one's markers), ``species`` (S/N, category and fit), ``residuals``
        (scaled by their uncertainty) and ``explained_variation``. Where the data allow, also ``mass`` and
        ``mass_r2`` (the regression of the mass), ``cycles`` (by hour, weekday and month), ``tracers``
        (Pearson's r), ``cbpf`` (by wind) and ``references``.
    scan
        ``table`` has a row for each number of sources. ``recommended`` is one of them, for these ``reasons``.
    fpeak
        The sweep: its ``summary``, ``profiles`` and ``contributions``, by FPEAK.
    bootstrap
        The ``mapping`` of the runs' sources to the solution's; the ``runs``; the length of a
        ``block``, in samples; and EPA's percentiles in ``profiles``, ``contributions_lower`` and
        ``contributions_upper``, or None if too few runs were accepted. These leave out rotation, which
        :attr:`intervals` includes.
    disp, bs_disp
        The profiles' ``intervals``, by dQ, source and species; the ``swaps`` of sources, by dQ; and the
        ``largest_fall`` of the loss.
    expanded
        The ``effects`` of wind and time on each source; the refitted ``profiles`` and ``contributions``, with
        their ``q_robust``; the contributions as ``modelled`` by the effects alone; and the share of each
        source's variance that is so ``explained``.
    rolling
        The ``windows``, and the ``profiles`` of each; the mean ``contributions`` of the accepted runs, and
        their standard ``deviation``.
    posterior
        The draws, if the solution is the mean of a Bayesian model's. :func:`analyse` leaves it None.
    """

    solution: Solution
    interpretation: Interpretation
    scan: Scan | None = None
    fpeak: Sweep | None = None
    bootstrap: Bootstrapped | None = None
    disp: Displaced | None = None
    bs_disp: Displaced | None = None
    expanded: ExpandedFit | None = None
    rolling: Rolled | None = None
    posterior: Posterior | None = None

    def __repr__(self) -> str:
        fit = f"{len(self.fit.contributions):,} samples, Q/Qexp {self.fit.q_over_qexp:.2f}"
        return f"<Result: {', '.join(self.names)}; {fit}; see its tables, figures and notes>"

    @property
    def fit(self) -> PmfFit:
        """The fit, with ``q_true``, ``q_robust``, ``q_expected``, ``q_of_starts`` and ``converged``."""
        return self.solution.fit

    @property
    def archetypes(self) -> Commission | None:
        """What the method "archetypes" adds, or None.

        ``sources`` has each one's category and mean. The 90% intervals are ``profiles_lower``,
        ``profiles_upper``, ``contributions_lower`` and ``contributions_upper``.
        """
        return self.solution.archetypes

    @property
    def names(self) -> list[str]:
        """The sources' names. Anchored sources come first."""
        return self.solution.model.names

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """F, sources × species. Each is the concentration at a contribution of 1, in the input's unit."""
        return self.solution.table.of_profiles(self.fit.profiles, self.names)

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """G, samples × sources. In PMF, a source with no anchor has a mean of 1, and no unit.

        The archetypes give µg/m³.
        """
        return self.solution.table.of_samples(self.fit.contributions, self.names)

    @property
    def uncertainties(self) -> pd.DataFrame:
        """The σ with which the fit was made, samples × species, after the error model and down-weighting."""
        table = self.solution.table
        return table.of_samples(self.solution.model.observations.uncertainty, table.species)

    @property
    def mass_contributions(self) -> pd.DataFrame | None:
        """The contributions in the unit of the mass. None unless the options name a mass or a total."""
        mass = self.interpretation.mass
        return None if mass is None else self.contributions * mass["coefficient"].to_numpy()

    @cached_property
    def intervals(self) -> Intervals | None:
        """The 90% intervals to publish, which include rotational ambiguity. PMF has them with a bootstrap.

        ``sources`` has each source's ``mean``, ``lower`` and ``upper``: of its mass, or else of the sum of
        its species. ``profiles_lower``, ``contributions_lower`` and ``mass_contributions_lower``, and those
        with ``_upper``, are laid out like the tables that they bound.
        """
        mass = self.interpretation.mass
        with single_threaded_blas():
            if self.archetypes:
                return of_archetypes(self.archetypes, mass)
            if self.posterior:
                return of_posterior(self.solution, self.posterior, mass)
            return of_bootstrap(self.solution, self.bootstrap.draws, mass) if self.bootstrap else None

    @property
    def notes(self) -> list[str]:
        """What the analyst should know before using the numbers."""
        notes = list(self.solution.table.notes)
        for part in fields(self):
            notes += getattr(getattr(self, part.name), "notes", [])
        if self.intervals:
            notes += self.intervals.notes
        is_posterior_mean = np.isnan(self.fit.loss)  # its sampler has a caution of its own
        if not self.fit.converged and not is_posterior_mean:
            notes.append("the best start had not converged when it was stopped")
        if self.solution.table.options.error_model == "lognormal":
            notes.append(
                "under the lognormal model Q need not come near Q expected, so their ratio is a rough guide"
            )
        if self.solution.before_fpeak and (self.disp or self.bs_disp):
            notes.append(
                "DISP and BS-DISP explore rotations themselves, so they start from the solution before FPEAK"
            )
        if self.fit.q_expected <= 0 and self.solution.model.free.any():
            notes.append(
                "there are more unknowns than measured values, so the fit proves nothing; fit fewer sources"
            )
        elif self.disp and self.fit.q_over_qexp > UNDERSTATED:
            notes.append(
                f"Q/Qexp is {self.fit.q_over_qexp:.1f}, so the uncertainties, "
                "and DISP's intervals, are too small"
            )
        return notes

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the result, under the name of its CSV file."""
        found = {}
        for name, attributes in TABLES.items():
            part: object = self
            for key in attributes.split("."):
                part = part and getattr(part, key)
            if isinstance(part, pd.DataFrame):
                found[name] = part
        return found

    @cached_property
    def figures(self) -> Figures:
        """The figures of the report of ``aerosource fit``, as a mapping from name to Plotly figure.

        A notebook shows ``result.figures["profiles"]``, and ``list(result.figures)`` gives the names. Each is
        drawn when it is first asked for.

        ========================= ========================================================================
        Name                      Shows
        ========================= ========================================================================
        ``profiles``              Each profile (bars), and the share of each species that it holds (dots)
        ``contributions``         Each source over time
        ``explained_variation``   Each source's part in each species
        ``residuals``             A histogram of each species' scaled residuals
        ``sample_residuals``      Each sample's mean squared scaled residual
        ``g_space``               Each pair of sources against each other, if there are two or more
        ``diurnal_cycles``        The median, quartiles and mean (dotted) by the hour of the day
        ``weekly_cycles``         The same by the day of the week
        ``annual_cycles``         The same by the month
        ``wind``                  The CBPF of each source, with ``wind_direction``
        ``scan``                  The measures of each number of sources, with ``scan``
        ``fpeak``                 The measures of each FPEAK, with ``fpeak_sweep``
        ``error_estimates``       The profiles' intervals by ``bootstrap``, ``disp`` and ``bs_disp``
        ``expanded``              The effects of wind and time, with ``expanded``
        ``rolling_contributions`` The windows' contributions beside the whole table's, with ``rolling``
        ``rolling_profiles``      How each source's markers change from window to window
        ========================= ========================================================================

        Profiles and contributions have the :attr:`intervals`, if there are any.
        A cycle needs samples in at least three hours, weekdays or months.
        """
        solution, found, colours = self.solution, self.interpretation, source_colours(self.names)
        axis = TimeAxis.of(solution.table.samples)
        profile_bounds, contribution_bounds = self._bounds()
        drawings: dict[str, Callable[[], Figure]] = {
            "profiles": partial(draw.profiles, solution, colours, profile_bounds),
            "contributions": partial(axis.panels, self.fit.contributions, colours, contribution_bounds),
            "explained_variation": partial(draw.explained_variation, found.explained_variation, colours),
            "residuals": partial(draw.residual_histograms, found.residuals),
            "sample_residuals": partial(draw.sample_residuals, found.residuals, axis),
        }
        if len(self.names) > 1:
            fpeak = solution.table.options.fpeak
            drawings["g_space"] = partial(draw.g_space, self.contributions, fpeak, self.fpeak)
        for name, cycle in _CYCLES.items():
            if found.cycles is not None and cycle in found.cycles.index:
                table = found.cycles.loc[[cycle]].droplevel(0)
                if len(table) >= LEAST_LEVELS * len(self.names):
                    drawings[name] = partial(draw.cycle, table, colours)
        if found.surfaces:
            drawings["wind"] = partial(polar_panels, found.surfaces)
        if self.scan:
            drawings["scan"] = partial(draw.curves, self.scan.table, draw.SCAN_TITLES)
        if self.fpeak:
            drawings["fpeak"] = partial(draw.curves, self.fpeak.summary, draw.FPEAK_TITLES)
        if intervals := self._profile_intervals():
            drawings["error_estimates"] = partial(draw.error_estimates, solution, intervals)
        if self.expanded:
            drawings["expanded"] = partial(draw.effects, self.expanded.effects, colours)
        if self.rolling:
            drawings["rolling_contributions"] = partial(
                draw.rolling_contributions, self.rolling, self.fit.contributions, colours, axis
            )
            drawings["rolling_profiles"] = partial(
                draw.rolling_profiles, self.rolling, self.profiles, found.explained_variation
            )
        return Figures(drawings, axis.labels)

    def _bounds(self) -> tuple[tuple[Matrix, Matrix] | None, tuple[Matrix, Matrix] | None]:
        """The lower and upper ends of the 90% intervals: of the profiles, and of the contributions."""
        found = self.intervals
        if found is None:
            return None, None
        return (
            (found.profiles_lower.to_numpy(), found.profiles_upper.to_numpy()),
            (found.contributions_lower.to_numpy(), found.contributions_upper.to_numpy()),
        )

    def _profile_intervals(self) -> dict[str, pd.DataFrame]:
        """The intervals of each error estimate that has any. Those of displacements are at the least dQ."""
        intervals = {}
        if self.bootstrap and self.bootstrap.profiles is not None:
            intervals["bootstrap"] = self.bootstrap.profiles
        for method, displaced in (("DISP", self.disp), ("BS-DISP", self.bs_disp)):
            if displaced and len(displaced.intervals):
                intervals[method] = displaced.intervals.loc[[displaced.swaps.index[0]]].droplevel(0)
        return intervals
