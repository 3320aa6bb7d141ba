"""However a key is ordered and spread, a copy reads each row about twice, in even chunks."""

import re
import signal

import pytest
from harness.job import parse_events
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy
from harness.servers import ALL

ROWS, CHUNK = 6000, 200
LABELS = "'2', '0', '', '1'"  # neither their texts nor their numbers are in the index's order
# For each table: its columns, its key, and the columns' values for a number n.
SHAPES = {
    "mixed": ("k INT, id INT", "k, id DESC", "n % 3, n"),
    "backward": (
        "k INT, id VARCHAR(9)",
        "k DESC, id",
        "n % 3, CONCAT(ELT(1 + n % 2, 'a', 'B'), n)",
    ),
    "zigzag": ("k INT, j INT, id INT", "k, j DESC, id", "n % 2, n % 3, n"),
    "descending": ("id BIGINT UNSIGNED", "id DESC", "IF(n = 1, ~0, n)"),
    "outliers": ("id BIGINT", "id", "CASE n WHEN 1 THEN -1e15 WHEN 2 THEN 1e18 ELSE n END"),
    "clusters": ("id BIGINT UNSIGNED", "id", "IF(n % 3, n, IF(n % 2, n << 30, ~n))"),
    "by_enum": (f"k ENUM({LABELS}), id INT", "k, id", "LEAST(n % 9, 4), n"),
    "by_set": ("k SET('4', '1', '2'), id INT", "k, id", "LEAST(n % 16, 7), n"),
    "two_enums": ("k ENUM('a'), j ENUM('a'), id INT", "k DESC, j, id", "n % 2, n % 4 DIV 2, n"),
    "enum_within": (f"j INT, k ENUM({LABELS}), id INT", "j, k DESC, id", "n % 2, n % 5, n"),
}


def create(db, table):
    columns, key, values = SHAPES[table]
    db.sql(f"""SET sql_mode = '';
        CREATE TABLE {table} ({columns}, v INT, pad TEXT, PRIMARY KEY ({key}));
        INSERT INTO {table} SELECT {values}, n, REPEAT('p', 150) FROM {db.numbers(ROWS)};
        ANALYZE TABLE {table}""")


def rows_read(db):
    return sum(int(count) for _, count in db.sql("SHOW GLOBAL STATUS LIKE 'Handler_read%'"))


def run_counting(db, job, *options):
    """Gives the events, and how many rows the server has read."""
    before = rows_read(db)
    events = parse_events(job.run(*options).stdout)
    return events, rows_read(db) - before


@pytest.mark.servers(*ALL)
def test_every_key_is_cut_evenly_and_read_in_linear_time(db, job):
    job.settings |= {"snapshot.chunkRows": CHUNK, "source.tls.mode": "disabled"}
    job.sink, figures = "-", {}
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        db.sql("CREATE TABLE nothing (id INT PRIMARY KEY)")
        _, of_catalog = run_counting(db, job, "--mode", "snapshot")
        for table in SHAPES:
            create(db, table)
            requests = []
            proxy.on_request = requests.append
            events, reads = run_counting(db, job, "--mode", "snapshot", "--state", table)
            assert len(events) == len({event["after"]["v"] for event in events}) == ROWS
            chunks = re.findall(rb"`pad` FROM \S+( WHERE .*? ORDER BY)", b"".join(requests), re.S)
            where = [chunk.decode().removesuffix("ORDER BY") for chunk in chunks]
            sizes = [db.value(f"SELECT COUNT(*) FROM {table} {clause}") for clause in where]
            assert sum(sizes) == ROWS
            figures[table] = reads - of_catalog, len(sizes), max(sizes)
            db.sql(f"DROP TABLE {table}")
    for table in ("outliers", "descending"):  # most of their chunks need no counting
        assert figures[table][0] < 1.3 * ROWS, figures
    for reads, chunks, largest in figures.values():
        assert reads < 2.3 * ROWS and chunks < 3 * ROWS / CHUNK and largest <= 4 * CHUNK, str(
            figures
        )


@pytest.mark.parametrize("table", ["backward", "descending", "enum_within", "by_set"])
def test_a_copy_resumes_in_the_order_of_its_index(db, job, table):
    create(db, table)
    db.sql(f"UPDATE {table} SET pad = REPEAT('p', 2000)")  # more than the queue holds
    job.settings |= {"snapshot.chunkRows": CHUNK, "speed.channel": 3}
    running = job.start_stalled("--until-caught-up")
    running.process.terminate()
    running.logs("stopping on SIGTERM")
    first = parse_events(running.finish(128 + signal.SIGTERM))
    assert 0 < len(first) < ROWS
    db.sql(f"UPDATE {table} SET pad = ''; DELETE FROM {table} WHERE v % 11 = 0")
    rest, reads = run_counting(db, job)

    assert reads < 3 * ROWS + 2 * run_counting(db, job)[1]  # the catalog is read twice
    assert_replays_to_source(first + rest, db)
    assert sum(event["op"] == "u" for event in rest) == len(first)
    assert "t" not in {event["op"] for event in rest}


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
def test_verify_reads_in_the_order_of_the_index_too(db, job, target):
    create(db, "zigzag")
    job.settings["snapshot.chunkRows"] = CHUNK
    job.run()
    before = rows_read(db)
    job.run()
    of_catalog = rows_read(db) - before
    before = rows_read(db)
    assert target.verify() == []
    assert rows_read(db) - before < 3 * ROWS + 2 * of_catalog
