"""Checks that includes point down the layers that docs/architecture.md draws."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# For a folder, its subfolders from the top down. Each may include those in later rows, and none in
# its own. "*" stands for every subfolder that is not named, such as a new sink's or format's.
LAYERS = {
    ".": [["cli"], ["cdc"], ["snapshot", "binlog", "sinks"], ["common"]],
    "cdc": [
        ["cutover"],
        ["check", "cluster"],
        ["engine"],
        ["capture", "pipeline", "monitor", "import"],
        ["freeze"],
        ["tasks"],
        ["pools", "dirty", "guard"],
        ["route"],
    ],
    "sinks": [["*"], ["file"], ["format", "tables"]],
    "sinks/database": [["*"]],
    "sinks/format": [["*"], ["avro"]],
    "common": [["kafka", "cascade"], ["mysql", "config", "state"], ["ddl"], ["model"], ["base"]],
}

# A subfolder may include its parent's own headers, unless it is one of these.
BELOW_PARENT = {"binlog/decode", "sinks/format"}

# The decoders take bytes, so they have no use for a header that reaches a file, a socket or the
# log. They may include common/mysql/server.h, for its functions on version numbers.
PURE = "binlog/decode"
IMPURE = re.compile(
    r"(unistd|fcntl|netdb|poll|mysql|sqlite3)\.h|sys/.*|common/base/(file|log|process)\.h"
    r"|common/(state|kafka|mysql)/(?!server\.h).*"
)


def depth(parent: str, name: str) -> int | None:
    rows = LAYERS[parent]
    return next((i for key in (name, "*") for i, row in enumerate(rows) if key in row), None)


def may_include(folder: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Judges the two folders where their paths part."""
    parent = "."
    for own, theirs in zip(folder, other, strict=False):
        if own != theirs:
            if parent not in LAYERS:
                return True
            above, below = depth(parent, own), depth(parent, theirs)
            return above is not None and below is not None and above < below
        parent = str(Path(parent, own))
    return len(folder) <= len(other) or f"{parent}/{folder[len(other)]}" not in BELOW_PARENT


def violations(path: Path) -> list[str]:
    name = path.relative_to(ROOT)
    return [
        f"{name}: {name.parent}/ may not include {header}"
        for quote, header in re.findall(r'^#include (["<])(.+)[">]', path.read_text(), re.MULTILINE)
        if (quote == '"' and not may_include(name.parent.parts, Path(header).parent.parts))
        or (name.is_relative_to(PURE) and IMPURE.fullmatch(header))
    ]


def main() -> int:
    tops = [top for row in LAYERS["."] for top in row]
    found = [line for top in tops for c in (ROOT / top).rglob("*.[ch]") for line in violations(c)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
