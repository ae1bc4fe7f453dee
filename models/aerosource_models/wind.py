"""Where the air came from. Directions are degrees from north, from which the wind blows."""

from dataclasses import dataclass

import numpy as np

from aerosource_models.arrays import Indices, Matrix, Vector

POINTS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
CALM = 0.5  # m/s, below which a vane's direction is ignored; chosen
STEADY = 0.5  # length of the mean unit vector, below which the wind has no one direction; chosen
SECTORS, SPEEDS = 12, 3  # bins of direction, and of speed; chosen
LEAST_IN_A_BIN = 3  # samples; chosen


@dataclass(frozen=True)
class Cbpf:
    """A conditional bivariate probability function.

    Attributes
    ----------
    threshold
        The concentration above which a sample counts as high.
    speed_edges
        The edges of the bands of speed, in m/s. Empty if there are no speeds.
    probability
        Sectors × bands: the share of the samples that are high. NaN for a bin with too few samples. The
        first sector is centred on north.
    counts
        Sectors × bands: the number of samples.
    """

    threshold: float
    speed_edges: Vector
    probability: Matrix
    counts: Indices

    @property
    def directions(self) -> Vector:
        """The centre of each sector, in degrees."""
        return np.arange(len(self.counts)) * 360 / len(self.counts)


def cbpf(values: Vector, direction: Vector, speed: Vector, percentile: float = 90) -> Cbpf | None:
    """Return the conditional bivariate probability function (Rai et al., 2020, eq. 5).

    It is the share of the samples in each bin of the wind that exceed a percentile of all samples. Each
    band of speed holds as many samples as the others.

    Parameters
    ----------
    values
        Each sample's concentration, in any unit. NaN is missing.
    direction, speed
        Each sample's wind, in degrees and m/s. Calm samples are left out. If every speed is NaN, there is
        one band.
    percentile
        From 0 to 100.

    Returns
    -------
    Cbpf or None
        None if no sample has both a value and a usable wind.
    """
    with_speed = not np.isnan(speed).all()
    known = ~np.isnan(values) & ~np.isnan(direction) & ((speed >= CALM) | (not with_speed))
    if not known.any():
        return None
    threshold = float(np.nanpercentile(values, percentile))
    edges = np.unique(np.quantile(speed[known], np.linspace(0, 1, SPEEDS + 1))) if with_speed else np.empty(0)
    sector = np.floor(direction[known] / 360 * SECTORS + 0.5).astype(int) % SECTORS
    band = np.searchsorted(edges[1:-1], speed[known], side="right")
    counts, high = (np.zeros((SECTORS, max(len(edges) - 1, 1)), dtype=int) for _ in range(2))
    np.add.at(counts, (sector, band), 1)
    np.add.at(high, (sector, band), values[known] > threshold)
    return Cbpf(threshold, edges, high / np.where(counts >= LEAST_IN_A_BIN, counts, np.nan), counts)


def wind_vectors(direction: Vector, speed: Vector) -> np.ndarray:
    """Return each sample's wind as a complex unit vector, or 0 if it was calm or has no direction.

    Parameters
    ----------
    direction, speed
        In degrees and m/s. An unknown (NaN) speed does not count as calm.
    """
    return np.exp(1j * np.radians(np.nan_to_num(direction))) * (~np.isnan(direction) & ~(speed < CALM))


def heading(mean: complex) -> float:
    """Return the direction, in degrees, of a `mean` of `wind_vectors`; NaN if the wind was too variable."""
    return float(np.degrees(np.angle(mean)) % 360) if abs(mean) >= STEADY else np.nan


def prevailing(direction: Vector, speed: Vector, weights: Vector) -> float:
    """Return the weighted mean direction in degrees, or NaN if the wind was calm, unknown or variable.

    Parameters
    ----------
    direction, speed
        Each sample's wind, in degrees and m/s.
    weights
        For each sample, such as a source's contribution. Only those above zero count.
    """
    vectors = wind_vectors(direction, speed)
    known = (vectors != 0) & (weights > 0)
    return heading(np.average(vectors[known], weights=weights[known])) if known.any() else np.nan


def angle_between(directions: Vector | float, other: float) -> Vector:
    """Return how far each of the `directions` is from the `other`: 0 to 180 degrees."""
    return np.abs((np.asarray(directions) - other + 180) % 360 - 180)


def compass_point(direction: float) -> str:
    """Return the nearest of eight compass points, such as "north-east", to a `direction` in degrees."""
    return POINTS[round(direction / 360 * len(POINTS)) % len(POINTS)]
