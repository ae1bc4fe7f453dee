"""What if a source fell? The mean, and the days over the limit."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from aerosource.errors import InputError, NotFoundError, nearest
from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.record import Record
from aerosource.outputs.answers.words import (
    NATURAL,
    SECONDARY,
    capital,
    count,
    percent,
    spoken,
    weak_evidence,
)
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.evidence import with_interval
from aerosource.outputs.report.limit_days import LimitDays
from aerosource.outputs.report.means import NONE, UNIT, amount, part_colours
from aerosource.phrases import listed
from aerosource_models.answers.scenario import DaysOver, days_over, removed_mass
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.archetypes.catalogue import FIREWORKS
from aerosource_models.arrays import Matrix, Vector

QUESTION = "What if a source fell?"
USUAL_CUT = 0.3
_LEAST_CUT = 1e-9
NOT_IN_PROPORTION = (
    "Secondary sources, such as sulfate and nitrate, form in the air and do not scale so: they need not fall"
    " in proportion to the gases that make them, and a cut in another source may lower them too."
)
AT_MOST = (
    "Not all of that need be natural, as the dust also holds that of roads and building sites, and the salt"
    " any from roads. A legal deduction needs further evidence."
)
METHOD = (
    "Each source's own mass is taken from the measured one, with the weather as it was. Intervals are of 90%."
)


class Scenarios:
    """A record's mean and its days over the `limit`, after any cuts. By default it is the station's limit."""

    def __init__(self, record: Record, limit: float | None = None) -> None:
        record.need_results()
        if not record.published.measured_mass:
            raise NeedsError("This needs a measured mass: set 'mass' for the instrument that has it.")
        self.record, self.whole, self.sources = record, record.whole, record.published.sources
        if np.isnan(self.whole.mass):
            raise NeedsError(
                f"This needs {record.published.mass_name} in {LEAST_CAPTURE:.0%} of the hours with a result."
            )
        self.days = LimitDays.of(record.averager, record.settings, limit)

    def shares(self, cuts: Mapping[str, float]) -> Vector:
        """For each source. A name is that of a source, or else of a category."""
        categories, shares = self.whole.categories[:-1], np.full(len(self.sources), np.nan)
        for name, share in cuts.items():
            own = (
                [self.sources.index(name)]
                if name in self.sources[:-1]
                else np.flatnonzero(np.array(categories) == name).tolist()
            )
            if not own and name in {FIREWORKS, *(each.category for each in self.record.settings.catalogue)}:
                raise NeedsError(
                    f"This needs a source '{name}', and the station has only {listed(self.sources[:-1])}."
                )
            if not own:
                raise NotFoundError(
                    f"there is no source '{name}'; {nearest(name, [*self.sources[:-1], *categories])}", "cuts"
                )
            if not np.isnan(shares[own]).all():
                raise InputError(f"'{name}' names a source that is cut already", "cuts")
            shares[own] = share
        return np.nan_to_num(shares)

    @property
    def natural(self) -> Vector:
        return np.isin(self.whole.categories, NATURAL).astype(float)

    def mean(self, shares: Vector) -> Vector:
        """The mass after the cuts, with its interval. NaN if a source that is cut has too few hours."""
        whole, cut = self.whole, shares > 0
        if not (whole.capture[cut] >= LEAST_CAPTURE * whole.mass_capture).all():
            return np.full(3, np.nan)
        draws = whole.mass - removed_mass(whole.bounds[None], whole.lasting[None], shares)
        return np.maximum(
            [whole.mass - whole.bounds[0, cut] @ shares[cut], *np.quantile(draws, [0.05, 0.95])], 0
        )

    def over(self, shares: Vector) -> DaysOver | None:
        return days_over(*self._over, shares, self.days.limit) if self.days else None

    @cached_property
    def _over(self) -> tuple[Vector, Matrix, Matrix, Vector]:
        """The days over the limit, as `days_over` takes them. One of few hours is left open."""
        days, hourly, width = (
            self.days.over if self.days else [],
            self.record.published.named_mass,
            len(self.sources),
        )
        enough = np.array(
            [(~np.isnan(hourly[day.rows])).sum() >= LEAST_CAPTURE * day.length for day in days], bool
        )
        bounds = np.array([day.bounds for day in days]).reshape(-1, 3, width)
        bounds[~enough] = np.nan
        mass, lasting = np.array([day.mass for day in days]), np.array([day.lasting for day in days])
        open_mass = np.where(
            enough, np.maximum(mass - np.nansum(bounds[:, 1, :-1], axis=1), 0), mass / _LEAST_CUT
        )
        return mass, bounds, lasting.reshape(-1, width), open_mass

    def row(self, name: str, shares: Vector) -> dict[str, object]:
        row: dict[str, object] = {"scenario": name, "mass": self.whole.mass}
        row |= dict(zip(("value", "lower", "upper"), self.mean(shares), strict=True))
        if self.days and (over := self.over(shares)):
            row |= dict(zip(("days", "days_lower", "days_upper"), over.count, strict=True))
            row |= {
                "limit": self.days.limit,
                "days_now": len(self.days.over),
                "days_open": int(over.unjudged.sum()),
            }
            row["days_unmeasured"] = self.days.unjudged
        return row

    def natural_sentences(self) -> Iterator[str]:
        names = [spoken(name) for name, share in zip(self.sources, self.natural, strict=True) if share]
        if names and self.days and self.days.over and (over := self.over(self.natural)):
            every, (best, fewest, most) = len(self.days.over), over.count
            put = _counted((every - best, every - most, every - fewest))
            yield f"{capital(listed(names))} put {put} of the {count(every, 'day')} over the limit. {AT_MOST}"


def scenario(
    record: Record, cuts: Mapping[str, float], natural: bool = False, limit: float | None = None
) -> Answer:
    """With no cut, each source is cut in turn."""
    scenarios = Scenarios(record, limit)
    if natural and not scenarios.natural.any():
        raise NeedsError("This needs a source of dust or sea salt, and the station has neither.")
    if not (cuts or natural):
        return _each_in_turn(scenarios)
    shares = np.maximum(scenarios.shares(cuts), scenarios.natural * natural)
    name, over, days = _name(scenarios, shares), scenarios.over(shares), scenarios.days
    sentences = [" ".join(_sentences(scenarios, name, shares))]
    if (shares == scenarios.natural).all():
        sentences += scenarios.natural_sentences()
    rows, cells = [], []
    for i, day in enumerate(days.over if days and over else ()):
        assert over
        left = dict(zip(("value", "lower", "upper"), over.remaining[:, i], strict=True))
        rows.append({"date": day.label, "mass": day.mass, **left, "probability": over.probability[i]})
        at_most = "at most " if np.isnan(left["value"]) and over.probability[i] < 1 else ""
        chance = "cannot be judged" if over.unjudged[i] else at_most + percent(over.probability[i])
        cells.append([day.label, amount(day.mass), with_interval(over.remaining[:, i]), chance])
    header = [
        "Day over the limit",
        f"Measured, {UNIT}",
        "After the cut (90% interval)",
        "Chance that it stays over",
    ]
    drawn = [Section("Days", table=TextTable(header, cells, dense=True))] if cells else []
    tables = tables_of(record.name, scenario=[scenarios.row(name, shares)], scenario_days=rows)
    return Answer(record.name, QUESTION, [*sentences, NOT_IN_PROPORTION], tables, [METHOD], drawn=drawn)


def _each_in_turn(scenarios: Scenarios) -> Answer:
    record, whole = scenarios.record, scenarios.whole
    ranked = [k for k in np.argsort(-whole.bounds[0, :-1]).tolist() if whole.bounds[0, k] > 0]
    cuts = {scenarios.sources[k]: USUAL_CUT * np.eye(len(scenarios.sources))[k] for k in ranked}
    cells = [
        [
            name,
            with_interval(scenarios.mean(shares)),
            _counted(over.count) if (over := scenarios.over(shares)) else NONE,
        ]
        for name, shares in cuts.items()
    ]
    colours = part_colours(scenarios.sources)
    now = ["Nothing", amount(whole.mass), str(len(scenarios.days.over)) if scenarios.days else NONE]
    header = [f"Cut by {USUAL_CUT:.0%}", f"Mean {record.published.mass_name}, {UNIT}", "Days over the limit"]
    table = TextTable(header, [now, *cells], ["", *(colours[name] for name in cuts)])
    primary = [name for name in cuts if record.category_of(name) not in (*SECONDARY, *NATURAL)]
    first = [
        " ".join(
            [
                f"Of the sources that people emit directly, {spoken(name)} is the largest.",
                *_sentences(scenarios, _name(scenarios, cuts[name]), cuts[name]),
            ]
        )
        for name in primary[:1]
    ]
    sentences = [*first, *scenarios.natural_sentences(), NOT_IN_PROPORTION]
    rows = [scenarios.row(_name(scenarios, shares), shares) for shares in cuts.values()]
    tables = tables_of(record.name, scenario=rows, scenario_days=[])
    return Answer(
        record.name, QUESTION, sentences, tables, [METHOD], drawn=[Section("Each source", table=table)]
    )


def _name(scenarios: Scenarios, shares: Vector) -> str:
    """Such as '30% less traffic and no dust'."""
    cut = [(spoken(name), share) for name, share in zip(scenarios.sources, shares, strict=True) if share]
    return (
        listed([f"no {name}" if share == 1 else f"{100 * share:g}% less {name}" for name, share in cut])
        or "no cut"
    )


def _counted(bounds: tuple[int, int, int]) -> str:
    best, lower, upper = bounds
    return f"{best}" if lower == upper else f"{best} ({lower} to {upper})"


def _sentences(scenarios: Scenarios, name: str, shares: Vector) -> Iterator[str]:
    mass, mean, days = scenarios.record.published.mass_name, scenarios.mean(shares), scenarios.days
    if np.isnan(mean[0]):
        yield (
            f"The mean with {name} cannot be given, as that needs the source in {LEAST_CAPTURE:.0%} of the"
            " hours."
        )
    else:
        ends = f"{amount(mean[1], mean[0])} to {amount(mean[2], mean[0])}"
        yield (
            f"With {name}, {mass} would have averaged {amount(mean[0])} {UNIT} ({ends}), in place of"
            f" {amount(scenarios.whole.mass)}."
        )
    if not (days and (over := scenarios.over(shares))):
        yield f"To count days needs a daily limit for {mass}: set 'daily_limit', or give a `limit`."
        return
    limit, judged = f"the limit of {days.limit:g} {UNIT}", len(days.over) + len(days.within)
    if days.over:
        yield (
            f"Of {count(judged, 'day')}, {_counted(over.count)} would have been over {limit}, in place of"
            f" {len(days.over)}."
        )
    else:
        yield f"None of the {count(judged, 'day')} was over {limit} as it was."
    if open_days := int(over.unjudged.sum()):
        yield (
            f"That counts {count(open_days, 'day')} that cannot be judged, for lack of measurements, as"
            " staying over; the lower end does not."
        )
    if days.unjudged:
        yield f"Another {count(days.unjudged, 'day')} cannot be judged at all, as {mass} is lacking."
    record = scenarios.record
    cut = [name for name, share in zip(scenarios.sources, shares, strict=True) if share]
    if kin := [
        spoken(each) for each in scenarios.sources[:-1] if each not in cut and record.category_of(each) in cut
    ]:
        yield f"That does not cut {listed(kin)}, though the category is the same."
    yield from weak_evidence([each for each in cut if each in record.poor])
