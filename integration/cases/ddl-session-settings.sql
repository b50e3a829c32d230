-- about: A statement's result follows its session's time zone, clock, SQL mode and database default, not the target's.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY, at DATETIME, s VARCHAR(9));
INSERT INTO t VALUES (1,'2020-06-01 12:00:00','too long');
-- @stream
SET time_zone='-05:30', timestamp=1500000000.25, sql_mode='REAL_AS_FLOAT';
ALTER TABLE t MODIFY at TIMESTAMP NULL, ADD seen DATETIME(2) DEFAULT NOW(2), ADD r REAL DEFAULT 0.1, ADD z DATE NOT NULL DEFAULT '0000-00-00';
ALTER TABLE t MODIFY s VARCHAR(3);
ALTER DATABASE COLLATE latin1_german2_ci;
CREATE TABLE u (s VARCHAR(9) PRIMARY KEY);
ALTER DATABASE COLLATE utf8mb4_bin;
CREATE TABLE IF NOT EXISTS u (other INT);
INSERT INTO u VALUES ('ü');
