"""Speaks to a server of the kind clickhouse."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class ClickHouseError(Exception):
    pass


def quote(name):
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def post(port, path, body, headers=None):
    """Gives the status and the body of the answer."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.read()
    finally:
        connection.close()


def sql(server, statement):
    """Gives the rows of one statement as tuples."""
    has_rows = statement.split()[0] in ("SELECT", "DESCRIBE")
    statement += " FORMAT JSONCompactEachRow" * has_rows
    status, answer = post(server.port, "/", statement.encode())
    if status != 200:
        raise ClickHouseError(answer.decode(errors="replace"))
    return [tuple(json.loads(row)) for row in answer.splitlines()] if has_rows else []


class Gateway:
    """Stands before a server, lists the statements that pass, and lets a test answer them itself.

    `intercept` is given each statement and the request's headers. It returns None to pass it on,
    or a status and a text. `alter` may change the answer to a statement."""

    def __init__(self, server, context=None):
        self.statements, self.paths = [], []
        self.intercept = lambda statement, headers: None
        self.alter = lambda statement, answer: answer
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                in_url = parse_qs(urlsplit(self.path).query).get("query")
                statement = in_url[0] if in_url else body.decode()
                gateway.statements.append(statement)
                gateway.paths.append(self.path)
                passed = {k: v for k, v in self.headers.items() if k == "Content-Encoding"}
                status, answer = gateway.intercept(statement, self.headers) or post(
                    server.port, self.path, body, passed
                )
                answer = gateway.alter(statement, answer)
                self.send_response(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        self.listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.listener.handle_error = lambda *_: None  # a client that is killed
        if context:
            self.listener.socket = context.wrap_socket(self.listener.socket, server_side=True)
        self.port = self.listener.server_port
        self.url = f"clickhouse://default@127.0.0.1:{self.port}"
        threading.Thread(target=self.listener.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown()
        self.listener.server_close()
