import json
from dataclasses import replace

import arviz
import numpy as np
import pandas as pd
import pytest
import xarray

from aerosource_models.bayesian import fitting
from aerosource_models.bayesian.draws import Mode
from support.commands import command
from support.factorisations import elemental

TRUTH = elemental(2, 60, 10, 2)
TIMES = pd.date_range("2025-01-01", periods=60, freq="h").strftime("%Y-%m-%d %H:%M")
SPECIES = [f"s{j}" for j in range(10)]


@pytest.fixture
def fit(tmp_path):
    def write(name, table, rows, columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pd.DataFrame(table, pd.Index(rows, name="time"), columns).to_csv(tmp_path / name)

    def run(*options, rows=TIMES, keep=slice(None)):
        write("con.csv", TRUTH.observations.values[keep], rows[keep], SPECIES)
        write("unc.csv", TRUTH.observations.uncertainty[keep], rows[keep], SPECIES)
        return command(
            "fit",
            tmp_path / "con.csv",
            tmp_path / "unc.csv",
            "--sources",
            2,
            "--out",
            tmp_path / "out",
            *options,
        )

    write("known/contributions.csv", TRUTH.contributions, TIMES, ["a", "b"])
    write("known/profiles.csv", TRUTH.profiles, ["a", "b"], SPECIES)
    run.table = lambda name: pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)
    run.summary = lambda: json.loads((tmp_path / "out" / "summary.json").read_text())
    return run


def test_it_writes_means_intervals_draws_and_diagnostics(fit, tmp_path):
    done = fit("--method", "bamf-hs", "--reference", tmp_path / "known")
    assert done.status == 0, done.text
    summary, draws = fit.summary(), arviz.from_netcdf(tmp_path / "out" / "posterior.nc")
    for name, variable in (("profiles", "F"), ("contributions", "G")):
        assert fit.table(name).to_numpy() == pytest.approx(
            draws.posterior[variable].mean(["chain", "draw"]).to_numpy(), rel=1e-4
        )
        lower, upper = (fit.table(f"{name}_{end}").to_numpy() for end in ("lower", "upper"))
        plain = draws.posterior[variable].quantile([0.05, 0.95], ["chain", "draw"]).to_numpy()
        assert (lower <= plain[0] * 1.001).all() and (upper >= plain[1] * 0.999).all()
        assert 1 < (upper - lower).sum() / (plain[1] - plain[0]).sum() < 4, "rotation widens them"
        assert ((lower <= fit.table(name)) & (fit.table(name) <= upper * (1 + 1e-5))).all(axis=None)
    assert "90% interval that includes rotational ambiguity" in done.text
    residuals = (
        TRUTH.observations.values - fit.table("contributions").to_numpy() @ fit.table("profiles").to_numpy()
    ) / TRUTH.observations.uncertainty
    assert summary["q_true"] == pytest.approx((residuals**2).sum())
    assert summary["q_true"] < 1.2 * residuals.size
    rhat, ess = (function(draws, var_names=["F", "G"]) for function in (arviz.rhat, arviz.ess))
    assert summary["rhat_max"] == pytest.approx(max(rhat.F.max(), rhat.G.max()).item(), abs=1e-3)
    assert summary["ess_min"] == pytest.approx(min(ess.F.min(), ess.G.min()).item(), rel=0.02)
    assert (summary["converged"], sorted(summary["counterparts"])) == (True, ["a", "b"])
    assert min(summary["r"]) > 0.98
    assert summary["contribution_ratio"] == pytest.approx([1, 1], abs=0.15)

    assert fit().status == 0
    assert not [*(tmp_path / "out").glob("*_lower.csv"), *(tmp_path / "out").glob("*.nc")]


def test_the_rows_times_set_the_steps(fit):
    keep = np.r_[:20, 45:60]
    fit("--method", "bamf", "--iterations", 100, keep=keep)
    by_time = fit.table("profiles")
    assert (
        "taken as evenly spaced"
        in fit(
            "--method",
            "bamf",
            "--iterations",
            100,
            keep=keep,
            rows=np.array([f"filter {i}" for i in range(60)]),
        ).text
    )
    assert not fit.table("profiles").equals(by_time)


def test_a_fit_that_has_not_converged_says_so_everywhere(fit, tmp_path):
    assert "NOT CONVERGED" in fit("--method", "bamf-hs", "--iterations", 100).text
    assert "NOT CONVERGED" in (tmp_path / "out" / "report.html").read_text()
    assert fit.summary()["converged"] is False


def test_anchored_sources_keep_their_names_and_scale(fit, tmp_path):
    fit("--method", "bamf-hs", "--anchors", tmp_path / "known" / "profiles.csv")
    assert fit.table("profiles").loc[["a", "b"]].to_numpy() == pytest.approx(TRUTH.profiles, abs=2e-3)
    assert fit.summary()["converged"]


def test_a_chemical_mass_balance_runs_in_stan(fit, tmp_path, cmdstan):
    assert fit("--method", "cmb-hs", "--contributions", tmp_path / "known" / "contributions.csv").status == 0
    value, lower, upper = (fit.table(f"profiles{each}").loc[["a", "b"]] for each in ("", "_lower", "_upper"))
    assert (abs(value - TRUTH.profiles) < upper - lower).all(axis=None)
    assert (upper - lower < 0.25 * value).to_numpy()[TRUTH.profiles > 0.1].all()
    assert (fit.summary()["engine"], fit.summary()["converged"]) == ("stan", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "bamfhs"], "the nearest is 'bamf-hs'"),
        (["--method", "bamf-gs", "--engine", "native"], "only 'stan' has bamf-gs"),
        (["--engine", "stan"], "applies to the Bayesian methods"),
        (["--method", "cmb"], "--contributions"),
        (["--method", "bamf", "--engine", "stan"], "install_cmdstan"),
    ],
)
def test_what_cannot_be_done_is_explained(fit, options, message, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    done = fit(*options)
    assert (done.status, message in done.text) == (2, True), done.text


def test_a_lighter_solution_is_named_written_and_within_the_intervals(fit, tmp_path, monkeypatch):
    sample = fitting.fit_bayesian

    def with_another(*given, **options):
        posterior = sample(*given, **options)
        doubled = replace(posterior.draws, contributions=2 * posterior.draws.contributions)
        return replace(posterior, other_modes=(Mode(0.2, doubled.of_chains(np.arange(4) < 1)),))

    monkeypatch.setattr(fitting, "fit_bayesian", with_another)
    fit("--method", "bamf-hs")
    summary = fit.summary()
    means, upper = (fit.table(f"contributions{end}").mean() for end in ("", "_upper"))
    assert summary["other_modes"] == [
        {"weight": 0.2, "mean_contributions": pytest.approx(2 * means.to_numpy(), rel=0.02)}
    ]
    assert any("another solution" in note and "roughly 20%" in note for note in summary["notes"])
    assert (upper > 1.8 * means).all()
    with xarray.open_dataset(tmp_path / "out/posterior.nc", group="other_modes") as others:
        assert others.G.mean("sample").to_numpy()[0] == pytest.approx(2 * means.to_numpy(), rel=0.02)


def test_a_total_is_no_part_of_a_profiles_sum(fit, tmp_path):
    fit()
    for name in ("con", "unc"):
        table = pd.read_csv(tmp_path / f"{name}.csv", index_col=0)
        table.assign(Mass=2 * table.sum(axis=1)).to_csv(tmp_path / f"{name}.csv")
    words = "--sources", 2, "--method", "bamf-hs", "--out", tmp_path / "out"
    assert command("fit", tmp_path / "con.csv", tmp_path / "unc.csv", *words).status == 0
    assert fit.table("profiles")[SPECIES].sum(axis=1).to_numpy() == pytest.approx([1, 1], rel=1e-3)
    assert fit.table("contributions").mean().sum() == pytest.approx(
        TRUTH.observations.values.mean(axis=0).sum(), rel=0.03
    )
