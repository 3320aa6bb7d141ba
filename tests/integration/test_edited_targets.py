"""Edits of a job's routes and transforms, with a database as its sink."""

import json

import pytest
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")


def test_an_edit_reaches_the_earlier_rows_of_a_target(db, job, target):
    tables = ["moved", "filtered", "masked", "labelled", "keyless", "plain"]
    for table in tables:
        create_table(db, table, 20)
    job.run()

    def edit(key, **by_table):
        items = [{"tables": [f"{db.name}.{table}"]} | rest for table, rest in by_table.items()]
        job.settings[key] = json.dumps(items)

    def count(rows):
        return target.value(f"SELECT COUNT(*) FROM {rows}")

    routes = {"filtered": {"where": "id > -8970"}, "labelled": {"addColumns": {"origin": "here"}}}
    edit("routes", moved={"to": "arrived"}, **routes)
    redact = {"column": "pad", "mask": "redact"}
    edit("transforms", masked=redact, keyless=redact)
    job.run()
    assert job.status()["operations"]["r"] == 6 * 20 + 4 * 20 + 10 and job.stale() == []
    assert count("arrived") == count("moved") == count("labelled WHERE origin = 'here'") == 20
    assert count("masked WHERE pad = '***'") == count("keyless WHERE pad = '***'") == 20
    assert count("keyless") == 20 and count("filtered") == 10
    target.verify()

    db.sql("DELETE FROM moved WHERE id > -8970")
    edit("routes", **routes)
    job.run()
    assert count("moved") == 10
    target.verify()
