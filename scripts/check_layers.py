"""Checks that includes point down the layers that docs/architecture.md draws."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Each list runs from the top down. A folder may include those in later rows, and none in its own.
LAYERS = {
    ".": [["cli"], ["cdc"], ["snapshot", "binlog", "sinks"], ["common"]],
    "common": [["kafka"], ["mysql", "config", "state"], ["ddl"], ["model"], ["base"]],
}


def depth(parent: str, name: str) -> int | None:
    return next((i for i, row in enumerate(LAYERS[parent]) if name in row), None)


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
    return True


def violations(path: Path) -> list[str]:
    name = path.relative_to(ROOT)
    return [
        f"{name}: {name.parent}/ may not include {header}"
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
        if not may_include(name.parent.parts, Path(header).parent.parts)
    ]


def main() -> int:
    tops = [top for row in LAYERS["."] for top in row]
    found = [line for top in tops for c in (ROOT / top).rglob("*.[ch]") for line in violations(c)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
