-- ALTER IGNORE drops duplicates and clips values even in strict mode; a partition becomes a table, and a table a partition.
-- servers: mariadb
CREATE TABLE tag (id INT PRIMARY KEY, name VARCHAR(9));
CREATE TABLE word (id INT PRIMARY KEY, text VARCHAR(9));
CREATE TABLE log (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20));
CREATE TABLE late (id INT PRIMARY KEY);
INSERT INTO tag VALUES (1,'x'),(2,'x');
INSERT INTO word VALUES (1,'lengthy');
INSERT INTO log VALUES (1),(11);
INSERT INTO late VALUES (21);
-- tail
ALTER IGNORE TABLE tag ADD UNIQUE (name);
ALTER IGNORE TABLE word MODIFY text VARCHAR(3);
ALTER TABLE log CONVERT PARTITION a TO TABLE early;
ALTER TABLE log CONVERT TABLE late TO PARTITION c VALUES LESS THAN (30);
