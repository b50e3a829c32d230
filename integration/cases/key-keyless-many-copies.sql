-- about: One batch takes some of many equal rows, all of others, and rows that differ only in a long value or a NULL.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (n INT, s TEXT, KEY (n));
INSERT INTO t VALUES (1,'a'),(2,NULL),(NULL,'N'),(NULL,NULL),(3,CONCAT(REPEAT('x',999),'a')),(3,CONCAT(REPEAT('x',999),'A'));
INSERT INTO t SELECT a.* FROM t a, t b;
INSERT INTO t SELECT 4, 'many' FROM t a, t b;
-- @stream
BEGIN;
DELETE FROM t WHERE n=1 LIMIT 3;
DELETE FROM t WHERE n=2;
DELETE FROM t WHERE n IS NULL AND s IS NULL LIMIT 6;
UPDATE t SET n=5 WHERE HEX(s) LIKE '%41' LIMIT 2;
DELETE FROM t WHERE n=4 LIMIT 700;
COMMIT;
