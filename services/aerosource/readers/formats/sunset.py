"""The results of Sunset's semi-continuous OC/EC analyser (*_LCRes.csv), in µg of carbon per m³."""

import re
from collections.abc import Iterator

import numpy as np

from aerosource.readers.parsing.grid import Grid
from aerosource.readers.parsing.names import loose
from aerosource.readers.source import ROUTINE, Format, Rows, Source, Verdict, rejected
from aerosource.readers.stamps import parse_instrument_stamps
from aerosource.times import SECONDS_PER_MINUTE

START = "Start Date/Time"
# Each version of RTCalc has its own headings. These match them without spaces and letter case.
CARBON = {
    "OC": r"thermal/opticaloc\(ug.*m\^?3\)|ocug.*m\^?3\(thermal/optical\)",
    "EC": r"thermal/opticalec\(ug.*m\^?3\)|ecug.*m\^?3\(thermal/optical\)",
    "OptOC": r"oc=tc-.*|ocbydiff.*",
    "OptEC": r"(bc|optec)\(?ug.*m\^?3\)?",
    "TC": r"tc\(?ug.*m\^?3\)?",
}
SPARE = ("OptOC", "OptEC", "TC")  # other measures of the same carbon


def read(source: Source) -> Iterator[Rows]:
    for grid in source.grids(START):
        found = {name: at for name, pattern in CARBON.items() if (at := _column(grid, pattern)) is not None}
        if not {"OC", "EC"} <= found.keys():
            raise source.error(grid.header.line, "no column of thermal/optical OC, or of EC, in µg C/m³")
        chosen = source.choose(grid.header.line, list(found), SPARE)
        sampling = [source.column(grid.header, "Sample Time minutes")]
        sampling += [
            at for each in (r"samplevolume.*", "calpeakarea") if (at := _column(grid, each)) is not None
        ]
        carbon = [list(found.values())[at] for at in chosen.values()]
        numbers, below, bad = grid.cells([*carbon, found["OC"], found["EC"], *sampling])
        faults = {row: reason for (row, j), reason in bad.items() if j >= len(carbon) + 2} | grid.misshapen
        values, both, minutes, others = np.hsplit(numbers, len(carbon) + np.array([0, 2, 3]))

        verdicts: dict[int, Verdict] = {}
        for rows, reason in (
            ((both == 0).all(axis=1), "no signal: OC and EC are both 0"),
            ((others <= 0).any(axis=1), "no air was sampled, or there is no methane peak"),
            (minutes[:, 0] < 1, f"{ROUTINE}: a blank or a standard, for which no air is sampled"),
            (np.isnan(minutes[:, 0]), "Sample Time minutes: it is empty"),
        ):
            verdicts |= dict.fromkeys(np.flatnonzero(rows).tolist(), rejected(reason))
        texts = grid.texts(source.column(grid.header, START))
        lengths = np.maximum(np.nan_to_num(minutes[:, 0], nan=60), 1) * SECONDS_PER_MINUTE
        yield Rows(
            names=list(chosen),
            lines=[row.line for row in grid.rows],
            stamps=parse_instrument_stamps(texts, source.settings.date_order, "month_first"),
            values=values,
            below_limit=below[:, : len(carbon)],
            lengths=lengths.round().astype(np.int64),
            stamp="start",
            verdicts=verdicts | {row: rejected(reason) for row, reason in faults.items()},
            cell_verdicts={(row, j): rejected(reason) for (row, j), reason in bad.items() if j < len(carbon)},
        )


def _column(grid: Grid, pattern: str) -> int | None:
    headings = (loose(heading[:100]).replace("μ", "u") for heading in grid.header.cells)
    return next((at for at, heading in enumerate(headings) if re.fullmatch(pattern, heading)), None)


FORMAT = Format(read, re.compile(r"thermal/optical.*start date/time", re.IGNORECASE).search)
