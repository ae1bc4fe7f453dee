"""What must hold for each format that is text."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.following import Folder
from support.instrument_files import MADE

VALUES = [1.5, 0.25, 3.125, -0.5, 2.75]
FIXED_LAYOUT = ("acsm-itx", "ebas")  # no spreadsheet saves them, and their own programs refuse other layouts


def times_of(made, first="2025-01-13 23:00", count=5):
    return pd.date_range(first, periods=count, freq=f"{made.minutes}min")


def read(path, made, text, **keys):
    """As a file that is no longer being written."""
    return Folder(path, made.settings(**keys)).write(text).scan(later=86400)


def found(folder, made):
    return [
        (each.start, pytest.approx(each.values[each.names.index(made.species)])) for each in folder.usable
    ]


def with_delimiter(text, mark):
    if "AETHALOMETER" in text:
        return re.sub(r"(?m)^\d.*", lambda row: row[0].replace(" ", mark), text).replace("; ", mark)
    return text.replace("\t", mark) if "\t" in text else text.replace(",", mark)


def in_header(text, change):
    rows = text.split("\n")
    at = next(
        i for i, row in enumerate(rows) if re.search("time,|TIME,|Sample ID|Year|Timebase|amus|Time,", row)
    )
    return "\n".join([*rows[:at], *change(rows[at]).split("\n"), *rows[at + 1 :]])


def redated(text, form):
    def date(match):
        return pd.Timestamp(match[0]).strftime(form)

    return re.sub(r"2025[-/]01[-/]1\d|01/1\d/2025", date, text)


EVERYWHERE = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "empty last rows": lambda text: text + "\n \n\n",
}
IN_SPREADSHEETS = {
    "tabs": lambda text: with_delimiter(text, "\t"),
    "commas": lambda text: with_delimiter(text, ","),
    "semicolons and decimal commas": lambda text: re.sub(
        r"(?<![\w.>])(-?\d+)\.(\d+)(?![\d.])", r"\1,\2", with_delimiter(text, ";")
    ),
    "title": lambda text: "Harbour station, exported for the report\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n"),
    "upper case": lambda text: in_header(text, str.upper),
    "lower case and spaces": lambda text: in_header(
        text, lambda row: re.sub("[,;\t]", r" \g<0>", row.lower())
    ),
    "units row": lambda text: in_header(text, lambda row: f"{row}\n{re.sub(r'[^,;	]+', 'unit', row)}"),
    "pasted twice": lambda text: text + text,
    "day first": lambda text: redated(text, "%d/%m/%Y"),
    "dots": lambda text: redated(text, "%d.%m.%Y"),
    "named month": lambda text: redated(text, "%d-%b-%Y"),
    "24:00": lambda text: re.sub(r"(2025[-/]01[-/])14([ ,])00:00", r"\g<1>13\g<2>24:00", text),
}
FORMS = [
    pytest.param(made, change, id=f"{name}: {form}")
    for name, made in MADE.items()
    for form, change in (EVERYWHERE | ({} if name in FIXED_LAYOUT else IN_SPREADSHEETS)).items()
]


@pytest.mark.parametrize(("made", "change"), FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, made, change):
    times = times_of(made)
    folder = read(tmp_path, made, change(made.write(times, VALUES)))
    starts = [time.timestamp() - 60 * made.minutes * made.end for time in times]
    assert (folder.last.errors, list(zip(starts, VALUES, strict=True))) == ([], found(folder, made))


@pytest.mark.parametrize("name", [name for name in MADE if name != "acsm-itx"])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("-999", "missing"),
        ("-99.0", "missing"),
        ("985", "missing"),
        ("-8888", "missing"),
        ("n.d.", "no number"),
        ("<2", "half"),
    ],
)
def test_codes_and_non_detects_are_never_numbers(tmp_path, name, cell, expected):
    made = MADE[name]
    scale = 1000 if name in ("xact", "ae33") else 1
    text = made.write(times_of(made), VALUES).replace(f"{3.125 * scale}", cell)
    reading = read(tmp_path, made, text, missing_codes=[985]).readings[2]
    cells = dict(zip(reading.names, zip(reading.values, reading.below_limit, strict=True), strict=True))
    value, below = cells.get(made.species, (np.nan, False))
    assert (value, below) == (
        pytest.approx(1 / scale if expected == "half" else np.nan, nan_ok=True),
        expected != "missing",
    )


@pytest.mark.parametrize("name", [name for name in MADE if name not in ("uk-air", "ebas")])
@settings(max_examples=6)
@given(
    st.sampled_from([("Europe/Zurich", "2025-03-30 01:00"), ("Europe/Zurich", "2025-10-26 01:00"),
                     ("America/New_York", "2025-11-02 06:00"), ("Australia/Sydney", "2025-10-04 16:00")]),
    st.integers(0, 2**16),
)  # fmt: skip
def test_samples_come_back_in_utc_through_both_clock_changes(tmp_path_factory, name, change, seed):
    made, (clock, moment) = MADE[name], change
    stamps = times_of(made, pd.Timestamp(moment, tz="UTC") - pd.Timedelta("2h"), 4 * 60 // made.minutes + 1)
    values = (np.random.default_rng(seed).integers(1, 400, len(stamps)) / 8).tolist()
    text = made.write(stamps.tz_convert(clock).tz_localize(None), values)
    folder = read(tmp_path_factory.mktemp("clock"), made, text, clock=clock)
    starts = [time.timestamp() - 60 * made.minutes * made.end for time in stamps]
    assert list(zip(starts, values, strict=True)) == found(folder, made)


@pytest.mark.parametrize("name", MADE)
def test_a_file_that_is_being_written_never_gives_a_wrong_value(tmp_path, name):
    made = MADE[name]
    text, folder = made.write(times_of(made), VALUES), Folder(tmp_path, made.settings())
    for end in [*range(0, len(text), len(text) // 40), *range(len(text) - 25, len(text) + 1)]:
        for reading in folder.write(text[:end]).usable:
            value = dict(zip(reading.names, reading.values, strict=True)).get(made.species, np.nan)
            assert np.isnan(value) or round(value, 9) in VALUES
    assert [value for _, value in found(folder, made)] == VALUES


@pytest.mark.parametrize("name", MADE)
@settings(max_examples=30)
@given(st.data())
def test_damage_gives_a_message_and_never_a_traceback(tmp_path_factory, name, data):
    made = MADE[name]
    pieces = re.split(r"([\s,;]+)", made.write(times_of(made), VALUES))
    junk = st.sampled_from(["", "\n", '"', "\0", "x", "-1", "0", "1e400", "9" * 30, "NaN", "²", "\t", ","])
    for _ in range(data.draw(st.integers(1, 4))):
        pieces[data.draw(st.integers(0, len(pieces) - 1))] = data.draw(junk)
    folder = read(tmp_path_factory.mktemp("damaged"), made, "".join(pieces))
    assert all("a.csv" in error for error in folder.last.errors)
    assert not any(np.isinf(each.values).any() or each.end <= each.start for each in folder.readings)


@pytest.mark.parametrize(
    ("name", "cell", "lost", "kept"),
    [
        ("xact", ",250.0,", "K", "Fe"),
        ("sunset", " 0.25 ", "OC", "EC"),
        ("tof-acsm", ",0.25,", "SO4", "NO3"),
        ("ae33", " 250.0 ", "BC6", "BCwb"),
    ],
)
def test_a_bad_value_loses_only_itself(tmp_path, name, cell, lost, kept):
    made = MADE[name]
    text = made.write(times_of(made, count=2), VALUES[:2]).replace(cell, f"{cell[0]}x{cell[-1]}")
    text = text.replace("Nb 41", "Fe 26").replace("Nb Uncert", "Fe Uncert")
    folder = Folder(tmp_path, made.settings()).write(text)
    assert "in part" in folder.complaints
    last = folder.readings[-1]
    values = dict(zip(last.names, last.values, strict=True))
    assert last.status == "valid"
    assert values[kept] > 0
    assert np.isnan(values.get(lost, np.nan))
    assert folder.readings[0].values[folder.readings[0].names.index(lost)] == pytest.approx(VALUES[0])
