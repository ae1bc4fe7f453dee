"""Whose settings hold for a station, when several processes use one store.

A process takes a station over when it starts, or when that station's settings are edited. Every other
process then follows the settings that the store holds. So none undoes another's results, and none stops.
"""

from collections.abc import Callable, Iterable, Mapping

from aerosource.api.running.news import Message
from aerosource.config import StationSettings
from aerosource.config.edits import describe_changes
from aerosource.store.store import Store
from aerosource.store.stored_station import digest_of, stored_settings


class Takeovers:
    """`followed` holds the digest of the other settings, for each station that another process took over."""

    def __init__(self, store: Store, say: Callable[[Message], None]) -> None:
        self.followed: dict[str, str] = {}
        self.found: dict[str, str | None] = {}  # the digests in the store at the last `in_force`
        self._store = store
        self._say = say
        self._own: dict[str, str] = {}
        self._replaceable: dict[str, str | None] = {}  # the digests in the store that ours are yet to replace

    def lose(self, station: str) -> None:
        """Another process has taken the station over since our settings were read."""
        self._replaceable.pop(station, None)

    def have_changed(self) -> bool:
        return self._taken(self._owners(self._own)) != self.followed

    def in_force(self, own: Mapping[str, StationSettings]) -> dict[str, StationSettings]:
        """The settings to use. A station is left out if those that hold for it cannot be read."""
        digests, owners = {name: digest_of(each) for name, each in own.items()}, self._owners(own)
        self._replaceable |= {name: owners[name] for name in own if digests[name] != self._own.get(name)}
        self._own, self.found = digests, owners
        taken = self._taken(owners)
        theirs = {name: stored_settings(self._store, name, digest) for name, digest in taken.items()}
        for name in own:
            if name in taken and taken[name] != self.followed.get(name):
                self._say(Message(None, "warning", _explain(name, own[name], theirs[name])))
            elif name in self.followed and name not in taken:
                self._say(Message(None, "note", f"'{name}' has the settings of this process's file again"))
        self.followed = taken
        return {name: each for name, each in {**own, **theirs}.items() if each}

    def _owners(self, stations: Iterable[str]) -> dict[str, str | None]:
        overview = self._store.overview()
        return {name: overview[name].runner_settings if name in overview else None for name in stations}

    def _taken(self, owners: Mapping[str, str | None]) -> dict[str, str]:
        self._replaceable = {
            name: digest for name, digest in self._replaceable.items() if owners.get(name) == digest
        }
        return {
            name: digest
            for name, digest in owners.items()
            if digest and digest != self._own[name] and name not in self._replaceable
        }


def _explain(name: str, ours: StationSettings, theirs: StationSettings | None) -> str:
    if theirs is None:
        return (
            f"another process has taken over '{name}' with settings that this version cannot read, "
            "so this one leaves that station alone; give both the same version and settings"
        )
    before, after = ({"stations": {name: each.model_dump()}} for each in (ours, theirs))
    return (
        f"another process has taken over '{name}' with other settings, and this one now uses them too: "
        f"{describe_changes(before, after)}. Put them in this process's settings file, or a restart "
        "takes them back"
    )
