"""A station's chapter of the report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from aerosource.outputs.document import Chapter, Section, TextTable
from aerosource.outputs.report.evidence import PROFILES_TEXT, evidence_sections
from aerosource.outputs.report.means import (
    UNIT,
    Balance,
    StationMeans,
    amount,
    footnotes,
    means_section,
    share,
)
from aerosource.outputs.report.model_comparison import comparison
from aerosource.outputs.report.station_figures import StationFigures
from aerosource.outputs.tables.coverage import coverage_table, coverage_text
from aerosource.outputs.tables.means import Averager, Averaging, Mean, civil_dates, civil_times
from aerosource.outputs.tables.published import NOT_IN_LIBRARY, Published
from aerosource.station.jobs.evidence import LibraryEvidence
from aerosource.station.library import Library
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import Origin, Refit, source_names
from aerosource.station.state.station import StationState
from aerosource.station.status import LibraryStatus, bayesian_news, mixed_inlets, window_refits
from aerosource.times import HOURS_PER_DAY, iso, start_of
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.statistics import correlations

OUTAGES_SHOWN, LIBRARIES_SHOWN, REJECTIONS_SHOWN = 12, 6, 8


def empty_chapter(
    station: StationState, status: LibraryStatus, hours: range, others: Sequence[Section]
) -> Chapter:
    """Of a station with no result in these hours."""
    return Chapter(
        station.name, sections=[no_results(station, status), *others, _instruments(station, hours)]
    )


def no_results(station: StationState, status: LibraryStatus) -> Section:
    """Why a period has none."""
    if station.has_results and station.timeline.span:
        record = civil_dates(station.timeline.span, station.settings.timezone)
        return Section("No results in this period", f"The record runs from {record}.")
    return Section("No results yet", status.explanation)


def brief_chapter(station: StationState, averager: Averager, period: Averaging | None) -> Chapter:
    """The facts and the time series, and the means if there is a `period`."""
    figures, means = StationFigures(averager), StationMeans.of(averager, period)
    stack, intervals = _series(averager.published, figures, means)
    sections = [stack, means_section(averager, means, period), intervals] if period else [stack, intervals]
    return Chapter(station.name, _facts(station, averager.published, means), sections, figures.times)


def _series(published: Published, figures: StationFigures, means: StationMeans) -> tuple[Section, Section]:
    """The stack of the sources, and each with its interval."""
    stack, panels = figures.zoomable_series()
    zoom = " Over a long time it shows daily means: zoom in for the hours." if "overview" in stack else ""
    if published.sample_hours > 1:
        zoom = " Each sample's result is drawn up to the next sample, unless one is missing in between."
    return (
        Section(
            f"Sources against {published.mass_name}",
            "The stack, less what hangs below zero, is the mass. In an hour in which a source has no value, "
            f"the rest of the mass is not apportioned.{zoom}",
            stack,
            _source_table(published, means.whole),
            [*footnotes([means.whole]), *_hours_of_mass(means)],
        ),
        Section(
            "Each source, with its 90% interval",
            f"The band includes the measurement noise and the profiles' uncertainty. "
            f"Unexplained mass may be negative.{zoom}",
            panels,
        ),
    )


def station_chapter(
    station: StationState,
    status: LibraryStatus,
    averager: Averager,
    means: StationMeans,
    bayesian: Published,
    judged: LibraryEvidence,
    upper: Sequence[Section],
    lower: Sequence[Section],
) -> Chapter:
    """The `upper` sections follow the evidence, and the `lower` ones come near the end."""
    published, timezone = averager.published, station.settings.timezone
    figures = StationFigures(averager)
    refits = [
        refit
        for library in reversed(published.libraries.values())
        for refit in window_refits(station, library)
        if refit.window_end - 1 in published.span
    ]
    stack, intervals = _series(published, figures, means)
    newest_refit = bayesian_news(station) if published.span.stop >= station.progress.watermark else ""
    models = []
    if newest_refit or bayesian.revisions:
        notes = [newest_refit] if newest_refit else []
        models.append(
            comparison(averager, bayesian, figures.colours, UNIT, figures.middles(published.hours), notes)
        )
    hours = Counter(each.library for each in published.revisions)
    sections = [
        stack,
        *evidence_sections(judged, figures.colours, timezone, alone=len(hours) == 1),
        *upper,
        intervals,
        *_profiles(station, published, figures, status, hours),
        *_cycles(published, figures, timezone),
        *models,
        Section(
            "Data coverage",
            "Gaps in an instrument are filled. A source whose tracers are missing is inferred where the "
            "other species and the hours around say enough about it, and otherwise has no value.",
            figures.coverage(),
            _outages(published),
        ),
        _fit_quality(published, figures, refits),
        *lower,
        _instruments(station, published.span),
    ]
    return Chapter(station.name, _facts(station, published, means), sections, figures.times)


def _cycles(published: Published, figures: StationFigures, timezone: str) -> list[Section]:
    """A day's filter has no diurnal cycle."""
    text = "The median and the middle half of the values, by the"
    weekly = Section("Weekly cycles", f"{text} day of the week.", figures.weekly_cycles())
    if published.sample_hours >= HOURS_PER_DAY:
        return [weekly]
    return [Section("Diurnal cycles", f"{text} hour in {timezone}.", figures.diurnal_cycles()), weekly]


def _facts(station: StationState, published: Published, means: StationMeans) -> dict[str, str]:
    settled, last = (
        [each.hour for each in published.revisions if each.state == "consolidated"],
        published.revisions[-1],
    )
    until = civil_times(np.array(settled[-1:], dtype=int), means.timezone).strftime("up to %d %b %Y")
    earlier, hours = len(published.libraries) - 1, means.whole.length
    mass, with_chemistry = means.whole.mass, (published.origins != Origin.MISSING).any(axis=1).sum()
    library = last.library if station.accepted_at(last.hour) else f"{last.library} (not yet accepted)"
    extent = {"Hours with chemistry": f"{with_chemistry:,} of {hours:,}"}
    if (length := published.sample_hours) > 1:
        due = published.due(means.whole.numbers).sum()
        extent = {"Samples with chemistry": f"{with_chemistry / length:,.0f} of {due / length:,.0f} due"}
    return {
        f"Period ({means.timezone})": civil_dates(published.span, means.timezone),
        **extent,
        "Filled": share(means.filled),
        f"Mean {means.mass_name}": "too few hours" if np.isnan(mass) else f"{amount(mass)} {UNIT}",
        "Consolidated": "all" if means.whole.consolidated else next(iter(until), "not yet"),
        "Library": f"{library}, and {earlier} more" if earlier else library,
    }


def tracer_lists(library: Library) -> list[str]:
    """Each source's tracers, the most telling first."""
    labels, shares = species_labels(library.columns), library.shares
    ranked = [sorted(source.tracers, key=lambda j: -shares[k, j]) for k, source in enumerate(library.sources)]
    return [", ".join(labels[j] for j in tracers[:6]) for tracers in ranked]


def _source_table(published: Published, mean: Mean) -> TextTable:
    tracers: dict[str, str] = {}
    for library in reversed(published.libraries.values()):
        tracers.update(zip(source_names(library, published.decisions), tracer_lists(library), strict=True))
    balance = Balance.of([mean], published.sources, published.mass_name)
    details = [
        [share(capture), share(inferred), tracers.get(name, "")]
        for name, capture, inferred in zip(published.sources, mean.capture, mean.inferred, strict=True)
    ]
    details += [["", "", ""]] * (len(balance.names) - len(details) - 1) + [[share(mean.mass_capture), "", ""]]
    rows = [
        [*cells, *more]
        for *cells, more in zip(
            balance.names, balance.cells(mean), balance.shares(mean), details, strict=True
        )
    ]
    header = ["Source", f"Mean, {UNIT} (90% interval)", "Share", "Capture", "Inferred", "Tracers"]
    return TextTable(header, rows, balance.colours)


def _hours_of_mass(means: StationMeans) -> list[str]:
    whole, name = means.whole, means.mass_name
    if np.isnan(whole.mass):
        return [
            f"{name} is missing in over a quarter of the hours with a result, so the sources are of all "
            "their hours, and have no mass to be shares of. For shares, choose a period that has it."
        ]
    return [f"All means are of the hours with {name}."] if whole.mass_capture < 1 else []


def _profiles(
    station: StationState,
    published: Published,
    figures: StationFigures,
    status: LibraryStatus,
    hours: Counter[str],
) -> list[Section]:
    """Those of the libraries that hold most `hours`. The first one's notes stand with its evidence."""
    sections: list[Section] = []
    for version, count in hours.most_common(LIBRARIES_SHOWN):
        notes = list(published.libraries[version].notes) if sections else []
        if status.library is None or status.library.version == version:
            notes = [f"{version}: {status.explanation}", *status.warnings, *notes]
        sections.append(
            Section(
                f"Profiles of {version}, in {count:,} hours" if len(hours) > 1 else "Profiles",
                PROFILES_TEXT,
                figures.profiles(version, station.settings),
                notes=notes,
            )
        )
    return sections


def _outages(published: Published) -> TextTable | None:
    """The longest gaps in which a source was not measured."""
    gaps = []
    for name, basis, reasons in zip(
        published.sources[:-1], published.basis.T, published.reasons.T, strict=False
    ):
        lacking = (basis != Basis.MEASURED) & (reasons != NOT_IN_LIBRARY)
        edges = np.flatnonzero(np.diff(lacking, prepend=False, append=False))
        for first, end in edges.reshape(-1, 2).tolist():
            unknown = int((basis[first:end] == Basis.UNDETERMINED).sum())
            gaps.append((end - first, int(published.hours[first]), name, unknown, reasons[first]))
    rows = [
        [name, iso(start_of(start)), f"{length - unknown:,}", f"{unknown:,}", reason]
        for length, start, name, unknown, reason in sorted(gaps, reverse=True)[:OUTAGES_SHOWN]
    ]
    return (
        TextTable(["Longest gaps", "From", "Hours inferred", "With no value", "Why"], rows) if rows else None
    )


def _fit_quality(published: Published, figures: StationFigures, refits: list[Refit]) -> Section:
    mass, mass_name = published.named_mass, published.mass_name
    total = mass - published.contributions[:, 0, -1]
    q_over_qexp = np.array([revision.outcome.q_over_qexp for revision in published.revisions])
    rejected = [refit for refit in refits if refit.profiles is None]
    r = correlations(total[:, None], mass[:, None])[0, 0]
    rows = [
        [f"r of the sources' sum with {mass_name}, in hours with every source", f"{r:.2f}"],
        [
            "Q/Qexp of an hour, median (near 1 if the uncertainties explain the residuals)",
            "–" if np.isnan(q_over_qexp).all() else f"{np.nanmedian(q_over_qexp):.2f}",
        ],
        [
            "Hours with Q/Qexp over three times that, which may hold an unknown source",
            f"{(q_over_qexp > 3 * np.nanmedian(np.append(q_over_qexp, 1))).sum():,}",
        ],
    ]
    if published.sample_hours == 1:
        rows.append(["Rolling windows accepted", f"{len(refits) - len(rejected)} of {len(refits)}"])
    return Section(
        "Fit quality",
        "A sum that follows the mass is necessary, but does not prove that the sources are right.",
        figures.mass_closure(),
        TextTable(["Measure", "Value"], rows),
        [
            f"The window ending {iso(start_of(refit.window_end))} was rejected: {refit.reason}"
            for refit in rejected[-REJECTIONS_SHOWN:]
        ],
    )


def _instruments(station: StationState, hours: range) -> Section:
    notes = [*filter(None, [mixed_inlets(station.settings)])]
    return Section("Instruments", table=coverage_text(coverage_table(station, hours)), notes=notes)
