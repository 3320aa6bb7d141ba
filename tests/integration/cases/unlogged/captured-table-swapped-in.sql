-- A table is rebuilt under another captured name and swapped in by one RENAME.
CREATE TABLE rate (id INT PRIMARY KEY, v INT);
INSERT INTO rate VALUES (1, 10), (2, 20);
-- tail
CREATE TABLE rate_next LIKE rate;
INSERT INTO rate_next VALUES (1, 11), (3, 30);
RENAME TABLE rate TO rate_prev, rate_next TO rate;
DROP TABLE rate_prev;
