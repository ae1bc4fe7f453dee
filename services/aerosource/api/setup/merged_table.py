"""Tell which columns of a merged table come from one instrument.

The engine judges silence and empty cells by the instrument, so each needs a section of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Mask
from aerosource_models.chemistry import identify

SITE = "site"  # the mass, wind and gases
LABELS = {"element": "elements", "ion": "ions", "marker": "markers", "fragment": "organics"}
CATIONS = ("Na", "NH4", "K", "Mg", "Ca")
LEAST_OUTAGE = 6  # rows without a value; fewer may be non-detects
TOGETHER = 0.9  # share of their outages that the columns of one instrument have in common
STEADY = 0.8  # share of the other rows in which a column has a value, if its gaps are outages
LEAST_OF_A_KIND = 3  # elements, and ions, that are taken for two instruments though neither has been out


class Part(NamedTuple):
    """Some columns, named for their kind."""

    label: str
    names: list[str]


def instruments_in(species: Sequence[str], site: Sequence[str], present: Mapping[str, Mask]) -> list[Part]:
    """Split columns by their kind and by when they are out. A table of one instrument gives no parts.

    `present` marks the rows in which each column has a value.
    """
    if not species:
        return []
    kinds: dict[str, list[str]] = defaultdict(list)
    for name in species:
        kind = identify(name).kind
        kinds[LABELS.get(kind, kind)].append(name)
    parts = [part for each in kinds.items() for part in _by_outages(Part(*each), present)]
    running = _any_of([*species, *site], present)
    joined: list[tuple[Part, Mask]] = []
    for part in sorted(parts, key=lambda each: -len(each.names)):
        out = _outages(~_any_of(part.names, present), running)
        if twin := next((other for other, theirs in joined if _together(out, theirs)), None):
            twin.names.extend(part.names)
        else:
            joined.append((part, out))
    are_two_methods = all(len(kinds.get(label, ())) >= LEAST_OF_A_KIND for label in ("elements", "ions"))
    if not (are_two_methods or any(out.any() for _, out in joined)):
        return []
    found = [Part(part.label, [name for name in species if name in part.names]) for part, _ in joined]
    return [*found, Part(SITE, list(site))] if site else found


def _by_outages(part: Part, present: Mapping[str, Mask]) -> Iterator[Part]:
    """Columns that go out together, while others of their kind go on, are another instrument's.

    One element or ion alone is not: its standard may have failed. Black carbon often has its own.
    """
    running, rest = _any_of(part.names, present), list(part.names)
    outages = {name: _outages(~present[name], running) for name in rest}
    steady = [name for name in rest if present[name].sum() >= STEADY * (running & ~outages[name]).sum()]
    for name in steady:
        if name in rest and outages[name].sum() < running.sum() / 2:
            own = [each for each in steady if each in rest and _together(outages[name], outages[each])]
            if len(rest) > len(own) >= (1 if "bc" in name.casefold() else 2):
                # An ion chromatograph has a column for each charge, to which the rarer ions belong too.
                if charge := _charge_of(own):
                    own = [
                        each
                        for each in rest
                        if _charge_of([each]) == charge and present[each][outages[name]].mean() < 1 - TOGETHER
                    ]
                rest = [each for each in rest if each not in own]
                yield Part(charge or part.label, own)
    if rest:
        yield Part(part.label if rest == part.names else _charge_of(rest) or part.label, rest)


def _charge_of(names: Sequence[str]) -> str:
    """The label of ions that all have one sign, and otherwise nothing."""
    identities = list(map(identify, names))
    signs = {"cations" if each.formula in CATIONS else "anions" for each in identities}
    return signs.pop() if len(signs) == 1 and all(each.kind == "ion" for each in identities) else ""


def _any_of(names: Sequence[str], present: Mapping[str, Mask]) -> Mask:
    return np.asarray(np.any([present[name] for name in names], axis=0))


def _outages(empty: Mask, among: Mask) -> Mask:
    """The empty rows `among` some, if they are in long runs."""
    runs = ((is_empty, len(list(run))) for is_empty, run in groupby(empty[among].tolist()))
    found = np.zeros_like(empty)
    found[among] = [is_empty and count >= LEAST_OUTAGE for is_empty, count in runs for _ in range(count)]
    return found


def _together(one: Mask, other: Mask) -> bool:
    return bool(one.any() and (one & other).sum() >= TOGETHER * (one | other).sum())
