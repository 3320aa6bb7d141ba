"""The jobs in conf/, with nothing changed but their servers' ports."""

import contextlib
import json
import re

import pytest
from harness.job import tailrace
from harness.paths import ROOT
from harness.servers import Database

CONF = ROOT / "conf"
EXAMPLES = sorted(set(CONF.rglob("*.json")) - {CONF / "job.schema.json"})
SERVERS = {"3306": "mysql-8.4", "3307": "mariadb", "5432": "postgresql", "9092": "kafka"}
OPTIONS = {
    "mysql": ["--listen", "0"],
    "datax": ["-p", "-Dpassword=example -Dsince=0"],
}
PASSWORDS = {"MYSQL_PASSWORD": "example", "PG_PASSWORD": "", "TARGET_PASSWORD": ""}


@pytest.fixture
def shop(db):
    """And one shard of it, for a user with the documented grants."""
    db.sql("""CREATE DATABASE shop; CREATE DATABASE shop_1;
        CREATE TABLE shop.customers (id INT PRIMARY KEY, email VARCHAR(20));
        CREATE TABLE shop_1.orders_1 (id INT PRIMARY KEY, status TEXT, note TEXT);
        INSERT INTO shop.customers VALUES (1, 'a@example.com');
        INSERT INTO shop_1.orders_1 VALUES (1, 'draft', ''), (2, 'paid', '');
        CREATE USER cdc IDENTIFIED BY 'example'""")
    for grant in (*db.documented_grants(), "SELECT ON shop.*", "SELECT ON shop_1.*"):
        db.sql(f"GRANT {grant} TO cdc")
    yield
    db.sql("DROP DATABASE shop; DROP DATABASE shop_1; DROP USER cdc")


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_runs(shop, shared_server, tmp_path, example):
    text = example.read_text().replace("loader@", "root@").replace("/warehouse", "/postgres")
    text = re.sub("|".join(SERVERS), lambda port: str(shared_server(SERVERS[port[0]]).port), text)
    (tmp_path / "job.json").write_text(text)
    (tmp_path / "mask.key").write_text("0123456789abcdef" * 4)
    job = ["job.json", *OPTIONS.get(example.stem, [])]
    tailrace("check", *job, cwd=tmp_path, env=PASSWORDS)
    tailrace("run", *job, "--until-caught-up", cwd=tmp_path, env=PASSWORDS)
    status = json.loads(tailrace("status", "job.json", "--json", cwd=tmp_path).stdout)
    assert (status["phase"], status["records"]["written"]) == ("finished", 1)
    if example.stem in ("mysql", "postgresql"):
        compared = tailrace("verify", *job, cwd=tmp_path, env=PASSWORDS).stdout
        assert compared.endswith(b": 1 row in the source, none differ\n")
    if example.stem == "mysql":
        with contextlib.closing(Database(shared_server("mariadb"))) as target:
            target.sql(f"DROP DATABASE shop_copy; DROP DATABASE {target.name}")
