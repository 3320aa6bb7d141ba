-- A table without a key gains an AUTO_INCREMENT one; later updates and deletes must find the older rows.
CREATE TABLE link (a INT, b INT);
INSERT INTO link VALUES (1, 10), (2, 20);
-- tail
ALTER TABLE link ADD id BIGINT AUTO_INCREMENT PRIMARY KEY FIRST;
UPDATE link SET b = 11 WHERE a = 1;
DELETE FROM link WHERE a = 2;
