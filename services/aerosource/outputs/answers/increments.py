"""Local or regional? Each category's mean at a station, less that at its background station."""

from collections.abc import Iterator

import numpy as np

from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.words import count, number, percent, ranged, spoken
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import UNIT, mass_bars
from aerosource.outputs.tables.categories import by_category
from aerosource.outputs.tables.means import Mean
from aerosource.phrases import listed
from aerosource.times import HOURS_PER_DAY
from aerosource_models.apportionment.mass_limit import MASS_ERROR
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.archetypes.catalogue import OTHER
from aerosource_models.arrays import Indices, Matrix
from aerosource_models.chemistry import total_rank
from aerosource_models.statistics import Z90, variance_of

QUESTION = "Local or regional?"
LEAST_DAYS = 7  # of hours that both stations have; chosen
NOTE = (
    "The increment is the station's mean less the background's, in the hours that both have. It is local only"
    " if the background has the same regional air, and none of the town's. Each station has its own library,"
    " so a category that one lacks may be part of another there."
)


def increments(record: Record, around: Surroundings) -> Answer:
    if not (name := record.settings.background):
        raise NeedsError("This needs a station outside the town: name it with 'background' in the settings.")
    record.need_results()
    with around.open(name, record) as other:
        hours = np.intersect1d(_complete_hours(record), _complete_hours(other))
        if len(hours) < LEAST_DAYS * HOURS_PER_DAY:
            raise NeedsError(
                f"This needs {LEAST_DAYS} days of hours with a mass and sources at both this station and"
                f" {name}; they share {count(len(hours), 'hour')}."
            )
        masses = record.published.mass_name, other.published.mass_name
        if masses[0] != masses[1] and (
            total_rank(masses[0]) is None or len(set(map(total_rank, masses))) > 1
        ):
            raise NeedsError(f"This needs one kind of mass at both stations, and they have {listed(masses)}.")
        means = record.averager.over(hours), other.averager.over(hours)
    categories = list(
        dict.fromkeys([*means[0].categories[:-1], *means[1].categories[:-1], means[0].categories[-1]])
    )
    here, there = (by_category(each, [name for name in categories if name]) for each in means)
    ours, theirs = _with_mass(here), _with_mass(there)
    ours[1:, -2] = theirs[1:, -2] = np.nan  # the unexplained mass is only a remainder
    reach = Z90 * np.sqrt(variance_of(np.abs(ours)) + variance_of(np.abs(theirs)))
    more = ours[0] - theirs[0] + np.outer([0, -1, 1], reach)
    more[0] = ours[0] - theirs[0]  # also where there is no interval
    names = [*here.categories, masses[0]]
    if OTHER in names:  # two stations' unnamed sources are not one source
        more[:, names.index(OTHER)] = np.nan
    rows = [
        {"background": name, "category": each, "at_station": ours[0, k], "at_background": theirs[0, k]}
        | dict(zip(("value", "lower", "upper"), more[:, k], strict=True), hours=len(hours))
        for k, each in enumerate(names)
    ]
    cells = [
        [each, number(ours[0, k]), number(theirs[0, k]), ranged(more[:, k], "")]
        for k, each in enumerate(names)
    ]
    table = TextTable(["Category", f"{record.name}, {UNIT}", name, "Increment (90% interval)"], cells)
    bars = mass_bars([record.name, name], [here, there], here.categories, masses[0])
    length = record.published.sample_hours
    shared = count(round(len(hours) / length), "sample" if length > 1 else "hour")
    sentences = list(_sentences(names, ours, theirs, more, name, shared))
    drawn = [Section("The two stations", "", bars, table)]
    return Answer(
        record.name, QUESTION, sentences, tables_of(record.name, increments=rows), [NOTE], drawn=drawn
    )


def _complete_hours(record: Record) -> Indices:
    published = record.published
    if not published.revisions:
        return published.hours
    with_sources = (~np.isnan(published.contributions[:, 0, :-1])).any(axis=1)
    return published.hours[with_sources & ~np.isnan(published.named_mass)]


def _with_mass(mean: Mean) -> Matrix:
    """(Value, lower, upper) × the categories that have enough hours, and then the mass."""
    mass = mean.mass * (1 + Z90 * MASS_ERROR * np.array([0, -1, 1]))
    return np.column_stack([np.where(mean.capture >= LEAST_CAPTURE, mean.bounds, np.nan), mass])


def _sentences(
    names: list[str], ours: Matrix, theirs: Matrix, more: Matrix, other: str, shared: str
) -> Iterator[str]:
    text = (
        f"In the {shared} that both have, {names[-1]} averaged {number(ours[0, -1])} {UNIT} here and"
        f" {number(theirs[0, -1])} at {other}"
    )
    if more[1, -1] > 0:
        yield (
            f"{text}: an increment of {ranged(more[:, -1], '')}, or {percent(more[0, -1] / ours[0, -1])} of"
            " the mass here."
        )
    else:
        yield f"{text}, so the mass shows no increment beyond the monitors' errors."
    ranked = np.argsort(-np.nan_to_num(ours[0, :-2] - np.nan_to_num(theirs[0, :-2]))).tolist()
    if local := [f"{ranged(more[:, k], '')} for {spoken(names[k])}" for k in ranked if more[1, k] > 0]:
        yield f"The increments that stand out, in {UNIT}, are {listed(local)}."
    if alike := [spoken(names[k]) for k in ranked if more[1, k] <= 0 <= more[2, k]]:
        yield f"No increment can be shown for {listed(alike)}."
    if lower := [spoken(names[k]) for k in ranked if more[2, k] < 0]:
        yield f"There is more {listed(lower)} at {other} than here, so it is no background for that."
    if alone := [
        f"{spoken(names[k])} ({number(ours[0, k])})"
        for k in ranked
        if np.isnan(more[0, k]) and ours[0, k] > 0
    ]:
        yield (
            f"There is nothing at {other} to compare with {listed(alone)}, so the increment may be any part"
            " of that."
        )
