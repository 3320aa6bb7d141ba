"""make demo: a snapshot, a tail and a resume under live traffic; an incident; and the proof."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from throwaway import SCRIPTS, Server, throwaway_server

OUTPUT = "shop.jsonl"
TABLES = ["customers", "orders"]

GUARDED = "guarded.json"
GUARDS = [{"tables": ["shop.orders"], "maxDeletedRows": 1000}]
TASKS = {
    "daily_sales": ["shop.orders"],
    "forecast": ["daily_sales"],
    "board_report": ["daily_sales", "newsletter"],
    "newsletter": ["shop.customers"],
}

Event = dict[str, Any]


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


class Demo:
    def __init__(self, program: Path, server: Server) -> None:
        self.program = program
        self.server = server
        self.job = ["--name", "shop", "--source", server.url, "--tables", "shop.*"]
        self.job += ["--sink", f"file:{OUTPUT}"]

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        print("$", shlex.join(["tailrace", *arguments]), flush=True)
        return subprocess.Popen([self.program, *arguments], cwd=self.server.home)

    def run(self, *arguments: str) -> None:
        if self.start(*arguments).wait():
            sys.exit("tailrace failed")

    def ask(self, *arguments: str) -> bytes:
        command: list[str | Path] = [self.program, *arguments, "--name", "shop"]
        return subprocess.check_output(command, cwd=self.server.home, stderr=subprocess.DEVNULL)

    def wait(self, job: subprocess.Popen[bytes], is_done: Callable[[], bool]) -> None:
        while not is_done():
            if job.poll() is not None:
                sys.exit("tailrace ended early")
            time.sleep(0.2)

    def lines(self) -> list[str]:
        path = self.server.home / OUTPUT
        return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []

    def show_first(self, op: str, job: subprocess.Popen[bytes]) -> None:
        while job.poll() is None:
            found = next((line for line in self.lines() if f'"op":"{op}"' in line), None)
            if found:
                print(found, flush=True)
                return
            time.sleep(0.2)
        sys.exit("tailrace ended early")

    def copy_and_follow(self) -> None:
        heading("Copy the tables, then follow the binlog, while orders keep coming")
        job = self.start("run", *self.job)
        try:
            self.show_first("r", job)
            heading("The first insert, update and delete after the snapshot")
            for op in "cud":
                self.show_first(op, job)
            time.sleep(2)
            heading("Ask how it is doing")
            self.run("status", "--name", "shop")
            heading("Stop it with SIGTERM; the traffic goes on")
        finally:
            job.terminate()
            job.wait()
        time.sleep(2)

    def write_guarded_job(self) -> None:
        tasks = [
            {"name": name, "dependsOn": parents}
            | {step: ["echo", f"(the scheduler: {step} {name})"] for step in ("stop", "rerun")}
            for name, parents in TASKS.items()
        ]
        (self.server.home / GUARDED).write_text(json.dumps({"guards": GUARDS, "tasks": tasks}))

    def delete_and_recover(self, job: subprocess.Popen[bytes]) -> None:
        orders = int(self.server.sql("SELECT COUNT(*) FROM shop.orders")[0][0])
        before = len(self.lines())
        heading("Someone forgets a WHERE")
        print("mysql> DELETE FROM shop.orders;", flush=True)
        self.server.sql("DELETE FROM shop.orders")
        self.wait(
            job, lambda: json.loads(self.ask("status", "--json"))["records"]["held"] == orders
        )
        self.run("pool", "show", "--name", "shop")
        heading("Put the rows back from their held before images")
        print("$ tailrace pool export --name shop --format sql | mysql", flush=True)
        script = self.ask("pool", "export", "--format", "sql")
        subprocess.run(self.server.client_command(), input=script, check=True)
        heading("Thaw: the delete and its undoing cancel out, and the tasks rerun in order")
        self.run("thaw", "--name", "shop", "--net")
        self.wait(job, lambda: json.loads(self.ask("pool", "list", "--json"))["state"] == "thawed")
        print(f"The incident has added {len(self.lines()) - before} events to {OUTPUT}.")

    def survive_incident(self) -> None:
        heading(f"Run it with a guard, and with the tasks downstream: {json.dumps(GUARDS)}")
        self.write_guarded_job()
        job = self.start("run", GUARDED, *self.job)
        try:
            self.wait(job, lambda: json.loads(self.ask("status", "--json"))["phase"] == "streaming")
            self.delete_and_recover(job)
        finally:
            job.terminate()
            job.wait()

    def compare(self) -> bool:
        replayed: dict[str, dict[int, Event]] = {table: {} for table in TABLES}
        for line in self.lines():
            event = json.loads(line)
            rows = replayed[event["source"]["table"]]
            before, after = event["before"], event["after"]
            if (before and rows.pop(before["id"]) != before) or (after and after["id"] in rows):
                sys.exit(f"an event is repeated or out of order: {line}")
            if after:
                rows[after["id"]] = after
        same = True
        for table, rows in replayed.items():
            ours = [
                ["NULL" if v is None else str(v) for v in rows[k].values()] for k in sorted(rows)
            ]
            equal = ours == self.server.sql(f"SELECT * FROM shop.{table} ORDER BY id")
            print(f"shop.{table}: {len(ours):,} rows,", "equal" if equal else "DIFFERENT")
            same &= equal
        return same


def main() -> int:
    heading("Start a throwaway server with a small shop")
    with throwaway_server() as server:
        server.sql((SCRIPTS / "demo.sql").read_text())
        print(f"{server.kind} is at {server.url}")
        demo = Demo(Path(sys.argv[1]).resolve(), server)
        traffic = subprocess.Popen([*server.client_command(), "-e", "CALL shop.traffic()"])
        try:
            demo.copy_and_follow()
        finally:
            server.sql("DELETE FROM demo.open")
            traffic.wait()
        heading("Close the shop, and resume from the saved position")
        demo.run("run", *demo.job, "--until-caught-up")
        demo.survive_incident()
        heading(f"Replay {OUTPUT}, and compare it with the tables")
        same = demo.compare()
    heading("The server and its files are gone")
    return 0 if same else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
