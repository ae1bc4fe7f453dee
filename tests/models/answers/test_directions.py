import numpy as np
import pytest

from aerosource.simulator.air import simulate_air
from aerosource_models.answers.bearings import Bearing, bearings_of
from aerosource_models.answers.crossings import crossing, holds, meeting, wedge
from aerosource_models.geography import Place
from aerosource_models.polar_surface import cbpf_surface, mean_surface
from aerosource_models.wind import angle_between
from support.two_stations import START, hours_of


@pytest.fixture(scope="module")
def air():
    return simulate_air(START, 84, 5, ("sulfate", "traffic", "industry"))


def found(air, values, direction=None):
    direction = air.site["WD"].to_numpy() if direction is None else direction
    return bearings_of(np.asarray(values), direction, air.site["WS"].to_numpy(), hours_of(air))


def plume(air, bearing, sharpness=20):
    return np.exp(sharpness * (np.cos(np.radians(air.site["WD"].to_numpy() - bearing)) - 1))


@pytest.mark.parametrize("turn", [0, 77.7, 238, 241])
def test_a_bearing_turns_with_the_wind_also_through_north(air, turn):
    [bearing] = found(air, air.contributions["industry"], (air.site["WD"].to_numpy() + turn) % 360)
    assert angle_between(bearing.degrees, 120 + turn) < bearing.reach < 15
    assert (bearing.upper - bearing.lower) % 360 == pytest.approx(2 * bearing.reach)


def test_two_stacks_are_two_bearings_with_the_stronger_first(air):
    values = air.contributions["sulfate"] * (1 + 3 * plume(air, 200) + 6 * plume(air, 270))
    first, second = found(air, values)
    assert (first.degrees, second.degrees) == (pytest.approx(270, abs=5), pytest.approx(200, abs=5))


def test_regional_air_has_no_direction_nor_has_a_rush_hour_in_a_sea_breeze():
    false = 0
    for seed in range(8):
        air = simulate_air(START, 42, seed, ("sulfate", "traffic"))
        breeze = (15 * air.site.index.hour.to_numpy() + air.site["WD"].to_numpy() / 4) % 360
        false += len(found(air, air.contributions["sulfate"])) + len(
            found(air, air.contributions["traffic"], breeze)
        )
    assert false <= 1


def test_too_few_days_or_a_stuck_vane_give_no_bearing(air):
    values = air.contributions["industry"].to_numpy()
    assert found(air, np.where(np.arange(len(values)) < 240, values, np.nan)) is None
    assert found(air, values, np.full(len(values), 90.0)) == []


def test_a_surface_is_the_kernel_mean_and_peaks_towards_the_source(air):
    direction, speed = air.site["WD"].to_numpy(), air.site["WS"].to_numpy()
    flat = mean_surface(np.full(len(speed), 3.0), direction, speed).values
    np.testing.assert_allclose(flat[~np.isnan(flat)], 3)
    high = cbpf_surface(plume(air, 290, 4), direction, speed, 75).values
    north, east = np.array(np.nonzero(high > 0.9)).mean(axis=1) - 30
    assert np.degrees(np.arctan2(east, north)) % 360 == pytest.approx(290, abs=10)
    assert 0 <= np.nanmin(high) < np.nanmax(high) <= 1 + 1e-9
    one_side = mean_surface(speed, direction % 90, speed).values
    assert np.isnan(one_side[:20, :20]).all()


def test_distances_and_bearings_are_those_of_the_sphere():
    equator, pole = Place(0, 179.5), Place(90, 0)
    assert equator.distance_to(pole) == pytest.approx(10_007.5, abs=0.1)
    assert (equator.bearing_to(pole), equator.bearing_to(Place(0, -179.5))) == pytest.approx(
        (0, 90), abs=1e-6
    )
    home = Place(60, 179.99)
    assert home.offset_of(home.moved(12 - 7j)) == pytest.approx(12 - 7j)


def test_a_crossing_holds_the_points_that_lie_in_both_bearings():
    ours, theirs = Bearing(45, 10, 30, 2, 100), Bearing(315, 8, 30, 2, 100)
    corners = crossing(wedge(0, ours), wedge(10, theirs))
    for point in np.random.default_rng(0).uniform(2, 8, (500, 2)) @ [1, 1j]:
        seen = (np.degrees(np.arctan2((point - at).real, (point - at).imag)) for at in (0, 10))
        inside = [
            angle_between(each, own.degrees) < own.reach
            for each, own in zip(seen, (ours, theirs), strict=True)
        ]
        assert holds(corners, point) == all(inside)
    assert meeting(0, ours, 10, theirs) == pytest.approx(5 + 5j)
    assert (meeting(0, theirs, 10, ours), crossing(wedge(0, theirs), wedge(10, ours))) == (None, [])
