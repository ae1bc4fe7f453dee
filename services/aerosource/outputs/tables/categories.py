"""Add up the means of the sources that have one category."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aerosource.outputs.tables.means import Mean


def by_category(mean: Mean, categories: Sequence[str]) -> Mean:
    """Return the sources' `mean` with an entry for each of these `categories` instead.

    A category has no value if it has no source, or if one of its sources has none: the others' mass is then
    not apportioned. Bounds are added, which is exact for errors that go together and too wide for all others.
    """
    members = [np.flatnonzero(np.array(mean.categories) == each) for each in categories]
    none = np.full(3, np.nan)
    bounds = np.column_stack([mean.bounds[:, own].sum(axis=1) if len(own) else none for own in members])
    without_value = [own for own, value in zip(members, bounds[0], strict=True) if np.isnan(value)]
    return replace(
        mean,
        bounds=bounds,
        not_apportioned=mean.not_apportioned + sum(np.nansum(mean.bounds[0, own]) for own in without_value),
        capture=np.array([min(mean.capture[own], default=0) for own in members]),
        inferred=np.array([max(mean.inferred[own], default=0) for own in members]),
        in_library=np.array([len(own) > 0 for own in members]),
        own=np.array([min(mean.own[own], default=0.0) for own in members]),
        categories=list(categories),
    )
