"""The refitter: it does the fits that are due, and revises the hours that rest on them.

What is due follows from the store alone, so it needs no Kafka and has no queue to lose.
"""

import logging
import time
from collections.abc import Mapping
from contextlib import closing
from typing import NoReturn

from aerosource import clock
from aerosource.backoff import Backoff
from aerosource.runner.child import TaskFailedError
from aerosource.runner.fit_process import FitProcess
from aerosource.station.decisions.advice import plain_reason
from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.planning import Job, Step
from aerosource.station.state.records import Changes
from aerosource.store.leases import Leases
from aerosource.store.store import StaleStationError, Store
from aerosource.store.stored_station import StoredStation
from aerosource.stream.service import Service
from aerosource.times import iso, start_of

LOOK_EVERY = 0.5  # s
TURN = 60  # s after which a station with a long backlog lets the others have a turn
_log = logging.getLogger(__name__)


class _TurnIsOverError(Exception):
    pass


class Refitter:
    def __init__(
        self, service: Service, store: Store, stations: Mapping[str, StoredStation], time_limit: float
    ) -> None:
        self._service = service
        self._store = store
        self._stations = stations
        self._leases = service.enter_context(closing(Leases(self._store.database, "fit")))
        self._child = service.enter_context(closing(FitProcess(time_limit, service.safe_point)))
        self._backoff = Backoff()
        self._unchecked = set(self._stations)  # a new release may have work where the last had none
        service.monitor.counts.update(fits_accepted=0, fits_rejected=0, fits_failed=0, faults=0)
        service.monitor.problem = lambda: service.outage

    def run(self) -> NoReturn:
        while True:
            if not self._service.retry(self._round):
                self._service.sleep(LOOK_EVERY)

    def _round(self) -> bool:
        """Give each station that is due a turn. Returns whether another round is needed at once."""
        overview, paused, unfinished = self._store.overview(), self._backoff.paused(), False
        for name, stored in self._stations.items():
            stored.check_owner(overview[name].runner_settings if name in overview else None)
            if name not in overview or name in paused:
                continue
            due_at = overview[name].due_at
            due = name in self._unchecked if due_at is None else due_at <= clock.now()
            if due:
                self._service.safe_point()
                unfinished |= self._with_lease(stored)
        return unfinished

    def _with_lease(self, stored: StoredStation) -> bool:
        with self._store.database.writing() as connection:
            if not self._leases.claim(connection, [stored.name]):
                return False
        try:
            with self._backoff.on_fault(stored.name):
                return self._turn(stored)
            self._service.monitor.counts["faults"] += 1
            return False
        finally:
            stored.drop()
            self._leases.give_up()

    def _turn(self, stored: StoredStation) -> bool:
        began, written = time.monotonic(), stored.revisions_written

        def on_step(step: Step) -> None:
            self._service.announce_results()
            self._service.safe_point()
            advanced = (
                step.done > 0
                if isinstance(step.job, BayesianJob)
                else step.job is None and stored.revisions_written > written
            )
            if advanced and time.monotonic() - began > TURN:
                raise _TurnIsOverError

        try:
            stored.catch_up(lambda job: self._fit(stored.name, job), on_step)
            self._unchecked.discard(stored.name)
        except StaleStationError:
            pass  # a worker has stored new readings, and the station is still due
        except _TurnIsOverError:
            return True
        except TaskFailedError:
            self._backoff.pause(stored.name)
        self._service.announce_results()
        return False

    def _fit(self, station: str, job: Job) -> Changes:
        began = time.monotonic()
        failures: list[TaskFailedError] = []

        def on_failure(error: TaskFailedError) -> None:
            failures.append(error)
            self._service.monitor.counts["fits_failed"] += 1
            _log.error("a fit failed, and changed nothing", extra={"station": station, "cause": str(error)})

        fitted = self._child.fit(job, on_failure)
        if failures:
            return fitted
        reason = "".join(each.failure for each in fitted.drafts)
        reason += "".join(plain_reason(each.reason) for each in fitted.refits)
        outcome = "rejected" if reason else "accepted"
        self._service.monitor.counts[f"fits_{outcome}"] += 1
        facts = {
            "station": station,
            "kind": fitted.refits[0].model if fitted.refits else "library",
            "until": iso(start_of(job.hours.start + len(job.hours.values))),
            "outcome": outcome,
            "reason": reason,
            "seconds": round(time.monotonic() - began, 2),
        }
        _log.info("fit", extra=facts)
        return fitted
