import numpy as np
import pytest

from aerosource_models.observations import Observations
from aerosource_models.pmf.event_source import bridged, fit_event

# Species: sulfate, selenium, potassium, strontium, silicon.
KNOWN = np.array([[0.7, 0.0, 0, 0, 0], [0, 0, 0.02, 0.0005, 0.25]])
DISPLAY = np.array([0.3, 0, 0.3, 0.01, 0])


def test_a_bridge_is_a_straight_line_that_weighs_as_much_as_such_lines_hold():
    zigzag = 10 + (-1.0) ** np.arange(50)[:, None]
    zigzag[20] = np.nan
    line, weight = bridged(zigzag, np.array([18, 20]))
    assert (line.ravel().tolist(), weight.ravel().tolist()) == ([11, 9], [0, 1 / 2**2])


def test_an_event_takes_its_own_sulfate_although_no_species_tells_it_from_the_regional():
    rng, rows = np.random.default_rng(0), np.arange(100, 108)
    series = np.exp(np.cumsum(rng.normal(0, 0.04, (300, 2)), axis=0)) * [5, 2]
    true, size = series[rows], 60 * np.exp(-np.arange(8) / 2)
    exact = true @ KNOWN + np.outer(size, DISPLAY)
    sigma = 0.02 * exact + 0.001
    series[rows] = np.nan
    seen = Observations.of(rng.normal(exact, sigma), sigma)
    fit = fit_event(seen, KNOWN, series, rows, DISPLAY[None] > 0).fit
    assert fit.profiles[-1, 0] / fit.profiles[-1, 2] == pytest.approx(1, rel=0.06)
    assert fit.contributions[:, :2] == pytest.approx(true, rel=0.15)


@pytest.mark.filterwarnings("error")
def test_a_species_may_be_missing_throughout_an_event():
    rows, series = np.arange(20, 24), np.ones((50, 2))
    exact = series[rows] @ KNOWN + 30 * DISPLAY
    exact[:, 1], series[rows] = np.nan, np.nan
    fit = fit_event(Observations.of(exact, 0.02 * exact + 0.001), KNOWN, series, rows, DISPLAY[None] > 0).fit
    assert np.isfinite(fit.contributions).all()
