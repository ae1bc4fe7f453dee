"""The tables as they are today. `migrations/` builds them, and a test holds the two alike.

Times are UTC: `hour`, `window_end` and a draft's span count hours since 1970, `seen` nanoseconds, and
the rest seconds. Results, fits, libraries, decisions and releases are never changed once they are written.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

stations = Table(
    "stations", metadata,
    Column("station", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("runner_settings", Text),
    Column("progress", JSON(none_as_null=True)),
    Column("due_at", Double),  # from when a refitter has work here
    Column("overdue_at", Double),  # when a worker stops waiting for late instruments
    Column("last_commit", Double),  # so that commit times never tie or go back
)  # fmt: skip
files = Table(
    "files", metadata,
    Column("station", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("state", LargeBinary, nullable=False),
)  # fmt: skip
readings = Table(
    "readings", metadata,
    Column("station", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("seen", BigInteger, primary_key=True),
    Column("end", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("names", Text, nullable=False),
    Column("numbers", LargeBinary, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
settings = Table(
    "settings", metadata,
    Column("station", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("content", Text, nullable=False),
)  # fmt: skip
libraries = Table(
    "libraries", metadata,
    Column("station", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("content", Text, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
drafts = Table(
    "drafts", metadata,
    Column("station", Text, primary_key=True),
    Column("inputs", Text, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("end", BigInteger, nullable=False),
    Column("library", Text),
    Column("failure", Text, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
decisions = Table(
    "decisions", metadata,
    Column("station", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("applies", JSON),
    Column("committed", Double, nullable=False),
    Column("author", Text, nullable=False, server_default=""),
    Column("reason", Text, nullable=False, server_default=""),
)  # fmt: skip
log = Table(
    "log", metadata,
    Column("station", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("content", Text, nullable=False),
    Column("committed", Double, nullable=False),
    Column("applied", Double),  # set once
)  # fmt: skip
refits = Table(
    "refits", metadata,
    Column("station", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("inputs", Text, primary_key=True),
    Column("library", Text, nullable=False),
    Column("window_end", BigInteger, nullable=False),
    Column("hours", Integer, nullable=False),
    Column("accepted_runs", Integer, nullable=False),
    Column("misfit", Double),  # Q/Qexp
    Column("reason", Text, nullable=False),
    Column("sources", Integer, nullable=False),
    Column("numbers", LargeBinary),
    Column("sampling", JSON(none_as_null=True)),
    Column("contributions", LargeBinary),
    Column("candidates", Text),
    Column("strain", Text),  # the active a-value constraints, as JSON
    Column("committed", Double, nullable=False),
)  # fmt: skip
results = Table(
    "results", metadata,
    Column("station", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("hour", BigInteger, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("first_issue", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("library", Text, nullable=False),
    Column("refits", JSON, nullable=False),
    Column("settings", Text, nullable=False),
    Column("software", Text, nullable=False),
    Column("inputs", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("numbers", LargeBinary, nullable=False),
    Column("basis", LargeBinary, nullable=False),
    Column("origins", LargeBinary, nullable=False),
    Column("reasons", JSON, nullable=False),
    Column("committed", Double, nullable=False),
    Column("left_out", JSON(none_as_null=True)),
    Column("same_as", BigInteger),  # the hour of this commit and content that has `numbers` and `left_out`
)  # fmt: skip
days = Table(
    "days", metadata,
    Column("station", Text, primary_key=True),
    Column("day", BigInteger, primary_key=True),
    Column("occupied", Integer, nullable=False),
    Column("chemistry", Integer, nullable=False),
    Column("digests", LargeBinary, nullable=False),
    Column("scheduled", Integer, nullable=False, server_default="0"),
    Column("samples", JSON(none_as_null=True)),
)  # fmt: skip
episodes = Table(
    "episodes", metadata,
    Column("station", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("revision", BigInteger, primary_key=True),  # the station's sequence number
    Column("start", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
    Column("content", Text, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
releases = Table(
    "releases", metadata,
    Column("name", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("caveats", JSON, nullable=False),
    Column("software", Text, nullable=False),
    Column("digests", JSON, nullable=False),  # by table, the SHA-256 of all its stations as one file
    Column("committed", Double, nullable=False),
)  # fmt: skip
release_stations = Table(
    "release_stations", metadata,
    Column("name", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("end", BigInteger, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("decisions", Integer, nullable=False),  # how many had been made
    Column("revisions", LargeBinary, nullable=False),  # pairs of hour and revision
)  # fmt: skip
release_files = Table(
    "release_files", metadata,
    Column("name", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("what", Text, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),  # CSV, by gzip
)  # fmt: skip
# Two tables that spare the engine from reading the past again: each day's episodes, and the baselines.
episode_days = Table(
    "watched_days", metadata,
    Column("station", Text, primary_key=True),
    Column("day", BigInteger, primary_key=True),
    Column("content", Text, nullable=False),
)  # fmt: skip
baselines = Table(
    "usuals", metadata,
    Column("station", Text, primary_key=True),
    Column("inputs", Text, primary_key=True),
    Column("content", Text, nullable=False),
)  # fmt: skip
# The alert outbox: an alert commits with its episode, and then gets a delivery for each route.
alerts = Table(
    "alerts", metadata,
    Column("id", Text, primary_key=True),
    Column("station", Text, nullable=False),
    Column("opened", BigInteger, nullable=False),
    Column("content", Text, nullable=False),
    Column("routed", Boolean, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
deliveries = Table(
    "deliveries", metadata,
    Column("route", Text, primary_key=True),
    Column("alert", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("message", Text),  # its id, once it has been put into one
    Column("since", Double, nullable=False),  # in this state
)  # fmt: skip
silences = Table(
    "silences", metadata,
    Column("id", Text, primary_key=True),
    Column("station", Text, nullable=False),
    Column("instrument", Text),
    Column("start", Double, nullable=False),
    Column("end", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("author", Text, nullable=False, server_default=""),
)  # fmt: skip
# What people answered to episodes and faults. `episode` is one's key.
responses = Table(
    "responses", metadata,
    Column("station", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("episode", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("committed", Double, nullable=False),
)  # fmt: skip
# The InfluxDB outbox: for each day, the hours that have changed.
outbox = Table(
    "outbox", metadata,
    Column("station", Text, primary_key=True),
    Column("day", BigInteger, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("end", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
)  # fmt: skip
leases = Table(
    "leases", metadata,
    Column("task", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("until", Double, nullable=False),
)  # fmt: skip
offsets = Table(
    "offsets", metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("stored_until", BigInteger, nullable=False),
    Column("last_offset", BigInteger),
    Column("last_digest", Text),
)  # fmt: skip
# A feed's own two tables: what its files held, and the messages that Kafka has not yet taken.
feed_files = Table(
    "feed_files", metadata,
    Column("station", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("state", LargeBinary, nullable=False),
    Column("seen", BigInteger, nullable=False),
)  # fmt: skip
feed_messages = Table(
    "feed_messages", metadata,
    Column("end", BigInteger, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("seen", BigInteger, primary_key=True),
    Column("message", LargeBinary, nullable=False),
)  # fmt: skip
Index("feed_messages_by_station", feed_messages.c.station, feed_messages.c.end)
Index("episodes_by_end", episodes.c.station, episodes.c.until)
Index("alerts_by_hour", alerts.c.station, alerts.c.opened)
Index("alerts_to_route", alerts.c.routed)
Index("deliveries_by_state", deliveries.c.route, deliveries.c.state, deliveries.c.since)
Index("refits_by_window", refits.c.station, refits.c.window_end)
