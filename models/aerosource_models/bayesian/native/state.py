"""What one chain holds, and how its kernels are compiled. They validate nothing."""

from typing import NamedTuple

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.compilation import compiled

# No fastmath, though it saves a fifth of the time: kernels that call each other then round differently
# when they come from the cache, so the run that compiled them could not be repeated.
kernel = compiled(error_model="numpy")
TINY = 1e-100  # stands in for a positive number that rounding has made zero


class State(NamedTuple):
    """Named as in the Stan program. Single numbers are arrays of one, so that kernels can change them."""

    h: Matrix  # sources × (1 + samples); the first column is 0, from which each walk starts
    w: Matrix  # sources × species
    scale: Vector  # of each source's walk over one median step
    growth: Vector  # the share of that scale that grows with the step
    stretch: Matrix  # sources × samples: each step's scale over `scale`
    local: Matrix  # the horseshoe's local scales λ, sources × species
    shrinkage: Vector  # its global scale τ, for each species
    slab: Vector  # its slab c²
    precision: Vector  # the factor 1/κ² on every weight
