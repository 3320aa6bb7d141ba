"""A bucket in a real MinIO, and a relay before it that can meddle with each request."""

import contextlib
import gzip
import hashlib
import hmac
import http.client
import os
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote
from xml.etree import ElementTree

from harness.job import parse_events

KEY_ID, SECRET = "tailrace", "tailrace-secret"
STATE = "_tailrace.state/"


def exchange(port, method, target, headers, body):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        link.request(method, target, body, headers)
        response = link.getresponse()
        return response.status, response.getheaders(), response.read()


def sign(method, path, query, headers, service):
    """AWS Signature Version 4. The headers are in lower case, and sorted."""
    now, names = headers["x-amz-date"], ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join([method, path, query, lines, names, headers["x-amz-content-sha256"]])
    scope, key = f"{now[:8]}/us-east-1/{service}/aws4_request", f"AWS4{SECRET}".encode()
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    credential = f"Credential={KEY_ID}/{scope}"
    return f"AWS4-HMAC-SHA256 {credential}, SignedHeaders={names}, Signature={key.hex()}"


def send(server, method, path, query=None, body=b"", service="s3"):
    query = "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted((query or {}).items()))
    headers = {
        "content-type": "application/x-www-form-urlencoded" if service == "sts" else "text/plain",
        "host": f"127.0.0.1:{server.port}",
        "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
        "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
    }
    headers["authorization"] = sign(method, quote(path), query, headers, service)
    status, _, answer = exchange(server.port, method, f"{quote(path)}?{query}", headers, body)
    if status == 404:
        raise FileNotFoundError(answer)
    assert status < 300, answer
    return answer


class Bucket:
    """A new bucket, which becomes the job's sink."""

    def __init__(self, server, job, path="events.jsonl"):
        self.server, self.job, self.name = server, job, f"b-{uuid.uuid4().hex[:12]}"
        self.request("PUT")
        self.aim(path)
        job.settings["sink.s3.endpoint"] = server.url
        job.environment |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}

    def aim(self, path):
        self.job.sink = f"s3://{self.name}/{path}"

    def request(self, method, key=None, body=b"", **query):
        path = f"/{self.name}/{key}" if key else f"/{self.name}"
        query = {name.replace("_", "-"): value for name, value in query.items()}
        return send(self.server, method, path, query, body)

    def all_keys(self, prefix=""):
        keys, more = [], {}
        while True:
            page = ElementTree.fromstring(self.request("GET", list_type="2", prefix=prefix, **more))
            keys += [key.text for key in page.findall("{*}Contents/{*}Key")]
            more = {"continuation_token": page.findtext("{*}NextContinuationToken")}
            if not more["continuation_token"]:
                return keys

    def objects(self, prefix=""):
        return [key for key in self.all_keys(prefix) if STATE not in key]

    def state_keys(self):
        return [key for key in self.all_keys() if STATE in key]

    def get(self, key):
        return self.request("GET", key)

    def put(self, key, body):
        self.request("PUT", key, body)

    def delete(self, *keys):
        for key in keys:
            self.request("DELETE", key)

    def uploads(self):
        """The key and id of each that is open. MinIO lists those of all its buckets."""
        own = []
        for each in ElementTree.fromstring(self.request("GET", uploads="")).findall("{*}Upload"):
            key, upload = each.findtext("{*}Key"), each.findtext("{*}UploadId")
            with contextlib.suppress(FileNotFoundError):
                self.request("GET", key, uploadId=upload)
                own.append((key, upload))
        return own

    def abort_uploads(self, prefix=""):
        for key, upload in self.uploads():
            if key.startswith(prefix):
                self.request("DELETE", key, uploadId=upload)

    def text(self, key):
        return gzip.decompress(self.get(key)) if key.endswith(".gz") else self.get(key)

    def events(self, prefix=""):
        return [event for key in self.objects(prefix) for event in parse_events(self.text(key))]

    def read_parquet(self, folder):
        """Through Arrow's own client of S3."""
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        from pyarrow import fs, parquet

        keys = {"access_key": KEY_ID, "secret_key": SECRET, "region": "us-east-1"}
        system = fs.S3FileSystem(endpoint_override=self.server.url, **keys)
        return parquet.read_table(f"{self.name}/{folder}", filesystem=system)

    def session(self):
        """Temporary credentials, in the form that a command prints."""
        form = b"Action=AssumeRole&Version=2011-06-15"
        answer = ElementTree.fromstring(send(self.server, "POST", "/", body=form, service="sts"))
        return {part.tag.split("}")[1]: part.text for part in answer.find(".//{*}Credentials")}


def refusal(status, code, more=""):
    return status, [], f"<Error><Code>{code}</Code><Message>No.</Message>{more}</Error>".encode()


CUT = "the connection is closed without an answer"


@dataclass
class Request:
    port: int
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def key(self):
        return "/".join(unquote(self.target.partition("?")[0]).split("/")[2:])

    @property
    def kind(self):
        query = parse_qs(self.target.partition("?")[2], keep_blank_values=True)
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}.get(self.method, "parts")
        if "uploads" in query:
            return "begin" if self.method == "POST" else "uploads"
        if self.method == "PUT":
            return "probe" if "/probe" in self.key else "commit"
        return self.method.lower() if self.key else "list"

    def forward(self):
        return exchange(self.port, self.method, self.target, self.headers, self.body)


class Relay:
    """Becomes the job's endpoint. `meddle` may return an answer or CUT, in place of MinIO's."""

    def __init__(self, bucket, tls=None):
        self.meddle, self.seen = lambda request: None, []
        relay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                length = int(self.headers.get("Content-Length", 0))
                body = self.rfile.read(length)
                headers = {k.lower(): v for k, v in self.headers.items() if k != "Expect"}
                request = Request(bucket.server.port, self.command, self.path, headers, body)
                relay.seen.append(request.kind)
                answer = CUT if len(body) < length else relay.meddle(request) or request.forward()
                self.close_connection = answer is CUT
                if answer is not CUT:
                    self.answer(*answer)

            def answer(self, status, headers, body):
                self.send_response_only(status)
                for name, value in headers:
                    if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            def handle(self):
                with contextlib.suppress(OSError):  # the job has been killed
                    super().handle()

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve  # noqa: N815

        class Listener(ThreadingHTTPServer):
            request_queue_size = 64

        self.listener = Listener(("127.0.0.1", 0), Handler)
        if tls:
            self.listener.socket = tls.wrap_socket(self.listener.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.listener.server_port}"
        bucket.job.settings["sink.s3.endpoint"] = self.url
        threading.Thread(target=self.listener.serve_forever, args=(0.02,), daemon=True).start()

    def once(self, is_wanted, act):
        """Acts on the first such request, and returns an event that is set once it has."""
        is_taken, done = threading.Lock(), threading.Event()

        def meddle(request):
            if not is_wanted(request) or not is_taken.acquire(blocking=False):
                return None
            try:
                return act(request)
            finally:
                done.set()

        self.meddle = meddle
        return done

    def close(self):
        self.listener.shutdown()
        self.listener.server_close()
