-- With checks off, MariaDB accepts a key to a partitioned or a MyISAM table, and never cascades from it.
-- servers: mariadb
-- copies: none
CREATE TABLE hashed (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;
CREATE TABLE plain (id INT PRIMARY KEY) ENGINE=MyISAM;
SET foreign_key_checks=0;
CREATE TABLE child (id INT PRIMARY KEY, a INT, b INT, FOREIGN KEY (a) REFERENCES hashed (id) ON DELETE CASCADE, FOREIGN KEY (b) REFERENCES plain (id) ON DELETE CASCADE);
INSERT INTO hashed VALUES (1);
INSERT INTO plain VALUES (2);
INSERT INTO child VALUES (1,1,NULL),(2,NULL,2);
-- tail
DELETE FROM hashed;
DELETE FROM plain;
