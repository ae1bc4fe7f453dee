import numpy as np
import pytest

from aerosource_models.chemistry import ammonium_excess, counted_once, gas_formula, identify


@pytest.mark.parametrize(
    ("formula", "kind", "spellings"),
    [
        (
            "SO4",
            "ion",
            ["SO4", "SO42-", "SO₄²⁻", "Sulfate", "so4--", "sulphate_total", "SO4(2-)", "sulphate in PM2.5"],
        ),
        ("K", "ion", ["K+", "Potassium Ion", "potassium in PM10"]),
        ("Cl", "ion", ["Cl-", "Chl", "chloride"]),
        ("EC", "carbon", ["EC", "BC6", "equivalent_black_carbon"]),
        ("K", "element", ["K", "Potassium"]),
        ("NO3", "ion", ["NO3-", "Total Nitrate"]),
        ("OC", "carbon", ["OC", "O_OC", "Organic Carbon"]),
        ("mz44", "fragment", ["mz44", "m/z 44", "44"]),
        ("CO", "other", ["CO"]),
    ],
)
def test_spellings_of_one_species(formula, kind, spellings):
    assert {(identify(name).formula, identify(name).kind) for name in spellings} == {(formula, kind)}


def test_what_two_instruments_see_counts_once():
    names = ["S", "SO42-", "K", "K+", "Org", "mz43", "mz44", "Fe", "Fe"]
    assert counted_once(names, [None] * 9).tolist() == [0, 1, 1, 0, 1, 0, 0, 1, 0]
    assert counted_once(["mz43", "mz44"], [None, None]).tolist() == [1, 1]


def test_species_behind_different_inlets_are_not_merged():
    assert counted_once(["S", "SO4"], ["PM10", "PM1"]).tolist() == [1, 1]
    assert counted_once(["S", "SO4"], ["PM10", None]).tolist() == [0, 1]


def test_ammonium_sulfate_and_nitrate_are_in_balance():
    assert ammonium_excess(["NH4+", "SO42-", "NO3-"], np.array([[54.1, 96.06, 62.0]])) == pytest.approx(
        1, abs=0.01
    )


def test_gases_are_told_from_the_ions_and_elements_that_they_resemble():
    names = ["Nitrogen dioxide", "NO2-", "gaseous_ammonia", "ammonium", "CO", "Co", "HONO", "HF", "Hf"]
    assert list(map(gas_formula, names)) == ["NO2", None, "NH3", None, "CO", None, "HNO2", "HF", None]


@pytest.mark.parametrize(
    ("formula", "kind", "names"),
    [
        ("BCff", "carbon", ["BCff", "eBC_ff", "BC_lf", "eBC (fossil fuel)", "liquid fuel BC", "BCtr"]),
        ("BCwb", "carbon", ["BCwb", "BC_sf", "BCbb", "eBC-wb", "wood burning black carbon"]),
        ("EC", "carbon", ["BC", "BC6", "ECf", "EC PM2.5 LC TOR"]),
        ("OC", "carbon", ["OC*", "OCf:Value", "OC PM2.5 LC TOT"]),
        ("levoglucosan", "marker", ["Levoglucosan", "LEVO"]),
        ("msa", "marker", ["MSA", "methanesulfonic acid", "Methanesulphonate"]),
        ("Fe", "element", ["FEf", "FEf_val", "Iron PM2.5 LC"]),
        ("Hf", "element", ["Hf"]),
        ("Cl", "ion", ["CHLf", "Chloride PM2.5 LC"]),
        ("NO3", "ion", ["NO3f", "Total Nitrate PM2.5 LC"]),
        ("Na", "ion", ["Sodium Ion Pm2.5 LC"]),
    ],
)
def test_parts_of_black_carbon_markers_and_the_names_of_networks_are_recognised(formula, kind, names):
    assert {(identify(name).formula, identify(name).kind) for name in names} == {(formula, kind)}


@pytest.mark.parametrize(
    ("names", "counted"),
    [
        (["BCff", "BCwb"], [1, 1]),
        (["BCff", "BCwb", "EC", "BC"], [0, 0, 1, 0]),
        (["BCff", "BCwb", "eBC_lf"], [1, 1, 0]),
        (["OC1", "WSOC", "OM", "OC", "EC", "EC1", "TC"], [0, 0, 1, 0, 1, 0, 0]),
        (["OC1", "OC2", "EC1"], [1, 1, 1]),
        (["Levoglucosan", "OC"], [0, 1]),
        (["Levoglucosan", "Arabitol", "Mannitol"], [1, 1, 1]),
        (["Levoglucosan", "Arabitol", "Polyols"], [1, 0, 1]),
    ],
)
def test_a_part_is_not_counted_beside_its_whole(names, counted):
    assert counted_once(names, [None] * len(names)).tolist() == counted
