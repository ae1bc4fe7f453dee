"""The job of a Bayesian refit."""

from dataclasses import dataclass, replace

import numpy as np

from aerosource.config import StationSettings
from aerosource.station.library import SAMPLED, Library, Proposal
from aerosource.station.readings.hours import Hours
from aerosource.station.state.records import BAMF_HS, Changes, Refit, Sampling
from aerosource.times import Hour, iso, start_of
from aerosource_models.arrays import Mask
from aerosource_models.bayesian.stan_engine import StanError
from aerosource_models.bayesian.window import SampledWindow, sample_window
from aerosource_models.chemistry import may_be_absent
from aerosource_models.parallel import single_threaded_blas

LEAST_WEIGHT = 0.95  # of a refit's solution, among those on which its chains settled


def interrupted(inputs: str, session: str) -> str:
    """The key of an attempt that failed for no fault of the data. Only the next process tries again."""
    return f"{inputs}-{session}"


@dataclass(frozen=True)
class BayesianJob:
    """Sample one window with BAMF+HS and, if that converges, propose a library with its profiles."""

    inputs: str
    settings: StationSettings
    hours: Hours
    library: Library
    seed: int
    session: str

    def run(self) -> Changes:
        settings, library = self.settings, self.library
        try:
            with single_threaded_blas():
                window = sample_window(
                    library.model,
                    [source.criteria for source in library.sources],
                    self.hours.of(library.columns),
                    self._sparse(),
                    settings.bayesian_engine,
                    settings.bayesian_iterations,
                    self.seed,
                )
        except ValueError as error:
            return self._rejected(str(error))
        except StanError as error:
            return self.failed(str(error))
        sampling = Sampling(*window.convergence, window.iterations)
        if not window.convergence.reached:
            reason = f"not converged after {window.iterations:,} iterations: {window.convergence.shortfall}"
            return self._rejected(reason, window.hours, sampling)
        if window.weight < LEAST_WEIGHT:
            return self._rejected("its chains settled on different solutions", window.hours, sampling)
        for k in window.strayed:
            return self._rejected(
                f"'{library.sources[k].id}' failed its likeness to the library", window.hours, sampling
            )
        proposal = self._proposal(window)
        refit = Refit(
            self.inputs, library.version, self._end, window.profiles, window.hours, 0, window.q_over_qexp, "",
            BAMF_HS, sampling._replace(proposal=proposal.version), window.contributions,
        )  # fmt: skip
        return Changes(libraries=[proposal], refits=[refit])

    def failed(self, reason: str) -> Changes:
        """Record an attempt that was interrupted, or whose engine could not run."""
        return replace(self, inputs=interrupted(self.inputs, self.session))._rejected(reason)

    def _rejected(self, reason: str, hours: int = 0, sampling: Sampling | None = None) -> Changes:
        refit = Refit(
            self.inputs, self.library.version, self._end, None, hours, 0, np.nan, reason, BAMF_HS, sampling
        )
        return Changes(refits=[refit])

    @property
    def _end(self) -> Hour:
        return self.hours.start + len(self.hours.values)

    def _sparse(self) -> Mask:
        """The species that get the horseshoe prior."""
        columns = self.library.columns
        chosen = [self.settings.instruments[column.instrument].horseshoe for column in columns]
        defaults = may_be_absent([column.name for column in columns])
        return np.array(
            [default if own is None else own for own, default in zip(chosen, defaults, strict=True)]
        )

    def _proposal(self, window: SampledWindow) -> Library:
        """The library with the window's profiles. All else in it rests on more data than one window."""
        profiles, library = window.profiles, self.library
        sources = [
            source.model_copy(update={"profile": values.tolist(), "deviation": deviation.tolist()})
            for source, values, deviation in zip(
                library.sources, profiles.values, profiles.deviation, strict=True
            )
        ]
        period = f"{iso(start_of(self.hours.start))} – {iso(start_of(self._end))}"
        return library.but(
            origin=f"{SAMPLED}-{iso(start_of(self._end))[:10]}",
            notes=[f"the profiles of {library.version}, refitted with BAMF+HS to {period}"],
            proposal=Proposal(parent=library.version, fitted=(self.hours.start, self._end)),
            sources=sources,
        )
