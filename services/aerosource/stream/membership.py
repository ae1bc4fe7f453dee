"""The faust app: it holds this worker's place in the consumer group, and says when messages arrive.

It runs in a thread of its own, so that no computation can make it miss a heartbeat. The messages that it
fetches only wake the worker: faust drops some around a rebalance, and reads aborted transactions.
"""

import asyncio
import logging
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import faust
from faust.types import TP

from aerosource.stream.broker import FETCH, TIMEOUT, Broker

SESSION = 15  # s without a heartbeat after which the broker gives a worker's partitions to the others
HEARTBEAT = 1  # s; a member hears of a rebalance in the answer
COMMIT_EVERY = 1  # s
RESTART_AFTER = 2  # s
NEW_PARTITIONS_WITHIN = 5  # s
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Assignment:
    """Our partitions. Another with the same ones is not equal, as a worker may have had them in between."""

    partitions: frozenset[int] = frozenset()


class Membership:
    """`assignment` is None outside the group. `stored` becomes the group's offsets, for monitoring."""

    def __init__(self, broker: Broker) -> None:
        self.assignment: Assignment | None = None
        self.news = threading.Event()
        self.stored: Mapping[int, int] = {}
        self._broker = broker
        self._committed: dict[TP, int] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="faust", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(TIMEOUT)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with tempfile.TemporaryDirectory() as unused:
                    asyncio.run(self._serve(unused))
            except Exception as error:
                _log.warning("the worker left its group, and joins again", extra={"cause": repr(error)})
            self.assignment = None
            self._stopping.wait(RESTART_AFTER)

    async def _serve(self, folder: str) -> None:
        app = self._app(folder)
        try:
            await asyncio.wait_for(app.start(), 6 * TIMEOUT)
            committing = asyncio.create_task(self._commit_often(app))
            while not (self._stopping.is_set() or app.should_stop or committing.done()):
                await asyncio.sleep(0.1)
            committing.result() if committing.done() else committing.cancel()
            if self._stopping.is_set():
                await asyncio.wait_for(self._commit(app), TIMEOUT / 2)
        finally:
            await asyncio.wait_for(app.stop(), TIMEOUT)

    def _app(self, folder: str) -> Any:
        broker, settings = self._broker, self._broker.settings
        credentials: Any = faust.SSLCredentials(broker.tls) if broker.tls else None
        if settings.sasl:
            credentials = faust.SASLCredentials(
                username=settings.username,
                password=broker.password,
                mechanism=settings.sasl,
                ssl_context=broker.tls,
            )
        app: Any = faust.App(
            settings.group,
            broker=[f"kafka://{address}" for address in settings.bootstrap],
            broker_credentials=credentials,
            broker_client_id=broker.client_id,
            broker_heartbeat_interval=HEARTBEAT,
            broker_session_timeout=SESSION,
            broker_rebalance_timeout=SESSION,
            broker_request_timeout=SESSION + TIMEOUT,
            consumer_auto_offset_reset="latest",
            consumer_max_fetch_size=FETCH,
            consumer_metadata_max_age_ms=1000 * NEW_PARTITIONS_WITHIN,
            datadir=folder,
            key_serializer="raw",
            value_serializer="raw",
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

        async def wake(stream: Any) -> None:
            async for _ in stream:
                self.news.set()

        async def on_assignment(_: Any, assigned: set[TP], **__: Any) -> None:
            self._committed = {}
            self.assignment = Assignment(frozenset(each.partition for each in assigned))
            self.news.set()

        app.agent(app.topic(settings.topic, acks=False), name="readings")(wake)
        app.on_partitions_assigned.connect(on_assignment)
        return app

    async def _commit_often(self, app: Any) -> None:
        while True:
            await asyncio.sleep(COMMIT_EVERY)
            await self._commit(app)

    async def _commit(self, app: Any) -> None:
        stored, committed = self.stored, self._committed
        offsets = {
            place: stored[place.partition]
            for place in (() if app.rebalancing else app.consumer.assignment())
            if stored.get(place.partition) not in (None, committed.get(place))
        }
        if offsets and await commit_offsets(app, offsets):
            committed |= offsets


async def commit_offsets(app: Any, offsets: Mapping[TP, int]) -> bool:
    """The only use of a private name: faust's own `commit` can give only the offsets that it has fetched."""
    return await app.consumer._commit(offsets)
