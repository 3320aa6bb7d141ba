-- A table is rebuilt under another name, with other rows, and renamed into place.
CREATE TABLE rate (code CHAR(3) PRIMARY KEY, per INT);
INSERT INTO rate VALUES ('aaa',1),('bbb',2);
-- tail
CREATE TABLE _next LIKE rate;
INSERT INTO _next VALUES ('bbb',20),('ccc',30);
RENAME TABLE rate TO _last, _next TO rate;
UPDATE rate SET per=per+1 WHERE code='ccc';
