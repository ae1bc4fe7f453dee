"""Print the outcome of a fit."""

from pathlib import Path

from aerosource.analysis.report import means_caption
from aerosource.analysis.report_tables import means_table, text_table
from aerosource.analysis.result_files import REPORT
from aerosource.analysis.run import Analysis
from aerosource.cli.terminal import say, show, warn


def print_analysis(analysis: Analysis, out: Path) -> None:
    result, fit = analysis.result, analysis.result.fit
    for note in analysis.notes:
        warn(note)
    if result.scan:
        say(f"The scan recommends {result.scan.recommended} sources.", "bold")
        for reason in result.scan.reasons:
            say(f"  {reason}")
    if result.archetypes:
        for note in result.archetypes.notes:
            say(note)
    else:
        show(text_table(result.interpretation.sources))
    if result.intervals:
        say(means_caption(result), "bold")
        show(means_table(result.intervals.sources, result.interpretation.mass_balance))
    say(f"Q robust {fit.q_robust:,.1f}, Q true {fit.q_true:,.1f}, Q expected {fit.q_expected:,}")
    if analysis.bayesian:
        posterior = analysis.bayesian.posterior
        cost = f"{posterior.iterations:,} iterations and {analysis.seconds:.1f} s"
        say(f"{posterior.convergence}, after {cost}.")
    elif result.archetypes:
        say(f"Fitted from the archetypes, in {analysis.seconds:.1f} s.")
    else:
        say(f"The best of {analysis.recipe.starts} starts, which took {analysis.seconds:.2f} s.")
    if result.bootstrap:
        accepted = result.bootstrap.runs["accepted"]
        say(f"Bootstrap: {accepted.sum()} of {len(accepted)} runs accepted.")
    elif not result.intervals:
        say("These sources have no error estimate. For 90% intervals, add --bootstrap 100.")
    if result.disp:
        say(f"DISP: {result.disp.swaps.iloc[0].sum()} swaps at dQ = {result.disp.swaps.index[0]:g}.")
    say(f"Open the report: {(out / REPORT).resolve()}")
