"""The status codes of a general table: some usual words, and those that `flags` explains."""

from collections.abc import Sequence

import numpy as np

from aerosource.config import Flag
from aerosource.readers.parsing.names import loose
from aerosource.readers.parsing.numbers import BLANK
from aerosource.readers.source import ROUTINE, Source, Verdict, questionable, rejected
from aerosource_models.arrays import Mask

HEADING = r"(?:(?:qc|qa|quality|data)[ _-]?)?(?:flags?|status|validity)|qc"
_WORDS: dict[Flag, tuple[str, ...]] = {
    "valid": ("", "-", "0", "v", "ok", "valid", "good", "normal"),
    "below_limit": ("below_limit", "bdl", "nd", "<", "<dl", "<lod", "<mdl"),
    "questionable": ("s", "suspect", "questionable"),
    "rejected": ("i", "invalid", "rejected", "bad", "error", "fault"),
    "routine": ("cal", "calibration", "zero", "span", "blank", "maintenance"),
}
_BUILT_IN = {loose(word): flag for flag, words in _WORDS.items() for word in words}
# Under the heading 'Validity', the codes of the EEA's vocabulary aq/observationvalidity. It has no 0.
_VALIDITY: dict[str, Flag | None] = {
    "-99": "routine", "-1": "rejected", "0": None, "1": "valid", "2": "below_limit", "3": "below_limit",
    "4": "valid",
}  # fmt: skip


def _spelling(code: str) -> str:
    return loose(code).casefold().removesuffix(".0")


def read_flags(source: Source, heading: str, codes: Sequence[str]) -> tuple[dict[int, Verdict], Mask]:
    """The verdicts by row, and the non-detects.

    Among known codes, an unknown one is questionable. A column of unknown codes alone may mean anything.
    """
    known = _BUILT_IN | (_VALIDITY if "validity" in heading.casefold() else {})
    known |= {_spelling(code): flag for code, flag in source.settings.flags.items()}
    flags = {code: known.get(_spelling(code)) for code in set(codes)}
    understood = any(flag for code, flag in flags.items() if code not in BLANK)
    if unknown := sorted(f"'{code:.20}'" for code, flag in flags.items() if flag is None):
        outcome = "count as questionable" if understood else "are ignored"
        source.notes.append(
            f"'{heading}' holds codes that {outcome} until 'flags' lists them: {', '.join(unknown[:5])}"
        )
    verdicts = {}
    for code, flag in flags.items():
        reason = f"{heading} {code:.40}"
        if flag in ("rejected", "routine"):
            verdicts[code] = rejected(f"{ROUTINE}: {reason}" if flag == "routine" else reason)
        elif flag == "questionable" or (flag is None and understood):
            verdicts[code] = questionable(reason)
    below = np.array([flags[code] == "below_limit" for code in codes], dtype=bool)
    return {row: verdicts[code] for row, code in enumerate(codes) if code in verdicts}, below
