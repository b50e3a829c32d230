-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-5
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_swap_done` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_swap_done`;

CREATE TABLE `a` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `a` (`id`, `v`) VALUES
('1', '0'),
('2', '2');

CREATE TABLE `b` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `b` (`id`, `v`) VALUES
('1', '0'),
('2', '1');

CREATE DATABASE `story_swap_done_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_swap_done_state`;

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
('story_swap_done', 'T33LVACITDX7K4A2NNTT2ELF7Q', 'vm:32614', NULL, '1193');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_swap_done', 'N3ZU2WNPSBNOM3OSFUXUO5EURM', '0', 'vm:32614', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_swap_done.*"}');

CREATE TABLE `replicatord_marker_940067a98fe2a4a9` (
  `id` int NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;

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
('story_swap_done', '8', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-4","file":"binlog.000001","offset":1193,"server":"{source}","fingerprint":{"created":1798883275},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:4","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883275621249', '0', '2027-01-02 09:47:55.693844', NULL, '{"steps":[{"sql":"DROP TABLE IF EXISTS `story_swap_done_state`.`replicatord_marker_940067a98fe2a4a9`"},{"sql":"CREATE TABLE IF NOT EXISTS `story_swap_done_state`.`replicatord_marker_5a38802c902677a2` (id INT PRIMARY KEY) ENGINE=InnoDB"},{"sql":"RENAME TABLE `story_swap_done`.`a` TO `story_swap_done`.`replicatord_moving_faf55196369d0429`, `story_swap_done`.`b` TO `story_swap_done`.`replicatord_moving_55427316690f3e0d`, `story_swap_done`.`replicatord_moving_faf55196369d0429` TO `story_swap_done`.`b`, `story_swap_done`.`replicatord_moving_55427316690f3e0d` TO `story_swap_done`.`a`, `story_swap_done_state`.`replicatord_marker_5a38802c902677a2` TO `story_swap_done_state`.`replicatord_marker_940067a98fe2a4a9`","watch":{"database":"story_swap_done_state","table":"replicatord_marker_940067a98fe2a4a9"}},{"sql":"DROP TABLE IF EXISTS `story_swap_done_state`.`replicatord_marker_940067a98fe2a4a9`"}],"next":2,"before":"absent","done":{"position":{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-5","file":"binlog.000001","offset":1413,"server":"{source}","fingerprint":{"created":1798883275,"start":1270,"sum":717434282},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:4","applied":"89e35174-0691-11f2-a13f-02fc00000001:5","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}},"lag":39166216,"time":"2027-01-02T09:47:55.702973Z","transactions":1,"forget":[{"database":"story_swap_done","table":"a"},{"database":"story_swap_done","table":"b"}],"tables":[{"source":{"database":"story_swap_done","table":"b"},"target":{"database":"story_swap_done","table":"b"},"phase":"live","definition":{"name":{"database":"story_swap_done","table":"b"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `b` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"},"rows":2,"copied":true,"plan":{"owned":true,"loaded":2,"estimate":2,"doubt":{"reason":"schema_change","scope":"definition","why":"the RENAME at binlog.000001:1413 was replayed"}}},{"source":{"database":"story_swap_done","table":"a"},"target":{"database":"story_swap_done","table":"a"},"phase":"live","definition":{"name":{"database":"story_swap_done","table":"a"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `a` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"},"rows":2,"copied":true,"plan":{"owned":true,"loaded":2,"estimate":2,"doubt":{"reason":"schema_change","scope":"definition","why":"the RENAME at binlog.000001:1413 was replayed"}}}],"collations":{"story_swap_done":"utf8mb4_general_ci"},"listing":{"selection":"077af0f6ce1c9fefad29a4624d8e4ede","complete":true}}}', '{"":"{\\"selection\\":\\"077af0f6ce1c9fefad29a4624d8e4ede\\",\\"complete\\":true}","story_swap_done":"utf8mb4_general_ci"}', '0', '0');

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
('story_swap_done', 'story_swap_done', 'a', 'story_swap_done', 'a', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_swap_done","table":"a"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `a` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_swap_done', 'story_swap_done', 'b', 'story_swap_done', 'b', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_swap_done","table":"b"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `b` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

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
