"""Drives the program as a user would."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from harness.paths import PROGRAM

PATIENCE_S = int(os.environ.get("TAILRACE_PATIENCE", "120"))
# A sanitizer's finding must not pass for one of the program's own exit codes.
SANITIZER_EXIT = 86
ENVIRONMENT = {f"{name}SAN_OPTIONS": f"exitcode={SANITIZER_EXIT}" for name in ("A", "UB", "T")}
# A test that forgets its endpoint reaches neither AWS nor the developer's account.
NO_AWS = {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_EC2_METADATA_DISABLED": "true"}
NO_AWS |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
QUICK_TLS = {
    "OPENSSL_CONF": str(Path(__file__).with_name("quick_tls.cnf")),
    # In `verify`, Connector/C parses the system's authorities for each connection, in about 35 ms.
    "SSL_CERT_FILE": os.devnull,
}


def wait_until(condition, what="the condition"):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE_S, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 20, 0.2))  # asking takes the cores from what is awaited
    return result


def parse_events(data):
    return [json.loads(line.decode()) for line in data.splitlines()]


def stale_in(log):
    """The tables that have gone stale in a run, whether or not it has repaired them."""
    return set(re.findall(r"\.(\w+) is stale, because", log))


def environment(extra=None):
    own = {k: v for k, v in os.environ.items() if k != "MYSQL_PWD" and not k.startswith("AWS_")}
    return own | NO_AWS | ENVIRONMENT | (extra or {})


def tailrace(*arguments, cwd, code=0, env=None, program=PROGRAM):
    """Gives the finished process, with stdout as bytes and stderr as `log`."""
    done = subprocess.run(
        [program, *arguments],
        cwd=cwd,
        env=environment(env),
        capture_output=True,
        timeout=PATIENCE_S,
    )
    done.log = done.stderr.decode(errors="replace")
    assert done.returncode == code, done.log + done.stdout[-2000:].decode(errors="replace")
    return done


def only_error(done):
    errors = [line for line in done.log.splitlines() if " error: " in line]
    assert len(errors) == 1, done.log
    return errors[0]


class Running:
    def __init__(self, command, cwd, env=None, **streams):
        self.log_path = cwd / f"log-{time.monotonic_ns()}"
        with self.log_path.open("wb") as log:
            streams = {"stdout": subprocess.DEVNULL, "stderr": log} | streams
            self.process = subprocess.Popen(command, cwd=cwd, env=environment(env), **streams)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def until(self, condition, what="the condition"):
        def check():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, self.log
            return result

        return wait_until(check, what)

    def logs(self, text):
        self.until(lambda: text in self.log, repr(text))

    def finish(self, code=0):
        """Waits for the end, and gives what is left of a piped standard output."""
        rest = b""
        if self.process.stdout and not self.process.stdout.closed:
            with self.process.stdout as output:
                rest = output.read()
        assert self.process.wait(PATIENCE_S) == code, self.log
        return rest

    def stop(self, code=0, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.finish(code)

    def kill(self):
        return self.stop(-signal.SIGKILL, signal.SIGKILL)


class Job:
    """Captures one test's database into a file, unless its attributes are changed."""

    def __init__(self, db, home):
        self.db, self.home, self.program = db, home, PROGRAM
        self.source = db.server.url
        self.tables, self.exclude = f"{db.name}.*", "*._*"
        self.output = home / "events.jsonl"
        self.sink = f"file:{self.output}"
        self.settings, self.environment = {}, {}
        self.started = []

    def arguments(self, *options):
        settings = [part for k, v in self.settings.items() for part in ("--set", f"{k}={v}")]
        job = ["--source", self.source, "--tables", self.tables, "--sink", self.sink]
        exclude = ["--exclude", self.exclude] if self.exclude else []
        return ["run", *job, *exclude, *settings, *options]

    def run(self, *options, code=0, env=None):
        """Runs to the present end of the binlog."""
        until = [] if "snapshot" in options else ["--until-caught-up"]
        return self.call(*self.arguments(*until, *options), code=code, env=env)

    def call(self, *arguments, env=None, **options):
        env = self.environment | (env or {})
        return tailrace(*arguments, cwd=self.home, env=env, program=self.program, **options)

    def fails(self, code, *options):
        return only_error(self.run(*options, code=code))

    def start(self, *options, **streams):
        return self.start_command(*self.arguments(*options), **streams)

    def start_command(self, *arguments, **streams):
        self.started.append(
            Running([self.program, *arguments], self.home, self.environment, **streams)
        )
        return self.started[-1]

    def start_stalled(self, *options):
        """Starts with standard output on a pipe that is not read, and waits for the first byte."""
        self.sink = "-"
        running = self.start(*options, stdout=subprocess.PIPE)
        assert running.process.stdout.peek(1), running.log
        return running

    def go_past(self, message, *options, code=0):
        """Follows the advice in an error."""
        return self.run(
            "--go-past", re.search(r"--go-past (\S+),", message)[1], *options, code=code
        )

    def stale(self):
        return sorted(name.removeprefix(f"{self.db.name}.") for name in self.status()["stale"])

    def command(self, *arguments, code=0):
        """Runs one that needs only the state directory."""
        return self.call(*arguments, "--state", "tailrace.state", code=code)

    def status(self):
        return json.loads(self.call("status", "--json").stdout)

    def await_caught_up(self, running):
        def caught_up():
            status = self.status()
            at_end = self.db.binlog_end().items() <= (status["position"] or {}).items()
            return at_end and status["phase"] == "streaming"

        running.logs("following")
        running.until(caught_up, "the job to catch up")

    def await_phase(self, running, phase):
        running.until(lambda: self.status()["phase"] == phase, f"the phase {phase}")

    def await_rows(self, running, count):
        """Until that many more copied rows are committed."""
        running.logs("copying as of")
        wanted = self.status()["operations"]["r"] + count
        running.until(lambda: self.status()["operations"]["r"] >= wanted, "copied rows")

    def events(self):
        data = self.output.read_bytes()
        return parse_events(data[: data.rfind(b"\n") + 1] if self.is_running() else data)

    def is_running(self):
        return any(running.process.poll() is None for running in self.started)

    def changes(self):
        """The operation and both images of each event that no snapshot made."""
        return [(e["op"], e["before"], e["after"]) for e in self.events() if e["op"] != "r"]

    def ops(self):
        return "".join(event["op"] for event in self.events())

    def close(self):
        for running in self.started:
            running.process.kill()
            running.process.wait()
