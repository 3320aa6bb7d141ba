"""Flink's own readers, with the settings as docs/formats.md prints them."""

import re
import subprocess
from pathlib import Path

import pytest
from harness.connect import JAVA, class_path
from harness.paths import ROOT

READER = Path(__file__).parent / "harness" / "ReadWithFlink.java"
ROW = """ROW<id BIGINT, name STRING, price DECIMAL(10, 2), weight DOUBLE, born {},
    seen {}, paid TIMESTAMP_LTZ(0)>"""
TYPED = ROW.format("DATE", "TIMESTAMP(3)").replace("TIMESTAMP_LTZ", "TIMESTAMP")
COUNTED = ROW.format("INT", "BIGINT")


def recipe(name):
    """The job's settings, and the format's options."""
    manual = (ROOT / "docs" / "formats.md").read_text()
    cells = re.search(rf"^\| `{name}` \|(.*)\|(.*)\|$", manual, re.MULTILINE).groups()
    return [dict(re.findall(r"`(\S+)=(\S+)`", cell)) for cell in cells]


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize(
    ("name", "has_schemas"),
    [
        ("debezium-json", True),
        ("debezium-json", False),
        ("canal-json", None),
        ("maxwell-json", None),
    ],
)
def test_flink_reads_every_change_or_something_stops(db, job, name, has_schemas):
    job.settings, options = recipe(name)
    if has_schemas is False:
        job.settings["sink.debezium.valueSchemas"] = "false"
        del options["schema-include"]
    db.sql("""SET time_zone = '+00:00';
        CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR(9) DEFAULT 'a', price DECIMAL(10, 2),
            weight DOUBLE, born DATE, seen DATETIME(3), paid TIMESTAMP NULL);
        INSERT INTO t VALUES (1, 'é "😀"', -12.5, 1e10, '1970-01-11', '2024-02-29 12:00:05.12',
            '2024-01-01 08:00:01')""")
    job.run()
    db.sql("""INSERT INTO t (id, name) VALUES (2, NULL); UPDATE t SET name = 'b' WHERE id = 2;
        ALTER TABLE t ADD more INT; UPDATE t SET name = NULL, price = 1 WHERE id = 2;
        UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 3;
        TRUNCATE t; INSERT INTO t (id) VALUES (4)""")
    assert "sink.onTruncate is fail" in job.fails(1)
    before_truncate = len(job.events())
    job.run("--set", "sink.onTruncate=emit")
    job.command("resnapshot", "--tables", f"{db.name}.t")
    job.run()

    is_debezium = name == "debezium-json"
    command = [*JAVA, "-cp", class_path("flink"), READER, job.output, name]
    command += [COUNTED if is_debezium else TYPED, *map("=".join, options.items())]
    read = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    seen = "1709208005120" if is_debezium else "2024-02-29T12:00:05.120"
    leaves, takes = ("-D", "+I") if is_debezium else ("-U", "+U")
    rest = "|null" * 4
    assert read.stdout.decode().splitlines() == [
        f'+I|1|é "😀"|-12.50|1.0E10|10|{seen}|2024-01-01T08:00:01',
        f"+I|2|null|null{rest}",
        f"-U|2|null|null{rest}",
        f"+U|2|b|null{rest}",
        f"-U|2|b|null{rest}",
        f"+U|2|null|1.00{rest}",
        f"{leaves}|2|null|1.00{rest}",
        f"{takes}|3|null|1.00{rest}",
        f"-D|3|null|1.00{rest}",
        # The truncate and the new copy each stop Flink, and what follows is the whole table.
        *["error", f"+I|4|a|null{rest}"] * 2,
    ]
    assert len(job.events()) == before_truncate + 4
