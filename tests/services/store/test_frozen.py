"""Every release's store, library file and messages still open whole. `support.freezing` makes them."""

import json
import lzma
import math
import re
import shutil
import sqlite3
import warnings
from contextlib import closing

import pandas as pd
import pytest

from aerosource import StaleResultsWarning, __version__, open_network
from aerosource.config import load_settings
from aerosource.station.readings.bundles import unbundled
from aerosource.store.store import Store
from aerosource.stream.message import decode
from support.audits import now
from support.freezing import FROZEN, columns_of, digest, reading_facts
from support.old_stores import copy_into_layout
from support.stations import read_export


@pytest.fixture(params=sorted(each.name for each in FROZEN.iterdir()))
def config(request, tmp_path):
    return shutil.copytree(FROZEN / request.param, tmp_path / "frozen") / "network.toml"


@pytest.fixture
def expected(config):
    return json.loads(config.with_name("expected.json").read_text())


@pytest.fixture
def thawed(config, location):
    """As it was, with no migration yet."""
    path = config.with_suffix(".db") if "://" in location else location
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(lzma.decompress(config.with_name("store.sql.xz").read_bytes()).decode())
        (layout,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    if path != location:
        copy_into_layout(layout, path, location)
    return location


def holds(new, old):
    """Whether JSON has all that an older one has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_this_release_is_frozen():
    assert (FROZEN / __version__).is_dir()


@pytest.mark.filterwarnings("ignore::aerosource.StaleResultsWarning")
def test_a_frozen_store_exports_what_it_did(config, thawed, expected, request):
    for line, columns in expected["exports"].items():
        assert columns["rows"], line
        found = columns_of(config, line, "--store", thawed)
        assert {name: found.get(name) for name in columns} == columns, line
    with open_network(config, thawed) as network:
        stuck = read_export(network, config.with_name("out.csv"), "readings").query("reason == 'stuck'")
        assert (len(stuck), set(stuck.value), set(stuck.flag)) == (7, {1.234}, {"rejected"})
        released = network.releases.export("march", config.with_name("out.csv")).path
        assert digest(released.read_bytes()) == expected["release"]
        assert not network.releases.compare("march").sources.empty
        explained, early = (network["town"].explain(at) for at in ("2025-03-07T21:00", "2025-03-03T10:00Z"))
    told, minutes = ("\n".join(map(str, each.sections)) for each in (explained, early))
    assert "rescale NO3- by 1.1 (lab: why 1) was applied to this hour" in told
    pending, *new_method = explained.warnings
    assert pending.startswith("log entry 2 (site: invalidate) is pending")
    is_older = request.node.callspec.params["config"] != __version__
    assert [each.startswith("work is still due") for each in new_method] == [True] * is_older
    assert re.search(r"gas +11:00 to 11:05 +5 valid +town/gas.csv:2 … town/gas.csv:6", minutes)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_frozen_store_knows_its_files_and_goes_on(config, thawed):
    with closing(Store(thawed)) as store, store.snapshot("town") as snapshot:
        assert "town/marga.csv" in snapshot.files()["marga"]
    config.write_text(config.read_text().replace("bayesian_days = 4", "bayesian_days = 0"))
    config.with_name("town").mkdir()
    config.with_name("town").joinpath("marga2.csv").write_text(
        "time,NO3-,SO42-,Ca2+\n2025-03-08 02:00,1,2,0.1\n"
    )
    with open_network(config, thawed) as network:
        assert network.run()["town"].new_readings == 1
        with pytest.warns(StaleResultsWarning, match=r"log entry 2 .* is pending"):
            assert (network.contributions().time == "2025-03-08T00:00:00Z").any()


def run_again(config, thawed, expected):
    """Bring the store up to date, which must leave its past as it was. Returns the results then and now."""
    config.write_text(config.read_text().replace("bayesian_days = 4", "bayesian_days = 0"))
    config.with_name("town").mkdir()
    with open_network(config, thawed) as network, warnings.catch_warnings(action="ignore"):
        before, moment = network.contributions(), now()
        network.run()
        pd.testing.assert_frame_equal(network.contributions(as_of=moment), before)
        stuck = read_export(network, config.with_name("out.csv"), "readings").query("reason == 'stuck'")
        assert (len(stuck), set(stuck.value), set(stuck.flag)) == (7, {1.234}, {"rejected"})
        released = network.releases.export("march", config.with_name("out.csv")).path
        assert digest(released.read_bytes()) == expected["release"]
        return before, network.contributions()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_an_accepted_library_keeps_its_sources_and_names_under_a_new_method(config, thawed, expected):
    before, after = run_again(config, thawed, expected)
    labels = ["time", "source", "library", "category"]
    pd.testing.assert_frame_equal(after[labels], before[labels])
    assert set(after.category[after.source == "Nitrat µ"]) == {"nitrate"}
    ((line, columns),) = (each for each in expected["exports"].items() if "--as-of" in each[0])
    assert columns.items() <= columns_of(config, line, "--store", thawed).items()


@pytest.mark.filterwarnings("ignore:log entry 2")
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("config", ["0.1.0"], indirect=True)
def test_a_draft_of_an_earlier_method_is_refitted_as_new_revisions(config, thawed, expected):
    with closing(sqlite3.connect(thawed)) as connection, connection:
        connection.execute("DELETE FROM decisions")  # so its library is the draft that it once was
    before, after = run_again(config, thawed, expected)
    assert set(after.library).isdisjoint(before.library)
    with open_network(config, thawed) as network:
        newest = network["town"].explain("2025-03-04T14:00").sections[-1]
    causes = "\n".join(newest.notes)
    assert "recomputed with a new version of the method" in causes
    assert "the draft was refitted to 3 days" in causes
    assert not re.search("readings|settings:", causes)


def test_a_frozen_library_file_is_imported_whole(config):
    with open_network(config) as network:
        network["town"].libraries.import_file(config.with_name("library.json"))
        network["town"].libraries.export(config.with_name("again.json"))
    library = json.loads(config.with_name("library.json").read_text())
    for of_its_station in ("origin", "standards", "couplings"):
        del library[of_its_station]
    assert holds(json.loads(config.with_name("again.json").read_text()), library)


def test_frozen_messages_give_the_same_readings(config, expected):
    stations = load_settings(config).stations
    assert len(expected["messages"]) >= 4
    for each in expected["messages"]:
        (reading,) = unbundled(decode(each["message"].encode(), stations, 250_000, math.inf).reading)
        assert reading_facts(reading) == each["reading"]
