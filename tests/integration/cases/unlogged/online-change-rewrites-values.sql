-- The copy-and-swap of an online schema change rounds a column on the way.
CREATE TABLE toll (id INT PRIMARY KEY, fee DECIMAL(8,4));
INSERT INTO toll VALUES (1,1.2345),(2,2.5);
-- tail
CREATE TABLE _toll_gho LIKE toll;
ALTER TABLE _toll_gho MODIFY fee DECIMAL(8,1);
INSERT IGNORE INTO _toll_gho SELECT * FROM toll;
RENAME TABLE toll TO _toll_del, _toll_gho TO toll;
DROP TABLE _toll_del;
