"""The report's episodes, each with a page of its own, and its instruments' faults."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aerosource.outputs.document import Page, Section, TextTable
from aerosource.outputs.episode_wording import (
    amount_of,
    duration,
    fault_note,
    hour_text,
    particulars,
    response_text,
    two_digits,
    unit_of,
    wind_of,
)
from aerosource.outputs.report.episode_chart import SHOWN_AROUND, episode_chart, hours_around
from aerosource.outputs.tables.episodes import responses_of
from aerosource.outputs.tables.means import civil_times
from aerosource.outputs.tables.published import Published
from aerosource.phrases import listed
from aerosource.station.covariates import condition_columns
from aerosource.station.library import UNEXPLAINED
from aerosource.station.state.episode import Alert
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import every_column
from aerosource.store.episode_record import Response
from aerosource.store.snapshot import Snapshot
from aerosource.times import HOURS_PER_DAY
from aerosource_models.arrays import Matrix
from aerosource_models.figures.colours import source_colours
from aerosource_models.figures.polar import polar_panels
from aerosource_models.polar_surface import cbpf_surface

WIND_AROUND = 7 * HOURS_PER_DAY  # h on each side, for the polar plot
FAULTS_SHOWN = 50


def episode_sections(
    snapshot: Snapshot,
    station: StationState,
    published: Published,
    found: Sequence[Alert],
    events: Mapping[str, str],
    hours: range,
) -> list[Section]:
    """The episodes and faults `found` in these hours. `events` maps an alert's id to its regional event."""
    air, sections = [each for each in reversed(found) if each.episode.of_air], []
    texts = {
        "alert": ("Episodes", "Episodes that raised an alert, newest first. Select one for details."),
        "notice": ("Minor episodes", "Episodes that were recorded as notices. No alert is sent for them."),
    }
    series, responses = _Series(station, published, air, hours), responses_of(snapshot, found)
    members = Counter(events.values())

    def page(alert: Alert) -> Page:
        others = members[events[alert.id]] - 1 if alert.id in events else 0
        return _with_response(_page(station, series, alert, others), responses.get(alert.episode.key))

    for severity, (title, text) in texts.items():
        pages = [page(each) for each in air if each.episode.severity == severity]
        if pages or (severity == "alert" and published.revisions):
            sections.append(
                Section(title, text if pages else "No episode raised an alert in this period.", pages=pages)
            )
    faults = [
        each.episode
        for each in found
        if each.episode.topic.kind == "fault" and each.episode.severity == "alert"
    ]
    rows = [
        [
            hour_text(each.start, station.settings.timezone),
            duration(each),
            listed(each.topic.instruments) or "all",
            each.topic.subject,
            fault_note(each.peak.note),
            response_text(responses[each.key]) if each.key in responses else "",
        ]
        for each in reversed(faults[-FAULTS_SHOWN:])
    ]
    if rows:
        header = ["From", "Hours", "Instrument", "Fault", "What was seen", "Response"]
        width = len(header) if any(row[-1] for row in rows) else len(header) - 1
        table = TextTable(header[:width], [row[:width] for row in rows])
        text = "Values that a fault makes suspect are left out of the fits, even if it is marked false."
        sections.append(Section("Instrument faults", text, table=table))
    return sections


def episode_page(snapshot: Snapshot, station: StationState, alert: Alert, others: int) -> Page:
    """One episode's page, from only the hours that it draws. `others` are in its regional event."""
    hours = hours_around(alert.episode, WIND_AROUND, station.timeline.span)
    series = _Series(station, Published.read(snapshot, within=hours), [alert], hours or range(0))
    return _page(station, series, alert, others)


def _with_response(page: Page, response: Response | None) -> Page:
    if response is None:
        return page
    mark = "marked false" if response.kind == "false" else response.kind
    return replace(page, title=f"{page.title} ({mark})", notes=[*page.notes, response_text(response)])


class _Series:
    """The hourly values that the episodes' figures draw: the wind, the sources and the species."""

    def __init__(
        self, station: StationState, published: Published, episodes: Sequence[Alert], hours: range
    ) -> None:
        self._published, self.span = published, hours if episodes else range(0)
        settings, timeline = station.settings, station.timeline
        start, end = self.span.start, self.span.stop
        self._mass_name = settings.mass_name
        limited = {self._column_of(each) for each in episodes} - {None}
        measured = every_column(settings, timeline.species(start, end)) if limited else []
        self._wind = condition_columns(settings)[-2:]
        self._hours = timeline.hours(
            start, end, [*self._wind, *(each for each in measured if each.name in limited)]
        )

    def of(self, alert: Alert, hours: range) -> tuple[str, Matrix]:
        """The name of what to draw, and hours × (value, lower, upper).

        An episode that belongs to no source is drawn as `unexplained`.
        """
        bounds, name, published = np.full((len(hours), 3), np.nan), alert.name, self._published
        if column := self._column_of(alert):
            name = column
            own = [each for each in self._hours.columns if each.name == name]
            bounds[:, 0] = np.fmax.reduce(
                self._hours.of(own).values[self._rows(hours)], axis=1, initial=np.nan
            )
        elif published.revisions:
            name = name if name in published.sources else UNEXPLAINED
            inside = (published.hours >= hours.start) & (published.hours < hours.stop)
            bounds[published.hours[inside] - hours.start] = published.contributions[
                inside, :, published.sources.index(name)
            ]
        return name, bounds

    def _column_of(self, alert: Alert) -> str | None:
        """The measured column that an episode is about, if it is no source's."""
        return {"species": alert.name, "day": self._mass_name}.get(alert.episode.topic.kind)

    def wind(self, hours: range) -> Matrix:
        return self._hours.values[self._rows(hours), :2]

    def _rows(self, hours: range) -> slice:
        return slice(hours.start - self.span.start, hours.stop - self.span.start)


def _page(station: StationState, series: _Series, alert: Alert, others: int) -> Page:
    episode, peak, timezone = alert.episode, alert.episode.peak, station.settings.timezone
    unit = unit_of(alert, station.settings)
    other_stations = "1 other station" if others == 1 else f"{others} other stations"
    facts = {
        "Lasted": duration(episode, " h"),
        "Peak": f"{amount_of(peak.amount, unit)} at {hour_text(episode.peak_hour, timezone)}"
        if peak.amount
        else "",
        "Baseline": "" if peak.usual is None else f"{two_digits(peak.usual)}{unit}",
        "Dose above the baseline": f"{two_digits(episode.dose)}{unit}·h" if unit else "",
        "Elevated species": listed(peak.evidence),
        "Looks like": peak.looks_like,
        "Wind from": wind_of(episode),
        "Regional": f"also at {other_stations}" if others > 0 else "",
    }
    if peak.day:
        means = [f"{name} {mean:.1f}" for name, mean in peak.day.sources if mean is not None]
        facts = {"Mean sources, µg/m³": ", ".join(means) or "unknown"}
    start = civil_times(np.array([episode.start]), timezone)[0]
    title = f"{start:%d %b %Y %H:%M}, {alert.name}: {particulars(alert, station.settings)}"
    facts = {label: text for label, text in facts.items() if text}
    if not (hours := hours_around(episode, SHOWN_AROUND, series.span)):
        return Page(title, facts, [], ["The station's record no longer has these hours."])
    name, bounds = series.of(alert, hours)
    course = episode_chart(
        episode,
        hours,
        timezone,
        bounds[:, :1],
        source_colours([name]),
        unit.strip(),
        (bounds[:, 1:2], bounds[:, 2:]),
    )
    if peak.limit is not None:
        line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": peak.limit, "y1": peak.limit}
        course["layout"]["shapes"].append(line | {"line": {"width": 1, "dash": "dash"}})
        facts["Limit (dashed)"] = f"{peak.limit:g}{unit}"
    wider = hours_around(episode, WIND_AROUND, series.span)
    speed, direction = series.wind(wider).T
    rose = cbpf_surface(series.of(alert, wider)[1][:, 0], direction, speed, 90)
    roses = [polar_panels({"CBPF above the 90th percentile, ±7 days": rose})] if rose else []
    return Page(title, facts, [course, *roses])
