"""The Kafka messages that a worker could not use: list them, send them again, or give them up."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from aerosource import clock
from aerosource.api.connection import Connection, PathLike
from aerosource.errors import InputError
from aerosource.outputs.file_formats import JSON_LINES
from aerosource.outputs.files import replacing
from aerosource.text import read_text

if TYPE_CHECKING:  # Kafka's client is in the extra `stream`
    from aerosource.stream.broker import Broker, Record
    from aerosource.stream.dead_letters import Waiting

MESSAGES_AT_ONCE = 200


class DeadLetters:
    """A network's dead letters. One is *waiting* until it has been replayed or discarded."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def table(self) -> pd.DataFrame:
        """List the waiting dead letters, oldest first.

        Returns
        -------
        One row for each, with its Kafka "key" (the station's name, if it is right), the "reason" why it was
        refused, and its "origin" among the readings, as partition:offset.
        """
        with self._broker() as broker:
            rows = [
                ((each.record.key or b"").decode(errors="replace"), each.reason, each.origin)
                for each in _waiting(broker)
            ]
        return pd.DataFrame(rows, columns=["key", "reason", "origin"], dtype=str)

    def write(self, out: PathLike) -> int:
        """Write the waiting messages to a file, one a line, and return their number. They keep waiting.

        Parameters
        ----------
        out
            The file to write. Once it is mended, give it to `replay`.
        """
        path, count = self._connection.output(out, JSON_LINES), 0
        with self._broker() as broker, replacing(path) as file:
            for letter in _waiting(broker):
                file.write(" ".join(letter.record.value.decode(errors="replace").splitlines()) + "\n")
                count += 1
        return count

    def replay(self, file: PathLike | None = None) -> int:
        """Publish the waiting messages again, and return their number. Those that are still bad come back.

        Parameters
        ----------
        file
            Mended messages, one a line, to publish instead. Nothing is published unless every line is good.
            Their originals keep waiting until `discard` is called.
        """
        from aerosource.stream.topics import Topics

        if file is not None:
            records = list(self._records_in(Path(file)))
            with self._broker() as broker:
                Topics(broker).make()
                return _publish(broker, records)
        with self._broker() as broker:
            waiting = _waiting(broker)
            count = _publish(broker, (each.replayed() for each in waiting))
            waiting.settle()
        return count

    def discard(self) -> int:
        """Give up the waiting messages, and return their number. They stay on their Kafka topic."""
        with self._broker() as broker:
            waiting = _waiting(broker)
            count = sum(1 for _ in waiting)
            waiting.settle()
        return count

    @contextmanager
    def _broker(self) -> Iterator["Broker"]:
        from aerosource.stream.broker import Broker

        with closing(Broker(self._connection.settings.needing_kafka(), "aerosource-dead-letters")) as broker:
            yield broker

    def _records_in(self, path: Path) -> Iterator["Record"]:
        from aerosource.stream.broker import Record
        from aerosource.stream.message import BadMessageError, decode

        network = self._connection.settings
        largest = network.needing_kafka().largest_message
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if content := line.strip().encode():
                try:
                    station = decode(content, network.stations, largest, clock.now()).station
                except BadMessageError as error:
                    raise InputError(f"{path}, line {number}: {error}. Mend or remove the line") from None
                yield Record(station.encode(), content)


def _waiting(broker: "Broker") -> "Waiting":
    from aerosource.stream.dead_letters import Waiting

    return Waiting(broker)


def _publish(broker: "Broker", records: Iterable["Record"]) -> int:
    count, remaining = 0, iter(records)
    while batch := list(islice(remaining, MESSAGES_AT_ONCE)):
        broker.publish(broker.settings.topic, batch)
        count += len(batch)
    return count
