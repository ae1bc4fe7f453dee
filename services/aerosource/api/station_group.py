"""What can be asked of one station and of a whole network alike.

Each method imports its use case when it is called, so that opening a network, and each command, loads only
what it needs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from aerosource.api.connection import Connection, PathLike
from aerosource.errors import InputError
from aerosource.runner import LOOPBACK, TIME_LIMIT
from aerosource_models.progress import OnProgress, quiet

if TYPE_CHECKING:
    import threading

    import pandas as pd

    from aerosource.api.alerts import Alerts
    from aerosource.api.answers import Answers
    from aerosource.api.exports import ExportedFile
    from aerosource.api.periods import TimeLike
    from aerosource.api.releases.released import Releases, ReleaseSummary
    from aerosource.api.report import Report
    from aerosource.api.run import News, RunResult
    from aerosource.api.scorecard import Scores
    from aerosource.config import StationSettings
    from aerosource.outputs.answers.answer import Answer
    from aerosource.outputs.tables.means import Averaging


class StationGroup:
    """The methods that `Network` and `Station` share. A network's work on all of its stations.

    Tables are long, and have the columns of the exports. Times are UTC timestamps, concentrations are in
    µg/m³, and `lower` and `upper` bound a 90% interval. If the results may be stale, a `StaleResultsWarning`
    says why, and a table's ``attrs["warnings"]`` holds the same.

    Many methods share these parameters.

    Parameters
    ----------
    start, end
        The period, in each station's civil time unless it has an offset. A date, a month ("2025-03"), a
        quarter ("2025-Q1") or a year counts whole. A time, `datetime` or `Timestamp` is that moment, and the
        period stops before `end`. By default there is no bound.
    mean
        "day", "month", "quarter" or "year": means by the civil calendar, in place of hours.
    first
        Give the hours as they were first issued, before any revision.
    as_of
        Give what the store held at this moment, which is UTC unless it has an offset.
    model
        "pmf" for the rolling PMF, or "bamf-hs" for the Bayesian refits.
    on_progress
        Is called with what is being done, how much of it is done, and the total.
    """

    def __init__(self, connection: Connection, only: str | None) -> None:
        self._connection = connection
        self._only = only

    @property
    def _stations(self) -> dict[str, StationSettings]:
        """A run or a service may bring edited settings."""
        return self._connection.settings.select(self._only)

    def run(
        self,
        *,
        follow: bool = False,
        stop: threading.Event | None = None,
        time_limit: float = TIME_LIMIT,
        on_progress: OnProgress = quiet,
        on_news: Callable[[News], None] | None = None,
    ) -> RunResult:
        """Read what is new in the instruments' files, and do all the work that is due.

        It creates the store if need be, and sends alerts and InfluxDB's points if the settings ask for them.
        It may be interrupted at any moment. An edit to the settings file is applied, to this object too. A
        bad edit changes nothing, and is told as a warning.

        Parameters
        ----------
        follow
            After catching up, look at the files every 2 s, until `stop` is set or a KeyboardInterrupt comes.
            A server that is away is then waited for.
        stop
            Set it from another thread to end `follow`. The station that is at work finishes first.
        time_limit
            The longest that a Bayesian refit may take, in seconds.
        on_news
            Is given each `CaughtUp`, `LibraryInUse`, `Message` and `Following`, as it happens.

        Raises
        ------
        RunError
            At the end, if a station had an error, or something could not be delivered. One station's error
            does not stop the others.
        InputError, ServerError
            At once, if the store cannot be used.
        """
        from aerosource.api.run import run

        return run(self._connection, self._only, follow, stop, time_limit, on_progress, on_news)

    def contributions(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        mean: Averaging | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
        model: str = "pmf",
    ) -> pd.DataFrame:
        """Return each source's contribution to the mass, by hour or as means.

        A source that an hour cannot determine is NaN, and never zero. The sources include `unexplained`.
        Means allow for the hours that are absent, so prefer `mean` to averaging the hours yourself.
        """
        return self.table("contributions", start, end, mean, first, as_of, model)

    def filled(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        mean: Averaging | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
        model: str = "pmf",
    ) -> pd.DataFrame:
        """Return the library's species, by hour or as means, with gaps filled by PMFr (Zhu et al., 2026)."""
        return self.table("filled", start, end, mean, first, as_of, model)

    def profiles(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
        model: str = "pmf",
    ) -> pd.DataFrame:
        """Return the profiles on which the period's hours rest, in µg of a species per µg of the source.

        `window_end` is NaT for a library's own, and otherwise the end of a refit's window.
        """
        return self.table("profiles", start, end, None, first, as_of, model)

    def readings(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        corrected: bool = False,
        as_of: TimeLike | None = None,
    ) -> pd.DataFrame:
        """Return the samples as they were stated, or, if `corrected`, with the station log applied."""
        return self.table("corrected" if corrected else "readings", start, end, as_of=as_of)

    def episodes(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
    ) -> pd.DataFrame:
        """Return the episodes that touch the period. `end` is NaT while one lasts."""
        return self.table("episodes", start, end, None, first, as_of)

    def faults(
        self,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
    ) -> pd.DataFrame:
        """Return the instruments' faults that touch the period. `end` is NaT while one lasts."""
        return self.table("faults", start, end, None, first, as_of)

    def export(
        self,
        what: str,
        out: PathLike,
        *,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        mean: Averaging | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
        model: str = "pmf",
        weights: PathLike | None = None,
    ) -> ExportedFile:
        """Write a table to a file. An older file stays as it was until the new one is complete.

        Parameters
        ----------
        what
            "contributions", "filled", "profiles", "readings", "corrected", "log", "episodes" or "faults"; or
            of the `Answers`, "directions", "facilities", "increments", "normalised", "trends" or "toxics".
        weights
            As in `Answers.toxics`.
        out
            The file. Its name chooses the format: .csv, .tsv, .csv.gz, .xlsx, or .nc for CF netCDF.
        """
        from aerosource.api.exports import Query, export_table

        return export_table(
            self._connection, self._stations, Query(what, start, end, mean, first, as_of, model, weights), out
        )

    def report(
        self,
        out: PathLike | None = None,
        *,
        brief: bool = False,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        mean: Averaging | None = None,
        limit: float | None = None,
        scorecard: bool = True,
        on_progress: OnProgress = quiet,
    ) -> Report:
        """Write the report: one HTML file that works offline.

        Parameters
        ----------
        out
            The file, by default report.html or brief.pdf.
        brief
            Write only the summary, as two pages of PDF for each station.
        mean
            The periods of its means. By default, what suits its length.
        limit
            The limit of the daily mean mass in µg/m³, in place of each station's own.
        scorecard
            Include the scorecard, which takes some 10 s a station.
        """
        from aerosource.api.report import write_brief, write_report

        if brief and mean:
            raise InputError("the brief has no means by period; leave out `mean` or `brief`")
        if brief:
            return write_brief(self._connection, self._stations, out or "brief.pdf", start, end, limit)
        return write_report(
            self._connection,
            self._stations,
            out or "report.html",
            start,
            end,
            mean,
            limit,
            scorecard,
            on_progress,
        )

    def ask(self, question: Callable[[Answers], Answer], out: PathLike | None = None) -> list[Answer]:
        """Put one question to each station, as in ``network.ask(lambda answers: answers.trends())``.

        Parameters
        ----------
        question
            Is given each station's `Answers`.
        out
            Also write the answers: as a page with their figures (.html), or their main table.
        """
        from aerosource.api.asking import ask_each

        return ask_each(self._connection, self._stations, question, out)

    def scorecard(
        self, *, out: PathLike | None = None, refits: bool = True, on_progress: OnProgress = quiet
    ) -> Scores:
        """Measure each station's skill on its own data: its sources, filling, revisions and mass closure.

        Parameters
        ----------
        out
            Also write the scores of filling to this table: .csv, .tsv, .csv.gz or .xlsx.
        refits
            Whether to run the tests that commission the station again, which take most of the time.
        """
        from aerosource.api.scorecard import score_stations

        return score_stations(self._connection, self._stations, out, refits, on_progress)

    def release(
        self,
        name: str,
        *,
        start: TimeLike,
        end: TimeLike,
        author: str | None = None,
        note: str = "",
        model: str = "pmf",
        filled: bool = True,
        force: bool = False,
    ) -> ReleaseSummary:
        """Freeze a period's results under a name. Its tables never change.

        Parameters
        ----------
        name
            A new name, such as "2025-Q1".
        author
            Who releases it. By default it is the login name.
        note
            What it is for.
        filled
            Keep the hourly filled species, which take most of the room.
        force
            Release provisional or stale results, and record that they were.

        Raises
        ------
        InputError
            If any result of the period may yet change. The message gives each reason.
        """
        from aerosource.api.releases.freezing import make_release

        return make_release(
            self._connection, self._stations, name, start, end, author, note, model, filled, force
        )

    @property
    def releases(self) -> Releases:
        """The releases that have been made."""
        from aerosource.api.releases.released import Releases

        return Releases(self._connection, self._only)

    @property
    def alerts(self) -> Alerts:
        """The alert messages: tests, the back-test, silences and deliveries."""
        from aerosource.api.alerts import Alerts

        return Alerts(self._connection, self._stations)

    def feed(
        self,
        *,
        follow: bool = True,
        speed: float | None = None,
        again: bool = False,
        spool: PathLike | None = None,
        stop: threading.Event | None = None,
        port: int | None = None,
        host: str = LOOPBACK,
    ) -> None:
        """Follow the instruments' files, and publish their readings to Kafka. The store is not used.

        Like `Network.worker` and `Network.refitter`, it blocks until it is stopped, waits for a server that
        is away, reports to the logger "aerosource", and needs the extra `stream`.

        Parameters
        ----------
        follow
            If False, return once all that the files hold is published. A file that could not be read is then
            an `InputError`, and Kafka being away for two minutes a `ServerError`.
        speed
            Replay at this many times real time: 3600 is an hour a second. By default, as fast as possible.
        again
            Also publish again all that was published, as it was, so that later corrections still stand.
        spool
            The file in which the feed keeps its place, and the readings that Kafka has yet to take. By
            default it is a .feed.db file beside the settings.
        stop
            Set it from another thread to make it return.
        port, host
            Where to serve /metrics, /live and /ready. Without a port, nothing is served.
        """
        from aerosource.api.services import feed

        feed(self._connection, self._only, follow, speed, again, spool, stop, port, host)

    def rebuild_influxdb(self, *, on_progress: OnProgress = quiet) -> tuple[str, ...]:
        """Erase the stations from InfluxDB, and write them again from the store. Returns their names.

        One that the store lacks is left alone, so that the wrong store wipes no dashboard.
        """
        from aerosource.api.upkeep import rebuild_influxdb

        return rebuild_influxdb(self._connection, self._stations, on_progress)

    def table(
        self,
        what: str,
        start: TimeLike | None,
        end: TimeLike | None,
        mean: Averaging | None = None,
        first: bool = False,
        as_of: TimeLike | None = None,
        model: str = "pmf",
    ) -> pd.DataFrame:
        """Return any table that `export` writes, by its name."""
        from aerosource.api.exports import Query, read_table

        return read_table(
            self._connection, self._stations, Query(what, start, end, mean, first, as_of, model)
        )
