import numpy as np

from aerosource_models.answers.scenario import days_over
from aerosource_models.statistics import interval


def test_the_interval_holds_the_true_count_though_the_days_share_an_error():
    held, apart = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        mass, true = rng.uniform(36, 45, 60), rng.uniform(8, 16, 60)
        found = true * (1 + 0.15 * rng.normal()) + rng.normal(0, 0.5, 60)
        bounds = interval(found, (0.15 * found) ** 2 + 0.25).T[:, :, None]
        for kept, lasting in ((held, 0.15 * found), (apart, 0 * found)):
            _, lower, upper = days_over(mass, bounds, lasting[:, None], mass, np.array([0.5]), 35).count
            kept.append(lower <= (mass - true / 2 >= 35.5).sum() <= upper)
    assert 0.85 <= np.mean(held) < 1
    assert np.mean(apart) < 0.6


def test_a_day_without_the_source_is_never_counted_as_mended():
    mass, bounds = np.array([70.0, 37, 37]), np.full((3, 3, 1), np.nan)
    bounds[2] = 10
    over = days_over(mass, bounds, np.zeros((3, 1)), np.array([40.0, 20, 0]), np.array([0.3]), 35)
    assert over.count == (2, 1, 2)
    np.testing.assert_equal(over.probability, [1, np.nan, 0])
    assert days_over(mass, bounds, np.zeros((3, 1)), mass, np.zeros(1), 35).count == (3, 3, 3)
