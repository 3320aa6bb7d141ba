"""Writes the fuzz targets' first inputs, from what real servers log for the integration cases."""

import contextlib
import hashlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness.cases import CASES, parts_of, servers_for, settings_of
from harness.oracle import table_names
from harness.servers import Database, Server, quote

LARGEST = 4096
DIALECTS = {"mysql-9": 2, "mariadb": 3}
PRINTED = 64
QUERY, TABLE_MAP, ROWS = 2, 19, (23, 24, 25, 30, 31, 32, 39)
HEADER = 19
# {"k": [-2, "hi"]}, and steps that replace, insert and remove.
DOCUMENT = bytes.fromhex("00 0100 1900 0b00 0100 020c00 6b 0200 0d00 05feff 0c0a00 026869")
STEPS = [b"\0\x09$.k[last]\2\4\1", b'\1\6$."a "\3\5\7\0', b"\2\6$.k[0]"]


def parts(*pieces):
    return b"".join(len(piece).to_bytes(4, "little") + piece for piece in pieces)


def events_in(data):
    at = 4
    while at < len(data):
        size = int.from_bytes(data[at + 9 : at + 13], "little")
        yield data[at : at + size]
        at += size


def statement_in(event):
    return event[HEADER + 14 + event[HEADER + 8] + int.from_bytes(event[30:32], "little") :]


def seeds_from(events, definitions, dialect):
    first, *rest = events
    for at in range(0, len(rest), 4):
        yield "event", parts(first, *rest[at : at + 4])
    statements = [statement_in(event) for event in events if event[4] == QUERY]
    yield "ddl", bytes([dialect]) + parts(*(s for s in statements if not re.match(b"BEGIN|COM", s)))
    for event in events:
        if event[4] == TABLE_MAP:
            mapped = event[HEADER:]
            name = mapped[11 + mapped[8] :].split(b"\0")[0].decode()
        elif event[4] in ROWS:
            for sql in {b"", definitions.get(name, b"")}:
                yield (
                    "row",
                    bytes([dialect | PRINTED, event[4]]) + parts(sql, mapped, event[HEADER:]),
                )


def run_case(server, case):
    with contextlib.closing(Database(server)) as db:
        for name, value in settings_of(case).items():
            db.sql(f"SET GLOBAL {name} = %s", [value])
        db.sql("FLUSH BINARY LOGS")
        binlog = server.home / "data" / db.binlog_end()["file"]
        for part in parts_of(case):
            db.client(part)
        for name in settings_of(case):
            db.sql(f"SET GLOBAL {name} = DEFAULT")
        show = {name: db.sql(f"SHOW CREATE TABLE {quote(name)}") for name in table_names(db)}
    definitions = {name: rows[0][1].encode() for name, rows in show.items()}
    return seeds_from(list(events_in(binlog.read_bytes())), definitions, DIALECTS[server.kind])


def all_seeds():
    yield from (("json", parts(DOCUMENT, steps)) for steps in STEPS)
    # Without checksums, so that a changed byte gets past the framing.
    options = ["--binlog-checksum=NONE", "--binlog-row-metadata=FULL"]
    for kind in DIALECTS if shutil.which("micromamba") else ["mariadb"]:
        with Server(kind, Path(tempfile.mkdtemp()), *options) as server:
            for case in CASES:
                if kind in servers_for(case):
                    yield from run_case(server, case)


def main(corpus):
    for target, seed in all_seeds():
        (corpus / target).mkdir(parents=True, exist_ok=True)
        if len(seed) <= LARGEST:
            (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
