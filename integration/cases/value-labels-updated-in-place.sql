-- about: ENUM and SET labels that are empty or equal by collation keep their numbers when a row with a second unique key is updated.
-- servers: my57 my80 my84 my96 maria
-- @setup
SET sql_mode='';
CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, v INT, s SET('','a','A','b'), e ENUM('e','é','E','') COLLATE utf8mb4_general_ci);
INSERT INTO t VALUES (1,1,0,3,2), (2,2,0,1,3), (3,3,0,4,4), (4,4,0,NULL,NULL);
-- @stream
UPDATE t SET v=1;
UPDATE t SET s=5, e=2 WHERE id=4;
