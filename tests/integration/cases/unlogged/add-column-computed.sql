-- A new column that defaults to the current time has a value in the rows that were there.
CREATE TABLE post (id INT PRIMARY KEY);
INSERT INTO post VALUES (1);
-- tail
ALTER TABLE post ADD created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP;
INSERT INTO post (id) VALUES (2);
