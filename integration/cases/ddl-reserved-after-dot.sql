-- about: After a dot, a reserved word is a name.
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1,1);
-- @stream
SET @s=REPLACE('RENAME TABLE t TO {db}.to', '{db}', DATABASE());
PREPARE s FROM @s;
EXECUTE s;
SET @s=REPLACE('RENAME TABLE {db}.to TO u', '{db}', DATABASE());
PREPARE s FROM @s;
EXECUTE s;
SET @s=REPLACE('CREATE TABLE {db}.select (id INT PRIMARY KEY)', '{db}', DATABASE());
PREPARE s FROM @s;
EXECUTE s;
INSERT INTO u VALUES (2,2);
