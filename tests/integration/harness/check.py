"""What tailrace check says of a job."""

import json

from harness.job import tailrace


class Report:
    def __init__(self, job, *options, code=0):
        done = tailrace("check", "--json", *job.arguments(*options)[1:], cwd=job.home, code=code)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        self.plan = {
            line["plan"]["table"].split(".")[1]: line["plan"] for line in lines if "plan" in line
        }
        self.passes, self.warnings, self.failures = (
            [line["message"] for line in lines if line.get("level") == level]
            for level in ("pass", "warn", "fail")
        )
