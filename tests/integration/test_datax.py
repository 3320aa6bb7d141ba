"""DataX jobs, as people write them."""

import gzip
import hashlib
import json

import pytest
from harness.imports import assert_same_however_saved, convert, refusal, save
from harness.job import only_error, tailrace
from harness.proxy import Proxy
from harness.servers import Database

pytestmark = pytest.mark.servers("mysql-8.4")
PRINTER = {"name": "streamwriter", "parameter": {"print": "true"}}
LOOSE = """{
  // Every night
  "job": {
    "setting": {"speed": {"channel": ${channels}}, "errorLimit": {"record": "0"},},
    "content": [{
      "reader": {"name": "mysqlreader", "parameter": {
        "username": "root", "password": "", "column": ["id", "'客户'"], /* and a constant */
        "where": "v >= '$day';", "splitPk": "",
        "connection": [{"table": ["t"], "jdbcUrl": ["URL?useSSL=false&useUnicode=true"]}]}},
      "writer": {"name": "streamwriter", "parameter": {"encoding": "UTF-8"}}
    }]
  }
}
"""


def jdbc(db, port=None):
    return f"jdbc:mysql://127.0.0.1:{port or db.server.port}/{db.name}"


def reader(db, table="t", sql=None, **more):
    what = {"querySql": sql} if sql else {"table": [table]}
    parameter = {"username": "root", "connection": [what | {"jdbcUrl": [jdbc(db)]}]}
    return {
        "name": "mysqlreader",
        "parameter": parameter | ({} if sql else {"column": ["*"]}) | more,
    }


def writer(target, table="copy", **more):
    kind = "postgresql" if target.is_postgresql else "mysql"
    home = f"postgres?currentSchema={target.home}" if target.is_postgresql else target.home
    connection = {
        "jdbcUrl": f"jdbc:{kind}://127.0.0.1:{target.server.port}/{home}",
        "table": [table],
    }
    parameter = {"username": "root", "column": ["*"], "connection": [connection]}
    return {"name": f"{kind}writer", "parameter": parameter | more}


def files(**more):
    parameter = {"path": "out", "fileName": "rows", "writeMode": "truncate"}
    return {"name": "txtfilewriter", "parameter": parameter | more}


def datax(reads, writes=PRINTER, transformers=(), core=None, **setting):
    content = {"reader": reads, "writer": writes, "transformer": list(transformers)}
    setting = {"speed": {"channel": 1}} | setting
    return {"core": core or {}, "job": {"setting": setting, "content": [content]}}


def dx(name, index, *paras):
    return {"name": f"dx_{name}", "parameter": {"columnIndex": index, "paras": paras}}


def continuous(db):
    """The name is the test's own, since PostgreSQL has the state of all tests in one table."""
    return ["--mode", "initial", "--until-caught-up", "--name", db.name]


def run(job, document, *options, code=0):
    done = tailrace("run", save(job.home, document), *options, cwd=job.home, code=code)
    done.rows = [line.split("\t") for line in done.stdout.decode().splitlines()]
    return done


def written(job):
    return sorted((job.home / "out").iterdir())


@pytest.fixture
def three(db):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
        INSERT INTO t VALUES (1, 'abcdef'), (2, NULL), (3, 'x')""")


@pytest.fixture
def offline():
    """A reader of a server that is never asked."""
    connection = {"table": ["t"], "jdbcUrl": ["jdbc:mysql://127.0.0.1:1/shop"]}
    parameter = {"username": "u", "column": ["id"], "connection": [connection]}
    return {"name": "mysqlreader", "parameter": parameter}


@pytest.mark.smoke
@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
def test_a_loosely_written_job_with_variables(db, job, three):
    text = LOOSE.replace("URL", jdbc(db))
    for _ in range(2):
        done = run(job, text, "-p", "-Dchannels=2 -Dday='b c'")
        assert done.rows == [["3", "客户"]] and done.log.count("useSSL") == 1


def test_a_file_means_the_same_however_it_is_saved(tmp_path):
    text = LOOSE.replace("URL", "jdbc:mysql://127.0.0.1:1/shop").replace("${channels}", "2")
    assert_same_however_saved(tmp_path, text, "job.json")


def test_constants_and_expressions(db, job, three):
    columns = ["`id`", "1", "2.30", "'a,b'", "null", "true", "UPPER(v)", "id * 2 AS id"]
    done = run(job, datax(reader(db, column=columns, where="id = 1 OR id = 9 -- why")))
    assert done.rows == [["1", "1", "2.30", "a,b", "null", "1", "ABCDEF", "2"]]


def test_values_as_text(db, job):
    db.sql("""SET sql_mode = ''; CREATE TABLE t (a DATE, b TIME, c DATETIME(3), d DATE, e YEAR,
            f DECIMAL(6, 2), g VARBINARY(4), h TINYINT(1), i BIGINT UNSIGNED);
        INSERT INTO t VALUES ('2024-02-29', '01:02:03', '2024-02-29 12:00:05.678', '0000-00-00',
            2024, 1.5, 'abc', 2, 18446744073709551615)""")
    expected = "2024-02-29|01:02:03|2024-02-29 12:00:05|null|2024|1.50|abc|2|18446744073709551615"
    assert run(job, datax(reader(db))).rows == [expected.split("|")]


def test_queries_of_several_shapes(db, job, three):
    queries = ["SELECT COUNT(*), MAX(v) FROM t;", "SELECT a.id, b.id FROM t a, t b LIMIT 0"]
    done = run(job, datax(reader(db, sql=queries, where="1 = 0")))
    assert done.rows == [["3", "x"]] and "with querySql" in done.log


@pytest.mark.threads
@pytest.mark.parametrize("column", ["n", "word"])
def test_a_split_reads_every_row_once(db, job, column):
    db.sql(f"""CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, word VARCHAR(9));
        INSERT INTO t SELECT n, NULLIF(n % 500, 7) - 200, n FROM {db.numbers(3000)}""")
    reads = reader(db, column=["id"], splitPk=column, where="id > 5 OR id = 1")
    rows = run(job, datax(reads, speed={"channel": 4})).rows
    assert sorted(int(row[0]) for row in rows) == [1, *range(6, 3001)]


def test_ranges_of_tables_on_several_servers(db, job, shared_server):
    other = Database(shared_server("mariadb"))
    for each, name in ((db, "t_08"), (db, "t_09"), (db, "t_10"), (other, "u")):
        each.sql(f"CREATE TABLE {name} SELECT '{name}' AS name")
    reads = reader(db, "t_[08-10]")
    reads["parameter"]["connection"] += [{"table": ["u"], "jdbcUrl": [jdbc(other, 1), jdbc(other)]}]
    assert sorted(run(job, datax(reads)).rows) == [["t_08"], ["t_09"], ["t_10"], ["u"]]


def test_columns_go_by_position_with_only_the_grants_of_datax(db, job, target, three):
    target.sql("CREATE TABLE copy (note VARCHAR(9), word VARCHAR(20), n BIGINT, rest INT)")
    source_user = db.user(f"SELECT ON {db.name}.t").split("/")[2].split(":")[0]
    target_user = target.user("SELECT", "INSERT", "DELETE").split("/")[2].split("@")[0].split(":")
    reads = reader(db, column=["id", "'k'", "v"], username=source_user, password="s3cret-word")
    writes = writer(target, column=["n", "note", "word"], preSql=["DELETE FROM @table"])
    writes["parameter"] |= dict(zip(("username", "password"), target_user, strict=False))
    for _ in range(2):
        assert "s3cret" not in run(job, datax(reads, writes)).log
        assert target.sql("SELECT * FROM copy ORDER BY n") == [
            ("k", "abcdef", 1, None),
            ("k", None, 2, None),
            ("k", "x", 3, None),
        ]
    assert target.tables() == ["copy"]


def test_the_server_converts_what_it_is_given(db, job, target):
    db.sql("CREATE TABLE t SELECT '12' AS a, '' AS b, '2024-02-29 12:00:05' AS c, 7 AS d")
    target.sql("CREATE TABLE copy (w INT, x INT, y TIMESTAMP NULL, z VARCHAR(3))")
    run(job, datax(reader(db), writer(target)))
    assert list(map(str, target.sql("SELECT * FROM copy")[0])) == [
        *("12", "None", "2024-02-29 12:00:05", "7")
    ]


def test_another_width_fails_before_anything_is_changed(db, job, target, three):
    target.sql("CREATE TABLE copy (a INT, b TEXT, c INT); INSERT INTO copy (a) VALUES (1)")
    writes = writer(target, preSql=["DELETE FROM copy"])
    assert "2" in only_error(run(job, datax(reader(db), writes), code=2))
    assert target.value("SELECT COUNT(*) FROM copy") == 1


@pytest.mark.targets("mysql-8.4")
@pytest.mark.parametrize(
    ("mode", "first"),
    [
        ("insert", ("old", 5)),
        ("INSERT IGNORE", ("old", 5)),
        ("replace", ("abcdef", None)),
        ("update", ("abcdef", 5)),
    ],
)
def test_write_modes(db, job, target, three, mode, first):
    target.sql("CREATE TABLE copy (id INT PRIMARY KEY, v TEXT, kept INT)")
    target.sql("INSERT INTO copy VALUES (1, 'old', 5)")
    done = run(job, datax(reader(db), writer(target, column=["id", "v"], writeMode=mode)))
    assert target.sql("SELECT v, kept FROM copy ORDER BY id") == [first, (None, None), ("x", None)]
    assert ("1 dirty" in done.log) == (mode == "insert")


@pytest.mark.parametrize(
    ("limit", "code", "warning"),
    [
        ({}, 0, "any number of dirty records"),
        ({"record": 2, "percentage": 0.01}, 0, "errorLimit.percentage has no effect"),
        ({"record": 1}, 4, ""),
        ({"percentage": 0.7}, 0, "the exit code is 0"),
        ({"percentage": 0.5}, 4, ""),
    ],
)
def test_error_limits_keep_their_meaning(db, job, target, three, limit, code, warning):
    target.sql("CREATE TABLE copy (id INT, v VARCHAR(3) NOT NULL)")
    writes = writer(target, postSql=["INSERT INTO copy VALUES (9, 'end')"])
    assert warning in run(job, datax(reader(db), writes, errorLimit=limit), code=code).log
    ids = [row[0] for row in target.sql("SELECT id FROM copy ORDER BY id")]
    assert 9 not in ids if code else ids == [3, 9]


@pytest.mark.targets("mysql-8.4")
@pytest.mark.parametrize(("mode", "code"), [("insert", 1), ("replace", 0)])
def test_only_a_safe_write_mode_is_tried_again(db, job, target, mode, code):
    db.sql(f"CREATE TABLE t SELECT n, REPEAT('p', 200) AS pad FROM {db.numbers(40000)}")
    target.sql("CREATE TABLE copy (n INT PRIMARY KEY, pad TEXT)")
    with Proxy(target.server) as proxy:
        writes = writer(target, writeMode=mode, batchSize="100")
        writes["parameter"]["connection"][0]["jdbcUrl"] = jdbc(target.db, proxy.port)
        document = datax(reader(db), writes, speed={"record": 10000})
        running = job.start_command("run", save(job.home, document))
        running.until(lambda: target.value("SELECT COUNT(*) FROM copy"), "some rows")
        proxy.cut()
        running.finish(code)
    assert (target.value("SELECT COUNT(*) FROM copy") == 40000) == (code == 0)


def test_text_files_and_their_write_modes(db, job, three):
    writes = files(header=["", "word"], fieldDelimiter="||", nullFormat="\\N")
    run(job, datax(reader(db), writes))
    run(job, datax(reader(db), writes))
    (only,) = written(job)
    assert only.name.startswith("rows__")
    assert only.read_text() == "||word\n1||abcdef\n2||\\N\n3||x\n"
    run(job, datax(reader(db), files(writeMode="append", compress="gzip")))
    (added,) = set(written(job)) - {only}
    assert gzip.decompress(added.read_bytes()) == b"1,abcdef\n2,null\n3,x\n"
    assert "rows" in only_error(run(job, datax(reader(db), files(writeMode="nonConflict")), code=2))
    assert len(written(job)) == 2


def test_csv_files(db, job):
    db.sql("CREATE TABLE t SELECT '' AS a, ' 水,\"' AS b, DATE('2024-02-09') AS c, '' AS d")
    run(job, datax(reader(db), files(fileFormat="csv", encoding="GBK", dateFormat="d/MM/yy")))
    assert written(job)[0].read_bytes() == '"","水,""",9/02/24,\n'.encode("gbk")


def digests(name, case=str.lower):
    return [case(hashlib.new(name, text).hexdigest()) for text in (b"abcdef", b"", b"x")]


@pytest.mark.parametrize(
    ("transformer", "expected"),
    [
        (dx("substr", 1, "1", "3"), ["bcd", "null", ""]),
        (dx("substr", 1, "2", "9"), ["cdef", "null"]),
        (dx("pad", 1, "l", "4", "12"), ["abcd", "1212", "121x"]),
        (dx("pad", 1, "r", "2", " "), ["ab", "  ", "x "]),
        (dx("replace", 1, "1", "2", "***"), ["a***def", "null", "x***"]),
        (dx("digest", 1, "md5", "toUpperCase"), digests("md5", str.upper)),
        (dx("digest", 1, "MD5", "toLowerCase"), digests("sha1")),
        (dx("filter", 1, "like", "a.*"), ["null", "x"]),
        (dx("filter", 1, "not like", "a.*"), ["abcdef"]),
        (dx("filter", 1, "=", "null"), ["abcdef", "x"]),
        (dx("filter", 1, "!=", "x"), ["x"]),
        (dx("filter", 0, "<", "10"), []),
        (dx("filter", 0, ">=", "2"), ["abcdef"]),
    ],
)
def test_transformers(db, job, three, transformer, expected):
    rows = run(job, datax(reader(db), transformers=[transformer])).rows
    assert [row[1] for row in rows] == expected


def test_transformers_run_in_order_on_any_type(db, job, three):
    steps = [
        dx("pad", 0, "l", "3", "0"),
        dx("filter", 0, "like", "00[12]"),
        dx("substr", 0, "1", "2"),
    ]
    assert run(job, datax(reader(db), transformers=steps)).rows == [["03", "x"]]


def test_a_dry_run_moves_nothing(db, job, target, three):
    target.sql("CREATE TABLE copy (id INT, v TEXT); INSERT INTO copy VALUES (7, 'kept')")
    writes = writer(target, preSql=["DELETE FROM copy"])
    run(job, datax(reader(db), writes, dryRun=True))
    run(job, datax(reader(db, where="absent = 1"), writes, dryRun="true"), code=2)
    assert target.sql("SELECT * FROM copy") == [(7, "kept")]


def test_speed_and_core(tmp_path, offline):
    core = {
        "transport": {"channel": {"speed": {"byte": 1000, "record": "10"}, "byteCapacity": 4096}},
        "statistics": {"collector": {"plugin": {"maxDirtyNumber": 3}}},
        "container": {"taskGroup": {"channel": 5}},
    }
    job, log = convert(tmp_path, datax(offline, core=core, speed={"byte": 3500, "channel": 9}))
    assert job["speed"] == {"channel": 3, "byte": 3000, "record": 30, "byteCapacity": 4096}
    assert job["errorLimit"]["maxLogged"] == 3 and "core.container.taskGroup.channel" in log


def test_the_converted_job_does_the_same(db, job, three):
    document = datax(reader(db, where="id > 1"), transformers=[dx("pad", 1, "r", "2", "$")])
    converted = convert(job.home, document)[0]
    assert run(job, document).rows == run(job, converted).rows == [["2", "$$"], ["3", "x$"]]


def test_a_job_can_be_made_continuous(db, job, target, three):
    target.sql("CREATE TABLE copy (n INT PRIMARY KEY, origin VARCHAR(9), word VARCHAR(20))")
    reads = reader(db, column=["id", "'east'", "v"], where="id < 10")
    document = datax(
        reads, writer(target, column=["n", "origin", "word"]), [dx("pad", 2, "r", "2", "-")]
    )
    run(job, document, *continuous(db))
    db.sql("""INSERT INTO t VALUES (4, 'd'), (40, 'e'); DELETE FROM t WHERE id = 1;
        UPDATE t SET v = 'b' WHERE id = 2; UPDATE t SET id = 30 WHERE id = 3""")
    run(job, document, *continuous(db))
    assert target.sql("SELECT * FROM copy ORDER BY n") == [(2, "east", "b-"), (4, "east", "d-")]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"column": ["NOW()"]}, "NOW()"),
        ({"session": ["SET time_zone = '+08:00'"]}, "session"),
    ],
)
def test_what_the_binlog_cannot_give_is_named(tmp_path, offline, change, named):
    offline["parameter"] |= change
    assert named in refusal(tmp_path, datax(offline), "--mode", "initial")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"transformers": [{"name": "dx_groovy", "parameter": {"code": "x"}}]}, "dx_groovy"),
        ({"transformers": [dx("substr", 0, "1")]}, "dx_substr"),
        ({"writes": {"name": "hdfswriter"}}, "hdfswriter"),
        ({"reads": {"name": "oraclereader"}}, "oraclereader"),
        ({"writes": files(fileFormat="sql")}, "fileFormat sql"),
        ({"writes": files(compress="bzip2")}, "compress"),
        ({"errorLimit": {"record": 1, "percentage": 2}}, "errorLimit.percentage"),
        ({"speed": {"channel": "many"}}, "speed.channel"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, offline, change, named):
    assert named in refusal(tmp_path, datax(**{"reads": offline} | change))


def test_a_continuous_job_leaves_the_rows_of_other_constants_alone(db, job, target, three):
    target.sql("CREATE TABLE copy (day INT, n INT, word VARCHAR(20), PRIMARY KEY (day, n))")
    target.sql("INSERT INTO copy VALUES (1, 1, 'old'), (1, 2, 'old')")
    writes = writer(target, column=["day", "n", "word"])
    document = datax(reader(db, column=["2", "id", "v"]), writes)
    for change, new in (
        ("DO 0", [(2, 1, "abcdef"), (2, 2, None), (2, 3, "x")]),
        ("DELETE FROM t WHERE id <> 2; UPDATE t SET v = 'b'", [(2, 2, "b")]),
        ("TRUNCATE t", []),
    ):
        db.sql(change)
        assert "UTC" in run(job, document, *continuous(db)).log
        assert target.sql("SELECT * FROM copy ORDER BY 1, 2") == [
            (1, 1, "old"),
            (1, 2, "old"),
            *new,
        ]


@pytest.mark.targets("mysql-8.4")
def test_a_star_leaves_invisible_columns_out(db, job, target, three):
    target.sql("CREATE TABLE copy (own SERIAL, a INT, b TEXT)")
    target.sql("ALTER TABLE copy ALTER own SET INVISIBLE")
    run(job, datax(reader(db, where="id = 3"), writer(target)))
    assert target.sql("SELECT own, a, b FROM copy") == [(1, 3, "x")]


@pytest.mark.targets("postgresql")
def test_postgresql_has_its_own_search_path_and_the_zone_of_the_reader(db, job, target):
    db.sql("CREATE TABLE t SELECT TIMESTAMP'2024-01-02 08:00:00' AS at")
    target.sql("CREATE TABLE copy (at TIMESTAMPTZ)")
    user = target.user("SELECT", "INSERT").split("/")[2].split("@")[0]
    target.sql(f"ALTER ROLE {user} SET search_path TO {target.home}")
    reads, writes = reader(db), writer(target, username=user)
    reads["parameter"]["connection"][0]["jdbcUrl"][0] += "?serverTimezone=Asia/Shanghai"
    connection = writes["parameter"]["connection"][0]
    connection["jdbcUrl"] = connection["jdbcUrl"].split("?")[0]
    run(job, datax(reads, writes))
    assert target.value("SELECT at::text FROM copy") == "2024-01-02 00:00:00+00"


def test_an_unset_variable_is_named_unless_it_is_in_a_password(tmp_path, offline):
    offline["parameter"] |= {"password": "pa$sword", "where": "day = '$day'"}
    log = convert(tmp_path, datax(offline))[1]
    assert "${day} has no value" in log and "sword" not in log


def test_a_filter_that_the_binlog_cannot_give_is_named(db, job, three):
    document = datax(reader(db, where="LENGTH(v) = 1"))
    assert "LENGTH" in only_error(run(job, document, "--mode", "initial", code=2))


def test_the_command_line_can_name_another_sink(db, job, three):
    done = run(job, datax(reader(db), {"name": "hdfswriter"}), "--sink", "-")
    assert json.loads(done.rows[0][0])["after"] == {"id": 1, "v": "abcdef"}
