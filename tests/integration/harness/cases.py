"""The scripts in cases/, and what their comments ask for.

`-- servers:` says where a case applies, `mysql` meaning 8.0 and later, and `-- global:` is a server
setting for its duration."""

import re
from pathlib import Path

from harness.servers import ALL, MYSQL_8_ON

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.sql"))


def servers_for(case):
    line = re.search(r"^-- servers: (.*)", case.read_text(), re.M)
    named = {"mysql": MYSQL_8_ON, "mariadb": ["mariadb"]}
    words = line[1].split() if line else []
    return [kind for word in words for kind in named.get(word, [f"mysql-{word}"])] or ALL


def parts_of(case):
    """Each is for a session of its own."""
    return re.split(rb"^-- tail\n", case.read_bytes(), flags=re.M)


def settings_of(case):
    found = re.findall(r"^-- global: (\w+)='?([^'\n]*)", case.read_text(), re.M)
    return {name: int(value) if value.isdigit() else value for name, value in found}
