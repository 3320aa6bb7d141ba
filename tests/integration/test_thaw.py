"""What is held for a frozen table reaches the sink once and in order, or is accounted for."""

import json
import random
import shutil
import sqlite3
import time
from collections import Counter

import pytest
from harness import dirty, oracle
from harness.columns import insert, random_column
from harness.job import only_error, parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.paths import SEED, seeds
from harness.pools import (
    Scheduler,
    alerts,
    create,
    delivered,
    freeze,
    frozen,
    guard,
    pool_states,
    pools,
)
from harness.servers import ALL
from harness.traffic import KEYS, Traffic, create_table, random_change

one_server = pytest.mark.servers("mysql-8.4")
CHOICES = ["--deliver", "--net", "--resnapshot"]


@pytest.fixture
def incident(db, job):
    """Half of t has been deleted, and that is held."""
    create(db, "t", "other")
    guard(job, {"maxDeletedRows": 10})
    job.run()
    db.sql("DELETE FROM t WHERE id > 100")
    job.run(code=5)


def undo(job, *options):
    job.db.client(job.command("pool", "export", "--format", "sql", *options).stdout)


def rows_of(db, table):
    return Counter(map(oracle.canonical, oracle.select(db, table)))


@one_server
def test_without_a_choice_thaw_shows_what_is_held(db, job, incident):
    asked = job.command("thaw", code=2)
    assert "--deliver, --net or --resnapshot" in only_error(asked)
    assert f"{db.name}.t: frozen, 100 changes held (100 deleted" in asked.stdout.decode()
    assert "exclude each other" in only_error(job.command("thaw", "--net", "--deliver", code=2))
    assert "no pool 7" in only_error(job.command("thaw", "--pool", "7", "--net", code=2))
    assert "matches none" in only_error(job.command("freeze", "--tables", "a.b", code=2))
    assert "say what" in only_error(job.command("freeze", code=2))
    job.run(code=5)


@pytest.mark.smoke
def test_a_delete_that_is_undone_sends_nothing(db, job, incident):
    before = job.output.read_bytes()
    db.sql("UPDATE t SET v = 0 WHERE id = 1")
    job.run(code=5)
    undo(job, "--transaction", pools(job)[0]["transaction"])
    db.sql("UPDATE t SET v = 1 WHERE id = 1")
    job.command("thaw", "--net")
    job.run()
    assert job.output.read_bytes() == before and pool_states(job) == ["thawed"]
    assert dirty.counts(job) == {"read": 602, "written": 400, "filtered": 202}
    assert (job.home / "tailrace.state" / "hold.db").stat().st_size < 100_000
    assert "nothing is frozen" in only_error(job.command("thaw", "--net", code=2))


@one_server
@pytest.mark.parametrize("seed", seeds(2))
def test_net_sends_at_most_one_change_for_each_key(db, job, seed):
    chance = random.Random(seed)
    for table in KEYS:
        create_table(db, table, 20)
    job.run()
    before = {table: rows_of(db, table) for table in KEYS}
    freeze(job, "*")
    for _ in range(400):
        change = random_change(chance, chance.choice(list(KEYS)), 20)
        db.sql(change.replace(" ", " IGNORE ", 1).replace("v + 1", "1 - v"))
    job.command("thaw", "--net")
    job.run()
    assert_replays_to_source(job.events(), db)
    for table in KEYS:
        events = [e for e in job.events() if e["source"]["table"] == table and e["op"] != "r"]
        now = rows_of(db, table)
        for image, expected in ("before", before[table] - now), ("after", now - before[table]):
            assert Counter(oracle.canonical(e[image]) for e in events if e[image]) == expected
    assert "held" not in dirty.counts(job)


@one_server
def test_net_lets_unique_values_change_places(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO t VALUES (1,1), (2,2)")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE)")
    job.run()
    freeze(job, "t")
    for row, value in (1, 0), (2, 1), (1, 2):
        db.sql(f"UPDATE t SET u = {value} WHERE id = {row}")
    job.command("thaw", "--net")
    job.run()
    target.assert_equal()
    assert "held" not in dirty.counts(job)


@one_server
@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("TRUNCATE t", "a truncate"),
        ("ALTER TABLE t MODIFY v BIGINT; INSERT INTO t VALUES (0, 0)", "DDL"),
        ("INSERT INTO keyless VALUES (1)", "no key"),
        ("SET binlog_row_image = MINIMAL; DELETE FROM t LIMIT 1", "parts of its rows"),
    ],
)
def test_net_says_where_it_cannot_be_exact(db, job, change, cause, is_known):
    create(db, "t")
    db.sql("CREATE TABLE keyless (n INT)")
    job.run()
    freeze(job, "*")
    db.sql(f"DELETE FROM t LIMIT 5; {change}")
    if is_known:
        job.run(code=5)
        assert cause in only_error(job.command("thaw", "--net", code=2))
    else:
        job.command("thaw", "--net")
        assert cause in only_error(job.run(code=5))
    assert pool_states(job) == ["frozen"] and frozen(job) == ["keyless", "t"]
    assert only_error(job.command("thaw", code=2)).endswith(": --deliver or --resnapshot")
    job.command("thaw", "--deliver")
    job.run()
    assert frozen(job) == [] and delivered(job, "t").startswith("ddddd")


@pytest.mark.servers(*ALL)
@pytest.mark.parametrize("key", ["id INT PRIMARY KEY", "id INT"])
def test_every_value_is_held_exported_and_undone_exactly(db, job, key):
    chance = random.Random(SEED + len(key))
    columns = [random_column(chance, db) for _ in range(30)]
    layout = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(columns))
    db.sql(f"SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t ({key}, {layout})")

    def fill(numbers):
        for number in numbers:
            insert(db, "t", [number, *(make() for _, make in columns)])

    fill(range(20))
    job.run()
    before = rows_of(db, "t")
    freeze(job, "t")
    fill(range(20, 30))
    db.sql("UPDATE t SET c0 = NULL, c7 = NULL; UPDATE t SET id = id + 100 WHERE id % 2")
    db.sql("DELETE FROM t WHERE id % 3")
    job.run(code=5)
    exported = parse_events(job.command("pool", "export").stdout)
    undo(job)
    oracle.assert_same_rows("t", rows_of(db, "t"), before)
    job.command("thaw", "--deliver")
    job.run()
    assert_replays_to_source(job.events(), db)
    for ours, theirs in zip(exported, job.events()[20:], strict=False):
        assert ours | {"ts_ms": 0} == theirs | {"ts_ms": 0}
    assert len(exported) > 50


@one_server
@pytest.mark.parametrize("mask", [{"mask": "redact"}, {"mask": "hmac-sha256", "keyFile": "key"}])
def test_masked_values_are_not_held_in_clear(db, job, mask):
    (job.home / "key").write_text("0123456789abcdef")
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'confidential')")
    dirty.transform(job, {"column": "v"} | mask)
    job.run()
    freeze(job, "t")
    db.sql("DELETE FROM t")
    job.run(code=5)
    assert not any(b"confid" in f.read_bytes() for f in (job.home / "tailrace.state").iterdir())
    assert json.loads(job.command("pool", "export").stdout)["before"] == {"id": 1}
    assert "--unmasked" in only_error(job.command("pool", "export", "--format", "sql", code=2))
    if "keyFile" in mask:
        assert "another key" in only_error(job.command("pool", "export", "--unmasked", code=2))
    undo(job, "--unmasked", *(["--key-file", "key"] if "keyFile" in mask else []))
    assert db.value("SELECT v FROM t") == "confidential"
    job.command("thaw", "--deliver")
    job.run()
    copied, deleted, restored = job.events()
    assert copied["after"] == deleted["before"] == restored["after"]


@one_server
@pytest.mark.parametrize("how", ["--deliver", "--net"])
def test_at_the_cap_the_job_waits_and_says_so(db, job, how):
    create(db, "t", "other", rows=30000)
    guard(job, {"maxDeletedRows": 10})
    job.settings["freeze.maxBytes"] = 50_000
    running = job.start()
    job.await_caught_up(running)
    db.sql("DELETE FROM t; INSERT INTO other VALUES (0, 0)")
    running.until(
        lambda: "freeze.maxBytes" in (job.status()["lastError"] or "") and alerts(job)[1:]
    )
    assert alerts(job)[1]["event"] == "full" and job.changes() == []
    assert pools(job)[0]["tables"][0]["bytes"] < 100_000
    job.command("thaw", how)
    if how == "--net":
        running.until(lambda: pool_states(job) == ["thawing"] and job.status()["lastError"])
        running.stop()
        del job.settings["freeze.maxBytes"]
        running = job.start()
    running.until(lambda: pool_states(job) == ["thawed"])
    job.await_caught_up(running)
    assert job.status()["lastError"] is None and len(pools(job)) == 1
    assert_replays_to_source(job.events(), db)


@one_server
def test_a_transaction_that_is_held_in_part_is_not_split(db, job):
    create(db, "t", rows=30000)
    guard(job, {"maxDeletedRows": 10})
    job.settings["freeze.maxBytes"] = 50_000
    running = job.start()
    job.await_caught_up(running)
    db.sql("DELETE FROM t; INSERT INTO t VALUES (0, 0)")
    running.until(lambda: "freeze.maxBytes" in (job.status()["lastError"] or ""))
    assert "freeze.maxBytes" in job.command("pool", "show").log
    running.stop()
    for options in [], ["--transaction", pools(job)[0]["transaction"]]:
        refused = job.command("pool", "export", "--format", "sql", *options, code=2)
        assert "not yet held whole" in only_error(refused) and b"COMMIT" not in refused.stdout
    assert "not yet held whole" in job.command("pool", "export").log
    job.command("pool", "abandon", "--discard")
    job.run(code=6)
    assert delivered(job, "t") == "c"


@one_server
@pytest.mark.parametrize("accident", ["DELETE FROM t", "TRUNCATE t"])
def test_a_thaw_does_not_cover_a_later_accident(db, job, incident, accident):
    db.sql("DELETE FROM t WHERE id > 50")
    job.command("thaw", "--deliver")
    db.sql(f"SET timestamp = UNIX_TIMESTAMP() + 2; {accident}; SET timestamp = DEFAULT")
    job.run(code=5)
    assert pool_states(job)[1:] == ["frozen"] and delivered(job, "t") in "d" * 150
    job.command("thaw", "--deliver")
    job.run()
    assert_replays_to_source(job.events(), db)


@one_server
def test_net_is_refused_once_the_position_has_been_moved(db, job, incident):
    job.command("position", "--to", pools(job)[0]["transaction"])
    job.command("thaw", "--net")
    assert "position has been moved" in only_error(job.run(code=5))


@one_server
def test_a_csv_file_begins_anew_at_a_held_alter(db, job):
    create(db, "t", rows=1)
    job.sink = f"file://{job.home}/t.csv"
    job.settings["sink.format"] = "csv"
    job.run()
    freeze(job, "t")
    db.sql("INSERT INTO t VALUES (2, 2); ALTER TABLE t ADD w INT; INSERT INTO t VALUES (3, 3, 3)")
    job.run(code=5)
    job.command("thaw", "--deliver")
    job.run()
    assert sorted(len(path.read_text().splitlines()) for path in job.home.glob("t*.csv*")) == [2, 3]


@one_server
def test_a_table_that_cannot_be_emptied_stays_frozen(db, job):
    create(db, "a", "b", rows=2)
    job.settings["routes"] = json.dumps([{"tables": ["*.*"], "to": "both"}])
    job.run()
    freeze(job, "a")
    db.sql("DELETE FROM a")
    job.run(code=5)
    job.command("thaw", "--resnapshot")
    assert "nothing tells its rows" in job.fails(2)
    job.run(code=5)
    job.command("thaw", "--deliver")
    job.run()
    assert job.ops() == "rrrrdd"


@one_server
def test_a_hold_that_is_gone_leaves_only_resnapshot(db, job, target):
    create(db, "t", "other")
    guard(job, {"maxDeletedRows": 10})
    scheduler = Scheduler(job, {"report": ["t"]})
    job.run()
    db.sql("DELETE FROM t WHERE id > 100")
    job.run(code=5)
    shutil.rmtree(job.home / "tailrace.state")
    db.sql("UPDATE t SET v = 0; UPDATE other SET v = 0")
    assert "gone from the state directory" in job.run(code=5).log
    for how in CHOICES[:2]:
        assert "--resnapshot" in only_error(job.command("thaw", how, code=2))
    assert only_error(job.command("thaw", code=2)).endswith("pool 1: --resnapshot")
    job.command("pool", "export", code=2)
    job.command("thaw", "--resnapshot")
    job.run()
    target.assert_equal()
    assert dirty.counts(job)["discarded"] == 200 and scheduler.calls("rerun") == ["report"]


@one_server
def test_a_damaged_hold_is_not_delivered(db, job, incident):
    with sqlite3.connect(job.home / "tailrace.state" / "hold.db") as vault:
        [(plain,)] = vault.execute("SELECT plain FROM chunks")
        vault.execute("UPDATE chunks SET plain = ?", [plain[:-1] + bytes([plain[-1] ^ 1])])
    vault.close()
    job.command("thaw", "--deliver")
    db.sql("INSERT INTO other VALUES (0, 0)")
    assert "damaged" in only_error(job.run(code=5))
    assert (delivered(job, "t"), delivered(job, "other")) == ("", "c")
    assert pool_states(job) == ["frozen"]


@one_server
def test_abandon_drops_nothing_unless_it_is_told_to(db, job, incident):
    assert "--discard" in only_error(job.command("pool", "abandon", code=2))
    job.command("pool", "abandon", "--discard")
    job.run(code=6)
    assert job.stale() == ["t"] and pool_states(job) == ["abandoned"]
    assert dirty.counts(job) == {"read": 500, "written": 400, "discarded": 100}


@one_server
@pytest.mark.parametrize("how", ["--deliver", "--resnapshot"])
def test_ddl_on_a_frozen_table(db, job, target, how):
    create(db, "t", "gone", "moved", rows=5)
    job.run()
    freeze(job, "*")
    db.sql("""UPDATE t SET v = 0; ALTER TABLE t ADD w VARCHAR(9) CHARSET gbk; UPDATE t SET w = '水';
        DROP TABLE gone; DELETE FROM moved WHERE id = 1""")
    job.run(code=5)
    assert target.columns("t") == ["id", "v"]
    job.command("thaw", how)
    job.run()
    target.assert_equal("t", "moved")
    assert "gone" not in target.tables() or target.value("SELECT COUNT(*) FROM gone") == 0
    assert "held" not in dirty.counts(job)


@one_server
def test_a_table_can_be_frozen_and_thawed_while_it_is_copied(db, job):
    create_table(db, "by_integer", 6000)
    with Traffic(db, ["by_integer"], 6000, writers=1):
        running = job.start("--set", "speed.record=3000")
        job.await_rows(running, 100)
        freeze(job, "by_integer")
        running.until(lambda: job.status()["records"]["held"] > 500)
        job.command("thaw", "--net")
        running.until(lambda: pool_states(job) == ["thawed"])
    running.stop()
    job.run()
    assert_replays_to_source(job.events(), db)


def survive_kills(db, job, how):
    """Goes through a whole incident under traffic, and is killed at random all the way."""
    chance = random.Random(SEED + len(how))
    for table in "t", "by_text":
        create_table(db, table, 4000)
    guard(job, {"maxDeletedRows": 500})
    scheduler = Scheduler(job, {"a": ["t"], "b": ["a"], "c": ["by_text"]})
    job.run()

    def kill_until(is_done):
        for span_s in (0.1 * 1.25**attempt for attempt in range(30)):
            running = job.start()
            time.sleep(chance.uniform(0, span_s))
            running.kill()
            dirty.counts(job)
            if is_done():
                return
        raise AssertionError(running.log)

    with Traffic(db, ["t", "by_text"], 4000, writers=1, pause_s=0.01):
        db.sql("DELETE FROM t WHERE id > 0")
        kill_until(lambda: scheduler.calls("stop", "successes"))
        assert job.status()["operations"]["d"] < 500
        job.command("thaw", how)
        kill_until(lambda: pool_states(job) == ["thawed"])
    job.run()
    assert not dirty.counts(job).keys() & {"held", "dirty"} and pool_states(job) == ["thawed"]
    for step in "stop", "rerun", "resume":
        assert set(scheduler.calls(step, "successes")) == {"a", "b"}


@one_server
@pytest.mark.threads
@pytest.mark.parametrize("how", CHOICES)
def test_kills_with_a_file(db, job, how):
    survive_kills(db, job, how)
    assert_no_repeats(job.events())
    assert_replays_to_source(job.events(), db)
    assert len(job.events()) == dirty.counts(job)["written"]


@one_server
@pytest.mark.parametrize("how", CHOICES)
def test_kills_with_kafka(db, job, broker, how):
    survive_kills(db, job, how)
    events = broker.events("t", "by_text")
    assert_no_repeats(events)
    assert_replays_to_source(events, db)
    assert len(events) == dirty.counts(job)["written"]


@one_server
@pytest.mark.parametrize("how", CHOICES)
def test_kills_with_a_database(db, job, target, how):
    survive_kills(db, job, how)
    target.assert_equal()


@one_server
def test_standard_output_gets_only_events(db, job):
    create(db, "t")
    job.sink = "-"
    guard(job, {"maxDeletedRows": 10})
    Scheduler(job, {"a": ["t"]}, stop=["echo", "stopping"], rerun=["echo", "at it again"])
    output = job.run().stdout
    db.sql("DELETE FROM t")
    output += job.run(code=5).stdout
    job.command("thaw", "--deliver")
    done = job.run()
    assert "at it again" in done.log
    assert_replays_to_source(parse_events(output + done.stdout), db)
