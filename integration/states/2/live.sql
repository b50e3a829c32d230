-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-29
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_live` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_live`;

CREATE TABLE `child` (
  `id` int NOT NULL,
  `parent` int DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `parent` (`parent`),
  CONSTRAINT `child_ibfk_1` FOREIGN KEY (`parent`) REFERENCES `parent` (`id`) ON DELETE CASCADE ON UPDATE SET NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `child` (`id`, `parent`) VALUES
('1', '1'),
('2', '2'),
('3', '3');

CREATE TABLE `dropped` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dropped` (`id`) VALUES
('1');

CREATE TABLE `keyless` (
  `v` int DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `keyless` (`v`) VALUES
('0'),
('2'),
('2');

CREATE TABLE `kinds` (
  `id` int unsigned NOT NULL AUTO_INCREMENT,
  `v` int DEFAULT NULL,
  `n` decimal(9,2) DEFAULT NULL,
  `f` float DEFAULT NULL,
  `d` double DEFAULT NULL,
  `b` bit(9) DEFAULT NULL,
  `y` year DEFAULT NULL,
  `day` date DEFAULT NULL,
  `t` time(2) DEFAULT NULL,
  `dt` datetime(6) DEFAULT NULL,
  `ts` timestamp NULL DEFAULT NULL,
  `s` varchar(9) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT NULL,
  `raw` varbinary(9) DEFAULT NULL,
  `e` enum('a','b') CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `tags` set('x','y') CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `j` json DEFAULT NULL,
  `g` point DEFAULT NULL,
  `twice` int GENERATED ALWAYS AS ((`v` * 2)) VIRTUAL,
  `thrice` int GENERATED ALWAYS AS ((`v` * 3)) STORED,
  PRIMARY KEY (`id`),
  KEY `s` (`s`(3),`v` DESC),
  KEY `functional_index` (((`v` + 1)))
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `kinds` (`id`, `v`, `n`, `f`, `d`, `b`, `y`, `day`, `t`, `dt`, `ts`, `s`, `raw`, `e`, `tags`, `j`, `g`) VALUES
('1', '0', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('2', '0', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE `ledger` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `ledger` (`id`, `v`) VALUES
('1', '1');

CREATE TABLE `ledger_history` (
  `id` int DEFAULT NULL,
  `v` int DEFAULT NULL,
  `_old_id` int DEFAULT NULL,
  `_op` varchar(8) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_time` datetime(6) NOT NULL,
  `_source_position` varchar(600) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_seq` bigint unsigned NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (`_seq`),
  KEY `_key` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `ledger_history` (`id`, `v`, `_old_id`, `_op`, `_source_time`, `_source_position`, `_seq`) VALUES
('1', '0', NULL, 'copy', '2027-01-02 09:47:40.269247', 'binlog.000001:7213', '1'),
('1', '1', '1', 'update', '2027-01-02 09:47:40.363870', '89e35174-0691-11f2-a13f-02fc00000001:29', '2');

CREATE TABLE `moods` (
  `id` int NOT NULL,
  `mood` enum('plain','?') CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

CREATE TABLE `parent` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `parent` (`id`, `v`) VALUES
('1', '0'),
('2', '0'),
('3', '0');

CREATE TABLE `people_too` (
  `id` int NOT NULL,
  `name` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `people_too` (`id`, `name`) VALUES
('1', 'Ann'),
('2', 'Bo');

CREATE TABLE `shards` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  `_pipeline` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_database` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_table` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  PRIMARY KEY (`_pipeline`,`_source_database`,`_source_table`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `shards` (`id`, `v`, `_pipeline`, `_source_database`, `_source_table`) VALUES
('1', '0', 'story_live', 'story_live', 'shard_1'),
('2', '0', 'story_live', 'story_live', 'shard_1'),
('1', '0', 'story_live', 'story_live', 'shard_2'),
('2', '0', 'story_live', 'story_live', 'shard_2');

CREATE TABLE `slimmed` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  `gone` int DEFAULT NULL COMMENT 'inactive: dropped on the source',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `slimmed` (`id`, `v`, `gone`) VALUES
('1', '0', '9'),
('2', '0', '9');

CREATE TABLE `staff` (
  `id` int NOT NULL,
  `full_name` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `_source_database` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_table` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_time` datetime(6) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `staff` (`id`, `full_name`, `_source_database`, `_source_table`, `_source_time`) VALUES
('1', 'Ann', 'story_live', 'people', '2027-01-02 09:47:40.220871'),
('2', 'Bo', 'story_live', 'people', '2027-01-02 09:47:40.220871');

CREATE TABLE `tailored` (
  `id` bigint NOT NULL,
  `v` int DEFAULT NULL,
  `note` int DEFAULT '5',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO `tailored` (`id`, `v`, `note`) VALUES
('1', '0', '6'),
('2', '0', '6');

CREATE TABLE `visits` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `visits` (`id`, `v`) VALUES
('1', '0'),
('2', '0');

CREATE DATABASE `story_live_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_live_state`;

CREATE TABLE `replicatord_format` (
  `id` tinyint NOT NULL,
  `version` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_format` (`id`, `version`) VALUES
('1', '2');

CREATE TABLE `replicatord_instances` (
  `pipeline` varbinary(255) NOT NULL,
  `id` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `name` text COLLATE utf8mb4_bin NOT NULL,
  `error` longtext COLLATE utf8mb4_bin,
  `headroom` bigint unsigned DEFAULT NULL,
  PRIMARY KEY (`pipeline`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_instances` (`pipeline`, `id`, `name`, `error`, `headroom`) VALUES
('story_live', 'SSNJW7MN3PBR5BJHGJ5XDCBFAK', 'vm:32186', NULL, '8179');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_live', 'N3E5U2C3NCPMHRFCLWNKH75XR6', '1', 'vm:32186', '{"create_tables":"true","databases":"","delay":"0s","exclude":"story_live.tmp_*","mode":"","recopy":"auto","schema_changes":"keep","tables":"story_live.*,story_live.ledger  (settings d12d6e5b),story_live.people  (settings f55d55a2),story_live.people  (settings 5854d36a),story_live.visits  (settings cf90de20),story_live.shard_*  (settings 8593d003)"}');

CREATE TABLE `replicatord_pipelines` (
  `pipeline` varbinary(255) NOT NULL,
  `serial` bigint NOT NULL,
  `position` longtext COLLATE utf8mb4_bin NOT NULL,
  `source_micros` bigint NOT NULL,
  `lag_seconds` double NOT NULL,
  `measured_at` datetime(6) NOT NULL,
  `error` longtext COLLATE utf8mb4_bin,
  `intent` longtext COLLATE utf8mb4_bin,
  `collations` longtext COLLATE utf8mb4_bin,
  `transactions` bigint NOT NULL DEFAULT '0',
  `changed_rows` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_pipelines` (`pipeline`, `serial`, `position`, `source_micros`, `lag_seconds`, `measured_at`, `error`, `intent`, `collations`, `transactions`, `changed_rows`) VALUES
('story_live', '40', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-29","file":"binlog.000001","offset":8179,"server":"{source}","fingerprint":{"created":1798883259},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:25","applied":"89e35174-0691-11f2-a13f-02fc00000001:29","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883260363870', '0', '2027-01-02 09:47:41.169747', NULL, NULL, '{"":"{\\"selection\\":\\"4589a33235874cc11bf659e07ac4ad76\\",\\"complete\\":true}","story_live":"utf8mb4_general_ci"}', '4', '1');

CREATE TABLE `replicatord_prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `part` int NOT NULL,
  `piece` int NOT NULL,
  `data` mediumblob NOT NULL,
  PRIMARY KEY (`pipeline`,`xid`,`part`,`piece`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;

CREATE TABLE `replicatord_requests` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `pipeline` varbinary(255) NOT NULL,
  `request` longtext COLLATE utf8mb4_bin NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;

CREATE TABLE `replicatord_tables` (
  `pipeline` varbinary(255) NOT NULL,
  `target_database` varbinary(256) NOT NULL,
  `target_table` varbinary(256) NOT NULL,
  `source_database` varbinary(256) NOT NULL,
  `source_table` varbinary(256) NOT NULL,
  `claim` tinyint(1) DEFAULT NULL,
  `phase` varchar(32) COLLATE utf8mb4_bin NOT NULL,
  `copy_cursor` longblob,
  `copied_rows` bigint NOT NULL,
  `copied` tinyint(1) NOT NULL,
  `plan` longtext COLLATE utf8mb4_bin NOT NULL,
  `definition` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`,`target_database`,`target_table`),
  UNIQUE KEY `claimed` (`target_database`,`target_table`,`claim`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_tables` (`pipeline`, `target_database`, `target_table`, `source_database`, `source_table`, `claim`, `phase`, `copy_cursor`, `copied_rows`, `copied`, `plan`, `definition`) VALUES
('story_live', '', '', '', '', NULL, 'detached', NULL, '0', '0', '{"rules":[{"pattern":"story_live.tmp_*","example":{"database":"story_live","table":"tmp_*"},"withheld":{"table":true}},{"pattern":"story_live.people","example":{"database":"story_live","table":"people"},"literal":true,"withheld":{"columns":["secret"]}},{"pattern":"story_live.people","example":{"database":"story_live","table":"people"},"literal":true,"withheld":{"columns":["secret"]}}],"matched":["story_live.people\\n","story_live.people\\nid","story_live.people\\nname","story_live.people\\nsecret"],"tables":{"`story_live`.`people`":{"name":{"database":"story_live","table":"people"},"withheld":{"columns":["hidden","secret"]},"by_target":{"`story_live`.`people_too`":{"columns":["hidden","secret"]},"`story_live`.`staff`":{"columns":["hidden","secret"],"only":["id","name"]}},"origins":{"hidden":"secret"},"columns":["hidden","id","name"]}},"outlines":[{"name":{"database":"story_live","table":"people"},"columns":["hidden","id","name"],"withheld":["hidden"]}]}', NULL),
('story_live', 'story_live', 'child', 'story_live', 'child', '1', 'live', '', '3', '1', '{"owned":true,"loaded":3,"estimate":3}', '{"name":{"database":"story_live","table":"child"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"parent","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},{"name":"parent","type":"BTREE","parts":[{"column":1}]}],"foreign_keys":[{"name":"child_ibfk_1","columns":["parent"],"parent":{"database":"story_live","table":"parent"},"parent_columns":["id"],"on_delete":"CASCADE","on_update":"SET NULL"}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `child` (\\n  `id` int NOT NULL,\\n  `parent` int DEFAULT NULL,\\n  PRIMARY KEY (`id`),\\n  KEY `parent` (`parent`),\\n  CONSTRAINT `child_ibfk_1` FOREIGN KEY (`parent`) REFERENCES `parent` (`id`) ON DELETE CASCADE ON UPDATE SET NULL\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'dropped', 'story_live', 'dropped', NULL, 'detached', '', '0', '0', '{"previous":{"name":{"database":"story_live","table":"dropped"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `dropped` (\\n  `id` int NOT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"},"owned":true,"redefined":true,"dropped":true,"loaded":1,"estimate":1}', NULL),
('story_live', 'story_live', 'keyless', 'story_live', 'keyless', '1', 'live', '', '3', '1', '{"owned":true,"loaded":3,"estimate":3}', '{"name":{"database":"story_live","table":"keyless"},"columns":[{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `keyless` (\\n  `v` int DEFAULT NULL\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'kinds', 'story_live', 'kinds', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_live","table":"kinds"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int unsigned","unsigned":true,"size":10,"auto_increment":true},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10},{"name":"n","kind":"decimal","base":"decimal","type":"decimal(9,2)","nullable":true,"size":9,"scale":2},{"name":"f","kind":"float","base":"float","type":"float","nullable":true,"size":12,"scale":-1},{"name":"d","kind":"double","base":"double","type":"double","nullable":true,"size":22,"scale":-1},{"name":"b","kind":"bit","base":"bit","type":"bit(9)","nullable":true,"size":9},{"name":"y","kind":"year","base":"year","type":"year","nullable":true},{"name":"day","kind":"date","base":"date","type":"date","nullable":true},{"name":"t","kind":"time","base":"time","type":"time(2)","nullable":true,"scale":2},{"name":"dt","kind":"datetime","base":"datetime","type":"datetime(6)","nullable":true,"scale":6},{"name":"ts","kind":"timestamp","base":"timestamp","type":"timestamp","nullable":true},{"name":"s","kind":"text","base":"varchar","type":"varchar(9)","nullable":true,"charset":"latin1","collation":"latin1_swedish_ci","size":9},{"name":"raw","kind":"bytes","base":"varbinary","type":"varbinary(9)","nullable":true,"size":9},{"name":"e","kind":"enum","base":"enum","type":"enum(''a'',''b'')","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":2},{"name":"tags","kind":"set","base":"set","type":"set(''x'',''y'')","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":2},{"name":"j","kind":"json","base":"json","type":"json","nullable":true},{"name":"g","kind":"geometry","base":"point","type":"point","nullable":true},{"name":"twice","kind":"integer","base":"int","type":"int","nullable":true,"size":10,"generation":"virtual","expression":"(`v` * 2)"},{"name":"thrice","kind":"integer","base":"int","type":"int","nullable":true,"size":10,"generation":"stored","expression":"(`v` * 3)"}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},{"name":"s","type":"BTREE","parts":[{"column":11,"prefix":3},{"column":1,"descending":true}]},{"name":"functional_index","type":"BTREE","parts":[{"column":-1}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `kinds` (\\n  `id` int unsigned NOT NULL AUTO_INCREMENT,\\n  `v` int DEFAULT NULL,\\n  `n` decimal(9,2) DEFAULT NULL,\\n  `f` float DEFAULT NULL,\\n  `d` double DEFAULT NULL,\\n  `b` bit(9) DEFAULT NULL,\\n  `y` year DEFAULT NULL,\\n  `day` date DEFAULT NULL,\\n  `t` time(2) DEFAULT NULL,\\n  `dt` datetime(6) DEFAULT NULL,\\n  `ts` timestamp NULL DEFAULT NULL,\\n  `s` varchar(9) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT NULL,\\n  `raw` varbinary(9) DEFAULT NULL,\\n  `e` enum(''a'',''b'') COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `tags` set(''x'',''y'') COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `j` json DEFAULT NULL,\\n  `g` point DEFAULT NULL,\\n  `twice` int GENERATED ALWAYS AS ((`v` * 2)) VIRTUAL,\\n  `thrice` int GENERATED ALWAYS AS ((`v` * 3)) STORED,\\n  PRIMARY KEY (`id`),\\n  KEY `s` (`s`(3),`v` DESC),\\n  KEY `functional_index` (((`v` + 1)))\\n) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'ledger', 'story_live', 'ledger', '1', 'live', '', '1', '1', '{"owned":true,"loaded":1,"estimate":1}', '{"name":{"database":"story_live","table":"ledger"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `ledger` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'ledger_history', 'story_live', 'ledger', '1', 'live', '', '1', '1', '{"viewpoint":{"mode":"cdc_append","branch":true},"owned":true,"unbroken":true,"loaded":1,"estimate":1}', '{"name":{"database":"story_live","table":"ledger"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `ledger` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'moods', 'story_live', 'moods', '1', 'live', '', '0', '1', '{"owned":true}', '{"name":{"database":"story_live","table":"moods"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"mood","kind":"enum","base":"enum","type":"enum(''plain'',''?'')","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":2,"unsure":[2]}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `moods` (\\n  `id` int NOT NULL,\\n  `mood` enum(''plain'',''?'') COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'parent', 'story_live', 'parent', '1', 'live', '', '3', '1', '{"owned":true,"loaded":3,"estimate":3,"repairs":{"count":1,"rows":1}}', '{"name":{"database":"story_live","table":"parent"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `parent` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'people_too', 'story_live', 'people', '1', 'live', '', '2', '1', '{"viewpoint":{"exclude_columns":["secret"],"branch":true,"aliases":{"hidden":"secret"}},"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_live","table":"people"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"name","kind":"text","base":"varchar","type":"varchar(9)","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":36},{"name":"hidden","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `people` (\\n  `id` int NOT NULL,\\n  `name` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `hidden` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', x'7368617264730030353933616637366239356136353337', 'story_live', 'shard_1', NULL, 'live', '', '2', '1', '{"viewpoint":{"merge":true,"branch":true},"owned":true,"loaded":2,"origin":"89e35174-0691-11f2-a13f-02fc00000001","estimate":2}', '{"name":{"database":"story_live","table":"shard_1"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `shard_1` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', x'7368617264730036386433313332653562313365336634', 'story_live', 'shard_2', NULL, 'live', '', '2', '1', '{"viewpoint":{"merge":true,"branch":true},"owned":true,"loaded":2,"origin":"89e35174-0691-11f2-a13f-02fc00000001","estimate":2}', '{"name":{"database":"story_live","table":"shard_2"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `shard_2` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'slimmed', 'story_live', 'slimmed', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2,"inactive":["gone"]}', '{"name":{"database":"story_live","table":"slimmed"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `slimmed` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'staff', 'story_live', 'people', '1', 'live', '', '2', '1', '{"viewpoint":{"columns":["id","name"],"rename":{"name":"full_name"},"metadata":true,"inherited":{"columns":["hidden","secret"]},"aliases":{"hidden":"secret"}},"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_live","table":"people"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"name","kind":"text","base":"varchar","type":"varchar(9)","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":36},{"name":"hidden","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `people` (\\n  `id` int NOT NULL,\\n  `name` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `hidden` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'tailored', 'story_live', 'tailored', '1', 'live', '', '2', '1', '{"owned":true,"tailored":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_live","table":"tailored"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `tailored` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_live', 'story_live', 'visits', 'story_live', 'visits', '1', 'live', '', '2', '1', '{"viewpoint":{"key":["id"]},"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_live","table":"visits"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `visits` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

CREATE TABLE `replicatord_verifications` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `pipeline` varbinary(255) NOT NULL,
  `whole` tinyint(1) NOT NULL,
  `asker` varchar(64) COLLATE utf8mb4_bin DEFAULT NULL,
  `request` longtext COLLATE utf8mb4_bin NOT NULL,
  `tally` longtext COLLATE utf8mb4_bin,
  `results` longtext COLLATE utf8mb4_bin,
  `finished_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_verifications` (`id`, `pipeline`, `whole`, `asker`, `request`, `tally`, `results`, `finished_at`) VALUES
('1', 'story_live', '1', 'replicatord 772RYKINMOQAFDUWWHIDP6TTIF', '{"repair":true,"mirrors":true}', '{"rows":26,"rows_estimated":26,"differences":1,"repaired":1,"uncompared":0}', '[{"source":"story_live.child","target":"story_live.child","rows":3,"differences":0,"repaired":0},{"source":"story_live.keyless","target":"story_live.keyless","rows":3,"differences":0,"repaired":0},{"source":"story_live.kinds","target":"story_live.kinds","rows":2,"differences":0,"repaired":0},{"source":"story_live.ledger","target":"story_live.ledger","rows":1,"differences":0,"repaired":0},{"source":"story_live.moods","target":"story_live.moods","rows":0,"differences":0,"repaired":0},{"source":"story_live.parent","target":"story_live.parent","rows":3,"differences":1,"repaired":1,"examples":[{"kind":"changed","where":"`id`=2"}]},{"source":"story_live.people","target":"story_live.staff","rows":2,"differences":0,"repaired":0},{"source":"story_live.people","target":"story_live.people_too","rows":2,"differences":0,"repaired":0},{"source":"story_live.shard_1","target":"story_live.shards","rows":2,"differences":0,"repaired":0},{"source":"story_live.shard_2","target":"story_live.shards","rows":2,"differences":0,"repaired":0},{"source":"story_live.slimmed","target":"story_live.slimmed","rows":2,"differences":0,"repaired":0},{"source":"story_live.tailored","target":"story_live.tailored","rows":2,"differences":0,"repaired":0},{"source":"story_live.visits","target":"story_live.visits","rows":2,"differences":0,"repaired":0}]', '2027-01-02 09:47:41.147439');
