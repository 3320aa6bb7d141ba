"""A job's dirty records and its counts, as its commands show them."""

import json


def listed(job, *options):
    done = job.command("dirty", "list", "--json", *options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def ids(job, *options):
    """Of the rows, rather than of their records."""
    return sorted(record["key"]["id"] for record in listed(job, *options))


def counts(job):
    """Those that are not 0, once they are seen to balance in every way."""
    status = job.status()
    records = status["records"]
    assert records["read"] == sum(records.values()) - records["read"]
    assert records["dirty"] == sum(status["dirty"].values())
    assert records["dirty"] == len(listed(job, "--status", "outstanding"))
    for name in ("read", "written", "filtered", "held", "dirty", "discarded"):
        assert records[name] == sum(table[name] for table in status["tables"])
    return {name: count for name, count in records.items() if count}


def limit(job, **settings):
    job.settings |= {
        f"errorLimit.{key}": json.dumps(value) if isinstance(value, list) else value
        for key, value in settings.items()
    }


def transform(job, *transforms):
    job.settings["transforms"] = json.dumps([{"tables": ["*.t"]} | each for each in transforms])


def insert(db, numbers, bad=(), table="t"):
    """Rows of (id, v), where v is too long for three characters and no integer if it is bad."""
    rows = ", ".join(f"({n}, '{'spoilt' if n in bad else n % 100}')" for n in numbers)
    db.sql(f"INSERT INTO {table} VALUES {rows}")


def create(db, *tables, key="PRIMARY KEY"):
    for table in tables or ["t"]:
        db.sql(f"CREATE TABLE {table} (id INT {key}, v VARCHAR(9))")
