"""What tailrace check says of a job."""

import json


class Report:
    def __init__(self, job, *options, code=0):
        done = job.call("check", "--json", *job.arguments(*options)[1:], code=code)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        self.plan = {
            line["plan"]["table"].split(".")[1]: line["plan"] for line in lines if "plan" in line
        }
        self.passes, self.warnings, self.failures = (
            [line["message"] for line in lines if line.get("level") == level]
            for level in ("pass", "warn", "fail")
        )
