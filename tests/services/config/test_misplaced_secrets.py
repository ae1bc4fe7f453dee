import json
import tomllib
import traceback

import pytest

from aerosource.config import ArchetypeSettings, InstrumentSettings, StationSettings, load_settings
from aerosource.config.alerts import AlertSettings, RouteSettings
from aerosource.config.servers import InfluxSettings, KafkaSettings
from aerosource.errors import InputError
from support.commands import command

GOOD = """
[kafka]
bootstrap = "h:1"
[influxdb]
url = "http://h"
database = "d"
[alerts]
[alerts.routes.mail]
url = "${MAIL}"
[stations.a]
timezone = "UTC"
[stations.a.limits]
[stations.a.archetypes.dust_own]
markers = "Si"
profile = { Si = 0.2 }
[stations.a.instruments.ions]
format = "table"
files = "*.csv"
clock = "UTC"
stamp = "end"
unit = "ug/m3"
[stations.a.instruments.ions.where]
"""
TABLES = {
    (): ["kafka", "influxdb", "alerts", "stations"],
    ("kafka",): KafkaSettings.model_fields,
    ("influxdb",): InfluxSettings.model_fields,
    ("alerts",): AlertSettings.model_fields,
    ("alerts", "routes"): ["mail"],
    ("alerts", "routes", "mail"): RouteSettings.model_fields,
    ("stations",): ["a"],
    ("stations", "a"): StationSettings.model_fields,
    ("stations", "a", "limits"): ["Pb"],
    ("stations", "a", "archetypes", "dust_own"): ArchetypeSettings.model_fields,
    ("stations", "a", "instruments", "ions"): InstrumentSettings.model_fields,
    ("stations", "a", "instruments", "ions", "where"): ["site"],
}


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)


def with_key(place, key, value):
    table = document = tomllib.loads(GOOD)
    for part in place:
        table = table[part]
    table[key] = value
    return "".join(f"{json.dumps(name)} = {inline(each)}\n" for name, each in document.items())


def shown(folder, text):
    """The traceback of loading these settings, or else their repr."""
    (folder / "n.toml").write_text(text)
    try:
        return repr(load_settings(folder / "n.toml"))
    except InputError as error:
        return "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    "secret", ["mailtos://me:hunter2@example.org", "slack://T/B/hunter2", "host=db password=hunter2"]
)
def test_an_address_with_a_secret_is_shown_from_no_key(tmp_path, secret):
    for place, keys in TABLES.items():
        slips = [(key, secret) for key in keys] + [
            (secret, 1),
            (secret, {"url": "${A}"}),
            ("other", [secret]),
        ]
        for key, value in slips:
            assert "hunter2" not in shown(tmp_path, with_key(place, key, value)), (place, key)


@pytest.mark.parametrize("key", ["password", "Token", "sasl_password", "api_key"])
def test_a_key_for_a_secret_is_refused_in_every_table(tmp_path, key):
    for place in TABLES:
        said = shown(tmp_path, with_key(place, key, "hunter2"))
        assert "hunter2" not in said and "secrets come from the environment" in said, place


@pytest.mark.parametrize(
    ("place", "key", "value"),
    [
        (("kafka",), "sasl", "hunter2"),
        (("kafka",), "username", "me:hunter2@broker"),
        (("influxdb",), "url", "http://me:hunter2"),
        (("influxdb",), "url", "http://h#hunter2"),
        (("alerts",), "grafana", "http://me:hunter2"),
        (("alerts", "routes", "mail"), "url", "json://example.org/hook/hunter2"),
        (("alerts", "routes", "mail"), "kinds", ["hunter2"]),
        ((), "influxdb", "hunter2"),
        (("stations", "a"), "timezone", "hunter2Qk7Zp0vXw4Lm9Rt5Yb=="),
        (("stations", "a", "instruments", "ions"), "files", "https://example.org/hook/hunter2"),
        (("stations", "a", "instruments", "ions"), "unit", "me:hunter2@example.org"),
    ],
)
def test_other_secrets_are_not_shown(tmp_path, place, key, value):
    assert "hunter2" not in shown(tmp_path, with_key(place, key, value))


@pytest.mark.parametrize(
    "lines",
    [
        "[alerts.routes.b]\nurl = mailtos://me:hunter2@example.org",
        '[alerts.routes."json://me:hunter2@h"]\n[alerts.routes."json://me:hunter2@h"]',
        '[alerts.routes.b]\nurl = "mailtos://me:$hunter2@example.org"',
        "# the password is hunter2",
    ],
)
def test_no_line_of_the_file_is_shown(tmp_path, lines):
    (tmp_path / "n.toml").write_text(GOOD.replace("${MAIL}", "json://127.0.0.1:1") + lines)
    assert "hunter2" not in command("alerts", "test", tmp_path / "n.toml", "--route", "b").text
    assert "hunter2" not in shown(tmp_path, GOOD + lines)


def test_a_route_that_is_a_plain_string_is_explained(tmp_path):
    (tmp_path / "n.toml").write_text(
        with_key(("alerts", "routes"), "mail", "mailtos://me:hunter2@example.org")
    )
    done = command("status", tmp_path / "n.toml")
    assert done.status == 2 and "hunter2" not in done.text
    assert "alerts.routes.mail: a route is a table" in done.text


def test_the_addresses_of_papers_and_vocabularies_and_odd_columns_are_no_secrets(tmp_path):
    text = GOOD.replace("markers", 'references = "See https://doi.org/10.5194/x?id=1"\nmarkers')
    text = text.replace("stamp", 'tracers = ["BC:abs@880nm"]\nflags = { pass = "valid" }\nstamp')
    said = shown(tmp_path, text + 'pollutant = "http://dd.eionet.europa.eu/vocabulary/aq/pollutant/1"')
    assert "doi.org" in said and "eionet" in said and "880nm" in said


@pytest.mark.parametrize("before", [[], ["status"], ["status", "n.toml"]])
@pytest.mark.parametrize(
    "store",
    ["postgresql://u:hunter2@127.0.0.1:1/db", "postgresql://u:a//@hunter2@h/db", "host=h password=hunter2"],
)
def test_a_store_in_the_wrong_place_among_the_arguments_shows_no_password(before, store):
    done = command(*before, store)
    assert done.status == 2 and "***" in done.text and "hunter2" not in done.text
