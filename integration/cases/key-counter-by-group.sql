-- about: MyISAM counts an auto-increment column within each group of its key, which InnoDB cannot define.
-- servers: my57 my80 my84 my96 maria
-- differs: the target's column is no auto-increment one
-- @setup
CREATE TABLE t (g INT, id INT AUTO_INCREMENT, PRIMARY KEY (g,id)) ENGINE=MyISAM;
INSERT INTO t (g) VALUES (1),(1),(2);
-- @stream
INSERT INTO t (g) VALUES (2),(3);
