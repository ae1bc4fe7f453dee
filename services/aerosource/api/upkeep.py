"""Look after the store's layout, and the view of the store in InfluxDB."""

from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aerosource.api.connection import Connection
from aerosource.errors import ServerError
from aerosource_models.progress import OnProgress, quiet

if TYPE_CHECKING:
    from aerosource.outputs.influx.sender import Sender


@dataclass(frozen=True)
class Migration:
    """The state of a store that is up to date.

    Attributes
    ----------
    store
        Its file, or its URL without the password.
    layout
        The version of its tables, such as "0007".
    migrated_from
        The layout that it had when this connection opened it. None if it was new or already up to date.
    """

    store: str
    layout: str
    migrated_from: str | None


def migrate(connection: Connection) -> Migration:
    """Create the store, or bring its layout up to date. A migration that fails changes nothing."""
    database = connection.store(create=True).database
    earlier = None if database.layout_found == database.layout else database.layout_found
    return Migration(database.name, database.layout, earlier)


def rebuild_influxdb(
    connection: Connection, stations: Collection[str], on_progress: OnProgress = quiet
) -> tuple[str, ...]:
    """A station that the store lacks is left alone, so that the wrong store wipes no dashboard."""
    connection.settings.needing_influxdb()
    wanted = {name: connection.station(name) for name in stations}
    stored = tuple(name for name in connection.store().overview() if name in wanted)
    with closing(influx_sender(connection, stored)) as sender:
        sender.outbox.queue_rebuild()
        empty_outbox(sender, on_progress)
    return stored


def send_to_influxdb(
    connection: Connection, stations: Collection[str], on_progress: OnProgress = quiet
) -> None:
    """Send InfluxDB the results that it has yet to get. Without [influxdb] in the settings, do nothing."""
    if connection.settings.influxdb:
        with closing(influx_sender(connection, stations)) as sender:
            empty_outbox(sender, on_progress)


def influx_sender(connection: Connection, stations: Collection[str]) -> "Sender":
    """Raises `InputError` if the server is of a kind that cannot hold the view."""
    from aerosource.outputs.influx.sender import Sender  # its client is slow to load

    settings = {name: connection.station(name) for name in stations}
    sender = Sender(connection.store(), settings, connection.settings.needing_influxdb())
    with ExitStack() as on_failure:
        on_failure.callback(sender.close)
        sender.refuse_unsupported()
        on_failure.pop_all()
    return sender


def empty_outbox(sender: "Sender", on_progress: OnProgress) -> None:
    most = 0

    def report(depth: int) -> None:
        nonlocal most
        most = max(most, depth)
        on_progress("writing to InfluxDB, days", most - depth, most)

    try:
        sender.send_all(report)
    except ServerError as error:
        raise ServerError(f"{error}\nThe results are in the store, and the next run sends them.") from None
    if refused := sender.influx.refused_writes:
        raise ServerError(
            f"InfluxDB refused some points in {refused} of the writes, and took the others. It answered "
            f"{sender.influx.refusal}\nMend that, and then run 'aerosource influxdb rebuild'"
        )
