-- about: A CREATE TABLE that the server prints itself is in UTF-8 whatever the client speaks, and loses emoji.
-- servers: my80 my84 my96 maria
-- @setup
CREATE TABLE t (id INT PRIMARY KEY, `grösse` ENUM('é','ü') DEFAULT 'ü') CHARSET utf8mb4;
INSERT INTO t VALUES (1,'é');
-- @stream
SET NAMES latin1;
CREATE TABLE selected CHARSET utf8mb4 SELECT * FROM t;
CREATE TEMPORARY TABLE model LIKE t;
CREATE TABLE liked LIKE model;
INSERT INTO liked VALUES (1,1);
SET NAMES utf8mb4;
CREATE TABLE faces (e ENUM('ok','😀')) CHARSET utf8mb4 SELECT id, '😀' e FROM t;
