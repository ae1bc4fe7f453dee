import re
from pathlib import Path

import pytest

from aerosource.config import ArchetypeSettings, InstrumentSettings, StationSettings, load_settings
from aerosource.config.alerts import AlertSettings, RouteSettings
from aerosource.config.facilities import FacilitySettings
from aerosource.config.servers import InfluxSettings, KafkaSettings
from aerosource.errors import InputError

GOOD = """
[stations.a]
timezone = "Europe/Zurich"
[stations.a.instruments.ions]
format = "table"
files = "*.csv"
clock = "UTC+01:00"
stamp = "end"
unit = "µg/m³"
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clock =", "clok =", "stations.a.instruments.ions: unknown key 'clok'; the nearest is 'clock'"),
        ("[stations.a]", "[station.a]", "unknown key 'station'; the nearest is 'stations'"),
        ("Zurich", "Zurik", "stations.a.timezone: .* the nearest is 'Europe/Zurich'"),
        ('stamp = "end"', "", "the key 'stamp' is missing"),
        ('"end"', '"ending"', "stamp: .*'start' or 'end', not 'ending'"),
        ("µg/m³", "ppb", "unit: 'ppb' is no unit"),
        ('"table"', '"xact"', "'stamp' does not apply"),
        ('"end"', '"end"\ninterval = 30', "interval: 30 is no duration"),
        ('"end"', '"end"\ndetection_limit = 0', "detection_limit: 0 is no detection limit"),
        ('"end"', '"end"\nspecies = ["PM"]\nmass = "PM"', "'PM' is listed twice"),
        ('Zurich"', 'Zurich"\nsources = 0', "stations.a.sources: .* 1, not 0"),
        ('"end"', "end", "line 8"),
        ('Zurich"', 'Zurich"\nlatitude = 47', "both 'latitude' and 'longitude'"),
        ('m³"', 'm³"\nreprocessed = "r/*"', "ions: 'reprocessed' is a table"),
        (
            'm³"',
            'm³"\nreprocessed.unit = "ng/m3"',
            "the key 'stations.a.instruments.ions.reprocessed.files' is",
        ),
        ('m³"', 'm³"\nreprocessed.files = "*.csv"', "the pattern of both"),
        ('m³"', 'm³"\nreprocessed = { files = "r/*", clok = "UTC" }', "ions.reprocessed: unknown key 'clok'"),
        ('m³"', 'm³"\nreprocessed = { files = "r/*", species = ["Fe"] }', "'species' cannot differ"),
        ('m³"', 'm³"\nreprocessed.reprocessed.files = "r/*"', "no 'reprocessed' of their own"),
        (
            'm³"',
            'm³"\nreprocessed = { files = "r/*", format = "xact", stamp = "end" }',
            "'stamp' does not apply",
        ),
        (".ions]", '."ions:reprocessed"]', "cannot end in ':reprocessed'"),
        ('m³"', 'm³"\n[kafka]\nbootstrap = "kafka://host"', "kafka.bootstrap: write it as 'host:9092'"),
        ('m³"', 'm³"\n[kafka]\nbootstrap = "h:1"\nca_file = "ca.pem"', "add 'tls = true'"),
        ('m³"', 'm³"\n[kafka]\nbootstrap = "h:1"\nsasl = "PLAIN"', "both 'sasl' and 'username'"),
        ('m³"', 'm³"\n[kafka]\nbootstrap = "h:1"\nsasl = "PLAIN"\nusername = "u"', "unencrypted_password"),
        ('m³"', 'm³"\n[influxdb]\nurl = "http://me:pw@h"\ndatabase = "d"', "url: leave credentials"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, old, new, message):
    (tmp_path / "n.toml").write_text(GOOD.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "n.toml")


def test_reprocessed_files_inherit_what_their_format_takes_and_the_limits_in_their_own_unit(tmp_path):
    def reprocessed(keys):
        raw = 'uncertainty_files = "e*"\nmass = "PM"\ndetection_limit = { Fe = 0.02 }\n'
        (tmp_path / "n.toml").write_text(f'{GOOD}{raw}reprocessed = {{ files = "r/*", {keys} }}')
        own = load_settings(tmp_path / "n.toml").stations["a"].streams["ions:reprocessed"]
        return own.clock, own.stamp, own.mass, own.uncertainty_files, own.detection_limit["Fe"]

    assert reprocessed('clock = "UTC"') == ("UTC", "end", "PM", [], 0.02)
    assert reprocessed('unit = "ng/m3"') == ("UTC+01:00", "end", "PM", [], 20)
    assert reprocessed('format = "xact"') == ("UTC+01:00", "start", None, [], 20)
    assert reprocessed('format = "ebas"') == ("UTC", "start", "PM", [], 0.02)


def test_settings_saved_by_notepad_are_read(tmp_path):
    (tmp_path / "n.toml").write_text(GOOD, "utf-8-sig", newline="\r\n")
    assert load_settings(tmp_path / "n.toml").stations["a"].instruments["ions"].unit == "ug/m3"


def test_the_manual_lists_every_key():
    docs = Path(__file__).parents[3] / "docs" / "reference"
    manual = (docs / "settings.md").read_text().partition("## Secrets")[0] + (
        docs / "instruments.md"
    ).read_text()
    listed = {
        key
        for cell in re.findall(r"^\| (`.*?`) \|", manual, re.MULTILINE)
        for key in re.findall(r"\w+", cell)
    }
    sections = (
        StationSettings,
        InstrumentSettings,
        ArchetypeSettings,
        FacilitySettings,
        KafkaSettings,
        InfluxSettings,
        AlertSettings,
        RouteSettings,
    )
    assert listed == {key for section in sections for key in section.model_fields} - {"instruments", "routes"}
