"""What is particular to each instrument's format."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from aerosource.config.formats import added_formats
from aerosource.times import iso
from support import instrument_files as files
from support.following import Folder
from support.instrument_files import MADE

TIME = [pd.Timestamp("2025-01-13 10:00")]


def one(path, name, text, **keys):
    folder = Folder(path, MADE[name].settings(**keys)).write(text)
    assert not folder.last.errors
    (reading,) = folder.readings
    return reading


def cells(reading):
    return dict(zip(reading.names, reading.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        *((code, "valid", "") for code in (0, 128, 256, 8192, 32768, 65536 + 8192 + 128)),
        (8192 + 4, "rejected", "flow"),
        (65536 + 16384, "questionable", "warning"),  # a clean-air test has failed
        *((code, "rejected", "routine") for code in (1, 2, 5, 16, 129, 1024, 2048, 4096)),
        (3, "rejected", "stopped"),
        (4, "rejected", "flow"),
        (48, "rejected", "LED fault"),
        (64, "rejected", "chamber"),
        (385, "rejected", "tape fault"),
        (8, "questionable", "warning (Status 8)"),
    ],
)
def test_ae33_status_bits(tmp_path, code, status, reason):
    reading = one(tmp_path, "ae33", files.ae33(TIME, [1.5], code))
    assert (reading.status, reading.reason[: len(reason)]) == (status, reason)


def test_ae33_channels_are_read_only_as_tracers_and_a_line_that_lost_a_field_is_rejected(tmp_path):
    lines = files.ae33(pd.date_range(TIME[0], periods=4, freq="min"), [1.5] * 4).splitlines(keepends=True)
    lines[-2] = lines[-2].replace(" 7 8 ", " 8 ", 1)
    folder = Folder(tmp_path, MADE["ae33"].settings(tracers=["BC1"], species=["BC6"])).write(
        "".join(lines), encoding="cp1252"
    )
    assert [cells(each) for each in folder.usable] == [{"BC1": 3.0, "BC6": 1.5}] * 3
    assert "line 9: rejected: 32 fields, unlike the rows around it" in folder.complaints


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"status": 2}, "rejected"),
        ({"interlock": 1}, "rejected"),
        ({"interlock": 2**64 - 9999}, "rejected"),
        ({"heater": -9999.0}, "rejected"),
        ({"heater": 80}, "rejected"),
        ({"flow": -3206.83}, "rejected"),
        ({"heater": 560}, "questionable"),
        ({}, "valid"),
    ],
)
def test_tof_acsm_housekeeping(tmp_path, keys, status):
    reading = one(tmp_path, "tof-acsm", files.tof_acsm(TIME, [1.5], **keys))
    assert (reading.status, bool(reading.reason)) == (status, status != "valid")


def test_a_tof_acsm_row_that_holds_two_averages_covers_both(tmp_path):
    reading = one(tmp_path, "tof-acsm", files.tof_acsm(TIME, [1.5], seconds=1838), interval="30min")
    assert (iso(reading.start)[11:16], iso(reading.end)[11:16]) == ("09:30", "10:30")


def test_a_sunset_blank_is_routine_and_its_other_carbon_is_no_species(tmp_path):
    assert one(tmp_path, "sunset", files.sunset(TIME, [1.5], minutes=0)).reason.startswith("routine")
    assert cells(one(tmp_path, "sunset", files.sunset(TIME, [1.5]))) == {"OC": 1.5, "EC": 0.5}
    assert cells(one(tmp_path, "sunset", files.sunset(TIME, [1.5]), species=["OptEC"])) == {"OptEC": 0.75}


@pytest.mark.parametrize("name", ["acsm-itx", "acsm-actris"])
@pytest.mark.parametrize(("downweighted", "factor"), [(False, 2**0.5), (True, 1)])
def test_copies_of_mz44_weigh_as_one_and_padding_is_no_channel(tmp_path, name, downweighted, factor):
    reading = one(tmp_path, name, MADE[name].write(TIME, [1.5]), downweighted=downweighted)
    assert reading.names[:3] == ("mz18", "mz43", "mz44")
    assert reading.uncertainty[:3] == pytest.approx([0.01 * factor, 0.02, 0.01 * factor])


def test_an_igor_matrix_may_lie_either_way_but_must_fit_its_times(tmp_path):
    text = files.acsm_itx(TIME, [1.5])
    assert cells(one(tmp_path, "acsm-itx", text.replace("(1,4)", "(4,1)")))["mz43"] == 1.5
    folder = Folder(tmp_path, MADE["acsm-itx"].settings()).write(text.replace("(1,4)", "(2,2)"))
    assert "'Org_Specs' is 2 × 2, for 1 times and 4 amus" in folder.complaints


def test_uk_air_takes_one_size_and_marks_what_is_suspect(tmp_path):
    keys = {"species": None, "tracers": ["NH3"]}
    reading = one(tmp_path, "uk-air", files.uk_air(TIME, [1.5], "S"), **keys)
    assert (reading.names, reading.status) == (("NH3", "sulphate in PM2.5"), "questionable")
    assert cells(one(tmp_path, "uk-air", files.uk_air(TIME, [1.5]), species=None, inlet="PM10")) == {
        "sulphate in PM10": 9.5
    }


def test_uk_air_triples_with_units_and_a_name_that_repeats(tmp_path):
    text = (
        "Data supplied by UK-AIR on 1/5/2025\nAll Data GMT hour ending\nStatus: R =Ratified\n,,Heath,,,,,\n"
        "Date,time,nitrate in PM2.5,status,unit,nitrate in PM2.5,status,unit\n \n"
        "03-04-2025,24:00,,,,1500,P,ngm-3 (new)\n"
    )
    reading = one(tmp_path, "uk-air", text, species=None)
    assert (iso(reading.start), cells(reading)) == ("2025-04-03T23:00:00Z", {"nitrate in PM2.5": 1.5})
    two_sites = Folder(tmp_path, {"format": "uk-air", "files": "*.csv"}).write(
        text.replace("Heath,,,", "Heath,,,Moor")
    )
    assert "download one site" in two_sites.complaints


@pytest.mark.parametrize(
    ("flag", "status", "value", "below"),
    [
        ("0.000000", "valid", 1.5, False),
        ("0.559660", "valid", 1.5, False),
        ("0.147", "valid", 1.5, True),
        ("0.78", "valid", 1.5, True),
        ("0.781", "valid", 0.75, True),
        ("0.459100", "valid", 1.5, False),
        ("0.999", "valid", np.nan, False),
        ("0.644", "questionable", 1.5, False),
        ("0.123", "questionable", 1.5, False),
        *(
            (f"0.{code}", "rejected", 1.5, False)
            for code in (456, 459, 460, 599, 659, 699, 900, 980, "559456")
        ),
    ],
)
def test_ebas_flags(tmp_path, flag, status, value, below):
    reading = one(tmp_path, "ebas", files.ebas(TIME, [1.5], flag))
    assert (reading.status, reading.values[0], reading.below_limit[0]) == (
        status,
        pytest.approx(value, nan_ok=True),
        below,
    )
    assert reading.reason.startswith("calibration") == (flag == "0.980")


def test_ebas_variables_are_told_apart_by_their_tags(tmp_path):
    variables = (
        "nitrate, ug N/m3",
        "nitrate, %, Statistics=expanded uncertainty 2sigma",
        "nitrate, ug N/m3, Statistics=percentile:84.13",
        "nitrate, ug/m3, Matrix=pm10",
        "ammonia, ug N/m3, Matrix=air",
        "equivalent_black_carbon, ug/m3, Wavelength=370.0 nm",
        "equivalent_black_carbon, ng/m3, Wavelength=880.0 nm",
        "organic_mass, ug/m3, Fraction=Org_44",
        "pm25_mass, ug/m3",
    )
    reading = one(tmp_path, "ebas", files.ebas(TIME, [14.0], variables=variables))
    assert cells(reading) == pytest.approx({"nitrate": 62, "equivalent_black_carbon": 0.014}, rel=1e-3)
    assert reading.uncertainty[0] == pytest.approx(0.07 * 62, rel=1e-3)
    assert np.isnan(one(tmp_path, "ebas", files.ebas(TIME, [99.99])).values[0])


def test_an_ebas_header_that_gained_a_line_or_a_sample_of_a_week_is_named(tmp_path):
    folder = Folder(tmp_path, MADE["ebas"].settings())
    assert "was a line added" in folder.write(files.ebas(TIME, [1.5]).replace("Project", "A\nB")).complaints
    assert "it lasts 168 h" in folder.write(files.ebas(TIME, [1.5], days=7)).complaints


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_arm_prefers_corrected_species_and_reads_each_bits_meaning(tmp_path, engine):
    unit = {"units": "ug/m^3"}
    bits = {"bit_1_description": "Inlet pressure low", "bit_1_assessment": "Bad"}
    shared = {"qc_bit_2_description": "Mentor flag", "qc_bit_2_assessment": "Indeterminate"}
    xr.Dataset(
        {
            "time_bounds": (("time", "bound"), [[0.0, 1680], [1800, 3480], [3600, 5280], [5400, 7080]]),
            "sulfate": ("time", np.float32([9, 9, 9, 9]), unit),
            "sulfate_CDCE": ("time", np.float32([1.1, 1.2, 1.3, 1.4]), unit),
            "qc_sulfate_CDCE": ("time", np.int32([0, 1, 2, 1]), bits),
            "nitrate": ("time", np.float32([-9999, 2.2, 2.3, 2.4]), unit),
            "qc_nitrate": ("time", np.int32([0, 0, 0, 3]), bits),
            "CDCE": ("time", np.float32([0.5] * 4), {"units": "1"}),
        },
        {"time": ("time", [1680.0, 3480, 5280, 7080], {"units": "seconds since 2025-01-13 00:00:00 0:00"})},
        shared,
    ).to_netcdf(tmp_path / "a.nc", engine=engine)
    folder = Folder(tmp_path, {"format": "arm", "files": "*.nc"}).scan()
    assert [(iso(each.start)[11:16], each.status, each.reason) for each in folder.readings] == [
        ("00:00", "valid", ""),
        ("00:30", "valid", "Inlet pressure low (sulfate left out)"),
        ("01:00", "questionable", "Mentor flag (sulfate)"),
        ("01:30", "rejected", "Inlet pressure low"),
    ]
    np.testing.assert_array_equal(
        [each.values for each in folder.usable], [[1.1, np.nan], [np.nan, 2.2], [1.3, 2.3]]
    )
    (tmp_path / "a.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:300])
    assert "not a complete ARM netCDF file" in folder.scan().complaints


def test_another_package_adds_the_reader_that_the_manual_shows(tmp_path, monkeypatch, request):
    manual = (request.config.rootpath / "docs" / "reference" / "readers.md").read_text()
    (tmp_path / "my_monitor.py").write_text(manual.split("```python\n")[1].split("```")[0])
    (info := tmp_path / "my_monitor-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_monitor\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[aerosource.readers]\nmy-monitor = my_monitor:FORMAT\n")
    monkeypatch.syspath_prepend(tmp_path)
    added_formats.cache_clear()
    request.addfinalizer(added_formats.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop("my_monitor", None))
    folder = Folder(tmp_path, {"format": "my-monitor", "files": "*.csv", "clock": "UTC+01:00"})
    folder.write("Sampled,Code,Pb\n2025-01-13 10:00,0,15\n2025-01-13 11:00,7,20\n")
    assert (folder.column("Pb"), iso(folder.usable[0].start)) == ([0.015], "2025-01-13T09:00:00Z")
    assert folder.readings[1].reason == "code 7"


def test_a_suspect_gas_is_left_out_and_casts_no_doubt_on_the_ions(tmp_path):
    text = files.uk_air(TIME, [1.5]).replace("No data,", "7,S ugm-3")
    reading = one(tmp_path, "uk-air", text, tracers=["NH3"])
    assert (reading.status, reading.reason) == ("valid", "suspect (status S) (NH3 left out)")


@pytest.mark.parametrize("steps", [[2] * 4, [5] * 4, [30] * 4 + [10] * 5])
def test_no_tof_acsm_sample_is_doubled_when_more_rows_show_another_spacing(tmp_path, steps):
    times = TIME[0] + pd.to_timedelta(np.cumsum([0, *steps]), "min")
    folder = Folder(tmp_path, {"format": "tof-acsm", "files": "*.csv", "clock": "UTC"})
    for rows in range(1, len(times) + 1):
        folder.write(files.tof_acsm(times[:rows], range(rows)))
        assert folder.column("SO4") == list(range(rows))


def test_an_ae33_header_may_name_devices_that_are_not_connected(tmp_path):
    text = files.ae33(TIME, [1.5]).replace(";\n", "; ID_com1; ID_com2; ID_com3; fields_i\n")
    assert cells(one(tmp_path, "ae33", text))["BC6"] == 1.5


def test_uk_air_dates_that_a_spreadsheet_has_respelt_are_not_guessed(tmp_path):
    text = files.uk_air(TIME, [1.5])
    assert (
        iso(one(tmp_path, "uk-air", text.replace("2025-01-13", "03-04-2025")).end) == "2025-04-03T10:00:00Z"
    )
    folder = Folder(tmp_path, MADE["uk-air"].settings()).write(text.replace("2025-01-13", "3/4/2025"))
    assert "set 'date_order'" in folder.complaints


def test_an_actris_spectrum_is_whole_or_rejected_when_lines_have_been_trimmed(tmp_path):
    text = files.acsm_actris(TIME, [1.5])
    trimmed = one(tmp_path, "acsm-actris", text.replace("\n\t", "\n"))
    assert cells(trimmed) == {"mz18": 0.25, "mz43": 1.5, "mz44": 0.25}
    assert one(tmp_path, "acsm-actris", text.replace("\n\t43", "\n43")).status == "rejected"
