-- The parent and the table in between are not captured; the captured grandchild still loses rows.
-- copies: none
CREATE TABLE _tenant (id INT PRIMARY KEY);
CREATE TABLE _folder (id INT PRIMARY KEY, tenant INT, FOREIGN KEY (tenant) REFERENCES _tenant (id) ON DELETE CASCADE);
CREATE TABLE page (id INT PRIMARY KEY, folder INT, FOREIGN KEY (folder) REFERENCES _folder (id) ON DELETE CASCADE);
INSERT INTO _tenant VALUES (1),(2);
INSERT INTO _folder VALUES (1,1),(2,2);
INSERT INTO page VALUES (1,1),(2,1),(3,2);
-- tail
DELETE FROM _tenant WHERE id=1;
