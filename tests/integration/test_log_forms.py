"""However the server is set to write its binlog, the events are the same."""

import json
import random

import pytest
from harness.columns import WIDE_TEXT, random_document
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.paths import seeds
from harness.servers import ALL, MYSQL_8_ON

COMPRESSING = (*MYSQL_8_ON, "mariadb")


def kinds_since(db, start):
    return " ".join(kind for _, kind in db.logged_since(start)).lower()


@pytest.mark.servers(*ALL)
def test_a_partial_image_leaves_columns_out(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT, b TEXT); INSERT INTO t VALUES (1, 1, 'a')")
    job.run()
    db.sql("SET binlog_row_image = NOBLOB; UPDATE t SET n = 2; UPDATE t SET b = NULL")
    db.sql("SET binlog_row_image = MINIMAL; UPDATE t SET b = 'b'; DELETE FROM t")
    job.run()
    row = {"id": 1, "n": 2}
    assert job.changes()[0] == ("u", {"id": 1, "n": 1}, row)
    assert job.changes()[1] == ("u", row, row | {"b": None})
    assert job.changes()[2:] == [("u", {"id": 1}, {"b": "b"}), ("d", {"id": 1}, None)]


@pytest.mark.servers(*COMPRESSING)
def test_a_stop_within_a_compressed_transaction_repeats_nothing(db, followed, set_global):
    start = db.binlog_end()
    set_global("log_bin_compress" if db.mariadb else "binlog_transaction_compression", 1)
    if db.mariadb:
        set_global("log_bin_compress_min_len", 10)
    with db.connect() as connection:
        connection.query(f"INSERT INTO t SELECT n + 1, REPEAT('x', 100) FROM {db.numbers(90000)}")
    assert db.binlog_end()["pos"] - start["pos"] < 90000 * 20
    options = ("--mode", "tail", "--from", "{file}:{pos}".format(**start), "--state", "piped")
    first = parse_events(followed.start_stalled(*options).stop())
    rest = parse_events(followed.run(*options).stdout)
    assert first and rest
    assert_no_repeats(first + rest)
    assert_replays_to_source(followed.events() + first + rest, db)


def random_path(chance, document):
    """To something in the document, or to a place beside it."""
    path = "$"
    while isinstance(document, (list, dict)):
        if not document or chance.random() < 0.25:
            key = json.dumps("".join(chance.choices(WIDE_TEXT, k=2)), ensure_ascii=False)
            return path + (f".{key}" if isinstance(document, dict) else f"[{len(document) + 1}]")
        if isinstance(document, list):
            leg = chance.randrange(len(document))
            path += chance.choice([f"[{leg}]", f"[last-{len(document) - 1 - leg}]"])
        else:
            leg = chance.choice(list(document))
            path += "." + json.dumps(leg, ensure_ascii=False)
        document = document[leg]
        if chance.random() < 0.3:
            break
    return path


@pytest.mark.servers(*MYSQL_8_ON)
@pytest.mark.parametrize("seed", seeds(1))
def test_random_partial_json_updates(db, job, seed):
    chance = random.Random(seed)
    # The index's hidden column is a ninth JSON value, which could lengthen a bitmap.
    columns = ", ".join(f"j{n} JSON" for n in range(8))
    db.sql(
        f"CREATE TABLE t (id INT PRIMARY KEY, {columns}, KEY ((CAST(j0->'$.n' AS UNSIGNED ARRAY))))"
    )
    for row in range(20):
        documents = [{"n": [1], "d": [random_document(chance) for _ in range(3)]} for _ in range(8)]
        db.sql("INSERT INTO t VALUES %s", [[row, *map(json.dumps, documents)]])
    job.run()
    start = db.binlog_end()
    db.sql("SET binlog_row_value_options = PARTIAL_JSON")
    for _ in range(300):
        row, column = chance.randrange(20), f"j{chance.randrange(1, 8)}"
        document = json.loads(db.value(f"SELECT {column} FROM t WHERE id = {row}"))
        expression, arguments = column, []
        for function in chance.choices(["SET", "REPLACE", "REMOVE"], k=chance.randint(1, 3)):
            arguments.append(random_path(chance, document))
            value = "" if function == "REMOVE" else ", CAST(%s AS JSON)"
            arguments += [json.dumps(random_document(chance, 2))] if value else []
            expression = f"JSON_{function}({expression}, %s{value})"
        db.sql(f"UPDATE t SET {column} = {expression} WHERE id = {row}", arguments)
    job.run()
    assert kinds_since(db, start).count("partial") > 150  # some change nothing
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mysql-8.4")
def test_a_partial_json_update_without_its_document_stops_the_job(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, j JSON)")
    db.sql("INSERT INTO t VALUES (1, JSON_ARRAY(1, REPEAT('x', 99)))")
    job.run()
    db.sql("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL")
    db.sql("UPDATE t SET j = JSON_SET(j, '$[0]', 2); DELETE FROM t")
    message = job.fails(1)
    assert "Set binlog_row_image to FULL" in message and job.ops() == "r"
    job.go_past(message)
    assert job.ops() == "rdt" and job.stale() == []


@pytest.mark.servers("mysql-9")
def test_tagged_gtids(db, followed):
    uuid = "12345678-9abc-def0-ff80-7f0100fedcba"
    gtids = [f"{uuid}:{db.name}:1", f"{uuid}:{db.name.ljust(32, '_')}:{2**62 + 5}"]
    start_s = db.value("SELECT UNIX_TIMESTAMP()")
    for gtid in gtids:
        db.sql(f"SET gtid_next = '{gtid}'; UPDATE t SET v = CONCAT(v, 'x')")
    db.sql("SET gtid_next = AUTOMATIC")
    followed.run()
    assert [event["source"]["gtid"] for event in followed.events()[1:]] == gtids
    for event in followed.events()[1:]:
        assert start_s * 1000 <= event["source"]["ts_ms"] <= event["ts_ms"]


@pytest.mark.servers(*MYSQL_8_ON, "mariadb")
def test_full_metadata_labels_rows_from_before_the_job_knew_their_table(db, job, set_global):
    set_global("binlog_row_metadata", "FULL")
    db.sql(
        "CREATE TABLE t (y YEAR, g POINT, a INT UNSIGNED PRIMARY KEY, e ENUM('é', 'b') CHARSET"
        " latin1, s SET('🌵', 'z'), v VARCHAR(9) CHARSET sjis, b BLOB, d DECIMAL(5, 2))"
    )
    start = db.position()
    db.sql("INSERT INTO t VALUES (2001, POINT(1, 2), 4000000000, 1, 3, '水', 'b', -1.5)")
    copied = parse_events(job.run("--mode", "snapshot", "--sink", "-", "--state", "s").stdout)
    db.sql("UPDATE t SET a = 1; ALTER TABLE t DROP y, CHANGE v w TEXT FIRST; DELETE FROM t")
    job.run("--mode", "tail", "--from", start, code=6)  # for the ALTER
    assert job.ops() == "cdcd"
    assert job.events()[0]["after"] == copied[0]["after"]
    assert next(iter(job.events()[3]["before"])) == "w"
