"""One station of an open network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aerosource.api.connection import Connection, PathLike
from aerosource.api.station_group import StationGroup
from aerosource.runner import TIME_LIMIT
from aerosource_models.progress import OnProgress, quiet

if TYPE_CHECKING:
    from aerosource.analysis.run import Analysis
    from aerosource.api.checks.station import StationCheck
    from aerosource.api.explain import ExplainedHour
    from aerosource.api.libraries.libraries import Libraries
    from aerosource.api.log import StationLog
    from aerosource.api.periods import TimeLike
    from aerosource.api.reprocess import ReprocessingPlan
    from aerosource.api.status import Status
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

    def explain(
        self,
        time: TimeLike,
        *,
        revision: int | None = None,
        as_of: TimeLike | None = None,
        model: str = "pmf",
        source: str | None = None,
        everything: bool = False,
    ) -> ExplainedHour:
        """Return where an hour's numbers came from, and what changed between its revisions.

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
        from aerosource.api.explain import explain_hour

        return explain_hour(self._connection, self.name, time, revision, as_of, model, source, everything)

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
