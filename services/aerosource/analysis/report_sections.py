"""The sections of the analyst's report that follow the solution. Each appears if its part was asked for."""

from collections import Counter
from collections.abc import Iterator

from aerosource.analysis.report_tables import means_table, text_table
from aerosource.outputs.document import Section
from aerosource_models.figures.charts import Colours
from aerosource_models.workbench import Result

NEAREST = 3  # references shown for each source
CYCLES = {"diurnal_cycles": "Hour of the day", "weekly_cycles": "Day of the week", "annual_cycles": "Month"}


def interpretation(result: Result, colours: Colours) -> Iterator[Section]:
    found, options = result.interpretation, result.solution.table.options
    if found.mass is not None and not result.archetypes:
        yield Section(
            f"Mass: {options.mass or options.total}",
            f"Each source's mass, by the rule that 'adopt' uses too; r² = {found.mass_r2:.2f}. "
            "The plain coefficient, by least squares with no constant, tests the solution: a negative one "
            "suggests too many sources, and one that the species outweigh suggests too few.",
            table=means_table(found.mass, found.mass_balance, colours),
        )
    yield Section(
        "Explained variation",
        "Each source's part in a species, weighted by the uncertainties.",
        result.figures.as_data("explained_variation"),
    )
    for name, title in CYCLES.items():
        if name in result.figures:
            yield Section(
                title, "The median and the quartiles. Dotted: the mean.", result.figures.as_data(name)
            )
    if found.tracers is not None:
        yield Section(
            "Tracers",
            "Pearson's r between each source and each tracer.",
            table=text_table(found.tracers.round(2), colours, named=True),
        )
    if found.surfaces:
        yield Section(
            "Wind",
            f"CBPF: how often a source is above its percentile {options.percentile:g}, in each wind.",
            result.figures.as_data("wind"),
        )
    if found.references is not None:
        yield Section(
            "Reference profiles",
            "The nearest to each source. Two are alike if 1 − r² is under 0.4, and SID under 1.",
            table=text_table(found.references.groupby(level=0, sort=False).head(NEAREST), colours),
        )


def choices(result: Result) -> Iterator[Section]:
    """The number of sources, and the rotation."""
    solution = result.solution
    if result.scan:
        yield Section(
            f"Number of sources: {result.scan.recommended} are recommended",
            "No statistic settles this: the sources must also make sense.",
            result.figures.as_data("scan"),
            text_table(result.scan.table),
            result.scan.reasons,
        )
    if solution.constraints is not None:
        after = (solution.before_fpeak or solution).fit.q_robust
        yield Section(
            "Constraints",
            f"They change Q robust from {solution.q_of_base:,.1f} to {after:,.1f}.",
            table=text_table(solution.constraints),
        )
    if result.fpeak:
        yield Section(
            "FPEAK",
            "Above 0 the profiles grow purer and the series more alike. Stay where Q has hardly risen.",
            result.figures.as_data("fpeak"),
            text_table(result.fpeak.summary),
        )
    if "g_space" in result.figures:
        text = "A slanted edge, with no samples between it and an axis, suggests that two sources are mixed."
        g_space = result.figures.as_data("g_space")
        if g_space["layout"]["showlegend"]:
            text += " The legend shows the other values of FPEAK."
        yield Section("G-space", text, g_space)


def error_estimates(result: Result, colours: Colours) -> Iterator[Section]:
    resampled = result.bootstrap
    if resampled:
        runs = resampled.runs
        a_values = runs[runs["accepted"]].filter(like="a_value").mean().dropna()
        yield Section(
            "Bootstrap",
            f"{runs['accepted'].sum()} of {len(runs)} runs are accepted, with blocks of {resampled.block} "
            "samples. A row counts the runs in which that source was most like each original one.",
            table=text_table(resampled.mapping, colours, named=True),
            notes=[
                f"In {count}, {why}." for why, count in Counter(filter(None, runs["reason"])).most_common()
            ]
            + [f"The mean {name} in accepted runs is {mean:.2f}." for name, mean in a_values.items()],
        )
    for method, displaced, unit in (
        ("DISP", result.disp, "displacements"),
        ("BS-DISP", result.bs_disp, "runs"),
    ):
        if displaced:
            yield Section(
                method,
                f"The {unit} in which two sources were swapped. There should be none at the smallest dQ. "
                f"The loss fell by at most {displaced.largest_fall:,.2f}.",
                table=text_table(displaced.swaps, named=True),
            )
    if "error_estimates" in result.figures:
        yield Section(
            "Errors of the profiles",
            "The share of each species that a source holds, with each method's interval; DISP's and "
            "BS-DISP's at their smallest dQ. The bootstrap measures the effect of the choice of samples, "
            "DISP that of rotation, and BS-DISP both. These are EPA PMF 5's estimates, for comparison.",
            result.figures.as_data("error_estimates"),
        )


def further_models(result: Result, colours: Colours) -> Iterator[Section]:
    expanded, rolled = result.expanded, result.rolling
    if expanded:
        yield Section(
            "Expanded model",
            "The factor by which each condition multiplies a source, with the others held. The table gives "
            "the share of its variance that they explain together. The sources are refitted, to "
            f"Q robust {expanded.q_robust:,.0f}.",
            result.figures.as_data("expanded"),
            text_table(expanded.explained, colours),
        )
    if rolled:
        accepted = (rolled.windows["rejected_because"] == "").sum()
        yield Section(
            "Rolling contributions",
            f"The mean and standard deviation of the runs of {accepted} of {len(rolled.windows)} windows. "
            "Black: the fit of the whole table.",
            result.figures.as_data("rolling_contributions"),
        )
        yield Section(
            "Rolling profiles",
            "Each source's markers in the window that ends on that day, divided by their value in the fit of "
            "the whole table.",
            result.figures.as_data("rolling_profiles"),
        )
