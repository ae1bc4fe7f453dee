"""The evidence for each source, in the report."""

import math
from collections.abc import Iterable, Sequence

from aerosource.config import StationSettings
from aerosource.outputs.document import Page, Section, TextTable
from aerosource.outputs.report.civil_times import with_civil_times
from aerosource.outputs.report.means import UNIT, amount
from aerosource.outputs.tables.evidence import (
    GRADES,
    INDIVISIBLE,
    LEGEND,
    finding_lines,
    findings_table,
    hours_text,
    remedy,
)
from aerosource.station.jobs.evidence import LibraryEvidence, sources_of
from aerosource.station.library import Library
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import Decision, source_names
from aerosource_models.figures import charts
from aerosource_models.figures.polar import polar_panels
from aerosource_models.polar_surface import Surface, cbpf_surface

HIGH = 75  # percentile of a source, above which an hour counts as high in its rose
MARKERS_DRAWN = 3
PROFILES_TEXT = (
    "Bars: µg of the species per µg of the source, with the 90% interval. Grey boxes: the "
    "90% range of its archetype. Dots: the share of the species that the source holds (for an "
    "event-only source, during its events)."
)


def evidence_sections(
    found: LibraryEvidence, colours: charts.Colours, timezone: str, alone: bool
) -> list[Section]:
    """The grades, and any sources that cannot be divided. The library is `alone` if no hour has another."""
    sources, version, findings = found.evidence.sources, found.library.version, findings_table(found)
    rows = [[each.name, each.category, each.grade, each.reasons] for each in sources]
    table = TextTable(["Source", "Category", "Grade", "Why"], rows, [colours[each.name] for each in sources])
    roses = wind_roses(found)
    pages = [
        Page(
            f"All the evidence for {each.name}",
            {},
            _figures(found, k, colours[each.name], roses.get(each.name)),
            finding_lines(findings[findings["source"] == each.name]),
        )
        for k, each in enumerate(sources)
        if not found.library.sources[k].event_only
    ]
    which = (
        "" if alone else f"This is for {version}, which holds most hours; 'library show' judges any other. "
    )
    text = f"{which}{GRADES} {hours_text(found, timezone)} In the lists below, {LEGEND}"
    notes = Section(
        "Notes on the fit", notes=[with_civil_times(each, timezone) for each in found.library.notes]
    )
    return [
        Section("The evidence for each source", text, table=table, pages=pages),
        *_indivisible(found),
        *([notes] if notes.notes else []),
    ]


def profile_figure(
    library: Library, settings: StationSettings, decisions: Sequence[Decision], colours: charts.Colours
) -> charts.Figure:
    """A library's profiles, with the range of each source's archetype."""
    profiles = library.model.profiles
    likenesses = sources_of(library, settings, decisions).likenesses
    return charts.profile_panels(
        profiles.values,
        library.shares,
        species_labels(library.columns),
        {name: colours[name] for name in source_names(library, decisions)},
        "µg/µg",
        (profiles.bounds[1], profiles.bounds[2]),
        {k: each.bounds[1:] for k, each in enumerate(likenesses) if each},
    )


def with_interval(bounds: Iterable[float]) -> str:
    """A mean, with its interval if that is known."""
    mean, lower, upper = bounds
    return (
        amount(mean)
        if math.isnan(upper)
        else f"{amount(mean)} ({amount(lower, mean)} to {amount(upper, mean)})"
    )


def wind_roses(found: LibraryEvidence) -> dict[str, Surface]:
    """Each regular source's CBPF. It is empty if the station measures no wind."""
    if found.applied is None:
        return {}
    at = found.conditions
    return {
        source.name: rose
        for source, series in zip(found.evidence.sources, found.applied.contributions.T, strict=True)
        if series.any() and (rose := cbpf_surface(series, at.wind_direction, at.wind_speed, HIGH))
    }


def _figures(found: LibraryEvidence, k: int, colour: str, rose: Surface | None) -> list[charts.Figure]:
    if found.applied is None:
        return []
    markers, labels = found.evidence.sources[k].markers[:MARKERS_DRAWN], species_labels(found.library.columns)
    values, fitted = found.applied.values[:, markers], found.applied.fitted[:, markers]
    fits = charts.fit_panels(values, fitted, [labels[j] for j in markers], colour, UNIT, MARKERS_DRAWN)
    return [fits, polar_panels({f"CBPF above its {HIGH}th percentile": rose})] if rose else [fits]


def _indivisible(found: LibraryEvidence) -> list[Section]:
    sources = found.evidence.sources
    rows = []
    for group in found.evidence.groups:
        rows += [[sources[k].name, with_interval(sources[k].bounds), ""] for k in group.members]
        rows.append(["Their sum", with_interval(group.bounds), remedy(group)])
    text = (
        "What one of these gains, another loses, and the fit is about as good. Quote their sum. The means "
        "are the library's own, of the hours that it was fitted to, and not those of this period."
    )
    header = ["Source", f"Mean when fitted, {UNIT} (90% interval)", "What would settle it"]
    return [Section(INDIVISIBLE, text, table=TextTable(header, rows))] if rows else []
