import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aerosource_models import matmul


@given(st.integers(1, 11), st.integers(1, 11), st.integers(1, 37))
def test_the_tiled_products_are_numpys_for_any_shape_and_write_nowhere_else(rows, inner, columns):
    rng = np.random.default_rng(columns)
    left, right = rng.normal(size=(rows, inner)), rng.normal(size=(inner, columns))
    for multiply, one, other, expected in (
        (matmul.times, left, right, left @ right),
        (matmul.times, np.asfortranarray(left), right, left @ right),
        (matmul.times_transposed, left @ right, right, left @ right @ right.T),
    ):
        guarded = np.full((rows + 2, expected.shape[1]), np.nan)
        multiply(one, other, guarded[1:-1])
        np.testing.assert_allclose(guarded[1:-1], expected, atol=1e-10)
        assert np.isnan(guarded[[0, -1]]).all()
