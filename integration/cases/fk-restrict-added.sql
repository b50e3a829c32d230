-- about: RESTRICT stays RESTRICT, and a key follows a parent that is renamed.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1,1);
CREATE TABLE c (id INT PRIMARY KEY);
-- @stream
ALTER TABLE c ADD t INT, ADD FOREIGN KEY (t) REFERENCES t (id) ON DELETE RESTRICT ON UPDATE RESTRICT;
RENAME TABLE t TO u;
INSERT INTO c VALUES (1,1);
