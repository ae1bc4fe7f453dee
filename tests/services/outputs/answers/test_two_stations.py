"""A town and its background station, with a stack that both see."""

import json
import re
import shutil

import pytest

from aerosource import InputError
from aerosource_models.answers.crossings import holds
from aerosource_models.geography import Place
from support.commands import says
from support.stations import ConfiguredStation
from support.two_stations import STACK, TOWN, around_a_stack


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return around_a_stack(tmp_path_factory.mktemp("stack"), 3)


@pytest.fixture
def town(simulated, tmp_path):
    folder = shutil.copytree(simulated[0].folder, tmp_path / "copy")
    return ConfiguredStation(folder, folder / "network.toml", "town")


@pytest.fixture
def answers(simulated):
    with simulated[0].open() as station:
        yield station.answers


def test_the_stack_lies_in_the_crossing_and_its_facility_ranks_first(answers):
    answer = answers.directions("zinc")
    [area] = answer.tables["crossings"]["area"]
    corners = [Place(float(north), float(east)) for east, north in re.findall(r"([\d.]+) ([\d.]+)", area)]
    assert holds([TOWN.offset_of(each) for each in corners[:0:-1]], TOWN.offset_of(STACK))
    ranked = answer.tables["facilities"]
    assert ranked["facility"].tolist() == ["works", "depot", "mill"]
    assert ranked["fit"].tolist() == ["consistent at two stations", "consistent", "no"]
    assert "from both stations is consistent with works (4.1 km away)" in answer.sentences[0]
    assert "mill is said to emit 'industri', which this station does not know." in answer.sentences
    assert "caus" not in repr(answer)
    assert answer.figures["On the map"].data


def test_the_increment_is_the_towns_own_traffic(answers, simulated):
    answer, truth = answers.increments(), simulated[1].mean()
    table = answer.table.set_index("category")
    assert (
        table.loc["traffic", "lower"]
        < truth["town", "traffic"] - truth["farm", "traffic"]
        < table.loc["traffic", "upper"]
    )
    assert table.loc["traffic", "lower"] > 0 > table.loc["sulfate", "lower"]
    assert "for traffic" in answer.sentences[1]


def test_a_bad_day_names_the_other_station_and_its_alert_carries_the_first_sentence(simulated):
    with simulated[0].open() as station:
        worst = (
            station.contributions(mean="day", start="2025-01-15").sort_values("mass").dropna(subset="mass")
        )
        answer = station.explain(worst["period"].iloc[-1])
        assert any(each.startswith("It was also high at farm") for each in answer.sentences)
        assert answer.sentences[-1] == "The mixing height was not measured."
        day = answer.sentences[0].split(",")[0].removeprefix("On ")
        [message] = [each for each in station.alerts.backtest().messages["text"] if day in each]
    assert re.search(
        rf"\n.* {day}, PM2.5 averaged [\d.]+ µg/m³, against .* normal day in those weeks; of the extra ",
        message,
    )


@pytest.mark.parametrize(
    ("words", "needs"),
    [
        (["trends"], "A trend needs daily means over 56 days"),
        (["trends", "--date", "2025-01-20"], "21 days on each side of 20 January 2025"),
        (["export", "normalised", "--out", "-"], "28 days with a measured value and the weather"),
        (["increments"], "name it with 'background'"),
        (["directions", "--to", "2025-01-10"], "200 measured hours with a wind, on 14 days"),
        (["toxics", "--from", "2026"], "has none in this period"),
        (["scenario", "--cut", "coal=10%"], "needs a source 'coal'"),
        (["scenario", "--cut", "traffic=30%"], "do not scale so"),
    ],
)
def test_an_answer_says_what_it_needs(simulated, words, needs):
    assert needs in says(simulated[0], *words)


def test_without_wind_or_a_mass_an_answer_names_the_key(town):
    text = town.config.read_text()
    town.config.write_text(re.sub(r"(?m)^(mass|wind_speed|wind_direction|daily_limit) = .*$", "", text))
    town.run()
    assert "set 'wind_direction'" in says(town, "export", "directions", "--out", town.folder / "d.csv")
    assert "set 'mass'" in says(town, "scenario", "--station", "town")
    assert "the sum of measured species averaged" in says(town, "explain", "town", "2025-01-20")
    says(town, "report", "--brief", "--out", town.folder / "brief.pdf")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda it: it.scenario(["traffic=30"]), "`cuts`: write a source and its cut"),
        (lambda it: it.scenario({"traffic": 30}), "`cuts`: write a source and its cut"),
        (lambda it: it.scenario(["trafic=30%"]), "nearest is 'traffic'"),
        (lambda it: it.scenario(["traffic=1%", "traffic=2%"]), "cut twice"),
        (lambda it: it.scenario(limit=-1), "`limit`"),
        (lambda it: it.directions("Zm"), "`of`: town has no source, species or gas 'Zm'"),
        (lambda it: it.day("2025-01"), "`date`: '2025-01' is not one day"),
        (lambda it: it.episode("ffffffff"), "no episode"),
    ],
)
def test_a_bad_question_names_its_cause(answers, ask, message):
    with pytest.raises(InputError, match=message):
        ask(answers)


def test_weights_by_source_and_by_species_multiply_the_means(answers, simulated, tmp_path):
    (tmp_path / "op.csv").write_text(
        "Source;OP (nmol/min/µg);SD;Reference\ntraffic;0,2;0,05;Weber 2021\ndust;0,01;\nships;1;\n"
    )
    (tmp_path / "lead.csv").write_text("species,double\nlead,2\n")
    means = simulated[0].export().query("station == 'town'").groupby("source")["value"].mean()
    answer = answers.toxics(tmp_path / "op.csv")
    found = answer.table.query("species == 'OP'").set_index("source")
    assert found.loc["traffic", "value"] == pytest.approx(0.2 * means["traffic"], rel=0.03)
    assert found.loc["traffic", "upper"] > 1.4 * found.loc["traffic", "value"]
    assert (set(found.index), set(found["unit"])) == ({"total", "traffic", "dust"}, {"nmol/min/m³"})
    assert re.search("no weight for .*sulfate.*no source ships", repr(answer))
    table = answers.toxics(tmp_path / "lead.csv").table.pivot(
        index="source", columns="species", values="value"
    )
    assert (table["double"] / table["Pb"])["traffic"] == pytest.approx(2)
    for text, message in (
        ("x,y\na,1\n", "head its first column"),
        ("source,w (1/ng)\na,1\n", "per µg"),
        ("source,w\na,1\nA,2\n", "twice"),
    ):
        (tmp_path / "bad.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            answers.toxics(tmp_path / "bad.csv")


def test_the_brief_has_two_pages_a_station_and_the_report_opens_with_its_words(town, monkeypatch):
    import typst

    seen, compile_it = [], typst.compile
    monkeypatch.setattr(typst, "compile", lambda *it, **keys: seen.append(keys) or compile_it(*it, **keys))
    with town.open() as station:
        station.libraries.rename("traffic", '#panic("x") <b> Łódź')
        station.run()
        sentences = station.answers.summary().table["text"].tolist()
    says(town, "report", "--brief", "--out", town.folder / "brief.pdf")
    document = (town.folder / "brief.pdf").read_bytes()
    assert re.search(rb"/Count 4\b", document)
    content = json.loads(seen[0]["sys_inputs"]["content"])["stations"][0]
    assert [text for own in content["topics"].values() for text in own] == sentences
    assert (
        sum(int(bar["label"].replace("−", "-").replace("under 1", "0")[:-1]) for bar in content["bars"])
        == 100
    )
    says(town, "report", "--no-scorecard", "--station", "town", "--out", town.folder / "report.html")
    page = (town.folder / "report.html").read_text()
    titles = re.findall("<h3>(.*)</h3>", page)
    assert titles[0] == "In short"
    assert sentences[0] in page
    assert {"Where does it come from?", "Local or regional?", "What if a source fell?"} < {*titles}
    assert "<b> Łódź" not in page
    assert "end the name in .pdf" in town("report", "--brief", "--out", town.folder / "brief.html").text


def test_a_background_must_be_another_station(town):
    town.config.write_text(town.config.read_text().replace('background = "farm"', 'background = "town"'))
    assert "there is no other station 'town'" in town("increments").text
