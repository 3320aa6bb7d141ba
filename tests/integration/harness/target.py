"""A database that a job writes to, read back in the forms of events."""

import ipaddress
import json
import re
from collections import Counter
from decimal import Context, Decimal

import psycopg

from harness import clickhouse, oracle
from harness.job import tailrace
from harness.servers import Database, quote

NUMBERS = ("tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "double")
TIMES = ("date", "time", "datetime", "timestamp")


def bare_value(value, kind):
    """A number or a time, without the zeros and the zone that a wider type adds to it."""
    if value is None:
        return None
    if kind in NUMBERS:
        return f"{Decimal(str(value)).normalize(Context(prec=99)):f}"
    text = re.sub(r"(Z|\+00)$", "", value.replace(" ", "T"))
    return re.sub(r"(\.\d*[1-9])0*$|\.0*$", r"\1", text).removesuffix("T00:00:00")


class Target:
    """Becomes the job's sink. Its SQL is written with backticks, whichever the server."""

    def __init__(self, job, url):
        self.job = job
        job.sink = self.url = url
        job.settings |= {"name": job.db.name, "state": "tailrace.state"}

    def value(self, query):
        return self.sql(query)[0][0]

    def count(self, table):
        return self.value(f"SELECT COUNT(*) FROM `{table}`")

    def command(self, name, *options, code=0):
        return tailrace(name, *self.job.arguments(*options)[1:], cwd=self.job.home, code=code)

    def verify(self, *options, code=0):
        """The keys that differ, by kind."""
        lines = self.command("verify", "--json", *options, code=code).stdout.splitlines()
        found = [json.loads(line) for line in lines]
        return [(line["difference"], line["key"]) for line in found if "key" in line]

    def assert_equal(self, *tables, may_be_wider=False):
        """By the tests' own oracle, and then by the program's. A target's column stays wider
        than a source's that is narrowed."""
        db = self.job.db
        for table in tables or oracle.table_names(db):
            expected = oracle.select(db, table)
            types = oracle.column_types(db, table)
            wide = [n for n, kind in types.items() if may_be_wider and kind in NUMBERS + TIMES]
            selected = self.select(table, types | dict.fromkeys(wide, "text"))
            held = [{name: row[name] for name in types} for row in selected]
            for name in (name for name, kind in types.items() if kind == "inet6"):
                for row in expected + held:  # which each server shortens by its own rules
                    row[name] = row[name] and ipaddress.ip_address(row[name]).exploded
            for row in expected + held:
                row |= {name: bare_value(row[name], types[name]) for name in wide}
            oracle.assert_same_rows(
                table, *(Counter(map(oracle.canonical, r)) for r in (held, expected))
            )
        if not tables:
            assert self.verify() == []


class MysqlTarget(Target):
    is_postgresql = False

    def __init__(self, server, job, name=None):
        self.server, self.db = server, Database(server, name)
        self.home = self.db.name
        super().__init__(job, f"{server.url}/{self.home}")

    def reconnect(self):
        self.db.reconnect()

    def end_sessions(self):
        self.db.end_sessions("DB = DATABASE()")

    def sql(self, script):
        return list(self.db.sql(script))

    def tables(self):
        return sorted(name for (name,) in self.sql("SHOW TABLES"))

    def columns(self, table):
        return [row[0] for row in self.sql(f"SHOW COLUMNS FROM {quote(table)}")]

    def select(self, table, types):
        rows = oracle.select(self.db, table)
        for name, kind in types.items():  # where the server has no such type
            if kind == "vector" and oracle.column_types(self.db, table)[name] == "blob":
                for row in rows:
                    row[name] = row[name] and oracle.to_vector(oracle.base64.b64decode(row[name]))
        return rows

    def user(self, *rights):
        url = self.db.user(*(f"{right} ON {self.home}.*" for right in rights))
        return f"{url}/{self.home}"

    def close(self):
        self.db.connection.ping()
        self.sql(f"SET foreign_key_checks = 0; DROP DATABASE {self.home}")
        self.db.close()


def with_scale(text, scale):
    whole, _, fraction = text.removesuffix("+00").partition(".")
    assert len(fraction) <= scale
    return whole + ("." + fraction.ljust(scale, "0") if scale else "")


def from_postgresql(text, kind, scale):
    if kind in ("datetime", "timestamp"):
        return with_scale(text, scale).replace(" ", "T") + "Z" * (kind == "timestamp")
    if kind == "time":
        return with_scale(text, scale)
    if kind == "vector":
        return [float(element) for element in text[1:-1].split(",")]
    convert = oracle.FORM_OF.get(kind, oracle.AS_TEXT)[1]
    is_bytes = convert in (oracle.to_base64, oracle.to_geometry)
    return convert(bytes.fromhex(text[2:]) if is_bytes else text.encode())


class PostgresqlTarget(Target):
    is_postgresql = True

    def __init__(self, server, job):
        self.server, self.home = server, job.db.name
        self.reconnect()
        self.sql(f"CREATE SCHEMA {self.home}")
        super().__init__(job, server.url)

    def reconnect(self):
        options = f"-c search_path={self.home} -c TimeZone=UTC"
        self.connection = psycopg.connect(
            self.server.url, autocommit=True, options=options, prepare_threshold=None
        )

    def end_sessions(self):
        ended = self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
        )
        assert (True,) in ended

    def sql(self, script):
        cursor = self.connection.execute(script.replace("`", '"'))
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def tables(self):
        listed = self.sql(f"SELECT tablename FROM pg_tables WHERE schemaname = '{self.home}'")
        return sorted(name for (name,) in listed)

    def result(self, table):
        query = psycopg.sql.SQL("SELECT * FROM {}").format(psycopg.sql.Identifier(table))
        result = self.connection.execute(query).pgresult
        return result, [result.fname(i).decode() for i in range(result.nfields)]

    def columns(self, table):
        return self.result(table)[1]

    def select(self, table, types):
        result, names = self.result(table)
        declared = {
            row[0]: str(row[1]) for row in self.job.db.sql(f"SHOW COLUMNS FROM {quote(table)}")
        }
        scales = {
            name: int((re.findall(r"\((\d)\)", text) or [0])[0]) for name, text in declared.items()
        }

        def cell(row, name):
            data = result.get_value(row, names.index(name))
            return (
                None if data is None else from_postgresql(data.decode(), types[name], scales[name])
            )

        return [{name: cell(row, name) for name in types} for row in range(result.ntuples)]

    def user(self, *rights):
        name = f"u{self.home}"
        self.sql(f"CREATE USER {name}; GRANT USAGE ON SCHEMA {self.home} TO {name}")
        for right in rights:
            on = "SCHEMA" if right == "CREATE" else "ALL TABLES IN SCHEMA"
            self.sql(f"GRANT {right} ON {on} {self.home} TO {name}")
        self.job.settings["sink.schema"] = self.home
        return self.url.replace("root@", f"{name}@")

    def close(self):
        self.connection.close()


def from_clickhouse(data, kind, scale):
    """The server prints a decimal without its last zeros."""
    if kind == "decimal":
        return with_scale(data.decode(), scale)
    if kind == "vector":
        return json.loads(data, parse_int=float) or None
    if kind in ("datetime", "timestamp"):
        return data.decode().replace(" ", "T") + "Z" * (kind == "timestamp")
    return oracle.FORM_OF.get(kind, oracle.AS_TEXT)[1](data)


class ClickHouseTarget(Target):
    """Its SQL has DB for the job's database."""

    is_postgresql = False

    def __init__(self, server, job):
        self.server, self.home = server, job.db.name
        super().__init__(job, server.url)

    def reconnect(self):
        pass

    def sql(self, statement):
        statement = re.sub(r"\bDB\b", self.home, statement)
        return clickhouse.sql(self.server, statement)

    def tables(self):
        return [row[0] for row in self.sql("SELECT name FROM system.tables WHERE database = 'DB'")]

    def id(self, table):
        return f"{self.home}.{clickhouse.quote(table)}"

    def types(self, table):
        return {row[0]: row[1] for row in self.sql(f"DESCRIBE {self.id(table)}")}

    def columns(self, table):
        return [name for name in self.types(table) if not name.startswith("__")]

    def count(self, table):
        return int(self.value(f"SELECT count() FROM {self.id(table)} FINAL"))

    def select(self, table, types):
        declared = self.job.db.sql(f"SHOW COLUMNS FROM {quote(table)}")
        scales = {row[0]: int((re.findall(r",(\d+)\)", row[1]) or [0])[0]) for row in declared}
        cells = ", ".join(f"hex(toString({clickhouse.quote(name)}))" for name in types)
        return [
            {
                name: None
                if cell is None
                else from_clickhouse(bytes.fromhex(cell), kind, scales[name])
                for (name, kind), cell in zip(types.items(), row, strict=True)
            }
            for row in clickhouse.sql(self.server, f"SELECT {cells} FROM {self.id(table)} FINAL")
        ]

    def close(self):
        self.sql("DROP DATABASE IF EXISTS DB SYNC")


def make_target(server, job):
    kinds = {"postgresql": PostgresqlTarget, "clickhouse": ClickHouseTarget}
    return kinds.get(server.kind, MysqlTarget)(server, job)
