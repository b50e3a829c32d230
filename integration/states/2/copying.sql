-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-6
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_copying` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_copying`;

CREATE TABLE `a` (
  `tag` varbinary(4) NOT NULL,
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`tag`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `a` (`tag`, `id`, `v`) VALUES
(x'ff00', '1', '0'),
(x'ff00', '2', '0'),
(x'ff00', '3', '0'),
(x'ff00', '4', '0'),
(x'ff00', '5', '0'),
(x'ff00', '6', '0'),
(x'ff00', '7', '0'),
(x'ff00', '8', '0'),
(x'ff00', '9', '0');

CREATE TABLE `b` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

CREATE TABLE `keyless` (
  `v` int DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

CREATE DATABASE `story_copying_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_copying_state`;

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
('story_copying', 'ZENFHIVTZ4DRMTQASL5JEVHJGB', 'vm:32113', NULL, '158');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_copying', 'KXXKE3OS7ZHYI2H34QON4EGWWL', '0', 'vm:32113', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_copying.*"}');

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
('story_copying', '4', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-6","file":"binlog.000001","offset":2467,"server":"{source}","fingerprint":{"created":1798883259},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:6","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883259459883', '0', '2027-01-02 09:47:39.524986', NULL, NULL, '{"":"{\\"selection\\":\\"796b4afa0657f428b6923da222e5bcf8\\",\\"complete\\":true}","story_copying":"utf8mb4_general_ci"}', '0', '0');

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
('story_copying', 'story_copying', 'a', 'story_copying', 'a', '1', 'copying', x'02ff000139', '9', '0', '{"owned":true,"disposable":true,"first":true,"unbuilt":[{"name":"v","sql":"KEY `v` (`v`)"}],"estimate":60,"stale_since":"2027-01-02T09:47:39.500227Z"}', '{"name":{"database":"story_copying","table":"a"},"columns":[{"name":"tag","kind":"bytes","base":"varbinary","type":"varbinary(4)","size":4},{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0},{"column":1}]},{"name":"v","type":"BTREE","parts":[{"column":2}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0},{"column":1}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `a` (\\n  `tag` varbinary(4) NOT NULL,\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`tag`,`id`),\\n  KEY `v` (`v`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_copying', 'story_copying', 'b', 'story_copying', 'b', '1', 'pending', '', '0', '0', '{"owned":true,"disposable":true,"first":true,"estimate":1,"stale_since":"2027-01-02T09:47:39.500227Z"}', '{"name":{"database":"story_copying","table":"b"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `b` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_copying', 'story_copying', 'keyless', 'story_copying', 'keyless', '1', 'pending', '', '0', '0', '{"view":true,"owned":true,"disposable":true,"first":true,"estimate":2,"stale_since":"2027-01-02T09:47:39.500227Z"}', '{"name":{"database":"story_copying","table":"keyless"},"columns":[{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `keyless` (\\n  `v` int DEFAULT NULL\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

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
