"""What the solver hands to its kernel. It is apart from that, as numba is slow to import."""

from typing import NamedTuple

from aerosource_models.arrays import Indices, Matrix

PADDING = 8  # hours are padded to a multiple of this, which is a whole number of any processor's vectors


class Rules(NamedTuple):
    """The constraints on G or on F: `Bounds`, as the plain arrays that numba takes.

    Attributes
    ----------
    lower, upper
        The bounds of each cell, with a row for each source.
    weight, target
        The pulls, in the same shape. They have no rows if nothing is pulled.
    tied, ties, spans
        For each tie: its source, its coefficients, and the least and greatest value of their weighted sum.
    """

    lower: Matrix
    upper: Matrix
    weight: Matrix
    target: Matrix
    tied: Indices
    ties: Matrix
    spans: Matrix
