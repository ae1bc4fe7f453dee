"""Real servers on loopback, for tests and benchmarks."""

from contextlib import contextmanager

from support.servers.fetch import Unavailable
from support.servers.influxdb import InfluxDB
from support.servers.kafka import Kafka, KafkaCluster
from support.servers.postgresql import PostgreSQL

__all__ = ["InfluxDB", "Kafka", "KafkaCluster", "PostgreSQL", "Unavailable", "needed"]


@contextmanager
def needed():
    """Skip the test, or fail it in CI, if a program cannot be fetched."""
    from support.availability import unavailable  # It imports pytest, which benchmarks do without.

    try:
        yield
    except Unavailable as error:
        unavailable(str(error))
