-- about: Cascades are added, dropped and carried through renames of parent, child and column, each followed by a change that needs them.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, KEY (p));
INSERT INTO p VALUES (1),(2),(3),(4),(5);
INSERT INTO c SELECT id, id FROM p;
-- @stream
ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE;
DELETE FROM p WHERE id=1;
RENAME TABLE p TO parent, c TO child;
DELETE FROM parent WHERE id=2;
ALTER TABLE parent CHANGE id k INT NOT NULL;
ALTER TABLE child ADD note INT;
DELETE FROM parent WHERE k=3;
ALTER TABLE child DROP FOREIGN KEY child_ibfk_1;
DELETE FROM parent WHERE k=4;
CREATE TABLE late (k INT, FOREIGN KEY (k) REFERENCES parent (k) ON UPDATE SET NULL);
INSERT INTO late VALUES (5);
UPDATE parent SET k=6;
