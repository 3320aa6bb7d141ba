-- From 11.5 on, MariaDB tells savepoints apart by their accents, though still not by case.
-- servers: 11.8
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE _trace (n INT) ENGINE = MyISAM;
-- tail
BEGIN;
INSERT INTO t VALUES (1);
SAVEPOINT `Éa`;
INSERT INTO t VALUES (2);
SAVEPOINT `Ea`;
INSERT INTO t VALUES (3);
INSERT INTO _trace VALUES (1);
ROLLBACK TO `éA`;
COMMIT;
