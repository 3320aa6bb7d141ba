-- The server rounds, converts and fills in values while it alters a table, and logs no row.
CREATE TABLE fare (id INT PRIMARY KEY, price DECIMAL(8,4), zone VARCHAR(6));
INSERT INTO fare VALUES (1,1.2345,'007'),(2,9.9999,'12');
-- tail
ALTER TABLE fare MODIFY price DECIMAL(8,2), MODIFY zone INT;
INSERT INTO fare VALUES (3,1,1);
ALTER TABLE fare ADD made TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, ADD twice DECIMAL(9,2) AS (price*2) STORED;
