from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from aerosource.config import load_settings
from aerosource.station.decisions.inbox import _groups
from aerosource.station.readings.hours import Column
from aerosource.station.state.candidate import find_candidates
from aerosource.station.state.records import Offer
from aerosource.station.status import library_status
from aerosource.station.suspect_values import every_column, reference_in
from aerosource.store.store import Store
from aerosource_models.library.new_sources import _regressed


@pytest.mark.parametrize(
    ("rows", "offered"),
    [(np.r_[100:105, 200:205], True), (np.r_[200:240], True), (np.r_[200:210], False), (np.r_[:0], False)],
    ids=["twice", "for days on end", "once, briefly", "never"],
)
def test_a_pattern_is_offered_if_it_comes_back_or_stays(finished, rows, offered):
    stations = load_settings(finished.config).stations
    with closing(Store(str(finished.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        station = snapshot.station(stations["town"])
        library, (start, *_, end) = library_status(station, 2e9).library, station.timeline.span
        hours = station.timeline.hours(
            start, end, every_column(station.settings, station.timeline.species(start, end))
        )
    size = np.random.default_rng(0).uniform(1, 3, len(rows))
    for name, amount in (("As", 0.02), ("Se", 0.01)):
        hours.values[rows, hours.columns.index(Column("xact", name))] += amount * size
    found = find_candidates(station.settings, hours, library, reference_in(station.settings, hours))
    assert [each.tracer_formulas for each in found] == [{"As", "Se"}] * offered


def test_a_chain_of_likenesses_does_not_join_two_sources_under_one_name():
    tracers = [{"EC", "OC"}, {"EC", "OC", "Si"}, {"Si"}]
    offers = [
        Offer("", "", day, SimpleNamespace(name="", tracer_formulas=each, hours=[0]))
        for day, each in enumerate(tracers)
    ]
    cache = SimpleNamespace(offers=lambda: offers, faults=list)
    station = SimpleNamespace(episode_cache=cache, refit_inputs=lambda *_: "")
    assert _groups(station) == [offers[:2], offers[2:]]


@pytest.mark.filterwarnings("error")
def test_known_sources_get_none_of_a_species_that_was_never_measured_with_them():
    assert _regressed(np.ones((5, 2)), np.full(5, np.nan), np.ones(5)).tolist() == [0, 0]
