"""The renames of a network's stations, or of one station's instruments. Each list is oldest first."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from aerosource.times import Seconds


class Rename(NamedTuple):
    """It is stored, so its fields keep their order."""

    old: str
    new: str
    moment: Seconds


def first_name(renames: Sequence[Rename], name: str) -> str:
    """The name under which a record began. It stands for today's in fingerprints, seeds and sort orders.

    So a rename changes no result. One that began under a name which another had left gets a tab after it.
    """
    for old, new, _ in reversed(renames):
        name = old if name == new else f"{name}\t" if name.rstrip("\t") == old else name
    return name


def name_at(renames: Sequence[Rename], name: str, moment: Seconds) -> str:
    """The name that today's had at this moment."""
    for each in reversed(renames):
        if each.new == name and moment < each.moment:
            name = each.old
    return name


def name_today(renames: Sequence[Rename], name: str, seen: Seconds, in_use: Collection[str]) -> str:
    """What is meant by a name that was written at the time `seen`.

    A former name goes on meaning its record, unless it is `in_use` again. Then the time decides.
    """
    left = [i for i, each in enumerate(renames) if each.old == name]
    since = [i for i in left if seen < renames[i].moment] or ([] if name in in_use else left[-1:])
    for old, new, _ in renames[since[0] :] if since else ():
        name = new if name == old else name
    return name
