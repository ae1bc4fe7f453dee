"""The recipe: all that a fit is asked to do, from the caller's keys and from a TOML file."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from aerosource.config import DateOrder, Flag
from aerosource.config.instruments import MissingCode, TimeFormat, Unit
from aerosource.config.network import explain_mistake
from aerosource.config.values import Name, Zone, seconds_in
from aerosource.errors import InputError, nearest
from aerosource.store.location import is_url, store_location
from aerosource.text import read_text
from aerosource_models import workbench
from aerosource_models.bayesian.family import METHODS, Series
from aerosource_models.workbench.option_checks import Checked, OptionError
from aerosource_models.workbench.options import Options, Period

MOST_MISTAKES = 10  # reported at once
PATHS = ("concentrations", "uncertainties", "site", "references", "contributions", "reference", "profiles")
# These say how to read tables, so they do not apply to a station.
TABLE_KEYS = (
    "uncertainties", "site", "include", "unit", "decimal", "missing_codes", "rename", "flags", "where",
    "sheet", "uncertainty_sheet", "site_sheet", "time_column", "time_format", "site_time_format", "clock",
    "site_clock", "stamp", "site_stamp", "interval", "timezone", "check_values", "element_unit",
)  # fmt: skip


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


@dataclass(frozen=True, kw_only=True)
class AnchorFiles(Checked):
    """Anchors from tables. `sources` picks some of theirs, and `names` renames those."""

    profiles: Path | None = None
    contributions: Path | None = None
    run: int | None = None
    sources: Sequence[str] = ()
    names: Sequence[str] = ()
    a_value: float = 0.0
    series_a_value: float = 0.0
    during: Sequence[Period] = ()
    limits: ClassVar = {"a_value": (0, 1), "series_a_value": (0, 1)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.profiles or self.contributions):
            raise OptionError("profiles", "give it, or 'contributions', or both")
        for key, table in (
            ("a_value", "profiles"),
            ("series_a_value", "contributions"),
            ("during", "contributions"),
        ):
            if getattr(self, key) and not getattr(self, table):
                raise OptionError(key, f"it applies to '{table}', so give that too")


@dataclass(frozen=True, kw_only=True)
class Recipe(Options):
    """The workbench's options, with the files to read and more methods. See docs/reference/recipes.md.

    `software` and `data_digest` record the release and the data with which a saved recipe was last run.
    """

    concentrations: Path
    uncertainties: Path | None = None
    site: Path | None = None
    references: Path | None = None
    anchors: Sequence[AnchorFiles] = ()
    encoding: str = "utf-8"
    include: Sequence[str] = ()
    unit: Unit | None = None
    element_unit: Unit | None = None
    decimal: Literal["point", "comma"] | None = None
    check_values: bool = True
    missing_codes: Sequence[MissingCode] = ()
    rename: Mapping[Name, Name] = field(default_factory=dict)
    flags: Mapping[str, Flag] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    uncertainty_sheet: str | None = None
    site_sheet: str | None = None
    date_order: DateOrder | None = None
    time_column: Annotated[Sequence[str], BeforeValidator(_listed)] = ()
    time_format: TimeFormat | None = None
    site_time_format: TimeFormat | None = None
    clock: Zone | None = None
    site_clock: Zone | None = None
    stamp: Literal["start", "end"] | None = None
    site_stamp: Literal["start", "end"] | None = None
    interval: str | None = None
    timezone: Zone | None = None
    station: str | None = None
    store: str | None = field(default=None, repr=False)  # a URL may hold a password
    event_hours: bool = False
    engine: Literal["native", "stan"] | None = None
    iterations: int | None = None
    contributions: Path | None = None
    reference: Path | None = None
    software: str | None = None
    data_digest: str | None = None
    methods: ClassVar = (*Options.methods, *METHODS)
    limits: ClassVar = Options.limits | {"iterations": (100, 1e9)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_of_station:
            refused: Sequence[str] = TABLE_KEYS
            reason = "a station has its own, so leave it out"
        else:
            refused = ("station", "store", "event_hours")
            reason = "it needs a settings file in place of a table"
        for key in refused:
            if bool(getattr(self, key)) != bool(getattr(Recipe, key, None)):  # it is not at its default
                raise OptionError(key, reason)
        if self.interval is not None and not seconds_in(self.interval):
            raise OptionError("interval", f"'{self.interval}' is no duration; write it like '30min' or '24h'")
        for name in set(self.include) & set(self.exclude):
            raise OptionError("include", f"'{name}' is also listed in 'exclude'; choose one")
        if self.is_bayesian:
            self._check_bayesian()
        else:
            self._check_pmf()

    def _check_pmf(self) -> None:
        reason = "it applies to the Bayesian methods; choose one, such as bamf-hs, with `method`"
        if self.engine == "stan":
            raise OptionError("engine", reason)
        for key in ("iterations", "contributions", "reference"):
            if getattr(self, key):
                raise OptionError(key, reason)

    def _check_bayesian(self) -> None:
        if self.engine == "native" and not METHODS[self.method].is_native:
            raise OptionError("engine", f"only 'stan' has {self.method}")
        if (METHODS[self.method].series == Series.GIVEN) != bool(self.contributions):
            raise OptionError(
                "contributions",
                "cmb and cmb-hs need the sources' known series, and no other method takes them",
            )
        if self.contributions and self.anchors:
            raise OptionError(
                "anchors",
                "a chemical mass balance fits the profiles to `contributions`, so it takes no anchors",
            )
        if self.contributions and self.names:
            raise OptionError("names", "the columns of `contributions` name the sources; rename them there")
        if any(each.contributions for each in self.anchors):
            raise OptionError("anchors.contributions", f"it applies to PMF, and not to {self.method}")

    @property
    def is_bayesian(self) -> bool:
        return self.method in METHODS

    @property
    def is_of_station(self) -> bool:
        return self.concentrations.suffix.casefold() == ".toml"

    @property
    def chosen_engine(self) -> Literal["native", "stan"]:
        return self.engine or (
            "stan" if self.is_bayesian and not METHODS[self.method].is_native else "native"
        )

    @property
    def inputs(self) -> list[Path]:
        """Every file that is read."""
        named = [getattr(holder, key, None) for holder in (self, *self.anchors) for key in PATHS]
        if self.reference:
            named += [self.reference / f"{name}.csv" for name in ("profiles", "contributions")]
        return [path for path in named if path]


@dataclass(frozen=True)
class KeyOrigins:
    """Where a recipe's keys came from: those `in_file` from the file, and the others from the caller."""

    path: Path | None = None
    in_file: frozenset[str] = frozenset()

    def error(self, key: str, reason: str) -> InputError:
        """Return an error that says where the key was given. It may be nested, as 'anchors[1].run'."""
        outermost = re.split(r"[.:\[]", key)[0]
        if outermost in self.in_file:
            return InputError(f"{self.path}: {key}: {reason}")
        if outermost == key:
            return InputError(reason, key)
        return InputError(f"{key}: {reason}")


def load_recipe(path: Path | None, given: Mapping[str, Any]) -> tuple[Recipe, KeyOrigins]:
    """Read and check a recipe. The `given` keys override the file's, and a dict is merged into its table."""
    try:
        written = _with_paths(tomllib.loads(read_text(path)), path.parent) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    merged, in_file = dict(written), set(written)
    for key, value in given.items():
        if isinstance(value, pd.DataFrame):
            raise InputError("name a file; for a DataFrame, use aerosource_models.workbench.analyse", key)
        if isinstance(value, dict) and isinstance(written.get(key), dict):
            merged[key] = written[key] | value
        else:
            merged[key] = value
            in_file.discard(key)
    origins = KeyOrigins(path, frozenset(in_file))
    if "concentrations" not in merged:
        raise InputError("name the table of concentrations, or a `recipe` that has 'concentrations'")
    try:
        # As JSON, strict validation takes lists, paths and times as TOML has them, but no text for a number.
        text = json.dumps(merged, default=_as_json)
        return TypeAdapter(Recipe).validate_json(text, strict=True), origins
    except ValidationError as error:
        mistakes = [origins.error(*_explain(each)) for each in error.errors()[:MOST_MISTAKES]]
        raise (mistakes[0] if len(mistakes) == 1 else InputError("\n".join(map(str, mistakes)))) from None


def _as_json(value: Any) -> Any:
    """Convert what JSON has no type for: times, the workbench's option classes, numpy's values and paths."""
    if isinstance(value, date | time):
        return value.isoformat()
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        return value.tolist()
    return str(value)


def _with_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the table's paths relative to `folder`."""

    def placed(key: str, value: Any) -> Any:
        if key == "anchors" and isinstance(value, list):
            return [_with_paths(each, folder) if isinstance(each, dict) else each for each in value]
        if key == "store" and isinstance(value, str):
            return store_location(value, folder=folder)
        return str(folder / value) if isinstance(value, str) and key in PATHS else value

    return {key: placed(key, value) for key, value in table.items()}


def _explain(mistake: ErrorDetails) -> tuple[str, str]:
    """Return the key that is at fault, and why. Entries of a list count from 1."""
    steps, cause = list(mistake["loc"]), mistake.get("ctx", {}).get("error")
    if isinstance(cause, OptionError):
        steps, reason = [*steps, cause.key], cause.reason
    elif mistake["type"] == "unexpected_keyword_argument":
        holder = _TABLES.get(str(steps[0]), Recipe) if len(steps) > 1 else Recipe
        known, key = [each.name for each in fields(holder)], str(steps[-1])
        above = key in {each.name for each in fields(Recipe)}
        reason = f"unknown key; {'it belongs above the first [table]' if above else nearest(key, known)}"
    elif mistake["type"] == "missing":
        reason = "it is missing"
    else:
        reason = explain_mistake({**mistake, "loc": ()})
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps)
    return key.removeprefix("."), reason


_TABLES: dict[str, Any] = {
    "anchors": AnchorFiles,
    "constraints": workbench.Constraint,
    "events": workbench.Event,
    "criteria": workbench.Criterion,
    "bootstrap": workbench.Bootstrap,
    "disp": workbench.Disp,
    "bs_disp": workbench.BsDisp,
    "expanded": workbench.Expanded,
    "rolling": workbench.Rolling,
}


def as_toml(recipe: Recipe, folder: Path) -> str:
    """Return the recipe as the text of a file in `folder`.

    Defaults are written out, as a later release may change them. A store's URL is not, as it may be secret.
    """
    store = Path(recipe.store) if recipe.store and not is_url(recipe.store) else None
    keys: dict[str, Any] = asdict(recipe) | {"store": store}

    def value(given: Any) -> str:
        if isinstance(given, Path):
            same_drive = given.resolve().drive == folder.resolve().drive
            given = Path(
                os.path.relpath(given.resolve(), folder.resolve()) if same_drive else given.resolve()
            ).as_posix()
        if isinstance(given, list | tuple):
            return f"[{', '.join(map(value, given))}]"
        if isinstance(given, dict):
            return f"{{{', '.join(f'{value(key)} = {value(each)}' for key, each in given.items())}}}"
        return json.dumps(given, ensure_ascii=False).replace("\x7f", "\\u007f")

    def lines(table: dict[str, Any]) -> Iterator[str]:
        stated = {key: each for key, each in table.items() if each is not None and each not in ([], (), {})}
        for key in sorted(stated, key=lambda key: key not in PATHS):
            yield f"{key} = {value(stated[key])}"

    text = list(lines({key: each for key, each in keys.items() if key not in _TABLES}))
    for key in filter(keys.get, _TABLES):
        for table in [keys[key]] if isinstance(keys[key], dict) else keys[key]:
            text += ["", f"[{key}]" if isinstance(keys[key], dict) else f"[[{key}]]", *lines(table)]
    return "\n".join(text) + "\n"
