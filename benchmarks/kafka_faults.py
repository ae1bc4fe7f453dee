"""Three Kafka brokers with three replicas, while every process and server in turn gets `kill -9`.

python benchmarks/kafka_faults.py

It fails unless the exports and InfluxDB end exactly as the embedded runner's.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.disturbances import disturb_and_compare
from support.servers import InfluxDB, KafkaCluster, PostgreSQL


def main(folder: Path) -> None:
    with (
        KafkaCluster(folder / "kafka") as kafka,
        InfluxDB(folder / "influxdb") as influxdb,
        PostgreSQL(folder / "postgresql") as postgresql,
    ):
        recoveries = disturb_and_compare(folder, kafka, influxdb, postgresql)
    print("The end state is the embedded runner's. Seconds until both stations' readings were stored again:")
    for after, seconds in recoveries.items():
        print(f"{seconds:5.0f}  {after}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
