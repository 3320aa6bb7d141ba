-- A purge by hand copies only the rows to keep into a table that happens to have an online tool's name, and swaps it in.
CREATE TABLE audit (id INT PRIMARY KEY, yr INT);
INSERT INTO audit VALUES (1, 2019), (2, 2026);
-- tail
CREATE TABLE _audit_new LIKE audit;
INSERT INTO _audit_new SELECT * FROM audit WHERE yr > 2020;
RENAME TABLE audit TO _audit_old, _audit_new TO audit;
DROP TABLE _audit_old;
