"""The report's episodes, each with a page of its own, and its instruments' faults."""

from collections.abc import Mapping, Sequence

import numpy as np

from aerosource.outputs.document import Page, Section, TextTable
from aerosource.outputs.episode_wording import amount_of, hour_text, particulars, two_digits, wind_of
from aerosource.outputs.tables.means import civil_times
from aerosource.outputs.tables.published import Published
from aerosource.phrases import listed
from aerosource.station.covariates import condition_columns
from aerosource.station.library import UNEXPLAINED
from aerosource.station.state.episode import Alert, Episode
from aerosource.station.state.station import StationState
from aerosource.station.suspect_values import every_column
from aerosource.times import HOURS_PER_DAY
from aerosource_models.arrays import Matrix
from aerosource_models.figures import charts
from aerosource_models.figures.colours import source_colours
from aerosource_models.figures.polar import polar_panels
from aerosource_models.wind import cbpf

SHOWN_AROUND = HOURS_PER_DAY  # h on each side of an episode
WIND_AROUND = 7 * HOURS_PER_DAY  # h on each side, for the polar plot
LONGEST_SHOWN = 14 * HOURS_PER_DAY  # h of an episode
FAULTS_SHOWN = 50


def episode_sections(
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
    series = _Series(station, published, air, hours)
    for severity, (title, text) in texts.items():
        pages = [_page(station, series, each, events) for each in air if each.episode.severity == severity]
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
            _duration(each),
            listed(each.topic.instruments) or "all",
            each.topic.subject,
            each.peak.note,
        ]
        for each in reversed(faults[-FAULTS_SHOWN:])
    ]
    if rows:
        table = TextTable(["From", "Hours", "Instrument", "Fault", "What was seen"], rows)
        text = "Values that a fault makes suspect are left out of the fits."
        sections.append(Section("Instrument faults", text, table=table))
    return sections


def _duration(episode: Episode, unit: str = "") -> str:
    hours = f"{episode.until - episode.start}{unit}"
    return hours if episode.closed else f"{hours} so far"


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

    def around(self, alert: Alert, reach: int) -> range:
        start = max(alert.episode.start, self.span.start)
        end = min(alert.episode.until, start + LONGEST_SHOWN)
        return range(max(start - reach, self.span.start), min(end + reach, self.span.stop))


def _page(station: StationState, series: _Series, alert: Alert, events: Mapping[str, str]) -> Page:
    episode, peak, timezone = alert.episode, alert.episode.peak, station.settings.timezone
    others = sum(event == events.get(alert.id) for event in events.values()) - 1
    other_stations = "1 other station" if others == 1 else f"{others} other stations"
    facts = {
        "Lasted": _duration(episode, " h"),
        "Peak": f"{amount_of(peak.amount)} at {hour_text(episode.peak_hour, timezone)}"
        if peak.amount
        else "",
        "Baseline": "" if peak.usual is None else f"{two_digits(peak.usual)} µg/m³",
        "Dose above the baseline": f"{two_digits(episode.dose)} µg/m³·h",
        "Elevated species": listed(peak.evidence),
        "Looks like": peak.looks_like,
        "Wind from": wind_of(episode),
        "Regional": f"also at {other_stations}" if others > 0 else "",
    }
    if peak.day:
        means = [f"{name} {mean:.1f}" for name, mean in peak.day.sources if mean is not None]
        facts = {"Mean sources, µg/m³": ", ".join(means) or "unknown"}
    hours = series.around(alert, SHOWN_AROUND)
    name, bounds = series.of(alert, hours)
    civil = civil_times(np.array([*hours, episode.start, episode.until]), timezone)
    times, (start, end) = (
        civil[:-2].strftime("%Y-%m-%d %H:30").tolist(),
        civil[-2:].strftime("%Y-%m-%d %H:00"),
    )
    course = charts.series_panels(
        bounds[:, :1], source_colours([name]), "µg/m³", (bounds[:, 1:2], bounds[:, 2:]), times=times
    )
    shade = {"type": "rect", "x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    course["layout"] |= {"height": 360, "shapes": [shade | {"fillcolor": "#f2f4f7", "line": {"width": 0}}]}
    course["layout"]["yaxis"]["domain"] = [0, 1]
    wider = series.around(alert, WIND_AROUND)
    speed, direction = series.wind(wider).T
    rose = cbpf(series.of(alert, wider)[1][:, 0], direction, speed)
    roses = [polar_panels({"CBPF above the 90th percentile, ±7 days": rose})] if rose else []
    title = f"{civil[-2]:%d %b %Y %H:%M}, {alert.name}: {particulars(alert, station.settings)}"
    return Page(title, {label: text for label, text in facts.items() if text}, [course, *roses])
