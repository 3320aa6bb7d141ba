"""Retention is what the server or its hosting service says, or else is unknown."""

import json

import pytest
from harness.job import tailrace
from harness.proxy import Proxy
from harness.web import Site


def checked(job):
    """The verdict and the message of check's one finding on retention."""
    done = tailrace("check", "--json", *job.arguments()[1:], cwd=job.home)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    [found] = [line for line in lines if "its retention" in line.get("message", "")]
    return found["level"], found["message"]


def shown(job):
    site = Site(job)
    job.await_caught_up(site.running)
    retention, metrics = site.status()["retention"], site.metrics()
    site.running.stop()
    assert "no limit" not in retention["text"]
    names = ("seconds", "bytes")
    assert all(metrics.get(f"binlog_retention_{name}") == retention[name] for name in names)
    assert ("binlog_retention_left_seconds" in metrics) == (retention["leftSeconds"] is not None)
    return retention


@pytest.mark.servers("mariadb-11.8")
def test_a_limit_on_size_leaves_the_time_unknown(followed, set_global):
    set_global("max_binlog_total_size", 1 << 40)
    level, message = checked(followed)
    assert level == "warn" and "max_binlog_total_size" in message
    retention = shown(followed)
    assert [retention[key] for key in ("seconds", "bytes", "leftSeconds")] == [None, 1 << 40, None]
    set_global("binlog_expire_logs_seconds", 86400)
    retention = shown(followed)
    assert (retention["seconds"], retention["leftSeconds"]) == (86400, None)
    assert retention["text"].endswith("at most 1048576.0 MiB of binlog, for at most 1 d.")


@pytest.fixture
def rds(db):
    """The table and the procedure that RDS adds to a server."""
    db.sql(
        "SET sql_log_bin = 0;"
        "CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100));"
        "INSERT INTO mysql.rds_configuration"
        " VALUES ('source delay', '0'), ('binlog retention hours', NULL);"
        "CREATE PROCEDURE mysql.rds_show_configuration()"
        " SELECT name, value, 'about' AS description FROM mysql.rds_configuration"
    )
    yield
    db.sql("DROP TABLE mysql.rds_configuration; DROP PROCEDURE mysql.rds_show_configuration")


def test_rds_is_asked_for_its_own_setting(db, followed, rds):
    job, grants = followed, db.documented_grants()
    job.source = db.user(*grants, "EXECUTE ON PROCEDURE mysql.rds_show_configuration")
    level, message = checked(job)
    assert level == "warn" and "is not set" in message and "rds_set_configuration" in message
    retention = shown(job)
    assert (retention["seconds"], retention["leftSeconds"]) == (0, 0)

    db.sql("UPDATE mysql.rds_configuration SET value = 48 WHERE value IS NULL")
    assert checked(job) == ("pass", "its retention is 2 days")
    job.source = db.user(*grants, "SELECT ON mysql.rds_configuration")
    assert shown(job)["seconds"] == 48 * 3600

    job.source = db.user(*grants, "SELECT (name) ON mysql.rds_configuration")
    level, message = checked(job)
    assert level == "warn" and "is unknown" in message
    retention = shown(job)
    assert (retention["seconds"], retention["leftSeconds"]) == (None, None)
    db.sql(message.partition("run: ")[2])
    assert checked(job)[0] == "pass"


@pytest.mark.servers("mysql-8.4")
def test_no_expiry_on_azure_is_no_retention(db, followed, set_global):
    set_global("binlog_expire_logs_seconds", 0)
    followed.settings["source.tls.mode"] = "disabled"
    with Proxy(db.server) as proxy:
        # One variable's name becomes that of a variable which only Azure has.
        proxy.alter = lambda data: data.replace(
            b"\x0fmax_binlog_size\x0a", b"\x0daad_auth_only\x0c00"
        )
        followed.source = proxy.url
        level, message = checked(followed)
        assert level == "warn" and "in Azure" in message
        assert shown(followed)["text"].startswith("No binlog retention is set")
