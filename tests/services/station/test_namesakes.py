"""A name, or an analyst's rename, never passes unnoticed to another factor."""

import json

import numpy as np
import pytest

from aerosource.station.jobs import pmf
from aerosource.station.jobs.windows import last_year
from aerosource.station.namesakes import Holder, following, own_ids, r_between, with_ids
from support.analyst import library_of

SWAP = {"dust": "sulfate", "sulfate": "dust"}


def swapped(library):
    ids = [SWAP.get(source.id, source.id) for source in library.sources]
    return with_ids(library, ids, ids)


@pytest.fixture(scope="module")
def hours(finished):
    with finished.open() as station, station._connection.snapshot(finished.name) as snapshot:
        return last_year(snapshot.station(station._connection.station(finished.name)))


def test_two_drafts_sources_are_as_alike_as_the_true_ones(finished, hours):
    first, last = library_of(finished, "draft-5d"), library_of(finished)
    truth = finished.air.contributions.corr().loc[[s.id for s in first.sources], [s.id for s in last.sources]]
    assert following(first, last, hours) == pytest.approx(truth.to_numpy(), abs=0.2)


def test_a_draft_says_why_a_source_is_numbered(finished, hours):
    library = library_of(finished)
    job = pmf.CommissioningJob("", None, hours, None, 0, [Holder.of(swapped(library))])
    note = f"'dust_2' is numbered because 'dust' was another factor in {library.origin},"
    assert note in " ".join(job._with_own_ids(library).notes)


def test_a_source_takes_the_first_id_that_it_follows_or_that_is_free(finished, hours):
    library = library_of(finished)
    ids = [source.id for source in library.sources]
    numbered = [f"{key}_2" if key in SWAP else key for key in ids]
    wrong, second = Holder.of(swapped(library)), Holder.of(with_ids(library, numbered, numbered))
    assert own_ids(library, [Holder.of(library)], ["dust"], hours) == ids
    assert own_ids(library, [wrong], [], hours) == numbered
    assert own_ids(library, [wrong, second], [], hours) == numbered
    assert "dust_2" in own_ids(library, [], ["dust"], hours)  # nothing shows what the analyst named


def test_a_refit_that_gives_a_name_to_another_factor_is_told_everywhere(running, monkeypatch):
    fitted = pmf.library_of
    monkeypatch.setattr(pmf, "library_of", lambda *given: swapped(fitted(*given)))
    old = library_of(running).version
    with running.open() as station:
        station.libraries.rename("dust", "quarry")
        station.release("then", start="2025-10-19", end="2025-10-23", author="me", force=True)
    running.configure("window_runs = 10", "window_runs = 11")
    with running.open() as station:
        plan = station.reprocess()
        plan.apply()
        compared = station.releases.compare("then").sources.set_index("source")
        diff = station.libraries.diff(old, library_of(running).version).sources.set_index("source")
        told = "\n".join(
            note for each in station.explain("2025-10-20T12:00Z").sections for note in each.notes
        )
    means = plan.means.set_index("source")
    for table, then, now in (
        (means, "before", "after"),
        (compared, "mean_then", "mean_now"),
        (diff, "mean_before", "mean_after"),
    ):
        has = table[[then, now]].notna()
        assert set(table.index[has[then] & ~has[now]]) == {"sulfate (former)", "quarry"}
        assert set(table.index[has[now] & ~has[then]]) == {"sulfate", "dust"}
        assert table.loc["sulfate", "r"] < 0.6 < 0.95 < table.loc["traffic", "r"]
    assert np.isnan(means.loc["sulfate", "relative_change"])
    assert any("The new sulfate follows the old at only r" in note for note in plan.notes)
    assert "the new sulfate follows the old at only r" in told
    assert "the new traffic" not in told


def test_an_imported_source_that_is_another_factor_gets_its_own_id_and_a_warning(running):
    path = running.folder / "library.json"
    path.write_text(swapped(library_of(running)).model_dump_json())
    with running.open() as station:
        warnings = station.libraries.import_file(path).warnings
        station.libraries.export(path)
    assert sorted(each.split("'")[1] for each in warnings if "another factor" in each) == ["dust", "sulfate"]
    ids = {source["name"]: source["id"] for source in json.loads(path.read_text())["sources"]}
    assert (ids["dust"], ids["traffic"]) == ("dust_2", "traffic")


def test_the_hours_of_a_few_filters_give_no_r():
    old, new = np.repeat(np.random.default_rng(1).exponential(size=(2, 8)), 24, axis=1)
    assert np.isnan(r_between(old[:72], new[:72]))
    assert r_between(old, new) == pytest.approx(np.corrcoef(old[::24], new[::24])[0, 1])
