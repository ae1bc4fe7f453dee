"""A station's sources with the weather taken out."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from aerosource.outputs.answers.answer import NeedsError
from aerosource.outputs.answers.record import Record
from aerosource.outputs.answers.words import percent, spoken
from aerosource.outputs.tables.published import NOT_IN_LIBRARY, Published
from aerosource.phrases import listed
from aerosource.times import HOURS_PER_DAY
from aerosource_models.answers.normalisation import LEAST_DAYS, LEAST_SHARE, Normalised, Normaliser, Weather
from aerosource_models.apportionment.apportion import Basis
from aerosource_models.apportionment.means import LEAST_CAPTURE
from aerosource_models.arrays import Indices, Vector
from aerosource_models.parallel import single_threaded_blas
from aerosource_models.statistics import Z90
from aerosource_models.wind import wind_vectors

NO_WEATHER = (
    f"the weather in {LEAST_SHARE:.0%} of the hours: set 'wind_speed' and 'wind_direction' and, if they are "
    "measured, 'mixing_height', 'temperature', 'humidity' and 'rain'"
)
TOO_SHORT = f"{LEAST_DAYS} days with a measured value and the weather"
EPOCH = date(1970, 1, 1)


class WithoutWeather:
    """A record's regular sources and its measured mass, which are its `subjects`, without the weather.

    A station of filters is modelled by the day, and any other by the hour.
    """

    def __init__(self, record: Record) -> None:
        record.need_results()
        self.record, published = record, record.published
        self.subjects = [*record.regular_sources, *filter(None, [published.measured_mass])]
        times = (record.civil - pd.Timestamp(EPOCH)).total_seconds().to_numpy() / 86_400
        self.days, self._day = np.unique(times.astype(int), return_inverse=True)
        by_day, weather = published.sample_hours > 1, record.weather
        self._row = self._day if by_day else np.arange(len(times))
        direction, speed = weather["wind_direction"], weather["wind_speed"]
        wind = np.where(np.isnan(direction) & ~(speed == 0), np.nan, wind_vectors(direction, speed))
        rows = {key: _means(each, self._row) for key, each in weather.items() if key != "wind_direction"}
        mean_wind = _means(wind.real, self._row) + 1j * _means(wind.imag, self._row)
        self._normaliser = Normaliser(Weather(self.days * 1.0 if by_day else times, wind=mean_wind, **rows))
        self.variables = self._normaliser.variables

    def values(self, subject: str) -> Vector:
        """As they are published, for each hour."""
        published = self.record.published
        if subject in published.sources:
            return published.contributions[:, 0, published.sources.index(subject)]
        return published.named_mass

    @cached_property
    def models(self) -> dict[str, Normalised | None]:
        """None for a subject with too few days."""
        if not self.variables:
            return dict.fromkeys(self.subjects)
        with single_threaded_blas():
            return {
                name: self._normaliser(
                    _means(self.values(name), self._row),
                    ~np.isnan(_means(self.record.measured(name), self._row)),
                )
                for name in self.subjects
            }

    def is_taken_out(self, subject: str) -> bool:
        return bool((model := self.models[subject]) and model.has_skill)

    def daily(self, subject: str, normalised: bool = True) -> Vector:
        """The mean of each of `days`. The weather is taken out where that is asked for, and can be done."""
        values, model, length = self.values(subject), self.models[subject], self.record.published.sample_hours
        if normalised and model and model.has_skill:
            values = values * model.factor[self._row]
        due = min(length, HOURS_PER_DAY) if length > 1 else HOURS_PER_DAY
        enough = np.bincount(self._day, ~np.isnan(values)) >= LEAST_CAPTURE * due
        return np.where(enough, _means(values, self._day), np.nan)

    def published(self) -> Published:
        """The hours without their weather. What cannot be normalised has no value, and a reason."""
        if not self.variables:
            raise NeedsError(f"This needs {NO_WEATHER}.")
        if not any(self.models.values()):
            raise NeedsError(f"This needs {TOO_SHORT}.")
        published = self.record.published
        bounds, reasons = np.full(published.contributions.shape, np.nan), published.reasons.copy()
        for k, name in enumerate(published.sources):
            (value, lower, upper), model = published.contributions[:, :, k].T, self.models.get(name)
            if model and model.has_skill:
                doubt, factor = Z90 * model.error * value, model.factor[self._row]
                down, up = np.minimum(np.hypot(value - lower, doubt), value), np.hypot(upper - value, doubt)
                bounds[:, :, k] = np.column_stack([value, value - down, value + up]) * factor[:, None]
            reasons[~np.isnan(value) & np.isnan(bounds[:, 0, k]), k] = self._why_not(name)
        basis = np.where(np.isnan(bounds[:, 0]), Basis.UNDETERMINED.value, published.basis)
        reasons[published.reasons == NOT_IN_LIBRARY] = NOT_IN_LIBRARY
        return replace(published, contributions=bounds, basis=basis, reasons=reasons, adds_up=False)

    def _why_not(self, name: str) -> str:
        if name not in self.subjects:
            return "only regular sources are normalised"
        if not (model := self.models[name]):
            return f"it needs {TOO_SHORT}"
        return (
            "the weather was not measured" if model.has_skill else "the weather has no skill on held-out days"
        )

    def sentences(self) -> Iterator[str]:
        """What was taken out, with what skill, and what was not."""
        if not self.variables:
            yield f"The weather is not taken out, as that needs {NO_WEATHER}."
            return
        models = self.models
        skills = {name: each.skill for name, each in models.items() if each and each.has_skill}
        if skills:
            named = [
                f"{spoken(name)} ({percent(skills[name])})"
                for name in sorted(skills, key=lambda n: -skills[n])
            ]
            yield (
                f"The weather ({listed(self.variables)}) is taken out. On held-out days, it explains this"
                f" much of the variation: {listed(named)}."
            )
        if none := [spoken(name) for name, each in models.items() if each and not each.has_skill]:
            yield (
                f"The weather has no skill beyond chance for {listed(none)}, so there it is not taken out."
            )
        if short := [spoken(name) for name, each in models.items() if not each]:
            yield f"To take the weather out of {listed(short)} needs {TOO_SHORT}."


def _means(values: Vector, group: Indices) -> Vector:
    """Of each group's values that are not NaN."""
    counts = np.bincount(group, ~np.isnan(values))
    return np.bincount(group, np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)
