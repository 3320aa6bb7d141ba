-- No cascade may be made up: not with foreign_key_checks off, not after the constraint is dropped, and not where the server logs its own.
-- copies: none
CREATE TABLE team (id INT PRIMARY KEY);
CREATE TABLE seat (id INT PRIMARY KEY, team INT, CONSTRAINT of_team FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
INSERT INTO team VALUES (1),(2),(3);
INSERT INTO seat VALUES (1,1),(2,2),(3,3);
-- tail
SET foreign_key_checks=0;
DELETE FROM team WHERE id=1;
SET foreign_key_checks=1;
DELETE FROM team WHERE id=2;
ALTER TABLE seat DROP FOREIGN KEY of_team;
DELETE FROM team WHERE id=3;
