"""The snapshot and the binlog give the same bytes, and both give what SELECT gives."""

import json
import random
import struct

import pytest
from harness.oracle import assert_replays_to_source
from harness.paths import SEED

TEXT = "aZ 09\"\\'/\n\r\t\0\x1f\x7féÿ€œ"
WIDE_TEXT = TEXT + "水🌵\u2028"


def images(job, op):
    """The bytes of each row, as they stand in the file."""
    return sorted(
        line[len(b'{"before":null,"after":') : line.rindex(b',"source":{"name"')]
        for line in job.output.read_bytes().splitlines()
        if f'"op":"{op}"'.encode() in line[-40:]
    )


def check_both_ways(db, job, create, fill):
    """Fills `copied` before the snapshot, and `logged` after it."""
    db.sql(f"SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE copied {create}")
    db.sql("CREATE TABLE logged LIKE copied")
    fill("copied")
    job.run(env={"TZ": "Asia/Kathmandu", "LC_ALL": "C.UTF-8"})
    fill("logged")
    job.run(env={"TZ": "America/St_Johns"})
    assert images(job, "r") and images(job, "r") == images(job, "c")
    assert_replays_to_source(job.events(), db)


@pytest.mark.smoke
def test_each_type_has_its_documented_form(db, job, set_global):
    set_global("time_zone", "+05:45")
    set_global("sql_mode", "PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES,NO_BACKSLASH_ESCAPES")
    forms = [
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("MEDIUMINT", "-8388608", "-8388608"),
        ("INT(6) ZEROFILL", "42", "42"),
        ("BOOL", "-7", "-7"),
        ("YEAR", "'0000'", "0"),
        ("BIT(17)", "0x010203", "66051"),
        ("DECIMAL(8,2) ZEROFILL", "12.5", '"12.50"'),
        ("DECIMAL(2,2)", "-0.05", '"-0.05"'),
        ("FLOAT", "1234567.875", "1234567.9"),
        ("DOUBLE", "0.1e0 + 0.2e0", "0.30000000000000004"),
        ("DATE", "'2019-00-00'", '"2019-00-00"'),
        ("TIME(2)", "'-838:59:58.5'", '"-838:59:58.50"'),
        ("DATETIME(3)", "'2024-03-01 12:00:05.12'", '"2024-03-01T12:00:05.120"'),
        ("TIMESTAMP(3) NULL", "'2024-03-01 14:00:05.12'", '"2024-03-01T12:00:05.120Z"'),
        ("TIMESTAMP NULL", "0", '"0000-00-00T00:00:00Z"'),
        ("CHAR(5)", "'a \"  '", '"a \\""'),
        ("VARCHAR(9) CHARSET latin1", "_latin1 x'80E98120'", '"€é\u0081 "'),
        ("TEXT", "'水🌵\\n'", '"水🌵\\n"'),
        ("ENUM('a''b', '🌵', 'c\\\\')", "2", '"🌵"'),
        ("SET('é', '𠮷', 'z?')", "7", '"é,𠮷,z?"'),
        ("BINARY(4)", "x'FF'", '"/wAAAA=="'),
        ("BLOB", "''", '""'),
        ("JSON", "'{\"a\": [1, null]}'", '"{\\"a\\": [1, null]}"'),
        ("POINT", "POINT(0, 0)", '{"srid":0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA"}'),
        ("INT", "NULL", "null"),
    ]
    db.sql("SET time_zone = '+02:00'")
    check_both_ways(
        db,
        job,
        "(" + ", ".join(f"c{i} {form[0]}" for i, form in enumerate(forms)) + ")",
        lambda table: db.sql(f"INSERT INTO {table} VALUES ({', '.join(f[1] for f in forms)})"),
    )
    expected = "{" + ",".join(f'"c{i}":{form[2]}' for i, form in enumerate(forms)) + "}"
    assert images(job, "r")[0].decode() == expected


def random_real(chance, code, bits):
    while True:
        value = struct.unpack(code, chance.randbytes(bits // 8))[0]
        if abs(value) < float("inf"):
            return chance.choice([value, round(chance.uniform(-1000, 1000), 2)])


def random_column(chance):
    """A type, and a function that makes a value for it."""
    pick = chance.randint

    def edge(low, high):
        return chance.choice([low, high, pick(low, high), pick(low, high)])

    def digits(count):
        return "".join(chance.choice("0099123") for _ in range(count))

    def text(alphabet, most):
        return "".join(chance.choices(alphabet, k=pick(0, most)))

    def clock():
        return f"{edge(0, 59):02}:{edge(0, 59):02}.{digits(scale) or 0}"

    def day():
        return f"{edge(0, 9999):04}-{edge(0, 12):02}-{edge(0, 31):02}"

    name, bits = chance.choice(
        [("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)]
    )
    scale, size, width, precision = pick(0, 6), edge(0, 255), pick(1, 64), pick(1, 65)
    fraction = pick(0, min(30, precision))
    count = chance.choice([1, 3, 9, 33, 64, 300])
    labels = [f"'l{i}'" for i in range(count)]
    prefix = chance.choice(["TINY", "", "MEDIUM", "LONG"])
    return chance.choice(
        [
            (name, lambda: edge(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)),
            (f"{name} UNSIGNED", lambda: edge(0, 2**bits - 1)),
            (f"BIT({width})", lambda: edge(0, 2**width - 1)),
            ("YEAR", lambda: edge(1901, 2155)),
            (
                f"DECIMAL({precision},{fraction})",
                lambda: (
                    f"{chance.choice('+-')}0{digits(pick(0, precision - fraction))}"
                    f".{digits(fraction)}"
                ),
            ),
            ("FLOAT", lambda: random_real(chance, "f", 32)),
            ("DOUBLE", lambda: random_real(chance, "d", 64)),
            ("DATE", day),
            (f"TIME({scale})", lambda: f"{chance.choice(['', '-'])}{edge(0, 837)}:{clock()}"),
            (f"DATETIME({scale})", lambda: f"{day()} {edge(0, 23)}:{clock()}"),
            (
                f"TIMESTAMP({scale}) NULL",
                lambda: f"{edge(1971, 2037)}-{edge(1, 12)}-{edge(1, 28)} {edge(0, 23)}:{clock()}",
            ),
            (f"CHAR({size})", lambda: text(WIDE_TEXT, min(size, 80))),
            (f"CHAR({size}) CHARSET latin1", lambda: text(TEXT, size)),
            (f"VARCHAR({size + 1})", lambda: text(WIDE_TEXT, size)),
            (f"VARCHAR({size + 1}) CHARSET latin1", lambda: text(TEXT, size)),
            (f"{prefix}TEXT", lambda: text(WIDE_TEXT, 1500 if prefix != "TINY" else 60)),
            (f"BINARY({size})", lambda: chance.randbytes(pick(0, size))),
            (f"VARBINARY({size + 1})", lambda: chance.randbytes(pick(0, size))),
            (f"{prefix}BLOB", lambda: chance.randbytes(edge(0, 1025 if prefix != "TINY" else 255))),
            (f"ENUM({','.join(labels)})", lambda: edge(0, count)),
            (f"SET({','.join(labels[:64])})", lambda: edge(0, 2 ** min(count, 64) - 1)),
        ]
    )


@pytest.mark.parametrize("seed", range(SEED, SEED + 6))
def test_random_tables(db, job, seed):
    chance = random.Random(seed)
    columns = [random_column(chance) for _ in range(30)]
    rows = [[make() if chance.random() < 0.9 else None for _, make in columns] for _ in range(40)]

    def fill(table):
        for row in rows:
            db.sql(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)

    definitions = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(columns))
    check_both_ways(db, job, f"({definitions})", fill)


def random_document(chance, depth=0):
    def members():
        return [random_document(chance, depth + 1) for _ in range(chance.randint(0, 5))]

    def text():
        return "".join(chance.choices(WIDE_TEXT, k=chance.choice([0, 3, 200])))

    scalars = [
        lambda: chance.choice([None, True, False]),
        lambda: chance.randint(-(2**63), 2**64 - 1) >> chance.choice([0, 32, 48, 60]),
        lambda: random_real(chance, "d", 64),
        lambda: chance.choice([1, -1.5, 1.2345678901234567]) * 10.0 ** chance.randint(-20, 20),
        text,
    ]
    containers = [members, lambda: {text(): member for member in members()}]
    return chance.choice(scalars + containers * (3 - depth))()


@pytest.mark.mysql_only
def test_binary_json_prints_as_the_server_does(db, job):
    chance = random.Random(SEED)
    documents = [random_document(chance) for _ in range(400)]
    documents += [[70000, "x" * 70000, {"k": -70000}], -0.0, json.loads("[" * 99 + "]" * 99)]
    opaque = (
        "JSON_ARRAY(-7.50, CAST(3 AS DECIMAL(30,9)), DATE'2031-02-03', TIME'-30:04:05.06',"
        " TIMESTAMP'1960-07-08 09:10:11.000012', b'101', CAST(REPEAT('z', 114) AS BINARY), x'')"
    )

    def fill(table):
        for document in documents:
            db.sql(f"INSERT INTO {table} VALUES (%s)", [json.dumps(document)])
        db.sql(f"INSERT INTO {table} VALUES ({opaque}), (NULL)")

    check_both_ways(db, job, "(j JSON)", fill)


def test_every_byte_of_every_one_byte_character_set(db, job):
    listed = db.sql("SHOW CHARACTER SET WHERE Maxlen = 1 AND Charset <> 'binary'")
    names = [row[0] for row in listed]
    values = ", ".join(f"_{name} x'{bytes(range(256)).hex()}'" for name in names)
    check_both_ways(
        db,
        job,
        "(" + ", ".join(f"`{name}` TEXT CHARSET {name}" for name in names) + ")",
        lambda table: db.sql(f"INSERT INTO {table} VALUES ({values})"),
    )


@pytest.mark.smoke
def test_a_row_larger_than_a_packet(db, job, set_global):
    set_global("max_allowed_packet", 1 << 27)

    def fill(table):
        with db.connect() as connection:
            connection.query(f"INSERT INTO {table} VALUES (REPEAT('ab\"', 6000000), 7)")

    check_both_ways(db, job, "(body LONGTEXT, n INT)", fill)


def test_odd_names_stay_data(db, job):
    table = "`a.b ``c'\"; --`"
    db.sql(f'CREATE TABLE {table} (`x``y` INT PRIMARY KEY, `it\'s "q"\\` INT, `größe %s` INT)')
    db.sql("CREATE TABLE Twin (a INT); CREATE TABLE twin (b CHAR(1))")
    db.sql(f"INSERT INTO {table} VALUES (1, 2, 3), (2, 3, 4), (3, 4, 5); ANALYZE TABLE {table}")
    job.run("--set", "snapshot.chunkRows=1")
    db.sql(
        f"DELETE FROM {table} LIMIT 1; INSERT INTO Twin VALUES (1); INSERT INTO twin VALUES ('t')"
    )
    job.run()
    assert_replays_to_source(job.events(), db)


def test_zero_dates_can_become_null(db, job):
    db.sql("SET sql_mode = ''; CREATE TABLE t (a DATE, b DATETIME, c DATE, d TIME)")
    db.sql("INSERT INTO t VALUES ('2019-06-00', 0, '2019-06-01', 0)")
    job.run("--set", "sink.zeroDates=null")
    assert job.events()[0]["after"] == {"a": None, "b": None, "c": "2019-06-01", "d": "00:00:00"}


def test_a_column_that_cannot_be_decoded_stops_the_job(db, job):
    db.sql("CREATE TABLE t (v TEXT CHARSET gbk); INSERT INTO t VALUES ('水')")
    assert "column v has the character set gbk" in job.fails(1)
    db.sql("RENAME TABLE t TO _t; CREATE TABLE fine (n INT)")
    job.run()
    db.sql("CREATE TABLE late LIKE _t; INSERT INTO late VALUES ('水')")
    assert "late: column v has the character set gbk" in job.fails(1)
    assert job.events() == []
