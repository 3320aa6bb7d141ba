"""Checks that includes point one way, as the table in docs/architecture.md says."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

FOUNDATION = {"cdc/base", "cdc/model"}
SERVICES = FOUNDATION | {"cdc/ddl", "cdc/mysql", "cdc/job", "cdc/state"}
MAY_INCLUDE = {
    "cdc/base": set(),
    "cdc/model": {"cdc/base"},
    "cdc/ddl": FOUNDATION,
    "cdc/mysql": FOUNDATION | {"cdc/ddl"},
    "cdc/job": FOUNDATION,
    "cdc/import": FOUNDATION | {"cdc/ddl", "cdc/job"},
    "cdc/state": FOUNDATION,
    "cdc/group": {"cdc/base"},
    "cdc/route": FOUNDATION | {"cdc/ddl", "cdc/job"},
    "cdc/quality": SERVICES | {"cdc/route"},
    "cdc/pool": SERVICES | {"cdc/route"},
    "cdc/pipeline": SERVICES | {"cdc/route", "cdc/quality", "cdc/pool"},
    "snapshot": SERVICES,
    "binlog": SERVICES,
    "sinks/format": SERVICES,
    "sinks/debezium": SERVICES | {"sinks/format"},
    "sinks": SERVICES | {"sinks/format"},
    "sinks/file": SERVICES | {"sinks", "sinks/format"},
    "sinks/kafka": SERVICES | {"sinks", "sinks/format"},
    "sinks/database": SERVICES | {"sinks"},
    "sinks/mysql": SERVICES | {"sinks/database"},
    "sinks/postgresql": SERVICES | {"sinks/database"},
}
ENGINE = set(MAY_INCLUDE)
MAY_INCLUDE |= {
    "cli/capture": ENGINE,
    "cli/report": ENGINE,
    "cli/proof": ENGINE | {"cli/capture"},
    "cli/run": ENGINE | {"cli/capture"},
    "cli/web": ENGINE | {"cli/report"},
    "cli/usage": ENGINE,
    "cli/group": ENGINE,
    "cli/worker": ENGINE | {"cli/group", "cli/report", "cli/usage", "cli/web"},
}
MAY_INCLUDE["cli"] = set(MAY_INCLUDE)


def violations(path: Path) -> list[str]:
    name = path.relative_to(ROOT)
    folder = str(name.parent)
    if folder not in MAY_INCLUDE:
        return [f"{name}: {folder}/ has no place in the layering"]
    return [
        f"{name}: {folder}/ may not include {header}"
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
        if str(Path(header).parent) not in MAY_INCLUDE[folder] | {folder}
    ]


def main() -> int:
    tops = sorted({folder.split("/")[0] for folder in MAY_INCLUDE})
    found = [line for top in tops for c in (ROOT / top).rglob("*.[ch]") for line in violations(c)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
