"""On one broker. benchmarks/kafka_faults.py does the same on three."""

from support.disturbances import disturb_and_compare


def test_the_end_state_is_the_undisturbed_one(own_kafka, own_servers, tmp_path):
    recoveries = disturb_and_compare(tmp_path, own_kafka, own_servers.influxdb, own_servers.postgresql)
    assert "all brokers, from when they answer again" in recoveries
