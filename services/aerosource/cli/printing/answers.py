"""Print answers: their sentences, and then their tables and notes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aerosource.cli.flags import with_flags
from aerosource.cli.terminal import say, show, warn

if TYPE_CHECKING:
    from aerosource.outputs.answers.answer import Answer


def print_answers(answers: Sequence[Answer], out: Path | None = None) -> None:
    for answer in answers:
        say(f"{answer.station}: {answer.question}", "bold")
        for sentence in answer.sentences:
            say(with_flags(sentence))
        for table in filter(None, (each.table for each in answer.drawn)):
            show(table)
        for warning in answer.warnings:
            warn(warning)
    for note in dict.fromkeys(note for answer in answers for note in answer.notes):
        say(note, "dim")
    if out and out.is_file():
        say(f"Written: {out}")
