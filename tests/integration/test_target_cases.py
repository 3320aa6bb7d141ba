"""Migrations that a database sink must follow. With default settings, none stops the job, and the
target ends up equal to the source."""

import pytest
from harness.case_runs import groups_of, run_cases
from harness.cases import CASES

TARGET_CASES = sorted((CASES[0].parent / "targets").glob("*.sql"))


# The MySQL target of a MySQL source is MariaDB, and that of MariaDB is MySQL.
@pytest.mark.servers()
@pytest.mark.parametrize(
    "kind, cases",
    [
        pytest.param(kind, cases, id=f"{kind}-{name}")
        for kind in ("mysql-8.4", "mariadb")
        for name, cases in groups_of(TARGET_CASES, kind).items()
    ],
)
def test_target_case(db, tmp_path, shared_server, set_global, cases):
    run_cases(
        cases, db, tmp_path, shared_server, set_global, sinks=("mysql", "postgresql", "clickhouse")
    )
