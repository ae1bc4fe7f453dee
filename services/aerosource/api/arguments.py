"""Checks of arguments that several use cases share."""

import getpass
import math
from collections.abc import Collection, Iterable
from typing import TypeVar, get_args

from aerosource.errors import InputError
from aerosource.outputs.tables.means import Averaging
from aerosource.station.state.records import MODELS

LONGEST_TEXT = 2000  # characters
_T = TypeVar("_T")


def check_choice(value: object, choices: Collection[str], parameter: str) -> None:
    if value not in choices:
        raise InputError(f"'{value}' is not one of {', '.join(choices)}", parameter)


def check_model(model: str) -> None:
    check_choice(model, MODELS, "model")


def check_limit(limit: float | None) -> None:
    if limit is not None and not 0 < limit < math.inf:
        raise InputError(f"{limit:g} is not a limit; give µg/m³ above 0", "limit")


def check_mean(mean: str | None) -> None:
    if mean is not None:
        check_choice(mean, get_args(Averaging), "mean")


def required(value: _T | None, parameter: str) -> _T:
    """For a bound of a period that goes on record, where None must not come to mean all time."""
    if value is None:
        raise InputError("it must be given", parameter)
    return value


def names_of(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """One name or several, each once."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(() if names is None else names))


def author_of(given: str | None) -> str:
    """Who says a thing that goes on record. By default it is the login name."""
    try:
        return one_line(getpass.getuser() if given is None else given, "author")
    except (KeyError, OSError):
        raise InputError("this account has no name; give yours with `author`") from None


def one_line(text: str, parameter: str) -> str:
    """Text that goes on record, with its white space tidied."""
    text = " ".join(text.split()) if isinstance(text, str) else ""
    if not text or len(text) > LONGEST_TEXT or not text.isprintable():
        raise InputError(f"it needs 1 to {LONGEST_TEXT} printable characters", parameter)
    return text
