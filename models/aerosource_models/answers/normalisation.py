"""Take the weather out of a series, after Grange et al. (2018).

As there, a random forest learns the concentration from the weather and the time, and the weather is then
resampled from the whole record. Three things differ, as docs/methods/answers.md explains:

- The slow level is estimated beside the weather, and not by the forest, which mistakes one for the other.
- Each measured hour is scaled by the usual effect over that of its own weather. So it keeps its interval, and
  whatever the model does not know.
- That effect, and the skill, come from models that have not seen the hour's day.
"""

from dataclasses import dataclass

import numpy as np

from aerosource_models.answers.levels import harmonics, ridge, slow_level
from aerosource_models.arrays import Indices, Mask, Matrix, Vector
from aerosource_models.statistics import Z90

# These are chosen, and checked on simulations by benchmarks/answers.py.
LEAST_DAYS = 28  # with a value and the weather
LEAST_SHARE = 0.6  # of the rows, in which a variable must be measured to be used
LEVEL_STEP, LEVEL_STEP_OF_DAYS = 10, 45  # days between the level's knots, for hours and for daily samples
FLOOR = 0.1  # times the mean, below which a value counts as that
KNOTS = 0.2, 0.5, 0.8  # quantiles at which a variable's effect may bend
SHRINKAGE = 3.0  # rows' worth of belief that a standardised term has no effect
FOLDS, HELD_DAYS = 4, 3  # the days are held out in runs of so many
TREES, MOST_ROWS, LEAF = 10, 1500, 12  # of each fold's forest; rows of a tree, and of a leaf
LEAST_SKILL = 0.02
MOST_FACTOR = 6.0  # by which an hour is scaled up or down
MOST_SCALED = 1.5  # times what the model expects; what an hour has beyond that is not scaled up


@dataclass(frozen=True)
class Weather:
    """The weather of some hours, or of daily samples. NaN is missing.

    Attributes
    ----------
    days
        The time of each row, in days of local time from 1970, ascending.
    wind_speed, mixing_height, temperature, humidity, rain
        In m/s and m. The units of the others do not matter.
    wind
        As from `wind_vectors`, or their mean. It is NaN where the direction is missing.
    """

    days: Vector
    wind_speed: Vector
    wind: np.ndarray
    mixing_height: Vector
    temperature: Vector
    humidity: Vector
    rain: Vector


@dataclass(frozen=True)
class Normalised:
    """How the weather is taken out of one series.

    Attributes
    ----------
    factor
        For each row, what to multiply it by. NaN where the weather is missing, and everywhere without skill.
    error
        The standard deviation of a factor's logarithm.
    skill
        The share of the variance on held-out days that the weather explains, of what the level and the weekly
        cycle leave.
    has_skill
        Whether that is beyond chance.
    """

    factor: Vector
    error: float
    skill: float
    has_skill: bool


class Normaliser:
    """Takes one record's weather out of any series.

    Attributes
    ----------
    variables
        The names of those that are measured often enough to be used.
    known
        The rows that have them all.
    """

    def __init__(self, weather: Weather) -> None:
        columns = {
            "wind speed": [np.log(weather.wind_speed + 0.2)],
            "wind direction": [weather.wind.real, weather.wind.imag],
            "mixing height": [np.log(weather.mixing_height)],
            "temperature": [weather.temperature],
            "humidity": [weather.humidity],
            "rain": [np.where(np.isnan(weather.rain), np.nan, weather.rain > 0), _lately(weather)],
        }
        self.variables = [name for name, (first, *_) in columns.items() if _is_usable(first)]
        self._days, self._hourly = weather.days, bool((np.diff(weather.days) < 0.5).any())
        self.known = np.zeros(len(weather.days), bool)
        if not self.variables:
            return
        table = np.column_stack([column for name in self.variables for column in columns[name]])
        self.known = ~np.isnan(table).any(axis=1)
        if not self.known.any():
            return
        days, wind = weather.days[self.known], weather.wind[self.known]
        weekend, hour = (days.astype(int) + 3) % 7 >= 5, np.rint(days % 1 * 24).astype(int) * self._hourly
        self._like = np.unique(2 * hour + weekend, return_inverse=True)[1]
        cycle = harmonics(days, 5 * self._hourly)
        self._cycle = np.column_stack([weekend, cycle, cycle * weekend[:, None]])
        terms = [_bent(column) for column in table[self.known].T]
        if "wind direction" in self.variables:
            terms += [np.column_stack([(wind**n).real, (wind**n).imag]) for n in (2, 3)]
        joined = np.hstack(terms)
        self._terms = (joined - joined.mean(axis=0)) / np.maximum(joined.std(axis=0), 1e-9)
        self._features = np.column_stack([table[self.known], hour, weekend]).astype(np.float32)

    def __call__(self, values: Vector, trusted: Mask) -> Normalised | None:
        """Return None if too few days have a value and the weather. It learns from the `trusted` rows."""
        taught = (trusted & ~np.isnan(values))[self.known]
        days, own = self._days[self.known], values[self.known]
        if len(np.unique(days[taught].astype(int))) < LEAST_DAYS or not own[taught].mean() > 0:
            return None
        y = np.log(np.maximum(own, FLOOR * own[taught].mean()))
        centre = y[taught].mean()
        y -= centre
        run = np.unique(days.astype(int), return_inverse=True)[1] // HELD_DAYS
        calendar = np.hstack(
            [slow_level(days, LEVEL_STEP if self._hourly else LEVEL_STEP_OF_DAYS), self._cycle]
        )
        effects, errors = np.zeros((FOLDS, len(y))), np.zeros((2, len(y)))
        expected = np.zeros(len(y))
        for fold in range(FOLDS):
            held = run % FOLDS == fold
            effects[fold], without, level = self._fit(calendar, y, taught & ~held, fold)
            expected[held] = (level + effects[fold])[held]
            errors[:, held] = (y - np.array([without, expected]))[:, held] ** 2

        before, after = (np.bincount(run[taught], each[taught])[np.unique(run[taught])] for each in errors)
        skill, gain = 1 - after.sum() / max(before.sum(), 1e-300), before - after
        has_skill = bool(skill >= LEAST_SKILL and gain.mean() > Z90 * gain.std(ddof=1) / np.sqrt(len(gain)))
        factor = np.full(len(values), np.nan)
        if has_skill:
            effect = np.exp(effects[run % FOLDS, np.arange(len(y))])
            whole = np.clip(_means(effect, self._like) / effect, 1 / MOST_FACTOR, MOST_FACTOR)
            scaled = np.fmin(MOST_SCALED * np.exp(expected - y), 1)  # or a plume in a gale would be a record
            factor[self.known] = np.minimum(whole, 1 + (whole - 1) * scaled)
            factor *= np.nansum(own) / np.nansum(values * factor)  # the record's mean stays
        spread = effects - np.array([_means(each, self._like) for each in effects])
        return Normalised(factor, float(np.sqrt(spread.var(axis=0, ddof=1).mean())), float(skill), has_skill)

    def _fit(self, calendar: Matrix, y: Vector, rows: Mask, seed: int) -> tuple[Vector, Vector, Vector]:
        """For every row: the weather's effect, the calendar's fit without it, and that beside it."""
        from sklearn.ensemble import RandomForestRegressor  # it is slow to load

        width = calendar.shape[1]
        penalty = np.where(np.arange(width + self._terms.shape[1]) < width, 0.1, SHRINKAGE)
        both = ridge(np.hstack([calendar[rows], self._terms[rows]]), y[rows], penalty)
        level, smooth = calendar @ both[:width], self._terms @ both[width:]
        forest = RandomForestRegressor(
            TREES,
            min_samples_leaf=LEAF,
            max_features=0.5,
            max_samples=min(int(rows.sum()), MOST_ROWS),
            random_state=seed,
        )
        # Trees flatten every slope at its ends, so the forest learns what the smooth terms leave.
        forest.fit(self._features[rows], (y - level - smooth)[rows])
        return smooth + forest.predict(self._features), calendar @ ridge(calendar[rows], y[rows], 0.1), level


def _is_usable(column: Vector) -> bool:
    return bool((~np.isnan(column)).mean() >= LEAST_SHARE and np.nanstd(column) > 0)


def _lately(weather: Weather) -> Vector:
    """The share of the rows of the last day in which it rained. Washed air stays clean for a while."""
    wet = np.append(0, np.cumsum(weather.rain > 0))
    first, last = np.searchsorted(weather.days, weather.days - 1), np.arange(1, len(wet))
    return (wet[last] - wet[first]) / (last - first)


def _bent(column: Vector) -> Matrix:
    """The columns of a broken line. It is level at the extremes, so no stray value is followed."""
    kept = np.clip(column, *np.quantile(column, [0.002, 0.998]))
    return np.column_stack([kept, *(np.maximum(kept - knot, 0) for knot in np.quantile(kept, KNOTS))])


def _means(values: Vector, group: Indices) -> Vector:
    """For each row, the mean of its group. Of an effect, that is what resampling the weather converges to."""
    return (np.bincount(group, values) / np.bincount(group))[group]
