"""The cells of a column of concentrations."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Mask, Matrix

BLANK = frozenset({"", "-", "–", "—", "--"})
MISSING = frozenset({"nan", "na", "n/a", "n.a.", "#n/a", "null", "none", "no data", "nodata", "n.a"})
NOT_DETECTED = frozenset({"nd", "n.d.", "n.d", "bdl", "b.d.l.", "bld", "<dl", "<lod", "<loq", "<mdl", "<ld"})
# -99, -9999.9, 99999, 999.99 and the like, and the -888 and -7777 of values that are out of range.
MISSING_CODE = re.compile(r"(?:-9{2,}|9{4,})(?:\.(?:0*|9*))?|(?:999|-9)\.9{2,}|-(?:8{3,}|7{3,})(?:\.0*)?")
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# Nearly every cell, which then needs no other test.
PLAIN = re.compile(r"(?!-(?:9\.?9|888|777)|999)-?\d{1,8}(?:\.\d+)?")
THOUSANDS = r"-?[1-9]\d{0,2}(?:,\d{3})+"
DECIMALS_OR_THOUSANDS = re.compile(r"[-<]? ?[1-9]\d{0,2}([.,])\d{3}")
_LAST_MARK = re.compile(r"([.,])\d+(?:[eE][-+]?\d+)?$")
LARGEST_VALUE = 1e9  # loggers write larger numbers, such as 9.9E37, for an overflow
AMBIGUOUS = "may be decimals or thousands"
CELLS_AT_ONCE = 200_000
ENOUGH_VOTES = 10_000  # cells with one decimal mark, after which no more are looked at


class Cell(NamedTuple):
    value: float
    below_limit: bool = False


class Mark(NamedTuple):
    """How a file writes numbers: its decimal mark, and the `codes` that the settings declare as missing.

    Only if the mark is `stated` can the other one be taken to group thousands.
    """

    is_comma: bool
    stated: bool = False
    codes: Collection[float | str] = ()


POINT = Mark(is_comma=False)


class AmbiguousNumberError(ValueError):
    pass


class Block(NamedTuple):
    """`bad_cells` gives, by row and column, why a cell holds no number."""

    values: Matrix
    below_limit: Mask
    bad_cells: dict[tuple[int, int], str]

    @property
    def faults(self) -> dict[int, tuple[int, str]]:
        """For each row that has a bad cell, the column of the first, and why."""
        return {row: (column, reason) for (row, column), reason in reversed(self.bad_cells.items())}


def has_number(cells: Iterable[str]) -> bool:
    return any(NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells)


def decimal_mark(cells: Iterable[str], delimiter: str) -> Mark:
    """The decimal mark of most cells, not counting ambiguous ones such as 1,250 and 1.250.

    If no cell shows it, the delimiter does. Tabs do not, so there the mark is the one under which the
    ambiguous cells are rejected.
    """
    votes, unclear = {".": 0, ",": 0}, set()
    for cell in (cell for cell in cells if "." in cell or "," in cell):
        if either := DECIMALS_OR_THOUSANDS.fullmatch(cell):
            unclear.add(either[1])
        elif (last := _LAST_MARK.search(cell[-40:])) and cell.count(last[1]) == 1:
            votes[last[1]] += 1
            if votes[last[1]] == ENOUGH_VOTES:
                break
    if any(votes.values()):
        return Mark(votes[","] > votes["."])
    return Mark(delimiter == ";" or (delimiter != "," and unclear == {"."}))


def parse_cell(text: str, mark: Mark) -> Cell:
    """Read a number, a missing value (NaN) or a non-detect. `<0.02` is half of its limit."""
    if not mark.is_comma and PLAIN.fullmatch(text):
        return Cell(math.nan if float(text) in mark.codes else float(text))
    folded = text.casefold()
    if folded in BLANK or folded in MISSING or text in mark.codes:
        return Cell(math.nan)
    if folded.replace(" ", "") in NOT_DETECTED:
        return Cell(math.nan, below_limit=True)
    digits = unicodedata.normalize("NFKC", text).replace("−", "-")
    digits, limits = re.subn(r"^(?:<=?|≤)\s*", "", digits)
    if re.fullmatch(r"-?\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?", digits):
        digits = re.sub(r"[ '\u2019]", "", digits)
    if mark.is_comma:
        digits = digits.translate(str.maketrans(",.", ".,"))
    decimals = r"(?:\.\d+)?" if mark.stated else r"\.\d+"
    if re.fullmatch(THOUSANDS + decimals, digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(THOUSANDS, digits):
        raise AmbiguousNumberError(
            f"'{text:.40}' {AMBIGUOUS}; save the file with no mark between thousands, "
            "or set the instrument's 'decimal' to 'point' or 'comma'"
        )
    digits = digits.replace(",", ".")
    if MISSING_CODE.fullmatch(digits) or (
        not limits and NUMBER.fullmatch(digits) and float(digits) in mark.codes
    ):
        return Cell(math.nan)
    if not NUMBER.fullmatch(digits) or abs(float(digits)) > LARGEST_VALUE:
        raise ValueError(f"'{text:.40}' is not a usable number")
    return Cell(float(digits) / 2, below_limit=True) if limits else Cell(float(digits))


def parse_block(rows: Sequence[Sequence[str]], mark: Mark) -> Block:
    """Read rows of one length. A cell that is not a number is NaN, and is listed."""
    width = len(rows[0]) if rows else 0
    cells, bad = np.empty((len(rows), width, 3)), dict[tuple[int, int], str]()
    step = max(CELLS_AT_ONCE // max(width, 1), 1)
    for first in range(0, len(rows) if width else 0, step):
        texts = list(chain.from_iterable(rows[first : first + step]))
        position = {text: i for i, text in enumerate(set(texts))}
        meanings, reasons = [], {}
        for text in position:
            try:
                meanings.append((*parse_cell(text, mark), False))
            except ValueError as error:
                meanings.append((math.nan, False, True))
                reasons[text] = str(error)
        part = np.array(meanings)[list(map(position.__getitem__, texts))]
        for i in np.flatnonzero(part[:, 2]).tolist():
            bad[first + i // width, i % width] = reasons[texts[i]]
        cells[first : first + step] = part.reshape(-1, width, 3)
    return Block(cells[..., 0].copy(), cells[..., 1] > 0, bad)


def without_codes(numbers: Matrix, declared: Collection[float | str]) -> Matrix:
    """Replace loggers' codes for a missing value, such as -999, by NaN, as `parse_cell` does in text."""
    large = np.unique(numbers[np.abs(numbers) >= 99]).tolist()
    codes = [each for each in large if MISSING_CODE.fullmatch(repr(each))]
    codes += [each for each in declared if not isinstance(each, str)]
    return np.where(np.isin(numbers, codes), np.nan, numbers)


def holds_text(cells: Iterable[str], mark: Mark) -> bool:
    """Whether a column holds words or dates, and never a number."""
    found = False
    for cell in filter(None, cells):
        try:
            if not math.isnan(parse_cell(cell, mark).value):
                return False
        except AmbiguousNumberError:
            return False
        except ValueError:
            found = True
    return found
