-- about: doubles that differ only past the 22 characters that a server prints into a string
-- servers: my57 my80 my84 my96 maria
-- @setup
CREATE TABLE t (d DOUBLE);
INSERT INTO t VALUES (-1.2345678901234567e-40), (-1.2345678901234567e-40*(1+POW(2,-52))), (-1.2345678901234567e-40*(1+POW(2,-51)));
-- @stream
DELETE FROM t WHERE d=-1.2345678901234567e-40*(1+POW(2,-52));
