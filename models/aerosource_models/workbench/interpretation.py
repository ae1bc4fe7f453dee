"""What a solution says: its fit, its mass, its cycles, and what its sources follow or resemble."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerosource_models.archetypes.catalogue import OTHER
from aerosource_models.archetypes.matching import match_mixtures
from aerosource_models.arrays import Matrix
from aerosource_models.pmf.solver import scaled_residuals
from aerosource_models.polar_surface import Surface, cbpf_surface
from aerosource_models.sources import explained_shares
from aerosource_models.statistics import correlations
from aerosource_models.wind import Cbpf, cbpf
from aerosource_models.workbench.mass import balance_of, mass_of_sources
from aerosource_models.workbench.misfit import misfit_notes
from aerosource_models.workbench.option_checks import OptionError
from aerosource_models.workbench.solution import Solution
from aerosource_models.workbench.table import Table

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
ALIKE_PD, ALIKE_SID = 0.4, 1.0  # Pearson distance and SID, below which two profiles are alike
LEAST_SHARED = 3  # species, for two profiles to be compared
MOSTLY_NOISE = 0.5  # share of the values that lie below their uncertainty
LEAST_Q_OVER_QEXP = 0.2
MOST_INFLATION = 10.0  # of a contribution's variance by a sample's gaps, beyond which it is unknown; chosen


@dataclass(frozen=True, eq=False)
class Interpretation:
    """The tables from which an analyst judges a solution and names its sources.

    A table is None if the input that it needs was not given.

    Attributes
    ----------
    sources : pandas.DataFrame
        A row for each source: its ``mean_sum_of_species``, in the unit of the concentrations; the three
        species that it ``holds_most_of``; and the archetype, or the mixture of two, that it ``looks_like``.
    species : pandas.DataFrame
        A row for each species: its ``category`` (strong, weak or bad), its ``signal_to_noise``, and the
        ``r2`` of its fit. Of its scaled residuals: ``mean_squared_residual``, ``mean_residual``, and the
        share ``beyond_3``.
    residuals : pandas.DataFrame
        Samples × species: the scaled residuals, (measured − fitted)/σ.
    explained_variation : pandas.DataFrame
        Sources × species, with a last row ``unexplained``. Each column sums to 1.
    mass : pandas.DataFrame or None
        The mass of each source: its ``coefficient`` and ``standard_error``, in mass for a contribution of 1;
        its ``mean_mass`` and ``share`` of the sources' sum; ``species_over_mass``, the share of its mass that
        the fitted species make up; and the ``plain_coefficient`` of ordinary least squares, which tests the
        solution. With a total variable, ``mean_of_total_variable`` is its mean mass by its own profile.
    mass_balance : pandas.DataFrame or None
        The ``mean_mass`` of each source and of ``unexplained``, over the samples that have a mass, and its
        ``share`` of the measured mass. It is None if over a quarter of the samples lack one.
    mass_r2 : float or None
        The r² of the measured mass with the sum of the sources.
    cycles : pandas.DataFrame or None
        By cycle (hour, weekday or month), source and level: the contributions' ``mean``, ``p25``,
        ``median`` and ``p75``, and the number of ``samples``.
    tracers : pandas.DataFrame or None
        Sources × tracers: Pearson's r of the contributions with each tracer.
    roses : dict
        The conditional bivariate probability function of each source, as arrays. It is empty without a wind
        direction. `cbpf` has the same as a table.
    surfaces : dict
        The same as smooth surfaces, which the figure draws.
    references : pandas.DataFrame or None
        By source and reference profile, the most alike first: the number of ``shared_species``, the
        ``pearson_distance`` 1 − r², and the standardised identity distance ``sid``. Two profiles are
        ``alike`` if r is positive, and those distances are below 0.4 and 1.
    notes : list of str
        Cautions for the analyst.
    """

    sources: pd.DataFrame
    species: pd.DataFrame
    residuals: pd.DataFrame
    explained_variation: pd.DataFrame
    mass: pd.DataFrame | None
    mass_balance: pd.DataFrame | None
    mass_r2: float | None
    cycles: pd.DataFrame | None
    tracers: pd.DataFrame | None
    roses: dict[str, Cbpf]
    surfaces: dict[str, Surface]
    references: pd.DataFrame | None
    notes: list[str]

    @property
    def cbpf(self) -> pd.DataFrame | None:
        """The conditional bivariate probability function (Rai et al., 2020, eq. 5), or None without wind.

        It is indexed by source, ``direction`` (the sector's centre, in degrees) and ``speed_from`` (m/s).
        ``probability`` is the share of that bin's ``samples`` whose contribution exceeds the ``threshold``.
        """
        rows = []
        for name, rose in self.roses.items():
            edges = np.append(rose.speed_edges, [np.nan, np.nan])
            for (sector, band), probability in np.ndenumerate(rose.probability):
                wind = rose.directions[sector], *edges[band : band + 2]
                rows.append((name, *wind, rose.threshold, rose.counts[sector, band], probability))
        columns = ["source", "direction", "speed_from", "speed_to", "threshold", "samples", "probability"]
        return pd.DataFrame(rows, columns=columns).set_index(columns[:3]) if rows else None


def interpret(solution: Solution) -> Interpretation:
    """Return the tables of a `solution`, as far as its data set and options allow."""
    table, names, options = solution.table, solution.model.names, solution.table.options
    g, f, seen = solution.fit.contributions, solution.fit.profiles, solution.model.observations
    residuals, series = scaled_residuals(seen, g @ f), table.of_samples(g, names)
    mass, mass_r2, notes = mass_of_sources(solution)
    tracers = {name: correlations(g, table.site.mean(name)[:, None])[:, 0] for name in options.tracers}
    wind = table.site.moments(options.wind_direction), table.site.moments(options.wind_speed)
    at_site = dict(zip(names, g[table.site.sample].T, strict=True))
    roses = {name: cbpf(each, *wind, options.percentile) for name, each in at_site.items()}
    surfaces = {name: cbpf_surface(each, *wind, options.percentile) for name, each in at_site.items()}
    known = table.dataset.references
    return Interpretation(
        sources=_sources(solution),
        species=_species(solution, residuals),
        residuals=table.of_samples(residuals, table.species),
        explained_variation=table.of_profiles(
            explained_variation(g, f, residuals, seen.uncertainty), [*names, "unexplained"]
        ),
        mass=mass,
        mass_balance=balance_of(table, mass),
        mass_r2=mass_r2,
        cycles=_cycles(table, series),
        tracers=pd.DataFrame(tracers, pd.Index(names, name="source")) if tracers else None,
        roses={name: rose for name, rose in roses.items() if rose},
        surfaces={name: each for name, each in surfaces.items() if each},
        references=None
        if known is None
        else compare(table.of_profiles(f, names).iloc[:, table.parts], known),
        notes=_input_mistakes(solution) + misfit_notes(solution, residuals) + notes + _undetermined(solution),
    )


def explained_variation(
    contributions: Matrix, profiles: Matrix, residuals: Matrix, uncertainty: Matrix
) -> Matrix:
    """Return Paatero's explained variation: (sources + 1) × species, in which each column sums to 1.

    A source's row is Σ|g·f|/σ over the samples, and the last row is Σ|residual|/σ.

    Parameters
    ----------
    contributions, profiles
        Samples × sources, and sources × species.
    residuals
        The scaled residuals, samples × species. NaN where a value is missing.
    uncertainty
        Samples × species, in the unit of the concentrations.
    """
    precision = np.where(np.isnan(residuals), 0, 1 / uncertainty)
    parts = np.vstack([np.abs(contributions).T @ precision * profiles, np.nansum(np.abs(residuals), axis=0)])
    return parts / np.maximum(parts.sum(axis=0), 1e-300)


def _sources(solution: Solution) -> pd.DataFrame:
    table, names, f = solution.table, solution.model.names, solution.fit.profiles
    parts, mean = table.parts, solution.fit.contributions.mean(axis=0)
    if solution.archetypes:
        alike = [
            "" if each == OTHER else name
            for name, each in zip(names, solution.archetypes.sources["category"], strict=True)
        ]
    else:
        counted, strong = table.counted, table.factor[parts] == 1
        profiles = (f * table.units)[:, parts]
        shares = explained_shares(profiles, mean)
        matches = match_mixtures(
            table.substances, shares, mean @ profiles, counted, strong, table.dataset.archetypes
        )
        alike = ["_".join(sorted(each.name for each in match)) for match in matches]
    columns = {
        "mean_sum_of_species": table.sizes(f) * mean,
        "holds_most_of": table.markers(f, mean),
        "looks_like": alike,
    }
    return pd.DataFrame(columns, pd.Index(names, name="source"))


def _species(solution: Solution, residuals: Matrix) -> pd.DataFrame:
    seen, fitted = solution.model.observations, solution.fit.fitted
    measured = np.maximum((~np.isnan(residuals)).sum(axis=0), 1)
    r = [correlations(seen.values[:, [j]], fitted[:, [j]])[0, 0] for j in range(len(measured))]
    columns = {
        "r2": np.square(r),
        "mean_squared_residual": np.nansum(residuals**2, axis=0) / measured,
        "mean_residual": np.nansum(residuals, axis=0) / measured,
        "beyond_3": (np.abs(residuals) > 3).sum(axis=0) / measured,
    }
    return solution.table.grades.join(pd.DataFrame(columns, solution.table.species))


def _input_mistakes(solution: Solution) -> list[str]:
    table, fit = solution.table, solution.fit
    notes = [
        f"'{name}' is a total by its name, so it is left out of sums of species, but it was fitted like "
        "any species. Name it as 'total' to make it weak and to get each source's mass"
        for j, name in enumerate(table.species)
        if j not in table.parts and not (table.options.total or table.options.mass)
    ]
    stated = table.stated
    if (
        np.abs(stated.values) < stated.uncertainty
    ).mean() > MOSTLY_NOISE and fit.q_over_qexp < LEAST_Q_OVER_QEXP:
        notes.append(
            f"most uncertainties exceed their values, and Q/Qexp is only {fit.q_over_qexp:.2g}: "
            "are the two files swapped, or in different units?"
        )
    return notes


def _undetermined(solution: Solution) -> list[str]:
    """A source can take almost any value in a sample that lacks its markers."""
    seen, names = solution.model.observations, solution.model.names
    gaps = np.flatnonzero(seen.missing.any(axis=1))
    if not len(gaps) or solution.archetypes:  # whose intervals hold that doubt
        return []
    design = solution.fit.profiles / np.nanmedian(seen.uncertainty, axis=0)
    design /= np.maximum(np.linalg.norm(design, axis=1, keepdims=True), 1e-300)
    present = np.vstack([np.ones(design.shape[1]), ~seen.missing[gaps]])
    gram = (present @ (design[:, None] * design).reshape(-1, design.shape[1]).T).reshape(
        -1, len(names), len(names)
    )
    variance = np.diagonal(np.linalg.inv(gram + 1e-9 * np.eye(len(names))), axis1=1, axis2=2)
    loose = (variance[1:] > MOST_INFLATION**2 * variance[0]) & (solution.model.contributions.upper[gaps] > 0)
    return [
        f"{lacking.sum()} samples, first '{solution.table.samples.labels[gaps[lacking][0]]}', lack the "
        f"species that determine {name}, so its values there mean little"
        for name, lacking in zip(names, loose.T, strict=True)
        if lacking.any()
    ]


def _cycles(table: Table, series: pd.DataFrame) -> pd.DataFrame | None:
    times = table.samples.times
    if times is None:
        return None
    cycles = {"hour": times.hour} if table.samples.has_hours else {}
    found, words = {}, {"weekday": dict(enumerate(WEEKDAYS)), "month": dict(enumerate(MONTHS, start=1))}
    for cycle, level in (cycles | {"weekday": times.day_of_week, "month": times.month}).items():
        groups = series.groupby(np.asarray(level))
        measures = {"mean": groups.mean(), "p25": groups.quantile(0.25), "median": groups.median()}
        measures |= {"p75": groups.quantile(0.75), "samples": groups.count()}
        own = pd.DataFrame({key: each.unstack() for key, each in measures.items()})
        found[cycle] = own.rename(index=words.get(cycle, {}), level=1)
    return pd.concat(found, names=["cycle", "source", "level"])


def compare(profiles: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Return the Pearson distance 1 − r², and the SID, of each profile to each reference.

    The standardised identity distance is SID = (√2/m)·Σ|x − y|/(x + y). Both profiles are first scaled to a
    sum of 1 over the m species that they share, of which there must be three.

    Parameters
    ----------
    profiles, references
        A row for each profile, on any scale, and a column for each species. NaN in a reference is unknown.
    """
    rows = []
    for reference, known in references.reindex(columns=profiles.columns).iterrows():
        shared = known.notna().to_numpy()
        for source, own in profiles.iterrows() if shared.sum() >= LEAST_SHARED else ():
            x, y = (each.to_numpy(float)[shared] / (each[shared].sum() or 1) for each in (own, known))
            r = correlations(x[:, None], y[:, None])[0, 0]
            sid = np.sqrt(2) * np.mean(np.abs(x - y) / np.where(x + y > 0, x + y, 1))
            alike = r > 0 and 1 - r**2 < ALIKE_PD and sid < ALIKE_SID
            rows.append((source, reference, shared.sum(), 1 - r**2, sid, alike))
    if not rows:
        raise OptionError("references", f"none has {LEAST_SHARED} of the fitted species")
    columns = ["source", "reference", "shared_species", "pearson_distance", "sid", "alike"]
    found = pd.DataFrame(rows, columns=columns).sort_values(["alike", "sid"], ascending=[False, True])
    return found.set_index(columns[:2]).loc[list(profiles.index)]
