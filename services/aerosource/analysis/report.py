"""The report of `aerosource fit`."""

from collections.abc import Iterator

import numpy as np

from aerosource.analysis import report_sections
from aerosource.analysis.bayesian import Bayesian
from aerosource.analysis.report_tables import means_table, text_table
from aerosource.analysis.run import Analysis
from aerosource.outputs.document import Chapter, Section, TextTable
from aerosource_models.bayesian.measures import gini
from aerosource_models.figures.charts import Colours
from aerosource_models.figures.colours import source_colours
from aerosource_models.workbench import Result
from aerosource_models.workbench.time_axis import TimeAxis


def analysis_chapter(analysis: Analysis, recipe: str) -> Chapter:
    """`recipe` is the text that is saved beside the report."""
    result, colours = analysis.result, source_colours(analysis.result.names)
    sections = [Section("Cautions", notes=analysis.notes)] if analysis.notes else []
    sections += _solution(result, colours)
    if analysis.bayesian:
        sections.append(_comparison(analysis, analysis.bayesian, colours))
    sections += report_sections.interpretation(result, colours)
    sections += report_sections.choices(result)
    sections += report_sections.error_estimates(result, colours)
    sections += report_sections.further_models(result, colours)
    sections += _fit_quality(result)
    keys = TextTable(["Key", "Value"], [line.partition(" = ")[::2] for line in recipe.splitlines() if line])
    sections.append(
        Section("Recipe", "The file recipe.toml, beside this report, repeats the fit.", table=keys)
    )
    return Chapter(
        analysis.recipe.station or analysis.recipe.concentrations.name,
        _facts(analysis),
        sections,
        result.figures.times,
    )


def _facts(analysis: Analysis) -> dict[str, str]:
    result, fit = analysis.result, analysis.result.fit
    facts = {
        "Samples × species": f"{len(fit.contributions):,} × {fit.profiles.shape[1]}",
        "Q true": f"{fit.q_true:,.0f}",
        "Q robust": f"{fit.q_robust:,.0f}",
        "Q expected": f"{fit.q_expected:,}",
    }
    if analysis.bayesian:
        convergence = analysis.bayesian.posterior.convergence
        method = f"{analysis.recipe.method}, {analysis.recipe.chosen_engine}"
        return facts | {
            method: "converged" if fit.converged else "NOT CONVERGED",
            "Worst R̂": f"{convergence.rhat_max:.3f}",
            "Smallest effective sample size": f"{convergence.ess_min:,.0f}",
        }
    if result.archetypes:
        return facts | {"Method": analysis.recipe.method}
    starts, near_best = len(fit.q_of_starts), sum(q <= 1.01 * min(fit.q_of_starts) for q in fit.q_of_starts)
    return facts | {
        "Starts within 1% of the best": f"{near_best} of {starts}",
        "Starts with the same sources": f"{round(result.solution.agreement * starts)} of {starts}",
    }


def means_caption(result: Result) -> str:
    """What the table of the sources' means and intervals holds."""
    if result.archetypes:
        kind = "mass" if result.archetypes.scaled_to_mass else "sum of species"
        return (
            f"Each source's mean {kind} in µg/m³, with a 90% interval that includes doubt about the profiles."
        )
    kind = "sum of species" if result.interpretation.mass is None else "mass"
    return f"Each source's mean {kind}, with a 90% interval that includes rotational ambiguity."


def _solution(result: Result, colours: Colours) -> Iterator[Section]:
    of_profiles = "Bars: the profile. Dots: the share of each species that the source holds."
    if result.archetypes:
        of_contributions = "In µg/m³."
    elif result.posterior:
        of_contributions = "Posterior means. A profile with no anchor sums to 1."
    else:
        of_contributions = "A source with no anchor is scaled to a mean of 1."
    if not result.archetypes:
        yield Section(
            "Sources",
            "'Looks like' is the archetype that the profile matches. A mixture of two has both names.",
            table=text_table(result.interpretation.sources, colours),
        )
    if result.intervals:
        of_profiles += " Lines: 90% intervals."
        of_contributions += " The band is the 90% interval, with the doubt about the source's size."
        yield Section(
            "Sources" if result.archetypes else "Means",
            means_caption(result),
            table=means_table(result.intervals.sources, result.interpretation.mass_balance, colours),
            notes=result.archetypes.notes if result.archetypes else [],
        )
    if TimeAxis.of(result.solution.table.samples).cut:
        of_contributions += " The longest gaps are cut out."
    yield Section("Profiles", of_profiles, result.figures.as_data("profiles"))
    yield Section("Contributions", of_contributions, result.figures.as_data("contributions"))


def _comparison(analysis: Analysis, bayesian: Bayesian, colours: Colours) -> Section:
    comparison, sparsity = bayesian.comparison, gini(analysis.result.fit.profiles)
    columns = (
        comparison.gini_ratio,
        comparison.zero_truth_sum,
        comparison.contribution_ratio,
        comparison.r,
        comparison.spearman,
    )
    rows = [
        [name, f"{sparsity[k]:.2f}", bayesian.counterparts[i], *(f"{column[i]:.3f}" for column in columns)]
        for k, (name, i) in enumerate(zip(analysis.result.names, np.argsort(comparison.order), strict=True))
    ]
    header = [
        "Source",
        "Gini",
        "Counterpart",
        "Gini ratio",
        "In its zeros",
        "Contribution ratio",
        "r",
        "Spearman",
    ]
    return Section(
        f"Compared with {analysis.recipe.reference or 'the best PMF start'}",
        "Gini is 0 for a flat profile, and near 1 for a sparse one. 'In its zeros' is the share of a "
        "profile that lies where its counterpart has none. Pearson's r compares the contributions, and "
        "Spearman's compares the profiles.",
        table=TextTable(header, rows, list(colours.values())),
    )


def _fit_quality(result: Result) -> Iterator[Section]:
    yield Section(
        "Fit quality",
        "Residuals are scaled by their uncertainty. That of a weak species is tripled, and a bad species "
        "is left out.",
        table=text_table(result.interpretation.species),
    )
    yield Section(
        "Scaled residuals",
        "They should be symmetric, and lie within ±3. The outer bars gather all beyond ±6.",
        result.figures.as_data("residuals"),
    )
    yield Section(
        "Residuals of each sample",
        "Peaks are samples that the sources do not explain.",
        result.figures.as_data("sample_residuals"),
    )
