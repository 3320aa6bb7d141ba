"""The formats canal, maxwell and flat, and what the test beside Debezium does not reach."""

import json
from collections import Counter

import pytest
from harness import dirty, oracle
from harness.connect import read_topics
from harness.replica import Replica, gtid_options
from harness.traffic import Traffic, create_table

ONLY_MYSQL = pytest.mark.servers("mysql-8.4")
# For each column: its type, a value, and that value for Canal and for Maxwell.
VALUES = {
    "id": ("int", "-7", "-7", -7),
    "big": ("bigint unsigned", "18446744073709551615", "18446744073709551615", 2**64 - 1),
    "money": ("decimal(6,2)", "-1.5", "-1.50", -1.5),
    "single": ("float", "1e10", "1.0E10", 1e10),
    "twice": ("double", "0.25", "0.25", 0.25),
    "word": ("varchar(9)", "'é\"😀'", 'é"😀', 'é"😀'),
    "bytes": ("varbinary(4)", "0x00FF41", "\0ÿA", "AP9B"),
    "d": ("date", "'0000-00-00'", "0000-00-00", "0000-00-00"),
    "t": ("time(1)", "'-30:00:01.5'", "-30:00:01.5", "-30:00:01.5"),
    "dt": ("datetime(3)", "'2024-02-29 12:00:05.12'", *["2024-02-29 12:00:05.120"] * 2),
    "ts": ("timestamp null", "'2024-07-01 00:00:00'", *["2024-07-01 00:00:00"] * 2),
    "y": ("year", "2024", "2024", 2024),
    "choice": ("enum('a','b')", "'b'", "2", "b"),
    "choices": ("set('x','y','z')", "'x,z'", "5", ["x", "z"]),
    "bits": ("bit(9)", "257", "257", 257),
    "document": ("json", "'{\"a\": [1]}'", '{"a": [1]}', {"a": [1]}),
    "nothing": ("int", "NULL", None, None),
}
CHANGES = """BEGIN; INSERT INTO t VALUES (2, 'b'), (3, 'c'); UPDATE t SET v = NULL WHERE id = 2;
    COMMIT; UPDATE t SET id = 4 WHERE id = 3; DELETE FROM t WHERE id = 1"""


def use(job, name, **settings):
    job.settings |= {f"sink.{key}": value for key, value in ({"format": name} | settings).items()}


def copy_and_change(db, job, script=CHANGES, code=0):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a')")
    job.run()
    db.sql(script)
    job.run(code=code)


def java_hash(text):
    total = 0
    for character in text:
        total = (31 * total + ord(character)) % 2**32
    return total - 2**32 * (total >= 2**31)


@ONLY_MYSQL
@pytest.mark.smoke
@pytest.mark.parametrize("name", ["canal", "maxwell"])
def test_values_have_the_forms_of_the_program(db, job, name):
    use(job, name)
    columns = ", ".join(f"{column} {facts[0]}" for column, facts in VALUES.items())
    insert = f"INSERT INTO t VALUES ({', '.join(facts[1] for facts in VALUES.values())})"
    db.sql(f"SET sql_mode = '', time_zone = '+00:00'; CREATE TABLE t ({columns}); {insert}")
    job.run()
    db.sql(insert)
    job.run(env={"TZ": "Asia/Kathmandu"})
    row = {column: facts[2 if name == "canal" else 3] for column, facts in VALUES.items()}
    assert [e["data"] for e in job.events() if e["data"]] == [[row] if name == "canal" else row] * 2
    if name == "canal":
        types = {column: facts[0].removesuffix(" null") for column, facts in VALUES.items()}
        assert job.events()[1]["mysqlType"] == types


def test_maxwell_has_shapes_as_text(db, job):
    use(job, "maxwell", bootstrap="false")
    shapes = ["POINT (1.5 -2)", "LINESTRING (0 0, 1 1)", "POLYGON ((0 0, 1 0, 1 1, 0 0))"]
    shapes += ["MULTIPOINT ((1 1), (2 2))", "GEOMETRYCOLLECTION (POINT (1 1))"]
    db.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, g GEOMETRY)")
    for shape in shapes:
        written = shape.replace("((1 1), (2 2))", "(1 1, 2 2)")
        db.sql("INSERT INTO t (g) VALUES (ST_GeomFromText(%s))", [written])
    job.run()
    assert [event["data"]["g"] for event in job.events()] == shapes


@ONLY_MYSQL
@pytest.mark.parametrize(("zone", "hour"), [("+08:00", "08"), ("Europe/Berlin", "02")])
def test_a_timestamp_can_be_shown_in_a_zone(db, job, zone, hour):
    use(job, "canal", timeZone=zone)
    db.sql("""SET time_zone = '+00:00'; CREATE TABLE t (a TIMESTAMP, b DATETIME);
        INSERT INTO t VALUES ('2024-07-01', '2024-07-01')""")
    job.run()
    assert job.events()[0]["data"] == [
        {"a": f"2024-07-01 {hour}:00:00", "b": "2024-07-01 00:00:00"}
    ]


def test_canal_messages(db, job):
    use(job, "canal", schemaChanges="true")
    copy_and_change(db, job, CHANGES + "; ALTER TABLE t ADD w INT; TRUNCATE t; DROP TABLE t")
    rows = [event for event in job.events() if not event["isDdl"]]
    assert [(e["type"], e["data"], e["old"]) for e in rows] == [
        ("INSERT", [{"id": "1", "v": "a"}], None),
        ("INSERT", [{"id": "2", "v": "b"}], None),
        ("INSERT", [{"id": "3", "v": "c"}], None),
        ("UPDATE", [{"id": "2", "v": None}], [{"v": "b"}]),
        ("UPDATE", [{"id": "4", "v": "c"}], [{"id": "3"}]),
        ("DELETE", [{"id": "1", "v": "a"}], None),
    ]
    shared = {"database": db.name, "table": "t", "pkNames": ["id"], "sql": ""}
    assert (shared | {"sqlType": {"id": 4, "v": 12}}).items() <= rows[-1].items()
    assert rows[-1]["es"] % 1000 == 0 and rows[-1]["es"] <= rows[-1]["ts"]
    statements = [event for event in job.events() if event["isDdl"]]
    assert [e["type"] for e in statements] == ["ALTER", "TRUNCATE", "TRUNCATE", "ERASE"]
    assert statements[0]["sql"] == "ALTER TABLE t ADD w INT"
    assert list(statements[0]) == list(rows[0])


def test_maxwell_messages(db, job):
    use(job, "maxwell")
    copy_and_change(db, job, CHANGES + "; TRUNCATE t", code=6)
    events = job.events()
    assert [
        (e["type"], e["data"], e.get("old"), e.get("xoffset"), "commit" in e) for e in events
    ] == [
        ("bootstrap-start", {}, None, None, False),
        ("bootstrap-insert", {"id": 1, "v": "a"}, None, None, False),
        ("bootstrap-complete", {}, None, None, False),
        ("insert", {"id": 2, "v": "b"}, None, 0, False),
        ("insert", {"id": 3, "v": "c"}, None, 1, False),
        ("update", {"id": 2, "v": None}, {"v": "b"}, None, True),
        ("update", {"id": 4, "v": "c"}, {"id": 3}, None, True),
        ("delete", {"id": 1, "v": "a"}, None, None, True),
    ]
    assert list(events[5]) == ["database", "table", "type", "ts", "xid", "commit", "data", "old"]
    assert events[3]["xid"] == events[5]["xid"] < events[6]["xid"]
    assert dirty.counts(job)["filtered"] == 1


def test_maxwell_describes_a_changed_table(db, job):
    use(job, "maxwell", schemaChanges="true")
    copy_and_change(db, job, "ALTER TABLE t ADD w DATETIME(3)")
    altered = job.events()[-1]
    assert (altered["type"], altered["sql"]) == ("table-alter", "ALTER TABLE t ADD w DATETIME(3)")
    added = {"type": "datetime", "name": "w", "column-length": 3}
    assert altered["def"]["columns"] == [*altered["old"]["columns"], added]
    assert altered["def"]["primary-key"] == ["id"]


@ONLY_MYSQL
@pytest.mark.parametrize(
    ("name", "by"), [("canal", None), ("canal", "key"), ("maxwell", None), ("maxwell", "key")]
)
def test_partitions_are_picked_as_the_program_picks_them(db, job, broker, name, by):
    use(job, name, **{"topics.partitions": 5} | ({"partitionBy": by} if by else {}))
    copy_and_change(db, job)
    messages = [m for m in broker.messages("t") if json.loads(m.value())["data"]]
    assert len(messages) == (7 if by else 6)  # a row that changes its partition leaves the old one
    for message in messages:
        data = json.loads(message.value())["data"]
        if name == "canal":
            key, total = None, java_hash(db.name) ^ java_hash(data[0]["id"]) if by else 0
        else:
            key = {"database": db.name, "table": "t", "pk.id": data["id"]}
            total = java_hash(str(data["id"]) if by else db.name)
        assert (message.key() and json.loads(message.key())) == key
        assert message.partition() == abs(total) % 5


def test_flat_rows(db, job):
    use(job, "flat")
    db.sql("CREATE TABLE u (a INT); INSERT INTO u VALUES (1)")
    job.settings["speed.channel"] = 1
    copy_and_change(db, job, CHANGES + "; UPDATE u SET a = 2; TRUNCATE t")
    events = job.events()
    numbers = [event.pop("__seq") for event in events]
    assert numbers == sorted(set(numbers)) and numbers[-1] < 2**63
    assert [list(event.values()) for event in events[2:]] == [
        [2, "b", "c", False],
        [3, "c", "c", False],
        [2, None, "u", False],
        [3, "c", "d", True],
        [4, "c", "c", False],
        [1, "a", "d", True],
        [1, "d", True],
        [2, "c", False],
        ["t", True],
    ]
    assert list(events[2]) == ["id", "v", "__op", "__deleted"]


def test_flat_refuses_a_column_with_one_of_its_names(db, job):
    use(job, "flat")
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, __seq INT); INSERT INTO t VALUES (1, 1)")
    assert "has a column __seq" in job.fails(2)


@ONLY_MYSQL
def test_the_highest_sequence_wins_after_crashes_and_a_failover(private_job, kind, tmp_path):
    job = private_job(*gtid_options(kind))
    use(job, "flat")
    create_table(job.db, "by_integer", 300)
    replica = Replica(job.db, tmp_path / "replica", *gtid_options(kind))
    try:
        with Traffic(job.db, ["by_integer"], 300, writers=2) as traffic:
            for _ in range(2):
                running = job.start()
                running.logs("following")
                traffic.await_commits(60)
                running.kill()
        job.run()
        replica.promote()
        job.source = replica.server.url
        replica.db.sql("UPDATE by_integer SET v = v + 1; DELETE FROM by_integer LIMIT 9")
        job.run()
        expected = oracle.select(replica.db, "by_integer")
    finally:
        replica.close()
    numbers = [event["__seq"] for event in job.events()]
    assert numbers == sorted(set(numbers))
    latest = {event["id"]: event for event in job.events()}.values()
    rows = [{k: e[k] for k in ("id", "v", "pad")} for e in latest if not e["__deleted"]]
    assert Counter(map(oracle.canonical, rows)) == Counter(map(oracle.canonical, expected))


def test_the_sequence_grows_across_a_reset(db, job):
    use(job, "flat")
    copy_and_change(db, job)
    before = job.events()[-1]["__seq"]
    job.command("reset", "--yes")
    job.settings["sink.writeMode"] = "truncate"
    job.run()
    assert job.events()[0]["__seq"] > before


@pytest.mark.threads
def test_a_parallel_snapshot_has_its_markers_at_its_ends(db, job):
    use(job, "debezium", **{"debezium.valueSchemas": "false"})
    for table, rows in (("a", 30000), ("b", 2), ("c", 9000)):
        create_table(db, table, rows)
    db.sql("CREATE TABLE z (id INT)")
    job.run()
    markers = [(event["source"]["table"], event["source"]["snapshot"]) for event in job.events()]
    assert (markers[0][1], markers[-1][1]) == ("first", "last")
    for table in "abc":
        first, *middle, last = (marker for name, marker in markers if name == table)
        assert first.startswith("first") and last.startswith("last") and set(middle) <= {"true"}
    assert sum(marker in ("first", "last") for _, marker in markers) == 2


@ONLY_MYSQL
def test_a_transaction_keeps_its_counts_across_a_crash(db, job, broker):
    use(job, "debezium", **{"debezium.transactions": "true", "debezium.valueSchemas": "false"})
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.run()
    db.sql(f"INSERT INTO t SELECT n FROM {db.numbers(6000)}")
    running = job.start("--set", "speed.record=1500")
    running.logs("following")
    running.until(lambda: job.status()["operations"]["c"], "a part of the transaction")
    running.kill()
    job.run()
    orders = sorted(event["transaction"]["total_order"] for event in broker.events("t"))
    assert orders == list(range(1, 6001))
    topic = f"{broker.name}.transaction"
    markers = [json.loads(m.value()) for m in read_topics(broker.server, topic.__eq__)[topic]]
    assert [(m["status"], m["event_count"]) for m in markers] == [("BEGIN", None), ("END", 6000)]


@ONLY_MYSQL
def test_each_transaction_has_its_own_id_and_an_end(db, job, broker):
    settings = {"transactions": "true", "valueSchemas": "false", "skip": "d"}
    use(job, "debezium", **{f"debezium.{key}": value for key, value in settings.items()})
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM {db.numbers(12000)}")
    job.run()
    for n in (-1, -2):
        db.sql(
            f"XA START 'x'; INSERT INTO t VALUES ({n}); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'"
        )
    db.sql("BEGIN; INSERT INTO t VALUES (0); DELETE FROM t; COMMIT")
    job.run()
    topic = f"{broker.name}.transaction"
    markers = [json.loads(m.value()) for m in read_topics(broker.server, topic.__eq__)[topic]]
    assert [m["status"] for m in markers] == ["BEGIN", "END"] * 3
    assert len({m["id"] for m in markers}) == 3


@pytest.mark.servers("mariadb")
def test_a_commit_is_marked_though_the_last_row_is_history(db, job):
    use(job, "maxwell")
    copy_and_change(
        db,
        job,
        """CREATE TABLE v (a INT) WITH SYSTEM VERSIONING;
        INSERT INTO v VALUES (1); UPDATE v SET a = 2""",
    )
    assert job.events()[-1]["type"] == "update" and job.events()[-1]["commit"]


@ONLY_MYSQL
@pytest.mark.parametrize(
    ("mode", "expected"),
    [("microseconds", [1_000_000, 86_400_000_000]), ("nanoseconds", [10**9, 86_400 * 10**9])],
)
def test_finer_units_of_time(db, job, mode, expected):
    use(job, "debezium", **{"debezium.times": mode})
    db.sql("CREATE TABLE t (a TIME, b DATETIME); INSERT INTO t VALUES ('00:00:01', '1970-01-02')")
    job.run()
    assert list(job.events()[0]["payload"]["after"].values()) == expected


@ONLY_MYSQL
@pytest.mark.parametrize(
    ("mode", "kind_of_time", "value"),
    [("connect", "TIME", "-01:00:00"), ("nanoseconds", "DATETIME", "9999-01-01")],
)
def test_a_time_that_the_mode_cannot_say_is_dirty(db, job, mode, kind_of_time, value):
    use(job, "debezium", **{"debezium.times": mode})
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY, v {kind_of_time})")
    db.sql(f"INSERT INTO t VALUES (1, '{value}'), (2, NULL)")
    dirty.limit(job, record=1)
    job.run(code=3)
    assert dirty.ids(job) == [1] and len(job.events()) == 1


@pytest.mark.parametrize("name", ["debezium", "canal", "maxwell", "flat"])
def test_a_frozen_table_comes_out_as_it_would_have(db, job, name):
    def without_clocks(path):
        events = [json.loads(line) for line in path.read_text().splitlines()]
        clocks = ("ts", "ts_ms", "ts_us", "ts_ns", "id", "__seq")
        return [{k: v for k, v in e.get("payload", e).items() if k not in clocks} for e in events]

    use(job, name)
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a')")
    start = ["--mode", "tail", "--from", db.position()]
    job.run(*start)
    job.command("freeze", "--tables", f"{db.name}.t")
    db.sql(CHANGES)
    job.run(*start, code=5)
    job.command("thaw", "--deliver")
    job.run(*start)
    job.sink = "file:direct.jsonl"
    job.run(*start, "--state", "direct.state")
    assert without_clocks(job.output) == without_clocks(job.home / "direct.jsonl") != []
