"""Numbers, dates and sources in plain words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from aerosource.outputs.episode_wording import two_digits
from aerosource.outputs.report.means import NONE, UNIT
from aerosource.phrases import listed

SECONDARY = (
    "sulfate",
    "nitrate",
    "chloride",
    "oxidised_organics",
    "secondary_biogenic",
)  # they form in the air
NATURAL = "dust", "sea_salt"
MEANINGS = {
    "sulfate": "forms in the air from the sulfur in coal and oil, often far away",
    "nitrate": "forms in the air from combustion gases and the ammonia of farms",
    "chloride": "forms in the air from the acid fumes of burning and industry",
    "oxidised_organics": "carbon compounds that form or age in the air, from many sources",
    "secondary_biogenic": "forms in the air from the vapours of plants",
    "traffic": "exhaust, and the wear of brakes and tyres",
    "dust": "soil, road dust and building work",
    "sea_salt": "spray from the sea, or salt from roads",
    "heavy_oil": "ships, and boilers that burn heavy oil",
    "biomass_burning": "smoke from wood, crops or wildfires",
    "cooking": "fumes from kitchens",
    "coal": "smoke and ash from burning coal",
    "industry": "metal fumes and dust from works",
    "primary_biogenic": "spores, pollen and bits of plants",
    "fireworks": "smoke from fireworks",
}


def number(value: float) -> str:
    """Two significant digits, with a real minus sign."""
    return NONE if math.isnan(value) else two_digits(value).replace("-", "−")


def ranged(bounds: Iterable[float], unit: str = f" {UNIT}") -> str:
    """Such as '14 µg/m³ (11 to 17)'. None of the three has over one decimal more than the largest."""
    value, lower, upper = bounds
    if math.isnan(value) or math.isnan(upper):
        return number(value) + ("" if math.isnan(value) else unit)
    most = len(two_digits(max(abs(lower), abs(upper), abs(value))).partition(".")[2]) + 1
    decimals = [(each, min(len(two_digits(each).partition(".")[2]), most)) for each in (value, lower, upper)]
    middle, low, high = (f"{round(each, own) + 0.0:.{own}f}".replace("-", "−") for each, own in decimals)
    return f"{middle}{unit} ({low} to {high})"


def percent(share: float) -> str:
    if math.isnan(share):
        return NONE
    return "under 1%" if 0 < share < 0.005 else f"{round(100 * share):d}%".replace("-", "−")


def count(how_many: int, thing: str) -> str:
    return f"{how_many:,} {thing}{'' if how_many == 1 else 's'}"


def day_text(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def spoken(source: str) -> str:
    """A source's name, as a word of a sentence."""
    return source.replace("_", " ")


def weak_evidence(sources: Sequence[str]) -> Iterator[str]:
    if sources:
        names, figures = list(map(spoken, sources)), "those figures" if len(sources) > 1 else "that figure"
        yield f"The evidence is weak for {listed(names)}, so do not act on {figures} alone."


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
