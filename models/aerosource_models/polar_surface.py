"""Concentration as a smooth function of the wind, for bivariate polar plots.

Each sample lies at its wind's direction and speed. A Gaussian kernel smooths them in that plane, so nothing
jumps at north or depends on where a bin ends. The CBPF is that of Rai et al. (2020), eq. 5, without bins.
"""

from dataclasses import dataclass

import numpy as np

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.wind import CALM

# These are chosen.
CELLS = 61  # along each side
FASTEST = 0.99  # quantile of the speeds, at the rim
KERNEL, KERNEL_SAMPLES = 0.075, 2000  # its deviation as a share of the radius, with so many samples
WIDER, BORROWED = 2.5, 6.0  # a sparse place borrows so many samples' worth from a kernel so much wider
LEAST_NEAR = 1.5  # samples, weighted by the kernel, below which a place is left blank
LEAST_SAMPLES = 24
RING = 0.65  # share of the radius at which all samples lie, if there are no speeds


@dataclass(frozen=True)
class Surface:
    """A smooth field on a square grid, with the station in its middle.

    Attributes
    ----------
    values
        South to north × west to east, by where the wind came from. NaN where it seldom did.
    radius
        The wind speed at the middle of each side, in m/s. NaN if there are no speeds.
    mean
        Of the samples that were smoothed.
    """

    values: Matrix
    radius: float
    mean: float


def mean_surface(values: Vector, direction: Vector, speed: Vector) -> Surface | None:
    """Return the mean by the wind, or None if too few samples have both a value and a wind.

    Parameters
    ----------
    values
        Each sample's concentration, in any unit. NaN is missing.
    direction, speed
        Its wind, in degrees and m/s. A calm needs no direction.
    """
    has_speeds = not np.isnan(speed).all()
    known = ~np.isnan(values) & (~np.isnan(direction) | (speed < CALM)) & ~(has_speeds & np.isnan(speed))
    if known.sum() < LEAST_SAMPLES or np.isnan(direction[known]).all():
        return None
    radius = max(float(np.quantile(speed[known], FASTEST)), CALM) if has_speeds else np.nan
    reach = np.where(np.isnan(direction), 0, speed / radius if has_speeds else RING)[known]
    angle = np.radians(np.nan_to_num(direction[known]))
    edges = np.linspace(-1, 1, CELLS + 1) * CELLS / (CELLS - 1)
    place = reach * np.cos(angle), reach * np.sin(angle)
    counts, sums = (np.histogram2d(*place, [edges, edges], weights=each)[0] for each in (None, values[known]))

    deviation = KERNEL * (KERNEL_SAMPLES / known.sum()) ** (1 / 6) * (CELLS - 1) / 2

    def around(cells: Matrix, width: float) -> Matrix:
        """The sum, in which a sample at the place itself counts fully."""
        from scipy.ndimage import gaussian_filter  # the figures load this module, and do without it

        return gaussian_filter(cells, width, mode="constant") * 2 * np.pi * width**2

    near = around(counts, deviation)
    wide = around(sums, WIDER * deviation) / np.maximum(around(counts, WIDER * deviation), 1e-300)
    smooth = (around(sums, deviation) + BORROWED * wide) / (near + BORROWED)
    axis = np.linspace(-1, 1, CELLS)
    shown = (near >= LEAST_NEAR) & (np.hypot(*np.meshgrid(axis, axis)) <= 1)
    return (
        Surface(np.where(shown, smooth, np.nan), radius, float(values[known].mean())) if shown.any() else None
    )


def cbpf_surface(values: Vector, direction: Vector, speed: Vector, percentile: float) -> Surface | None:
    """Return the probability that a sample exceeds this `percentile` of all. See `mean_surface`."""
    if np.isnan(values).all():
        return None
    high = np.where(np.isnan(values), np.nan, values > np.nanpercentile(values, percentile))
    return mean_surface(high, direction, speed)
