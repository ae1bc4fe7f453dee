"""Faults that show against an instrument's own past: codes, stuck values, drifts and shifted clocks.

The rules are this project's own.
"""

from collections.abc import Iterator

import numpy as np

from aerosource_models.arrays import Indices, Mask, Vector
from aerosource_models.monitoring.findings import (
    LOOKBACK,
    STRONG,
    Finding,
    MonitoredHours,
    by_column,
    counts_in,
    row_quantile,
    run_start,
    spanning,
    trailing,
)
from aerosource_models.monitoring.intercomparison import UNIT_ERROR, clock_shift, co_measured_species
from aerosource_models.monitoring.sample_check import CODES, TOPS, is_one_of

STUCK_SAMPLES = 6  # equal samples in a row; chosen
STUCK_IF_COARSE = 18  # the most that are asked of values of one or two digits, which repeat by chance; chosen
FLICKER = 0.003  # share by which the last digit of a frozen mass monitor may still move; chosen
# The baseline of a species that cannot vanish: times its detection limit, and in µg/m³; chosen.
PLENTY, LEAST_BULK = 5.0, 0.1
BY_CHANCE = 1e-5  # in each hour, of a run that is taken for stuck; chosen
# Share by which an internal standard is off, and for how many h; chosen.
STANDARD_DRIFT, STANDARD_HOURS = 0.1, 6
SULFUR_DRIFT, SULFUR_HOURS = 1.6, 12  # factor on the baseline ratio of sulfate to sulfur, and h; chosen
MOSTLY = 0.75  # share of those hours that must be off; chosen
CLOCK_SPANS = (24, 48)  # h before each midnight, on which a clock is judged; chosen
FAR_ABOVE = 4.0  # times its baseline, from which a value such as 999 is a code; chosen
FAR_BELOW, CODE_BELOW = 10.0, 2.0  # detection limits below 0, for any value and for -1; chosen
RAISED_LIMIT = 2.5  # times a species' baseline, from which a non-detect's limit hides all it says; chosen


def codes(table: MonitoredHours) -> Iterator[Finding]:
    """Find numbers that loggers use as codes, where air could give them too, and values far below zero.

    A code is told by its distance from the baseline, or by coming three times in a row.
    """
    values, checked = table.values, table.having("species", "gas")
    listed = is_one_of(values / table.layout.units, (*CODES, 99, 99.9, 99.99)) & checked
    below = checked & ~listed & (values < -np.maximum(FAR_BELOW * table.limit, table.usual))
    if not (listed.any() or below.any()):
        return
    again = np.zeros_like(listed)
    again[2:] = listed[2:] & (values[2:] > 0) & (values[2:] == values[1:-1]) & (values[2:] == values[:-2])
    again &= ~table.continues
    far = (values > FAR_ABOVE * (table.usual + table.limit)) | (values < -CODE_BELOW * table.limit)
    for j in np.flatnonzero(again.any(axis=0) | (listed & far).any(axis=0)).tolist():
        since = run_start((again | (listed & far))[:, j], listed[:, j], np.isnan(values[:, j]))
        yield Finding("missing-value code", (table.instruments[j],), table.only(j), since, values[:, j])
    yield from by_column("out of range", table, below, values)


def raised_limits(table: MonitoredHours) -> Iterator[Finding]:
    """Find non-detects whose limit lies above the species' usual values, so that half of it is no estimate.

    If two species of an instrument showed that in the last day, none of its limits that high is believed.
    """
    limits = np.where(table.below_limit & table.having("species"), 2 * table.values, 0)
    raised = limits > np.maximum(RAISED_LIMIT * table.usual, STRONG * table.limit)
    if not raised.any():
        return
    for own in map(table.of, dict.fromkeys(table.instruments)):
        lowest = np.where(raised & own, limits, np.inf).min(axis=1)
        lowest[(raised & own).sum(axis=1) < 2] = np.inf
        raised |= own & (limits >= np.nanmin(trailing(lowest, LOOKBACK), axis=1, keepdims=True))
    yield from by_column("raised limit", table, raised, limits)


def has_not_moved(before: float, now: float) -> bool:
    """Return whether a mass repeats the one `before` it, as in the first hours of a stuck monitor."""
    return bool(abs(now - before) <= FLICKER * now)


def stuck(table: MonitoredHours) -> Iterator[Finding]:
    """Find values that repeat: in all of an instrument's or analyser's columns, or in one of them."""
    values, ones = table.values, np.ones(len(table.values))
    judged = table.having("species", "mass", "gas")
    measured = ~np.isnan(values) & judged
    # Each value is compared with the last one before it, so that a gap ends no run.
    width = values.shape[1]
    last = np.maximum.accumulate(measured * np.arange(len(values), dtype=np.int32)[:, None], axis=0)
    before = values.take(last[:-1] * width + np.arange(width, dtype=np.int32))
    repeats, flicker = np.zeros(values.shape, dtype=bool), np.where(table.having("mass"), FLICKER, 1e-9)
    repeats[1:] = np.abs(values[1:] - before) <= flicker * np.abs(values[1:])
    # The bulk of the mass does not vanish from air that usually holds plenty.
    bulk = table.layout.everywhere | table.layout.where("formulas", "NO3", "EC")
    vanished = (values == 0) & (bulk & (table.usual > np.maximum(PLENTY * table.limit, LEAST_BULK)))
    if (repeats & ~table.continues).sum(axis=0).max(initial=0) < STUCK_SAMPLES - 1:
        return
    groups = [(name, own & judged) for name, own in table.layout.by_instrument.items()]
    groups += [(name, own) for (name, _), own in table.layout.analysers.items()]
    found, masks = np.zeros(values.shape, dtype=bool), [own for _, own in groups]
    moved, numbers = measured & ~repeats, measured & (values != 0) & ~table.below_limit
    stands = (counts_in(moved, masks) == 0) & (counts_in(numbers, masks) >= 3)
    for (instrument, own), still in zip(groups, stands, strict=True):
        if still.any() and (frozen := still & ~found[:, own].all(axis=1)).any():
            known, continues = np.any([measured[:, own], (table.continues & measured)[:, own]], axis=2)
            since = _repeats_start(frozen, known, continues, STUCK_SAMPLES * ones)
            found |= np.outer(since >= 0, own)
            yield Finding("stuck", (instrument,), own, since, ones)
    # A species' value at or under its median may be the number that stands for a non-detect.
    well_detected = (values > np.maximum(STRONG * table.limit, table.usual / 2)) & ~table.below_limit
    well_detected &= ~(np.abs(values - table.usual) <= 1e-8 + 0.02 * np.abs(table.usual)) & table.having(
        "species"
    )
    # A monitor at the top of its range may be in a storm, so the chemistry judges that.
    mass, of_mass = table.having("mass"), table.having("mass") & ~table.below_limit
    of_mass[:, mass] &= ~is_one_of(values[:, mass] / table.layout.units[mass], TOPS)
    same = repeats & (well_detected | vanished | of_mass)
    for j in np.flatnonzero(same.sum(axis=0) >= STUCK_SAMPLES - 1).tolist():
        column, continues = values[:, j], table.continues[:, j]
        if _repeats_start(same[:, j], measured[:, j], continues, STUCK_SAMPLES * ones).max() < 0:
            continue
        needed = _needed(column, repeats[:, j], continues)
        # A chromatograph may give a lost peak to its neighbour.
        ions = (own for own in table.layout.analysers.values() if own[j] and table.layout.kinds[j] == "ion")
        raised = next(ions, False) & (table.rise > FAR_ABOVE) & vanished[:, [j]]
        if not of_mass[:, j].any():
            scale = 10.0 ** np.floor(np.log10(np.where(np.abs(column) > 0, np.abs(column), 1)) - 1)
            needed[np.abs(column / scale - np.round(column / scale)) > 1e-6] = STUCK_SAMPLES
            # Nitrate does fade on hot afternoons, but not from one hour to the next.
            earlier = column[last[np.maximum(_run_starts(repeats[:, j], measured[:, j]) - 1, 0), j]]
            sudden = (earlier > table.usual[j] / 2) | (table.layout.formulas[j] in ("S", "SO4"))
            sudden |= raised.any(axis=1)
            needed[vanished[:, j]] = np.where(sudden, STUCK_SAMPLES, STUCK_IF_COARSE)[vanished[:, j]]
        since = _repeats_start(same[:, j], measured[:, j], table.continues[:, j], needed)
        since[found[:, j]] = -1
        yield Finding("stuck", (table.instruments[j],), table.only(j), since, column)
        for i in np.flatnonzero(raised.any(axis=0)).tolist():
            yield Finding(
                "stuck", (table.instruments[i],), table.only(i), np.where(raised[:, i], since, -1), ones
            )


def _run_starts(repeats: Mask, known: Mask) -> Indices:
    """For each row, the first of its run of equal values, or of the last `LOOKBACK` rows."""
    rows = np.arange(len(repeats))
    return np.maximum(np.maximum.accumulate(np.where(repeats | ~known, 0, rows)), rows - LOOKBACK + 1)


def _needed(values: Vector, repeats: Mask, continues: Mask) -> Vector:
    """How many equal samples are too many, by how often the column repeated itself before each run."""
    known = ~np.isnan(values)
    first, last = np.maximum(np.arange(len(values)) - LOOKBACK + 1, 0), _run_starts(repeats, known)
    alike, samples = (np.cumsum(each & ~continues) for each in (repeats & np.roll(known, 1), known))
    chance = (alike[last] - alike[first] + 1) / (samples[last] - samples[first] + 2)
    needed = np.clip(1 + np.log(BY_CHANCE) / np.log(chance), STUCK_SAMPLES, STUCK_IF_COARSE)
    # A run that has lasted all day stays stuck through an outage of up to half of it.
    return np.where((last == first) & (first > 0), LOOKBACK / 2, needed)


def _repeats_start(repeats: Mask, known: Mask, continues: Mask, needed: Vector) -> Indices:
    """Where a run of repeats holds enough samples within `LOOKBACK`: its first row within that."""
    first, samples = _run_starts(repeats, known), np.cumsum(known & ~continues)
    return np.where(repeats & (samples - samples[first] + known[first] >= needed), first, -1)


def _lasting(logs: Vector, beyond: float, hours: int) -> tuple[Indices, Vector]:
    """Where the present hour and most of the last ones lie beyond a bound, on one side."""
    recent = trailing(logs, hours)
    alike = (recent * np.sign(logs)[:, None] > beyond).sum(axis=1)
    flagged = (np.abs(logs) > beyond) & (
        alike >= MOSTLY * np.maximum((~np.isnan(recent)).sum(axis=1), MOSTLY * hours)
    )
    return spanning(flagged, hours), np.exp(row_quantile(recent, 0.5))


def standard_drift(table: MonitoredHours) -> Iterator[Finding]:
    """Find an internal standard that has left its level."""
    for j in np.flatnonzero(table.having("standard") & (table.usual > 0)).tolist():
        logs = np.log(np.maximum(table.values[:, j], 1e-12) / table.usual[j])
        logs[np.abs(logs) > np.log(UNIT_ERROR)] = np.nan
        instrument = table.instruments[j]
        yield Finding(
            "drifting standard",
            (instrument,),
            table.of(instrument),
            *_lasting(logs, np.log1p(STANDARD_DRIFT), STANDARD_HOURS),
        )


def sulfur_ratio_drift(table: MonitoredHours) -> Iterator[Finding]:
    """Find a lasting change in the ratio of sulfate to sulfur. Either instrument may be wrong."""
    for i, j, ratio in co_measured_species(
        table.names, table.instruments, [each.inlet for each in table.channels]
    ):
        if ratio != 1 and table.strong[[i, j]].all():
            pair, floor = (
                table.values[:, [i, j]] / table.usual[[i, j]],
                (table.limit[[i, j]] / table.usual[[i, j]]).max(),
            )
            logs = np.diff(np.log(np.maximum(pair, floor)), axis=1)[:, 0]
            logs[~(pair.max(axis=1) > 2 * STRONG * floor) | (np.abs(logs) > np.log(UNIT_ERROR))] = np.nan
            yield Finding(
                "sulfur parts from sulfate",
                (table.instruments[i], table.instruments[j]),
                np.isin(np.arange(len(table.names)), [i, j]),
                *_lasting(logs, np.log(SULFUR_DRIFT), SULFUR_HOURS),
            )


def shifted_clocks(table: MonitoredHours) -> Iterator[Finding]:
    """Judged at each midnight, for the day that follows. Of two instruments alone, either may be wrong."""
    found: dict[tuple[str, ...], Finding] = {}
    hours = len(table.values)
    shifted: dict[tuple[str, ...], int] = {}
    for midnight in (each for each in table.midnights if each >= CLOCK_SPANS[0]):
        unsure = unconfirmed_clocks(table, midnight)
        shifted = _offsets(table, midnight) or {
            each: by for each, by in shifted.items() if unsure.issuperset(each)
        }
        for blamed, offset in shifted.items():
            columns = np.any([table.of(each) for each in blamed], axis=0)
            finding = found.setdefault(
                blamed, Finding("shifted clock", blamed, columns, np.full(hours, -1), np.zeros(hours))
            )
            finding.since[midnight : midnight + LOOKBACK] = max(midnight - CLOCK_SPANS[-1], 0)
            finding.size[midnight : midnight + LOOKBACK] = offset
    yield from found.values()


def unconfirmed_clocks(table: MonitoredHours, midnight: int) -> set[str]:
    """Return the instruments whose clocks can be checked, but are not shown to be on time.

    Parameters
    ----------
    table
        The readings. Only instruments in its `couplings` can be checked.
    midnight
        A row. The one or two days before it are judged.
    """
    coupled = {table.instruments[j] for each in table.couplings for j in each[:2]}
    return coupled - {ours for (ours, _), shift in _shifts(table, midnight).items() if not shift}


def _shifts(table: MonitoredHours, end: int) -> dict[tuple[str, str], int]:
    """The change of each ordered pair of instruments' lag, in hours, in the days before row `end`."""
    pairs = {}
    for i, j, usual in table.couplings:
        for span in CLOCK_SPANS:
            recent = table.values[max(end - span, 0) : end]
            if (shift := clock_shift(recent[:, i], recent[:, j], usual)) is not None:
                ours, theirs = table.instruments[i], table.instruments[j]
                pairs[ours, theirs], pairs[theirs, ours] = shift, -shift
                break
    return pairs


def _offsets(table: MonitoredHours, end: int) -> dict[tuple[str, ...], int]:
    """The instrument that disagrees with the most others (or a tied pair), and its offset in hours."""
    pairs = _shifts(table, end)
    agreeing = {ours for (ours, _), offset in pairs.items() if not offset}
    apart = {pair: offset for pair, offset in pairs.items() if offset and pair[0] not in agreeing}
    blamed: dict[tuple[str, ...], int] = {}
    for (ours, theirs), offset in apart.items():
        against = [sum(each == first for first, _ in apart) for each in (ours, theirs)]
        if against[0] > against[1]:
            blamed[ours,] = offset
        elif against[0] == against[1] and ours < theirs:
            blamed[ours, theirs] = offset
    return blamed
