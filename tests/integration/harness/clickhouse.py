"""ClickHouse's own engine, from chdb. It has a process to itself, apart from pytest's libraries."""

import json
import subprocess
import sys

ENGINE = """
import json, sys
from chdb.session import Session
session = Session(sys.argv[1])
for line in sys.stdin:
    print(json.dumps(session.query(json.loads(line), "JSONCompactEachRow").data()), flush=True)
"""


class ClickHouse:
    def __init__(self, home):
        self.process = subprocess.Popen(
            [sys.executable, "-c", ENGINE, home],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def sql(self, statements):
        """Gives the rows as tuples."""
        print(json.dumps(statements), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"ClickHouse has failed on: {statements}"
        return [tuple(json.loads(row)) for row in json.loads(answer).splitlines()]

    def close(self):
        self.process.kill()
        self.process.communicate()
