"""Logging in, grants, TLS, and servers that are not set up for capture."""

import functools
import socket
from urllib.parse import urlsplit

import pytest
from harness.certificates import SIGNED, make_certificate
from harness.check import Report
from harness.job import only_error
from harness.parquet import files_in, folder_of, write_parquet
from harness.s3 import Bucket
from harness.target import make_target
from harness.traffic import create_table

PASSWORD = "s3cret-word"


@pytest.fixture
def job(db, job):
    create_table(db, "t", 2)
    return job


def test_the_documented_grants_are_enough_and_the_password_stays_secret(db, job):
    job.source = db.user(*db.documented_grants())
    log = job.run().log
    db.sql("UPDATE t SET v = 1")
    log += job.run().log
    assert job.ops() == "rruu" and "warning" not in log
    stored = b"".join(path.read_bytes() for path in (job.home / "tailrace.state").iterdir())
    assert PASSWORD not in log and PASSWORD.encode() not in stored


@pytest.mark.parametrize("missing", ["REPLICATION SLAVE", "REPLICATION CLIENT", "RELOAD", "SELECT"])
def test_a_missing_grant_is_named_with_its_remedy(db, job, missing):
    job.source = db.user(*(g for g in db.documented_grants() if not g.startswith(missing)))
    message = job.fails(2)
    assert not job.output.exists() and not (job.home / "tailrace.state").exists()
    remedy = message[message.index(f"GRANT {missing} ON") :]
    db.sql(remedy.replace("db.*", f"{db.name}.*"))
    job.run()
    assert job.ops() == "rr"


def test_a_grant_on_some_columns_does_not_pass_for_the_table(db, job):
    job.source = db.user(f"SELECT (id, v) ON {db.name}.t", *db.documented_grants()[1:])
    message = job.fails(2)
    assert job.events() == []
    db.sql(message[message.index("GRANT SELECT ON") :])
    job.run()
    assert list(job.events()[0]["after"]) == ["id", "v", "pad"]


@pytest.mark.parametrize("sink", ["parquet", "s3", "database"])
def test_a_snapshot_tells_a_lost_grant_from_a_dropped_table(db, job, shared_server, request, sink):
    db.sql("CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t")
    grants = [f"SELECT ON {db.name}.{table}" for table in "tu"]
    job.source = db.user(*grants, *db.documented_grants()[1:])
    user, snapshot = f"{urlsplit(job.source).username}@'%'", ("--mode", "snapshot")
    if sink == "parquet":
        write_parquet(job)
        read = functools.partial(files_in, folder_of(job, "u"))
    elif sink == "s3":
        bucket = Bucket(shared_server("minio"), job, "{table}/part.jsonl")
        read = functools.partial(bucket.objects, "u/")
    else:
        target = make_target(db.server, job)
        request.addfinalizer(target.close)
        read = functools.partial(target.sql, f"SELECT * FROM {target.home}.u")

    def assert_refused():
        last = read()
        db.sql(f"REVOKE {grants[1]} FROM {user}")
        message = job.fails(2, *snapshot)
        assert "u no longer shows" in message and last and read() == last
        assert "u no longer shows" in Report(job, *snapshot, code=2).failures[0]
        db.sql(message[message.index("GRANT SELECT ON") :])

    job.run(*snapshot)
    assert_refused()
    if sink != "database":  # a load that is killed before its boundary has no table on record
        db.sql("LOCK TABLES t WRITE")
        running = job.start(*snapshot)
        job.await_phase(running, "snapshot")
        running.kill()
        db.sql("UNLOCK TABLES")
        assert_refused()
    db.sql("DROP TABLE u")
    job.run(*snapshot)
    assert not read()
    db.sql(f"REVOKE {grants[1]} FROM {user}")
    job.run(*snapshot)


def test_a_table_outside_innodb_needs_lock_tables(db, job):
    create_table(db, "isam", 1, "ENGINE = MyISAM")
    job.source = db.user(*db.documented_grants())
    message = job.fails(2)
    db.sql(message[message.index("GRANT SELECT, LOCK TABLES ON") :])
    job.run()
    assert job.ops() == "rrr"


def test_a_wrong_password(db, job):
    job.source = db.user(*db.documented_grants()).replace(PASSWORD, "wrong-word")
    done = job.run(code=2)
    assert "Access denied" in only_error(done) and "source.passwordFile" in only_error(done)
    assert "wrong-word" not in done.log and len(done.log.splitlines()) == 1


def test_each_way_to_give_the_password(db, job):
    job.source = db.user(*db.documented_grants()).replace(f":{PASSWORD}", "")
    (job.home / "password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    job.run(env={"MYSQL_PWD": PASSWORD})
    job.run("--set", "source.passwordFile=password", env={"MYSQL_PWD": "other"})
    job.run("--set", "source.password=${SECRET}", env={"SECRET": PASSWORD})
    job.run(code=2)


def test_a_server_that_is_not_there(job):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        job.source = f"mysql://root@127.0.0.1:{unused.getsockname()[1]}"
        assert "Check the host and port" in job.fails(1)


def test_each_pattern_must_match_a_table(db, job):
    job.tables = f"{db.name}.t,{db.name}.typo*"
    assert f"the pattern '{db.name}.typo*' matches no table" in job.fails(2)


@pytest.mark.parametrize("value", ["STATEMENT", "MIXED"])
def test_a_binlog_that_is_not_of_rows(job, set_global, value):
    set_global("binlog_format", value)
    assert f"is {value}, and tailrace needs ROW. Run: SET GLOBAL binlog_format" in job.fails(2)


def test_a_binlog_that_is_off(private_job):
    assert "binlog is off" in private_job("--skip-log-bin").fails(2)


def test_a_database_that_the_binlog_leaves_out(private_job):
    job = private_job("--binlog-do-db=elsewhere")
    create_table(job.db, "t", 1)
    assert "binlog-do-db" in job.fails(2)


@pytest.mark.smoke
@pytest.mark.tls
@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("mode", ["disabled", "required"])
def test_caching_sha2_password_with_a_cold_cache(db, job, mode):
    job.source = db.user(*db.documented_grants())
    plugins = db.sql("SELECT DISTINCT plugin FROM mysql.user WHERE user LIKE 'u%'")
    assert plugins == (("caching_sha2_password",),)
    db.sql("FLUSH PRIVILEGES")
    job.run("--set", f"source.tls.mode={mode}")
    assert job.ops() == "rr"


@pytest.mark.smoke
@pytest.mark.tls
def test_each_tls_mode(private_job, tmp_path):
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "stranger")
    make_certificate(tmp_path, "client", *SIGNED)
    make_certificate(tmp_path, "db", *SIGNED, "-addext", "subjectAltName=DNS:localhost")
    files = {"ca": "ca.pem", "cert": "db.pem", "key": "db.key"}
    job = private_job(*(f"--ssl-{option}={tmp_path / name}" for option, name in files.items()))
    db = job.db
    create_table(db, "t", 1)
    job.sink = "-"

    def works(source, **tls):
        job.source = source
        job.settings = {f"source.tls.{key}": value for key, value in tls.items()}
        assert job.run("--state", f"state-{len(list(tmp_path.iterdir()))}").stdout.count(b"\n") == 1

    def refused(source, **tls):
        job.source = source
        job.settings = {f"source.tls.{key}": value for key, value in tls.items()}
        assert "tls" in job.fails(2).lower()

    by_address = db.user(*db.documented_grants(), options="REQUIRE SSL")
    by_name = by_address.replace("127.0.0.1", "localhost")
    works(by_address)
    works(by_address, mode="required")
    works(by_address, mode="verify-ca", ca="ca.pem")
    works(by_name, mode="verify-identity", ca="ca.pem")
    refused(by_address, mode="disabled")
    refused(by_address, mode="verify-ca", ca="stranger.pem")
    refused(by_name, mode="verify-identity", ca="stranger.pem")
    refused(by_address, mode="verify-identity", ca="ca.pem")
    with_certificate = db.user(*db.documented_grants(), options="REQUIRE X509")
    works(with_certificate, cert="client.pem", key="client.key")
    refused(with_certificate, mode="required")


@pytest.mark.smoke
@pytest.mark.tls
def test_required_tls_never_falls_back(private_job, kind):
    job = private_job("--skip-ssl" if kind == "mariadb" else "--tls-version=")
    create_table(job.db, "t", 1)
    assert "tls" in job.fails(2, "--set", "source.tls.mode=required").lower()
    # On MySQL, a new user's first login needs the password itself, encrypted with the RSA key.
    job.source = job.db.user(*job.db.documented_grants())
    job.run()
    assert job.ops() == "r"
