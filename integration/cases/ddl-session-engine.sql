-- about: A session whose default engine ignores foreign keys.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE p (id INT PRIMARY KEY);
INSERT INTO p VALUES (1),(2);
-- @stream
SET default_storage_engine=MyISAM;
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
INSERT INTO c VALUES (1,1),(2,2);
DELETE FROM p WHERE id=1;
