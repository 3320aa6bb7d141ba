-- A large transaction's cache becomes a new binlog file, in which a padded GTID event fills the room kept for the file's head.
-- servers: 11.8
-- global: binlog_large_commit_threshold=102400
CREATE TABLE heavy (id INT PRIMARY KEY, body MEDIUMTEXT);
-- tail
INSERT INTO heavy VALUES (1,'before');
INSERT INTO heavy VALUES (2,REPEAT('a',200000)),(3,REPEAT('b',200000));
UPDATE heavy SET body=CONCAT(body,'c');
DELETE FROM heavy WHERE id=1;
