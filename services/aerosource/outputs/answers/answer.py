"""What every question returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from aerosource.outputs.document import Chapter, Section
from aerosource.outputs.tables.exports import COLUMNS, typed_table
from aerosource_models.figures.notebook import Figures


class NeedsError(Exception):
    """The station lacks something that a question needs. The message is a sentence that says what."""


@dataclass(frozen=True, repr=False)
class Answer:
    """One station's answer to one question. Every sentence is computed from the numbers.

    Attributes
    ----------
    station, question
        What was asked.
    sentences
        The answer in words, the most important first. If it is not `answered`, they say what it needs.
    tables
        The numbers, by name, in the layout of the exports. The first is also `table`.
    notes
        How the numbers were made, and what they cannot say.
    answered
        False if the station lacks the wind, a mass or enough days. The tables are then empty.
    warnings
        Why the results may be stale.
    drawn
        The figures and the tables in words, as the report shows them.
    """

    station: str
    question: str
    sentences: list[str]
    tables: dict[str, pd.DataFrame]
    notes: list[str] = field(default_factory=list)
    answered: bool = True
    warnings: list[str] = field(default_factory=list)
    drawn: Sequence[Section] = ()

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        return next(iter(self.tables.values()))

    @property
    def figures(self) -> Figures:
        """Its Plotly figures, by their titles."""
        return Figures({each.title: each.figure.copy for each in self.drawn if each.figure})

    @property
    def sections(self) -> list[Section]:
        """All of it, as parts of a page. The sentences lead the first of those that are `drawn`."""
        first, *rest = self.drawn or [Section("")]
        notes = [*filter(None, [first.text]), *first.notes, *self.notes]
        text = "\n".join(self.sentences)
        return [Section(self.question, text, first.figure, first.table, notes, first.pages), *rest]

    @property
    def chapter(self) -> Chapter:
        """A page of its own."""
        return Chapter(self.station, sections=self.sections, cautions=self.warnings)

    def __repr__(self) -> str:
        warnings = (f"warning: {text}" for text in self.warnings)
        return "\n".join([f"{self.station}: {self.question}", *self.sentences, *warnings])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(each)}</p>" for each in repr(self).split("\n"))
        return lines + ("" if self.table.empty else self.table.to_html(max_rows=24))


def tables_of(station: str, **rows: Iterable[Mapping[str, object]]) -> dict[str, pd.DataFrame]:
    """The tables of these layouts, from their rows. A cell that a row lacks is empty."""
    return {
        layout: typed_table(layout, [(station, pd.DataFrame(list(own), columns=list(COLUMNS[layout])))])
        for layout, own in rows.items()
    }
