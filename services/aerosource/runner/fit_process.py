"""Run fits in a child process, so that one which takes too long or goes wrong can be stopped."""

from collections.abc import Callable
from functools import partial

from aerosource.runner.child import Child, Report, TaskFailedError
from aerosource.station.jobs.bayesian import BayesianJob
from aerosource.station.planning import Job
from aerosource.station.state.records import Changes


class FitProcess(Child):
    def fit(self, job: Job, on_failure: Callable[[TaskFailedError], None]) -> Changes:
        """No hour waits for a Bayesian refit, so its failure is recorded. That of any other is raised."""
        try:
            return self.do(partial(_run, job))
        except TaskFailedError as error:
            on_failure(error)
            if not isinstance(job, BayesianJob):
                raise
            cause = str(error).strip()
            return job.failed(cause.rpartition("\n")[2])


def _run(job: Job, report: Report) -> Changes:
    return job.run()
