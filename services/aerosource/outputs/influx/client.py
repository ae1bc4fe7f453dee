"""Talk to InfluxDB through `/write` and `/query`, which versions 1 and 2 both serve."""

import logging
import ssl
from collections.abc import Sequence

from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3 import make_headers
from urllib3.exceptions import HTTPError

from aerosource.config.servers import INFLUXDB_TOKEN, InfluxSettings, secret
from aerosource.errors import InputError, ServerError
from aerosource.outputs.influx.answers import Answer, Cause
from aerosource.outputs.influx.protocol import EMPTY_DELETION, Point, creation

LINES_AT_ONCE = 5000  # the batch size that InfluxDB advises
FEWEST_AT_ONCE = 100  # lines, to which a request that does not arrive is cut down
WRITE_TIMEOUT = 20  # s for one request
QUERY_TIMEOUT = 300  # s; deleting years of a station takes a while
_log = logging.getLogger(__name__)


class SetupError(ServerError):
    """It lasts until somebody changes InfluxDB or the settings."""


class NoDatabaseError(SetupError):
    pass


class NotAllowedError(SetupError):
    pass


class UnsupportedError(SetupError):
    pass


class Influx:
    """`refused_writes` counts the writes that lost points. `refusal` is InfluxDB's reason for the last."""

    def __init__(self, settings: InfluxSettings) -> None:
        self.refused_writes = 0
        self.refusal = ""
        self._settings = settings
        self._place = f"InfluxDB at {settings.url}"
        self._lines_at_once = LINES_AT_ONCE
        self._retention_told = False
        if settings.ca_file:
            try:
                ssl.create_default_context(cafile=settings.ca_file)
            except OSError as error:
                raise InputError(f"[influxdb]: {settings.ca_file} must be a PEM file: {error}") from None
        self._client = InfluxDBClient(settings.url.rstrip("/"), ssl_ca_cert=settings.ca_file)
        token = secret(INFLUXDB_TOKEN, needed_by="[influxdb] username" if settings.username else None)
        self._headers = {"Authorization": f"Token {token}"} if token else {}
        if settings.username:
            basic = make_headers(basic_auth=f"{settings.username}:{token}")
            self._headers = {"Authorization": basic["authorization"]}

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def check(self, timeout: float = QUERY_TIMEOUT) -> None:
        """Raise `ServerError` unless the database exists, and we can delete from it. This changes nothing.

        Writing alone shows too little: a view from which nothing can be deleted keeps withdrawn values.
        """
        version = self._ask("GET", "/ping", min(timeout, WRITE_TIMEOUT)).major_version
        if version is not None and version >= 3:
            raise self._unsupported(f"is version {version}")
        try:
            answer = self._query([EMPTY_DELETION], timeout)
        except NotAllowedError:
            # In InfluxDB 1 a user's rights go with the database, and only a write says that it has gone.
            if (answer := self._post_lines([], timeout)).cause == Cause.NO_DATABASE:
                raise self._failure(answer) from None
            raise
        if any("series" in result for result in answer.results):  # VictoriaMetrics answers every query so
            raise self._unsupported("only imitates InfluxDB")

    def write(self, points: Sequence[Point]) -> None:
        """Write every point that InfluxDB will ever take, and tell of the others."""
        lines, refusals = [point.line for point in points], list[Answer]()
        first = 0
        while first < len(lines):
            some = lines[first : first + self._lines_at_once]
            refusals += self._write(some)
            first += len(some)
        if len(lines) > self._lines_at_once:
            self._lines_at_once = min(self._lines_at_once * 11 // 10, LINES_AT_ONCE)
        self._tell(refusals)

    def run(self, statements: Sequence[str]) -> None:
        if statements:
            self._query(statements, QUERY_TIMEOUT)

    def create_database(self) -> bool:
        """Return whether that worked. Only an administrator of InfluxDB 1 can do it."""
        try:
            self.run([creation(self._settings.database)])
        except ServerError:
            return False
        return True

    def _write(self, lines: Sequence[str]) -> list[Answer]:
        """Return the refusals. A request that is refused as a whole is halved, down to the lines at fault."""
        half = (len(lines) + 1) // 2
        try:
            answer = self._post_lines(lines, WRITE_TIMEOUT)
        except ServerError:
            # On a slow link the same request would never arrive, and a proxy may hang up on a large one.
            self._send_at_most(half)
            raise
        if answer.status == 204:
            return []
        cause = answer.cause
        if cause in (Cause.BAD_POINT, Cause.TOO_LARGE) and len(lines) > 1:
            if cause == Cause.TOO_LARGE:
                self._send_at_most(half)
            return self._write(lines[:half]) + self._write(lines[half:])
        if cause in (Cause.BAD_POINT, Cause.TOO_LARGE, Cause.SOME_REFUSED, Cause.TOO_OLD):
            return [answer]
        raise self._failure(answer)

    def _post_lines(self, lines: Sequence[str], timeout: float) -> Answer:
        body = "\n".join(lines).encode() or b"\n"
        return self._ask("POST", "/write", timeout, "text/plain; charset=utf-8", body=body)

    def _send_at_most(self, lines: int) -> None:
        """For now. Each batch that arrives whole lets the requests of the next be a tenth larger."""
        self._lines_at_once = min(self._lines_at_once, max(lines, FEWEST_AT_ONCE))

    def _tell(self, refusals: Sequence[Answer]) -> None:
        """A retention period is the operator's choice, so the points that it drops are no fault."""
        faults = [each for each in refusals if each.cause != Cause.TOO_OLD]
        if faults:
            self.refused_writes += 1
            self.refusal = str(faults[0])
            _log.error("InfluxDB refused some points, and took the others. It answered %s", self.refusal)
        if len(faults) < len(refusals) and not self._retention_told:
            self._retention_told = True
            _log.warning(
                "InfluxDB drops the hours that are older than the retention period of '%s'. To see them, "
                "lengthen that period, and run 'aerosource influxdb rebuild'",
                self._settings.database,
            )

    def _query(self, statements: Sequence[str], timeout: float) -> Answer:
        form = [("q", ";".join(statements))]
        answer = self._ask("POST", "/query", timeout, "application/x-www-form-urlencoded", post_params=form)
        if answer.status == 200 and answer.content is not None and not answer.errors:
            return answer
        if answer.message == "not executed" and len(statements) > 1:
            self._query(statements[:1], timeout)  # in a batch, InfluxDB 1 hides the cause behind those words
        raise self._failure(answer)

    def _ask(
        self, method: str, path: str, timeout: float, kind: str = "text/plain", **content: object
    ) -> Answer:
        try:
            response = self._client.api_client.call_api(  # type: ignore[no-untyped-call]
                path,
                method,
                query_params=[("db", self._settings.database), ("precision", "s")],
                header_params=self._headers | {"Content-Type": kind, "Accept": "application/json"},
                _preload_content=False,
                _return_http_data_only=True,
                _request_timeout=int(1000 * timeout),
                **content,
            )
            status, body, version = response.status, response.data, response.headers.get("X-Influxdb-Version")
        except ApiException as error:
            if not error.status:  # as after a failed TLS handshake
                raise ServerError(f"{self._place} cannot be reached: {error.reason}") from None
            status, body, version = error.status, error.body or str(error.reason), None
        except HTTPError as error:
            raise ServerError(f"{self._place} cannot be reached: {error}") from None
        return Answer(
            status, body.decode(errors="replace") if isinstance(body, bytes) else body, version or ""
        )

    def _failure(self, answer: Answer) -> ServerError:
        name, said = self._settings.database, f"answered {answer}"
        if answer.cause == Cause.CANNOT_DELETE:
            return self._unsupported(f"is version 3 (it {said})")
        if answer.cause == Cause.NO_DATABASE:
            return NoDatabaseError(
                f"{self._place} has no database or bucket '{name}' that may be used (it {said}). In InfluxDB "
                "1, create that database, with a default retention policy. In InfluxDB 2, create that bucket "
                "or map the name to one ('influx v1 dbrp create --default'), and let the token read and "
                "write it. All results are then sent"
            )
        if answer.cause == Cause.NOT_ALLOWED:
            return NotAllowedError(
                f"{self._place} {said}. Check {INFLUXDB_TOKEN} and [influxdb] username, and that they may "
                f"read and write '{name}'"
            )
        if answer.content is None and answer.status < 500 and answer.status not in (408, 429):
            return SetupError(f"{self._place} {said}. That is no answer of InfluxDB's: check [influxdb] url")
        return ServerError(f"{self._place} {said}")

    def _unsupported(self, why: str) -> UnsupportedError:
        return UnsupportedError(
            f"the server at {self._settings.url} {why}, and cannot delete points. Withdrawn values and "
            "renamed sources would stay on the dashboards, so nothing is written to it. Give [influxdb] the "
            "url of an InfluxDB 1 or 2, or remove that section"
        )
