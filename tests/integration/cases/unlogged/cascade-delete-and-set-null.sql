-- The server deletes and nulls child rows without logging them (before MySQL 9.6, and on MariaDB).
-- copies: none
CREATE TABLE shelf (id INT PRIMARY KEY);
CREATE TABLE jar (id INT PRIMARY KEY, shelf INT, label VARCHAR(9), FOREIGN KEY (shelf) REFERENCES shelf (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE lid (id INT PRIMARY KEY, jar INT, FOREIGN KEY (jar) REFERENCES jar (id) ON DELETE SET NULL);
INSERT INTO shelf VALUES (1),(2);
INSERT INTO jar VALUES (10,1,'plum'),(11,1,'fig'),(20,2,'pear');
INSERT INTO lid VALUES (100,10),(200,20);
-- tail
INSERT INTO jar VALUES (12,1,'quince');
UPDATE jar SET shelf=2 WHERE id=11;
DELETE FROM shelf WHERE id=1;
UPDATE shelf SET id=3 WHERE id=2;
INSERT INTO shelf VALUES (1);
INSERT INTO jar VALUES (10,1,'again');
