"""What the mass and the neighbouring hours say of an hour's sources, in a world that is exactly known."""

import numpy as np
import pytest

from aerosource_models.apportionment.apportion import Apportioner, Basis
from aerosource_models.apportionment.gap_filling import Filler
from aerosource_models.apportionment.imputation import conditions
from aerosource_models.event_hours import Levels
from aerosource_models.sources import Profiles, SourceModel
from aerosource_models.uncertainty import Measurements, NoiseModel

NAMES = ("SO4", "NH4", "NO3", "K+", "Cl-", "Si", "Al", "Zn", "Pb", "Sr", "Ba")
F = np.array(
    [
        [0.6, 0.2, 0, 0.005, 0, 0, 0, 0, 0, 0, 0],
        [0, 0.2, 0.7, 0, 0.03, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0.005, 0, 0.25, 0.1, 0, 0, 2e-4, 5e-4],
        [0, 0, 0, 0, 0, 0, 0, 0.02, 0.005, 0, 0],
        [0.25, 0, 0, 0.25, 0.06, 0, 0, 0, 0, 0.005, 0.015],
    ]
)
SULFATE, NITRATE, DUST, SMELTER, FIREWORKS = range(5)
POTASSIUM, BARIUM, XACT = 3, 10, slice(5, 11)
LIMIT, NOW = np.full(len(NAMES), 2e-4), 150
RNG = np.random.default_rng(0)
G = np.exp(RNG.normal(0, 0.3, (200, 5))) * [8, 6, 3, 1, 0]
X = G @ F * RNG.normal(1, 0.05, (200, len(NAMES)))
MODEL = SourceModel(
    profiles=Profiles(F, 0.05 * F, np.diag([0.01, 0.01, 0.01, 0.04, 0.06])),
    mean=G.mean(axis=0) + np.eye(5)[FIREWORKS] * 15,
    spread=G.std(axis=0) + np.eye(5)[FIREWORKS] * 15,
    tracers=np.array([np.isin(range(11), each) for each in ([0], [2], [5, 6], [7, 8], [9, 10])]),
    event_only=np.arange(5) == FIREWORKS,
    noise=NoiseModel(LIMIT, np.ones(11)),
    scatter=np.ones(11),
    levels=Levels.of(NAMES, X, LIMIT),
    counted=np.ones(11),
)


def air(source=FIREWORKS, added=0.0, hours=1):
    """Species and mass, with more of one source in the last hours up to now."""
    x, mass = X.copy(), G.sum(axis=1)
    x[NOW - hours + 1 : NOW + 1] += added * F[source]
    mass[NOW - hours + 1 : NOW + 1] += added
    return x, mass


def apportion(x, mass):
    table = np.hstack([x, conditions(mass[:, None], np.full(200, np.nan), np.arange(200) % 24)])
    zeros = np.zeros((1, 11))
    now = Measurements(x[[NOW]], zeros + np.nan, zeros, zeros > 0, zeros > 0, zeros + 1)
    apportioner = Apportioner(MODEL, None, Filler(MODEL, lambda: table[:120]))
    return apportioner.hour(now, mass[NOW], lambda: (table[: NOW + 1], NOW))


def test_one_risen_species_gives_no_event_but_an_interval_that_allows_one():
    x, mass = air()
    x[NOW, POTASSIUM], x[NOW, XACT] = 1.0, np.nan
    hour = apportion(x, mass)
    assert hour.contributions[0, FIREWORKS] == 0
    assert hour.contributions[2, FIREWORKS] > 1.0 / 0.25
    assert hour.species[0, BARIUM] < X[:, BARIUM].max()


def test_a_rise_that_other_species_contradict_is_no_event():
    x, mass = air()
    x[NOW, POTASSIUM], x[NOW, XACT] = 20.0, np.nan
    assert apportion(x, mass).contributions[:, FIREWORKS].tolist() == [0, 0, 0]


def test_mass_that_rose_far_more_than_a_small_event_does_not_prove_it():
    x, mass = air(added=12)
    x[NOW - 10 :, XACT] = np.nan
    assert apportion(x, mass).basis[FIREWORKS] == Basis.INFERRED
    mass[NOW] += 40
    assert apportion(x, mass).basis[FIREWORKS] == Basis.UNDETERMINED


def test_an_event_without_its_tracers_is_found_by_several_species_and_the_mass():
    x, mass = air(added=40)
    x[NOW - 10 :, XACT] = np.nan
    hour = apportion(x, mass)
    assert hour.basis[FIREWORKS] == Basis.INFERRED
    assert hour.contributions[0, FIREWORKS] == pytest.approx(40, rel=0.2)


@pytest.mark.parametrize("lacking", ["other species", "mass"])
def test_an_event_with_half_of_its_evidence_is_undetermined(lacking):
    x, mass = air(added=40)
    x[NOW - 10 :, XACT] = np.nan
    if lacking == "mass":
        mass[NOW] = np.nan
    else:
        x[NOW, [0, 4]] = np.nan
    hour = apportion(x, mass)
    assert hour.basis[FIREWORKS] == Basis.UNDETERMINED
    assert hour.species[0, BARIUM] < X[:, BARIUM].max() < 40 * F[FIREWORKS, BARIUM] < hour.species[2, BARIUM]


def test_a_small_event_goes_on_when_its_tracers_drop_out():
    x, mass = air(added=2, hours=2)
    x[NOW, XACT] = np.nan
    assert apportion(x, mass).contributions[0, FIREWORKS] == pytest.approx(2, rel=0.3)


def test_stagnant_air_is_no_event():
    x, mass = air()
    x[NOW], mass[NOW] = 6 * x[NOW], 6 * mass[NOW]
    x[NOW, XACT] = np.nan
    assert apportion(x, mass).contributions[:, FIREWORKS].tolist() == [0, 0, 0]


def test_a_plume_of_tracers_is_not_scaled_beyond_the_mass_and_the_other_sources_stay():
    x, mass = air(SMELTER, 300)
    mass[NOW] -= 290
    value, _, upper = apportion(x, mass).contributions
    assert 10 < value[SMELTER] < mass[NOW] < 250 < upper[SMELTER]
    assert value[:SMELTER] == pytest.approx(G[NOW, :SMELTER], rel=0.2)


def test_one_faulty_species_does_not_overrule_the_mass():
    x, mass = air()
    x[NOW, [2, 4]] *= 30
    x[NOW, 1] = np.nan
    assert apportion(x, mass).contributions[0].max() < 1.5 * mass[NOW]


@pytest.mark.parametrize("reading", [0, -3, 0.4, 18, 525])
def test_a_real_extreme_passes_whatever_the_monitor_reads(reading):
    x, mass = air(DUST, 500)
    mass[NOW] = reading
    assert apportion(x, mass).contributions[0, DUST] == pytest.approx(503, rel=0.1)


def test_a_mass_that_repeats_by_chance_still_limits_the_sources():
    x, mass = air(SMELTER, 100)
    mass[NOW - 2 :] = 17
    assert apportion(x, mass).contributions[0].sum() < 1.5 * 17


def test_a_stand_in_that_other_sources_raise_does_not_enlarge_a_faint_event():
    x, mass = air(added=0.5, hours=2)
    x[NOW, POTASSIUM], x[NOW, XACT] = 0.8, np.nan
    hour = apportion(x, mass)
    assert hour.contributions[0, FIREWORKS] < 1
    assert hour.species[0, BARIUM] < 2 * x[NOW - 1, BARIUM]


def test_an_event_that_grows_after_its_tracers_drop_out_is_followed():
    x, mass = air(added=1, hours=2)
    x[NOW], mass[NOW] = x[NOW] + 40 * F[FIREWORKS], mass[NOW] + 40
    x[NOW, XACT] = np.nan
    assert apportion(x, mass).contributions[0, FIREWORKS] == pytest.approx(41, rel=0.2)


def test_inferred_sources_never_exceed_the_measured_mass():
    x, mass = air()
    x[NOW, [0, 2, 3, 4]], mass[NOW] = np.nan, 8
    hour = apportion(x, mass)
    inferred = np.array(hour.basis) == Basis.INFERRED
    assert inferred[[SULFATE, NITRATE]].all()
    assert 6 < hour.contributions[0, inferred].sum() <= 8.001
