"""Imitations of InfluxDB 2 and 3, which cannot be installed here. They keep lines, and run no query.

The statuses and words are from `http/legacy`, `http/points` and `v1/coordinator` in the source of version 2,
and from `iox_v1_query_api` and `iox_query_influxql` in that of version 3.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.servers.process import HOST


def failed_statement(message):
    return 200, {"results": [{"statement_id": 0, "error": message}]}


class Imitation:
    """`lines` is None while there is no bucket. `answers` replaces, by path, what the server would say.

    Each is a function of the request's body, which gives a status and a body, or None to leave it to the
    server. With the status None, the server hangs up.
    """

    username, token, version = "", "a-token", None

    def __init__(self):
        self.lines, self.requests, self.answers = set(), [], {}
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                path = urlsplit(self.path).path
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                server.requests.append(path)
                given = server.answers.get(path, lambda _: None)(body)
                status, content = given or getattr(server, path.strip("/"))(body)
                if status is None:
                    return
                self.send_response(status)
                if server.version:
                    self.send_header("X-Influxdb-Version", server.version)
                self.end_headers()
                self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class InfluxDB2(Imitation):
    """It cannot parse the lines that hold the text `unparsable`."""

    version, unparsable = "v2.9.1", "\n"

    def ping(self, _):
        return 204, ""

    def write(self, body):
        if self.lines is None:
            return 404, {"code": "not found", "message": "no dbrp mapping found"}
        lines = body.split("\n")
        if bad := [
            f"unable to parse '{line}': invalid field format" for line in lines if self.unparsable in line
        ]:
            return 400, {"code": "invalid", "message": "\n".join(bad)}
        self.lines.update(lines)
        return 204, ""

    def query(self, body):
        if parse_qs(body)["q"][0].startswith("CREATE"):
            return failed_statement("not implemented: CREATE DATABASE")
        if self.lines is None:
            return failed_statement(
                "no dbrp mappings found: db=air, rp=, please check to make sure db and rp exist"
            )
        return 200, {}


class InfluxDB3(Imitation):
    """It makes a database at the first write."""

    def ping(self, _):
        return 200, {"product_name": "InfluxDB 3 Core", "version": "3.12.0"}

    def write(self, body):
        self.lines = {*(self.lines or ()), *body.split("\n")}
        return 204, ""

    def query(self, _):
        if self.lines is None:
            return failed_statement("Cannot retrieve database: External error: database not found: air")
        return failed_statement("datafusion error: This feature is not implemented: DELETE")
