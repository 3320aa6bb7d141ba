"""Every character of every character set is converted as the server converts it."""

import pytest
from harness.oracle import check_both_ways
from harness.servers import ALL

pytestmark = pytest.mark.servers(*ALL)


def charsets(db):
    return {row[0]: row[3] for row in db.sql("SHOW CHARACTER SET WHERE Charset <> 'binary'")}


def quads(numbers):
    """Of gb18030."""
    return [
        bytes([129 + n // 12600, 48 + n // 1260 % 10, 129 + n // 10 % 126, 48 + n % 10])
        for n in numbers
    ]


def candidates(name, widest):
    """Byte strings that may be one character: all of them, or a sample where arithmetic rules."""
    points = [*range(0x900), *range(0x900, 0x110000, 257), 0xD800, 0xFFFF, 0x10000, 0x10FFFF]
    unicode = {"ucs2": "utf-16-be", "utf16": "utf-16-be", "utf16le": "utf-16-le"}
    unicode |= {"utf32": "utf-32-be", "utf8": "utf-8", "utf8mb3": "utf-8", "utf8mb4": "utf-8"}
    if name in unicode:
        encoded = (chr(point).encode(unicode[name], "surrogatepass") for point in points)
        return [code for code in encoded if len(code) <= widest]
    codes = [bytes([byte]) for byte in range(256)]
    pairs = [pair.to_bytes(2, "big") for pair in range(0x8000, 0x10000)]
    longer = {3: [b"\x8f" + pair for pair in pairs]}
    longer[4] = quads([*range(51000), *range(51000, 126 * 12600, 997), 189000, 1237575, 1237576])
    return codes + (pairs if widest > 1 else []) + longer.get(widest, [])


def test_every_character(db, job):
    listed = charsets(db)
    db.sql("CREATE TABLE _codes (set_name VARCHAR(20), n INT, code VARBINARY(4), KEY (set_name))")
    for name, widest in listed.items():
        rows = (f"('{name}',{n},x'{c.hex()}')" for n, c in enumerate(candidates(name, widest)))
        db.sql(f"INSERT INTO _codes VALUES {','.join(rows)}")

    def fill(table):
        # Backwards, since JSON cannot tell two stored surrogates in order from one character.
        for name in listed:
            db.sql(
                f"INSERT INTO {table} (`{name}`)"
                " SELECT GROUP_CONCAT(code ORDER BY n DESC SEPARATOR '') FROM _codes"
                f" WHERE set_name = '{name}' AND CHAR_LENGTH(CONVERT(code USING {name})) = 1"
                f" AND HEX(CONVERT(code USING {name})) = HEX(code) GROUP BY n DIV 200"
            )

    columns = ", ".join(f"`{name}` TEXT CHARSET {name}" for name in listed)
    check_both_ways(db, job, f"({columns}) ENGINE = InnoDB", fill)
    assert db.value("SELECT SUM(CHAR_LENGTH(gbk)) FROM logged") > 20000


def test_padding_and_labels_in_every_character_set(db, job):
    listed = charsets(db)
    columns = ", ".join(
        f"c_{name} CHAR(4) CHARSET {name}, e_{name} ENUM('a b ', 'xé水\u2000🌵') CHARSET {name}"
        for name in listed
    )

    def fill(table):
        for label, text in enumerate([" a ", "\u2000\u2020", "水\0 "]):
            db.sql(f"INSERT INTO {table} VALUES %s", [[text, label] * len(listed)])

    check_both_ways(db, job, f"({columns})", fill)
