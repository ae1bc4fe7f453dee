"""Apache Kafka from Maven Central: one broker, or a cluster in which each is a controller too."""

import base64
import os
import secrets
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kafka import KafkaAdminClient

from support.servers import certificates, fetch
from support.servers.process import HOST, Server, free_port

VERSION = os.environ.get("AEROSOURCE_TEST_KAFKA_VERSION", "4.1.1")  # the compose file's
# These halve the time that it takes to start.
JAVA = "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"
LISTENERS = {
    "OPEN": "PLAINTEXT",
    "LOGIN": "SASL_SSL",
    "CERTIFICATE": "SSL",
    "DISTANT": "PLAINTEXT",  # advertised at `link_port`, where a test can put a link
    "CONTROLLER": "PLAINTEXT",
}
LOGIN_MODULE = "org.apache.kafka.common.security.{} required{};"


class KafkaAddress:
    """A broker that is running somewhere."""

    def __init__(self, bootstrap):
        self.bootstrap = bootstrap

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.bootstrap))


class Kafka(Server, KafkaAddress):
    """`stop` is `kill -9`. The listener LOGIN takes `username` and `password`, by PLAIN or SCRAM."""

    username = "station"

    def __init__(self, folder, number=1):
        self._jars = fetch.maven(
            f"kafka-{VERSION}", f"org.apache.kafka:kafka_2.13:{VERSION}", "org.slf4j:slf4j-simple:1.7.36"
        )
        Server.__init__(self, folder)
        KafkaAddress.__init__(self, f"{HOST}:{self.port}")
        self.number, self.password, self.link_port = number, secrets.token_hex(8), free_port()
        self.ports = {name: free_port() for name in LISTENERS} | {"OPEN": self.port}
        self.ca_file = certificates.authority(self.folder)
        self.cert_file, self.key_file = certificates.issue(self.folder, "client")
        self.data = self.folder / "data"
        self.join([self], _cluster_id())

    def join(self, nodes, cluster_id):
        self._nodes, self._cluster_id = nodes, cluster_id

    def address(self, listener):
        return f"{HOST}:{self.link_port if listener == 'DISTANT' else self.ports[listener]}"

    def _launch(self, **options):
        java = [*JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{self._jars}/*"]
        properties = self.folder / "server.properties"
        if not self.data.exists():
            properties.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
            users = [
                f"--add-scram=SCRAM-SHA-{bits}=[name={self.username},password={self.password}]"
                for bits in (256, 512)
            ]
            layout = ["format", f"--cluster-id={self._cluster_id}", "--config", properties, *users]
            subprocess.run([*java, "kafka.tools.StorageTool", *layout], check=True, **options)
        return subprocess.Popen([*java, "kafka.Kafka", properties], **options)

    def _properties(self):
        certificate, key = certificates.issue(self.folder, "broker")
        (identity := self.folder / "identity.pem").write_text(key.read_text() + certificate.read_text())
        scram, copies = LOGIN_MODULE.format("scram.ScramLoginModule", ""), len(self._nodes)
        return {
            "node.id": self.number,
            "process.roles": "broker,controller",
            "log.dirs": self.data,
            "controller.quorum.voters": ",".join(
                f"{each.number}@{each.address('CONTROLLER')}" for each in self._nodes
            ),
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in self.ports.items()),
            "advertised.listeners": ",".join(f"{name}://{self.address(name)}" for name in LISTENERS),
            "listener.security.protocol.map": ",".join(map(":".join, LISTENERS.items())),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": identity,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.certificate.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.login.plain.sasl.jaas.config": LOGIN_MODULE.format(
                "plain.PlainLoginModule", f' user_{self.username}="{self.password}"'
            ),
            "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": min(copies, 2),
            # The rest only saves time.
            "offsets.topic.num.partitions": copies,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "num.network.threads": 1,
            "log.cleaner.dedupe.buffer.size": 2**21,
            # A lone broker that was killed cannot come back until its session has run out.
            **(
                {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
                if copies == 1
                else {}
            ),
        }

    def _answers(self):
        """It listens long before it serves."""
        if not super()._answers():
            return False
        with closing(KafkaAdminClient(bootstrap_servers=self.bootstrap, bootstrap_timeout_ms=120_000)):
            return True


class KafkaCluster(KafkaAddress):
    def __init__(self, folder, size=3):
        self.brokers = [Kafka(folder / str(number), number) for number in range(1, size + 1)]
        super().__init__(",".join(each.bootstrap for each in self.brokers))
        cluster_id = _cluster_id()
        for broker in self.brokers:
            broker.join(self.brokers, cluster_id)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        """Together, as none serves until most of them are up."""
        with ThreadPoolExecutor(len(self.brokers)) as pool:
            list(pool.map(Kafka.start, self.brokers))

    def stop(self):
        for broker in self.brokers:
            broker.stop()

    def partitions(self, topic):
        with self.admin() as admin:
            (described,) = admin.describe_topics([topic])
        return sorted(described["partitions"], key=lambda each: each["partition_index"])

    def leader(self, topic, partition):
        return self.brokers[self.partitions(topic)[partition]["leader_id"] - 1]


def _cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
