"""What SELECT says a table holds, in the documented forms, and what events say it holds."""

import base64
import json
import re
import struct
from collections import Counter, defaultdict

from harness.servers import quote


def shortest_float(text):
    stored = struct.pack("f", float(text))
    for digits in range(1, 10):
        candidate = float(f"{float(text):.{digits}g}")
        if abs(candidate) < 3.40282357e38 and struct.pack("f", candidate) == stored:
            return candidate
    raise AssertionError(text)


def to_base64(data):
    return base64.b64encode(data).decode()


def to_geometry(data):
    return {"srid": int.from_bytes(data[:4], "little"), "wkb": to_base64(data[4:])}


def to_vector(data):
    return [shortest_float(element) for (element,) in struct.iter_unpack("<f", data)]


SPATIAL = "point linestring polygon"
FORMS = {
    "tinyint smallint mediumint int bigint": ("{}", int),
    "year bit": ("CAST({} AS UNSIGNED)", int),
    "decimal": ("{} + 0", bytes.decode),
    "float": ("{} + 0e0", shortest_float),
    "double": ("{} + 0e0", float),
    "vector": ("CAST({} AS BINARY)", to_vector),
    "datetime": ("{}", lambda data: data.decode().replace(" ", "T")),
    "timestamp": ("{}", lambda data: data.decode().replace(" ", "T") + "Z"),
    "binary varbinary tinyblob blob mediumblob longblob": ("{}", to_base64),
    f"geometry geomcollection geometrycollection {SPATIAL}": ("{}", to_geometry),
    " ".join(f"multi{name}" for name in SPATIAL.split()): ("{}", to_geometry),
}
FORM_OF = {name: form for names, form in FORMS.items() for name in names.split()}
AS_TEXT = ("{}", lambda data: data.decode(errors="surrogatepass"))
ENCODER = json.JSONEncoder(ensure_ascii=False)


def whole(value):
    if isinstance(value, list):
        return [whole(element) for element in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def canonical(row):
    """Keeps the order of the columns, and takes 7.0 for 7."""
    return ENCODER.encode({name: whole(value) for name, value in row.items()})


def column_types(db, table):
    listed = db.sql(f"SHOW COLUMNS FROM {quote(table)}")
    return {row[0]: re.match(r"\w+", row[1])[0] for row in listed}


def select(db, table):
    with db.connect(conv={}, use_unicode=False) as connection, connection.cursor() as cursor:
        cursor.execute("SET time_zone = '+00:00', sql_mode = ''")
        cursor.execute(f"SHOW COLUMNS FROM {quote(table)}")
        types = {row[0].decode(): row[1].split(b"(")[0].split()[0] for row in cursor.fetchall()}
        forms = {name: FORM_OF.get(kind.decode(), AS_TEXT) for name, kind in types.items()}
        expressions = ", ".join(form[0].format(quote(name)) for name, form in forms.items())
        cursor.execute(f"SELECT {expressions} FROM {quote(table)}")
        return [
            {
                name: None if cell is None else convert(cell)
                for (name, (_, convert)), cell in zip(forms.items(), row, strict=True)
            }
            for row in cursor.fetchall()
        ]


def replay(events):
    """Fails if a `before` is not a row as it was last delivered. A repeated event fails here, or
    leaves a row too many. A row from before a schema change need only have the right key."""
    tables, reshaped, keys = defaultdict(Counter), defaultdict(dict), {}
    for event in events:
        table = event["source"]["table"]
        rows = tables[table]
        if event["op"] == "t":
            rows.clear()
        if event["op"] == "s" and event["key"]:
            key = keys[table] = event["key"]
            reshaped[table] = {key_of(json.loads(row), key): row for row in +rows}
        if event["before"] is not None:
            before = reshaped[table].pop(key_of(event["before"], keys.get(table, [])), None)
            before = before or canonical(event["before"])
            assert rows[before] > 0, f"this before was never delivered, or is out of date: {event}"
            rows[before] -= 1
        if event["after"] is not None:
            rows[canonical(event["after"])] += 1
    return tables


def key_of(row, columns):
    return repr([row.get(column) for column in columns])


def table_names(db):
    listed = db.sql(
        "SHOW FULL TABLES WHERE Table_type NOT IN ('VIEW', 'SEQUENCE', 'TEMPORARY TABLE')"
    )
    return [name for name, _ in listed if not name.startswith("_")]


def assert_same_rows(table, delivered, expected):
    extra, missing = list(delivered - expected), list(expected - delivered)
    assert not extra and not missing, (
        f"{table}: {len(extra)} extra, {len(missing)} missing\n"
        + "".join(f"  extra   {row[:2000]!a}\n" for row in sorted(extra)[:3])
        + "".join(f"  missing {row[:2000]!a}\n" for row in sorted(missing)[:3])
    )


def assert_replays_to_source(events, db):
    replayed, names = replay(events), table_names(db)
    for table in {*replayed, *names}:
        rows = select(db, table) if table in names else []
        assert_same_rows(table, replayed[table], Counter(map(canonical, rows)))


def constant_defaults(db, table):
    """By column, what a consumer fills in where a row is older than the column."""
    types, defaults = column_types(db, table), {}
    for name, _, _, _, default, _ in db.sql(f"SHOW COLUMNS FROM {quote(table)}"):
        try:
            defaults[name] = default and FORM_OF.get(types[name], AS_TEXT)[1](default.encode())
        except ValueError:  # an expression
            defaults[name] = None
    return defaults


def assert_consumer_equals_source(streams, db, only=None):
    """For a consumer that adds and drops columns as the source does, but computes no value. Order
    is kept within each stream."""
    names = only or table_names(db)
    streams = [[e for e in each if not only or e["source"]["table"] in only] for each in streams]
    defaults, held = {name: constant_defaults(db, name) for name in names}, defaultdict(Counter)

    def reshaped(event):
        columns = defaults.get(event["source"]["table"])
        return event | {
            side: {name: event[side].get(name, default) for name, default in columns.items()}
            for side in ("before", "after")
            if columns and event[side]
        }

    for events in streams:
        emptied = {e["source"]["table"]: n for n, e in enumerate(events) if e["op"] == "t"}
        current = (e for n, e in enumerate(events) if n > emptied.get(e["source"]["table"], -1))
        for table, rows in replay(reshaped(e) for e in current if e["op"] != "s").items():
            held[table] += rows
    for table in {*held, *names}:
        rows = select(db, table) if table in names else []
        assert_same_rows(table, held[table], Counter(map(canonical, rows)))


def assert_no_repeats(events):
    """A binlog change is known by its table and place. A row copied twice fails the replay."""
    sendings = defaultdict(list)
    for number, event in enumerate(events):
        if event["op"] in "cud":
            place = event["op"], *(event["source"][p] for p in ("table", "file", "pos", "row"))
            sendings[place].append((number, event.get("ts_ms")))
    repeated = [(place, when) for place, when in sendings.items() if len(when) > 1]
    assert not repeated, f"each with its numbers in the stream and its times: {repeated[:10]}"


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
