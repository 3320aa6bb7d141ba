"""Random column types, and values that favour their extremes."""

import json
import struct

TEXT = "aZ 09\"\\'/\n\r\t\0\x1f\x7féÿ€œ"
WIDE_TEXT = TEXT + "水🌵\u2028"
SHAPES = ["POINT(1 -2.5)", "LINESTRING(0 0, 1e9 1)", "GEOMETRYCOLLECTION(POINT(0 0))"]


class Sql(str):
    """A value that is an expression."""


def literal(db, value):
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return value if isinstance(value, Sql) else db.connection.escape(value)


def insert(db, table, row):
    db.sql(f"INSERT INTO {table} VALUES ({', '.join(literal(db, value) for value in row)})")


def random_real(chance, code, bits):
    while True:
        value = struct.unpack(code, chance.randbytes(bits // 8))[0]
        if abs(value) < float("inf"):
            return chance.choice([value, round(chance.uniform(-1000, 1000), 2)])


def random_column(chance, db):
    """A type that this server has, and a function that makes a value for it."""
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

    def vector(length):
        return struct.pack(f"<{length}f", *(random_real(chance, "f", 32) for _ in range(length)))

    def sparse(length):
        groups = [b"\0\0", b"\0\0", b"\xff\xff", b"\0\7", chance.randbytes(2)]
        return b"".join(chance.choices(groups, k=length // 2))

    name, bits = chance.choice(
        [("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)]
    )
    scale, size, width, precision = pick(0, 6), edge(0, 255), pick(1, 64), pick(1, 65)
    fraction = pick(0, min(30, precision))
    count = chance.choice([1, 3, 9, 33, 64, 300])
    labels = [f"'l{i}'" for i in range(count)]
    prefix = chance.choice(["TINY", "", "MEDIUM", "LONG"])
    charset = chance.choice(["utf8", "ucs2", "utf16", "utf16le", "utf32", "sjis", "ujis", "swe7"])
    own = {
        "mysql-9": [(f"VECTOR({width})", lambda: vector(edge(1, width)))],
        "mariadb": [
            ("UUID", lambda: sparse(16)),
            ("INET4", lambda: sparse(4)),
            ("INET6", lambda: sparse(16)),
            ("TEXT COMPRESSED", lambda: text(WIDE_TEXT, 1500)),
            (f"VARBINARY({size + 1}) COMPRESSED", lambda: bytes(pick(0, size))),
        ],
    }
    own["mariadb-11.8"] = [*own["mariadb"], (f"VECTOR({width})", lambda: vector(width))]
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
            ("JSON", lambda: json.dumps(random_document(chance))),
            (
                "GEOMETRY",
                lambda: Sql(f"ST_GeomFromText('{chance.choice(SHAPES)}', {edge(0, 1) * 3857})"),
            ),
            (f"CHAR({size}) CHARSET {charset}", lambda: text(WIDE_TEXT, min(size, 80))),
            (f"VARCHAR({size + 1}) CHARSET {charset}", lambda: text(WIDE_TEXT, size)),
            (f"FLOAT({precision},{fraction})", lambda: chance.uniform(-1, 1)),
            (f"DOUBLE({precision},{fraction}) ZEROFILL", lambda: chance.uniform(0, 1)),
            *own.get(db.server.kind, []),
        ]
    )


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
