import warnings

import numpy as np
import pytest

from aerosource_models.statistics import medians, quantiles, rows_by_pattern


@pytest.mark.parametrize("rows", [1, 2, 7, 200])
def test_quantiles_and_medians_are_numpys_to_the_last_digit(rows):
    rng = np.random.default_rng(rows)
    table = np.where(rng.random((rows, 30)) < np.linspace(0, 1, 30), np.nan, rng.normal(size=(rows, 30)))
    with warnings.catch_warnings(action="ignore"):  # for the empty columns
        np.testing.assert_array_equal(medians(table), np.nanmedian(table, axis=0))
        for share in (0, 0.02, 0.25, 0.5, 0.8, 1):
            np.testing.assert_array_equal(quantiles(table, share), np.nanquantile(table, share, axis=0))


def test_a_table_with_no_rows_has_no_quantiles():
    np.testing.assert_array_equal(quantiles(np.empty((0, 2)), 0.5), [np.nan, np.nan])


def test_rows_are_grouped_by_their_pattern():
    found = rows_by_pattern(np.array([[1, 0], [0, 0], [1, 0]], dtype=bool))
    assert [(a.tolist(), b.tolist()) for a, b in found] == [([True, False], [0, 2]), ([False, False], [1])]
