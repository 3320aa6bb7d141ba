-- After a plain rename, the events under the new name must give the whole table.
CREATE TABLE client (id INT PRIMARY KEY, name VARCHAR(9));
INSERT INTO client VALUES (1,'one'),(2,'two');
-- tail
RENAME TABLE client TO customer;
UPDATE customer SET name='uno' WHERE id=1;
