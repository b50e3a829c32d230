-- about: Two tables cascade into each other.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE team (id INT PRIMARY KEY, captain INT, KEY (captain));
CREATE TABLE player (id INT PRIMARY KEY, team INT, FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES player (id) ON DELETE SET NULL ON UPDATE CASCADE;
INSERT INTO team VALUES (1,NULL),(2,NULL),(3,NULL);
INSERT INTO player VALUES (10,1),(11,1),(20,2),(30,3);
UPDATE team SET captain=ELT(id,10,11,30);
-- @stream
BEGIN;
UPDATE player SET id=31 WHERE id=30;
INSERT INTO player VALUES (12,1);
DELETE FROM team WHERE id=1;
INSERT INTO team VALUES (1,20);
COMMIT;
