import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerosource.config import StationSettings, load_settings
from aerosource.station.readings.bundles import unbundled
from aerosource.station.state.timeline import Timeline
from aerosource.stream.broker import partition_of
from aerosource.stream.message import BadMessageError, Message, decode, encode, messages_of, with_more
from support.following import Folder
from support.stations import readings_in

DOCS = Path(__file__).parents[3] / "docs" / "reference"
SCHEMA = json.loads((DOCS / "message.schema.json").read_text())
EXAMPLE = json.loads((DOCS / "message.example.json").read_text())
NOW = 1_780_000_000
INSTRUMENTS = {
    "xact": {"format": "xact", "files": "*.csv", "clock": "UTC"},
    "site": {
        "format": "table", "files": "*.csv", "clock": "UTC", "stamp": "end", "unit": "ug/m3",
        "species": [], "mass": "PM", "tracers": ["NOx"],
    },
}  # fmt: skip
STATIONS = {"harbour": StationSettings.model_validate({"timezone": "UTC", "instruments": INSTRUMENTS})}


def read(**changes):
    return decode(json.dumps(EXAMPLE | changes).encode(), STATIONS, 250_000, NOW).reading


def test_the_published_schema_is_the_one_in_use():
    assert {
        "$schema": jsonschema.Draft202012Validator.META_SCHEMA["$id"],
        **Message.model_json_schema(),
    } == SCHEMA


def test_the_published_example_is_valid_and_understood():
    jsonschema.validate(EXAMPLE, SCHEMA)
    reading = read()
    assert (reading.start, reading.end, reading.seen) == (1772370000, 1772373600, 1772377204_120_000_000)
    assert reading.values == pytest.approx([0.8124, 0.1439, 0.0182, np.nan, 0.0003], nan_ok=True)
    assert reading.uncertainty[0] == pytest.approx(0.0241)
    assert reading.below_limit[3]


def test_every_reading_of_a_station_survives_the_trip(finished):
    stations, validator = load_settings(finished.config).stations, jsonschema.Draft202012Validator(SCHEMA)
    for reading in readings_in(finished.config, "town")[::7]:
        content = with_more(encode("town", reading))
        validator.validate(json.loads(content))
        back = decode(content, stations, 250_000, reading.seen / 1e9)
        assert (back.reading.digest, back.reading.seen, back.more) == (reading.digest, reading.seen, True)


def test_the_unit_does_not_touch_gases():
    reading = read(instrument="site", values={"PM": 9000, "NOx": 20}, uncertainty={}, below_limit=[])
    assert reading.values.tolist() == [9, 20]


def test_a_loggers_code_for_no_value_is_no_value():
    assert np.isnan(read(values=EXAMPLE["values"] | {"Fe": -999}).values[1])


def test_a_declared_code_is_no_value():
    instruments = {name: keys | {"missing_codes": [985]} for name, keys in INSTRUMENTS.items()}
    stations = {"harbour": StationSettings.model_validate({"timezone": "UTC", "instruments": instruments})}
    message = json.dumps(EXAMPLE | {"values": EXAMPLE["values"] | {"Fe": 985}}).encode()
    assert np.isnan(decode(message, stations, 250_000, NOW).reading.values[1])


def test_an_offset_is_the_same_moment():
    assert read(start="2026-03-01T14:00:00+01:00").digest == read().digest


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format": 2}, "format 2 is not known"),
        ({"station": "Harbour"}, "no station 'Harbour'"),
        ({"instrument": "xcat"}, "the nearest is 'xact'"),
        ({"unit": "ppb"}, "'ppb' is no unit"),
        ({"start": "2026-03-01T13:00:00"}, "start: .*timezone"),
        ({"end": "2026-03-01T13:00:00Z"}, "'end' is 0 s after 'start'"),
        ({"start": "2062-03-01T13:00:00Z", "end": "2062-03-01T14:00:00Z"}, "'start' is in the future"),
        ({"start": "2026-05-28T20:00:00Z", "end": "2026-05-29T20:00:00Z"}, "'end' is in the future"),
        ({"seen": "2062-03-01T13:00:00Z"}, "'seen' is in the future"),
        ({"values": EXAMPLE["values"] | {"Fe": "143.9"}}, "values.Fe"),
        ({"values": EXAMPLE["values"] | {"Fe": 1e300}}, "not a usable number for 'Fe'"),
        ({"values": EXAMPLE["values"] | {"Fe": float("inf")}}, "not a usable number for 'Fe'"),
        ({"uncertainty": {"Cu": 1}}, "names 'Cu', which 'values' does not"),
        ({"uncertainties": {}}, "unknown key 'uncertainties'"),
        ({"instrument": "site"}, "list none of its columns"),
        ({"origin": "x" * 250_000}, "over the limit of 250,000"),
    ],
)
def test_a_bad_message_says_what_is_wrong(changes, reason):
    with pytest.raises(BadMessageError, match=reason):
        read(**changes)


@given(st.binary(max_size=4), st.integers(0, 300))
def test_a_damaged_message_is_read_or_refused(damage, place):
    content = json.dumps(EXAMPLE).encode()
    try:
        reading = decode(content[:place] + damage + content[place + 1 :], STATIONS, 250_000, NOW).reading
    except BadMessageError as error:
        assert str(error)
    else:
        assert reading.start < reading.end


@pytest.mark.parametrize(("key", "murmur2"), [("21", -973932308), ("foobar", -790332482), ("abc", 479470107)])
def test_stations_are_partitioned_as_by_kafkas_own_client(key, murmur2):
    """The hashes are those of Apache Kafka's UtilsTest."""
    assert partition_of(key, 1000) == (murmur2 & 0x7FFFFFFF) % 1000


def test_brief_samples_go_one_by_one_and_make_their_hour_again_in_any_order(tmp_path):
    rows = "".join(f"2026-03-01 10:{minute:02},{minute}.5\n" for minute in range(60))
    folder = Folder(tmp_path, interval="1min").write("time,Fe\n" + rows)
    sent = list(folder.last.readings)
    sent += folder.write("time,Fe\n" + rows.replace("2026-03-01 10:07,7.5\n", "")).last.readings
    contents = [content for reading in sent for _, content in messages_of("s", reading)]
    jsonschema.validate(json.loads(contents[0]), SCHEMA)
    timeline = Timeline(folder.settings)
    for content in reversed(contents):
        timeline.add([decode(content, {"s": folder.settings}, 250_000, sent[-1].seen / 1e9).reading])
    assert [each.digest for each in timeline.readings] == [each.digest for each in folder.timeline.readings]
    assert len(unbundled(timeline.readings[0])) - 1 == len(folder.readings) == 59
