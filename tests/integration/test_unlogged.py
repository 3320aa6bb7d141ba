"""Changes that the binlog lacks. With default settings, every sink ends up equal to the source."""

import pytest
from harness.case_runs import SINKS, groups_of, run_cases
from harness.cases import UNLOGGED
from harness.servers import ALL


@pytest.mark.servers()
@pytest.mark.parametrize(
    "kind, cases",
    [
        pytest.param(kind, cases, id=f"{kind}-{name}")
        for kind in ALL
        for name, cases in groups_of(UNLOGGED, kind).items()
    ],
)
def test_unlogged(db, tmp_path, shared_server, set_global, cases):
    has_all = db.server.kind in ("mysql-8.4", "mariadb")
    sinks = [sink for sink in SINKS if has_all or sink not in ("parquet", "clickhouse")]
    run_cases(cases, db, tmp_path, shared_server, set_global, sinks)
