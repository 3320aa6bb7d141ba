"""Serves ClickHouse's own engine, which the package chdb embeds, over the server's HTTP interface.

usage: clickhouse_front.py FOLDER PORT

SQL, formats, merges and errors are the engine's. Logins and the settings in a URL are ignored."""

import contextlib
import queue
import re
import sys
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import zstandard
from chdb.session import Session

PIECE_BYTES = 1 << 20
idle_sessions: queue.SimpleQueue[Session] = queue.SimpleQueue()


@contextlib.contextmanager
def session() -> Iterator[Session]:
    """A session runs one statement at a time."""
    try:
        taken = idle_sessions.get_nowait()
    except queue.Empty:
        taken = Session(sys.argv[1])
    try:
        yield taken
    finally:
        idle_sessions.put(taken)


def insert(statement: str, pieces: Iterator[bytes]) -> bytes:
    head, _, format_name = statement.rpartition(" FORMAT ")
    with session() as engine:
        stream = engine.send_insert(head, format_name)
        try:
            for piece in pieces:
                stream.append(piece)
            stream.finish()
        finally:
            stream.close()
    return b""


def query(statement: str) -> bytes:
    with session() as engine:
        return bytes(engine.query(statement, "TabSeparated").bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def chunks(self) -> Iterator[bytes]:
        while length := int(self.rfile.readline(), 16):
            yield self.rfile.read(length)
            self.rfile.readline()
        self.rfile.readline()

    def read_body(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"] == "chunked":
            return self.chunks()
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client has gone")
        if self.headers["Content-Encoding"] == "zstd":
            return zstandard.ZstdDecompressor().read_to_iter(body, write_size=PIECE_BYTES)
        return iter([body])

    def do_POST(self) -> None:
        statement = parse_qs(urlsplit(self.path).query).get("query", [""])[0]
        try:
            pieces = self.read_body()
            if statement.startswith("INSERT"):
                answer = insert(statement, pieces)
            else:
                answer = query(statement + b"".join(pieces).decode())
            self.send_response(200)
        except Exception as error:
            answer = f"{error}\n".encode(errors="replace")
            self.send_response(500)
            if code := re.match(r"Code: (\d+)", str(error)):
                self.send_header("X-ClickHouse-Exception-Code", code[1])
        self.send_header("Content-Length", str(len(answer)))
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    query("SELECT 1")
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
