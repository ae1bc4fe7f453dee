"""New species and swapped instruments, at a simulated station. They come on its day 8."""

import pandas as pd
import pytest

from aerosource.simulator.air import TIMEZONE
from aerosource.simulator.sources import SOURCES as TRUTH
from support.analyst import adopt_true_profiles, backtest_count, copy_of, errors, library_of, run_on, told
from support.runs import day, remarks
from support.stations import DAYS, SimulatedStation, simulated_air

CHANGE, GAIN = 8, 1.3


def deliver(station, days, ammonium_from=99):
    def change(table):
        ends = pd.to_datetime(table.time).dt.tz_localize(TIMEZONE, ambiguous=True)
        return table.assign(**{"NH4+": table["NH4+"].mask(ends <= day(ammonium_from), "")})

    station.deliver(days)
    station.edit("marga.csv", change)


def new_xact(station):
    """The header, the rows before the change, and those after it, in which even the standard reads more."""
    header, rows = (lines := station.path("xact.csv").read_text().splitlines(keepends=True))[:2], lines[2:]
    first = next(i for i, row in enumerate(rows) if row.startswith("10/26/2025 02:00"))
    later = [row.strip().split(",") for row in rows[first:]]
    scaled = [
        ",".join([*row[:8], *(f"{GAIN * float(cell):.2f}" for cell in row[8:])]) + "\n" for row in later
    ]
    return header, rows[:first], scaled


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """It has a draft, and has never measured ammonium."""
    station = SimulatedStation(tmp_path_factory.mktemp("earlier"))
    station.configure("commissioning_days = 5", "commissioning_days = 7")
    deliver(station, CHANGE)
    station.run()
    return station


@pytest.fixture
def station(earlier, tmp_path):
    return copy_of(earlier, tmp_path)


def test_a_new_species_is_proposed_once_whatever_the_order_and_the_past_keeps_its_draft(
    station, tmp_path_factory
):
    at_once = copy_of(station, tmp_path_factory.mktemp("at_once"))
    deliver(at_once, 10, ammonium_from=CHANGE + 1)
    assert "began to measure NH4+ on 2025-10-27; the new species are not used" in remarks(at_once.run())
    deliver(at_once, DAYS, ammonium_from=CHANGE)
    assert "a library is proposed: 'marga' began to measure NH4+ on 2025-10-26" in remarks(at_once.run())
    assert not told(at_once), "old news"
    for days in (12, DAYS):
        deliver(station, days, ammonium_from=CHANGE)
        run_on(station, days)
        assert len(told(station)) == 1
    old, new = library_of(station), library_of(station, "proposed")
    assert new.version == library_of(at_once, "proposed").version
    assert backtest_count(station, "a library is proposed") == 1
    with station.open() as town:
        changes = town.libraries.diff("proposed").species
    assert changes[["change", "instrument", "species"]].to_numpy().tolist() == [["added", "marga", "NH4+"]]
    for before, after in zip(old.sources, new.sources, strict=True):
        assert (after.id, after.name, after.mean) == (
            before.id,
            before.name,
            pytest.approx(before.mean, 0.02),
        )
        if true := TRUTH[after.id].composition.get("NH4"):
            assert 100 * after.profile[-1] == pytest.approx(true, rel=0.35)

    before = station.export()
    assert "is accepted from 2025-10-26" in station.accept("proposed").description
    assert "proposed" not in remarks(station.run())
    after, past = station.export(), before.time < day(CHANGE)
    pd.testing.assert_frame_equal(after[past], before[past])
    assert (errors(station, CHANGE, after) < errors(station, CHANGE, before) + 0.02).all()
    assert set(station.export("profiles").query("species == 'NH4+'").library) == {new.version}
    assert after.time[after.library == new.version].min() == day(CHANGE)
    with station.open() as town:
        town.libraries.rollback()
    assert "a draft" in station.library().state

    with at_once.open() as town:
        town.libraries.dismiss("proposed")
    shown = at_once.library()
    assert not shown.proposals and "proposed" not in remarks(shown)


def test_a_swap_is_recalibrated_and_the_sources_keep_their_scale(station):
    deliver(station, 12)
    station.path("xact.csv").write_text("".join(line for part in new_xact(station) for line in part))
    with station.open() as town:
        town.log.swap("xact", start=day(CHANGE), reason="new unit")
    assert "'xact' was swapped on 2025-10-26" in remarks(station.run())
    before, old, new = station.export(), library_of(station), library_of(station, "proposed")
    dust = before.query("source == 'dust'").set_index("time")[day(CHANGE) :]
    assert station.air.contributions.dust[dust.index].between(dust.lower, dust.upper).mean() > 0.8
    assert station.export("faults").empty, "the new standard is no drift"
    assert new.standards["xact"] / old.standards["xact"] == pytest.approx(GAIN, rel=0.01)
    assert float(new.notes[1].split()[2]) == pytest.approx(GAIN, abs=0.08)
    station.accept("proposed")
    assert "swapped on 2025-10-26." not in remarks(station.run())
    assert (errors(station, CHANGE) < 0.6 * errors(station, CHANGE, before))[["dust", "industry"]].all()
    assert station.export("faults").empty


def test_a_successor_takes_over_its_predecessors_species(station):
    adopt_true_profiles(station, simulated_air.__wrapped__)
    deliver(station, 12)
    header, before, later = new_xact(station)
    station.path("xact.csv").write_text("".join(header + before))
    station.path("new.csv").write_text("".join(header + later))
    with station.config.open("a") as file:
        file.write(
            '\n[stations.town.instruments.xrf]\nformat = "xact"\nfiles = "town/new.csv"\n'
            'clock = "UTC+01:00"\n'
        )
    assert "keep being rejected" not in remarks(station.run()), "an instrument's silence is the technician's"
    unused = station.export().query("source == 'industry' and time > @day(@CHANGE)")
    assert len(unused) and (unused.basis != "measured").all()
    old, new = library_of(station), library_of(station, "proposed")

    def roles(library):
        tracers = [{library.species[j].name for j in source.tracers} for source in library.sources]
        return tracers, {each.name for each in library.species if each.counts_as_mass}

    assert roles(new) == roles(old)
    assert set(new.standards) == {"xrf"}
    assert "xact" not in {each.instrument for each in new.species}
    assert {"xrf", "xact"} & {end.instrument for each in new.couplings for end in each[:2]} == {"xrf"}
    station.accept("proposed")
    station.run()
    assert (errors(station, CHANGE) < 0.3).all()
    assert station.export("faults").query("end.isna()").fault.tolist() == ["silent"]
    with station.open() as town:
        town.log.maintenance("xact", start=day(CHANGE), reason="retired")
    station.run()
    assert station.export("faults").empty, "nor was the successor silent in the days before it came"


def test_refits_that_keep_being_rejected_are_told_once(station, tmp_path):
    library = library_of(station).model_dump_json().replace('"least_tracking":0.8', '"least_tracking":1.1')
    (tmp_path / "strict.json").write_text(library)
    with station.open() as town:
        town.libraries.import_file(tmp_path / "strict.json", start="2025-10-24")
    for days in (12, DAYS):
        deliver(station, days)
        run_on(station, days)
        assert len(told(station)) == 1
    assert "correlated too weakly" in told(station)[0]
    assert "refits keep being rejected" in remarks(station.status())


def test_species_that_were_always_noise_are_not_new(earlier):
    assert library_of(earlier).left_out
    assert "began to measure" not in remarks(earlier.library())
