-- A CHAR parent is padded for a VARCHAR child, and a delete can reach a key that only updates.
-- copies: none
CREATE TABLE bin (code CHAR(4) PRIMARY KEY);
CREATE TABLE bolt (id INT PRIMARY KEY, bin VARCHAR(4), FOREIGN KEY (bin) REFERENCES bin (code) ON DELETE CASCADE);
CREATE TABLE badge (id INT PRIMARY KEY, bin CHAR(4), UNIQUE KEY (bin), FOREIGN KEY (bin) REFERENCES bin (code) ON DELETE SET NULL);
CREATE TABLE pin (id INT PRIMARY KEY, badge CHAR(4), FOREIGN KEY (badge) REFERENCES badge (bin) ON UPDATE CASCADE);
INSERT INTO bin VALUES ('a'),('b');
INSERT IGNORE INTO bolt VALUES (1,'a'),(2,'a   '),(3,'b   ');
INSERT INTO badge VALUES (1,'a'),(2,'b');
INSERT INTO pin VALUES (1,'a'),(2,'b');
-- tail
DELETE FROM bin WHERE code='a';
