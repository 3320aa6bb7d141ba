"""A job mends its stale tables, deletes nothing that it should keep, and is loud meanwhile."""

import json

import pytest
from harness import released
from harness.job import stale_in
from harness.oracle import assert_replays_to_source, select
from harness.paths import PROGRAM
from harness.pools import alerts, create, delivered, frozen, guard

pytestmark = pytest.mark.servers("mysql-8.4")
READS_BINLOG = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"


def create_parted(db, *tables, rows=4):
    """The partition `low` has the ids 0 and 1. Each row's v has a fraction to be rounded away."""
    for table in tables:
        db.sql(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, v DECIMAL(10,2)) PARTITION BY RANGE (id)"
            " (PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN MAXVALUE);"
            f"INSERT INTO {table} SELECT n - 1, n - 0.75 FROM {db.numbers(rows)}"
        )


def lose_rows(db, table):
    db.sql(f"ALTER TABLE {table} DROP PARTITION low")


def round_values(db, table, scale=0):
    db.sql(f"ALTER TABLE {table} MODIFY v DECIMAL(10,{scale})")


def rows_in_sink(job, table):
    """What a consumer has that applies the events by key."""
    rows = {}
    for event in job.events():
        if event["source"]["table"] != table:
            continue
        if event["op"] == "t":
            rows.clear()
        if event["before"]:
            rows.pop(event["before"]["id"], None)
        if event["after"]:
            rows[event["after"]["id"]] = event["after"]
    return rows


def rows_in_source(db, table):
    return {row["id"]: row for row in select(db, table)}


def assert_mended(job, *tables):
    for table in tables:
        assert rows_in_sink(job, table) == rows_in_source(job.db, table), table


def repairs(job):
    return {each["table"].partition(".")[2]: each for each in job.status()["repairs"]}


def alerted(job):
    return [(each["event"], each["table"].partition(".")[2]) for each in alerts(job)]


def record_alerts(job):
    job.settings["alerts"] = json.dumps(["sh", "-c", "cat >> alerts"])


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
@pytest.mark.memory
def test_each_cause_is_repaired_before_the_job_ends_and_causes_share_a_copy(db, job):
    create_parted(db, "dropped", "exchanged", "rewritten", "twice", "untouched")
    create(db, "swapped", "_new", "isam", rows=3)
    db.sql("ALTER TABLE isam ENGINE = MyISAM, MODIFY v DECIMAL(10,2); UPDATE isam SET v = 0.25")
    db.sql("CREATE TABLE _part LIKE exchanged; ALTER TABLE _part REMOVE PARTITIONING")
    db.sql("INSERT INTO _part VALUES (-5, 5); DELETE FROM _new LIMIT 1")
    record_alerts(job)
    job.run()
    lose_rows(db, "dropped")
    db.sql("ALTER TABLE exchanged EXCHANGE PARTITION low WITH TABLE _part")
    db.sql("RENAME TABLE swapped TO _old, _new TO swapped")
    for table in ("rewritten", "isam", "twice"):
        round_values(db, table)
    lose_rows(db, "twice")
    job.run()
    assert_replays_to_source(job.events(), db)
    stale = ["dropped", "exchanged", "isam", "rewritten", "swapped", "twice"]
    assert sorted(e["source"]["table"] for e in job.events() if e["op"] == "t") == stale
    assert job.stale() == [] and delivered(job, "untouched") == ""
    for table in stale:
        assert [event for event, name in alerted(job) if name == table] == ["stale", "repaired"]
    assert all(each["cause"] in each["message"] for each in alerts(job))


@pytest.mark.threads
def test_a_slow_repair_lets_others_flow_and_survives_a_kill_and_a_new_cause(db, job):
    create_parted(db, "t", rows=5000)
    create(db, "small", rows=0)
    job.run()
    running = job.start("--set", "speed.record=200")
    job.await_caught_up(running)
    round_values(db, "t", 1)
    running.until(lambda: delivered(job, "t").startswith("tr"))
    db.sql("INSERT INTO small VALUES (1, 1); UPDATE t SET v = 7 WHERE id % 100 = 0")
    running.until(lambda: delivered(job, "small") == "c")
    assert repairs(job)["t"]["stage"] == "repairing"
    running.kill()
    running = job.start("--set", "speed.record=200")
    job.await_rows(running, 1)
    running.kill()
    assert delivered(job, "t").count("t") == 1 and job.stale() == ["t"]
    lose_rows(db, "t")
    job.run()
    assert_mended(job, "t", "small")
    assert job.stale() == []


def test_a_cause_that_comes_during_a_repair_is_waited_for_too(db, job):
    create_parted(db, "t", rows=300)
    create_parted(db, "u")
    job.run()
    round_values(db, "t")
    running = job.start("--until-caught-up", "--set", "speed.record=200")
    running.logs("repairing")
    lose_rows(db, "u")
    lose_rows(db, "t")
    running.finish()
    assert_mended(job, "t", "u")


def test_a_manual_table_is_loud_until_it_is_copied_or_accepted(db, job):
    create_parted(db, "auto", "copied", "kept")
    job.settings["repairExcept"] = "*.copied,*.kept"
    record_alerts(job)
    job.run()
    for table in ("auto", "copied", "kept"):
        lose_rows(db, table)
    summary = job.run(code=6).log.partition("finished after")[2]
    kept = repairs(job)["kept"]
    assert job.stale() == ["copied", "kept"] and kept["stage"] == "waiting"
    assert "tailrace accept" in kept["remedy"]
    checked = job.call("check", *job.arguments()[1:]).stdout.decode()
    for text in (summary, checked, job.call("status").stdout.decode()):
        assert kept["cause"] in text and kept["remedy"] in text

    (job.home / "job.json").write_text('{"state": "tailrace.state"}')
    assert "matches none" in job.call("accept", "job.json", "no.such", code=2).log
    running = job.start()
    job.await_caught_up(running)
    job.call("accept", "job.json", f"{db.name}.auto", f"{db.name}.kept")
    job.call("resnapshot", "job.json", f"{db.name}.copied")
    running.until(lambda: len(alerts(job)) == 6)
    running.stop()
    assert_mended(job, "auto", "copied")
    assert job.stale() == [] and delivered(job, "kept") == ""

    # The history that was accepted outlasts later repairs.
    del job.settings["repairExcept"]
    round_values(db, "kept")
    job.run()
    assert rows_in_sink(job, "kept").keys() == {0, 1, 2, 3}
    assert rows_in_sink(job, "kept").items() > rows_in_source(db, "kept").items()
    db.sql("ALTER TABLE kept TRUNCATE PARTITION high")
    job.run(code=6)
    assert "history" in repairs(job)["kept"]["remedy"] and len(rows_in_sink(job, "kept")) == 4


def test_a_tail_job_repairs_only_if_it_is_told_to(db, job):
    create_parted(db, "t")
    job.run("--mode", "tail")
    lose_rows(db, "t")
    job.run("--mode", "tail", code=6)
    assert job.ops() == ""
    job.run("--mode", "tail", "--set", "repair=auto")
    assert job.ops() == "trr"


def test_with_skip_history_stays_and_no_delete_is_lost_during_the_copy(db, job):
    create_parted(db, "t", rows=3000)
    job.settings["sink.onTruncate"] = "skip"
    job.run()
    lose_rows(db, "t")
    job.run()
    assert delivered(job, "t") == "" and job.stale() == []
    round_values(db, "t", 1)
    running = job.start("--set", "speed.record=200")
    job.await_rows(running, 1)
    running.kill()
    db.sql("DELETE FROM t WHERE id % 10 = 9")
    round_values(db, "t")  # which starts the copy again
    job.run()
    history = {0: {"id": 0, "v": "0.25"}, 1: {"id": 1, "v": "1.25"}}
    assert rows_in_sink(job, "t") == rows_in_source(db, "t") | history
    assert "t" not in job.ops() and job.stale() == []

    # A skipped delete is no history, and only the user can decide to leave its row.
    db.sql("DELETE FROM t WHERE id = 5; UPDATE t SET v = 0 WHERE id = 6")
    job.command("position", "--to", "now")
    job.run(code=6)
    assert rows_in_sink(job, "t")[6]["v"] == "0" and 5 in rows_in_sink(job, "t")
    job.command("accept", "--tables", "*.t")
    job.run()


def test_with_fail_no_t_is_sent_and_lost_rows_stop_the_job(db, job):
    create_parted(db, "t")
    job.settings["sink.onTruncate"] = "fail"
    job.run()
    round_values(db, "t")
    job.run()
    assert delivered(job, "t") == "" and len(job.events()) == 8
    assert_mended(job, "t")
    lose_rows(db, "t")
    db.sql("INSERT INTO t VALUES (9, 9)")
    assert "has lost rows in bulk" in job.fails(1) and len(job.events()) == 8
    job.settings["sink.onTruncate"] = "emit"
    job.run()
    assert_mended(job, "t")


def test_lost_rows_pass_the_guards_as_a_truncate_does(db, job):
    create_parted(db, "t", "u", "rounded")
    guard(job, {"tables": ["*.*"], "maxDeletedRows": 1})
    task = {"name": "report", "dependsOn": ["*.t"], "stop": ["true"]}
    job.settings["tasks"] = json.dumps([task | {"rerun": ["cp", "events.jsonl", "seen"]}])
    job.run()
    lose_rows(db, "t")
    round_values(db, "rounded")
    job.run(code=5)
    assert frozen(job) == job.stale() == ["t"] and delivered(job, "t") == ""
    assert "thawed" in repairs(job)["t"]["remedy"]
    job.command("thaw", "--deliver")
    job.run("--set", "speed.record=4")
    assert_mended(job, "t", "rounded")
    assert (job.home / "seen").read_bytes() == job.output.read_bytes()

    lose_rows(db, "u")
    job.run(code=5)
    job.command("pool", "abandon", "--discard")
    job.run(code=6)
    assert job.stale() == ["u"] and delivered(job, "u") == ""


def test_a_repair_that_gets_no_lock_leaves_its_table_as_it_was(db, job):
    create_parted(db, "t")
    create(db, "other", rows=0)
    job.run()
    privileged, job.source = job.source, db.user(f"SELECT ON {db.name}.*", READS_BINLOG)
    lose_rows(db, "t")
    running = job.start()
    running.logs("stays stale")
    db.sql("INSERT INTO other VALUES (1, 1); INSERT INTO t VALUES (9, 9)")
    running.until(lambda: delivered(job, "other") == delivered(job, "t") == "c")
    running.stop()
    job.run(code=6)
    assert "GRANT RELOAD" in repairs(job)["t"]["remedy"]

    job.source = privileged
    with db.connect() as writer, writer.cursor() as cursor:
        cursor.execute("LOCK TABLES other WRITE")
        job.run("--set", "snapshot.lockWaitSeconds=1", code=6)
    assert delivered(job, "t") == "c"
    job.run()
    assert_mended(job, "t")


def test_a_table_that_cannot_be_read_waits_until_it_can(db, job):
    create(db, "t", rows=2)
    job.run()
    db.sql("ALTER TABLE t DISCARD TABLESPACE")
    job.run(code=6)
    assert "discarded" in repairs(job)["t"]["remedy"] and job.ops() == "rr"
    db.sql("DROP TABLE t")
    job.run()
    assert job.ops() == "rrt"


@pytest.mark.memory
def test_shards_that_nothing_tells_apart_lose_no_rows_even_if_one_is_new(db, job):
    create_parted(db, "t1")
    job.settings["routes"] = json.dumps([{"tables": ["*.t?"], "to": f"{db.name}.t"}])
    running = job.start()
    job.await_caught_up(running)
    db.sql("CREATE TABLE t2 LIKE t1; INSERT INTO t2 VALUES (10, 1)")
    lose_rows(db, "t1")
    running.logs("cannot tell its own rows")
    running.stop()
    assert job.ops() == "rrrrc" and job.stale() == ["t1"]


@pytest.mark.memory
def test_a_renamed_tables_old_name_empties_no_other_tables_rows(db, job):
    create(db, "gone", "kept", rows=2)
    job.settings["sink.format"] = "flat"
    job.run()
    db.sql("RENAME TABLE gone TO _archive")
    job.run(code=6)
    assert job.stale() == ["gone"] and [event["__op"] for event in job.events()] == ["r"] * 4

    # Nor does the other table's repair take the rows that were accepted under that name.
    job.command("accept", "--tables", "*.gone")
    db.sql("ALTER TABLE kept MODIFY v CHAR(5)")
    job.run()
    assert [event["__op"] for event in job.events()] == ["r"] * 6


def test_a_swap_that_comes_before_the_last_ones_repair_keeps_the_definitions(db, job):
    create(db, "a", "b", rows=2)
    job.run()
    swap = "RENAME TABLE a TO spare, b TO a, spare TO b"
    db.sql(swap)
    job.run("--set", "repair=manual", code=6)
    db.sql(f"{swap}; INSERT INTO b (id) VALUES (5); ALTER TABLE b ADD z INT")
    job.run()
    assert_mended(job, "a", "b")


def test_a_table_that_was_dropped_in_a_skipped_stretch_is_emptied(db, job):
    create(db, "dropped", "kept", rows=2)
    job.run()
    db.sql("DROP TABLE dropped")
    job.command("position", "--to", "now")
    job.run()
    assert delivered(job, "dropped") == "t" and delivered(job, "kept") == "trr"


def test_a_copy_that_deletes_nothing_cannot_mend_a_filtered_or_rekeyed_column(db, job):
    create_parted(db, "filtered", "rekeyed", "dropping", "unrelated")
    routes = {"filtered": {"where": "V > 0.1"}, "rekeyed": {"key": ["v"]}}
    routes["unrelated"] = {"where": "id >= 0"}
    job.settings["routes"] = json.dumps([{"tables": [f"*.{t}"]} | r for t, r in routes.items()])
    drop = {"tables": ["*.dropping"], "column": "v", "drop": {"if": "<", "value": "0.1"}}
    job.settings |= {"transforms": json.dumps([drop]), "sink.onTruncate": "fail"}
    job.run()
    for table in (*routes, "dropping"):
        round_values(db, table)
    job.run(code=6)
    assert job.stale() == ["dropping", "filtered", "rekeyed"]
    assert_mended(job, "unrelated")


def test_rows_that_are_left_out_after_an_accept_make_the_table_stale_again(db, job):
    create(db, "t", rows=1)
    job.settings["repair"] = "manual"
    job.run()
    unlogged = "SET sql_log_bin = 0; ALTER TABLE t {}; SET sql_log_bin = 1"
    for change in ("ADD a INT", "ADD b INT"):
        db.sql(unlogged.format(change) + "; UPDATE t SET v = v + 1")
    db.sql(unlogged.format("ADD c INT"))
    job.go_past(job.fails(1), code=6)
    job.command("accept", "--tables", "*.t")
    db.sql(unlogged.format("ADD d INT") + "; UPDATE t SET v = v + 1")
    job.run(code=6)
    assert delivered(job, "t") == ""


def test_a_name_whose_emptying_is_discarded_stays_stale(db, job):
    create(db, "dropped", "renamed", rows=2)
    guard(job, {"tables": ["*.*"], "ddl": ["drop"]})
    job.run()
    for statement in ("DROP TABLE dropped", "RENAME TABLE renamed TO _archive"):
        db.sql(statement)
        job.run(code=5)
        job.command("pool", "abandon", "--discard")
        job.run(code=6)
    assert job.stale() == ["dropped", "renamed"] and job.ops() == "rrrr"


def test_a_move_takes_no_history_from_a_table_that_waits_for_a_linked_copy(db, job):
    create(db, "top", "other", rows=2)
    for table, parent, rows in (("middle", "top", 2), ("large", "middle", 3000)):
        db.sql(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT,"
            f" FOREIGN KEY (v) REFERENCES {parent} (id) ON DELETE CASCADE);"
            f"INSERT INTO {table} SELECT n, 1 FROM {db.numbers(rows)}"
        )
    job.settings["repair"] = "manual"
    job.run()
    job.command("resnapshot", "--tables", "*.large")
    running = job.start("--set", "speed.record=200")
    job.await_rows(running, 1)
    running.kill()
    job.command("position", "--to", "now")
    job.run(code=6)
    assert delivered(job, "middle") == "" and "middle" in job.stale()


def test_a_table_that_the_released_program_left_stale_is_never_repaired_unasked(db, job):
    create_parted(db, "t", "u")
    job.program = released.build(released.RELEASES[1])
    job.run()
    lose_rows(db, "t")
    job.run()
    job.program = PROGRAM
    record_alerts(job)
    job.run(code=6)
    round_values(db, "t")
    job.run(code=6)
    job.command("position", "--to", "now")
    db.sql("ALTER TABLE t TRUNCATE PARTITION high")
    job.run(code=6)
    assert delivered(job, "t") == "" and delivered(job, "u") == "trrrr"
    assert "before the upgrade" in repairs(job)["t"]["remedy"]
    assert alerted(job).count(("stale", "t")) == 1
    job.run("--exclude", "*.t")
    job.run(code=6)
    assert delivered(job, "t") == "" and "before the upgrade" in repairs(job)["t"]["remedy"]
    job.command("resnapshot", "--tables", "*.t")
    job.run()
    assert_mended(job, "t")


def test_accepted_history_outlasts_a_time_out_of_the_job(db, job):
    create_parted(db, "kept", "plain")
    job.settings["repairExcept"] = "*.kept"
    job.run()
    lose_rows(db, "kept")
    job.run(code=6)
    job.command("accept", "--tables", "*.kept")
    del job.settings["repairExcept"]
    create(db, "other", rows=0)
    job.run("--exclude", "*.kept,*.plain")
    db.sql("UPDATE kept SET v = 9")
    job.run(code=6)
    assert delivered(job, "kept") == "uurr" and delivered(job, "plain") == "trrrr"
    assert sorted(rows_in_sink(job, "kept")) == [0, 1, 2, 3] and job.stale() == ["kept"]


def test_a_table_that_comes_back_is_stale_if_the_format_leaves_its_truncate_out(db, job):
    create(db, "t", "u", rows=2)
    job.settings["sink.format"] = "maxwell"
    job.run()
    job.run("--exclude", "*.t")
    db.sql("DELETE FROM t LIMIT 1")
    job.run(code=6)
    assert job.stale() == ["t"] and job.status()["operations"]["r"] == 5


def test_a_collation_that_changes_what_a_route_selects(db, job):
    changes = {
        "narrower": ("general_ci", "MODIFY v CHAR(1) COLLATE utf8mb4_bin"),
        "wider": ("bin", "CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_general_ci"),
        "same": ("general_ci", "MODIFY v CHAR(1) COLLATE utf8mb4_unicode_ci"),
        "other": ("general_ci", "MODIFY w CHAR(1) COLLATE utf8mb4_bin"),
    }
    for table, (collation, _) in changes.items():
        db.sql(
            f"CREATE TABLE {table} (id INT KEY, v CHAR(1), w CHAR(1)) COLLATE utf8mb4_{collation}"
        )
        db.sql(f"INSERT INTO {table} VALUES (1, 'a', 'a'), (2, 'A', 'A'), (3, 'b', 'b')")
    job.settings["routes"] = json.dumps([{"tables": [f"{db.name}.*"], "where": "v = 'a'"}])
    job.run()
    for table, (_, alter) in changes.items():
        db.sql(f"ALTER TABLE {table} {alter}")
    assert stale_in(job.run().log) == {"narrower", "wider"}
    for table in changes:
        selected = db.sql(f"SELECT id FROM {table} WHERE v = 'a'")
        assert set(rows_in_sink(job, table)) == {int(key) for (key,) in selected}


def test_a_stale_or_repaired_alert_that_a_kill_cuts_off_is_sent_at_the_next_start(db, job):
    create_parted(db, "t")
    job.settings["repair"] = "manual"
    job.run()
    lose_rows(db, "t")
    hanging = json.dumps(["sh", "-c", "while kill -0 $PPID; do sleep 0.1; done"])
    job.settings["alerts"] = hanging
    running = job.start()
    running.until(lambda: job.stale() == ["t"])
    running.kill()
    record_alerts(job)
    for _ in range(2):
        job.run(code=6)
        assert alerted(job) == [("stale", "t")]

    job.settings["alerts"] = hanging
    job.command("accept", "--tables", f"{db.name}.t")
    running = job.start()
    running.until(lambda: job.stale() == [])
    running.kill()
    record_alerts(job)
    for _ in range(2):
        job.run()
        assert alerted(job) == [("stale", "t"), ("repaired", "t")]
    assert len({each["cause"] for each in alerts(job)}) == 1


@pytest.mark.servers("mysql-8.4", "mariadb")
def test_a_merge_table_waits_for_the_user_and_its_members_are_repaired(db, job):
    for table, more in (("a", ""), ("b", ""), ("apart", ", w INT")):
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT{more}) ENGINE = MyISAM")
    db.sql("INSERT INTO a VALUES (1, 1); INSERT INTO apart VALUES (1, 1, 1)")
    merge = "(id INT PRIMARY KEY, v INT) ENGINE = MERGE UNION = (a, b) INSERT_METHOD = LAST"
    db.sql(f"CREATE TABLE _m {merge}")
    job.run()
    for statement, stale in (
        ("INSERT INTO a VALUES (2, 2)", set()),
        ("INSERT INTO _m VALUES (3, 3); UPDATE _m SET v = 0", {"a", "b"}),
        ("TRUNCATE _m", {"a", "b"}),
    ):
        db.sql(statement)
        assert stale_in(job.run().log) == stale
        assert_mended(job, "a", "b", "apart")

    db.sql(f"CREATE TABLE m {merge}")
    job.run(code=6)
    job.command("resnapshot", "--tables", "*.m")
    job.run(code=6)
    assert job.stale() == ["m"] and "tables behind it" in repairs(job)["m"]["remedy"]
    db.sql("INSERT INTO b VALUES (4, 4); ALTER TABLE m ENGINE = InnoDB")
    job.run()
    assert_mended(job, "m")

    job.exclude = None
    assert b"keeps its rows elsewhere" in job.call("check", *job.arguments()[1:]).stdout
    job.run(code=6)
    job.command("accept", "--tables", "*._m")
    job.run()
    assert stale_in(job.run().log) == set()
    assert_mended(job, "_m")
