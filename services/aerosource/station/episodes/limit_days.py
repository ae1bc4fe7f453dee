"""The signal of a civil day whose mean mass passes the station's `daily_limit`, or is on course to."""

from collections.abc import Collection, Mapping

import numpy as np

from aerosource.config import zone
from aerosource.station.library import UNEXPLAINED
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.episode import (
    DaySoFar,
    Detail,
    Episode,
    HourSignals,
    Signal,
    Strength,
    Topic,
)
from aerosource.station.state.records import Revision, source_names
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import Faults
from aerosource.times import HOURS_PER_DAY, Hour, datetime_of, midnight_before, start_of
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.daily_limit import Verdict, judge_day
from aerosource_models.apportionment.means import LEAST_CAPTURE, Period, lasting_variance, mass_balance
from aerosource_models.arrays import Vector
from aerosource_models.monitoring.instrument_faults import has_not_moved

DAY_BEFORE = HOURS_PER_DAY  # h before an hour that may belong to its civil day, which has up to 25

DECIMALS = 6  # of µg/m³; enough that a mean shows the same digits here and in the report


class DailyLimit:
    """Judges the `hours` of a table that holds no suspect value. It and `results` begin a day before them."""

    def __init__(
        self,
        station: StationState,
        hours: range,
        table: Hours,
        faults: Faults,
        results: Mapping[Hour, Revision],
    ) -> None:
        settings = station.settings
        assert settings.mass and settings.daily_limit
        first = hours.start - DAY_BEFORE
        if any(station.timeline.index.is_scheduled(midnight_before(hour)) for hour in (first, hours.start)):
            results = station.results(first, hours.stop) | dict(results)  # a filter has no first issue
        self._station, self._results, self._limit = station, results, settings.daily_limit
        self._monitor = settings.mass[0]
        self._topic = Topic("day", f"daily {settings.mass_name}")
        self._first, self._measured = table.start, table.of([Column(*settings.mass)])
        self._false_from = faults.known_false_from(Column(*settings.mass))
        self._civil = {
            hour: datetime_of(start_of(hour), zone(settings.timezone))
            for hour in range(first, hours.stop + DAY_BEFORE)
        }

    def add(
        self,
        hour_signals: HourSignals,
        hour: Hour,
        ongoing: Mapping[Topic, Episode],
        unfinished: Collection[str],
    ) -> None:
        """Add this hour's signal. An `unfinished` instrument's sample opens nothing before the day's end."""
        date = self._civil[hour].date()
        day = [each for each, civil in self._civil.items() if civil.date() == date]
        so_far, to_come = range(day[0], hour + 1), day[-1] - hour
        mass = np.array([self._mass(each, hour) for each in so_far])
        verdict = judge_day(mass, len(day), self._limit, to_come)
        if episode := ongoing.get(self._topic):
            if episode.start != day[0]:  # the record broke off in that day
                return
        elif (
            verdict not in (Verdict.OVER, Verdict.ON_COURSE)
            or (to_come and self._monitor in unfinished)
            or (to_come and self._may_be_stuck(hour))
        ):
            return
        measured = int((~np.isnan(mass)).sum())
        detail = Detail(
            (round(float(np.nansum(mass)) / max(measured, 1), DECIMALS), None, None),
            limit=self._limit,
            day=DaySoFar(verdict, measured, len(day), self._sources(so_far, mass)),
        )
        hour_signals.signals[self._topic] = Signal(Strength.ALERT, detail, day[0], last=not to_come)

    def _mass(self, hour: Hour, now: Hour) -> float:
        """A consolidated result has dropped a fault's values from its start, and the report follows it."""
        result = self._results.get(hour)
        if result and result.state == "consolidated" and self._station.library(result.library).mass:
            return result.outcome.mass
        row = hour - self._first
        return float(self._measured.values[row, 0]) if self._false_from[row] > now else np.nan

    def _may_be_stuck(self, hour: Hour) -> bool:
        """Whether this hour's sample repeats the one before."""
        row, values = hour - self._first, self._measured.values[:, 0]
        return bool(
            row and not self._measured.continues[row, 0] and has_not_moved(values[row - 1], values[row])
        )

    def _sources(self, hours: range, mass: Vector) -> tuple[tuple[str, float | None], ...]:
        """The sources' means, largest first. Those with too few hours come last, and have None."""
        station, has_mass = self._station, ~np.isnan(mass)
        counted = has_mass | (has_mass.mean() >= LEAST_CAPTURE)
        numbers = np.array(hours)[counted].tolist()
        results = [self._results.get(hour) for hour in numbers]
        libraries = {each.library: station.library(each.library) for each in results if each}
        named = {version: source_names(each, station.decisions) for version, each in libraries.items()}
        event_only = {
            name: source.event_only
            for version, library in libraries.items()
            for name, source in zip(named[version], library.sources, strict=True)
        } | {UNEXPLAINED: False}
        names = list(event_only)
        contributions = np.full((len(numbers), 3, len(names)), np.nan)
        inferred = np.zeros((len(numbers), len(names)), dtype=bool)
        lasting = np.zeros(inferred.shape)
        for row, result in enumerate(results):
            if result and not np.isnan(result.outcome.contributions[0]).all():
                columns = [names.index(name) for name in (*named[result.library], UNEXPLAINED)]
                contributions[row] = 0
                contributions[row][:, columns] = result.outcome.contributions
                inferred[row, columns] = [basis == Basis.INFERRED for basis in result.outcome.basis]
                mixing = libraries[result.library].model.profiles.mixing
                lasting[row, columns] = lasting_variance(result.outcome.contributions[:1], mixing)[0]
        hour_of_day = np.array([self._civil[hour].hour for hour in numbers])
        if np.isnan(contributions).all():
            return ()
        period = Period(
            contributions, mass[counted], inferred, np.array([*event_only.values()]), [hour_of_day], lasting
        )
        means = mass_balance(period).bounds[0]
        return tuple(
            (names[k], None if np.isnan(means[k]) else round(float(means[k]), DECIMALS))
            for k in np.argsort(-means, kind="stable").tolist()
        )
