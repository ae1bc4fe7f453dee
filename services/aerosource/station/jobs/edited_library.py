"""Make a library of an edit's numbers. The sources that stay keep their ids, names and criteria."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aerosource.errors import InputError
from aerosource.station.covariates import gases_in, hour_of_day
from aerosource.station.jobs.pmf import source_numbers, species_in
from aerosource.station.library import (
    EDITED,
    RECALIBRATED,
    Library,
    LibrarySource,
    Proposal,
    check_source_name,
)
from aerosource.station.library_calendar import date_of
from aerosource.station.namesakes import is_another_factor, r_between
from aerosource.station.readings.hours import Column, Hours
from aerosource.station.state.libraries_in_use import draft_version, holders_of_ids
from aerosource.station.state.records import names_given, source_names
from aerosource.station.state.station import StationState
from aerosource_models.library.editing.comparison import hourly_contributions
from aerosource_models.library.editing.start import Edited
from aerosource_models.library.naming import unique_name
from aerosource_models.pmf.rolling import default_criteria


class NewSource(NamedTuple):
    """It has the name that was `given`, or else its `automatic` one. `parts` are what it came from."""

    automatic: str
    given: str | None
    category: str
    parts: Sequence[int]


@dataclass(frozen=True)
class Basis:
    """The library that is `edited`, the `parent` with which the proposal's edits began, and the `hours`."""

    station: StationState
    edited: Library
    parent: Library
    hours: Hours

    def check_names(self, names: Sequence[str | None], gone: Sequence[int], parameter: str) -> None:
        """Refuse names for new sources that cannot be, or that a source has which is not `gone`."""
        taken = self._names_of([k for k in range(len(self.edited.sources)) if k not in gone])
        for name in (each for each in names if each is not None):
            if name in taken:
                raise InputError(f"a source is already named '{name}'", parameter)
            try:
                taken.append(check_source_name(name if isinstance(name, str) else ""))
            except ValueError as error:
                raise InputError(str(error), parameter) from None

    def library(
        self,
        found: Edited,
        text: str,
        new: Sequence[NewSource],
        named: Sequence[str],
        detail: str = "",
        *,
        doubt: str = "",
        pulled: tuple[int, int] | None = None,
        columns: Sequence[Column] | None = None,
        **changes: object,
    ) -> Library:
        """The library that an edit has `found`.

        `text` describes the edit. Its fields are the names of the `new` sources, the sources that were
        `named`, and the `detail`. The last new source gets the `doubt` if the evidence is against it.
        `pulled` is the source and the species of an entry that the edit has set.
        """
        old, model, first = self.edited, found.model, len(found.kept)
        keys = [old.sources[k].model_dump() for k in found.kept] + self._new_keys(found, new)
        if pulled:
            own = keys[found.kept.index(pulled[0])]
            own["pulled"] = sorted({*own.get("pulled", ()), old.species[pulled[1]].name})
        # A new source stands where its first part stood, and events stay last.
        places = [*found.kept, *(min(each.parts, default=len(old.sources)) for each in new)]
        order = np.lexsort((np.array(places), model.event_only))
        for k, own in enumerate(keys):
            own |= source_numbers(model, k, order)
            if found.covariance is not None:
                own["covariance"] = {keys[i]["id"]: found.covariance[k, i] for i in order}
        quoted = [f"'{name}'" for name in (*(own["name"] for own in keys[first:]), *named)]
        text = text.format(*quoted, detail)
        ids = [own["id"] for own in keys]
        span = f"{date_of(self.hours.start)} to {date_of(self.hours.start + len(self.hours.values) - 1)}"
        return old.but(
            origin=EDITED,
            notes=[f"{old.version}, refitted to {span} after an analyst {text}", *_inherited(old)],
            proposal=self._proposal(text, ids, new, doubt if found.evidence < 0 else ""),
            species=species_in(model, columns or old.columns),
            sources=[LibrarySource(**keys[k]) for k in order],
            **changes,
        )

    def _proposal(self, text: str, ids: list[str], new: Sequence[NewSource], doubt: str) -> Proposal:
        old = self.edited
        earlier = old.proposal if old.proposal and old.version != self.parent.version else None
        made_of, doubts = (dict(earlier.made_of), dict(earlier.doubts)) if earlier else ({}, {})
        origins = [made_of.get(source.id, [source.id]) for source in old.sources]
        for key, each in zip(ids[len(ids) - len(new) :], new, strict=True):
            made_of[key] = list(dict.fromkeys(origin for k in each.parts for origin in origins[k]))
            doubts.pop(key, None)
        if doubt:
            doubts[ids[-1]] = doubt
        # The profiles still describe the instruments of the hours to which they were last freely refitted.
        refit = None if old.origin.startswith(RECALIBRATED) else old.proposal
        return Proposal(
            parent=self.parent.version,
            fitted=refit.fitted if refit else (0, 0),
            reason=text,
            made_of={key: each for key, each in made_of.items() if key in ids},
            doubts={key: each for key, each in doubts.items() if key in ids},
        )

    def _names_of(self, positions: Sequence[int]) -> list[str]:
        """The names that these sources show, and those that they would show after a rollback."""
        shown = source_names(self.edited, self.station.decisions)
        return [name for k in positions for name in (shown[k], self.edited.sources[k].name)]

    def _new_keys(self, found: Edited, new: Sequence[NewSource]) -> list[dict[str, Any]]:
        if not new:
            return []
        settings, first, renamed = self.station.settings, len(found.kept), names_given(self.station.decisions)
        gases = {name: gas[found.rows] for name, gas in gases_in(settings, self.hours).items()}
        g = found.contributions[:, first:]
        criteria = default_criteria(g, hour_of_day(settings, self.hours)[found.rows], gases)
        ids, names = [self.edited.sources[k].id for k in found.kept], self._names_of(found.kept)
        names += [each.given for each in new if each.given]
        holders = holders_of_ids(self.station, list(filter(None, [draft_version(self.station)])))
        used = [
            *renamed,
            *(key for each in holders for key in each.ids),
            *(each.id for each in self.parent.sources),
        ]
        former = source_names(self.parent, self.station.decisions)

        def others(source: NewSource) -> list[str]:
            """The parent's names, which no other factor gets unasked."""
            own = [self.edited.sources[k].id for k in source.parts]
            return [
                name for name, each in zip(former, self.parent.sources, strict=True) if each.id not in own
            ]

        keys = []
        for i, (each, archetype) in enumerate(zip(new, found.archetypes, strict=True)):
            key, name = self._namesake(found, first + i, each, ids)
            if not key or (name in names and name != each.given):
                name = each.given or unique_name(each.automatic, [*names, *others(each)])
                key = unique_name(name, [*ids, *used])
            ids, names = [*ids, key], [*names, name]
            keys.append({"id": key, "name": name, "category": each.category, "criteria": criteria[i]})
            keys[-1]["archetype"] = archetype.name if archetype else None
        return keys

    def _namesake(self, found: Edited, k: int, new: NewSource, taken: Sequence[str]) -> tuple[str, str]:
        """The id and name of a source of the parent that new source `k` is again, or else empty texts."""
        parent = self.parent
        for i, (source, shown) in enumerate(
            zip(parent.sources, source_names(parent, self.station.decisions), strict=True)
        ):
            is_named = (
                shown == new.given if new.given else new.automatic in (shown, source.archetype, source.id)
            )
            if not is_named or source.id in taken or source.event_only != found.model.event_only[k]:
                continue
            if source.event_only or not set(parent.columns) <= set(self.hours.columns):
                return (source.id, shown) if source.event_only else ("", "")
            before = hourly_contributions(parent.model, self.hours.of(parent.columns).select(found.rows))
            if not is_another_factor(r_between(before[:, i], found.contributions[:, k])):
                return source.id, shown
        return "", ""


def _inherited(old: Library) -> list[str]:
    """The notes of its first fit count sources and give weights that an edit may have changed."""
    is_edited = any("after an analyst" in note for note in old.notes)
    return list(old.notes) if is_edited else [f"before the edits: {note}" for note in old.notes]
