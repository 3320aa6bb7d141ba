"""How soon events arrive, and what a job costs while there are none."""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from bench.cost import cpu_seconds_of, median
from bench.report import Report
from bench.rig import Job, Rig

TABLE = "bench.pings"
RATE, SECONDS = 1000, 10
WARM_UP = 1000  # transactions, during which the job and its consumer connect


def write_pings(rig: Rig) -> None:
    """Each row holds the time just before its INSERT was sent."""
    with rig.connect() as connection, connection.cursor() as cursor:
        start = time.monotonic()
        for sent in range(WARM_UP + RATE * SECONDS):
            time.sleep(max(0, start + sent / RATE - time.monotonic()))
            cursor.execute(f"INSERT INTO {TABLE} (sent_ns) VALUES ({time.monotonic_ns()})")
        if time.monotonic() - start > 1.02 * (WARM_UP / RATE + SECONDS):
            sys.exit(f"the server did not keep up with {RATE:,} transactions a second")


def delays_ms(rig: Rig, events: Iterator[bytes]) -> list[float]:
    writer = multiprocessing.get_context("fork").Process(target=write_pings, args=(rig,))
    writer.start()
    arrivals = [(next(events), time.monotonic_ns()) for _ in range(WARM_UP + RATE * SECONDS)]
    writer.join()
    if writer.exitcode:
        sys.exit(writer.exitcode)
    return [
        (now - json.loads(event)["after"]["sent_ns"]) / 1e6 for event, now in arrivals[WARM_UP:]
    ]


def saved_job(rig: Rig, sink: str) -> Job:
    job = rig.job(TABLE, sink, "--mode", "tail")
    job.catch_up()
    return job


def delays_to_stdout(rig: Rig) -> list[float]:
    with saved_job(rig, "-").running() as process:
        return delays_ms(rig, iter(process.stdout or []))


def delays_to_kafka(rig: Rig) -> list[float]:
    job = saved_job(rig, rig.broker_url)
    with job.running(), closing(rig.consumer()) as consumer:
        consumer.assign([TopicPartition(f"{job.name}.{TABLE}", 0, OFFSET_BEGINNING)])
        time.sleep(1)
        messages = iter(lambda: consumer.poll(30), None)
        return delays_ms(rig, (message.value() or b"" for message in messages))


def first_event_ms(job: Job) -> float:
    start = time.perf_counter()
    with job.running() as process:
        json.loads(next(iter(process.stdout or [])))
        return (time.perf_counter() - start) * 1000


def first_change_ms(rig: Rig) -> float:
    job = saved_job(rig, "-")
    rig.server.sql(f"INSERT INTO {TABLE} (sent_ns) VALUES (0)")
    return first_event_ms(job)


def idle_percent(rig: Rig, sink: str) -> float:
    with saved_job(rig, sink).running() as process:
        time.sleep(2)
        before = cpu_seconds_of(process.pid)
        time.sleep(5)
        return (cpu_seconds_of(process.pid) - before) / 5 * 100


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100)[98]


def measure(rig: Rig, report: Report) -> None:
    rig.server.sql(f"CREATE TABLE {TABLE} (id SERIAL PRIMARY KEY, sent_ns BIGINT NOT NULL)")
    rig.settle()
    what = f"p99 ms from commit, at {RATE:,} transactions/s, to"
    report.at_most(f"{what} standard output", median(lambda: p99(delays_to_stdout(rig))), 5)
    report.at_most(
        f"{what} a `read_committed` consumer", median(lambda: p99(delays_to_kafka(rig))), 50
    )
    what = "ms from start to first event"
    report.at_most(f"{what}, from a saved position", median(lambda: first_change_ms(rig)), 100)
    report.at_most(
        f"{what}, of a new job", median(lambda: first_event_ms(rig.job(TABLE, "-"))), 100
    )
    what = "% of a core for an idle job, to"
    report.at_most(f"{what} standard output", median(lambda: idle_percent(rig, "-")), 0.5)
    report.at_most(f"{what} Kafka", median(lambda: idle_percent(rig, rig.broker_url)), 0.5)
