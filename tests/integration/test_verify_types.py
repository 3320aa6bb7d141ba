"""A target's type may print a value in its own way, and verify does not call that a difference."""

import pytest

pytestmark = pytest.mark.servers("mysql-8.4")
UUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1"

# The source's type, the target's, a value, and another value.
BOTH = [
    ("CHAR(32)", "uuid", UUID.replace("-", "").lower() + "1", UUID + "2"),
    ("CHAR(36)", "uuid", UUID + "1", UUID + "2"),
    ("VARCHAR(20)", "decimal(9, 3)", "+1.50", "1.51"),
    ("VARCHAR(20)", "char(30)", " a", "a"),
]
CASES = {
    "postgresql": [
        *BOTH,
        ("VARCHAR(50)", "inet", "10.1.2.3/32", "10.1.2.3/31"),
        ("VARCHAR(50)", "inet", "2001:DB8:0:0::1/64", "2001:db8::2/64"),
        ("VARCHAR(50)", "cidr", "10.1.2.3", "10.1.2.4"),
        ("VARCHAR(50)", "macaddr", "08-00-2B-01-02-03", "08-00-2B-01-02-04"),
        ("VARCHAR(50)", "integer[]", "{1, 02}", "{2,1}"),
        ("VARCHAR(50)", "timetz", "1:02 +03:00", "1:02 +04:00"),
        ("VARCHAR(50)", "citext", "Ab", "aB"),
        ("VARCHAR(50)", "boolean", "1", "0"),
        ("TINYINT(1)", "boolean", "0", "1"),
        ("VARCHAR(50)", "jsonb", '{"b":1e2,  "a":"\\\\u00e9"}', '{"b":101,"a":"é"}'),
        ("DATETIME(3)", "twice", "2024-01-31 01:02:03.500", "2024-01-31 01:02:03.501"),
    ],
    "mariadb": [
        *BOTH,
        ("VARCHAR(50)", "inet6", "2001:DB8:0:0::1", "2001:db8::2"),
        ("VARCHAR(50)", "inet4", "010.1.2.3", "10.1.2.4"),
        ("INT", "int(8) zerofill", "12", "13"),
    ],
}


@pytest.mark.targets(*CASES)
def test_a_value_is_compared_as_the_target_prints_it_in_a_key_or_not(db, job, target, into):
    if target.is_postgresql:
        target.sql("""CREATE EXTENSION citext;
            CREATE DOMAIN once AS timestamp; CREATE DOMAIN twice AS once""")
    for n, (kind, slot, value, _) in enumerate(CASES[into]):
        table = f"CREATE TABLE t{n} (k {{0}} PRIMARY KEY, v {{0}}, w {{0}})"
        db.sql(f"{table.format(kind)}; INSERT INTO t{n} VALUES ('{value}', '{value}', NULL)")
        target.sql(table.format(slot))
    job.run()
    assert target.verify() == []
    for n, (*_, other) in enumerate(CASES[into]):
        target.sql(f"UPDATE t{n} SET v = '{other}'")
    assert [kind for kind, _ in target.verify(code=1)] == ["changed"] * len(CASES[into])
    if target.is_postgresql:
        target.sql("DROP EXTENSION citext CASCADE")


@pytest.mark.targets(*CASES)
def test_a_value_that_the_type_refuses_is_the_only_difference_among_many(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(32))")
    db.sql(f"""INSERT INTO t SELECT n, CONCAT('A0EEBC999C0B4EF8BB6D6BB9BD', LPAD(n, 6, '0'))
        FROM {db.numbers(1200)}""")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, v uuid)")
    job.run()
    db.sql("UPDATE t SET v = 'no uuid' WHERE id = 700")
    assert target.verify(code=1) == [("changed", {"id": 700})]
