import numpy as np
import pandas as pd
import pytest

from aerosource.errors import ConflictError, InputError, NotFoundError
from support.commands import says


@pytest.fixture
def libraries(running):
    with running.open() as station:
        yield station.libraries


def by_source(preview):
    return preview.sources.set_index("source")


def test_a_merge_keeps_the_mass_and_a_split_recovers_its_parts(libraries):
    libraries.rename("nitrate", "salts")
    merged = by_source(libraries.merge(["traffic", "dust"], name="road"))
    assert merged.loc["road", "mean_after"] == pytest.approx(merged.loc["road", "mean_before"], rel=0.02)
    assert merged.loc["salts", "r"] > 0.98
    preview = libraries.split("road")
    assert len(preview.edits) == 2
    sources = by_source(preview)
    assert (sources["r"] > 0.97).all()
    np.testing.assert_allclose(sources["mean_after"], sources["mean_before"], rtol=0.25)
    assert libraries.undo_edit().after != preview.after
    assert libraries.undo_edit() is None
    with pytest.raises(NotFoundError):
        libraries.preview()


def test_a_source_that_is_removed_and_added_is_found_again_and_an_absent_one_is_doubted(libraries):
    assert any("worse" in each for each in libraries.remove("dust").warnings)
    assert "dust" in libraries.choices().archetypes
    preview = libraries.add("dust")
    assert by_source(preview).loc["dust", "r"] > 0.97
    assert not any("not support" in each for each in preview.warnings)
    assert any("not support" in each for each in libraries.add("coal").warnings)


def test_nothing_is_published_until_the_edits_are_accepted(running, libraries):
    before = running.export()
    libraries.merge(["traffic", "dust"], name="road", author="ann", reason="one street")
    libraries.dismiss("proposed")
    assert running.export().equals(before)  # a stale result would warn
    libraries.merge(["traffic", "dust"], name="road")  # the same version
    with pytest.raises(InputError, match="library undo"):
        libraries.rollback()
    version = libraries.accept("proposed", author="bo", reason="agreed").version
    running.run()
    was, now = (each.groupby("source")["value"].mean() for each in (before, running.export()))
    assert now["road"] == pytest.approx(was["traffic"] + was["dust"], rel=0.1)
    assert "by bo (agreed)" in says(running, "explain", "town", before["time"].iloc[-1])
    history = libraries.history()
    assert history["in_effect"].tolist() == [False, True, True, True]
    assert history.loc[0, ["author", "reason"]].tolist() == ["ann", "one street"]
    libraries.rollback()
    assert libraries.show().proposals == [version]


def test_a_weight_and_a_pull_outlast_later_edits_and_refits(libraries):
    preview = libraries.weight("Fe", "weak")
    assert preview.q_over_qexp_after > 0.9 * preview.q_over_qexp_before
    libraries.weight("Cu", "off")
    libraries.pull("dust", "Zn", 0.001)
    libraries.remove("industry")
    libraries.accept("proposed")
    assert libraries.show().profiles.loc["dust", "Zn"] == pytest.approx(0.001)
    weights = libraries.show().species.set_index("species").loc[["Fe", "Cu"]]
    assert weights["weight"].tolist() == ["weak", "off"]
    season = libraries.propose(months="1-12").after
    assert libraries.show(season).species.set_index("species").loc[["Fe", "Cu"]].equals(weights)
    assert "Cu" in libraries.show(libraries.weight("Cu", "strong").after).profiles


def test_two_people_cannot_overwrite_each_other(libraries):
    seen = libraries.show().stamp
    stamp = libraries.weight("Fe", "weak", author="ann", seen=seen).stamp
    assert stamp == libraries.show().stamp
    with pytest.raises(ConflictError, match="ann set Fe to weak"):
        libraries.accept(seen=seen)

    def meanwhile(what, done, total):
        if not done:
            libraries.rename("dust", "soil", author="bo")

    with pytest.raises(ConflictError, match="bo renamed 'dust' to 'soil'"):
        libraries.remove("industry", on_progress=meanwhile)
    libraries.accept(libraries.show().versions[0])
    with pytest.raises(InputError, match="no longer in force"):
        libraries.accept("proposed")


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        ("merge", (["dust", "dust"],), "`sources`: name at least two"),
        ("merge", (["dust", "trafic"],), "nearest is 'traffic'"),
        ("add", ("dust",), "there already"),
        ("weight", ("Fe", "heavy"), "`weight`"),
        ("pull", ("dust", "Fe", "nan"), "`to`"),
    ],
)
def test_a_bad_edit_names_its_cause_and_stores_nothing(finished, edit, arguments, message):
    with finished.open() as station:
        with pytest.raises(InputError, match=message):
            getattr(station.libraries, edit)(*arguments)
        assert station.libraries.history().empty


@pytest.mark.parametrize("name", ["p.tsv.gz", "p.xlsx"])
def test_an_export_is_adopted_back_as_the_same_library(running, libraries, name):
    before = libraries.show()
    says(running, "export", "profiles", "--out", running.folder / name)
    preview = libraries.import_file(running.folder / name).preview
    assert preview.series["after"].equals(preview.series["before"])
    assert libraries.show().profiles.equals(before.profiles)


def test_a_table_that_fits_much_worse_is_only_proposed(running, libraries):
    shown = libraries.show()
    table = shown.profiles.drop(["traffic", "dust", "industry"])
    table = pd.concat([table, shown.profiles.drop(table.index).mean().to_frame("primary").T])
    table.to_csv(running.folder / "merged.csv")
    with pytest.raises(InputError, match=r"Q/Qexp would go from .* 'library accept CONFIG proposed'"):
        libraries.adopt(running.folder / "merged.csv")
    assert libraries.show().version == shown.version
    printed = says(running, "adopt", running.folder / "merged.csv", "--preview")
    assert "The fit is much worse" in printed
    assert "Residuals:" not in printed  # the evidence would bury the preview
    says(running, "library preview", "--out", running.folder / "page.html")
    libraries.accept("proposed")
    assert "primary" in libraries.show().profiles.index


def test_a_species_that_is_trusted_again_is_named(libraries):
    libraries.weight("Fe", "weak")
    libraries.accept("proposed")
    preview = libraries.weight("Fe", "strong")
    assert any("far more weight to Fe " in each for each in preview.warnings)
    assert not preview.much_worse
