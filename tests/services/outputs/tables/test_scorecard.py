"""The scorecard and the reasons."""

from functools import partial

import pandas as pd

from aerosource.api import scorecard
from aerosource_models.library import truth_free
from support.stations import START


def test_the_default_beats_every_other_way_and_its_intervals_hold(finished, tmp_path):
    with finished.open() as town:
        sections = town.scorecard(out=tmp_path / "scores.csv", refits=False).sections["town"]
    scores = pd.read_csv(tmp_path / "scores.csv").groupby("method")[["mape", "r2", "ioa", "coverage"]].mean()
    assert set(scores.index) == {"default", "PMFr", "KNN", "linear", "geometric mean"}
    assert (scores.mape.idxmin(), scores.r2.idxmax(), scores.ioa.idxmax()) == ("default",) * 3
    assert 0.8 < scores.coverage["default"] < 0.97

    first, newest = (
        finished.export("contributions", first=each).set_index(["source", "time"]) for each in (True, False)
    )
    final = newest[newest.state == "consolidated"].loc["dust"].value.reindex(first.loc["dust"].index).dropna()
    moved = (first.loc["dust"].value - final).abs().sum() / final.sum()
    (line,) = [row for each in sections if each.table for row in each.table.rows if row[0] == "dust"][:1]
    assert (line[1], line[3]) == (str(len(final)), f"{moved:.0%}")
    held = 1 - newest.loc["unexplained"].value.sum() / newest.value.sum()
    assert f"that the sources explain {held:.0%}" in " ".join(" ".join(map(str, sections)).split())


def test_the_sources_are_tested_and_each_verdict_follows_from_its_figure(finished, monkeypatch):
    monkeypatch.setattr(scorecard, "filling_trials", lambda *_: [])
    monkeypatch.setattr(truth_free, "dropping_days", partial(truth_free.dropping_days, draws=1))
    with finished.open() as town:
        tests = town.scorecard().sources.set_index("case")
    assert tests.test.nunique() == 5 and tests.verdict["alternate weeks"] == "not tested"
    assert {"without xact", "without marga", "without acsm"} <= set(tests.index)
    dropped, added = tests.loc["three days, worst of 1"], tests.loc["a source unlike any"]
    assert dropped.value > 0 and (dropped.verdict == "passed") == (dropped.value < 0.06)
    assert (added.verdict == "passed") == (0.8 <= added.value <= 1.2)


def test_a_station_with_no_results_has_no_scores(station):
    station.deliver(2)
    station.run()
    with station.open() as town:
        scores = town.scorecard()
    assert scores.filling.empty and "no results yet" in " ".join(map(str, scores.sections["town"]))
    assert station.export("contributions", mean="day").empty


def test_a_reason_says_since_when_and_the_report_lists_it(running):
    lines = running.path("xact.csv").read_text().splitlines(keepends=True)
    running.path("xact.csv").write_text(
        "".join(line for line in lines if not line.startswith(("10/26", "10/27", "10/28")))
    )
    running.run()
    industry = running.export().query("source == 'industry'").set_index("time")
    gap = industry[industry.basis != "measured"]
    assert gap.index[0] == START + pd.Timedelta(days=8, hours=-1)
    assert gap.reason[:48].str.endswith(" missing since 2025-10-25 23:00 UTC").all()
    assert gap.reason[49:].str.endswith(" missing for over 48 h").all()
    with running.open() as town:
        town.report(running.folder / "r.html", scorecard=False)
    assert gap.reason.iloc[0] in (running.folder / "r.html").read_text()


def test_the_published_pmfr_can_be_chosen(running, finished):
    running.configure("window_days", 'filling = "pmfr"\nwindow_days')
    running.run()
    tables, modelled = (
        (finished.export("filled"), running.export("filled")),
        list(finished.library().profiles),
    )
    ours, published = (each[each.species.isin(modelled)] for each in tables)
    assert ((ours.value != published.value) == (ours.origin == "filled")).all()
