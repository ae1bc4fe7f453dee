"""A station's figures, as the report draws them, for a notebook."""

from aerosource.api.arguments import check_mean, check_model
from aerosource.api.connection import Connection
from aerosource.api.periods import TimeLike, span_of
from aerosource.api.stale_results import warn_if_stale
from aerosource.errors import InputError
from aerosource.outputs.report.evidence import wind_roses
from aerosource.outputs.report.means import StationMeans, means_section, suitable_period
from aerosource.outputs.report.station_figures import StationFigures
from aerosource.outputs.tables.means import Averager, Averaging
from aerosource.outputs.tables.published import Published
from aerosource.outputs.tables.staleness import staleness
from aerosource.station.jobs.evidence import library_evidence
from aerosource_models.figures.notebook import Figures
from aerosource_models.figures.polar import polar_panels


def station_figures(
    connection: Connection,
    name: str,
    start: TimeLike | None,
    end: TimeLike | None,
    mean: Averaging | None,
    model: str,
) -> Figures:
    check_mean(mean)
    check_model(model)
    settings = connection.station(name)
    span = span_of(start, end, settings.timezone)
    with connection.snapshot(name) as snapshot:
        published = Published.read(snapshot, model=model, within=span.hours)
        if not published.revisions:
            raise InputError(f"'{name}' has no {model} results to draw {span}; its status says why")
        station, newest = snapshot.station(settings), published.revisions[-1].library
        stale = staleness(snapshot, station, span.hours, model)
        roses = wind_roses(library_evidence(station, published.libraries[newest], published.span.stop))
    averager, period = Averager(published, settings.timezone), mean or suitable_period(len(published.span))
    drawn = StationFigures(averager)
    stack, intervals = drawn.hourly_series()
    against_time = {"contributions": stack, "intervals": intervals, "coverage": drawn.coverage()}
    for each in against_time.values():
        each["layout"]["xaxis"] = each["layout"]["xaxis"] | {"title": {"text": f"Time ({settings.timezone})"}}
    figures = against_time | {
        "means": means_section(averager, StationMeans.of(averager, period), period).figure,
        "profiles": drawn.profiles(newest, settings),
        "diurnal_cycles": drawn.diurnal_cycles(),
        "weekly_cycles": drawn.weekly_cycles(),
        "wind": polar_panels(roses) if roses else None,
        "mass_closure": drawn.mass_closure(),
    }
    warn_if_stale(f"{name}: {cause}" for cause in stale)
    return Figures({key: each.copy for key, each in figures.items() if each}, drawn.times)
