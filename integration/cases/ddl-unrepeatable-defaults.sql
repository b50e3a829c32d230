-- about: A new column whose default differs on every evaluation gets the source's values.
-- servers: maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE bare (n INT);
INSERT INTO t VALUES (1),(2);
INSERT INTO bare VALUES (1),(1);
-- @stream
ALTER TABLE t ADD u CHAR(36) DEFAULT (UUID());
ALTER TABLE bare ADD r DOUBLE DEFAULT (RAND());
INSERT INTO t (id) VALUES (3);
DELETE FROM bare LIMIT 1;
