"""One station's engine in memory, kept in step with the store by the store's sequence number."""

import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from aerosource import clock
from aerosource.config import ArchetypeSettings, InstrumentSettings, StationSettings
from aerosource.errors import InputError, NameConflictError
from aerosource.station.fingerprint import fingerprint
from aerosource.station.planning import Job, Step
from aerosource.station.state.records import Changes
from aerosource.station.state.station import StationState
from aerosource.station.work import Work, catch_up
from aerosource.store.commits import Commit
from aerosource.store.name_check import refuse_lost_instruments
from aerosource.store.snapshot import FileStates, Snapshot
from aerosource.store.store import StaleStationError, Store
from aerosource.times import Seconds


class SupersededError(InputError):
    """Two runners with different settings would undo each other's results for ever."""

    def __init__(self, station: str) -> None:
        super().__init__(f"a process with other settings has taken over '{station}'")
        self.station = station


def digest_of(settings: StationSettings) -> str:
    """A fingerprint of the settings that bear on anything that is stored."""
    idle = {"latitude", "longitude"} | (set() if settings.daily_limit else {"daily_limit"})
    return fingerprint(settings.model_dump(exclude=idle))


def as_stated(settings: StationSettings) -> str:
    """The keys that were given, as JSON."""
    return json.dumps(settings.model_dump(exclude_unset=True))


def stored_settings(store: Store, station: str, digest: str) -> StationSettings | None:
    """The settings with which a runner took the station over. None if another version stored other keys."""
    with store.database.reading() as connection:
        keys = Snapshot(connection, station).stated_settings(digest)  # checked before they were stored
    if not keys:
        return None
    keys["instruments"] = {name: _instrument(each) for name, each in keys["instruments"].items()}
    keys["archetypes"] = {
        name: ArchetypeSettings.model_construct(**each) for name, each in keys.get("archetypes", {}).items()
    }
    settings = StationSettings.model_construct(**keys)
    return settings if digest_of(settings) == digest else None


def _instrument(keys: dict[str, Any]) -> InstrumentSettings:
    if keys.get("reprocessed"):
        keys["reprocessed"] = _instrument(keys["reprocessed"])
    if "angstrom_exponents" in keys:
        keys["angstrom_exponents"] = tuple(keys["angstrom_exponents"])
    return InstrumentSettings.model_construct(**keys)


class StoredStation:
    """`inherited` is the digest of the settings that the store showed when ours came into force.

    Other settings than those or our own belong to a process that came later, and it wins.
    """

    def __init__(self, store: Store, name: str, settings: StationSettings, inherited: str | None) -> None:
        self.name = name
        self.settings = settings
        self.settings_digest = digest_of(settings)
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
    def current(self, opened: Snapshot | None = None) -> Iterator[Snapshot]:
        """Bring the station up to date with the store, and serve its reads from one snapshot for a while."""
        with nullcontext(opened) if opened else self._store.snapshot(self.name) as snapshot:
            self._open = snapshot
            try:
                if self._station is None or snapshot.sequence() != self.sequence:
                    self._station = None
                    snapshot.refuse_if_renamed()
                    self.check_owner(snapshot.runner_settings())
                    refuse_lost_instruments(self.name, self.settings, snapshot.progress())
                    self._station = StationState(
                        self.name, self.settings, snapshot.summary(), self._archive, self._session
                    )
                    self.sequence, self._marked_due = snapshot.sequence(), snapshot.due()
                yield snapshot
            finally:
                self._open = None

    def check_owner(self, stored: str | None) -> None:
        if stored is None and self._inherited:  # only a rename leaves a station without an owner
            raise NameConflictError(
                f"'{self.name}', or one of its instruments, was renamed while this process ran. "
                "Put the new name in the settings, and start again"
            )
        if stored not in (self.settings_digest, self._inherited):
            raise SupersededError(self.name)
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
        with self.editing():
            if commit := self._unsaved(files):
                if self._store.commit_each([commit]):
                    raise StaleStationError(self.name)
                self._saved(commit)

    def _unsaved(self, files: FileStates | None = None) -> Commit | None:
        station = self._station
        assert station
        changes, takes_over = station.unsaved(), self._inherited != self.settings_digest
        if not (changes or files or takes_over or self._no_longer_due(station)):
            return None
        changes = replace(changes or Changes(), progress=station.progress)
        if takes_over:  # for the other processes to follow
            ours = {self.settings_digest: as_stated(self.settings)}
            changes = replace(changes, settings={**changes.settings, **ours})
        return Commit(self.name, self.sequence, changes, files, self.settings_digest, station.overdue_at)

    def _saved(self, commit: Commit) -> None:
        self.sequence, self._inherited, self._marked_due = commit.sequence + 1, self.settings_digest, False
        self.revisions_written += len(commit.changes.revisions)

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
                    if self._store.commit_fit(self.name, fitted, station.progress) != self.sequence:
                        raise StaleStationError(self.name)
                    station.learn(fitted)
            self.save()
            station.rest()


def change_together(store: Store, changes: Mapping[StoredStation, Callable[[StationState], None]]) -> None:
    """Change some stations, and commit them in one transaction, which is cheaper than one for each.

    One that another writer has changed meanwhile is loaded, and changed again. After a failure, some may be
    committed.
    """
    while changes:
        with ExitStack() as stack:
            stations = {}
            with store.database.reading() as connection:
                snapshots = Snapshot.of_each(connection, [stored.name for stored in changes])
                for stored, change in changes.items():
                    with stored.current(snapshots[stored.name]):
                        stations[stored] = stack.enter_context(stored.editing())
                        change(stations[stored])
            commits = {stored: commit for stored in changes if (commit := stored._unsaved())}
            stale = store.commit_each([*commits.values()]) if commits else set()
            for stored, station in stations.items():
                if stored.name in stale:
                    stored.drop()
                    continue
                if stored in commits:
                    stored._saved(commits[stored])
                station.rest()
        changes = {stored: change for stored, change in changes.items() if stored.name in stale}
