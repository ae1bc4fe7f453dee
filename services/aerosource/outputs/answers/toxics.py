"""Which source matters for health? Regulated metals by source, and the user's own weights."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aerosource.outputs.answers.answer import Answer, NeedsError, tables_of
from aerosource.outputs.answers.record import Record
from aerosource.outputs.answers.words import capital, number, percent, ranged, spoken
from aerosource.outputs.document import Section, TextTable
from aerosource.outputs.report.means import NONE, UNIT, part_colours
from aerosource.phrases import listed
from aerosource.readers.parsing.names import loose, meaning
from aerosource.readers.weights import Measure
from aerosource.station.library import UNEXPLAINED
from aerosource.station.readings.species_labels import species_labels
from aerosource.station.state.records import Origin, source_names
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.arrays import Matrix, Vector
from aerosource_models.chemistry import identify, total_rank
from aerosource_models.figures.periods import share_bars
from aerosource_models.sources import Profiles
from aerosource_models.statistics import Z90, interval, variance_of

QUESTION = "Which source matters for health?"
TOTAL = "total"
# The total content in PM10 over a calendar year, in µg/m³. As, Cd and Ni have target values in Directive
# 2004/107/EC, annex I. Pb has a limit value in Directive 2008/50/EC, annex XI.
EU_VALUES = {"As": 0.006, "Cd": 0.005, "Ni": 0.020, "Pb": 0.5}
NAMES = {"As": "Arsenic", "Cd": "Cadmium", "Ni": "Nickel", "Pb": "Lead"}
LAW = (
    "The EU's values are for the content of PM10, over a calendar year: target values for As, Cd and Ni "
    "(Directive 2004/107/EC, annex I), and a limit value for Pb (Directive 2008/50/EC, annex XI)."
)
# These are chosen.
OFTEN_BELOW = 0.1  # share of the measured hours below the detection limit, from which that is said
MOSTLY_NOISE = 0.5  # share of a mean that such values give, from which only its upper end is known
LEAST_MEASURED = 0.25  # share of the period in which a species must be measured
NAMED_SHARE = 0.15
A_YEAR = 350 * 24  # h


@dataclass(frozen=True)
class _Split:
    """A species or a measure. `parts` is (value, lower, upper) × sources, and `total` those three of all."""

    name: str
    unit: str
    total: Vector
    parts: Matrix
    limit: float = np.nan
    note: str = ""


class _Loads:
    """Each source's mean load of each species, from the profiles on which its hours rest."""

    def __init__(self, record: Record) -> None:
        self.record, self.published, self.whole = record, record.published, record.whole

    @cached_property
    def profiles(self) -> tuple[Matrix, Matrix]:
        """Sources × species: the values and deviations, weighted by mass. NaN if no library has the pair."""
        published, hours = self.published, defaultdict(list)
        for row, revision in enumerate(published.revisions):
            hours[revision.library, revision.refits].append(row)
        wanted = {inputs for _, own in hours for inputs in own}
        refits = self.record.snapshot.refits_from(wanted, self.record.model) if wanted else {}
        sums = np.zeros((3, len(published.sources), len(published.species)))
        for (version, own), rows in hours.items():
            library = published.libraries[version]
            windows = [each for inputs in own if (each := refits[inputs].profiles)]
            profiles = Profiles.pooled(windows) if windows else library.model.profiles
            k = [published.sources.index(name) for name in source_names(library, published.decisions)]
            j = [published.species.index(column) for column in library.columns]
            mass = np.nansum(published.contributions[rows, 0][:, k], axis=0)[:, None] + 1e-30
            terms = np.broadcast_arrays(mass * profiles.values, mass * profiles.deviation, mass)
            sums[np.ix_(range(3), k, j)] += terms
        value, deviation = sums[:2] / np.where(sums[2] > 0, sums[2], np.nan)
        return value, deviation

    def weighted(self, per_microgram: Vector, deviation: Vector) -> Matrix:
        """(Value, lower, upper) × sources, of each source's mean times a weight that has this deviation."""
        mean, variance = self.whole.bounds[0], self.whole.variance
        total = variance * (per_microgram**2 + deviation**2) + (mean * deviation) ** 2
        value = mean * per_microgram
        signed = value + np.outer([0, -Z90, Z90], np.sqrt(total))
        return np.where(value >= 0, interval(np.abs(value), total), signed)

    def metals(self) -> Iterator[_Split]:
        published, averager = self.published, self.record.averager
        means = averager.species(averager.whole, least_capture=LEAST_MEASURED)
        for j, label in enumerate(species_labels(published.species)):
            identity, origins = identify(published.species[j].name), published.origins[:, j]
            measured = means.capture[j] - means.inferred[j]
            if identity.kind != "element" or identity.formula not in EU_VALUES or measured < LEAST_MEASURED:
                continue
            # A non-detect counts as about half its limit, and may be anything from nothing to all of it.
            values, _, upper = published.filled[:, :, j].T
            in_noise = (origins < Origin.FILLED) & (Z90 * values <= upper - values)  # under its uncertainty
            below = (origins == Origin.BELOW_LIMIT) | in_noise
            guessed = abs(values[below].sum()) / (origins != Origin.MISSING).sum()
            total = np.maximum(means.bounds[:, j] + [0, -guessed, guessed], 0)
            parts = self.weighted(*(each[:, j] for each in self.profiles))
            share, is_fitted = below.sum() / (origins < Origin.FILLED).sum(), not np.isnan(parts[0]).all()
            notes = []
            if share >= OFTEN_BELOW:
                notes.append(f"within the noise in {percent(share)} of the measurements")
            if measured < LEAST_CAPTURE:
                notes.append(f"measured in only {percent(measured)} of the hours")
            if not is_fitted:
                notes.append("left out of the fit, so its sources are unknown")
            # Noise that is cut off at zero has a mean of its own.
            if guessed >= MOSTLY_NOISE * total[0] or (not is_fitted and share >= OFTEN_BELOW):
                total[:2], parts = (np.nan, 0), parts * np.nan
            elif is_fitted:
                parts = _within_total(parts, total)
            yield _Split(label, UNIT, total, parts, EU_VALUES[identity.formula], listed(notes))

    def measure(self, measure: Measure) -> _Split:
        published, unused = self.published, set(measure.weights)
        if measure.by_species:
            weights, errors = np.zeros((2, len(published.species)))
            fitted = ~np.isnan(self.profiles[0]).all(axis=0)
            for name, given in measure.weights.items():
                alike = [
                    j for j in np.flatnonzero(fitted) if meaning(published.species[j].name) == meaning(name)
                ]
                if alike:  # of two instruments that measure it, one counts
                    weights[alike[0]], errors[alike[0]] = given
                    unused.remove(name)
            value, deviation = (np.nan_to_num(each) for each in self.profiles)
            own = value @ weights, np.sqrt((deviation @ np.abs(weights)) ** 2 + value**2 @ errors**2)
            parts = self.weighted(*own) if len(unused) < len(measure.weights) else self.whole.bounds * np.nan
        else:
            spelt = {loose(name): name for name in measure.weights}
            pairs = zip(published.sources, self.whole.categories, strict=True)
            names = [spelt.get(loose(source)) or spelt.get(loose(category), "") for source, category in pairs]
            unused -= set(names)
            parts = self.weighted(
                *np.array([measure.weights.get(name, (np.nan, np.nan)) for name in names]).T
            )
        parts[:, -1] = np.nan
        lacking = [
            name for name, value in zip(published.sources[:-1], parts[0], strict=False) if np.isnan(value)
        ]
        notes = [f"there is no weight for {listed(lacking)}"] if lacking and not measure.by_species else []
        if unused:
            notes.append(
                f"the station {'fits no' if measure.by_species else 'has no source'}"
                f" {listed(sorted(unused), 'or')}"
            )
        reach = np.sqrt(np.nansum((parts[1:] - parts[0]) ** 2, axis=1))
        total = np.nansum(parts[0]) + np.array([0, -reach[0], reach[1]])
        return _Split(
            measure.name,
            measure.unit,
            total * (np.nan if np.isnan(parts[0]).all() else 1),
            parts,
            note="; ".join(notes),
        )


def _within_total(parts: Matrix, total: Vector) -> Matrix:
    """Add the part that fits no source. The sum is measured, so what one source gains, others lose."""
    value = parts[0, :-1]
    variance, rest = variance_of(parts[:, :-1]), total[0] - np.nansum(value)
    every = np.nansum(variance) + rest**2 + variance_of(total)
    bounds = interval(value, variance * (1 - variance / max(every, 1e-300)))
    bounds[2] = np.minimum(bounds[2], np.maximum(total[2], value))
    return np.column_stack([bounds, [rest, np.nan, np.nan]])


def toxics(record: Record, measures: Sequence[Measure] = ()) -> Answer:
    loads, sources = _Loads(record), record.published.sources
    metals = sorted(loads.metals(), key=lambda each: -np.nan_to_num(each.total[0] / each.limit))
    splits = [*metals, *map(loads.measure, measures)]
    if not splits:
        raise NeedsError(
            f"This needs {listed(list(EU_VALUES), 'or')} to be measured in {LEAST_MEASURED:.0%} of the hours,"
            " or a table of 'weights'."
        )
    sentences = [_sentence(each, sources) for each in splits]
    if absent := [
        each
        for each in EU_VALUES
        if each not in {identify(own.name.partition(" ")[0]).formula for own in metals}
    ]:
        sentences.append(
            f"{listed(absent)} {'were' if len(absent) > 1 else 'was'} not measured, or too seldom."
        )
    sentences += _not_compliance(record) if metals else ()
    rows = []
    for each in splits:
        shared = {"species": each.name, "unit": each.unit, "limit": each.limit}
        for name, bounds in zip([TOTAL, *sources], [each.total, *each.parts.T], strict=True):
            if name == TOTAL or not np.isnan(bounds[0]):
                share = bounds[0] / each.total[0] if each.total[0] > 0 else np.nan
                numbers = dict(zip(("value", "lower", "upper"), bounds, strict=True), share=share)
                rows.append(shared | numbers | {"source": name, "note": each.note if name == TOTAL else ""})
    notes = [LAW] if metals else []
    return Answer(
        record.name,
        QUESTION,
        sentences,
        tables_of(record.name, toxics=rows),
        notes,
        drawn=[_drawn(splits, sources)],
    )


def _shown(split: _Split) -> tuple[float, str]:
    """The factor to the unit in which people speak of it, and that unit."""
    return (1, split.unit) if np.isnan(split.limit) else (1000, "ng/m³")


def _sentence(split: _Split, sources: list[str]) -> str:
    (factor, unit), total = _shown(split), split.total
    name = NAMES.get(split.name, split.name)
    if np.isnan(total[0]) and np.isnan(split.limit):
        return f"{name} cannot be given: {split.note}."
    if np.isnan(total[0]):
        value = f"the EU's annual value of {factor * split.limit:g}"
        is_under = total[2] < 0.95 * split.limit  # also once it is rounded
        verdict = f"which is under {value}" if is_under else f"so it cannot be judged by {value}"
        most = f"{number(factor * total[2])} {unit}"
        return f"{name} is mostly the instrument's noise. Its mean is at most about {most}, {verdict}."
    text = f"{name} averaged {ranged(factor * total, f' {unit}'.rstrip())}"
    if not np.isnan(split.limit):
        text += (
            f", which is {percent(total[0] / split.limit)} of the EU's annual value of"
            f" {factor * split.limit:g}"
        )
    parts, least = factor * split.parts, NAMED_SHARE * factor * abs(total[0])
    ranked = [k for k in np.argsort(-parts[0]).tolist() if abs(parts[0, k]) >= least]
    named = [
        f"{ranged(parts[:, k], '')} "
        + ("fits no source" if sources[k] == UNEXPLAINED else f"is from {spoken(sources[k])}")
        for k in ranked
        if parts[0, k] > 0 or sources[k] != UNEXPLAINED
    ]
    sentences = [text, *([f"Of that, {listed(named)}"] if named else [])]
    if parts[0, -1] <= -least:
        sentences.append(f"The sources add up to {number(-parts[0, -1])} more than was measured")
    if split.note:
        sentences.append(capital(split.note) if np.isnan(split.limit) else f"It was {split.note}")
    return " ".join(f"{each}." for each in sentences)


def _not_compliance(record: Record) -> Iterator[str]:
    inlets = {each.inlet for each in record.settings.instruments.values() if each.inlet}
    reasons = [] if len(record.published.span) >= A_YEAR else ["the period is shorter than a year"]
    if {total_rank(each) for each in inlets or [record.published.mass_name]} != {total_rank("PM10")}:
        reasons.append("finer particles than PM10 hold only a part of each metal")
    yield "This is no test of compliance" + (
        f": {listed(reasons)}." if reasons else ", which needs the reference method."
    )


def _drawn(splits: list[_Split], sources: list[str]) -> Section:
    colours = part_colours(sources)
    columns = [
        [ranged(_shown(each)[0] * bounds, "") for bounds in (*each.parts.T, each.total)] for each in splits
    ]
    limits = [NONE if np.isnan(each.limit) else f"{1000 * each.limit:g}" for each in splits]
    rows = [
        *([name, *cells] for name, *cells in zip([*sources, "Total"], *columns, strict=True)),
        ["EU's annual value", *limits],
    ]
    header = ["Source", *(f"{each.name}, {_shown(each)[1]}".rstrip(", ") for each in splits)]
    table = TextTable(header, rows, [*(colours[name] for name in sources), "", ""])
    shares = {
        each.name: each.parts[0] / each.total[0]
        for each in splits
        if each.total[0] > 0 and not np.isnan(each.parts[0]).all()
    }
    bars = share_bars(shares, {name: colours[name] for name in sources}) if shares else None
    return Section("Shares by source", "Means, with 90% intervals.", bars, table)
