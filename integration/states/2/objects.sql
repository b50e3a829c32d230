-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-5
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_objects` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_objects`;

CREATE TABLE `t` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `t` (`id`, `v`) VALUES
('1', '0');

CREATE DATABASE `story_objects_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_objects_state`;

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
('story_objects', 'Z4Y5MACMUNPAAJNR255XTVWDOQ', 'vm:32422', NULL, '158');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_objects', 'TPVUG27FJ7KEPPSO7EB5ZDJ4JC', '0', 'vm:32422', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","exclude_accounts":"","mode":"","objects":"views,routines,triggers","recopy":"auto","schema_changes":"follow","tables":"story_objects.*"}');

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
('story_objects', '10', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-5","file":"binlog.000001","offset":1581,"server":"{source}","fingerprint":{"created":1798883273},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:5","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883273370239', '0', '2027-01-02 09:47:53.532962', NULL, NULL, '{"":"{\\"selection\\":\\"c9c80e3b0e2d73dadd811cad0f4e2b37\\",\\"complete\\":true}","story_objects":"utf8mb4_general_ci"}', '0', '0');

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
('story_objects', '', 'objects', '', '', NULL, 'detached', NULL, '0', '0', '{"selection":"8a24b96a174948c02ba8fc87","entries":[{"id":{"type":"function","database":"story_objects","name":"one"},"target":{"type":"function","database":"story_objects","name":"one"},"state":"in_step","ours":true,"pair":{"source":"529176057650c7d38b0bdb6e","target":"529176057650c7d38b0bdb6e"}},{"id":{"type":"view","database":"story_objects","name":"doubled"},"target":{"type":"view","database":"story_objects","name":"doubled"},"state":"in_step","ours":true,"pair":{"source":"45ab00fe233c1e89c9bd1739","target":"45ab00fe233c1e89c9bd1739"}},{"id":{"type":"trigger","database":"story_objects","name":"raise"},"target":{"type":"trigger","database":"story_objects","name":"raise"},"state":"ready","pair":{"source":"71822b17dc8903ca74f86937","target":"c6e13583d084d7444b02b7b5"}}]}', NULL),
('story_objects', 'story_objects', 't', 'story_objects', 't', '1', 'live', '', '1', '1', '{"owned":true,"loaded":1}', '{"name":{"database":"story_objects","table":"t"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `t` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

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
