-- Two tables trade names, one leaves the job by its name, one is swapped in two steps, and a log is rotated.
CREATE TABLE blue (id INT PRIMARY KEY, v INT);
CREATE TABLE green LIKE blue;
CREATE TABLE retired LIKE blue;
CREATE TABLE stepwise LIKE blue;
CREATE TABLE log LIKE blue;
INSERT INTO blue VALUES (1,1),(2,2);
INSERT INTO green VALUES (2,20),(3,30);
INSERT INTO retired VALUES (1,1);
INSERT INTO stepwise VALUES (1,1),(2,2);
INSERT INTO log VALUES (1,1);
-- tail
RENAME TABLE blue TO spare, green TO blue, spare TO green;
UPDATE blue SET v = v + 1;
RENAME TABLE retired TO _retired;
CREATE TABLE _next SELECT * FROM stepwise WHERE id = 2;
ALTER TABLE _next ADD PRIMARY KEY (id);
ALTER TABLE stepwise RENAME _last;
ALTER TABLE _next RENAME stepwise;
CREATE TABLE _log LIKE log;
RENAME TABLE log TO log_1, _log TO log;
INSERT INTO log VALUES (2,2);
