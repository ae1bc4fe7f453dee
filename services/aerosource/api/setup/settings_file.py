"""Write a first settings file from sample files."""

import os
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import tomlkit
from pydantic import ValidationError

from aerosource.api.connection import PathLike
from aerosource.api.setup.file_groups import FileGroup, group_files
from aerosource.api.setup.settings_draft import SectionDraft, SettingsKey, drafts_of
from aerosource.api.setup.sites import sites_of
from aerosource.clock import now
from aerosource.config import (
    DateOrder,
    InstrumentSettings,
    StationSettings,
    explain_invalid,
    zone,
)
from aerosource.config.network import explain_mistake
from aerosource.config.values import LONGEST_NAME
from aerosource.errors import InputError
from aerosource.outputs.file_formats import TOML
from aerosource.outputs.files import check_file, replacing
from aerosource.readers.ingest.assembly import assemble
from aerosource.readers.source import Source

KEYS_ASKED = ("clock", "date_order", "stamp", "unit", "interval", "time_column")
HEADING = (
    "# Written by 'aerosource init'. Confirm each line marked ASSUMED.\n"
    "# All keys are explained in docs/reference/settings.md and instruments.md.\n"
)
ANY_TABLE = {"format": "table", "files": "*", "clock": "UTC", "stamp": "start", "unit": "ug/m3"}
COMMENT_WIDTH = 108  # characters


@dataclass(frozen=True)
class Assumption:
    """A setting that the files do not state, so that its value had to be assumed.

    Attributes
    ----------
    instrument
        The instrument whose setting it is, or None for a setting of the station.
    key
        The setting's name.
    value
        The value that is assumed.
    reason
        Why the value is in doubt.
    """

    instrument: str | None
    key: str
    value: str | bool
    reason: str


@dataclass(frozen=True)
class InstrumentFound:
    """An instrument that was found among the sample files.

    Attributes
    ----------
    name
        Its name in the settings.
    format
        The format of its files.
    files
        The patterns that match its files, relative to the settings file's folder.
    notes
        Remarks on its files and columns. They are also comments in the settings file.
    """

    name: str
    format: str
    files: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SettingsWritten:
    """What `init` wrote.

    Attributes
    ----------
    path
        The settings file, to be passed to `open_network`.
    station
        The name of its first station, which `instruments` and `assumed` describe.
    instruments
        The instruments that were found.
    assumed
        The settings to confirm, each marked ASSUMED in the file. A wrong clock or unit gives wrong results.
    left_out
        The sample files that could not be read.
    warnings
        Why each of those was left out.
    other_stations
        If the files are of several sites, the names of the others.
    """

    path: Path
    station: str
    instruments: tuple[InstrumentFound, ...]
    assumed: tuple[Assumption, ...]
    left_out: tuple[Path, ...]
    warnings: tuple[str, ...]
    other_stations: tuple[str, ...] = ()


Ask = Callable[[Assumption, str], str | None]


def init(
    files: PathLike | Iterable[PathLike],
    out: PathLike = "network.toml",
    *,
    station: str = "station",
    clock: str | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    time_format: str | None = None,
    rename: Mapping[str, str] | None = None,
    missing_codes: Sequence[float | str] = (),
    force: bool = False,
    ask: Ask | None = None,
) -> SettingsWritten:
    """Write the settings of one station, from samples of its instruments' files.

    The files are sorted into instruments, and each one's format, columns and unit are recognised.
    What the files do not state is assumed, and listed in the result. Tables that have other
    values for the same columns and times are of different sites. Each gets a station, named after its files.

    Parameters
    ----------
    files
        The instruments' files, or folders that hold them.
    out
        The settings file to write.
    station
        The station's name.
    clock
        The clock of every instrument whose files do not state it, such as "UTC+01:00" or "Europe/Zurich".
    timezone
        The station's civil time. By default it is assumed to be `clock`, or else UTC.
    date_order
        "day_first" or "month_first", for dates such as 03/04/2025.
    encoding
        The encoding of text files that are not UTF-8, such as "cp1252".
    sheet
        The sheet to read, of workbooks that have several with data.
    time_format
        How the tables' times are written, if not in a usual way, such as "%Y%m%d%H".
    rename
        Our name for each of the tables' columns or words that is in another language: ``{"硫酸根": "SO4"}``.
    missing_codes
        The numbers or texts that stand for no value, such as 999.
    force
        Replace `out` if it exists.
    ask
        Called as ``ask(assumption, mistake)`` for a clock, date order, stamp, unit, interval, time column or
        time zone that is in doubt. It returns the right value as text, or None to leave the value assumed.
        After an invalid answer it is called again, and `mistake`, at first empty, says what is wrong.

    Returns
    -------
    SettingsWritten
        The file's path, the instruments, and what was assumed or left out.

    Raises
    ------
    InputError
        If `out` exists, an argument is invalid, or no file can be read. No settings are then written.
    """
    out = Path(out)
    check_file(out, TOML)
    if out.exists() and not force:
        raise InputError(f"{out} exists; name another file with `out`, or replace it with `force`")
    _check_arguments(station, clock, timezone, date_order)
    paths = sorted(set(_files_in([files] if isinstance(files, str | os.PathLike) else files)))
    if not paths:
        raise InputError("give at least one of the instruments' files, or a folder of them", "files")
    given = _given(
        date_order=date_order,
        encoding=encoding,
        sheet=sheet,
        time_format=time_format,
        rename=dict(rename or {}),
        missing_codes=list(missing_codes),
    )
    groups, left_out = group_files(paths, given)

    sites = {name: group_files(own, given)[0] for name, own in sites_of(groups).items()} or {station: groups}
    stations = {
        name: (_station_keys(own, timezone, clock), _instrument_drafts(own, _absolute(out).parent, clock))
        for name, own in sites.items()
    }
    station, *others = stations
    station_keys, drafts = stations[station]
    if ask and not others:
        for draft in drafts:
            for key in KEYS_ASKED:
                _confirm(ask, draft.name, draft.entries, key)
        _confirm(ask, None, station_keys, "timezone")

    for keys, own in stations.values():
        _read_samples(out, keys, own)
    with replacing(out) as file:
        file.write(HEADING + "".join(_station_text(name, *each) for name, each in stations.items()))
    assumed = _assumptions(None, station_keys)
    for draft in drafts:
        assumed += _assumptions(draft.name, draft.entries)
    return SettingsWritten(
        path=out,
        station=station,
        instruments=tuple(map(_instrument_found, drafts)),
        assumed=tuple(assumed),
        left_out=tuple(left_out),
        warnings=tuple(f"left out: {reason}" for reason in left_out.values()),
        other_stations=tuple(others),
    )


def _check_arguments(station: str, clock: str | None, timezone: str | None, date_order: str | None) -> None:
    if not station.strip() or len(station) > LONGEST_NAME or not station.isprintable():
        raise InputError(f"a name has 1 to {LONGEST_NAME} characters, and no line break or tab", "station")
    for parameter, name in (("clock", clock), ("timezone", timezone)):
        try:
            zone(name or "UTC")
        except ValueError as error:
            raise InputError(str(error), parameter) from None
    if date_order and date_order not in get_args(DateOrder):
        raise InputError(f"'{date_order}' is neither 'day_first' nor 'month_first'", "date_order")


def _given(**keys: Any) -> dict[str, Any]:
    """The keys that the user has given, as the settings hold them."""
    given = {}
    for key in filter(keys.get, keys):
        try:
            settings = InstrumentSettings.model_validate({**ANY_TABLE, key: keys[key]})
        except ValidationError as error:
            raise InputError(explain_mistake(error.errors()[0]).removeprefix(f"{key}: "), key) from None
        given[key] = getattr(settings, key)
    return given


def _absolute(path: PathLike) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)


def _files_in(paths: Iterable[PathLike]) -> Iterator[Path]:
    for path in map(_absolute, paths):
        if path.is_dir():
            visible = (each for each in path.rglob("*") if not each.name.startswith((".", "~$")))
            found = [each for each in visible if each.is_file()]
            if not found:
                raise InputError(f"{path}: the folder holds no file")
            yield from found
        elif path.is_file():
            yield path
        else:
            raise InputError(f"{path}: no such file")


def _instrument_drafts(groups: Sequence[FileGroup], folder: Path, clock: str | None) -> list[SectionDraft]:
    """`folder` is that of the settings file. Instruments that would share a name are numbered."""
    with suppress(OSError):  # it exists, or else writing the file will say what is wrong
        folder.mkdir(parents=True)
    roles_taken: set[str] = set()
    drafts = [draft for group in groups for draft in drafts_of(group, folder, roles_taken)]
    counts: Counter[str] = Counter()
    for draft in drafts:
        counts[draft.name] += 1
        if counts[draft.name] > 1:
            draft.name += f"_{counts[draft.name]}"
        if clock and "clock" in draft.entries and draft.entries["clock"].doubt:
            draft.entries["clock"] = SettingsKey(clock)
    return drafts


def _station_keys(
    groups: Sequence[FileGroup], timezone: str | None, clock: str | None
) -> dict[str, SettingsKey]:
    doubt = "" if timezone else "no file states the civil time"
    keys = {"timezone": SettingsKey(timezone or clock or "UTC", doubt)}
    places = [each.stated for group in groups for each in group.surveys if _has_coordinates(each.stated)]
    if places:
        keys |= {key: SettingsKey(places[0][key]) for key in ("latitude", "longitude")}
    return keys


def _has_coordinates(stated: dict[str, Any]) -> bool:
    return abs(stated.get("latitude", 99)) <= 90 and abs(stated.get("longitude", 999)) <= 180


def _values(entries: dict[str, SettingsKey]) -> dict[str, Any]:
    return {key: entry.value for key, entry in entries.items()}


def _assumptions(instrument: str | None, entries: dict[str, SettingsKey]) -> list[Assumption]:
    return [
        Assumption(instrument, key, each.value, each.doubt) for key, each in entries.items() if each.doubt
    ]


def _confirm(ask: Ask, instrument: str | None, entries: dict[str, SettingsKey], key: str) -> None:
    """Ask for a value that is in doubt, until the answer is valid. With no answer, it stays assumed."""
    if key not in entries or not entries[key].doubt:
        return
    assumption, mistake = Assumption(instrument, key, entries[key].value, entries[key].doubt), ""
    while answer := ask(assumption, mistake):
        try:
            if instrument is None:
                zone(answer)
            else:
                InstrumentSettings.model_validate(_values(entries) | {key: answer})
        except ValidationError as error:
            mistake = explain_invalid(Path(instrument or ""), error)
        except ValueError as error:
            mistake = str(error)
        else:
            entries[key] = SettingsKey(answer)
            return


def _read_samples(out: Path, station_keys: dict[str, SettingsKey], drafts: list[SectionDraft]) -> None:
    """Raise `InputError` if the settings cannot read the files that they were made from."""
    instruments = {draft.name: _values(draft.entries) for draft in drafts}
    try:
        settings = StationSettings.model_validate(_values(station_keys) | {"instruments": instruments})
    except ValidationError as error:
        raise InputError(explain_invalid(out, error)) from None
    for draft in drafts:
        source = Source(draft.sample, settings.instruments[draft.name])
        assemble(source, draft.name, draft.sample.name, now(), None)


def _station_text(station: str, station_keys: dict[str, SettingsKey], drafts: list[SectionDraft]) -> str:
    title = f"stations.{tomlkit.key(station).as_string()}"
    lines = _section(title, station_keys, [])
    for draft in drafts:
        name = tomlkit.key(draft.name).as_string()
        lines += _section(f"{title}.instruments.{name}", draft.entries, draft.notes)
    return "\n".join(lines) + "\n"


def _section(title: str, entries: dict[str, SettingsKey], notes: list[str]) -> list[str]:
    lines = ["", f"[{title}]"]
    for key, (value, doubt, remark) in entries.items():
        item = tomlkit.item(value)
        if isinstance(value, dict):
            item = tomlkit.inline_table()
            item.update(value)
        if isinstance(item, tomlkit.items.Array):
            item.multiline(len(item.as_string()) > COMMENT_WIDTH - 20)
        line = f"{key} = {item.as_string()}"
        comment = f"ASSUMED: {doubt}" if doubt else remark
        lines.append(f"{line}  # {comment}" if comment else line)
    for note in notes:
        printable = "".join(each if each.isprintable() else "?" for each in note)
        lines += textwrap.wrap(
            printable,
            COMMENT_WIDTH,
            initial_indent="# ",
            subsequent_indent="#   ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return lines


def _instrument_found(draft: SectionDraft) -> InstrumentFound:
    files = draft.entries["files"].value
    patterns = (files,) if isinstance(files, str) else tuple(files)
    return InstrumentFound(draft.name, draft.entries["format"].value, patterns, tuple(draft.notes))
