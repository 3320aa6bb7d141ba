"""Flink's own readers, with the settings that docs/formats.md gives for them."""

import subprocess
from pathlib import Path

import pytest
from harness.connect import JAVA, class_path

READER = Path(__file__).parent / "harness" / "ReadWithFlink.java"
ROW = """ROW<id BIGINT, name STRING, price DECIMAL(10, 2), weight DOUBLE, born {},
    seen {}, paid TIMESTAMP_LTZ(0)>"""
TYPED = ROW.format("DATE", "TIMESTAMP(3)").replace("TIMESTAMP_LTZ", "TIMESTAMP")
COUNTED = ROW.format("INT", "BIGINT")
DEBEZIUM = {"sink.format": "debezium", "sink.debezium.decimals": "string"}
READERS = {
    "debezium": (DEBEZIUM | {"sink.debezium.valueSchemas": "false"}, COUNTED, "1709208005120"),
    "debezium-with-schemas": (DEBEZIUM, COUNTED, "1709208005120"),
    "canal": ({"sink.format": "canal"}, TYPED, "2024-02-29T12:00:05.120"),
    "maxwell": (
        {"sink.format": "maxwell", "sink.bootstrap": "false"},
        TYPED,
        "2024-02-29T12:00:05.120",
    ),
}


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("reader", READERS)
def test_flink_reads_every_change(db, job, reader):
    job.settings, row_type, seen = READERS[reader]
    db.sql("""SET time_zone = '+00:00';
        CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT, price DECIMAL(10, 2), weight DOUBLE,
            born DATE, seen DATETIME(3), paid TIMESTAMP NULL);
        INSERT INTO t VALUES (1, 'é "😀"', -12.5, 1e10, '1970-01-11', '2024-02-29 12:00:05.12',
            '2024-01-01 08:00:01')""")
    job.run()
    db.sql("""INSERT INTO t (id) VALUES (2); UPDATE t SET name = 'b' WHERE id = 2;
        ALTER TABLE t ADD more INT; UPDATE t SET name = NULL, price = 1 WHERE id = 2;
        DELETE FROM t WHERE id = 2""")
    job.run()
    command = [*JAVA, "-cp", class_path("flink"), READER, reader, row_type]
    read = subprocess.run(
        command, input=job.output.read_bytes(), stdout=subprocess.PIPE, check=True
    )
    rest = "|null" * 4
    assert read.stdout.decode().splitlines() == [
        f'+I|1|é "😀"|-12.50|1.0E10|10|{seen}|2024-01-01T08:00:01',
        f"+I|2|null|null{rest}",
        f"-U|2|null|null{rest}",
        f"+U|2|b|null{rest}",
        f"-U|2|b|null{rest}",
        f"+U|2|null|1.00{rest}",
        f"-D|2|null|1.00{rest}",
    ]
