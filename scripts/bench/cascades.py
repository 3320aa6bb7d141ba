"""What the cascade store costs in time, memory and disk, beside a job that ignores cascades."""

import shutil

from bench.cost import RUNS, Cost, require_count, run_timed, typical
from bench.report import Report, Result
from bench.rig import ORDERS, TO_NULL, Job, Rig
from bench.throughput import TRANSACTIONS

POLICIES = {"ignore": "tailrace, cascades ignored", "follow": "tailrace"}
CUSTOMERS = 1_000_000
LINK = "ADD FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE"
NUMBERS = "SELECT a.i * 1000 + b.i AS n FROM _thousand a, _thousand b"


def new_job(rig: Rig, policy: str) -> Job:
    sink = f"file:{rig.server.home}/cascades/{rig.new_name()}.jsonl"
    return rig.job("linked.orders", sink, "--set", f"source.cascades={policy}")


def catch_up(job: Job) -> tuple[Cost, int]:
    """Gives the events that this run wrote too."""
    before = job.status()["records"]["written"] if job.state.exists() else 0
    job.rig.settle()
    cost, _ = run_timed(job.command("--until-caught-up"))
    return cost, job.status()["records"]["written"] - before


def compare(report: Report, work: str, turns: list[dict[str, Job]], rows: int) -> None:
    runs = [{policy: catch_up(job) for policy, job in turn.items()} for turn in turns]
    costs = {policy: typical([run[policy][0] for run in runs]) for policy in POLICIES}
    for policy, who in POLICIES.items():
        require_count(who, runs[0][policy][1], rows)
        report.add(Result(work, who, rows, costs[policy]))
    share = 100 * costs["ignore"].seconds / costs["follow"].seconds
    report.at_least(f"{work}: % of the speed without the cascade store", share, 50)


def store_bytes(job: Job) -> int:
    return sum(path.stat().st_size for path in job.state.glob("cascades.db*"))


def compare_disk(rig: Rig, report: Report, job: Job, table: str) -> None:
    rig.server.sql(f"ANALYZE TABLE linked.{table}")
    where = f"TABLE_SCHEMA = 'linked' AND TABLE_NAME = '{table}'"
    size = int(
        rig.server.sql(
            f"SELECT DATA_LENGTH + INDEX_LENGTH FROM information_schema.TABLES WHERE {where}"
        )[0][0]
    )
    share = 100 * store_bytes(job) / size
    report.at_most(f"the store of {table}: % of its size in InnoDB", share, 100)


def measure_orders(rig: Rig, report: Report) -> None:
    rows, transactions = rig.rows(ORDERS), rig.rows(TRANSACTIONS)
    turns = [{policy: new_job(rig, policy) for policy in POLICIES} for _ in range(RUNS)]
    for turn in turns:
        for job in turn.values():
            job.catch_up()
    rig.server.sql(f"CALL linked.bulk({rows})")
    compare(report, "child, tail, bulk", turns, rows)
    turns = [{policy: new_job(rig, policy) for policy in POLICIES} for _ in range(RUNS)]
    compare(report, "child, snapshot", turns, rows)
    compare_disk(rig, report, turns[0]["follow"], "orders")
    rig.server.sql(f"CALL linked.oltp({transactions})")
    compare(report, "child, tail, oltp", turns, transactions)
    before = rig.count("linked.orders")
    rig.server.sql(f"DELETE FROM linked.customers WHERE id < {CUSTOMERS // 4}")
    deleted = before - rig.count("linked.orders")
    runs = [catch_up(turn["follow"]) for turn in turns]
    require_count("tailrace", runs[0][1], deleted)
    report.add(Result("one cascade", "tailrace", deleted, typical([cost for cost, _ in runs])))


def measure_large(rig: Rig, report: Report) -> None:
    """Narrow rows are the most for a megabyte of buffer, and the worst for the disk."""
    rows = rig.rows(10 * ORDERS)
    rig.server.sql("CREATE TABLE linked.visits (id INT PRIMARY KEY, customer_id INT NOT NULL)")
    for first in range(0, rows, CUSTOMERS):
        rig.server.sql(f"""USE linked; SET sql_log_bin = 0; INSERT INTO visits
            SELECT {first} + id, CRC32({first} + id) % {CUSTOMERS} FROM customers
            WHERE {first} + id < {rows}""")
    rig.server.sql(f"USE linked; SET foreign_key_checks = 0; ALTER TABLE visits {LINK}")
    job = rig.job("linked.visits", TO_NULL)
    cost, written = catch_up(job)
    require_count("tailrace", written, rows)
    report.add(Result("child, snapshot, ten times the rows", "tailrace", rows, cost))
    report.at_most(f"a child of {rows:,} rows: peak MiB", cost.peak_mib, 96)
    compare_disk(rig, report, job, "visits")
    rig.server.sql("DROP TABLE linked.visits")


def measure(rig: Rig, report: Report) -> None:
    rig.load_workload("linked")
    rig.server.sql(f"""USE linked; CREATE TABLE customers (id INT PRIMARY KEY);
        INSERT INTO customers {NUMBERS} ORDER BY n; ALTER TABLE orders {LINK}""")
    (rig.server.home / "cascades").mkdir()
    report.begin_results()
    measure_large(rig, report)
    measure_orders(rig, report)
    shutil.rmtree(rig.server.home / "cascades")
    rig.server.sql("DROP DATABASE linked")
