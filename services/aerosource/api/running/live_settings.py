"""Keep a running process's settings in step with their file, and with the other processes.

There is one way to take up a change: `look` ends the work at a safe point, and the process begins it anew
with the settings in force. Work may be stopped at any moment, so nothing is lost by that.
"""

import copy
import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aerosource.api.connection import Connection
from aerosource.api.running.news import Message
from aerosource.api.running.takeovers import Takeovers
from aerosource.config import NetworkSettings, StationSettings, load_settings
from aerosource.config.edits import check_whole, describe_changes
from aerosource.config.servers import MissingSecretError
from aerosource.errors import InputError, NameConflictError, ServerError, StoreChangedError
from aerosource.store.column_check import awaits_columns
from aerosource.store.name_check import check_names
from aerosource.store.store import Store
from aerosource.store.stored_station import SupersededError, stored_settings
from aerosource.text import read_text

LOOK_EVERY = 0.5  # s, at the files
# For this long a file must stay the same. The work waits meanwhile, so that a worker knows of a new
# station before it meets the readings that a feed with the same file publishes.
SETTLE = 2  # s
ASK_STORE_EVERY = 2  # s, whether a station has been taken over
TRY_AGAIN_AFTER = 15  # s, for a store that was away, and for an edit whose obstacle may have gone


class _Changed(BaseException):
    """The work must begin anew. It is no `Exception`, so that it is not taken for a station's fault."""


class LiveSettings:
    """The settings in force for one process. `applied` are those of its own file.

    Parameters
    ----------
    connection
        It is given each edit that is applied, so that the caller's `Network` stays current.
    only
        The one station that the process serves, or None for all.
    sections
        Those that it uses, beside the stations.
    check
        Raises `InputError` if the process could not work with the connection that it is given.
    say
        Is told of each change, and of each edit that is not applied.
    """

    def __init__(
        self,
        connection: Connection,
        only: str | None,
        sections: Collection[str],
        check: Callable[[Connection], None],
        say: Callable[[Message], None],
    ) -> None:
        self.stations: dict[str, StationSettings] = connection.settings.select(only)
        self._connection = connection
        self._only = only
        self._sections = sections
        self._check = check
        self._say = say
        self.applied = connection.settings
        self._store: Store | None = None
        self._takeovers: Takeovers | None = None
        self._applied_files = self._seen = self._files() | {self.applied.path: self.applied.text}
        self._in_force: NetworkSettings | None = None  # once the work has begun on a store
        self._left_alone: set[str] = set()
        self._unapplied = ""  # why the file's settings are not in force, or not all of them
        self._next_look = -math.inf
        self._next_question = self._next_try = math.inf

    def health(self) -> dict[str, float]:
        taken = {"taken_over": float(len(self._takeovers.followed))} if self._takeovers else {}
        return {"unapplied_settings": float(bool(self._unapplied or self._left_alone)), **taken}

    @contextmanager
    def until_changed(self) -> Iterator[None]:
        """Leave the block when the settings in force change."""
        try:
            yield
        except _Changed:
            pass
        except SupersededError as error:
            assert self._takeovers
            self._takeovers.lose(error.station)
        except NameConflictError:
            if not (self._follows_a_rename() or (self._in_force and self._conflicts(self._in_force))):
                raise
        self._next_question = math.inf  # until `begin` has taken the answer up

    def _follows_a_rename(self) -> bool:
        """Apply an edit that has waited for a record to be renamed. Returns whether there was one."""
        try:
            if self._unapplied or self._files() != self._seen:
                self._consider(self._files())
        except _Changed:
            return True
        return False

    def begin(self, store: Store | None) -> Connection:
        """Return a connection with the settings in force, and set `stations` to those to serve."""
        if self._in_force and self._conflicts(self._in_force):
            self._follows_a_rename()
        elif store and not self._in_force and self._connection.has_default_store and not store.overview():
            self._say(Message(None, "note", f"a new record begins in the store {store.database.name}"))
        if store and not self._in_force:
            self._await_columns(store)
        self.stations = own = self.applied.select(self._only)
        if store:
            self._store = store
            self._takeovers = self._takeovers or Takeovers(store, self._say)
            self.stations = self._takeovers.in_force(own)
            self._next_question = time.monotonic() + ASK_STORE_EVERY
        others = {name: each for name, each in self.applied.stations.items() if name not in own}
        in_force = self.applied.model_copy(update={"stations": self.stations | others})
        if store:
            if self._in_force:
                self._leave_alone(self._conflicts(in_force))
            else:
                check_names(store.database, in_force, self.stations)
            self._in_force = in_force
        return self._with(in_force)

    def _await_columns(self, store: Store) -> None:
        """A worker must store the readings that bring a new column, so it starts with earlier settings."""
        for name, settings in self.applied.select(self._only).items():
            with store.database.reading() as connection:
                awaits = awaits_columns(connection, self._connection.folder, name, settings)
            digest = store.overview()[name].runner_settings if awaits else None
            if earlier := digest and stored_settings(store, name, digest):
                stations = self.applied.stations | {name: earlier}
                self.applied = self.applied.model_copy(update={"stations": stations})
                self._next_try = -math.inf  # its own are then an edit that waits

    def _conflicts(self, settings: NetworkSettings) -> dict[str, str]:
        """Why the store refuses some of the stations that are served."""
        assert self._store
        conflicts = {}
        for name in self.stations.keys() & settings.stations.keys():
            try:
                check_names(self._store.database, settings, [name])
            except NameConflictError as error:
                conflicts[name] = str(error)
        return conflicts

    def _leave_alone(self, conflicts: dict[str, str]) -> None:
        """A record that is renamed under a running process stops only its own station."""
        for name in sorted(conflicts.keys() - self._left_alone):
            text = f"'{name}' is left alone until the settings fit its record again: {conflicts[name]}"
            self._say(Message(None, "warning", text))
        self._left_alone = set(conflicts)
        self.stations = {name: each for name, each in self.stations.items() if name not in conflicts}

    def inherited(self, station: str) -> str | None:
        """The digest of the station's settings in the store, as `begin` found it."""
        assert self._takeovers
        return self._takeovers.found[station]

    def look(self, at_once: bool = False) -> None:
        """Call this often, wherever the work may be stopped, and `at_once` before refusing anything."""
        if time.monotonic() < self._next_look and not at_once:
            return
        self._next_look = time.monotonic() + LOOK_EVERY
        if (files := self._files()) != self._seen:
            time.sleep(SETTLE)
            self._consider(files)
        elif time.monotonic() >= self._next_try or (at_once and self._next_try < math.inf):
            self._consider(files)
        if self._takeovers and time.monotonic() >= self._next_question:
            try:
                self._next_question = time.monotonic() + ASK_STORE_EVERY
                if self._takeovers.have_changed():
                    raise _Changed
            except ServerError:  # the work itself reports that
                self._next_question = time.monotonic() + TRY_AGAIN_AFTER

    def _consider(self, files: dict[Path, str]) -> None:
        """Apply the edit or say why not, unless the files no longer hold this."""
        new, cause = None, ""
        try:
            new = load_settings(self.applied.path)
            check_whole(self.applied, new)
            served = new.select(self._only)
            if self._store and self._takeovers:
                apart = self._takeovers.followed.keys() | self._left_alone  # unless edited, they stay so
                own = [
                    name
                    for name in served
                    if name not in apart or served[name] != self.applied.stations[name]
                ]
                check_names(self._store.database, new, own)
            self._check(self._with(self._applicable(new)))
        except StoreChangedError:
            raise
        except MissingSecretError as error:
            cause = f"{error}. The environment is read at the start, so this waits for a restart"
        except (InputError, ServerError) as error:
            cause = str(error)
        if self._files() != files:
            return
        self._seen, self._next_try = files, math.inf
        if cause:
            self._next_try = time.monotonic() + TRY_AGAIN_AFTER
            self._note_unapplied(f"the settings were edited, but the earlier ones stay in use: {cause}")
        elif new:
            self._apply(new)

    def _apply(self, new: NetworkSettings) -> None:
        old, self.applied = self.applied, self._applicable(new)
        self._connection.settings = new
        renewed = [
            f"{path.name} has new content"
            for path, text in self._seen.items()
            if path != new.path and text != self._applied_files[path]
        ]
        self._applied_files = self._seen = self._files() | {new.path: new.text}
        changes = "; ".join(filter(None, [self._differences(old, self.applied), *renewed]))
        waiting = self._differences(self.applied, new)
        if changes:
            self._say(Message(None, "note", f"the edited settings are in use: {changes}"))
        elif not waiting:
            self._say(Message(None, "note", "the edit to the settings changes nothing for this process"))
        self._note_unapplied(waiting and f"this edit to the settings waits for a restart: {waiting}")
        if changes:
            raise _Changed

    def _applicable(self, new: NetworkSettings) -> NetworkSettings:
        """A slip in the broker or the topic cannot be told from a move, and would cut the stream."""
        kafka = self.applied.kafka
        if kafka and new.kafka and kafka.largest_message != new.kafka.largest_message:
            kafka = kafka.model_copy(update={"largest_message": new.kafka.largest_message})
        return new.model_copy(update={"kafka": kafka})

    def _note_unapplied(self, text: str) -> None:
        if text and text != self._unapplied:
            self._say(Message(None, "warning", text))
        self._unapplied = text

    def _differences(self, old: NetworkSettings, new: NetworkSettings) -> str:
        def used(settings: NetworkSettings, stated: bool) -> dict[str, Any]:
            served = settings.model_copy(update={"stations": settings.select(self._only)})
            return served.model_dump(include={"stations", *self._sections}, exclude_unset=stated)

        # It may matter to a reader that a key is stated, even with its default value.
        return describe_changes(used(old, False), used(new, False)) or describe_changes(
            used(old, True), used(new, True)
        )

    def _with(self, settings: NetworkSettings) -> Connection:
        connection = copy.copy(self._connection)  # it shares the open store
        connection.settings = settings
        return connection

    def _files(self) -> dict[Path, str]:
        """The content of the settings file and of the certificates that it names, or why there is none.

        Links are followed each time, as Kubernetes updates a file by swapping a link.
        """
        applied = self.applied
        servers = applied.model_dump(include={"kafka", "influxdb"} & set(self._sections)).values()
        named = [
            Path(path)
            for each in servers
            for key, path in (each or {}).items()
            if key.endswith("_file") and path
        ]
        if applied.path.is_fifo() or applied.path.is_char_device():  # it can be read only once
            return {applied.path: applied.text}
        return {path: _text_of(path) for path in (applied.path, *named)}


def _text_of(path: Path) -> str:
    try:
        return read_text(path)
    except InputError as error:
        return str(error)
