"""Reads a job's Parquet files with other programs, and holds them to the source."""

import base64
import functools
import json
import re
import struct
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

from harness import clickhouse, oracle
from harness.job import PATIENCE_S

MANUAL = Path(__file__).parents[3] / "docs" / "parquet.md"
SINK = "lake/{db}/{table}/part.parquet"


class MisfitError(Exception):
    """Parquet cannot hold the value, so its row is dirty."""


def write_parquet(job, path=SINK):
    job.sink = f"file:{job.home / path}"


def folder_of(job, table, db=None):
    name = re.sub(r"[\0-\x1f/\\.%]", lambda match: f"%{ord(match[0]):02X}", table)
    return job.home / "lake" / (db or job.db).name / name


def files_in(folder):
    return sorted(folder.rglob("*.parquet"))


@functools.cache
def duckdb_connection():
    import duckdb

    settings = {"autoinstall_known_extensions": False, "threads": 1}
    return duckdb.connect(config=settings)


def ask_duckdb(sql):
    return duckdb_connection().sql(sql).to_arrow_table().to_pylist()


def metadata_of(path):
    from pyarrow import parquet

    return parquet.read_metadata(path)


def read_with_pyarrow(folder):
    from pyarrow import parquet

    return parquet.read_table(folder, page_checksum_verification=True).to_pylist()


def read_with_duckdb(folder):
    return ask_duckdb(f"FROM '{folder}/*.parquet'")


def read_with_clickhouse(server, folder):
    from pyarrow import ipc

    copy = folder.with_suffix(".arrow")
    clickhouse.sql(
        server,
        f"INSERT INTO FUNCTION file('{copy}', Arrow) SELECT * FROM file('{folder}/*.parquet') "
        "SETTINGS output_format_arrow_string_as_string = 0, engine_file_truncate_on_insert = 1",
    )
    return ipc.open_file(copy).read_all().to_pylist()


def current_rows(folder, is_merged=False):
    """Runs the manual's statements on a change log."""
    files = files_in(folder)
    if not files:
        return []
    part = MANUAL.read_text().partition("### The current table in DuckDB")[2]
    alone, keyed, keyless, merged = re.findall(r"```sql\n(.*?)```", part, re.S)[:4]
    key = json.loads(metadata_of(files[-1]).metadata[b"tailrace.key"])
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in key)
    pattern = re.sub(r"[*?\[]", r"[\g<0>]", str(folder)).replace("'", "''")
    duckdb_connection().execute((merged if is_merged else alone).replace("lake/orders", pattern))
    duckdb_connection().execute(keyed.replace("BY id", f"BY {columns}") if key else keyless)
    return ask_duckdb("FROM orders")


def to_single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def to_moment(kind, value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return value
    if not all(map(int, value[:10].split("-"))):
        return None
    try:
        return (date if kind == "date" else datetime).fromisoformat(value.removesuffix("Z"))
    except ValueError:
        raise MisfitError from None


def to_microseconds(text):
    hours, minutes, seconds = map(Decimal, text.lstrip("-").split(":"))
    return int((hours * 3600 + minutes * 60 + seconds) * 10**6) * (-1 if text[0] == "-" else 1)


def comparable(kind, value):
    """Takes a value as a reader gives it, or as the oracle does. A zero date is NULL."""
    form = oracle.FORM_OF.get(kind, oracle.AS_TEXT)[1]
    if value is None or kind == "vector":  # ClickHouse reads a NULL list as an empty one
        return tuple(map(to_single, value)) if value else None
    if form is oracle.to_base64:
        return base64.b64decode(value) if isinstance(value, str) else value
    if isinstance(value, dict):
        return value["srid"].to_bytes(4, "little") + base64.b64decode(value["wkb"])
    if form is oracle.to_geometry:
        return value
    value = value.decode() if isinstance(value, bytes) else value
    if kind in ("date", "datetime", "timestamp"):
        return to_moment(kind, value)
    if kind == "time" and isinstance(value, str):
        return to_microseconds(value)
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise MisfitError
    if kind == "decimal":
        return format(Decimal(value), "f")
    if kind in ("float", "double"):  # SELECT does not show the sign of a zero
        return (to_single(value) if kind == "float" else value) + 0.0
    return int(value) if form is int else value


def counted(types, rows):
    """Gives the rows that Parquet can hold. A file need not have a column that is all NULL."""
    found = Counter()
    for row in rows:
        try:
            found[repr([comparable(kind, row.get(name)) for name, kind in types.items()])] += 1
        except MisfitError:
            continue
    return found


def assert_rows_equal(rows, db, table, label=""):
    types = oracle.column_types(db, table)
    expected = counted(types, oracle.select(db, table))
    oracle.assert_same_rows(f"{label} {table}", counted(types, rows), expected)


def assert_logs_equal_source(job, db=None, only=None):
    """For a job that writes to SINK."""
    db = db or job.db
    names = only or oracle.table_names(db)
    for table in names:
        assert_rows_equal(current_rows(folder_of(job, table, db)), db, table, "Parquet of")
    for folder in [] if only else (job.home / "lake" / db.name).glob("*"):
        if unquote(folder.name) not in names:
            assert not current_rows(folder), f"{folder} has rows of a table that is gone"


def assert_sequences_rise(folder):
    """Gives the operations of a change log."""
    if not files_in(folder):
        return Counter()
    files = [str(path) for path in files_in(folder)]
    rows = ask_duckdb(f"SELECT __op, __seq FROM read_parquet({files}, union_by_name = true)")
    sequences = [row["__seq"] for row in rows]
    assert sequences == sorted(set(sequences))
    return Counter(row["__op"] for row in rows)


class ParquetSink:
    """A sink for case_runs.py."""

    def __init__(self, job):
        self.job = job
        write_parquet(job)
        job.settings["sink.zeroDates"] = "null"

    def run_past_misfits(self):
        """`judge` notices any dirty row that Parquet could have held."""
        running = self.job.start("--until-caught-up", "--set", "errorLimit.record=99")
        assert running.process.wait(PATIENCE_S) in (0, 3), running.log

    def prepare(self, case, db):
        pass

    def judge(self, case, db):
        assert_logs_equal_source(self.job, db)

    def verify(self):
        pass

    def close(self):
        pass
