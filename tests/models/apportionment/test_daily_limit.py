"""A day's verdict, against decimal arithmetic and worked cases."""

from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from aerosource_models.apportionment.daily_limit import judge_day


@pytest.mark.parametrize("limit", ["35", "50", "37.5"])
def test_a_whole_day_is_over_if_its_mean_rounded_half_up_to_the_limits_last_digit_is(limit):
    rng = np.random.default_rng(0)
    for offset in range(-30, 160):  # tenths, in the day's sum
        tenths = int(Decimal(limit) * 10) + rng.integers(-90, 90, 24)
        tenths[0] += int(Decimal(limit) * 240) + offset - tenths.sum()
        mean = (Decimal(int(tenths.sum())) / 240).quantize(Decimal(limit), ROUND_HALF_UP)
        stored = (tenths / 10).astype(np.float32).astype(float)
        assert judge_day(stored, 24, float(limit)) == ("over" if mean > Decimal(limit) else "within")


@pytest.mark.parametrize(
    ("mass", "to_come", "verdict"),
    [
        ([40] * 18 + [np.nan] * 6, 0, "over"),
        ([40] * 17 + [np.nan] * 7, 0, "too few hours"),
        ([71] * 12 + [np.nan] * 12, 0, "over"),
        ([np.nan] * 24, 0, "too few hours"),
        ([900], 23, "over"),
        ([70] * 11, 13, "open"),
        ([48] * 12, 12, "on course"),
        ([47] * 12, 12, "open"),
        ([np.nan] * 7 + [60] * 12, 5, "too few hours"),
    ],
)
def test_a_day_with_gaps_or_hours_to_come(mass, to_come, verdict):
    assert judge_day(np.array(mass, dtype=float), 24, 35, to_come) == verdict
