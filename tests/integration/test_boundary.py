"""The snapshot is of one instant, the tail starts exactly there, and writers hardly notice."""

import re
import threading

import pytest
from harness.job import parse_events, wait_until
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.traffic import KEYS, Traffic, create_table

ROWS = 8000


@pytest.mark.smoke
@pytest.mark.threads
def test_writers_during_the_snapshot_lose_and_repeat_nothing(db, job):
    tables = [*KEYS, "keyless"]
    for table in tables:
        create_table(db, table, ROWS)
    job.settings["snapshot.chunkRows"] = 1000
    with Traffic(db, tables, ROWS) as traffic:
        running = job.start_stalled("--until-caught-up")
        traffic.await_commits(500)
        assert job.status()["phase"] == "snapshot"
        output = running.finish()
    events = parse_events(output + job.run().stdout)

    assert_replays_to_source(events, db)
    assert_no_repeats(events)
    assert re.fullmatch("r+[cud]{500,}", "".join(event["op"] for event in events))
    assert len({(e["source"]["file"], e["source"]["pos"]) for e in events if e["op"] == "r"}) == 1
    assert job.status()["records"]["written"] == len(events)


def test_all_channels_see_the_same_instant(db, job):
    accounts = [f"account{i}" for i in range(6)]
    for table in accounts:
        create_table(db, table, 1)
    stop = threading.Event()

    def transfer():
        with db.connect() as connection:
            while not stop.is_set():
                connection.begin()
                for table in accounts:
                    connection.query(f"UPDATE {table} SET v = v + 1")
                connection.commit()

    writer = threading.Thread(target=transfer)
    writer.start()
    seen = []
    try:
        for _ in range(10):
            job.run("--mode", "snapshot", "--set", "speed.channel=6")
            seen.append([event["after"]["v"] for event in job.events()])
    finally:
        stop.set()
        writer.join()
    assert all(values == [values[0]] * 6 for values in seen)
    assert seen[-1][0] > seen[0][0]


@pytest.mark.threads
@pytest.mark.parametrize("table", ["by_integer", "by_text"])
def test_one_table_is_split_among_the_channels(db, job, table, set_global):
    create_table(db, table, 60000)
    db.sql("TRUNCATE mysql.general_log")
    set_global("log_output", "TABLE")
    set_global("general_log", 1)
    job.run("--mode", "snapshot", "--set", "speed.channel=3", "--set", "snapshot.chunkRows=2000")
    scans = db.sql(
        "SELECT thread_id FROM mysql.general_log WHERE command_type = 'Execute'"
        " AND argument LIKE '%`pad` FROM%'"
    )
    assert len(set(scans)) == 3 and len(scans) > 15
    assert_replays_to_source(job.events(), db)


def test_a_table_is_split_even_before_its_statistics_catch_up(db, job, set_global):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY) STATS_PERSISTENT = 1, STATS_AUTO_RECALC = 0")
    db.sql(f"INSERT INTO t SELECT n FROM {db.numbers(10000)}; TRUNCATE mysql.general_log")
    set_global("log_output", "TABLE")
    set_global("general_log", 1)
    job.run("--mode", "snapshot", "--set", "snapshot.chunkRows=1000")
    scans = "command_type = 'Execute' AND argument LIKE 'SELECT%'"
    assert db.value(f"SELECT COUNT(*) FROM mysql.general_log WHERE {scans}") > 5
    assert_replays_to_source(job.events(), db)


@pytest.mark.parametrize(
    "kind_of_key, least, greatest",
    [("BIGINT", -(2**63), 2**63 - 1), ("BIGINT UNSIGNED", 0, 2**64 - 1)],
)
def test_keys_at_the_extremes_split(db, job, kind_of_key, least, greatest):
    db.sql(f"CREATE TABLE t (id {kind_of_key} PRIMARY KEY)")
    keys = {*range(least, greatest, (greatest - least) // 50), greatest - 1, greatest}
    db.sql(f"INSERT INTO t VALUES {','.join(f'({key})' for key in keys)}; ANALYZE TABLE t")
    job.run("--set", "snapshot.chunkRows=3")
    assert sorted(event["after"]["id"] for event in job.events()) == sorted(keys)


def test_a_char_key_that_does_not_pad_loses_no_row(db, job):
    collation = "utf8mb4_nopad_bin" if db.mariadb else "utf8mb4_0900_bin"
    db.sql(f"CREATE TABLE t (k CHAR(5) COLLATE {collation} PRIMARY KEY)")
    db.sql("INSERT INTO t VALUES ('a'), ('a\t'), ('b'), ('b\t'), ('c')")
    job.run("--set", "snapshot.chunkRows=2")
    assert_replays_to_source(job.events(), db)


class LongSelect:
    """A SELECT that has its table open, and runs until the block ends."""

    def __init__(self, db, table, ending=""):
        self.db = db
        self.query = f"SELECT GET_LOCK('{db.name}', 600) FROM {table} LIMIT 1 {ending}"
        self.thread = threading.Thread(target=self.run)

    def run(self):
        with self.db.connect() as connection:
            connection.query(self.query)

    def __enter__(self):
        self.db.sql(f"DO GET_LOCK('{self.db.name}', 0)")
        self.thread.start()
        waiting = "SELECT 1 FROM information_schema.PROCESSLIST WHERE STATE = 'User lock'"
        wait_until(lambda: self.db.sql(waiting))

    def __exit__(self, *_):
        self.db.sql(f"DO RELEASE_LOCK('{self.db.name}')")
        self.thread.join()


def flushes(db):
    return int(db.sql("SHOW GLOBAL STATUS LIKE 'Com_flush'")[0][1])


def test_a_long_select_does_not_make_the_boundary_block_writers(db, job):
    create_table(db, "t", 100)
    job.source = db.user(*db.documented_grants())
    # A writer that had to wait for a lock or a flush would fail, not just be slow.
    with db.connect(init_command="SET lock_wait_timeout = 1") as writer:
        with LongSelect(db, "t"):
            running = job.start()
            awaited = "following" if db.mariadb else "waiting for a long statement"
            running.until(lambda: writer.query("UPDATE t SET v = v + 1") and awaited in running.log)
            before = flushes(db)
            for _ in range(200):
                writer.query("UPDATE t SET v = v + 1 LIMIT 1")
            assert flushes(db) == before
            assert "could not lock" not in running.log
        job.await_caught_up(running)
    running.stop()
    assert_replays_to_source(job.events(), db)


def test_the_wait_for_a_long_select_has_a_limit_and_can_be_stopped(db, job):
    create_table(db, "t", 10)
    with LongSelect(db, "t", "FOR UPDATE"):
        message = job.fails(1, "--set", "snapshot.lockWaitSeconds=1")
        assert "a long statement" in message and "snapshot.lockWaitSeconds" in message
        running = job.start()
        running.logs("waiting for a long statement")
        running.stop()
    job.run()
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mysql-8.4")
def test_a_lock_that_times_out_is_released(db, job):
    create_table(db, "t", 10)
    create_table(db, "other", 10)
    job.source = db.user(*(grant for grant in db.documented_grants() if "PROCESS" not in grant))
    with LongSelect(db, "t"):
        running = job.start()
        running.logs("could not lock the server")
        db.sql("SET lock_wait_timeout = 10; UPDATE other SET v = 1")
    job.await_caught_up(running)
    assert "GRANT PROCESS ON *.*" in running.log
    running.stop()
    assert_replays_to_source(job.events(), db)


@pytest.mark.threads
def test_a_table_outside_innodb_is_copied_exactly_under_its_own_lock(db, job):
    engines = {"inno": "InnoDB", "isam": "MyISAM", "heap": "MEMORY"}
    for table, engine in engines.items():
        create_table(db, table, ROWS, f"ENGINE = {engine}")
    with Traffic(db, ["isam", "heap"], ROWS, 2), Traffic(db, ["inno"], ROWS, 2) as traffic:
        running = job.start()
        running.logs("following")
        traffic.await_commits(100)
    job.await_caught_up(running)
    running.stop()

    assert_replays_to_source(job.events(), db)
    assert re.fullmatch("r+[cud]+", job.ops())
    warned = re.findall(r"warning: \w+\.(\w+) is not in InnoDB", running.log)
    assert sorted(warned) == ["heap", "isam"]


@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE small ADD extra INT DEFAULT 5 FIRST",
        "ALTER TABLE small CHANGE v w INT",
        "TRUNCATE small; INSERT INTO small VALUES (1, 2, 'after')",
        "RENAME TABLE small TO _old, _spare TO small",
        "DROP TABLE small",
        "DROP TABLE small; CREATE TABLE small (x INT); INSERT INTO small VALUES (1)",
    ],
)
def test_ddl_after_the_boundary_sends_its_table_to_a_new_one(db, job, ddl):
    create_table(db, "big", 40000)
    create_table(db, "small", 20)
    create_table(db, "_spare", 5)
    running = job.start_stalled("--until-caught-up", "--set", "speed.channel=1")
    db.sql(f"UPDATE big SET v = 1 LIMIT 5; UPDATE small SET v = 1; {ddl}")
    assert_replays_to_source(parse_events(running.finish()), db)
    assert "left for a new boundary" in running.log
