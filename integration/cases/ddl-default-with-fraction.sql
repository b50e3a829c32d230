-- about: MySQL rounds the fraction of a time, and MariaDB cuts it off.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY) CHARSET latin1;
INSERT INTO t VALUES (1);
-- @stream
ALTER TABLE t ADD d DATETIME NOT NULL DEFAULT '2999-12-30 23:59:59.999999';
