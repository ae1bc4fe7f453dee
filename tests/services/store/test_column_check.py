"""Settings that name a column which is nowhere, at a station too young for a library."""

from contextlib import closing

import pytest
import tomlkit
from sqlalchemy import delete

from aerosource import InputError, open_network
from aerosource.api.connection import Connection
from aerosource.api.running.live_settings import LiveSettings
from aerosource.config import load_settings
from aerosource.store import schema
from aerosource.store.name_check import check_names
from aerosource.store.store import Store
from support.following import TABLE

SETTINGS = f"""[stations.town]
timezone = "UTC"
[stations.town.instruments.a]
{tomlkit.dumps(TABLE | {"files": "a*.csv"})}
species = ["Fe", "Cu"]
detection_limit = {{ Fe = 0.1 }}
mass = "PM25"
wind_speed = "WS"
tracers = ["NOx"]
"""
NEW_INSTRUMENT = (
    "[stations.town.instruments.b]" + SETTINGS.partition("instruments.a]")[2].partition("mass")[0]
)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "a.csv").write_text("time,Fe,Cu,PM25,PM10,WS,NOx\n2025-01-13 01:00,1.5,2.5,9,12,3,20\n")
    (path := tmp_path / "network.toml").write_text(SETTINGS)
    with open_network(path) as network:
        network.run()
    return path


def conflict(config, text):
    config.write_text(text)
    with closing(Store(str(config.with_suffix(".db")), create=False)) as store:
        try:
            check_names(store.database, load_settings(config), ["town"])
        except InputError as error:
            return str(error)
    return ""


@pytest.mark.parametrize("has_files", [True, False])
def test_a_mistyped_column_is_refused_in_every_key(config, has_files):
    if not has_files:
        config.with_name("a.csv").unlink()
    for right, wrong in [
        ('"PM25', '"PM52'),
        ('"Cu', '"Cuu'),
        ('"WS', '"SW'),
        ('"NOx', '"NOz'),
        (" Fe", " Fee"),
    ]:
        assert f"names '{wrong[1:]}', which neither" in conflict(config, SETTINGS.replace(right, wrong))
    with open_network(config) as network, pytest.raises(InputError, match="Nothing was changed"):
        network.run()


def test_a_column_may_be_named_ahead_dropped_or_taken_from_the_files(config):
    for text in (
        SETTINGS.replace('"Cu"', '"Cu", "Mo"'),
        SETTINGS.replace(', "Cu"', ""),
        SETTINGS.replace("PM25", "PM10"),
        SETTINGS + NEW_INSTRUMENT.replace("a*", "b*").replace("Cu", "Zn"),
    ):
        assert conflict(config, text) == ""


def test_a_worker_starts_with_the_earlier_settings_and_takes_the_edit_up_when_the_column_comes(config):
    text, told = config.with_name("a.csv").read_text(), []
    config.with_name("a.csv").unlink()
    config.write_text(SETTINGS.replace("PM25", "PM10"))
    with closing(Connection(config, None)) as connection:
        store = connection.store()
        with store.database.writing() as transaction:
            transaction.execute(delete(schema.files))
        live = LiveSettings(connection, None, (), lambda connection: None, told.append)
        live.begin(store)
        live.look()
        assert live.stations["town"].mass == ("a", "PM25")
        assert "the earlier ones stay in use: 'mass'" in told[0].text
        config.with_name("a.csv").write_text(text)
        with live.until_changed():
            live.look(at_once=True)
        live.begin(store)
        assert live.stations["town"].mass == ("a", "PM10")
