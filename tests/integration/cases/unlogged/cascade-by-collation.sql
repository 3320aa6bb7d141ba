-- A child matches its parent under the column's collation, not byte for byte.
-- copies: none
SET NAMES utf8mb4;
CREATE TABLE land (code VARCHAR(8) PRIMARY KEY) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
CREATE TABLE town (id INT PRIMARY KEY, land VARCHAR(8), FOREIGN KEY (land) REFERENCES land (code) ON DELETE CASCADE ON UPDATE CASCADE) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
INSERT INTO land VALUES ('ete'),('nord');
INSERT INTO town VALUES (1,'ete'),(2,'ÉTÉ'),(3,'NORD '),(4,'nord');
-- tail
DELETE FROM land WHERE code='ete';
UPDATE land SET code='north' WHERE code='nord';
