"""The names and units of a general table's columns, and the refusal of a unit that is not understood."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aerosource.errors import InputError
from aerosource.readers.parsing.names import (
    may_be_unit,
    name_and_unit,
    our_unit,
    split_any_unit,
    split_bracket,
)
from aerosource.readers.source import Source
from aerosource_models.chemistry import identify

_ABOUT_THE_WIND = re.compile(r"(?i)^\d+ ?m$|mean|av[eg]|scalar|vector|resultant|sonic|model")


class Heading(NamedTuple):
    """`unread` is what stands in the place of a unit, if that is no known one."""

    name: str
    unit: str | None
    unread: str


def read_headings(cells: Sequence[str], under: Sequence[str], rename: Mapping[str, str]) -> list[Heading]:
    """`under` are the cells of the next row, which may hold units, or the names in another language."""
    units = [split_any_unit(cell)[1] or our_unit(cell, rename) for cell in under]
    headings = []
    for heading, cell, unit_under in zip(cells, under, units, strict=False):
        name, unit = name_and_unit(heading, rename)
        stem, bracket = split_bracket(heading)
        if unit is None and name == heading and may_be_unit(bracket):
            ours, unit = name_and_unit(stem, rename)
            if ours != stem or identify(ours).kind != "other":
                name = ours
        unit = unit or unit_under
        if cell and not may_be_unit(bracket) and (any(units) or "/" in cell or under.count(cell) > 1):
            bracket = cell
        headings.append(Heading(name, unit, "" if unit else bracket))
    return headings


def check_concentrations(source: Source, line: int, unread: Mapping[str, str]) -> None:
    """Refuse species whose unit is `unread`, unless all have the same one, which `unit` then translates."""
    if len(set(unread.values())) == 1 and "unit" in source.settings.model_fields_set:
        return
    for name, text in unread.items():
        if may_be_unit(text):
            raise _unknown_unit(source, line, name, text, "ng/m3")


def check_wind_speed(source: Source, line: int, name: str, unit: str | None, unread: str) -> None:
    if (unit or "").casefold() in ("bft", "beaufort"):
        raise source.error(line, f"'{name}' is a Beaufort force; give a speed instead")
    if unread and not _ABOUT_THE_WIND.search(unread):
        raise _unknown_unit(source, line, name, unread, "km/h")


def _unknown_unit(source: Source, line: int, name: str, text: str, example: str) -> InputError:
    return source.error(
        line,
        f"'{name}' is marked '{text:.40}', which is no known unit; say which unit the column is in, "
        f"""as with 'rename': "{text:.40}" = "{example}\"""",
    )
