-- MariaDB logs a VECTOR as a VARBINARY, whose length takes two bytes from 64 dimensions on. Its index needs no KEY.
-- servers: 11.8
SET NAMES utf8mb4;
CREATE TABLE embed (id INT PRIMARY KEY, v VECTOR(3), note VARCHAR(9) CHARSET latin1);
INSERT INTO embed VALUES (1,VEC_FromText('[0.5,-2,0]'),'é'),(2,NULL,'b');
-- tail
SET NAMES utf8mb4;
INSERT INTO embed VALUES (3,VEC_FromText('[8,0,0]'),'ü');
ALTER TABLE embed ADD w VECTOR(64) AFTER id;
UPDATE embed SET w=REPEAT(x'0000803f',64);
DELETE FROM embed WHERE id=1;
CREATE TABLE near (id INT PRIMARY KEY, v VECTOR(2) NOT NULL, VECTOR (v) M=4 DISTANCE=cosine);
INSERT INTO near VALUES (1,VEC_FromText('[1,2]'));
ALTER TABLE near DROP INDEX v, ADD VECTOR closest (v);
UPDATE near SET v=VEC_FromText('[3,4]');
DROP INDEX closest ON near;
CREATE VECTOR INDEX again ON near (v);
INSERT INTO near VALUES (2,VEC_FromText('[0,1e-30]'));
