"""tailrace check finds everything at once, and changes nothing."""

import json

import pytest
from harness.check import Report
from harness.job import tailrace
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")


def assert_each_once(messages, *parts):
    assert sorted(next((p for p in parts if p in m), m) for m in messages) == sorted(parts)


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
def test_a_sound_job_passes_with_its_plan_and_leaves_nothing(db, job):
    # The plan goes by the server's estimate, which is steady only if it samples every page.
    create_table(db, "big", 5000, "STATS_SAMPLE_PAGES = 1000 STATS_AUTO_RECALC = 0")
    create_table(db, "small", 3)
    job.source = db.user(*db.documented_grants())
    end = db.position()
    report = Report(job, "--set", "snapshot.chunkRows=500")
    assert (report.warnings, report.failures) == ([], [])
    assert 8 <= report.plan["big"]["splits"] <= 12 and report.plan["big"]["channels"] == 4
    assert (report.plan["small"]["splits"], report.plan["small"]["channels"]) == (1, 1)
    text = tailrace("check", *job.arguments()[1:], cwd=job.home).stdout.decode()
    assert f"{db.name}.small: about 3 rows, 1 split" in text and text.endswith("The job can run.\n")
    assert not list(job.home.iterdir()) and db.position() == end


@pytest.mark.servers("mysql-8.4", "mariadb")
def test_every_finding_comes_at_once_and_its_remedy_works(db, job, set_global):
    db.sql("""CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE loose (id INT);
        CREATE TABLE old (id INT PRIMARY KEY) ENGINE = MyISAM""")
    set_global("binlog_expire_logs_seconds", 3600)
    set_global("binlog_row_image", "MINIMAL")
    job.source = db.user(f"SELECT ON {db.name}.*")
    job.tables += f",{db.name}.typo"
    job.output.write_text("someone's\n")
    report = Report(job, "--state", "/proc/none", code=2)
    grants = ["REPLICATION CLIENT ON", "REPLICATION SLAVE ON", "RELOAD ON"]
    assert_each_once(
        report.failures, *grants, "matches no table", "already has content", "state directory"
    )
    kinds = [
        "no primary key",
        "not in InnoDB",
        "retention",
        "binlog_row_image",
        "PROCESS",
    ]
    assert_each_once(report.warnings, *kinds)
    for message in report.failures:
        if any(grant in message for grant in grants):
            db.sql(message.partition("Run: ")[2].partition(";")[0])
    assert len(Report(job, code=2).failures) == 2


def test_a_server_without_row_logging_fails_unless_the_job_only_copies(private_job):
    job = private_job("--skip-log-bin")
    create_table(job.db, "t", 1)
    assert_each_once(Report(job, code=2).failures, "log_bin is OFF")
    assert_each_once(Report(job, "--mode", "snapshot").warnings, "log_bin is OFF")


def test_a_saved_position_that_is_gone_fails(private_job):
    job = private_job()
    create_table(job.db, "t", 1)
    job.run()
    assert any("can go on" in message for message in Report(job).passes)
    job.db.sql("DELETE FROM t")
    job.db.purge()
    assert_each_once(Report(job, code=2).failures, "is not in the server's binlog")


def test_an_unreachable_source_does_not_hide_the_sinks_faults(job):
    job.source, job.sink = "mysql://u:hunter2@127.0.0.1:1", "file:missing/out"
    assert_each_once(Report(job, code=2).failures, "cannot connect", "cannot write")


def test_a_targets_rights_columns_and_statements_are_proven_without_a_change(db, job, target):
    db.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, lost INT, day DATE, s VARCHAR(9)); "
        "CREATE TABLE fresh (id INT PRIMARY KEY)"
    )
    target.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, day INT, s VARCHAR(3), more INT NOT NULL); "
        "INSERT INTO t VALUES (1, 1, '', 1)"
    )
    job.settings["sink.preSql"] = json.dumps(["DELETE FROM @table", "DELEET FROM @table"])
    job.settings["sink.postSql"] = "TRUNCATE TABLE @table"
    job.settings["sink.stateSchema"] = target.home
    report = Report(job, code=2)
    faults = ["lacks the column lost", "column day", "column more", "sink.preSql[1]"]
    assert_each_once(report.failures, *faults)
    assert_each_once(report.warnings, "column s")
    assert target.tables() == ["t"] and len(target.sql("SELECT * FROM t")) == 1

    del job.settings["sink.preSql"], job.settings["sink.postSql"]
    target.sql("DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, lost INT, day DATE, s TEXT)")
    job.sink = target.user("SELECT", "INSERT")
    failures = Report(job, code=2).failures
    assert_each_once(failures, "job's state", "cannot create", f"{target.home}.t:")
    for message in failures:
        target.sql(message.partition("Run on the target: ")[2])
    Report(job)
    assert target.tables() == ["t"]
    job.run()


@pytest.mark.targets("postgresql")
def test_foreign_keys_that_the_user_cannot_suspend_fail(db, job, target):
    layout = "CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id))"
    db.sql(layout)
    target.sql(layout)
    job.sink = target.user("ALL", "CREATE")
    (failure,) = Report(job, code=2).failures
    target.sql(failure.partition("Run on the target: ")[2].partition(";")[0])
    job.run()


@pytest.mark.targets("mysql-8.4")
def test_a_sink_that_feeds_its_source_fails(db, job, target):
    create_table(db, "t", 1)
    job.sink = db.server.url.replace("127.0.0.1", "localhost")
    assert_each_once(Report(job, code=2).failures, "feed its own source")


def test_kafka_is_proven_beside_a_running_job_without_a_topic_being_made(db, job, broker):
    create_table(db, "t", 1)
    assert "the brokers give transactions" in Report(job).passes
    assert not {broker.prefix + "t", broker.state_topic} & set(
        broker.admin.list_topics(timeout=30).topics
    )
    too_many = Report(job, "--set", "sink.topics.replicationFactor=3", code=2)
    assert_each_once(too_many.failures, "cannot create the topic")
    running = job.start()
    job.await_caught_up(running)
    assert_each_once(Report(job).warnings, "is running")
    db.sql("DELETE FROM t")
    job.await_caught_up(running)
    assert "retrying" not in running.log


def test_what_a_file_cannot_take_is_found(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, _op INT); INSERT INTO t VALUES (1, 1)")
    assert_each_once(Report(job, "--format", "csv", code=2).failures, "sink.opColumn")
    assert_each_once(Report(job, "--sink", f"file:{job.home}", code=2).failures, "is a directory")
    job.run()
    job.output.write_text("x" * 2000)
    assert_each_once(Report(job, code=2).failures, "not the file that this job left")


@pytest.mark.targets("mysql-8.4", "mariadb")
def test_no_syntax_is_taken_for_valid_before_the_database_exists(db, job, target):
    create_table(db, "t", 1)
    job.sink += "_new"
    assert not Report(job, "--set", 'sink.preSql=["TRUNCATE @table", "DELETE FROM x"]').failures
    gives_up = target.server.kind == "mariadb"
    report = Report(job, "--set", "sink.preSql=truncate tabel @table", code=0 if gives_up else 2)
    assert_each_once(report.warnings if gives_up else report.failures, "sink.preSql[0]")


def test_a_read_only_session_is_found(db, job, target):
    create_table(db, "t", 1)
    job.run()
    setting = "default_transaction_read_only" if target.is_postgresql else "transaction_read_only"
    report = Report(job, "--set", f"sink.session=SET {setting} = on", code=2)
    assert all("turn read-only off" in failure for failure in report.failures)


@pytest.mark.targets("postgresql")
@pytest.mark.parametrize(
    "ours, theirs", [("DECIMAL(9, 3)", "money"), ("TEXT", "name"), ("TIME", "interval hour")]
)
def test_a_type_that_clips_by_itself_fails(db, job, target, ours, theirs):
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY, v {ours})")
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, v {theirs})")
    assert_each_once(Report(job, code=2).failures, "cannot hold the source's values")
