"""The netCDF files in which the ARM user facility publishes its ACSMs' species."""

import re
import warnings
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from aerosource.config import TO_MICROGRAMS, plain_unit
from aerosource.errors import InputError
from aerosource.readers.parsing.netcdf_limits import check_declared
from aerosource.readers.parsing.numbers import without_codes
from aerosource.readers.source import Format, Rows, Source, Verdict, questionable, rejected
from aerosource.text import check_length, within_reach
from aerosource.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds
from aerosource_models.arrays import Indices, Vector

if TYPE_CHECKING:
    import xarray as xr

SPECIES = ("total_organics", "sulfate", "nitrate", "ammonium", "chloride")
CORRECTED = "_CDCE"  # with a collection efficiency that follows the composition
SECONDS = {
    "second": Seconds(1),
    "minute": SECONDS_PER_MINUTE,
    "hour": SECONDS_PER_HOUR,
    "day": SECONDS_PER_DAY,
}
DEFAULT_LENGTH = 30 * SECONDS_PER_MINUTE  # of a sample, if the file does not state it


def read(source: Source) -> Iterator[Rows]:
    with within_reach(source.path), source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if not (magic := file.read(3)):
            return
        file.seek(0)
        try:
            engine = "scipy" if magic == b"CDF" else "h5netcdf"
            if engine == "h5netcdf":  # a classic file holds every value that it declares
                check_declared(source.path, file)
                file.seek(0)
            import xarray as xr  # it takes a while, and `init` loads every reader

            with xr.open_dataset(file, engine=engine, decode_times=False, decode_timedelta=False) as data:
                rows = _rows(source, data)
        except InputError:
            raise
        except Exception as error:  # damage shows as the error of whichever parser meets it
            raise InputError(
                f"{source.path}: this is not a complete ARM netCDF file; download it again ({error!r:.100})"
            ) from None
    yield rows


def _rows(source: Source, data: "xr.Dataset") -> Rows:
    check_length(source.path, data.sizes.get("time", 0), "times")
    series = [str(name) for name, each in data.data_vars.items() if each.dims == ("time",)]
    names = [name for name in series if not name.startswith(("qc_", "time")) and not name.endswith(CORRECTED)]
    if not set(SPECIES) & set(names):
        raise source.foreign(f"it has no variable such as '{SPECIES[0]}'")
    source.stated |= {
        key: _decimals(data[name].values.ravel()[:1])[0]
        for key, name in (("latitude", "lat"), ("longitude", "lon"))
        if name in data
    }
    chosen = source.choose(0, names, set(names) - set(SPECIES))
    values, verdicts = np.empty((data.sizes["time"], len(chosen))), dict[tuple[int, int], Verdict]()
    for j, (name, at) in enumerate(chosen.items()):
        variable = names[at] + CORRECTED if names[at] + CORRECTED in series else names[at]
        unit = plain_unit(str(data[variable].attrs.get("units")))
        if unit not in TO_MICROGRAMS and source.settings.is_species(name):
            raise InputError(f"{source.path}: '{variable}' is in {unit:.40}, which is not a concentration")
        numbers = without_codes(_decimals(data[variable].values), source.settings.missing_codes)
        values[:, j] = numbers * TO_MICROGRAMS.get(unit, 1)
        check = next((each for each in (f"qc_{variable}", f"qc_{names[at]}") if each in series), None)
        if check:
            codes = np.nan_to_num(data[check].values).astype(np.int64)
            meanings = {
                code: _verdict(code, data[check].attrs, data.attrs) for code in set(codes.tolist()) - {0}
            }
            verdicts |= {(row, j): meanings[codes[row]] for row in np.flatnonzero(codes).tolist()}
    ends, lengths = _times(data)
    lines = range(1, len(values) + 1)
    return Rows(list(chosen), lines, ends, values, lengths=lengths, stamp="end", cell_verdicts=verdicts)


def _decimals(values: np.ndarray) -> Vector:
    """Single precision, read as the shortest decimals that give it."""
    return values.astype(str).astype(float)


def _times(data: "xr.Dataset") -> tuple[list[datetime | str], Indices | Seconds]:
    units = re.fullmatch(
        r"(\w+)s since (\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+):(\d+))?(?: ?(?:0?0:00|Z|UTC))?", data["time"].units
    )
    if not units:
        raise ValueError(f"time is in '{data['time'].units}'")
    year, month, day, hour, minute, second = (int(part or 0) for part in units.groups()[1:])
    origin, ends = datetime(year, month, day, hour, minute, second, tzinfo=UTC), data["time"].values
    lengths: Indices | Seconds = DEFAULT_LENGTH
    if (bounds := data["time"].attrs.get("bounds", "time_bounds")) in data.variables:
        starts, ends = data[bounds].values.T
        lengths = np.nan_to_num((ends - starts) * SECONDS[units[1]]).round().astype(np.int64)
    elif stated := re.match(r"\D*([\d.]+) *(second|minute|hour)", str(data.attrs.get("averaging_interval"))):
        lengths = Seconds(round(float(stated[1]) * int(SECONDS[stated[2]])))
    return [
        origin + timedelta(seconds=round(end)) if abs(end) < 1e10 else "it has no time"
        for end in (ends * SECONDS[units[1]]).tolist()
    ], lengths


def _verdict(code: int, own: Mapping[Any, Any], shared: Mapping[Any, Any]) -> Verdict:
    """Each bit is described at its variable, or once for the file. One that is not counts as bad."""
    bits = [bit for bit in range(1, 65) if code >> (bit - 1) & 1]

    def attribute(bit: int, name: str, otherwise: str) -> str:
        return str(own.get(f"bit_{bit}_{name}") or shared.get(f"qc_bit_{bit}_{name}") or otherwise)

    bad = [
        bit
        for bit in bits
        if attribute(bit, "assessment", "bad").casefold() not in ("indeterminate", "suspect")
    ]
    reason = ", ".join(attribute(bit, "description", f"qc bit {bit}")[:100] for bit in bad or bits)
    return rejected(reason) if bad else questionable(reason)


FORMAT = Format(read, re.compile("CDF[\x01\x02]|.HDF").match)
