import numpy as np
import pytest

from aerosource.outputs.report.library_preview import much_worse
from aerosource.station.jobs.before_and_after import BeforeAndAfter, Side
from aerosource.station.readings.hours import Column


@pytest.mark.parametrize(
    ("by_greater_weights", "by_former_weights", "is_refused"),
    [((6.0, 8.4), (1.3, 2.8), True), ((6.0, 4.5), (1.3, 2.1), False), ((6.0, 9.6), (1.3, 1.3), True)],
    ids=["hidden by dropped weights", "each best by its own weights", "worse by its own weights"],
)
def test_a_fit_is_judged_by_the_weights_of_both_libraries(by_greater_weights, by_former_weights, is_refused):
    before, after = (Side(None, [], np.empty((0, 0)), np.empty(0), q) for q in by_greater_weights)
    found = BeforeAndAfter(before, after, np.arange(0), 0, [], [Column("ions", "NH4+")], by_former_weights)
    assert ("by the former weights" in much_worse(found)) == is_refused
