"""A start's round trips do not grow with the tables, nor a job's state with the dropped ones."""

import contextlib
import json
import sqlite3

import pytest
from harness import dirty
from harness.mock_mysql import error_packet
from harness.proxy import Proxy
from harness.servers import Database
from harness.web import Site
from test_online_change import percona

SET_OPTION = b"\x03\x00\x00\x00\x1b"


def create(db, names):
    db.sql(";".join(f"CREATE TABLE {n} (id INT PRIMARY KEY, {n} INT) ENGINE=MyISAM" for n in names))


def numbered(count, first=0):
    return [f"u{n:03}" for n in range(first, count)]


@pytest.fixture
def proxy(db, job):
    job.settings["source.tls.mode"] = "disabled"
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    with Proxy(db.server) as made:
        job.source = made.url
        yield made


def count_trips(proxy, job, *options):
    requests = []
    proxy.on_request = requests.append
    job.run(*options)
    # The server does not answer a goodbye, and a watchdog's pings go by the clock.
    return sum(request[4:] not in (b"\x01", b"\x0e") for request in requests)


def assert_defined(db, job, *tables):
    """Only a definition from the job's start can name the columns of these rows."""
    for table in tables:
        db.sql(f"""CREATE TABLE t_like LIKE {table}; INSERT INTO t_like VALUES (1, 2);
            DROP TABLE t_like, {table}""")
    job.run()
    inserted = [event["after"] for event in job.events() if event["op"] == "c"]
    assert inserted == [{"id": 1, table.split(".")[-1]: 2} for table in tables]


@pytest.mark.smoke
def test_trips_do_not_grow_with_tables_or_databases(db, job, proxy):
    def measure(state):
        """Of a new job and its resume beside the tables, and the same for one that captures all."""
        trips = []
        for tables, options in (("t*", []), ("*", ["--mode", "tail", "--format", "csv"])):
            job.tables = f"{db.name}.{tables}" if tables == "t*" else f"{db.name}.*,{db.name}_*.*"
            job.sink = f"file:{job.home}/{state}{len(options)}/{{db}}.{{table}}"
            options += ["--state", f"{state}{len(options)}.state"]
            trips += [count_trips(proxy, job, *options), count_trips(proxy, job, *options)]
        return trips

    with contextlib.ExitStack() as stack:

        def add_databases(numbers):
            for number in numbers:
                other = Database(db.server, f"{db.name}_{number}")
                stack.callback(db.sql, f"DROP DATABASE {other.name}")
                create(other, ["v"])
                other.close()

        create(db, numbered(5))
        add_databases(range(4))
        few = measure("few")
        create(db, numbered(300, 5))
        add_databases(range(4, 24))
        many = measure("many")
    assert all(now <= min(was + 5, 150) for was, now in zip(few, many, strict=True)), (few, many)


@pytest.mark.smoke
def test_tables_that_are_dropped_or_denied_leave_the_rest_defined(db, job, proxy):
    create(db, numbered(12))
    with contextlib.closing(Database(db.server)) as other:
        create(other, ["denied", "last"])
        grants = [f"SELECT (id) ON {other.name}.denied", f"SELECT ON {other.name}.last"]
        url = db.user(*db.documented_grants(), *grants)
        job.source = url.replace(f":{db.server.port}", f":{proxy.port}")
        job.tables = f"{db.name}.t*"

        def drop(request):
            if b"`u011`" in request:
                db.sql("DROP TABLE IF EXISTS u000, u005, u006")

        proxy.on_request = drop
        job.run()
        assert_defined(db, job, "u001", "u007", "u011", f"{other.name}.last")

        job.tables = f"{db.name}.*,{other.name}.*"
        assert f"GRANT SELECT ON `{other.name}`.`denied`" in job.fails(2)
        db.sql(f"DROP DATABASE {other.name}")


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("reply", [error_packet(1, 1047, "no"), b"\x05\x00\x00\x01\xfe\0\0\x02\0"])
def test_a_proxy_need_not_allow_multi_statements(db, job, proxy, reply):
    """It refuses them, or agrees and does not tell the server."""
    create(db, numbered(6))
    job.tables, job.settings["mode"] = f"{db.name}.t*", "tail"
    proxy.on_request = lambda request: request.startswith(SET_OPTION) and reply
    job.run()
    assert_defined(db, job, "u000", "u005")


def use_scratch_tables(db, names):
    for name in names:
        create(db, [name])
        db.sql(f"INSERT INTO {name} VALUES (1, 1), (2, 2); DROP TABLE {name}")


def count_records(job):
    with contextlib.closing(sqlite3.connect(job.home / "tailrace.state" / "state.db")) as state:
        return state.execute("SELECT COUNT(*) FROM records").fetchone()[0]


@pytest.mark.memory
def test_dropped_tables_fold_into_one_total(db, job):
    dirty.create(db, "bad")
    dirty.limit(job, record=1)
    job.settings["guards"] = json.dumps([{"tables": ["*.*"], "maxDeletedRows": 100}])
    job.settings["routes"] = json.dumps([{"tables": ["*.u*"], "to": "other.{table}"}])
    job.settings["speed.byteCapacity"] = 5000
    job.settings["sink.onTruncate"] = "skip"  # so the dirty record outlasts its table
    site = Site(job)
    job.await_caught_up(site.running)
    db.sql("ALTER TABLE bad MODIFY v TEXT; INSERT INTO bad (id, v) VALUES (1, REPEAT('x', 9000))")
    db.sql("DROP TABLE bad")
    sizes = []
    for names in (numbered(30), numbered(90, 30)):
        use_scratch_tables(db, names)
        job.await_caught_up(site.running)
        sizes.append((len(site.metrics()), len(site.status()["tables"]), count_records(job)))
    metrics = site.metrics()
    site.running.stop()

    assert sizes[0][1:] == sizes[1][1:] and sizes[1][0] < sizes[0][0] + 6
    assert sum(n for name, n in metrics.items() if name.startswith("events_total c ")) == 180
    assert metrics["events_total c (dropped)"] == 140
    assert "(70 dropped)" in job.call("status").stdout.decode()
    before = dirty.counts(job)
    assert before["written"] == 180 and before["dirty"] == 1
    job.run(code=3)
    assert dirty.counts(job) == before
    tables = {row["table"]: row for row in job.status()["tables"]}
    assert tables[f"{db.name}.bad"]["dirty"] == 1 and tables["(dropped)"]["droppedTables"] >= 70


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("others", [0, 25])
def test_a_table_that_is_made_again_has_its_own_row_count(db, job, others):
    """An online schema change needs that count, or else the table is copied again."""
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    job.run()
    db.sql("DROP TABLE t")
    use_scratch_tables(db, numbered(others))
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (4)")
    job.run()
    percona(db, "t", "ADD m INT")
    job.run()
    assert job.ops().count("r") == 3
