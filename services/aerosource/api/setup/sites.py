"""Tell apart the files of several sites that share a folder, as a network's filter data often do."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from aerosource.api.setup.file_groups import FileGroup, undated
from aerosource.api.setup.survey import Survey
from aerosource.errors import InputError
from aerosource.readers.parsing.column_roles import roles_of

APART = 0.05  # share by which most columns' medians differ between two sites; chosen


def sites_of(groups: Sequence[FileGroup]) -> dict[str, list[Path]]:
    """Each site's files, under the part of their names that differs. It is empty if there is one site."""
    surveys = [each for group in groups if group.format == "table" for each in group.surveys]
    pair = next((pair for pair in combinations(surveys, 2) if _are_two_sites(*pair)), None)
    if pair is None:
        return {}
    alike = [group for group in groups if group.surveys[0].offered == pair[0].offered]
    labels = _labels([path for group in alike for path in group.paths])
    sites: dict[str, list[Path]] = {label: [] for label in sorted(labels)}
    for path in (each for group in groups for each in (*group.paths, *group.uncertainty_paths)):
        own = [label for label in labels if f"/{label}/" in f"/{'/'.join(_words(path))}/"]
        if len(own) != 1:
            raise InputError(
                f"{pair[0].path.name} and {pair[1].path.name} are of different sites, and {path.name} is not "
                "named for one of them; give the files of one site, and name it with `station`"
            )
        sites[own[0]].append(path)
    return {label.replace("/", "_"): paths for label, paths in sites.items()}


def _are_two_sites(one: Survey, other: Survey) -> bool:
    """Whether two tables have other values for the same columns and times. A station has only one mass."""
    times = set(one.stamps), set(other.stamps)
    if one.offered != other.offered or 2 * len(times[0] & times[1]) <= max(map(len, times)):
        return False
    if _words(one.path) == _words(other.path) or "mass" not in roles_of(one.offered, True).single:
        return False
    names = sorted(one.medians.keys() & other.medians.keys())
    ours, theirs = (np.array([each.medians[name] for name in names]) for each in (one, other))
    return bool(2 * (np.abs(ours - theirs) > APART * np.abs(ours)).sum() > len(names))


def _words(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", undated(str(path)))


def _labels(paths: Sequence[Path]) -> set[str]:
    """Each path's words, without those with which all begin or end."""
    words = [_words(path) for path in paths]
    first, last = (
        next((i for i, at in enumerate(zip(*each, strict=False)) if len(set(at)) > 1), 0)
        for each in (words, [own[::-1] for own in words])
    )
    return {"/".join(own[first : len(own) - last]) for own in words}
