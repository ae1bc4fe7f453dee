"""Contributions, filled species and their means as CF netCDF: a `timeSeries` for each station."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from aerosource.config import StationSettings
from aerosource.errors import InputError
from aerosource.outputs.files import write_dataset
from aerosource.outputs.tables.exports import COLUMNS
from aerosource.times import SECONDS_PER_HOUR
from aerosource.version import __version__

UNIT = "ug m-3"
NO_FLAG = np.int8(-1)
_FLAGS = {
    "basis": ("what the value rests on", ["measured", "inferred", "undetermined"]),
    "origin": ("where the value comes from", ["measured", "below_limit", "filled"]),
    "state": ("whether the value is settled", ["provisional", "consolidated", "partial"]),
}
_SHARES = {
    "capture": "share of the period's hours with a value",
    "inferred": "share of the period's hours in which the source was inferred",
    "filled": "share that was filled: of the period's hours for a species, of all species' values otherwise",
    "below_limit": "share of the period's hours below the detection limit",
    "in_library": "share of the hours with a value whose library has the source; it is zero in the others",
    "covered": "share of the period that lies in the record and in the times asked for",
    "share": "share of the mean mass",
    "mass_capture": "share of the period's hours with a mass",
}
_LABELS = {"source": "source", "instrument": "instrument", "species": "species, as the instrument names it"}


def write_netcdf(
    path: Path,
    what: str,
    parts: Iterable[tuple[str, pd.DataFrame]],
    stations: Mapping[str, StationSettings],
    provenance: Mapping[str, str],
) -> int:
    """Write what `write_table` would, except the reasons, and return the number of rows.

    Each station must come as one part.
    """
    labels = [name for name in _LABELS if name in COLUMNS[what]]
    tables = {name: _compact(part) for name, part in parts if len(part)}
    if not tables:
        raise InputError(f"{path} is not written, as there are no results for it; see 'aerosource status'")
    grid = _Grid(tables, labels)
    kind = labels[-1]
    main, meaning = ("contribution", "source") if kind == "source" else ("concentration", "species")
    meaning = f"mass concentration of the {meaning} in airborne particles"
    amount = {"units": UNIT, "cell_methods": "time: mean"}
    variables = {
        main: grid.variable("value", {"long_name": meaning} | amount),
        **{
            f"{main}_{end}": grid.variable(
                end, {"long_name": f"{end} end of the 90% interval", "units": UNIT}
            )
            for end in ("lower", "upper")
        },
    }
    for name in COLUMNS[what]:
        if name in _SHARES:
            variables[name] = grid.variable(name, {"long_name": _SHARES[name], "units": "1"})
        elif name in _FLAGS:
            variables[name] = grid.flags(name, *_FLAGS[name], standard_name="status_flag")
    variables[main].attrs["ancillary_variables"] = " ".join(list(variables)[1:])
    if "mass" in COLUMNS[what]:
        whole = {"long_name": "mass concentration of airborne particles, to which the contributions sum"}
        variables["mass"] = grid.shared("mass", whole | amount)
    if "library" in COLUMNS[what]:
        variables["library"] = grid.texts("library", "version of the library of sources")
    if "category" in COLUMNS[what]:
        categories = sorted({each for table in tables.values() for each in table["category"].unique()})
        variables["category"] = grid.flags("category", "category of the source", categories)
    times, bounds = grid.times()
    dataset = xr.Dataset(
        variables | {"time_bounds": bounds},
        times | grid.names() | _places({name: stations[name] for name in tables}),
        {"Conventions": "CF-1.8", "featureType": "timeSeries", "source": f"aerosource {__version__}"}
        | dict(provenance),
    )
    write_dataset(path, dataset)
    return sum(map(len, tables.values()))


def _compact(table: pd.DataFrame) -> pd.DataFrame:
    """Shrink a table, as every station's is held in memory until the file's dimensions are known."""
    table = table.drop(columns="reason", errors="ignore").reset_index(drop=True)
    return table.astype(
        {name: "f4" if kind.kind == "f" else "category" for name, kind in table.dtypes.items()}
    )


def _text(dimensions: tuple[str, ...], values: Any, **attributes: str) -> xr.Variable:
    """Text as an array of characters, which every netCDF reader supports."""
    return xr.Variable(dimensions, np.array(values, dtype=str), attributes, {"dtype": "S1", "zlib": True})


def _places(stations: Mapping[str, StationSettings]) -> dict[str, xr.Variable]:
    places = {
        name: xr.Variable(
            "station",
            np.array([getattr(each, name) for each in stations.values()], dtype=float),
            {"standard_name": name, "long_name": f"{name} of the station", "units": unit},
        )
        for name, unit in (("latitude", "degrees_north"), ("longitude", "degrees_east"))
    }
    zones = [each.timezone for each in stations.values()]
    return places | {
        "station_name": _text(("station",), list(stations), long_name="station", cf_role="timeseries_id"),
        "timezone": _text(("station",), zones, long_name="civil time of the station"),
    }


class _Grid:
    """Sources or species × stations × times.

    The periods of stations in different zones begin at different times, so each then has its own.
    """

    def __init__(self, tables: Mapping[str, pd.DataFrame], labels: list[str]) -> None:
        self._tables, self._labels = list(tables.values()), labels
        self._step = "period" if "period" in self._tables[0] else "time"
        self._steps = pd.Index(
            sorted({each for table in self._tables for each in table[self._step].unique()})
        )
        named = [pd.MultiIndex.from_frame(table[labels]) for table in self._tables]
        self._names = pd.MultiIndex.from_tuples(sorted({each for own in named for each in own.unique()}))
        self._cells = [
            (self._names.get_indexer(own), self._steps.get_indexer(pd.Index(table[self._step])))
            for own, table in zip(named, self._tables, strict=True)
        ]
        self._edges = np.full((len(tables), len(self._steps), 2), np.nan)  # h
        for i, (table, (_, steps)) in enumerate(zip(self._tables, self._cells, strict=True)):
            start = _hours(table["time"])
            self._edges[i, steps] = np.column_stack(
                [start, _hours(table["end"]) if "end" in table else start + 1]
            )
        self._shared = np.array_equal(np.nanmin(self._edges, axis=0), np.nanmax(self._edges, axis=0))
        self._dimensions = labels[-1], "station", "time" if self._shared else "step"

    def _cube(self, columns: Iterable[Any], empty: Any) -> np.ndarray:
        cube = np.full((len(self._names), len(self._tables), len(self._steps)), empty)
        for i, (column, (names, steps)) in enumerate(zip(columns, self._cells, strict=True)):
            cube[names, i, steps] = column
        return cube

    def variable(self, column: str, attributes: dict[str, str]) -> xr.Variable:
        cube = self._cube((table[column] for table in self._tables), np.float32("nan"))
        return xr.Variable(self._dimensions, cube, attributes, {"zlib": True})

    def shared(self, column: str, attributes: dict[str, str]) -> xr.Variable:
        """A variable by station and time, from a column that is the same for every source."""
        values = np.fmax.reduce(self.variable(column, {}).values, axis=0)
        return xr.Variable(self._dimensions[1:], values, attributes, {"zlib": True})

    def flags(self, column: str, meaning: str, words: list[str], **more: str) -> xr.Variable:
        cube = self._cube(
            (table[column].cat.set_categories(words).cat.codes for table in self._tables), NO_FLAG
        )
        attributes = more | {
            "long_name": meaning,
            "flag_values": np.arange(len(words), dtype=np.int8),
            "flag_meanings": " ".join(words),
        }
        return xr.Variable(self._dimensions, cube, attributes, {"zlib": True, "_FillValue": NO_FLAG})

    def texts(self, column: str, meaning: str) -> xr.Variable:
        """A text variable by station and time, from a column that is the same for every source."""
        texts = np.full(self._edges.shape[:2], "", dtype=object)
        for i, (table, (_, steps)) in enumerate(zip(self._tables, self._cells, strict=True)):
            texts[i, steps] = table[column]
        return _text(self._dimensions[1:], texts, long_name=meaning)

    def names(self) -> dict[str, xr.Variable]:
        names = {
            f"{label}_name": _text(
                self._dimensions[:1], self._names.get_level_values(i), long_name=_LABELS[label]
            )
            for i, label in enumerate(self._labels)
        }
        if self._step == "period":
            names["period"] = _text(
                self._dimensions[2:], self._steps, long_name="period of the civil calendar"
            )
        return names

    def times(self) -> tuple[dict[str, xr.Variable], xr.Variable]:
        """The coordinate, and its bounds."""
        edges = np.nanmin(self._edges, axis=0) if self._shared else self._edges
        dimensions = self._dimensions[2 if self._shared else 1 :]
        attributes = {
            "standard_name": "time",
            "long_name": "start of the interval",
            "units": "hours since 1970-01-01 00:00:00",
            "calendar": "standard",
            "bounds": "time_bounds",
        }
        whole = {} if np.isnan(edges).any() else {"_FillValue": None}
        return (
            {"time": xr.Variable(dimensions, edges[..., 0], attributes, whole)},
            xr.Variable((*dimensions, "ends"), edges, encoding={"_FillValue": None, "coordinates": None}),
        )


def _hours(times: "pd.Series[str]") -> np.ndarray:
    """Hours since 1970, from categorical ISO times."""
    seconds = np.array([each.removesuffix("Z") for each in times.cat.categories], dtype="M8[s]").astype(float)
    return seconds[times.cat.codes] / SECONDS_PER_HOUR
