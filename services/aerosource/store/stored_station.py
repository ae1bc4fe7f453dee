"""One station's engine in memory, kept in step with the store by the store's sequence number."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from aerosource import clock
from aerosource.config import StationSettings
from aerosource.errors import InputError
from aerosource.station.fingerprint import fingerprint
from aerosource.station.state.records import Changes
from aerosource.station.state.station import StationState
from aerosource.station.work import Job, Step, Work, catch_up
from aerosource.store.snapshot import FileStates, Snapshot
from aerosource.store.store import StaleStationError, Store
from aerosource.times import Seconds


class SupersededError(InputError):
    """Two runners with different settings would undo each other's results for ever."""


class StoredStation:
    """`inherited` is the digest of the settings that the store showed when this process began.

    Other settings than those or our own belong to a process that began later, and it wins.
    """

    def __init__(self, store: Store, name: str, settings: StationSettings, inherited: str | None) -> None:
        self.name = name
        self.settings = settings
        idle = {"latitude", "longitude"} | (set() if settings.daily_limit else {"daily_limit"})
        self.settings_digest = fingerprint(settings.model_dump(exclude=idle))
        self.revisions_written = 0
        self._store = store
        self._session = uuid.uuid4().hex[:8]
        self._inherited = inherited
        self._station: StationState | None = None
        self.sequence = 0
        self._marked_due = False
        self._open: Snapshot | None = None

    @contextmanager
    def editing(self) -> Iterator[StationState]:
        """The station as it was last known. If anything fails, it is loaded anew the next time."""
        try:
            if self._station is None:
                with self.current():
                    pass
            assert self._station
            yield self._station
        except BaseException:
            self._station = None
            raise

    @contextmanager
    def current(self) -> Iterator[Snapshot]:
        """Bring the station up to date with the store, and serve its reads from one snapshot for a while."""
        with self._store.snapshot(self.name) as snapshot:
            self._open = snapshot
            try:
                if self._station is None or snapshot.sequence() != self.sequence:
                    self._station = None
                    self.check_owner(snapshot.runner_settings())
                    self._station = StationState(
                        self.name, self.settings, snapshot.summary(), self._archive, self._session
                    )
                    self.sequence, self._marked_due = snapshot.sequence(), snapshot.due()
                yield snapshot
            finally:
                self._open = None

    def check_owner(self, stored: str | None) -> None:
        if stored not in (self.settings_digest, self._inherited):
            raise SupersededError(
                f"a run with other settings has taken over '{self.name}', so this one stops"
            )
        self._inherited = stored

    def drop(self) -> None:
        """Free the memory."""
        self._station = None

    @contextmanager
    def _archive(self) -> Iterator[Snapshot]:
        if self._open:
            yield self._open
            return
        with self._store.snapshot(self.name) as snapshot:
            if snapshot.sequence() != self.sequence:
                raise StaleStationError(self.name)
            yield snapshot

    def save(self, files: FileStates | None = None) -> None:
        """Commit what the station has made."""
        with self.editing() as station:
            changes = station.unsaved()
            if changes or files or self._no_longer_due(station) or self._inherited != self.settings_digest:
                changes = replace(changes or Changes(), progress=station.progress)
                self.sequence = self._store.commit(
                    self.name, self.sequence, changes, files, self.settings_digest, station.overdue_at
                )
                self._inherited, self._marked_due = self.settings_digest, False
                self.revisions_written += len(changes.revisions)

    def _no_longer_due(self, station: StationState) -> bool:
        """A fit or a decision marks the station as due, though it may turn out to change nothing."""
        return self._marked_due and station.progress.due_at is None

    def catch_up(
        self,
        fit: Callable[[Job], Changes],
        on_step: Callable[[Step], None],
        clock: Callable[[], Seconds] = clock.now,
        work: Work = catch_up,
    ) -> None:
        """Do all the work that is due, and commit it step by step."""
        with self.editing() as station:
            for step in work(station, clock):
                self.save()
                on_step(step)
                if step.job:
                    fitted = fit(step.job)
                    self.sequence += 1
                    if self._store.commit_fit(self.name, fitted) != self.sequence:
                        raise StaleStationError(self.name)
                    station.learn(fitted)
            self.save()
            station.rest()
