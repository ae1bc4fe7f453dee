"""The settings of the instruments that some files come from, with the reason for each."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aerosource.api.setup.file_groups import FileGroup, patterns_for
from aerosource.api.setup.merged_table import SITE, Part, instruments_in
from aerosource.config import TO_MICROGRAMS
from aerosource.config.formats import keys_of
from aerosource.readers.parsing.clocks import commonest_step, steps_between
from aerosource.readers.parsing.column_roles import MOST_ELEMENT, Roles, roles_of
from aerosource.readers.parsing.names import meaning
from aerosource.station.readings.reading import LONGEST_SAMPLE
from aerosource.times import SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds
from aerosource_models.arrays import Mask
from aerosource_models.chemistry import identify
from aerosource_models.uncertainty import FILTER_HOURS

NAMES = {  # for an instrument, by its format
    "tof-acsm": "acsm",
    "acsm-itx": "organics",
    "acsm-actris": "organics",
    "arm": "acsm",
    "uk-air": "marga",
}
MOST_BLACK_CARBON = 100  # µg/m³; a median above this shows that it is in ng/m³
MOST_BULK, MOST_MASS = 100, 1000  # likewise for ions and carbon, and for the mass, under a title with ng/m³


class SettingsKey(NamedTuple):
    """`doubt` says why the value is only assumed. `remark` explains one that is not."""

    value: Any
    doubt: str = ""
    remark: str = ""


@dataclass
class SectionDraft:
    """One section of the settings. `sample` is a file that it must be able to read."""

    name: str
    sample: Path
    entries: dict[str, SettingsKey]
    notes: list[str] = field(default_factory=list)


def drafts_of(group: FileGroup, folder: Path, taken: set[str]) -> Iterator[SectionDraft]:
    """A table gives a section for each instrument and unit that it holds.

    `taken` collects the roles that only one instrument of a station can have: the mass and the wind.
    """
    keys = keys_of(group.format)
    assert keys
    offered: dict[str, tuple[str, bool]] = {}
    for each in group.surveys:
        for name, is_species in each.offered.items():
            known = offered.get(meaning(name), (name,))[0]
            offered.setdefault(
                name if known != name and known in each.offered else meaning(name), (name, is_species)
            )
    stated = {key: value for each in group.surveys for key, value in each.stated.items()}
    entries, notes = _files(group, folder)
    if "clock" not in keys.defaults:
        entries["clock"] = _stated_or(stated, "clock", "UTC", "no file states the instrument's clock")
    for each in group.surveys:
        entries |= {key: SettingsKey(value, each.guessed.get(key, "")) for key, value in each.keys.items()}
    if "stamp" in keys.takes:
        default = keys.defaults.get("stamp", "start")
        entries["stamp"] = _stated_or(
            stated, "stamp", default, "a row's time may be its sample's start or its end"
        )
    if "interval" in keys.takes and not all(each.states_lengths for each in group.surveys):
        entries["interval"] = _interval(group)
    if "downweighted" in keys.takes:
        entries["downweighted"] = SettingsKey(
            False, "true if the export has downweighted m/z 44 and its copies"
        )
    if "inlet" in stated:
        entries["inlet"] = SettingsKey(stated["inlet"])

    roles = roles_of(dict(offered.values()), group.format == "table")
    roles.single = {role: name for role, name in roles.single.items() if role in keys.takes - taken}
    taken.update(roles.single)
    if group.format == "table":
        yield from _table_drafts(group, roles, entries, notes, complete=len(roles.species) == len(offered))
        return
    tracers = stated.get("tracers", roles.tracers) if "tracers" in keys.takes else []
    entries |= {
        key: SettingsKey(value) for key, value in {**roles.single, "tracers": tracers}.items() if value
    }
    yield SectionDraft(NAMES.get(group.format, group.format), group.surveys[-1].path, entries, notes)


def _stated_or(stated: dict[str, object], key: str, default: str, doubt: str) -> SettingsKey:
    return (
        SettingsKey(stated[key], remark="as the file states")
        if key in stated
        else SettingsKey(default, doubt)
    )


def _files(group: FileGroup, folder: Path) -> tuple[dict[str, SettingsKey], list[str]]:
    entries, notes = {"format": SettingsKey(group.format)}, []
    for key, paths in (("files", group.paths), ("uncertainty_files", group.uncertainty_paths)):
        if paths:
            patterns, wider = patterns_for(paths, folder)
            entries[key] = SettingsKey(patterns[0] if len(patterns) == 1 else patterns)
            notes += [
                f"only the files given are read; to read all like them, set '{key}' to {each}"
                for each in wider
            ]
    return entries, notes


def _interval(group: FileGroup) -> SettingsKey:
    steps = np.concatenate([steps_between(each.stamps) for each in group.surveys])
    steps = steps if len(steps) else steps_between(group.stamps)
    if not len(steps):
        return SettingsKey(
            "1h" if group.format == "table" else "30min", "one sample does not show how long it lasts"
        )
    median = Seconds(int(np.sort(steps)[len(steps) // 2]))
    step = min(commonest_step(steps)[0], median, LONGEST_SAMPLE)
    text = next(
        f"{step // size}{unit}"
        for size, unit in ((SECONDS_PER_HOUR, "h"), (SECONDS_PER_MINUTE, "min"), (Seconds(1), "s"))
        if not step % size
    )
    if step > SECONDS_PER_HOUR or len(steps) < 3:
        return SettingsKey(text, "the rows are this far apart, but a sample may be shorter")
    return SettingsKey(text, remark="the rows are this far apart")


def _table_drafts(
    group: FileGroup, roles: Roles, entries: dict[str, SettingsKey], notes: list[str], complete: bool
) -> Iterator[SectionDraft]:
    """`complete` says that every column is a species, so that none need be listed."""
    if roles.unknown:
        notes.append(f"taken for species, though no source is known by them: {', '.join(roles.unknown)}")
    if roles.left_out:
        notes.append(
            "these columns are not read; add any that are species to 'species', or give our name for a "
            f"species or the wind with 'rename': {', '.join(roles.left_out)}"
        )
    mass, units = roles.single.get("mass"), _units(group, roles)
    site = {key: name for key, name in roles.single.items() if key != "mass"} | {"tracers": roles.tracers}
    parts = _parts(group, roles) or [Part("", list(units))]
    stem = re.sub(r"[\W\d_]+", "_", group.paths[0].stem.casefold()).strip("_")[:40] or "table"
    for part in parts:
        by_unit: dict[str, list[str]] = defaultdict(list)
        for name in filter(units.__contains__, part.names):
            by_unit[units[name].value].append(name)
        for i, (unit, names) in enumerate(by_unit.items() or [("ug/m3", [])]):
            own, species = dict(entries), [name for name in names if name != mass]
            own["unit"] = SettingsKey(unit, max((units[name].doubt for name in names), default=""))
            if not species:
                own.pop("uncertainty_files", None)
            if not complete or len(by_unit) > 1 or len(parts) > 1:
                own["species"] = SettingsKey(species)
            if mass in names:
                own["mass"] = SettingsKey(mass)
            if i == 0 and part.label in ("", SITE):
                own |= {key: SettingsKey(value) for key, value in site.items() if value}
            name = "_".join(filter(None, [stem, part.label, unit[:2] if len(by_unit) > 1 else ""]))
            yield SectionDraft(
                name, group.surveys[-1].path, own, notes if i == 0 and part is parts[0] else []
            )


def _units(group: FileGroup, roles: Roles) -> dict[str, SettingsKey]:
    """The unit of each species and of the mass. Where no column states one, the title and levels decide."""
    stated = {
        name: unit for each in group.surveys for name, unit in each.units.items() if unit in TO_MICROGRAMS
    }
    medians = {name: median for each in group.surveys for name, median in each.medians.items()}
    by_row = any("unit" in each.stated for each in group.surveys)
    unstated = [name for name in roles.species if name not in stated and not by_row]
    metals = [name for name in unstated if identify(name).kind == "element"]
    in_nanograms = {
        name for name in unstated if "bc" in name.casefold() and medians.get(name, 0) > MOST_BLACK_CARBON
    }
    if max((medians.get(name, 0) for name in metals), default=0) > MOST_ELEMENT:
        in_nanograms.update(metals, roles.unknown if len(metals) > len(unstated) / 2 else ())
    doubt, mass = "the file does not state it", roles.single.get("mass")
    if any(each.stated.get("title_unit") == "ng/m3" for each in group.surveys):
        doubt = "only the file's title names a unit, which may not hold for every column"
        others = [name for name in unstated if name not in metals]
        in_nanograms.update(metals)
        if max((medians.get(name, 0) for name in others), default=0) > MOST_BULK:
            in_nanograms.update(others)
        if mass and medians.get(mass, 0) > MOST_MASS:
            in_nanograms.add(mass)
    return {
        name: SettingsKey(
            stated.get(name, "ng/m3" if name in in_nanograms else "ug/m3"),
            "" if by_row or name in stated else doubt,
        )
        for name in (*roles.species, *filter(None, [mass]))
    }


def _parts(group: FileGroup, roles: Roles) -> list[Part]:
    """The instruments of a merged table. Filters are one instrument, however they were analysed."""
    steps = steps_between(group.stamps)
    if not len(steps) or commonest_step(steps)[0] >= FILTER_HOURS * SECONDS_PER_HOUR:
        return []
    site = [*roles.single.values(), *roles.tracers]
    present: dict[str, list[Mask]] = defaultdict(list)
    for survey in (each for each in group.surveys if each.present):
        columns = {meaning(name): rows for name, rows in survey.present.items()}
        nowhere = np.zeros_like(next(iter(columns.values())))
        for name in (*roles.species, *site):
            present[name].append(survey.present.get(name, columns.get(meaning(name), nowhere)))
    return instruments_in(roles.species, site, {name: np.concatenate(each) for name, each in present.items()})
