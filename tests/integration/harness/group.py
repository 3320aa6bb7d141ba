"""A folder of jobs, and the workers that share it."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

from harness.job import tailrace, wait_until


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Worker:
    def __init__(self, running):
        self.running, self.pid = running, running.process.pid

    def starts(self, name):
        """The ids of the processes that it has started for the job."""
        found = re.findall(rf"\[{name}\] started, as process (\d+)", self.running.log)
        return [int(pid) for pid in found]

    def processes(self):
        started = re.findall(r"started, as process (\d+)", self.running.log)
        return [int(pid) for pid in started if is_alive(pid)]

    def reload(self):
        self.running.process.send_signal(signal.SIGHUP)

    @contextlib.contextmanager
    def paused(self, with_jobs=True):
        os.kill(self.pid, signal.SIGSTOP)  # first, so that it reaps no job that has been listed
        jobs = self.processes() if with_jobs else []
        try:
            for pid in jobs:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in [*jobs, self.pid]:
                os.kill(pid, signal.SIGCONT)


class Group:
    """Each job copies the table that it is named after."""

    def __init__(self, job, broker):
        self.job, self.broker, self.db, self.home = job, broker, job.db, job.home
        self.name = broker.name
        self.workers = []

    def name_of(self, table):
        return f"{self.name}{table}"

    def write(self, table, folder="jobs", **settings):
        source = {"url": self.job.source, "tables": [f"{self.db.name}.{table}"]}
        job = {"name": self.name_of(table), "source": source, "speed": {"channel": 1}}
        job |= {"sink": {"url": self.job.sink}}
        path = self.home / folder / f"{table}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(job | settings))
        return path

    def start(self, *options, folder="jobs"):
        running = self.job.start_command("worker", folder, "--group", self.name, *options)
        running.logs("the group has")
        self.workers.append(Worker(running))
        return self.workers[-1]

    def command(self, table, *words, code=0):
        arguments = [*words, f"jobs/{table}.json", "--group", self.name]
        return tailrace(*arguments, cwd=self.home, code=code)

    def report(self, table, *words):
        lines = self.command(table, *words, "--json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def until(self, table, condition):
        """Gives the job's status."""
        return wait_until(lambda: condition(status := self.report(table, "status")[0]) and status)

    def survey(self):
        """Each worker's report, by its process id."""
        arguments = ["status", "--group", self.name, "--sink", self.job.sink, "--json"]
        reports = map(json.loads, tailrace(*arguments, cwd=self.home).stdout.splitlines())
        return {int(report["worker"].rpartition(":")[2]): report for report in reports}

    def await_shares(self, workers, total):
        """Until just those run that many jobs evenly. Gives the names that each has."""

        def shares():
            found = {pid: report["jobs"] for pid, report in self.survey().items()}
            counts = [len(jobs) for jobs in found.values()]
            return (
                found.keys() == {worker.pid for worker in workers}
                and sum(counts) == total
                and max(counts) - min(counts) <= 1
                and all((j["live"] or {}).get("ready") for jobs in found.values() for j in jobs)
                and {w: {job["name"] for job in found[w.pid]} for w in workers}
            )

        return wait_until(shares, "the jobs to be shared out")

    def await_caught_up(self, *tables):
        end = self.db.binlog_end().items()
        for table in tables:
            self.until(
                table, lambda s: s["phase"] == "streaming" and end <= (s["position"] or {}).items()
            )

    def events(self, table):
        self.broker.prefix = f"{self.name_of(table)}.{self.db.name}."
        return self.broker.events(table)
