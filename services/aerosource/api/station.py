"""One station of an open network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aerosource.api.connection import Connection, PathLike
from aerosource.api.station_group import StationGroup
from aerosource.runner import TIME_LIMIT
from aerosource_models.progress import OnProgress, quiet

if TYPE_CHECKING:
    from aerosource.analysis.run import Analysis
    from aerosource.api.answers import Answers
    from aerosource.api.checks.station import StationCheck
    from aerosource.api.data import DataView
    from aerosource.api.explain import ExplainedHour
    from aerosource.api.libraries.libraries import Libraries
    from aerosource.api.log import StationLog
    from aerosource.api.periods import TimeLike
    from aerosource.api.reprocess import ReprocessingPlan
    from aerosource.api.status import Status
    from aerosource.api.summary import StationSummary
    from aerosource.outputs.answers.answer import Answer
    from aerosource.outputs.document import Chapter
    from aerosource.outputs.tables.means import Averaging
    from aerosource_models.figures.notebook import Figures


class Station(StationGroup):
    """One station, as ``network["harbour"]`` gives it. It has all the methods of `StationGroup` too.

    Attributes
    ----------
    name
        Its name in the settings.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        super().__init__(connection, name)
        self.name = name

    @property
    def timezone(self) -> str:
        """Its civil time zone."""
        return self._stations[self.name].timezone

    def __repr__(self) -> str:
        return f"<aerosource.Station {self.name!r}>"

    def check(self) -> StationCheck:
        """Read the instruments' files, store nothing, and return what was understood and what is suspect."""
        from aerosource.api.checks.station import check_station

        return check_station(self._connection, self.name)

    def status(self) -> Status:
        """Return the state of the instruments and the library, the open episodes, and the newest hour."""
        from aerosource.api.status import station_status

        return station_status(self._connection, self.name)

    def summary(self) -> StationSummary:
        """Return the station at a glance: its state, its newest hour, and what waits for a person.

        Unlike `status`, it reads no instrument file, and takes milliseconds. It needs no store.
        """
        from aerosource.api.summary import summaries_of

        return summaries_of(self._connection, [self.name])[self.name]

    def stamp(self) -> str:
        """Return a short text that changes with each commit, response and silence. It takes one query.

        Poll it to learn when to read the station again. Time alone does not change it, though a station may
        cease to be `fresh`.
        """
        from aerosource.api.summary import stamps_of

        return stamps_of(self._connection, [self.name])[self.name]

    def view(
        self, *, start: TimeLike | None = None, end: TimeLike | None = None, mean: Averaging | None = None
    ) -> Chapter:
        """Return a period's results as the report shows them: its facts, its cautions and its time series.

        The first section stacks the sources against the mass, and the last has each with its interval. If the
        period has no results, the only section says why.

        Parameters
        ----------
        mean
            Add a section with the means of each day, month, quarter or year.
        """
        from aerosource.api.view import station_view

        return station_view(self._connection, self.name, start, end, mean)

    def data(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        instrument: str | None = None,
        species: str | None = None,
    ) -> DataView:
        """Return the coverage, flags and rejected rows of a period, and a figure of one column.

        Parameters
        ----------
        start, end
            At most 366 days. If one is left out, the period is 31 days, or 366 at a filter station. If both
            are, it ends with the newest reading.
        instrument, species
            The column to draw, which may also be the mass, the wind or a gas. By default it is the first
            instrument's column that is most often above its detection limit.
        """
        from aerosource.api.data import station_data

        return station_data(self._connection, self.name, start, end, instrument, species)

    def revise(self, on_progress: OnProgress = quiet) -> int:
        """Do the work that is due from the stored readings and decisions. Returns the revisions written.

        It reads no file and sends no alert, and is safe beside a running `run` or refitter.

        Raises
        ------
        ConflictError
            If the station was last run with other settings, or older readings are still arriving.
        """
        from aerosource.api.revise import revise_station

        return revise_station(self._connection, self.name, on_progress)

    def explain(
        self,
        time: TimeLike,
        *,
        revision: int | None = None,
        as_of: TimeLike | None = None,
        model: str = "pmf",
        source: str | None = None,
        everything: bool = False,
    ) -> ExplainedHour | Answer:
        """Return where an hour's numbers came from, and what changed between its revisions.

        Given a date or an episode's id, it returns `Answers.day` or `Answers.episode` instead.

        Parameters
        ----------
        time
            Any moment of the hour, in civil time unless it has an offset.
        revision
            Its number, from 1. By default it is the newest.
        source
            Only this source, with its profile.
        everything
            List every species, tracer and refit.
        """
        from aerosource.api.explain import explain

        return explain(self._connection, self.name, time, revision, as_of, model, source, everything)

    def figures(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        mean: Averaging | None = None,
        model: str = "pmf",
    ) -> Figures:
        """Return the report's figures of a period, as Plotly figures in civil time.

        Parameters
        ----------
        mean
            The periods of the figure "means". By default, what suits the length.

        Returns
        -------
        Figures
            A mapping by name.
            "contributions" stacks the sources against the mass, and "intervals" has a panel for each with its
            90% interval. "means" has them by period, "diurnal_cycles" by the hour of the day, and
            "weekly_cycles" by the day of the week. "profiles" are those of the period's newest library, with
            their archetypes' ranges, and "wind" has its sources' roses in the 90 days of their evidence, if
            wind is measured. "coverage" shows which hours were measured, filled or inferred, and
            "mass_closure" the sum of the sources against the mass.
        """
        from aerosource.api.figures import station_figures

        return station_figures(self._connection, self.name, start, end, mean, model)

    @property
    def answers(self) -> Answers:
        """Its answers to a network's questions: a bad day, directions, trends, scenarios and toxics."""
        from aerosource.api.answers import Answers

        return Answers(self._connection, self.name)

    @property
    def libraries(self) -> Libraries:
        """Its libraries of sources: show, compare, accept, rename and roll back."""
        from aerosource.api.libraries.libraries import Libraries

        return Libraries(self._connection, self.name)

    @property
    def log(self) -> StationLog:
        """Its log of corrections, maintenance and swaps."""
        from aerosource.api.log import StationLog

        return StationLog(self._connection, self.name)

    def reprocess(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        time_limit: float = TIME_LIMIT,
        on_progress: OnProgress = quiet,
    ) -> ReprocessingPlan:
        """Preview how pending log entries, changed files and new settings move each source's mean.

        It works on a copy, and changes nothing until the plan's `apply` is called.

        Parameters
        ----------
        start, end
            The period of the means. Only the pending entries that touch it are included.
        time_limit
            The longest that a Bayesian refit may take while the plan is applied, in seconds.
        """
        from aerosource.api.reprocess import plan_reprocessing

        return plan_reprocessing(self._connection, self.name, start, end, time_limit, on_progress)

    def fit(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        recipe: PathLike | None = None,
        out: PathLike | None = None,
        on_progress: OnProgress = quiet,
        **keys: Any,
    ) -> Analysis:
        """Run the analyst's PMF on the station's stored hours. It takes the keys of `aerosource.fit`.

        Parameters
        ----------
        start, end
            Only this period. It takes the place of the key `only_times`, whose periods exclude their end.
        """
        from aerosource.api.fit import fit_station

        return fit_station(self._connection, self.name, start, end, recipe, out, on_progress, keys)
