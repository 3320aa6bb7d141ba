-- Each of these cascades cannot be worked out, so its child is stale and is repaired.
CREATE TABLE rack (id INT PRIMARY KEY);
CREATE TABLE only_updated (id INT PRIMARY KEY, rack INT, FOREIGN KEY (rack) REFERENCES rack (id) ON UPDATE CASCADE);
CREATE TABLE linked_later (id INT PRIMARY KEY, rack INT);
CREATE TABLE _hidden (id INT PRIMARY KEY);
CREATE TABLE by_statement (id INT PRIMARY KEY, hidden INT, FOREIGN KEY (hidden) REFERENCES _hidden (id) ON DELETE CASCADE);
INSERT INTO rack VALUES (1),(2),(3);
INSERT INTO only_updated VALUES (1,1);
INSERT INTO linked_later VALUES (2,2),(3,3);
INSERT INTO _hidden VALUES (1),(2);
INSERT INTO by_statement VALUES (1,1),(2,2);
CREATE TABLE _rebuilt (id INT PRIMARY KEY, v INT);
CREATE TABLE maybe_unlinked (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES _rebuilt (id) ON DELETE CASCADE);
INSERT INTO _rebuilt VALUES (1,1),(2,2);
INSERT INTO maybe_unlinked VALUES (1,1),(2,2);
-- tail
ALTER TABLE _rebuilt RENAME _renamed, MODIFY v BIGINT;
DELETE FROM _renamed WHERE id=1;
UPDATE rack SET id=4 WHERE id=1;
ALTER TABLE linked_later ADD FOREIGN KEY (rack) REFERENCES rack (id) ON DELETE CASCADE;
DELETE FROM rack WHERE id=2;
SET binlog_format=STATEMENT;
DELETE FROM _hidden WHERE id=1;
