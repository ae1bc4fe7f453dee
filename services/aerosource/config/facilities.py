"""A place that may be a source, such as a works or a port."""

from typing import ClassVar

from pydantic import Field

from aerosource.config.archetypes import Names
from aerosource.config.section import Section
from aerosource.config.values import Latitude, Longitude


class FacilitySettings(Section):
    """`emits` are the sources, categories or species that it may be matched with. By default, all."""

    place: ClassVar[str] = "a facility"

    latitude: Latitude
    longitude: Longitude
    emits: Names = Field(default_factory=list)
