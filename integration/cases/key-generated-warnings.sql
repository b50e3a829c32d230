-- about: A generated column warns for more rows than the server lists warnings for.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(9), g INT AS (CAST(s AS SIGNED)) STORED);
INSERT IGNORE INTO t (s) VALUES ('12 kg'),('7'),('1 m'),('3 g'),('4 l'),('5 s'),('6 h');
-- @stream
INSERT IGNORE INTO t (s) SELECT a.s FROM t a, t b, t c, t d;
DELETE FROM t WHERE id%2;
