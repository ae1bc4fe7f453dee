"""An ACSM's organic matrix with its errors, as Igor text (.itx)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aerosource.errors import InputError
from aerosource.readers.formats.spectra import igor_time, spectra_rows
from aerosource.readers.parsing.numbers import without_codes
from aerosource.readers.source import Format, Rows, Source
from aerosource.text import check_width, read_lines
from aerosource_models.arrays import Matrix, Vector

TIMES = ("acsm_utc_time", "acsm_time", "acsm_local_time", "t_series")
TOTALS = ("SO4", "NO3", "NH4", "Chl", "Org")


@dataclass(frozen=True)
class _Wave:
    lines: list[int]
    numbers: Matrix


def read(source: Source) -> Iterator[Rows]:
    waves = _waves(source)
    if not waves:
        return

    def wave(*names: str) -> _Wave:
        for name in names:
            if name.casefold() in waves:
                return waves[name.casefold()]
        raise InputError(f"{source.path}: the wave '{names[0]}' is missing")

    times, amus = wave(*TIMES), wave("amus").numbers.ravel()
    if TIMES[0] in waves:
        source.states("clock", "UTC", TIMES[0])
    shape = times.numbers.size, len(amus)
    check_width(source.path, wave("amus").lines[0], len(amus))
    if len(times.lines) <= shape[0]:
        raise source.error(times.lines[0], "the times need a line each")

    def matrix(name: str) -> Matrix:
        numbers = without_codes(wave(name).numbers, source.settings.missing_codes)
        if shape in (numbers.shape, numbers.shape[::-1]):
            return numbers if numbers.shape == shape else numbers.T
        raise source.error(
            wave(name).lines[0],
            f"'{name}' is {numbers.shape[0]} × {numbers.shape[1]}, for {shape[0]} times and {shape[1]} amus",
        )

    totals: dict[str, Vector] = {
        name: without_codes(wave(name).numbers.ravel(), source.settings.missing_codes)
        for name in TOTALS
        if name.casefold() in waves and wave(name).numbers.size == shape[0]
    }
    if all(shape):
        stamps = [igor_time(seconds) for seconds in times.numbers.ravel().tolist()]
        matrices = matrix("Org_Specs"), matrix("OrgSpecs_err"), np.zeros(shape, bool)
        yield spectra_rows(source, times.lines[1:], stamps, amus, matrices, totals)


def _waves(source: Source) -> dict[str, _Wave]:
    """Igor's arrays, by lower-case name. There are none while the file is being written anew."""
    waves: dict[str, _Wave] = {}
    lines = (
        (n, text.strip())
        for n, text in enumerate(read_lines(source.path, source.settings.encoding, "replace"), 1)
    )
    first = next((text for _, text in lines if text), None)
    if first is not None and first.upper() != "IGOR":
        raise source.foreign("it does not begin with IGOR")
    for number, text in lines:
        if declared := re.match(r"(?i)WAVES((?:\s*/[a-z](?:=\([^)]*\)|=\d+)?)*)\s+(.*)", text):
            block = []
            for line in lines:
                if line[1].upper() == "END":
                    break
                if line[1] and line[1].upper() != "BEGIN":
                    block.append(line)
            else:
                raise source.error(number, "this wave has no END; the file is cut short, or is being written")
            names = [name.strip("'").casefold() for name in re.findall(r"'[^']*'|[^\s,]+", declared[2])]
            if "/T" not in declared[1].upper():  # text
                waves |= _block(source, number, declared[1], names, block)
    return waves


def _block(
    source: Source, number: int, flags: str, names: list[str], block: list[tuple[int, str]]
) -> dict[str, _Wave]:
    """One matrix, or some series side by side. A wave's lines are that of its name, and then its own."""
    needed = {name.casefold() for name in (*TIMES, *TOTALS, "amus", "Org_Specs", "OrgSpecs_err")}
    if needed.isdisjoint(names):
        return {}
    rows = []
    for line, text in block:
        try:
            rows.append(np.array(re.split(r"\s+", text.replace(",", ".")), float))
        except ValueError as error:
            raise source.error(line, f"{error!s:.80}") from None
    sizes = re.search(r"(?i)/N=\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)", flags)
    shape = (int(sizes[1]), int(sizes[2])) if sizes else (len(rows), len(names))
    numbers = np.concatenate([np.empty(0), *rows])
    if numbers.size != shape[0] * shape[1]:
        raise source.error(
            number, f"{numbers.size} numbers follow, where {shape[0]} × {shape[1]} are expected"
        )
    lines, numbers = [number, *(line for line, _ in block)], numbers.reshape(shape)
    if sizes:
        return {names[0]: _Wave(lines, numbers)}
    return {name: _Wave(lines, numbers[:, [j]]) for j, name in enumerate(names)}


FORMAT = Format(read, re.compile(r"\W*IGOR\s").match)
