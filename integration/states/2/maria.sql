-- The source had executed 0-7-4
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_maria` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;
USE `story_maria`;

CREATE TABLE `t` (
  `id` int(11) NOT NULL,
  `v` int(11) DEFAULT NULL,
  `u` uuid DEFAULT NULL,
  `ip` inet6 DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `t` (`id`, `v`, `u`, `ip`) VALUES
('1', '0', NULL, NULL);

CREATE TABLE `versioned` (
  `id` int(11) NOT NULL,
  `v` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `versioned` (`id`, `v`) VALUES
('1', '0'),
('2', '0');

CREATE DATABASE `story_maria_state` /*!40100 DEFAULT CHARACTER SET latin1 COLLATE latin1_swedish_ci */;
USE `story_maria_state`;

CREATE TABLE `replicatord_format` (
  `id` tinyint(4) NOT NULL,
  `version` int(11) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_format` (`id`, `version`) VALUES
('1', '2');

CREATE TABLE `replicatord_instances` (
  `pipeline` varbinary(255) NOT NULL,
  `id` varchar(64) NOT NULL,
  `name` text NOT NULL,
  `error` longtext DEFAULT NULL,
  `headroom` bigint(20) unsigned DEFAULT NULL,
  PRIMARY KEY (`pipeline`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_instances` (`pipeline`, `id`, `name`, `error`, `headroom`) VALUES
('story_maria', 'OVKHLPPQDIMRYDA4WNKUDVEU3X', 'vm:32336', NULL, '1221');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text NOT NULL,
  `conduct` longtext DEFAULT NULL,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_maria', 'DWU7KYRBYA2J72AXHCPJIWRINY', '0', 'vm:32336', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_maria.*"}');

CREATE TABLE `replicatord_pipelines` (
  `pipeline` varbinary(255) NOT NULL,
  `serial` bigint(20) NOT NULL,
  `position` longtext NOT NULL,
  `source_micros` bigint(20) NOT NULL,
  `lag_seconds` double NOT NULL,
  `measured_at` datetime(6) NOT NULL,
  `error` longtext DEFAULT NULL,
  `intent` longtext DEFAULT NULL,
  `collations` longtext DEFAULT NULL,
  `transactions` bigint(20) NOT NULL DEFAULT 0,
  `changed_rows` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_pipelines` (`pipeline`, `serial`, `position`, `source_micros`, `lag_seconds`, `measured_at`, `error`, `intent`, `collations`, `transactions`, `changed_rows`) VALUES
('story_maria', '6', '{"mode":"mariadb_gtid","gtids":"0-7-4","file":"binlog.000001","offset":1221,"server":"server_id 7","fingerprint":{"created":1798883263},"provenance":{"known":true,"copied":"0-7-4","read":"0-7-4","instance":"server_id 7 X+bkPSj02jXHCclJM/P7LSBsBkg= vm 24598"}}', '1798883263679355', '0', '2027-01-02 09:47:43.724971', NULL, NULL, '{"":"{\\"selection\\":\\"8f7004a587446542730b870e76200836\\",\\"complete\\":true}","story_maria":"utf8mb4_general_ci"}', '0', '0');

CREATE TABLE `replicatord_prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `part` int(11) NOT NULL,
  `piece` int(11) NOT NULL,
  `data` mediumblob NOT NULL,
  PRIMARY KEY (`pipeline`,`xid`,`part`,`piece`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;

CREATE TABLE `replicatord_requests` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `pipeline` varbinary(255) NOT NULL,
  `request` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;

CREATE TABLE `replicatord_tables` (
  `pipeline` varbinary(255) NOT NULL,
  `target_database` varbinary(256) NOT NULL,
  `target_table` varbinary(256) NOT NULL,
  `source_database` varbinary(256) NOT NULL,
  `source_table` varbinary(256) NOT NULL,
  `claim` tinyint(1) DEFAULT NULL,
  `phase` varchar(32) NOT NULL,
  `copy_cursor` longblob DEFAULT NULL,
  `copied_rows` bigint(20) NOT NULL,
  `copied` tinyint(1) NOT NULL,
  `plan` longtext NOT NULL,
  `definition` longtext DEFAULT NULL,
  PRIMARY KEY (`pipeline`,`target_database`,`target_table`),
  UNIQUE KEY `claimed` (`target_database`,`target_table`,`claim`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_tables` (`pipeline`, `target_database`, `target_table`, `source_database`, `source_table`, `claim`, `phase`, `copy_cursor`, `copied_rows`, `copied`, `plan`, `definition`) VALUES
('story_maria', 'story_maria', 't', 'story_maria', 't', '1', 'live', '', '1', '1', '{"owned":true,"loaded":1,"estimate":1}', '{"name":{"database":"story_maria","table":"t"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int(11)","size":10},{"name":"v","kind":"integer","base":"int","type":"int(11)","nullable":true,"size":10},{"name":"u","kind":"packed","base":"uuid","type":"uuid","nullable":true},{"name":"ip","kind":"packed","base":"inet6","type":"inet6","nullable":true}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `t` (\\n  `id` int(11) NOT NULL,\\n  `v` int(11) DEFAULT NULL,\\n  `u` uuid DEFAULT NULL,\\n  `ip` inet6 DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_maria', 'story_maria', 'versioned', 'story_maria', 'versioned', '1', 'live', '', '2', '1', '{"owned":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_maria","table":"versioned"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int(11)","size":10},{"name":"v","kind":"integer","base":"int","type":"int(11)","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","versioned":true,"create":"CREATE TABLE `versioned` (\\n  `id` int(11) NOT NULL,\\n  `v` int(11) DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci WITH SYSTEM VERSIONING"}');

CREATE TABLE `replicatord_verifications` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `pipeline` varbinary(255) NOT NULL,
  `whole` tinyint(1) NOT NULL,
  `asker` varchar(64) DEFAULT NULL,
  `request` longtext NOT NULL,
  `tally` longtext DEFAULT NULL,
  `results` longtext DEFAULT NULL,
  `finished_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
