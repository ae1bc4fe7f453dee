"""The measurements: what each record of the store looks like in InfluxDB.

The field `misfit` is Q/Qexp.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aerosource.config import SUM_OF_SPECIES, StationSettings
from aerosource.outputs.episode_wording import day_particulars, particulars, wind_of
from aerosource.outputs.influx.protocol import Point, series
from aerosource.station.decisions.advice import rejection
from aerosource.station.library import UNEXPLAINED, Library
from aerosource.station.readings.reading import Reading
from aerosource.station.state.episode import Alert
from aerosource.station.state.records import PMF, Decision, Origin, Refit, Revision, names_by_id, source_names
from aerosource.times import ALL_TIME, SECONDS_PER_HOUR, Hour, Seconds, start_of
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.means import not_apportioned
from aerosource_models.figures.colours import source_colours

OF_A_STATION = (
    "contribution",
    "category",
    "species",
    "hour",
    "episode",
    "fault",
    "instrument",
    "refit",
    "profile",
    "drift",
)
_BOUNDS = ("value", "lower", "upper")
_BASES, _ORIGINS = ([each.name.lower() for each in kind] for kind in (Basis, Origin))


@dataclass(frozen=True)
class Labels:
    """The names, colours and series of one library's results. The sources end with `unexplained`.

    `names` are by the sources' ids. `sums` has the series of each category, with its sources' positions.
    """

    station: str
    names: dict[str, str]
    sources: list[str]
    colours: list[str]
    contributions: list[str]
    species: list[str]
    mass_name: str
    categories: list[str]
    sums: dict[str, list[int]]

    @classmethod
    def of(cls, station: str, library: Library, decisions: Sequence[Decision], model: str) -> Self:
        names = [*source_names(library, decisions), UNEXPLAINED]
        sums: dict[str, list[int]] = {}
        for k, category in enumerate(library.categories):
            sums.setdefault(series("category", station=station, category=category, model=model), []).append(k)
        return cls(
            station,
            names_by_id(library, decisions),
            names,
            list(source_colours(names).values()),
            [series("contribution", station=station, source=name, model=model) for name in names],
            [
                series("species", station=station, instrument=each, species=name)
                for each, name in library.columns
            ],
            library.mass or SUM_OF_SPECIES,
            library.categories,
            sums,
        )


def result_points(
    revision: Revision,
    labels: Labels,
    settings: StationSettings,
    episodes: Sequence[Alert],
    stale_at: Seconds,
) -> Iterator[Point]:
    outcome, time = revision.outcome, start_of(revision.hour)
    shared = {"state": revision.state, "library": revision.library}
    end = 1000 * float(start_of(revision.hour + 1))  # ms, as Grafana reads a time from a field
    bounds = [dict(zip(_BOUNDS, each, strict=True)) for each in outcome.contributions.T.tolist()]
    for k, name in enumerate(labels.contributions):
        why = {"basis": _BASES[outcome.basis[k]], "reason": outcome.reasons[k], "colour": labels.colours[k]}
        yield Point(name, time, bounds[k] | why | shared | {"category": labels.categories[k]})
    # InfluxQL groups only by tags, and a further tag would split each source's series in two.
    values = outcome.contributions[0]
    complete, adds_up = (not np.isnan(each).any() for each in (values[:-1], values))
    for name, own in labels.sums.items():
        total = float(values[own].sum())
        of_sources = {} if own == [len(values) - 1] else {"value": total}
        yield Point(name, time, of_sources | {"complete": complete, "part": total if adds_up else math.nan})
    primary = revision.model == PMF  # species have no tag for the model
    for name, (value, lower, upper), origin in zip(
        labels.species, outcome.species.T.tolist(), outcome.origins, strict=True
    ):
        if primary and origin != Origin.MISSING:
            yield Point(
                name, time, {"value": value, "lower": lower, "upper": upper, "origin": _ORIGINS[origin]}
            )
    for each in outcome.left_out if primary else ():
        yield Point(
            series("species", station=labels.station, instrument=each.instrument, species=each.name),
            time,
            {"value": each.value, "lower": each.lower, "upper": each.upper, "origin": _ORIGINS[each.origin]},
        )
    present = sorted(
        {each.name for each in episodes if revision.hour in each.episode.alerting_hours(ALL_TIME.stop)}
    )
    top = _dominant(
        outcome.contributions[0, :-1], math.nan if labels.mass_name == SUM_OF_SPECIES else outcome.mass
    )
    summary: dict[str, float | str] = {
        "mass": outcome.mass,
        "not_apportioned": float(not_apportioned(values[None], np.array([outcome.mass]))[0]),
        "mass_name": labels.mass_name,
        "misfit": outcome.q_over_qexp,
        "measured": outcome.origins.count(Origin.MEASURED) + outcome.origins.count(Origin.BELOW_LIMIT),
        "filled": outcome.origins.count(Origin.FILLED),
        "dominant": "" if top is None else labels.sources[top],
        "dominant_value": math.nan if top is None else bounds[top]["value"],
        "colour": "" if top is None else labels.colours[top],
        "open_episodes": len(present),
        "episodes": ", ".join(present),
        "end": end,
        "stale_at": 1000 * float(stale_at),  # ms
    }
    if settings.latitude is not None and settings.longitude is not None:
        summary |= {"latitude": settings.latitude, "longitude": settings.longitude}
    yield Point(series("hour", station=labels.station, model=revision.model), time, summary | shared)


def episode_point(alert: Alert, settings: StationSettings) -> Point:
    """At its start. Every field is always stated, so that a revision leaves nothing of the one before."""
    episode, peak, time = alert.episode, alert.episode.peak, start_of(alert.episode.start)
    fields: dict[str, float | str] = {
        "severity": episode.severity,
        "open": not episode.closed,
        "end": 1000 * float(start_of(episode.until)),  # ms
        "text": particulars(alert, settings),
        "id": alert.id,
    }
    if peak.amount is None:
        instruments = " ".join(episode.topic.instruments) or "all"
        return Point(
            series("fault", station=alert.station, instrument=instruments, fault=alert.name), time, fields
        )
    fields |= {
        "peak": peak.amount[0],
        "dose": math.nan if peak.day else episode.dose,
        "evidence": " ".join(peak.evidence),
        "looks_like": peak.looks_like,
        "wind": wind_of(episode),
        "note": day_particulars(peak),
        "colour": source_colours([alert.name])[alert.name],
    }
    return Point(series("episode", station=alert.station, source=alert.name), time, fields)


def _dominant(values: np.ndarray, measured_mass: float) -> int | None:
    """The largest source, unless one without a value could be larger."""
    known = np.nan_to_num(values)
    top = int(known.argmax())
    certain = not np.isnan(values).any() or known[top] > measured_mass - known.sum()
    return top if certain and known[top] > 0 else None


def instrument_points(
    station: str, settings: StationSettings, hour: Hour, readings: Sequence[Reading]
) -> Iterator[Point]:
    for instrument in settings.instruments:
        own = [each for each in readings if each.instrument == instrument and hour in each.hours]
        rejected = sorted(each.reason for each in own if not each.usable)
        sampled = sum(
            float(min(each.end, start_of(hour + 1)) - max(each.start, start_of(hour)))
            for each in own
            if each.usable and each.columns
        )
        fields: dict[str, float | str] = {
            "coverage": min(sampled / float(SECONDS_PER_HOUR), 1),
            "rejected": len(rejected),
            "questionable": sum(each.status == "questionable" for each in own),
            "reason": rejected[0] if rejected else "",
        }
        yield Point(series("instrument", station=station, instrument=instrument), start_of(hour), fields)


def window_points(
    station: str, refit: Refit, library: Library, decisions: Sequence[Decision]
) -> Iterator[Point]:
    labels = Labels.of(station, library, decisions, refit.model)
    time, model = start_of(refit.window_end), library.model
    health: dict[str, float | str] = {
        "accepted": refit.profiles is not None,
        "runs": refit.accepted_runs if refit.model == PMF else math.nan,
        "hours": refit.hours,
        "misfit": refit.q_over_qexp,
        "reason": rejection(refit, library, decisions),
        "library": library.version,
    }
    if sampling := refit.sampling:
        health |= {"rhat": sampling.rhat_max, "ess": sampling.ess_min, "proposal": sampling.proposal or ""}
    yield Point(series("refit", station=station, model=refit.model), time, health)
    fixed = model.profiles.values
    fitted = refit.profiles.bounds if refit.profiles else np.full((3, *fixed.shape), np.nan)
    for k, (source, colour) in enumerate(zip(labels.sources[:-1], labels.colours, strict=False)):
        tags = {"station": station, "model": refit.model, "source": source}
        for j, (instrument, species) in enumerate(library.columns):
            fields = dict(zip(_BOUNDS, fitted[:, k, j].tolist(), strict=True)) | {
                "library_value": fixed[k, j],
                "share": library.shares[k, j],
                "tracer": model.tracers[k, j],
                "colour": colour,
            }
            yield Point(series("profile", **tags, instrument=instrument, species=species), time, fields)
        tracers = model.tracers[k] & (fixed[k] > 0)
        if refit.profiles and tracers.any():
            drift = np.abs(fitted[0, k, tracers] / fixed[k, tracers] - 1).mean()
            yield Point(series("drift", **tags), time, {"drift": drift, "colour": colour})


def service_point(role: str, instance: str, time: Seconds, figures: Mapping[str, float]) -> Point:
    return Point(series("service", role=role, instance=instance), Seconds(int(time)), figures)
