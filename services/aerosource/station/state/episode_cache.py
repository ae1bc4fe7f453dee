"""What a station has stored about its episodes, and what it has yet to store."""

from collections.abc import Iterable
from typing import get_args

from aerosource.station.state.archive import OpenArchive
from aerosource.station.state.baseline import Baseline
from aerosource.station.state.episode import SILENT, Alert, DayEpisodes, Episode
from aerosource.station.state.records import EpisodeChanges, Offer
from aerosource.times import Hour
from aerosource_models.monitoring.findings import Kind
from aerosource_models.monitoring.instrument_faults import CLOCK_SPANS

LOOKBACK = CLOCK_SPANS[-1]  # h before a day that bear on its episodes
BASELINES_HELD = 2


class EpisodeCache:
    def __init__(self, archive: OpenArchive | None) -> None:
        self._archive = archive
        self._unsaved = EpisodeChanges()
        self._baselines: dict[str, Baseline] = {}
        self._absent = ""  # the inputs of the last baseline that the archive lacked
        self._extended: dict[str, Episode] = {}  # stored revisions, which a later day is about to replace
        self._days: tuple[Hour, DayEpisodes, dict[Hour, DayEpisodes]] | None = None  # as last asked for

    def unsaved(self) -> EpisodeChanges:
        """Hand over all that has changed since the last call."""
        unsaved, self._unsaved = self._unsaved, EpisodeChanges()
        return unsaved

    def baseline(self, inputs: str) -> Baseline | None:
        found = self._baselines.get(inputs) or self._unsaved.baselines.get(inputs)
        if found is None and self._archive and inputs != self._absent:
            with self._archive() as archive:
                found = archive.baseline(inputs)
            self._absent = self._absent if found else inputs
        if found:
            self._hold(inputs, found)
        return found

    def keep_baseline(self, inputs: str, baseline: Baseline) -> None:
        self._unsaved.baselines[inputs], self._absent = baseline, ""
        self._hold(inputs, baseline)

    def _hold(self, inputs: str, baseline: Baseline) -> None:
        self._baselines = dict([*(self._baselines | {inputs: baseline}).items()][-BASELINES_HELD:])

    def episodes_by_day(self, start: Hour) -> tuple[DayEpisodes, dict[Hour, DayEpisodes]]:
        """The episodes of the last day before this hour, and of each day from it on. All must be saved."""
        if self._archive is None:
            return DayEpisodes(), {}
        if self._days is None or self._days[0] != start:
            with self._archive() as archive:
                self._days = start, *archive.episodes_by_day(start)
        return self._days[1], dict(self._days[2])

    def record_day(self, day: Hour, new: DayEpisodes, old: DayEpisodes, gone: Iterable[Episode]) -> None:
        """Replace a day's `old` episodes by the `new`, and withdraw those that are `gone`."""
        unsaved, known = self._unsaved, {each.key: each for each in old.final}
        unsaved.days[day] = new
        if self._days and day >= self._days[0]:
            self._days[2][day] = new
        else:
            self._days = None
        going_on = {each.key for each in new.episodes}
        for key in known.keys() - {each.key for each in new.final}:
            (self._extended if key in going_on else unsaved.before).setdefault(key, known[key])
        unsaved.episodes |= {each.key: (each, True) for each in gone}
        for each in (each for each in new.final if each != known.get(each.key)):
            if before := self._extended.pop(each.key, known.get(each.key)):
                unsaved.before.setdefault(each.key, before)
            unsaved.episodes[each.key] = each, False

    def replace(self, old: Iterable[Episode], new: Iterable[Episode]) -> None:
        """Record closed episodes that belong to no day of the record."""
        self._unsaved.episodes |= {each.key: (each, True) for each in old}
        self._unsaved.episodes |= {each.key: (each, False) for each in new}

    def alerts_since(self, hour: Hour) -> list[Alert]:
        """The alerts that were opened in this hour or later."""
        if self._archive is None:
            return self._unsaved.alerts
        with self._archive() as archive:
            return [*archive.alerts_since(hour), *self._unsaved.alerts]

    def raise_alert(self, alert: Alert) -> None:
        self._unsaved.alerts.append(alert)

    def faults(self) -> list[Episode]:
        """The instrument faults that made values suspect."""
        if self._archive is None:
            return []
        with self._archive() as archive:
            return [
                each
                for each in archive.episodes()
                if each.topic.kind == "fault" and each.topic.subject in {*get_args(Kind)} - {SILENT}
            ]

    def offers(self) -> list[Offer]:
        if self._archive is None:
            return []
        with self._archive() as archive:
            return archive.offers()
