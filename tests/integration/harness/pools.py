"""A job's guards, its pools, and a scheduler that only writes down what it is told."""

import json

# Logs "STEP TASK", waits while there is a file wait-STEP-TASK, and exits as exit-STEP-TASK says.
SCHEDULER = """#!/bin/sh
echo "$1 $2" >> calls
while [ -e "wait-$1-$2" ]; do sleep 0.02; done
[ -e "exit-$1-$2" ] && exit "$(cat "exit-$1-$2")"
echo "$1 $2" >> successes
"""


def create(db, *tables, rows=200):
    for table in tables:
        db.sql(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT);"
            f"INSERT INTO {table} SELECT n, n FROM {db.numbers(rows)}"
        )


def guard(job, *guards):
    """Each is for the table t, unless it names others."""
    job.settings["guards"] = json.dumps([{"tables": ["*.t"]} | each for each in guards])
    job.settings["alerts"] = json.dumps(["sh", "-c", "cat >> alerts"])


def lines(job, name):
    path = job.home / name
    return path.read_text().split("\n")[:-1] if path.exists() else []


def alerts(job):
    return [json.loads(line) for line in lines(job, "alerts")]


def frozen(job):
    return sorted(name.partition(".")[2] for name in job.status()["frozen"])


def freeze(job, *tables):
    job.command("freeze", "--tables", ",".join(f"{job.db.name}.{table}" for table in tables))


def pools(job):
    return [json.loads(line) for line in job.command("pool", "list", "--json").stdout.splitlines()]


def pool_states(job):
    return [pool["state"] for pool in pools(job)]


def task_states(job, pool=-1):
    return {task["name"]: task["state"] for task in pools(job)[pool]["tasks"]}


def delivered(job, table):
    """The operations of its events, but for the first copy."""
    ops = "".join(e["op"] for e in job.events() if e["source"]["table"] == table)
    return ops.lstrip("r")


class Scheduler:
    """Gives the job tasks. In what each depends on, a name that is no task's is a table."""

    def __init__(self, job, graph, **members):
        self.job, self.graph = job, graph
        script = job.home / "scheduler"
        script.write_text(SCHEDULER)
        script.chmod(0o755)
        tasks = [
            {"name": name, "dependsOn": [p if p in graph else f"*.{p}" for p in parents]}
            | {step: ["./scheduler", step, name] for step in ("stop", "rerun", "resume")}
            | members
            for name, parents in graph.items()
        ]
        job.settings["tasks"] = json.dumps(tasks)

    def calls(self, step, log="calls"):
        found = (line.partition(" ") for line in lines(self.job, log))
        return [name for called, _, name in found if called == step]

    def exits(self, step, task, code):
        path = self.job.home / f"exit-{step}-{task}"
        path.write_text(str(code)) if code else path.unlink()

    def waits(self, step, task, holds=True):
        path = self.job.home / f"wait-{step}-{task}"
        path.touch() if holds else path.unlink()
