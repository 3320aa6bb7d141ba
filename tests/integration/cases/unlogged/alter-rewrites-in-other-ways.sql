-- Keys that are rounded, a time zone, NULLs and labels that are replaced, characters that are lost, a new expression, and more digits.
SET NAMES utf8mb4;
CREATE TABLE rounded (k DECIMAL(4,2) PRIMARY KEY);
CREATE TABLE zoned (id INT PRIMARY KEY, at DATETIME);
CREATE TABLE filled (id INT PRIMARY KEY, n INT, e ENUM('a','b'));
CREATE TABLE recoded (id INT PRIMARY KEY, s VARCHAR(9));
CREATE TABLE derived (id INT PRIMARY KEY, g INT AS (id * 2) STORED);
CREATE TABLE finer (id INT PRIMARY KEY, d DECIMAL(4,1), at DATETIME);
CREATE TABLE keyless (d DECIMAL(4,2));
INSERT INTO rounded VALUES (1.25),(2.5);
INSERT INTO zoned VALUES (1,'2030-01-01 12:00:00');
INSERT INTO filled VALUES (1,NULL,'a'),(2,2,'b');
INSERT INTO recoded VALUES (1,'é水');
INSERT INTO derived (id) VALUES (1);
INSERT INTO finer VALUES (1,1.5,'2030-01-01 12:00:00');
INSERT INTO keyless VALUES (1.25),(1.25);
-- tail
SET time_zone = '+05:00';
ALTER TABLE rounded MODIFY k DECIMAL(4,1);
ALTER TABLE zoned MODIFY at TIMESTAMP NULL;
ALTER TABLE derived MODIFY g INT AS (id * 3) STORED;
ALTER TABLE finer MODIFY d DECIMAL(6,3), MODIFY at DATETIME(3);
ALTER TABLE keyless MODIFY d DECIMAL(4,1);
SET sql_mode = '';
ALTER TABLE filled MODIFY n INT NOT NULL, MODIFY e ENUM('B','a') COLLATE utf8mb4_general_ci;
ALTER TABLE recoded CONVERT TO CHARACTER SET latin1;
