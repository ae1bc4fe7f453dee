"""What a station's bearings point at: the facilities of the settings, and where a neighbour's cross them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from aerosource.outputs.answers.record import Record, Surroundings
from aerosource.outputs.answers.words import number
from aerosource.outputs.document import Section, TextTable
from aerosource.phrases import few, listed
from aerosource_models.answers.bearings import Bearing
from aerosource_models.answers.crossings import FURTHEST, crossing, holds, meeting, wedge
from aerosource_models.archetypes.catalogue import OTHER
from aerosource_models.figures.maps import Map, map_panels
from aerosource_models.geography import Place
from aerosource_models.wind import angle_between, compass_point

FITS = "consistent at two stations", "consistent", "in the sector", "no"  # the best first
MOST_NAMED = 3
FindBearings = Callable[[Record, Surroundings, str], list[Bearing] | None]


class _Crossing(NamedTuple):
    """Places are on the map around the station: km east + 1j × km north."""

    station: str
    place: complex
    bearing: Bearing
    middle: complex
    corners: list[complex]


class _Match(NamedTuple):
    fit: int  # its place in FITS
    offset: float  # degrees from the nearest bearing
    facility: str
    place: complex
    bearing: float


class Places:
    """For each subject of the station that has been `found` to have bearings."""

    def __init__(
        self, record: Record, around: Surroundings, found: Mapping[str, list[Bearing]], find: FindBearings
    ) -> None:
        self._record, self._around, self._found = record, around, found
        self._crossings: dict[str, list[_Crossing]] = {name: [] for name in found}
        self._matches: dict[str, list[_Match]] = {name: [] for name in found}
        self.notes: list[str] = []
        if not record.settings.coordinates:
            if around.settings.facilities:
                self.notes.append(
                    "To rank the facilities, this needs the station's 'latitude' and 'longitude'."
                )
            return
        self._home = Place(*record.settings.coordinates)
        self.notes += self._unknown_emissions()
        for name in around.near(record, 2 * FURTHEST) if found else ():
            with around.open(name, record) as other:
                self._cross(other, find)
        self._matches = {name: sorted(self._facilities(name), key=lambda each: each[:3]) for name in found}

    def _cross(self, other: Record, find: FindBearings) -> None:
        coordinates = other.settings.coordinates
        if not (coordinates and other.settings.column_for("wind_direction") and other.published.revisions):
            return
        place = self._home.offset_of(Place(*coordinates))
        for subject, ours in self._found.items():
            theirs = [
                each
                for name in self._counterparts(subject, other)
                for each in find(other, self._around, name) or ()
            ]
            for own, their in ((own, their) for own in ours for their in theirs):
                middle, corners = meeting(0, own, place, their), crossing(wedge(0, own), wedge(place, their))
                # Bearings that are parallel, within their errors, point at no one place.
                parted = angle_between(own.degrees, their.degrees) > own.reach + their.reach
                if middle is not None and corners and parted:
                    self._crossings[subject].append(_Crossing(other.name, place, their, middle, corners))

    def _counterparts(self, subject: str, other: Record) -> list[str]:
        """The same species at another station, or its sources of the same category."""
        category = self._record.category_of(subject)
        if category not in ("", OTHER):
            return [name for name in other.regular_sources if other.category_of(name) == category]
        return [subject] if subject in other.subjects else []

    def _is(self, emitted: str, subject: str) -> bool:
        record = self._record
        return emitted == record.category_of(subject) or record.spelt(emitted) == subject

    def _unknown_emissions(self) -> Iterator[str]:
        record = self._record
        categories = {*record.whole.categories, *(each.category for each in record.settings.catalogue)}
        for name, facility in self._around.settings.facilities.items():
            unknown = [
                f"'{each}'" for each in facility.emits if each not in categories and not record.spelt(each)
            ]
            if (
                unknown
                and abs(self._home.offset_of(Place(facility.latitude, facility.longitude))) <= FURTHEST
            ):
                yield f"{name} is said to emit {listed(unknown)}, which this station does not know."

    def _facilities(self, subject: str) -> Iterator[_Match]:
        for name, facility in self._around.settings.facilities.items():
            there = Place(facility.latitude, facility.longitude)
            place, towards = self._home.offset_of(there), self._home.bearing_to(there)
            emits = not facility.emits or any(self._is(each, subject) for each in facility.emits)
            if not (emits and 0 < abs(place) <= FURTHEST):
                continue
            nearest = min(self._found[subject], key=lambda each: float(angle_between(towards, each.degrees)))
            offset = float(angle_between(towards, nearest.degrees))
            in_crossing = any(holds(each.corners, place) for each in self._crossings[subject])
            tests = in_crossing, offset <= nearest.reach, offset <= nearest.width / 2, True
            yield _Match(tests.index(True), offset, name, place, towards)

    def sentences(self, subject: str) -> Iterator[str]:
        for each in self._crossings[subject]:
            near, far = min(map(abs, each.corners)), max(map(abs, each.corners))
            whither = compass_point(self._home.bearing_to(self._home.moved(each.middle)))
            yield (
                f"The bearing from {each.station} crosses it {number(near)} to {number(far)} km to the"
                f" {whither}, which is consistent with one source there."
            )
        matches = self._matches[subject]
        if fitting := [each for each in matches if each.fit == min(matches[0].fit, FITS.index("consistent"))]:
            named = [f"{each.facility} ({number(abs(each.place))} km away)" for each in fitting]
            both = " from both stations" if fitting[0].fit == 0 else ""
            yield f"The direction{both} is consistent with {few(named, MOST_NAMED)}."
        elif within := [each.facility for each in matches if FITS[each.fit] == "in the sector"]:
            yield (
                f"It points at none of the facilities, though its sector includes {few(within, MOST_NAMED)}."
            )
        elif matches:
            yield "It points at none of the facilities."

    @property
    def facility_rows(self) -> Iterator[dict[str, object]]:
        for subject, matches in self._matches.items():
            for rank, each in enumerate(matches, 1):
                place = {"distance": abs(each.place), "bearing": each.bearing, "offset": each.offset}
                yield {
                    "source": subject,
                    "facility": each.facility,
                    "rank": rank,
                    "fit": FITS[each.fit],
                    **place,
                }

    @property
    def crossing_rows(self) -> Iterator[dict[str, object]]:
        for subject, crossings in self._crossings.items():
            for each in crossings:
                ring = [self._home.moved(corner) for corner in (*each.corners, each.corners[0])][::-1]
                area = ", ".join(f"{east:.5f} {north:.5f}" for north, east in ring)
                middle = self._home.moved(each.middle)._asdict()
                yield {"source": subject, "other": each.station, **middle, "area": f"POLYGON (({area}))"}

    def sections(self) -> list[Section]:
        maps = {
            subject: Map(
                {self._record.name: 0j} | {each.station: each.place for each in crossings},
                [wedge(0, each) for each in self._found[subject]]
                + [wedge(c.place, c.bearing) for c in crossings],
                [each.corners for each in crossings],
                {each.facility: each.place for each in self._matches[subject]},
            )
            for subject, crossings in self._crossings.items()
            if crossings or self._matches[subject]
        }
        rows = [
            [
                subject,
                each.facility,
                number(abs(each.place)),
                f"{each.bearing:.0f}°",
                f"{each.offset:.0f}°",
                FITS[each.fit],
            ]
            for subject, matches in self._matches.items()
            for each in matches
        ]
        header = ["Of", "Facility", "km", "Its bearing", "Off by", "Fit"]
        text = (
            "Each wedge is a bearing's 90% interval, and the dark area is where two stations' cross. A"
            " facility that fits is a lead to follow up: others may lie the same way."
        )
        table = TextTable(header, rows, dense=True) if rows else None
        return [Section("On the map", text, map_panels(maps), table)] if maps else []
