"""A station's published hours as arrays, under the names that users see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aerosource.config import SUM_OF_SPECIES
from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.readings.day_index import DayIndex
from aerosource.station.readings.hours import Column
from aerosource.station.state.records import PMF, Decision, Origin, Revision, source_names
from aerosource.store.snapshot import Snapshot
from aerosource.times import ALL_TIME, midnight_before
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.arrays import Indices, Mask, Matrix, Vector

NOT_IN_LIBRARY = "not in this hour's library"


def _every_hour(hours: Indices) -> Mask:
    return np.ones(len(hours), bool)


def _codes(rows: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)


@dataclass(frozen=True)
class Published:
    """Hours may have different libraries, so `sources` and `species` are the union of theirs.

    The species that no library holds come last.

    `contributions` and `filled` are hours × (value, lower, upper) × sources or species. `due` says of any
    hours, also beyond the record, in which of them a sample was due, and `sample_hours` how many one spans.
    Contributions that have been normalised no longer add up to the mass (`adds_up`).
    """

    revisions: list[Revision]
    libraries: dict[str, Library]
    decisions: list[Decision]
    sources: list[str]
    species: list[Column]
    contributions: Matrix
    basis: Indices
    reasons: np.ndarray
    filled: Matrix
    origins: Indices
    due: Callable[[Indices], Mask] = _every_hour
    sample_hours: int = 1
    adds_up: bool = True

    @classmethod
    def read(
        cls, snapshot: Snapshot, first_issues: bool = False, model: str = PMF, within: range = ALL_TIME
    ) -> Self:
        revisions = snapshot.revisions(first_issues, model, within)
        published = cls.of(revisions, snapshot.decisions(), snapshot.libraries())
        index, longest = DayIndex(snapshot.summary().days), 1
        if revisions and index.is_scheduled(midnight_before(revisions[-1].hour)):
            longest = max(each.stop - each.start for each in index.schedule().samples)
        return replace(published, due=index.due, sample_hours=longest)

    @classmethod
    def of(cls, revisions: list[Revision], decisions: list[Decision], stored: Mapping[str, Library]) -> Self:
        """The `revisions` are in the order of their hours."""
        libraries = {
            version: stored[version] for version in dict.fromkeys(r.library for r in reversed(revisions))
        }
        names = {
            version: [*source_names(each, decisions), UNEXPLAINED] for version, each in libraries.items()
        }
        sources = sorted(
            dict.fromkeys(name for each in names.values() for name in each), key=UNEXPLAINED.__eq__
        )
        species = list(dict.fromkeys(column for each in libraries.values() for column in each.columns))
        species += sorted({each.column for r in revisions for each in r.outcome.left_out} - {*species})
        position = {column: j for j, column in enumerate(species)}
        source_at = {version: [sources.index(name) for name in each] for version, each in names.items()}
        species_at = {
            version: [position[column] for column in each.columns] for version, each in libraries.items()
        }

        hours = len(revisions)
        contributions, filled = (np.full((hours, 3, len(each)), np.nan) for each in (sources, species))
        basis = np.full((hours, len(sources)), Basis.UNDETERMINED.value)
        reasons = np.full((hours, len(sources)), NOT_IN_LIBRARY, dtype=object)
        origins = np.full((hours, len(species)), Origin.MISSING.value)
        for version in libraries:
            own = [i for i, each in enumerate(revisions) if each.library == version]
            outcomes, k, j = [revisions[i].outcome for i in own], source_at[version], species_at[version]
            contributions[np.ix_(own, range(3), k)] = [each.contributions for each in outcomes]
            filled[np.ix_(own, range(3), j)] = [each.species for each in outcomes]
            basis[np.ix_(own, k)] = _codes([each.basis for each in outcomes])
            origins[np.ix_(own, j)] = _codes([each.origins for each in outcomes])
            reasons[np.ix_(own, k)] = np.array([each.reasons for each in outcomes], dtype=object)
        for i, revision in enumerate(revisions):
            for each in revision.outcome.left_out:
                at = position[each.column]
                filled[i, :, at], origins[i, at] = (each.value, each.lower, each.upper), each.origin
        return cls(
            revisions, libraries, decisions, sources, species, contributions, basis, reasons, filled, origins,
        )  # fmt: skip

    @cached_property
    def hours(self) -> Indices:
        return np.array([revision.hour for revision in self.revisions], dtype=np.int64)

    @cached_property
    def categories(self) -> np.ndarray:
        """Hours × sources: the category that each has in the hour's library, or "" if that lacks it."""
        rows = {}
        for version, library in self.libraries.items():
            names = [*source_names(library, self.decisions), UNEXPLAINED]
            own = dict(zip(names, library.categories, strict=True))
            rows[version] = [own.get(name, "") for name in self.sources]
        return np.array([rows[each.library] for each in self.revisions], dtype=object).reshape(
            self.basis.shape
        )

    @cached_property
    def event_only(self) -> Mask:
        """For each source, whether it is present only in events."""
        names = [
            name
            for library in self.libraries.values()
            for name, source in zip(source_names(library, self.decisions), library.sources, strict=True)
            if source.event_only
        ]
        return np.array([name in names for name in self.sources], bool)

    @cached_property
    def mass(self) -> Vector:
        return np.array([revision.outcome.mass for revision in self.revisions])

    @property
    def span(self) -> range:
        """From its first hour up to its last."""
        return range(self.revisions[0].hour, self.revisions[-1].hour + 1) if self.revisions else range(0)

    @property
    def measured_mass(self) -> str | None:
        """The name of the measured mass that the newest hour's sources were scaled to, if there is one."""
        return self.libraries[self.revisions[-1].library].mass if self.revisions else None

    @property
    def mass_name(self) -> str:
        return self.measured_mass or SUM_OF_SPECIES

    @cached_property
    def named_mass(self) -> Vector:
        """`mass`, but NaN where it is not `mass_name`: another hour's library may use the sum of species."""
        alike = {
            version: bool(each.mass) == bool(self.measured_mass) for version, each in self.libraries.items()
        }
        return np.where([self.adds_up and alike[each.library] for each in self.revisions], self.mass, np.nan)
