-- An online schema change that adds a unique key leaves duplicates behind; they are gone from the source after the swap.
CREATE TABLE member (id INT PRIMARY KEY, nick VARCHAR(20));
INSERT INTO member VALUES (1, 'kit'), (2, 'kit'), (3, 'lou');
-- tail
CREATE TABLE _member_gho LIKE member;
ALTER TABLE _member_gho ADD UNIQUE KEY (nick);
INSERT IGNORE INTO _member_gho SELECT * FROM member ORDER BY id;
RENAME TABLE member TO _member_del, _member_gho TO member;
DROP TABLE _member_del;
