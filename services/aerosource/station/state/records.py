"""What the engine produces and the store keeps."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aerosource.config import StationSettings
from aerosource.config.renames import Rename
from aerosource.station.fingerprint import fingerprint
from aerosource.station.library import Library
from aerosource.station.library_calendar import ALWAYS, Applies, LibraryPeriod, calendar_of
from aerosource.station.readings.day_index import Day
from aerosource.station.readings.hours import Column
from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import Reading
from aerosource.station.readings.strays import Stray
from aerosource.station.state.baseline import Baseline
from aerosource.station.state.candidate import Candidate
from aerosource.station.state.episode import Alert, DayEpisodes, Episode, alert_id
from aerosource.times import Hour, Seconds
from aerosource_models.arrays import Matrix
from aerosource_models.bayesian.diagnostics import Convergence
from aerosource_models.library.naming import unique_name
from aerosource_models.sources import Profiles

PMF, BAMF_HS = MODELS = "pmf", "bamf-hs"
_STEPS = "propose", "edit", "undo"  # kinds of `Decision` that decide nothing yet, so no rollback undoes them
State = Literal["provisional", "consolidated", "withdrawn"]  # the last: the hour no longer exists


class Origin(IntEnum):
    """Where a species' value in a result came from."""

    MEASURED = 0
    BELOW_LIMIT = 1
    FILLED = 2
    MISSING = 3


@dataclass(frozen=True)
class Draft:
    """One attempt at commissioning or at a proposal: the `library` version that it gave, or its `failure`."""

    inputs: str
    start: Hour
    end: Hour
    library: str | None
    failure: str = ""


class Sampling(NamedTuple):
    """A Bayesian refit's convergence diagnostics, and the version of the library that it proposes."""

    rhat_max: float
    ess_min: float
    iterations: int
    proposal: str | None = None

    @property
    def convergence(self) -> Convergence:
        return Convergence(self.rhat_max, self.ess_min)


class Attempt(NamedTuple):
    """A Bayesian refit in brief."""

    inputs: str
    library: str
    window_end: Hour
    accepted: bool


class EntryAtBound(NamedTuple):
    """A profile entry that its a-value constraint stops from moving `upward`, or down. `source` is an id."""

    source: str
    column: Column
    upward: bool


@dataclass(frozen=True)
class ActiveConstraints:
    """A rolling window's active a-value constraints, and whether an `outage` caused its rejection.

    `pressed` is the stored key for the profile entries that are at their bounds.
    """

    pressed: tuple[EntryAtBound, ...] = ()
    outage: bool = False


@dataclass(frozen=True, eq=False)
class Refit:
    """The fit of one window. If it was rejected, `profiles` is None and `reason` says why.

    `inputs` is a fingerprint of all that it depends on. A Bayesian refit also has `contributions`:
    hours × (mean, standard deviation) × sources, NaN for an hour that was left out.
    """

    inputs: str
    library: str
    window_end: Hour
    profiles: Profiles | None
    hours: int
    accepted_runs: int
    q_over_qexp: float
    reason: str
    model: str = PMF
    sampling: Sampling | None = None
    contributions: Matrix | None = None
    candidates: tuple[Candidate, ...] = ()
    constraints: ActiveConstraints = field(default_factory=ActiveConstraints)


class Offer(NamedTuple):
    """A candidate source, and the refit that found it."""

    inputs: str
    library: str
    window_end: Hour
    candidate: Candidate


class LeftOut(NamedTuple):
    """An hour's value, in µg/m³, of a species that its library leaves out. `origin` is an `Origin`."""

    instrument: str
    name: str
    origin: int
    value: float
    lower: float
    upper: float

    @property
    def column(self) -> Column:
        return Column(self.instrument, self.name)


@dataclass(frozen=True, eq=False)
class Outcome:
    """An hour's numbers. Tables have the rows value, lower and upper.

    The columns of `contributions` are the library's sources and then `unexplained`; `basis` and
    `reasons` follow them. The columns of `species`, and `origins`, follow the library's species.
    The station's other species are in `left_out`, if they have a value.
    """

    contributions: Matrix
    basis: bytes
    reasons: tuple[str, ...]
    species: Matrix
    origins: bytes
    mass: float
    q_over_qexp: float
    left_out: tuple[LeftOut, ...] = ()

    @property
    def numbers(self) -> NDArray[np.float32]:
        """Every number, at the precision that is kept."""
        numbers = np.concatenate(
            [self.contributions.ravel(), self.species.ravel(), [self.mass, self.q_over_qexp]]
        )
        return np.where(np.isnan(numbers), np.nan, numbers).astype("<f4")  # one bit pattern for NaN

    def digest(self, settings: StationSettings) -> str:
        left_out = (each._replace(instrument=settings.first_name(each.instrument)) for each in self.left_out)
        return fingerprint(self.numbers.tobytes(), self.basis, self.origins, self.reasons, *sorted(left_out))


@dataclass(frozen=True)
class RevisionId:
    """Identifies a revision: its number, and fingerprints of its inputs and of its content."""

    revision: int
    inputs: str
    content: str


@dataclass(frozen=True)
class Revision:
    """One version of an hour's result. `refits` and `settings` are fingerprints, and `library` a version."""

    hour: Hour
    identity: RevisionId
    first_issue: bool
    state: State
    library: str
    refits: tuple[str, ...]
    settings: str
    outcome: Outcome
    model: str = PMF


@dataclass(frozen=True)
class Decision:
    """One decision of the analyst. `subject` and `name` depend on its `kind`.

    - `accept`: `subject` is a library version.
    - `rename`: `subject` is a source's id, and `name` its new name.
    - `dismiss`: `subject` is a candidate's tracers or a proposal's key, and `name` what it was called.
    - `rollback` undoes the last decision in effect.
    - `propose`: `subject` is a version that was refitted to a season.
    - `edit`: `subject` is the version that an edit made of the version `name`. With no `name`, it is a
      library that was brought from elsewhere, and is proposed for the times `applies`.
    - `undo` takes back the edit that made the version `subject`.
    - `drop` dismisses the edited proposal `subject`, with all its edits.

    Some are implied by the decision that follows them, and are undone with it: `name`, which is a rename, and
    an `accept` whose `name` is the version that made it necessary.

    Its `repr` goes into fingerprints, so renaming the class or a field makes every stored result stale.
    Its `author` and `reason`, and when it was `committed`, are no part of that.
    """

    kind: Literal["accept", "rename", "name", "dismiss", "rollback", "propose", "edit", "undo", "drop"]
    subject: str = ""
    name: str = ""
    applies: Applies = ALWAYS
    author: str = field(default="", repr=False, compare=False)
    reason: str = field(default="", repr=False, compare=False)
    committed: Seconds = field(default=Seconds(0), repr=False, compare=False)

    @property
    def only_proposes(self) -> bool:
        """Whether it concerns an analyst's proposal alone, and nothing that is published."""
        return self.kind in (*_STEPS, "drop")

    @property
    def may_revise(self) -> bool:
        """Whether results may change because of it. A name is no part of a result."""
        return not self.only_proposes and self.kind != "rename"

    @property
    def implied(self) -> bool:
        return self.kind == "name" or (self.kind == "accept" and bool(self.name))


def decisions_in_effect(decisions: Sequence[Decision]) -> list[Decision]:
    """The decisions that have not been rolled back."""
    stack: list[Decision] = []
    for decision in (each for each in decisions if each.kind not in _STEPS):
        stack = stack[:-1] if decision.kind == "rollback" else [*stack, decision]
        while decision.kind == "rollback" and stack and stack[-1].implied:
            stack.pop()
    return stack


def calendar_in(decisions: Sequence[Decision]) -> list[LibraryPeriod]:
    """Which accepted library applies when."""
    return _calendar(
        tuple(
            (each.applies, each.subject) for each in decisions_in_effect(decisions) if each.kind == "accept"
        )
    )


_calendar = lru_cache(maxsize=64)(calendar_of)


def dismissed(decisions: Sequence[Decision]) -> list[str]:
    """The subjects of the dismissals in effect."""
    return [each.subject for each in decisions_in_effect(decisions) if each.kind == "dismiss"]


def names_given(decisions: Sequence[Decision]) -> dict[str, str]:
    """The analyst's names, by the sources' ids."""
    return {
        each.subject: each.name for each in decisions_in_effect(decisions) if each.kind in ("rename", "name")
    }


def source_names(library: Library, decisions: Sequence[Decision]) -> list[str]:
    """The names that users see for a library's sources. A name goes with an id, in every version."""
    renamed = names_given(decisions)
    given = {renamed[source.id] for source in library.sources if source.id in renamed}
    names: list[str] = []
    for source in library.sources:
        # A later draft may find a source of a name that the analyst has given to another.
        names.append(renamed.get(source.id) or unique_name(source.name, [*given, *names]))
    return names


def names_by_id(library: Library, decisions: Sequence[Decision]) -> dict[str, str]:
    return dict(zip((each.id for each in library.sources), source_names(library, decisions), strict=True))


def as_alert(station: str, episode: Episode, names: Callable[[str], Mapping[str, str]]) -> Alert:
    """An episode with its alert id, and the name that users see. `names` gives a version's `names_by_id`."""
    subject, version = episode.topic.subject, episode.peak.library
    name = names(version).get(subject, subject) if version else subject
    return Alert(alert_id(station, episode.key), station, name, episode)


@dataclass
class Progress:
    """How far a station's work has come.

    The hours before `watermark` are due. Results from `stale_from` on may be out of date.
    """

    watermark: Hour = 0
    issued_until: Hour = 0  # first issues are complete up to here; live hours may be ahead
    results_until: Hour | None = None
    stale_from: Hour | None = None
    library: str | None = None  # of the newest results
    libraries: str = ""  # a fingerprint of the draft and the swaps of the results before `stale_from`
    decided: str = ""  # of the analyst's decisions, likewise
    settings: str = ""  # their fingerprint, likewise
    indexing: str = ""  # of the settings under which the days were indexed
    logged: list[int] = field(default_factory=list)  # the log entries in force when they were indexed
    reported: dict[str, Seconds] = field(default_factory=dict)  # the end of each instrument's last reading
    began: dict[str, Hour] = field(default_factory=dict)  # the hour of each instrument's first sign of life
    strays: tuple[Stray, ...] = ()  # the readings that were left out of the index
    strays_told: tuple[Stray, ...] = ()  # and those whose faults are stored
    last_seen: int = 0  # ns
    quiet_until: Seconds = Seconds(0)  # more readings are on their way, so no hour is overdue before this
    backfill_until: Seconds = Seconds(0)  # old readings are coming in, so fits of the past wait until this
    catching_up: bool = False  # some of the steps of `catch_up` have been stored, and not its end
    sampled: str = ""  # a fingerprint of the Bayesian refits whose results are stored
    baseline: str = ""  # the key of the last `Baseline` that was used
    episodes_from: Hour | None = None  # episodes may be outdated from this hour
    episodes_until: Hour = 0  # and are tracked up to this one
    episode_limits: str = ""  # a fingerprint of the limits with which they were tracked
    announced: Hour = 0  # the midnight whose new candidates have been announced
    onsets: list[tuple[str, str, Hour]] = field(
        default_factory=list
    )  # each new species' instrument, name, first day
    surveyed_until: Hour = 0  # the midnight up to which new species were searched for
    surveyed: str = ""  # a fingerprint of the inputs of that search
    advised: str = ""  # a fingerprint of the proposals that have been considered for an alert
    silent_at: Seconds | None = None  # when to check whether instruments have fallen silent
    renames: tuple[Rename, ...] = ()  # of the station
    instrument_renames: tuple[Rename, ...] = ()

    @property
    def naming(self) -> tuple[tuple[Rename, ...], ...]:
        return self.renames, self.instrument_renames

    @property
    def due_at(self) -> Seconds | None:
        """From when there is work for `catch_up`."""
        idle = self.stale_from is None and self.episodes_from is None and not self.catching_up
        return None if idle and self.strays == self.strays_told else self.backfill_until


@dataclass
class EpisodeChanges:
    """What episode tracking adds to a transaction. Each of `episodes` comes with whether it is withdrawn."""

    days: dict[Hour, DayEpisodes] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    episodes: dict[str, tuple[Episode, bool]] = field(default_factory=dict)
    before: dict[str, Episode] = field(default_factory=dict)  # the revisions that no longer hold, by key
    alerts: list[Alert] = field(default_factory=list)


@dataclass(frozen=True)
class Changes:
    """What one transaction adds to a station."""

    readings: Sequence[Reading] = ()
    libraries: Sequence[Library] = ()
    drafts: Sequence[Draft] = ()
    refits: Sequence[Refit] = ()
    decisions: Sequence[Decision] = ()
    log: Sequence[LogEntry] = ()
    applied: Sequence[int] = ()  # the numbers of the log's entries that come into force
    revisions: Sequence[Revision] = ()
    settings: dict[str, str] = field(default_factory=dict)  # as JSON, by fingerprint
    touched: Collection[Hour] = ()  # the hours whose readings changed
    days: Mapping[Hour, Day] = field(default_factory=dict)
    progress: Progress | None = None
    detected: EpisodeChanges = field(default_factory=EpisodeChanges)
