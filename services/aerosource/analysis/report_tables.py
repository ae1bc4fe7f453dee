"""The workbench's tables as text, for the report and the terminal."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from aerosource.outputs.document import TextTable
from aerosource_models.apportionment.means import rounded_shares
from aerosource_models.figures.colours import KNOWN

HEADINGS = {
    "signal_to_noise": "S/N",
    "r2": "r² of fit",
    "beyond_3": "Beyond ±3",
    "q_over_expected": "Q/Qexp",
    "gain": "Fall of Q/Qexp",
    "cross_validation": "Cross-validation",
    "cross_validation_gain_z": "Its fall, in standard errors",
    "sid": "SID",
    "dq": "dQ",
    "fpeak": "FPEAK",
}
SHARE_OF_SUM = "Share of their sum"
PERCENTAGES = (
    "beyond_3",
    "gain",
    "starts_agreeing",
    "least_mapped",
    "share",
    "species_over_mass",
    "explained",
)


def text_table(
    table: pd.DataFrame, colours: Mapping[str, str] | None = None, named: bool = False
) -> TextTable:
    """Format a table. With `named`, the columns are the user's names, and are kept as they are.

    With `colours`, each row is a source, and gets its colour.
    """
    keys = [*map(str, table.index.names), *map(str, table.columns)]
    ours = [i < table.index.nlevels or not named for i in range(len(keys))]
    header = [
        HEADINGS.get(key, key.replace("_", " ").capitalize()) if own else key
        for key, own in zip(keys, ours, strict=True)
    ]
    cells = [(*(row[0] if isinstance(row[0], tuple) else row[:1]), *row[1:]) for row in table.itertuples()]
    rows = [
        [_text(cell, own and key in PERCENTAGES) for cell, key, own in zip(row, keys, ours, strict=True)]
        for row in cells
    ]
    return TextTable(header, rows, [colours[row[0]] for row in rows] if colours else ())


def means_table(
    table: pd.DataFrame, balance: pd.DataFrame | None, colours: Mapping[str, str] | None = None
) -> TextTable:
    """Format a table of the sources' means. With a mass `balance`, it adds up to the measured mass."""
    text = text_table(table if balance is None else table.assign(share=balance["share"]), colours)
    if balance is None:
        return replace(text, header=[SHARE_OF_SUM if each == "Share" else each for each in text.header])
    parts, header = balance["mean_mass"].to_numpy(), list(text.header)
    mean_at, share_at = header.index("Mean" if "Mean" in header else "Mean mass"), header.index("Share")
    rows = [list(row) for row in text.rows]
    for name, value in (("unexplained", parts[-1]), ("measured mass", parts.sum())):
        rows.append([name, *[""] * (len(header) - 1)])
        rows[-1][mean_at] = _text(value, percent=False)
    for row, percent in zip(rows, [*rounded_shares(parts, parts.sum()), 100], strict=True):
        row[share_at] = f"{percent:.1f}%"
    return TextTable(header, rows, [*text.colours, KNOWN["unexplained"], ""] if colours else ())


def _text(cell: Any, percent: bool) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if not isinstance(cell, float):
        return str(cell)
    if math.isnan(cell):
        return "–"
    if percent:
        return f"{cell:z.1%}"
    return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:z.3g}"
