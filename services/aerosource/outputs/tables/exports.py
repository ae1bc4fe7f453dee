"""The long tables of the exports, as a file or a DataFrame. Each function yields its table in parts."""

from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aerosource.config import NOT_APPORTIONED
from aerosource.outputs.file_formats import TABLE_FORMATS, WORKBOOK, format_of
from aerosource.outputs.tables.means import Averager, Averaging, Mean
from aerosource.outputs.tables.published import NOT_IN_LIBRARY, Published
from aerosource.outputs.tables.table_files import write_rows, write_text
from aerosource.station.state.records import Origin, source_names
from aerosource.store.snapshot import Snapshot
from aerosource.times import SECONDS_PER_HOUR, iso, start_of
from aerosource_models.apportionment.apportion import Basis

_BOUNDS = "value", "lower", "upper"
_READINGS = "station time end instrument species value uncertainty flag reason origin log"
COLUMNS: dict[str, Sequence[str]] = {
    what: names.split()
    for what, names in {
        "readings": _READINGS,
        "corrected": _READINGS,
        "log": "station number written applied state author reason instrument kind start end columns factor "
        "shift reprocessed undoes",
        "filled": "station time instrument species value lower upper origin",
        "filled means": "station time end period instrument species value lower upper capture filled "
        "below_limit covered state",
        "contributions": "station time source value lower upper state library basis reason category",
        "contributions means": "station time end period source value lower upper capture inferred filled "
        "in_library covered state library category mass share mass_capture",
        "episodes": "station start end opened source peak severity lower upper peak_time usual limit dose "
        "evidence looks_like wind kind id event verdict note response responder response_note",
        "faults": "station start end opened instrument fault severity note id "
        "response responder response_note",
        "backtest": "time route id title text",
        "scorecard": "station pattern method values r2 ioa mape coverage",
        "profiles": "station library window_end source instrument species value lower upper category",
        "summary": "station topic text",
        "excess": "station source mean normal value lower upper",
        "directions": "station source bearing lower upper ratio width hours",
        "facilities": "station source facility rank fit distance bearing offset",
        "crossings": "station source other latitude longitude area",
        "increments": "station background category value lower upper at_station at_background hours",
        "skill": "station source skill weather",
        "trends": "station source slope lower upper mean days seasons weather skill",
        "changes": "station source date change lower upper before after as_measured seasons weather skill",
        "scenario": "station scenario mass value lower upper limit days_now days days_lower days_upper "
        "days_open days_unmeasured",
        "scenario_days": "station date mass value lower upper probability",
        "toxics": "station species source value lower upper share unit limit note",
    }.items()
}
COLUMNS |= {"normalised": COLUMNS["contributions"], "normalised means": COLUMNS["contributions means"]}
_AS_STATED = "readings", "corrected", "log"
# What a column holds, in every table that has it. All others hold text.
_TIMES = "time", "start", "end", "opened", "peak_time", "written", "applied", "window_end"
_COUNTS = (
    "number", "undoes", "values", "hours", "rank", "days", "days_now", "days_lower", "days_upper",
    "days_open", "days_unmeasured",
)  # fmt: skip
_NUMBERS = (
    *_BOUNDS, "uncertainty", "factor", "shift", "peak", "usual", "limit", "dose", "capture", "filled",
    "below_limit", "covered", "inferred", "in_library", "mass", "share", "mass_capture", "r2", "ioa", "mape",
    "coverage", "mean", "normal", "bearing", "ratio", "width", "distance", "offset", "latitude", "longitude",
    "at_station", "at_background", "skill", "slope", "change", "before", "after", "as_measured",
    "probability",
)  # fmt: skip


def write_table(path: Path, what: str, parts: Iterable[tuple[str, pd.DataFrame]]) -> int:
    """Write each station's parts under one header, and return the number of rows."""
    tables = _of_stations(what, parts)
    if format_of(path, TABLE_FORMATS) is WORKBOOK:
        tables = map(with_types, tables)
    return write_rows(path, what, COLUMNS[what], tables, _digits(what))


def write_typed(path: Path, what: str, tables: Iterable[pd.DataFrame]) -> int:
    """Likewise for tables as `typed_table` gives them."""
    return write_rows(path, what, COLUMNS[what], tables, _digits(what))


def as_csv(what: str, parts: Iterable[tuple[str, pd.DataFrame]]) -> bytes:
    """The CSV file that `write_table` writes."""
    text = StringIO()
    write_text(text, COLUMNS[what], _of_stations(what, parts), _digits(what))
    return text.getvalue().encode()


def _digits(what: str) -> str:
    return "%.10g" if what in _AS_STATED else "%.6g"


def _of_stations(what: str, parts: Iterable[tuple[str, pd.DataFrame]]) -> Iterator[pd.DataFrame]:
    return (part.assign(station=station)[list(COLUMNS[what])] for station, part in parts)


def typed_table(what: str, parts: Iterable[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """The table that `write_table` writes, with real times. An empty one has the same column types."""
    columns = list(COLUMNS[what])
    tables = list(_of_stations(what, parts))
    return with_types(pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns))


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: _typed(name, table[name]) for name in table.columns})


def _typed(name: str, column: pd.Series) -> pd.Series:
    if name in _TIMES:
        return pd.to_datetime(column, format="ISO8601", utc=True).dt.as_unit("us")
    if name in _NUMBERS or name in _COUNTS:
        return pd.to_numeric(column).astype("Int64" if name in _COUNTS else "float64")
    if name == "reprocessed":
        return column.map({"true": True, "false": False}).astype("boolean")
    return column.astype("str")


def iso_times(seconds: ArrayLike) -> np.ndarray:
    return np.datetime_as_string(np.asarray(seconds, dtype="datetime64[s]"), timezone="UTC")


def iso_hours(hours: ArrayLike) -> np.ndarray:
    """The time at which each hour starts."""
    return iso_times(np.asarray(hours) * SECONDS_PER_HOUR)


def _by_hour(published: Published, numbers: np.ndarray, **labels: ArrayLike) -> pd.DataFrame:
    width = numbers.shape[2]
    bounds = {name: numbers[:, i].ravel() for i, name in enumerate(_BOUNDS)}
    spread = {name: np.broadcast_to(each, (len(numbers), width)).ravel() for name, each in labels.items()}
    return pd.DataFrame({"time": np.repeat(iso_hours(published.hours), width), **bounds, **spread})


def contributions_table(published: Published) -> Iterator[pd.DataFrame]:
    """An hour has a row for each source of its own library, so that later libraries do not change it."""
    if published.revisions:
        table = _by_hour(
            published,
            published.contributions,
            source=np.array(published.sources, dtype=object),
            state=np.array([[revision.state] for revision in published.revisions], dtype=object),
            library=np.array([[revision.library] for revision in published.revisions], dtype=object),
            basis=np.array([each.name.lower() for each in Basis], dtype=object)[published.basis],
            reason=published.reasons,
            category=published.categories,
        )
        yield table[table["reason"] != NOT_IN_LIBRARY].sort_values(["time", "source"])


def _of_period(mean: Mean) -> dict[str, object]:
    start, end = iso_hours([mean.hours.start, mean.hours.stop])
    covered = mean.covered / mean.length
    return {"time": start, "end": end, "period": mean.label, "covered": covered, "state": mean.state}


def _by_period(mean: Mean, **columns: object) -> pd.DataFrame:
    own = dict(zip(_BOUNDS, mean.bounds, strict=True)) | {"capture": mean.capture}
    return pd.DataFrame(_of_period(mean) | own | columns)[mean.in_library]


def means_table(published: Published, timezone: str, period: Averaging) -> Iterator[pd.DataFrame]:
    """The table `contributions means`. The values of a period that has a mass sum to it."""
    averager, tables, remainders = Averager(published, timezone), [], []
    for mean in averager.by(period):
        shared: dict[str, object] = {"mass": mean.mass, "mass_capture": mean.mass_capture}
        shared |= {"filled": averager.share_filled(mean), "library": " ".join(mean.libraries)}
        tables.append(
            _by_period(
                mean, source=published.sources, category=mean.categories, share=mean.shares[:-1],
                inferred=mean.inferred, in_library=mean.own, **shared,
            )
        )  # fmt: skip
        if not np.isnan(mean.parts[-1]):
            names = dict.fromkeys(["source", "category"], NOT_APPORTIONED)
            amounts = {"value": mean.not_apportioned, "share": mean.shares[-1]}
            remainders.append(_of_period(mean) | shared | names | amounts)
    if remainders:
        tables.append(pd.DataFrame(remainders))
    if tables:
        yield pd.concat(tables).sort_values(["time", "source"])


def filled_means_table(published: Published, timezone: str, period: Averaging) -> Iterator[pd.DataFrame]:
    """The table `filled means`."""
    averager = Averager(published, timezone)
    tables = [
        _by_period(
            mean,
            instrument=[column.instrument for column in published.species],
            species=[column.name for column in published.species],
            filled=mean.inferred,
            below_limit=averager.share_of_hours(mean, published.origins[mean.rows] == Origin.BELOW_LIMIT),
        )
        for mean in map(averager.species, averager.periods(period))
    ]
    if tables:
        yield pd.concat(tables).sort_values(["time", "instrument", "species"])


def filled_table(published: Published) -> Iterator[pd.DataFrame]:
    """A species with no value in an hour has no row."""
    if published.revisions:
        instrument, species = np.array(published.species, dtype=object).T
        origin = np.array([each.name.lower() for each in Origin], dtype=object)[published.origins]
        table = _by_hour(published, published.filled, instrument=instrument, species=species, origin=origin)
        yield table[published.origins.ravel() != Origin.MISSING].sort_values(
            ["time", "instrument", "species"]
        )


def profiles_table(published: Published, snapshot: Snapshot) -> Iterator[pd.DataFrame]:
    """The libraries and accepted windows on which the published hours rest."""
    wanted = dict.fromkeys(inputs for revision in published.revisions for inputs in revision.refits)
    refits = snapshot.refits_from(wanted, published.revisions[0].model) if wanted else {}
    used = {inputs: refits[inputs] for inputs in wanted}
    for version, library in reversed(published.libraries.items()):
        windows = sorted(
            (r for r in used.values() if r.library == version), key=lambda refit: refit.window_end
        )
        instrument, species = np.array(library.columns, dtype=object).T
        for window_end, profiles in [
            ("", library.model.profiles),
            *((iso(start_of(refit.window_end)), refit.profiles) for refit in windows if refit.profiles),
        ]:
            sources, (value, lower, upper) = len(profiles.values), profiles.bounds
            yield pd.DataFrame(
                {
                    "library": version,
                    "window_end": window_end,
                    "source": np.repeat(source_names(library, published.decisions), len(species)),
                    "instrument": np.tile(instrument, sources),
                    "species": np.tile(species, sources),
                    "value": value.ravel(),
                    "lower": lower.ravel(),
                    "upper": upper.ravel(),
                    "category": np.repeat(library.categories[:-1], len(species)),
                }
            )
