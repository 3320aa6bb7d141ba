"""On loopback, the routes answer no name that a web site could have pointed there."""

import http.client
import socket

import pytest
from harness.web import Routes, Site

pytestmark = pytest.mark.servers("mysql-8.4")
FOREIGN = ["evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example", "[evil.example]"]
FOREIGN += ["evillocalhost", ""]
OWN = ["localhost", "LocalHost.:9464", "job.localhost", "127.0.0.1:1", "[::1]:9464", "10.1.2.3"]
OWN += [socket.gethostname(), None]


def ask(site, path, host):
    connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=60)
    connection.putrequest("GET", path, skip_host=True)
    if host is not None:
        connection.putheader("Host", host)
    connection.endheaders()
    reply = connection.getresponse()
    text = reply.read().decode()
    connection.close()
    return reply.status, text


def assert_guards(site, paths):
    site.await_readiness(200)
    for path in paths:
        for host in OWN:
            assert ask(site, path, host)[0] == 200, (path, host)
        for host in FOREIGN:
            code, text = ask(site, path, host)
            assert code == 403 and "Host: localhost" in text, (path, host)
    assert [ask(site, path, FOREIGN[0])[0] for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_job_refuses_a_foreign_host(followed):
    assert_guards(Site(followed), ["/", "/status", "/history", "/metrics"])


def test_a_worker_refuses_a_foreign_host(db, group):
    db.sql("CREATE TABLE a (id INT PRIMARY KEY)")
    group.write("a")
    worker = group.start("--listen", "0")
    site = Routes(worker.running)
    site.until(lambda status: status["jobs"] and (status["jobs"][0]["live"] or {}).get("ready"))
    assert_guards(site, ["/", "/status", "/metrics", f"/jobs/{group.name_of('a')}/status"])
    worker.running.stop()
