"""What the questions are asked of: a station's period with its weather, and the stations around it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from aerosource.config import NetworkSettings, StationSettings
from aerosource.config.formats import WEATHER_KEYS
from aerosource.errors import NotFoundError, nearest
from aerosource.outputs.answers.answer import NeedsError
from aerosource.outputs.tables.means import Averager, Mean, civil_times
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.regional_events import REACH, distance_between
from aerosource.station.covariates import site_columns, weather_columns
from aerosource.station.jobs.evidence import LibraryEvidence, library_evidence
from aerosource.station.readings.hours import Column
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import PMF, Origin
from aerosource.station.state.station import StationState
from aerosource.store.snapshot import Snapshot
from aerosource.store.store import Store
from aerosource.times import Seconds
from aerosource_models.answers.bearings import Bearing
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.chemistry import identify

NEIGHBOURS = 5  # the nearest stations, with which one is compared


@dataclass(frozen=True)
class Record:
    """A station's results in the hours `asked` for. It reads as it is asked, so its snapshot must be open."""

    snapshot: Snapshot
    name: str
    settings: StationSettings
    asked: range
    first: bool = False
    model: str = PMF
    station: StationState | None = None  # one that is at hand saves reading its readings again

    def within(self, hours: range) -> Self:
        return replace(self, asked=hours)

    @cached_property
    def published(self) -> Published:
        return Published.read(self.snapshot, self.first, self.model, self.asked)

    @cached_property
    def averager(self) -> Averager:
        self.need_results()
        return Averager(self.published, self.settings.timezone)

    @cached_property
    def whole(self) -> Mean:
        return self.averager.over(self.averager.whole.numbers)

    @cached_property
    def civil(self) -> pd.DatetimeIndex:
        """When each published hour starts."""
        return civil_times(self.published.hours, self.settings.timezone)

    @cached_property
    def weather(self) -> dict[str, Vector]:
        """For each published hour, by the keys of the settings. What is not measured is NaN."""
        return dict(zip(WEATHER_KEYS, self._site(weather_columns(self.settings)).T, strict=True))

    @cached_property
    def state(self) -> StationState:
        return self.station or self.snapshot.station(self.settings)

    @cached_property
    def evidence(self) -> LibraryEvidence:
        """For the library that holds most hours."""
        self.need_results()
        published = self.published
        version = Counter(each.library for each in published.revisions).most_common(1)[0][0]
        return library_evidence(self.state, published.libraries[version], published.span.stop)

    @property
    def poor(self) -> list[str]:
        """The sources whose evidence is weak."""
        return [each.name for each in self.evidence.evidence.sources if each.grade == "poor"]

    @property
    def regular_sources(self) -> list[str]:
        """Those that are neither event-only nor the unexplained mass."""
        published = self.published
        return [
            name
            for name, event in zip(published.sources[:-1], published.event_only, strict=False)
            if not event
        ]

    def category_of(self, source: str) -> str:
        """It is empty for what is no source."""
        return dict(zip(self.published.sources, self.whole.categories, strict=True)).get(source, "")

    @property
    def gases(self) -> list[Column]:
        return [each for each in site_columns(self.settings) if each != self.settings.mass]

    @property
    def subjects(self) -> list[str]:
        """All that `measured` gives."""
        mass = filter(None, [self.published.measured_mass])
        others = [*species_labels(self.published.species), *(each.name for each in self.gases)]
        return list(dict.fromkeys([*self.published.sources[:-1], *mass, *others]))

    def spelt(self, name: str) -> str | None:
        """One of `subjects`, by its name or another spelling of it."""
        known, sources = self.subjects, self.published.sources
        alike = [each for each in known if each not in sources and identify(each) == identify(name)]
        return name if name in known else alike[0] if len(alike) == 1 else None

    def subject(self, name: str, parameter: str) -> str:
        if not (found := self.spelt(name)):
            text = f"{self.name} has no source, species or gas '{name}'; {nearest(name, self.subjects)}"
            raise NotFoundError(text, parameter)
        return found

    def measured(self, subject: str) -> Vector:
        """For each published hour. An estimated value is NaN, as it may rest on the weather."""
        published, labels = self.published, species_labels(self.published.species)
        if subject in published.sources:
            k = published.sources.index(subject)
            return np.where(published.basis[:, k] == Basis.MEASURED, published.contributions[:, 0, k], np.nan)
        if subject == published.measured_mass:
            return published.named_mass
        if subject in labels:
            j = labels.index(subject)
            return np.where(published.origins[:, j] < Origin.FILLED, published.filled[:, 0, j], np.nan)
        return self._site([next(each for each in self.gases if each.name == subject)])[:, 0]

    def need_results(self) -> None:
        if not self.published.revisions:
            raise NeedsError(
                "This needs results, and the station has none in this period; its status says why."
            )

    def _site(self, columns: Sequence[Column]) -> Matrix:
        """Only these columns' instruments are read, which are a small part of the readings."""
        self.need_results()
        wanted, span = {each.instrument for each in columns}, self.published.span
        instruments = {name: each for name, each in self.settings.instruments.items() if name in wanted}
        if not instruments:
            return np.full((len(self.published.hours), len(columns)), np.nan)
        log = [each for each in self.snapshot.log() if each.instrument in wanted]
        timeline = self.snapshot.timeline(self.settings.model_copy(update={"instruments": instruments}), log)
        return timeline.hours(span.start, span.stop, columns).values[self.published.hours - span.start]


@dataclass(frozen=True)
class Surroundings:
    """The network around the stations. `bearings` keeps each station's, as its neighbours need them too."""

    store: Store
    settings: NetworkSettings
    as_of: Seconds | None = None
    bearings: dict[tuple[str, range, str], list[Bearing] | None] = field(default_factory=dict)

    @contextmanager
    def open(self, name: str, like: Record) -> Iterator[Record]:
        """Another station's record of the same hours."""
        with self.store.snapshot(name, self.as_of) as snapshot:
            yield replace(
                like, snapshot=snapshot, name=name, settings=self.settings.stations[name], station=None
            )

    def near(self, record: Record, reach: float = REACH) -> list[str]:
        """The nearest other stations within so many km. One with no coordinates is taken to be near."""
        others = {name: each for name, each in self.settings.stations.items() if name != record.name}
        away = {name: distance_between(record.settings, each) for name, each in others.items()}
        ranked = sorted(others, key=lambda name: (others[name].coordinates is None, away[name]))
        return [name for name in ranked if away[name] <= reach][:NEIGHBOURS]
