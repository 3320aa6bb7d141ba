-- The server logs its own wording of these statements, with less in it than the user's.
CREATE TABLE model (id INT PRIMARY KEY, e ENUM('yes', 'why?', 'a🌵'));
INSERT INTO model VALUES (1, 2), (2, 3);
-- tail
CREATE TABLE copied AS SELECT * FROM model;
ALTER TABLE copied ADD PRIMARY KEY (id);
CREATE TABLE passing AS SELECT * FROM model;
DROP TABLE passing;
CREATE TEMPORARY TABLE aside (id INT PRIMARY KEY, v TEXT) CHARSET cp1251;
CREATE TABLE twin LIKE aside;
INSERT INTO twin VALUES (1, 'Рё');
SET sql_mode = 'ANSI';
CREATE TABLE bare (id INT PRIMARY KEY, v VARCHAR(9)) CHARSET cp1251 SELECT 1 AS id, 'я' AS v;
