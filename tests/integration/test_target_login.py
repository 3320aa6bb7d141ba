"""Connecting to a target: libpq's own settings, each TLS mode, and which faults are retried."""

import contextlib
import json
import socket
import subprocess

import pytest
from harness.job import only_error
from harness.pooler import Pooler
from harness.proxy import Proxy
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mariadb")
on_postgresql = pytest.mark.targets("postgresql")


def make_certificate(folder, name, *options):
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command = ["openssl", "req", "-x509", "-days", "2", *key, *files, *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@on_postgresql
@pytest.mark.smoke
def test_tls_is_as_the_job_says_or_else_as_libpq_is_told(db, job, target, tmp_path):
    create_table(db, "t", 1)
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "stranger")
    make_certificate(tmp_path, "db", *signed, "-addext", "subjectAltName=DNS:localhost")
    (tmp_path / "services").write_text("[strict]\nsslmode=verify-full\nsslrootcert=stranger.pem\n")
    tls = {
        "client_tls_sslmode": "allow",
        "client_tls_cert_file": "db.pem",
        "client_tls_key_file": "db.key",
    }
    files = [tmp_path / "db.pem", tmp_path / "db.key"]
    with Pooler(target.server, files=files, auth_type="plain", **tls) as pooler:

        def logins(code, host="127.0.0.1", env=None, **settings):
            """Runs the job, and gives for each login that reached the server whether it had TLS."""
            job.sink = f"postgresql://guest:guest-word@{host}:{pooler.port}/pooled"
            options = [f"--set=sink.tls.{key}={value}" for key, value in settings.items()]
            start = len(pooler.log)
            done = job.run(*options, code=code, env=env)
            assert not code or "sink.tls" in only_error(done)
            lines = pooler.log[start:].splitlines()
            return {"tls=no" not in line for line in lines if "login attempt" in line}

        full = {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "ca.pem"}
        foreign = full | {"PGSSLROOTCERT": "stranger.pem"}
        assert logins(0) == {True}
        assert logins(0, env={"PGSSLMODE": "disable"}) == {False}
        assert logins(0, "localhost", full) == {True}
        assert logins(2, "127.0.0.1", full) == set()
        assert logins(2, "localhost", foreign) == set()
        assert logins(2, env={"PGSERVICEFILE": "services", "PGSERVICE": "strict"}) == set()

        assert logins(0, env=foreign, mode="disabled") == {False}
        assert logins(0, env=foreign, mode="preferred") == {True}
        assert logins(0, env=foreign, mode="required") == {True}
        assert logins(0, env=foreign, ca="ca.pem") == {True}
        assert logins(2, env=full, ca="stranger.pem") == set()
        assert logins(0, "localhost", mode="verify-identity", ca="ca.pem") == {True}
        assert logins(2, mode="verify-identity", ca="ca.pem") == set()

        job.sink = job.sink.replace("guest-word", "wrong-word")
        assert "sink.password" in job.fails(2)
        job.sink = job.sink.replace(":wrong-word", "")
        assert "sink.password" in job.fails(2)

    job.sink = target.url  # which offers no TLS
    assert "sink.tls" in job.fails(2, "--set", "sink.tls.mode=required")
    assert "sink.tls" in only_error(job.run(code=2, env={"PGSSLMODE": "verify-full"}))
    assert "invalid sslmode" in only_error(job.run(code=2, env={"PGSSLMODE": "sure"}))


@on_postgresql
def test_libpqs_other_settings_are_left_alone(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target.sql(
        """CREATE TABLE t (id INT PRIMARY KEY, seen TEXT DEFAULT
           current_setting('application_name') || ' ' || current_setting('app.tag'))"""
    )
    job.run(env={"PGAPPNAME": "mine", "PGOPTIONS": "-c app.tag=given"})
    assert target.value("SELECT seen FROM t") == "mine given"
    assert "connect_timeout" in only_error(job.run(code=2, env={"PGCONNECT_TIMEOUT": "soon"}))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        job.sink = f"postgresql://root@127.0.0.1:{silent.getsockname()[1]}/postgres"
        settings = {"PGCONNECT_TIMEOUT": "1", "PGSSLMODE": "disable"}
        done = job.run("--set", "retry.maxAttempts=1", code=1, env=settings)
    assert "has not answered in time" in only_error(done)


@on_postgresql
def test_a_refused_login_is_judged_by_its_code_and_not_by_names(db, job, target):
    create_table(db, "t", 1)
    job.run()
    user = f"{db.name}_permit_password"
    target.sql(f"CREATE USER {user} CONNECTION LIMIT 0; GRANT root TO {user}")
    job.sink = target.url.replace("/postgres", "/absent").replace(":/absent", ":/postgres")
    assert '"absent" does not exist' in job.fails(2)
    job.sink = target.url.replace("root@", f"{user}@")
    running = job.start()
    running.logs("too many connections")
    target.sql(f"ALTER USER {user} CONNECTION LIMIT -1")
    db.sql("UPDATE t SET v = 1")
    running.until(lambda: target.value("SELECT v FROM t") == 1)
    running.stop()


@contextlib.contextmanager
def outage(proxy):
    """Leads the proxy to a port that is reserved, and that nothing listens on."""
    server = proxy.target
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        proxy.target = reserved.getsockname()
        proxy.cut()
        yield
        proxy.target = server


def test_a_job_that_takes_names_from_its_target_waits_for_it(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    target.sql("CREATE TABLE named (a INT PRIMARY KEY, b INT)")
    route = {"tables": [f"{db.name}.t"], "to": f"{target.home}.named", "as": ["*"]}
    job.settings |= {"routes": json.dumps([route]), "retry.maxDelayMs": 50}
    with Proxy(target.server) as proxy:
        job.sink = target.url.replace(f":{target.server.port}/", f":{proxy.port}/")
        job.run()
        db.sql("UPDATE t SET v = 2")
        with outage(proxy):
            running = job.start()
            job.await_phase(running, "retrying")
        running.until(lambda: target.sql("SELECT a, b FROM named") == [(1, 2)])
        running.stop()


def test_a_target_that_restarts_while_the_source_is_away_is_connected_anew(db, job, target):
    create_table(db, "t", 1)
    job.settings["retry.maxDelayMs"] = 50
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        running = job.start()
        job.await_caught_up(running)
        with outage(proxy):
            running.logs("retrying")
            with contextlib.suppress(AssertionError):  # the job may have closed them already
                target.end_sessions()
        db.sql("UPDATE t SET v = 2")
        running.until(lambda: target.value("SELECT v FROM t") == 2)
        running.stop()


def fail_in_turn(target, codes):
    """Has each of the next writes to t fail with one of the codes."""
    if target.is_postgresql:
        target.sql(
            f"""CREATE SEQUENCE turn;
            CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$
            DECLARE code text := (ARRAY{codes})[nextval('{target.home}.turn')];
            BEGIN
                IF code IS NOT NULL THEN RAISE 'fault %', code USING ERRCODE = code; END IF;
                RETURN NEW;
            END $$;
            CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()"""
        )
        return
    branches = " ".join(
        f"WHEN {turn} THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}, "
        f"MESSAGE_TEXT = 'fault {code}';"
        for turn, code in enumerate(codes, 1)
    )
    target.sql("CREATE TABLE turn (n INT) ENGINE = MyISAM; INSERT INTO turn VALUES (0)")
    target.sql(
        f"""CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW BEGIN UPDATE turn SET n = n + 1;
        CASE (SELECT n FROM turn) {branches} ELSE BEGIN END; END CASE; END"""
    )


def test_passing_faults_of_a_target_are_retried(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.run()
    if target.is_postgresql:
        codes = ["25P04", "53300", "53200", "57014", "57P01", "25006"]
    else:
        codes = ["1792", "1836", "1637", "3024", "3100", "9001"]
    fail_in_turn(target, codes)
    db.sql("INSERT INTO t VALUES (1)")
    log = job.run("--set", "retry.maxDelayMs=10", "--set", "retry.maxAttempts=20").log
    assert [code for code in codes if f"fault {code}" in log] == codes
    target.assert_equal("t")


@pytest.mark.targets("mariadb")
def test_warnings_that_the_server_does_not_show_are_not_taken_for_none(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a'))")
    job.run()
    db.sql(f"SET sql_mode = ''; INSERT INTO t SELECT n, 'other' FROM {db.numbers(20)}")
    assert "max_error_count" in job.fails(2, "--set", "sink.session=SET max_error_count = 0")
    job.run("--set", "sink.session=SET max_error_count = 4")
    target.assert_equal()
