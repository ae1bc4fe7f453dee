"""Put one question to several stations, and write their answers."""

from collections.abc import Callable, Iterable

from aerosource.api.answers import Answers
from aerosource.api.connection import Connection, PathLike
from aerosource.outputs.answers.answer import Answer
from aerosource.outputs.file_formats import HTML, TABLE_FORMATS, format_of
from aerosource.outputs.tables.exports import write_typed

FORMATS = *TABLE_FORMATS, HTML


def ask_each(
    connection: Connection,
    stations: Iterable[str],
    question: Callable[[Answers], Answer],
    out: PathLike | None,
) -> list[Answer]:
    path = None if out is None else connection.output(out, *FORMATS)
    answers = [question(Answers(connection, name)) for name in stations]
    if path and format_of(path, FORMATS) is HTML:
        from aerosource.outputs.report.html import write_page

        write_page(path, "Answers", [each.chapter for each in answers])
    elif path:
        write_typed(path, next(iter(answers[0].tables)), [each.table for each in answers])
    return answers
