"""The scripts in cases/, and what their comments ask for.

`-- servers:` says where a case applies, by version, or with `mysql` for 8.0 and later and `mariadb`
for both of its versions. `-- global:` is a server setting for its duration."""

import functools
import re
import subprocess
from pathlib import Path

from harness.servers import ALL, MARIADB, MYSQL_8_ON

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.sql"))
UNLOGGED = sorted((Path(__file__).parents[1] / "cases" / "unlogged").glob("*.sql"))
SERVER = Path("/usr/sbin/mariadbd")


@functools.cache
def host_has_mariadb_10():
    """The kind `mariadb` is the host's, which on Debian 13 is 11.8."""
    return not SERVER.exists() or b" Ver 10." in subprocess.check_output([SERVER, "--version"])


def servers_for(case):
    line = re.search(r"^-- servers: (.*)", case.read_text(), re.M)
    named = {"mysql": MYSQL_8_ON, "mariadb": MARIADB, "11.8": ["mariadb-11.8"]}
    named["10.11"] = ["mariadb"] if host_has_mariadb_10() else []
    words = line[1].split() if line else []
    return [kind for word in words for kind in named.get(word, [f"mysql-{word}"])] or ALL


def parts_of(case):
    """Each is for a session of its own."""
    return re.split(rb"^-- tail\n", case.read_bytes(), flags=re.M)


def settings_of(case):
    found = re.findall(r"^-- global: (\w+)='?([^'\n]*)", case.read_text(), re.M)
    return {name: int(value) if value.isdigit() else value for name, value in found}
