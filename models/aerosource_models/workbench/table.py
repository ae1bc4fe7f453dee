"""From a data set to the table that is fitted: its samples, its species and their weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.chemistry import counted_once, total_rank
from aerosource_models.observations import Observations
from aerosource_models.sources import explained_shares
from aerosource_models.uncertainty import (
    MODEL_ERROR,
    WEAK_FACTOR,
    Measurements,
    NoiseModel,
    estimate_limits,
    grade_species,
    signal_to_noise,
)
from aerosource_models.workbench import uncertainty
from aerosource_models.workbench.dataset import Dataset, Samples
from aerosource_models.workbench.option_checks import OptionError, UncertaintyError, position
from aerosource_models.workbench.options import Options
from aerosource_models.workbench.site import Site, match_site

MARKERS = 3  # species that are listed for each source
LEAST_UNCERTAINTY = 1e-100  # a smaller one is zero for the solver, which squares it


@dataclass(frozen=True, eq=False)
class Table:
    """The part of a data set that is fitted, with its uncertainties.

    `rows` are the data set's rows that were kept. `stated` has their values and uncertainties, before the
    error model and before the `factor` by which weak species are down-weighted. `grades` has the S/N and
    category of each species, the bad ones too.
    """

    dataset: Dataset
    options: Options
    rows: Indices
    samples: Samples
    species: list[str]
    stated: Observations
    factor: Vector
    site: Site
    grades: pd.DataFrame
    notes: list[str]

    @cached_property
    def observations(self) -> Observations:
        """With the uncertainties that hold before there is a fit."""
        return self.given(self.stated.values)

    def given(self, fitted: Matrix) -> Observations:
        """The observations, with the uncertainties that the error model gives for this fitted table."""
        stated = self.stated
        sigma = uncertainty.modelled(self.options, stated.values, stated.uncertainty, fitted) * self.factor
        if stated.continues.any():  # a long sample has one uncertainty
            first = np.maximum.accumulate(np.where(stated.continues, 0, np.arange(len(sigma))[:, None]))
            sigma = np.take_along_axis(sigma, first, axis=0)
        return replace(stated, uncertainty=sigma)

    @cached_property
    def parts(self) -> list[int]:
        """The columns that count in a sum of species: not the total variable, nor one named like a total."""
        own = [j for j, name in enumerate(self.species) if name != self.options.total]
        return [j for j in own if total_rank(self.species[j]) is None] or own

    @cached_property
    def substances(self) -> list[str]:
        """The names of the `parts`, without the units of their headings."""
        return [self.dataset.headings.get(self.species[j], [self.species[j]])[0] for j in self.parts]

    @cached_property
    def counted(self) -> Vector:
        """For each of the `parts`, 1, or 0 if a sum of species would count its substance twice."""
        return counted_once(self.substances, [None] * len(self.parts))

    def unit_of(self, column: str) -> float:
        """The µg/m³ in one unit of a column. It is 1 unless its heading says otherwise."""
        return self.dataset.headings.get(column, (column, 1.0))[1]

    @cached_property
    def units(self) -> Vector:
        """The same for each species."""
        return np.array([self.unit_of(name) for name in self.species])

    @cached_property
    def mass(self) -> Vector | None:
        """Each sample's measured mass, or else its total variable. None if the options name neither."""
        if self.options.mass:
            return self.site.mean(self.options.mass)
        if self.options.total not in self.species:
            return None
        j = self.species.index(self.options.total)
        mass = self.stated.values[:, j]
        # EPA's files hold a stand-in with a large uncertainty where nothing was measured.
        relative = self.stated.uncertainty[:, j] / np.fmax(np.abs(mass), np.nanmedian(np.abs(mass)) + 1e-300)
        return np.where(relative <= max(1, 2 * np.nanmedian(relative)), mass, np.nan)

    @property
    def mass_unit(self) -> float:
        """The µg/m³ in one unit of that mass."""
        return self.unit_of(self.options.mass or self.options.total or "")

    def only(self, rows: Indices, columns: Indices) -> "Table":
        """The table of these samples and species. The other species are graded as bad."""
        kept, stated = np.isin(np.arange(len(self.rows)), rows), self.stated.rows(rows)
        stated = Observations.of(
            stated.values[:, columns], stated.uncertainty[:, columns], None, stated.continues[:, columns]
        )
        species = [self.species[j] for j in columns.tolist()]
        grades = self.grades.assign(
            category=self.grades["category"].where(self.grades.index.isin(species), "bad")
        )
        return Table(
            self.dataset, self.options, self.rows[rows], self.samples.only(kept), species, stated,
            self.factor[columns], self.site.only(kept), grades, self.notes,
        )  # fmt: skip

    def weakened(self, factor: Vector) -> "Table":
        """The table with at least this `factor` on each species' uncertainty, and graded accordingly."""
        grades = self.grades.copy()
        grades.loc[np.array(self.species)[factor > 1], "category"] = "weak"
        return replace(self, factor=np.fmax(self.factor, factor), grades=grades)

    def sizes(self, profiles: Matrix) -> Vector:
        """How much each profile holds: the sum of its species in µg/m³, with each substance once."""
        return (profiles * self.units)[..., self.parts] @ self.counted

    def markers(self, profiles: Matrix, mean: Vector) -> list[str]:
        """For each source, the species of which it holds the largest shares, as "Si 80%, Ca 45%"."""
        species, shares = (
            [self.species[j] for j in self.parts],
            explained_shares(profiles, mean)[:, self.parts],
        )
        return [", ".join(f"{species[j]} {row[j]:.0%}" for j in np.argsort(-row)[:MARKERS]) for row in shares]

    def column(self, key: str, name: str) -> int:
        """The position of a fitted species, which the option `key` names."""
        return position(key, name, self.species, "fitted species")

    def of_profiles(self, values: Matrix, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(names, name="source"), self.species)

    def of_samples(self, values: Matrix, columns: list[str]) -> pd.DataFrame:
        labels = self.samples.labels
        return pd.DataFrame(values, labels.rename(labels.name or "sample"), columns)


def prepare(dataset: Dataset, options: Options) -> Table:
    """Choose samples and species, and give each value its uncertainty."""
    species, site = _species(dataset, options), match_site(dataset, options)
    censored = _cells("not_detected", dataset.not_detected, species, len(dataset.concentrations)) > 0
    values = np.where(censored, 0, _cells("concentrations", dataset.concentrations, species))
    kept = _chosen_samples(dataset.samples, options) & ~np.isnan(values).all(axis=1)
    if not kept.any():
        raise OptionError("concentrations", "no sample with a value is left")
    values[~kept], censored[~kept] = np.nan, False
    for name, column in zip(species, values.T, strict=True):
        if np.isnan(column).all():
            raise OptionError("concentrations", f"'{name}' has no values; leave it out with `exclude`")
    values, sigma, limits, notes = _with_uncertainty(dataset, options, species, values, censored)
    _check_values(dataset, species, values, sigma)
    continues = _cells("continues", dataset.continues, species, len(values)) > 0
    stated = Observations.of(values, sigma, continues=continues)

    ratio = signal_to_noise(stated)
    factor = _factors(options, species, stated, limits)
    category = np.select([np.isnan(factor), factor > 1], ["bad", "weak"], "strong")
    grades = pd.DataFrame({"category": category, "signal_to_noise": ratio}, pd.Index(species, name="species"))
    good = ~np.isnan(factor)
    if not good.all():
        notes.append(f"left out as bad, because their S/N is too low: {', '.join(np.array(species)[~good])}")
    absent = stated.missing[:, good]
    kept &= ~(absent.any(axis=1) if options.missing == "drop" else absent.all(axis=1))
    if not kept.any():
        raise OptionError("missing" if good.any() else "grade", "it leaves nothing to fit")
    rows = np.flatnonzero(kept)
    stated = stated.rows(rows)
    stated = Observations.of(
        stated.values[:, good], stated.uncertainty[:, good], None, stated.continues[:, good]
    )
    rule = options.missing or ("geometric_mean" if options.polissar else "skip")
    if rule in ("median", "geometric_mean") and stated.missing.any():
        notes.append(
            f"{stated.missing.sum():,} missing values were replaced by their {rule.replace('_', ' ')}"
        )
        stated = _filled(stated, rule == "geometric_mean")
    fitted = [name for name, wanted in zip(species, good, strict=True) if wanted]
    samples = dataset.samples.only(kept)
    return Table(
        dataset, options, rows, samples, fitted, stated, factor[good], site.only(kept), grades, notes
    )


def _check_values(dataset: Dataset, species: list[str], values: Matrix, sigma: Matrix) -> None:
    labels = dataset.concentrations.index
    if np.isinf(values).any():
        i, j = np.argwhere(np.isinf(values))[0].tolist()
        raise OptionError("concentrations", f"sample '{labels[i]}', column '{species[j]}': it must be finite")
    unusable = ~np.isnan(values) & ~(np.isfinite(sigma) & (sigma > LEAST_UNCERTAINTY))
    if unusable.any():
        i, j = np.argwhere(unusable)[0].tolist()
        found = "no uncertainty" if np.isnan(sigma[i, j]) else f"{sigma[i, j]:g}"
        raise UncertaintyError(i, labels[i], species[j], f"found {found}, but each value needs one above 0")


def _species(dataset: Dataset, options: Options) -> list[str]:
    columns = list(dataset.concentrations.columns)
    for name in options.exclude:
        position("exclude", name, columns, "column")
    elsewhere = () if dataset.site is None else dataset.site.columns
    others = [name for name in options.site_columns if name not in elsewhere]
    species = [name for name in columns if name not in (*options.exclude, *others)]
    named = {
        "weak": options.weak,
        "strong": options.strong,
        "total": [options.total] if options.total else [],
    }
    for key, names in named.items():
        for name in names:
            position(key, name, species, "species")
    for name in options.detection_limits:
        position("detection_limits", name, columns, "species")
    if not species:
        raise OptionError("exclude", "it leaves no species")
    return species


def _cells(key: str, table: pd.DataFrame | None, species: list[str], rows: int = 0) -> Matrix:
    """These columns of one of the data set's tables, or zeros if it has no such table."""
    if table is None:
        return np.zeros((rows, len(species)))
    for name in species:
        position(key, name, list(table.columns), "column")
        if not pd.api.types.is_numeric_dtype(table[name]):
            raise OptionError(key, f"the column '{name}' does not hold numbers")
    return table[species].to_numpy(float, na_value=np.nan)


def _chosen_samples(samples: Samples, options: Options) -> Mask:
    unwanted = samples.labelled("exclude_samples", options.exclude_samples)
    unwanted = unwanted | samples.during("exclude_times", options.exclude_times)
    return ~unwanted & (samples.during("only_times", options.only_times) | (not options.only_times))


def _with_uncertainty(
    dataset: Dataset, options: Options, species: list[str], values: Matrix, censored: Mask
) -> tuple[Matrix, Matrix, Vector, list[str]]:
    """The values, their σ, the detection limits (NaN where unknown), and notes. A non-detect comes as 0."""
    limits, notes = np.array([options.detection_limits.get(name, np.nan) for name in species]), []
    if options.detection_limits and dataset.uncertainties is not None and not options.polissar:
        raise OptionError(
            "detection_limits",
            "the uncertainties are given, so only 'polissar' would use these; leave them out",
        )
    if dataset.uncertainties is not None:
        sigma = analytical = _cells("uncertainties", dataset.uncertainties, species)
        # Where σ is 5/6 of the limit, half the limit is 0.6σ.
        values = np.where(censored & (not options.polissar), 0.6 * np.nan_to_num(sigma), values)
    elif dataset.equation is not None:
        own, percent = _cells("equation", dataset.equation.reindex(["limit", "percent"]), species)
        lacking = ~((own > 0) & (percent > 0))
        if lacking.any():
            raise OptionError(
                "equation", f"'{species[lacking.argmax()]}' needs a 'limit' and a 'percent' above 0"
            )
        limits = np.where(np.isnan(limits), own, limits)
        values = np.where(censored, limits / 2, values)
        sigma, analytical = uncertainty.by_equation(values, limits, percent / 100), percent / 100 * values
    else:
        never, unstated = np.zeros(values.shape, dtype=bool), np.full(values.shape, np.nan)
        measured = Measurements(values, unstated, censored.astype(float), never, never, np.ones(values.shape))
        if np.isnan(limits).any():
            limits = np.where(np.isnan(limits), estimate_limits(measured), limits)
            notes.append("no uncertainties were given, so they were estimated from the data")
        if np.isnan(limits).any():
            raise OptionError(
                "concentrations",
                f"'{species[np.isnan(limits).argmax()]}' has too few different values to estimate its noise; "
                "give a file of uncertainties, or leave it out with `exclude`",
            )
        values = values + censored * limits / 2
        sigma, analytical = NoiseModel(limits, np.ones(len(limits))).at(values), MODEL_ERROR * values
    if options.polissar:
        if np.isnan(limits).any():
            name = species[np.isnan(limits).argmax()]
            raise OptionError("detection_limits", f"Polissar's rules need one for '{name}'")
        values, sigma = uncertainty.by_polissar(values, np.where(analytical > 0, analytical, np.nan), limits)
    return values, sigma, limits, notes


def _factors(options: Options, species: list[str], stated: Observations, limits: Vector) -> Vector:
    """The factor on each uncertainty; NaN for a bad species. The analyst's lists override the S/N."""
    factor = np.ones(len(species))
    if options.grade:
        factor = grade_species(stated, np.fmax(limits, np.nanquantile(stated.uncertainty, 0.25, axis=0)))
    factor[[name in (*options.weak, options.total) for name in species]] = WEAK_FACTOR
    factor[[name in options.strong for name in species]] = 1
    return factor


def _filled(stated: Observations, geometric: bool) -> Observations:
    """Replace missing values by their species' median or geometric mean, with a large uncertainty."""
    typical = uncertainty.stand_ins(stated.values, geometric)
    values = np.where(stated.missing, typical, stated.values)
    sigma = np.where(stated.missing, uncertainty.MISSING_FACTOR * typical, stated.uncertainty)
    return Observations.of(values, sigma, continues=stated.continues)
