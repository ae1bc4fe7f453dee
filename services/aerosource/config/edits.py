"""Compare two versions of the settings file."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from aerosource.config.network import NetworkSettings
from aerosource.errors import InputError

END_MARK = "# end"  # as a file's last line, it says that nothing is missing
CHANGES_SHOWN = 10
LONGEST_VALUE = 40  # characters; a longer one is not shown

Key = tuple[str, ...]


def check_whole(old: NetworkSettings, new: NetworkSettings) -> None:
    """Refuse a file that has lost its end. One that was cut at the end of a line is still valid TOML."""
    before, after = _keys_in(old.text), _keys_in(new.text)
    if before == after or new.text.rstrip().endswith(f"\n{END_MARK}"):
        return
    lost_its_last_key = len(after) < len(before) and not _last_keys(old.text) & after.keys()
    if lost_its_last_key or old.text.startswith(new.text):
        raise InputError(
            f"{new.path} has lost its end, as if it were half saved. If that is meant, "
            f"add the last line '{END_MARK}', or restart"
        )


def _keys_in(text: str) -> dict[Key, Any]:
    return dict(_flattened(tomllib.loads(text)))


def _flattened(table: Mapping[str, Any], place: Key = ()) -> Iterator[tuple[Key, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*place, key))
        else:
            yield (*place, key), value


def _last_keys(text: str) -> set[Key]:
    """The keys that the file's last statement sets."""
    whole, lines = _keys_in(text), text.split("\n")
    while lines:
        if "=" in lines.pop().partition("#")[0]:
            with suppress(tomllib.TOMLDecodeError):
                if last := whole.keys() - _keys_in("\n".join(lines)).keys():
                    return last
    return set()


def describe_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Name the keys that differ between two dumps of settings. Only a station's values are shown."""
    changes = list(_changes(old, new, ()))
    more = f"; and {len(changes) - CHANGES_SHOWN} more" if len(changes) > CHANGES_SHOWN else ""
    return "; ".join(changes[:CHANGES_SHOWN]) + more


def _changes(old: Any, new: Any, key: Key) -> Iterator[str]:
    name = ".".join(key)
    if isinstance(old, dict) and isinstance(new, dict):
        for each in old | new:
            yield from _changes(old.get(each), new.get(each), (*key, each))
        if old.keys() == new.keys() and list(old) != list(new):
            yield f"{name} is in another order"
    elif repr(old) != repr(new):
        before, after = (_shown(key, each) for each in (old, new))
        if new is None:
            yield f"{name} was removed"
        elif old is None:
            yield f"{name} was set to {after}" if after else f"{name} was added"
        else:
            yield f"{name} went from {before} to {after}" if before and after else f"{name} changed"


def _shown(key: Key, value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if key[0] != "stations" or isinstance(value, dict) or len(text) > LONGEST_VALUE:
        return ""
    return f"{text} s" if key[-1] in ("wait", "interval", "schedule") else text
