-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-11
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_xa` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_xa`;

CREATE TABLE `child` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`),
  CONSTRAINT `child_ibfk_1` FOREIGN KEY (`id`) REFERENCES `parent` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `child` (`id`) VALUES
('1'),
('2');

CREATE TABLE `history` (
  `id` int DEFAULT NULL,
  `v` int DEFAULT NULL,
  `raw` varbinary(9) DEFAULT NULL,
  `j` json DEFAULT NULL,
  `_old_id` int DEFAULT NULL,
  `_op` varchar(8) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_source_time` datetime(6) NOT NULL,
  `_source_position` varchar(600) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `_seq` bigint unsigned NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (`_seq`),
  KEY `_key` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=4 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `history` (`id`, `v`, `raw`, `j`, `_old_id`, `_op`, `_source_time`, `_source_position`, `_seq`) VALUES
('1', '0', NULL, NULL, NULL, 'copy', '2027-01-02 09:47:56.185093', 'binlog.000001:2480', '1'),
('2', '0', NULL, NULL, NULL, 'copy', '2027-01-02 09:47:56.185093', 'binlog.000001:2480', '2'),
('3', '0', NULL, NULL, NULL, 'copy', '2027-01-02 09:47:56.185093', 'binlog.000001:2480', '3');

CREATE TABLE `keyless` (
  `v` int DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `keyless` (`v`) VALUES
('1'),
('1');

CREATE TABLE `late` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

CREATE TABLE `parent` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `parent` (`id`) VALUES
('1'),
('2');

CREATE TABLE `t` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  `raw` varbinary(9) DEFAULT NULL,
  `j` json DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `t` (`id`, `v`, `raw`, `j`) VALUES
('1', '0', NULL, NULL),
('2', '0', NULL, NULL),
('3', '0', NULL, NULL);

CREATE DATABASE `story_xa_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_xa_state`;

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
('story_xa', '2MZQ2VJHCE3ST3MOFDWPDN5HNN', 'vm:32679', NULL, '3930');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_xa', 'PMYJGBX6C26KARQJOD5ZB4PK6I', '0', 'vm:32679', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_xa.*,story_xa.t  (settings 0c6873e1)"}');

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
('story_xa', '24', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-11","file":"binlog.000001","offset":3930,"server":"{source}","fingerprint":{"created":1798883276},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:11","applied":"89e35174-0691-11f2-a13f-02fc00000001:11","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883276262651', '0', '2027-01-02 09:47:58.456585', NULL, NULL, '{"":"{\\"selection\\":\\"fe39b5074c98584de66cf1fae92e073d\\",\\"complete\\":true}","story_xa":"utf8mb4_general_ci"}', '2', '0');

CREATE TABLE `replicatord_prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `part` int NOT NULL,
  `piece` int NOT NULL,
  `data` mediumblob NOT NULL,
  PRIMARY KEY (`pipeline`,`xid`,`part`,`piece`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_prepared` (`pipeline`, `xid`, `part`, `piece`, `data`) VALUES
('story_xa', 'x6b657074,x,1', '0', '0', x'01660873746f72795f78610174fb9f0134fb03ff00fb975b0164312e3530022c200165302e3330303030303030303030303030303034022c20017531022c20016935303030303030303030022c20014422323030312d30322d303322022c2001542230343a30353a30362e30303030303022022c20015322323030312d30322d30332030343a30353a30362e30303030303022022c20016f226261736536343a7479706531353a2f773d3d22025d01660873746f72795f786101740601320130fbfb060132013200fb01660873746f72795f786101740601330130fbfbfb01660873746f72795f7861076b65796c657373020131fb01660873746f72795f786106706172656e74020132fb523c4ec3'),
('story_xa', 'x756e646f6e65,x,1', '0', '0', x'01660873746f72795f78610174fb06023630fbfbfb6358ccfc');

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
('story_xa', '', '', '', '', NULL, 'detached', NULL, '0', '0', '{"tables":{"`story_xa`.`late`":{"name":{"database":"story_xa","table":"late"},"copied":["id"]}},"common":["id"]}', NULL),
('story_xa', 'story_xa', 'child', 'story_xa', 'child', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_xa","table":"child"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"foreign_keys":[{"name":"child_ibfk_1","columns":["id"],"parent":{"database":"story_xa","table":"parent"},"parent_columns":["id"],"on_delete":"CASCADE"}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `child` (\\n  `id` int NOT NULL,\\n  PRIMARY KEY (`id`),\\n  CONSTRAINT `child_ibfk_1` FOREIGN KEY (`id`) REFERENCES `parent` (`id`) ON DELETE CASCADE\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_xa', 'story_xa', 'history', 'story_xa', 't', '1', 'live', '', '3', '1', '{"viewpoint":{"mode":"cdc_append","branch":true},"owned":true,"unbroken":true,"loaded":3,"estimate":3}', '{"name":{"database":"story_xa","table":"t"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10},{"name":"raw","kind":"bytes","base":"varbinary","type":"varbinary(9)","nullable":true,"size":9},{"name":"j","kind":"json","base":"json","type":"json","nullable":true}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `t` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  `raw` varbinary(9) DEFAULT NULL,\\n  `j` json DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_xa', 'story_xa', 'keyless', 'story_xa', 'keyless', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_xa","table":"keyless"},"columns":[{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `keyless` (\\n  `v` int DEFAULT NULL\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_xa', 'story_xa', 'late', 'story_xa', 'late', '1', 'live', '', '0', '1', '{"owned":true,"estimate":1,"missed":["x6b657074,x,1","x756e646f6e65,x,1"]}', '{"name":{"database":"story_xa","table":"late"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `late` (\\n  `id` int NOT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_xa', 'story_xa', 'parent', 'story_xa', 'parent', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_xa","table":"parent"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `parent` (\\n  `id` int NOT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_xa', 'story_xa', 't', 'story_xa', 't', '1', 'live', '', '3', '1', '{"owned":true,"loaded":3,"estimate":3}', '{"name":{"database":"story_xa","table":"t"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10},{"name":"raw","kind":"bytes","base":"varbinary","type":"varbinary(9)","nullable":true,"size":9},{"name":"j","kind":"json","base":"json","type":"json","nullable":true}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `t` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  `raw` varbinary(9) DEFAULT NULL,\\n  `j` json DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
