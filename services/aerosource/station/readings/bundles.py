"""Short samples, such as an aethalometer's minutes, are handled as one reading an hour: a bundle.

So the engine's time and memory grow with the hours, not the samples. A bundle starts with its hour and
states the mean of the samples that start in it. Each of those keeps its own values, status and `seen`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from aerosource.station.fingerprint import fingerprint
from aerosource.station.readings.reading import DIGEST_LENGTH, Reading, Status
from aerosource.station.readings.samples import SampleArrays
from aerosource.times import SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Seconds, hour_of, start_of
from aerosource_models.arrays import Indices

BRIEF = 5 * SECONDS_PER_MINUTE  # shorter samples are bundled
BUNDLES_KEPT_OPEN = 1500  # the hours of some windows of a few instruments
ONE_VERSION = (
    int(SECONDS_PER_HOUR) * 10**9
)  # ns for which a bundle may grow in place, without a new version in the store


def bundled(instrument: str, samples: SampleArrays) -> Iterator[Reading]:
    """One bundle for each hour of these samples. No two samples may have the same start."""
    order = np.argsort(samples.start)
    for rows in np.split(order, np.flatnonzero(np.diff(samples.start[order] // SECONDS_PER_HOUR)) + 1):
        if len(rows):
            yield _bundle(instrument, samples.take(rows))


def _bundle(instrument: str, samples: SampleArrays) -> Reading:
    kept = samples.take(samples.status != "withdrawn")
    used = kept.usable
    known = used[:, None] & ~np.isnan(kept.values)
    weight = known * (kept.end - kept.start)[:, None]
    total = np.where(known.any(axis=0), weight.sum(axis=0), np.nan)
    mean = np.where(known, weight * kept.values, 0).sum(axis=0) / total
    error = np.sqrt((np.where(known, weight * kept.uncertainty, 0) ** 2).sum(axis=0)) / total
    stated = used[:, None] & kept.stated
    below = np.asarray(stated.any(axis=0) & ~(stated & ~kept.below_limit).any(axis=0))

    deciding = used if used.any() else slice(None)
    verdicts: Counter[tuple[Status, str]] = Counter(
        zip(kept.status[deciding], kept.reason[deciding], strict=True)
    )
    status, reason = verdicts.most_common(1)[0][0] if verdicts else ("withdrawn", "")
    start = start_of(hour_of(Seconds(int(samples.start[0]))))
    end = Seconds(int(kept.end.max(initial=int(start))))
    return Reading(
        instrument, start, end, samples.names, mean, error, below,
        status, reason, samples.origin[0], int(samples.seen.max()), content(kept).encode() + samples.packed(),
    )  # fmt: skip


def content(samples: SampleArrays) -> str:
    """A digest of the samples. It ignores `origin` and `seen`."""
    order = sorted(np.flatnonzero(samples.stated.any(axis=0)).tolist(), key=samples.names.__getitem__)
    numbers = np.array([samples.values, samples.uncertainty])[:, :, order]
    return fingerprint(
        [samples.names[j] for j in order],
        np.array([samples.start, samples.end]).tobytes(),
        np.where(np.isnan(numbers), np.inf, numbers).tobytes(),
        samples.below_limit[:, order].tobytes(),
        "\n".join([*samples.status, *samples.reason]),
    )


def withdrawals(instrument: str, starts: Indices, origin: str) -> Iterator[Reading]:
    """The bundles that take these samples back."""
    one = SampleArrays.of([Reading.withdrawal(instrument, Seconds(0), origin)])
    return bundled(instrument, replace(one.take(np.zeros_like(starts)), start=starts, end=starts))


def samples_in(bundle: Reading) -> SampleArrays:
    """A bundle's samples in order of time, withdrawn ones included."""
    return _opened(bundle.names, bundle.bundle, bundle.seen)


@lru_cache(BUNDLES_KEPT_OPEN)
def _opened(names: tuple[str, ...], bundle: bytes, seen: int) -> SampleArrays:
    """Samples that were bundled before they were seen count as seen with their bundle."""
    samples = SampleArrays.unpacked(names, bundle[DIGEST_LENGTH:])
    return samples if samples.seen.all() else replace(samples, seen=np.full(len(samples), seen))


def unbundled(reading: Reading) -> list[Reading]:
    """A reading for each sample of a bundle. Any other reading is returned alone."""
    return samples_in(reading).readings(reading.instrument) if reading.bundle else [reading]


def seen_by(reading: Reading, latest: int) -> Reading:
    """The reading as if none of its samples had been seen after `latest` (ns)."""
    if not reading.bundle:
        return replace(reading, seen=min(reading.seen, latest))
    samples = samples_in(reading)
    return _bundle(reading.instrument, replace(samples, seen=np.minimum(samples.seen, latest)))


def overlaid(under: Reading, over: Reading) -> Reading:
    """Merge two readings with one key. `over` wins; in two bundles, the later `seen` of each sample does."""
    if not (under.bundle and over.bundle):
        return over
    both = SampleArrays.joined([samples_in(under), samples_in(over)])
    order = np.lexsort((both.seen, both.start))
    return _bundle(over.instrument, both.take(order[np.diff(both.start[order], append=-1) != 0]))


def after_arrival(held: Reading, arrived: Reading, used: bool = False) -> Reading | None:
    """The reading to keep when a second one with the same key arrives, or None if nothing changes.

    A bundle that a result may have `used` is never grown in place, so that its readings can be shown later.
    """
    wins = (arrived.seen, arrived.digest) > (held.seen, held.digest)
    if not (held.bundle and arrived.bundle):
        return arrived if wins else None
    merged = overlaid(held, arrived) if wins else overlaid(arrived, held)
    before, after = samples_in(held), samples_in(merged)
    if merged.digest == held.digest and np.array_equal(before.seen, after.seen):
        return None
    # Minute by minute, the store would otherwise keep sixty versions of each hour.
    unchanged = content(after.take(np.isin(after.start, before.start))) == content(before)
    if unchanged and not used and merged.seen - held.seen < ONE_VERSION:
        return replace(merged, seen=held.seen)
    return merged
