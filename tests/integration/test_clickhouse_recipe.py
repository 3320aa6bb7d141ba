"""The recipe in docs/formats.md, as it is printed, on ClickHouse's own engine and a real broker."""

import re

import pytest
from harness import clickhouse
from harness.job import wait_until
from harness.paths import ROOT
from harness.servers import Server


def statements(heading):
    manual = (ROOT / "docs" / "formats.md").read_text()
    return re.search(rf"# {heading}\n.*?```sql\n(.*?)```", manual, re.DOTALL)[1]


@pytest.mark.servers("mysql-8.4")
def test_the_view_has_the_rows_of_the_source(db, job, broker, tmp_path):
    job.settings |= {"sink.format": "flat", "sink.topics.partitions": 3}
    recipe = statements("ClickHouse").replace("olap.shop.orders", f"{broker.prefix}orders")
    recipe = recipe.replace("broker:9092", broker.settings["bootstrap.servers"])

    def insert(*ids):
        rows = (f"({n}, 'é {n}', -1234567890.{n}1, '2024-02-29 12:00:05.00012{n}')" for n in ids)
        db.sql(f"INSERT INTO orders VALUES {', '.join(rows)}")

    def assert_follows():
        job.run()
        last = max(event["__seq"] for event in broker.events("orders"))
        wanted = db.sql("""SELECT CONCAT(id), status, CONCAT(total), CONCAT(placed)
            FROM orders ORDER BY id""")
        view = "SELECT COLUMNS('.*') APPLY toString FROM orders ORDER BY id"
        arrived = f"SELECT 1 FROM orders_rows WHERE __seq = {last}"
        wait_until(
            lambda: (
                clickhouse.sql(server, arrived) and clickhouse.sql(server, view) == list(wanted)
            ),
            f"{wanted} in the view",
        )

    db.sql(statements("Analytical databases"))
    insert(0, 1, 2, 3, 4, 5)
    job.run()
    with Server("clickhouse", tmp_path / "clickhouse") as server:
        clickhouse.sql(server, recipe)
        db.sql("""UPDATE orders SET id = 9 WHERE id = 1; DELETE FROM orders WHERE id = 2;
            UPDATE orders SET status = NULL, total = NULL, placed = NULL WHERE id = 3""")
        assert_follows()

        db.sql("TRUNCATE orders")
        insert(0, 2, 6, 7)
        assert_follows()

        db.sql("SET sql_log_bin = 0; DELETE FROM orders WHERE id = 6; SET sql_log_bin = 1")
        job.command("resnapshot", "--tables", f"{db.name}.orders")
        assert_follows()
        clickhouse.sql(server, "OPTIMIZE TABLE orders_rows FINAL")
        assert clickhouse.sql(server, "SELECT toString(id) FROM orders ORDER BY id") == [
            ("0",),
            ("2",),
            ("7",),
        ]

        db.sql("ALTER TABLE orders ADD note TEXT; UPDATE orders SET note = 'new'")
        job.run()
        errors = "SELECT arrayJoin(exceptions.text) FROM system.kafka_consumers"
        wait_until(
            lambda: "note" in str(clickhouse.sql(server, errors)),
            "the load to stop at the new column",
        )
