-- The source had executed 0-8-36
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_cutover` /*!40100 DEFAULT CHARACTER SET latin1 COLLATE latin1_swedish_ci */;
USE `story_cutover`;

CREATE TABLE `writes` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `serial` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `writes` (`id`, `serial`) VALUES
('1', '1');

CREATE DATABASE `story_cutover_state` /*!40100 DEFAULT CHARACTER SET latin1 COLLATE latin1_swedish_ci */;
USE `story_cutover_state`;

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
('story_cutover', 'VWZIAADSH7ZMVFIE2N2X3URCIP', 'vm:4806', NULL, '2588');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text NOT NULL,
  `conduct` longtext DEFAULT NULL,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_cutover', 'P7NJX67EXGIEF6UWTCDUW3EB7P', '0', 'vm:4806', '{"create_tables":"true","databases":"","delay":"0s","exclude":"","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_cutover.*"}');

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
('story_cutover', '10', '{"mode":"mariadb_gtid","gtids":"0-7-24","file":"binlog.000001","offset":13944,"server":"server_id 7","fingerprint":{"created":1798883524,"start":13913,"sum":2817718586},"provenance":{"known":true,"copied":"0-7-12","read":"0-7-24","instance":"server_id 7 zh2GfaA0JEwJ4iZgMl0/GLD631M= vm 30914"}}', '1798883525000000', '0.519247', '2027-01-02 09:52:05.520320', NULL, NULL, '{"":"{\\"selection\\":\\"b3777198ac3a52d95f4d7d5ed30205da\\",\\"complete\\":true}","story_cutover":"latin1_swedish_ci"}', '12', '0');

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
('story_cutover', '', 'cutover', '', '', NULL, 'detached', NULL, '3', '0', '{"pending":{"id":"AZ3OWITH7O6NRH76BQSANNX5PG","number":1,"direction":"reverse","fence":"read_only","way_back":true,"old":{"address":"{source}","identity":"server_id 7"},"new":{"address":"{target}","identity":"server_id 8","was_read_only":true},"plan":{"timeout":10000000000,"position":{"mode":"mariadb_gtid","gtids":"0-7-12","file":"binlog.000001","offset":2588,"server":"server_id 7","fingerprint":{"created":1798883524},"provenance":{"known":true,"copied":"0-7-12","read":"0-7-12","instance":"server_id 7 zh2GfaA0JEwJ4iZgMl0/GLD631M= vm 30914"}},"tables":"4a3a0d73e9be95ccbf7f024660baca60","commands":"dd69d67be3025ea8","collations":{"story_cutover":"latin1_swedish_ci"}},"drained":{"mode":"mariadb_gtid","gtids":"0-7-24","file":"binlog.000001","offset":13944,"server":"server_id 7","fingerprint":{"created":1798883524,"start":13913,"sum":2817718586},"provenance":{"known":true,"copied":"0-7-12","read":"0-7-24","instance":"server_id 7 zh2GfaA0JEwJ4iZgMl0/GLD631M= vm 30914"}},"start":{"mode":"mariadb_gtid","gtids":"0-8-36","file":"binlog.000001","offset":42576,"server":"server_id 8"},"events_stopped_at":"2027-01-02T09:52:05.519383195Z","fenced_at":"2027-01-02T09:52:05.519383793Z"},"phase":"committed"}', NULL),
('story_cutover', 'story_cutover', 'writes', 'story_cutover', 'writes', '1', 'live', '', '1', '1', '{"owned":true,"loaded":1,"estimate":1}', '{"name":{"database":"story_cutover","table":"writes"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int(11)","size":10,"auto_increment":true},{"name":"serial","kind":"integer","base":"int","type":"int(11)","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"latin1_swedish_ci","create":"CREATE TABLE `writes` (\\n  `id` int(11) NOT NULL AUTO_INCREMENT,\\n  `serial` int(11) DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci"}');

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
SET GLOBAL read_only=1;
