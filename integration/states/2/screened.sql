-- The source had executed 89e35174-0691-11f2-a13f-02fc00000001:1-12
SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';

CREATE DATABASE `story_screened` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_screened`;

CREATE TABLE `orders` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  `_archive_id` bigint unsigned NOT NULL DEFAULT '0' /*!80023 INVISIBLE */,
  `_deleted_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`id`,`_archive_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `orders` (`id`, `v`, `_archive_id`, `_deleted_at`) VALUES
('1', '0', '1798883275363694', '2027-01-02 09:47:55.313575'),
('2', '0', '0', NULL);

CREATE TABLE `users` (
  `id` int NOT NULL,
  `tenant` int DEFAULT NULL,
  `email` varchar(80) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `name` varchar(80) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `card` varchar(19) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT NULL,
  `notes` text CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `users` (`id`, `tenant`, `email`, `name`, `card`, `notes`) VALUES
('1', '7', 'ebd14027ab0a1c6287622b836726a041@example.invalid', 'dde00b23e7c5e75e155d6bb63430804b', '************1111', 'REDACTED');

CREATE TABLE `visits` (
  `id` int NOT NULL,
  `v` int DEFAULT NULL,
  `_archive_id` bigint unsigned NOT NULL DEFAULT '0' /*!80023 INVISIBLE */,
  PRIMARY KEY (`id`,`_archive_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `visits` (`id`, `v`, `_archive_id`) VALUES
('1', '0', '1798883275366428'),
('2', '0', '0');

CREATE DATABASE `story_screened_state` /*!40100 DEFAULT CHARACTER SET utf8mb3 */ /*!80016 DEFAULT ENCRYPTION='N' */;
USE `story_screened_state`;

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
('story_screened', 'RZH7L27NCPY5D3X22Z7IZU7CE5', 'vm:32577', '{"code":"table_held_back","message":"story_screened.moved is held back: it has the data of an excluded table","remedy":"add story_screened.moved to exclude, and reload; or, if it may be copied as it is, run `replicatord disclose story_screened.moved`"}', '2457');

CREATE TABLE `replicatord_leases` (
  `pipeline` varbinary(255) NOT NULL,
  `token` varbinary(64) NOT NULL,
  `paused` tinyint(1) NOT NULL,
  `holder` text COLLATE utf8mb4_bin NOT NULL,
  `conduct` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_leases` (`pipeline`, `token`, `paused`, `holder`, `conduct`) VALUES
('story_screened', 'JK22MKN3PI5CVMSYRFP25CRUBD', '0', 'vm:32577', '{"create_tables":"true","databases":"","delay":"0s","exclude":"story_screened.vault","mode":"","recopy":"auto","schema_changes":"follow","tables":"story_screened.*,story_screened.users  (settings a795d6b5),story_screened.orders  (settings dd5b4d2c),story_screened.visits  (settings b56ddd58)"}');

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
('story_screened', '16', '{"mode":"gtid","gtids":"89e35174-0691-11f2-a13f-02fc00000001:1-12","file":"binlog.000001","offset":3811,"server":"{source}","fingerprint":{"created":1798883275,"start":3771,"sum":1043921630},"provenance":{"known":true,"copied":"89e35174-0691-11f2-a13f-02fc00000001:12","applied":"89e35174-0691-11f2-a13f-02fc00000001:12","instance":"89e35174-0691-11f2-a13f-02fc00000001  vm 28498"}}', '1798883275320809', '0.04815', '2027-01-02 09:47:55.395076', '{"code":"table_held_back","message":"story_screened.moved is held back: it has the data of an excluded table","remedy":"add story_screened.moved to exclude, and reload; or, if it may be copied as it is, run `replicatord disclose story_screened.moved`"}', NULL, '{"":"{\\"selection\\":\\"f1444247624cd5e27f3ba8ca9ae07d24\\",\\"complete\\":true}","story_screened":"utf8mb4_general_ci"}', '4', '2');

CREATE TABLE `replicatord_prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `part` int NOT NULL,
  `piece` int NOT NULL,
  `data` mediumblob NOT NULL,
  PRIMARY KEY (`pipeline`,`xid`,`part`,`piece`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `replicatord_prepared` (`pipeline`, `xid`, `part`, `piece`, `data`) VALUES
('story_screened', 'x6b657074,x,1', '0', '0', x'01660e73746f72795f73637265656e65642f7573657273006073746f72795f73637265656e6564602e607573657273600065326563393930333838636234353535fb7001330137306562643134303237616230613163363238373632326238333637323661303431406578616d706c652e696e76616c6964206464653030623233653763356537356531353564366262363334333038303462102a2a2a2a2a2a2a2a2a2a2a2a33333333085245444143544544f6f28da8');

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
('story_screened', '', '', '', '', NULL, 'detached', NULL, '0', '0', '{"rules":[{"pattern":"story_screened.vault","example":{"database":"story_screened","table":"vault"},"literal":true,"withheld":{"table":true}},{"pattern":"story_screened.users","example":{"database":"story_screened","table":"users"},"literal":true,"withheld":{"rows":true,"columns":["card","email","name","notes"],"masks":{"card":"keep_last: 4","email":"email","name":"hash","notes":"redact"}},"filter":{"entry":"story_screened.users\\n\\n","where":"tenant = 7"}}],"matched":["story_screened.users\\n","story_screened.users\\ncard","story_screened.users\\nemail","story_screened.users\\nname","story_screened.users\\nnotes","story_screened.vault\\n"],"tables":{"`story_screened`.`moved`":{"name":{"database":"story_screened","table":"moved"},"withheld":{"table":true},"columns":["code","id"]},"`story_screened`.`users`":{"name":{"database":"story_screened","table":"users"},"withheld":{"rows":true,"columns":["card","email","name","notes"],"masks":{"card":"keep_last: 4","email":"email","name":"hash","notes":"redact"}},"columns":["card","email","id","name","notes","tenant"]},"`story_screened`.`vault`":{"name":{"database":"story_screened","table":"vault"},"withheld":{"table":true},"columns":["code","id"]}},"outlines":[{"name":{"database":"story_screened","table":"users"},"columns":["card","email","id","name","notes","tenant"],"withheld":["card","email","name","notes"]}],"filtered":[{"name":{"database":"story_screened","table":"users"},"columns":["card","email","id","name","notes","tenant"]}],"key_check":"096780c508fce239","common":["id"]}', NULL),
('story_screened', 'story_screened', 'moved', 'story_screened', 'moved', '1', 'awaiting_refresh', '', '0', '0', '{"redefined":true,"stale_since":"2027-01-02T09:47:55.315478728Z","quarantine":{"code":"table_held_back","message":"story_screened.moved is held back: it has the data of an excluded table","remedy":"add story_screened.moved to exclude, and reload; or, if it may be copied as it is, run `replicatord disclose story_screened.moved`","table":"story_screened.moved"}}', NULL),
('story_screened', 'story_screened', 'orders', 'story_screened', 'orders', '1', 'live', '', '2', '1', '{"viewpoint":{"deletes":"mark","branch":true},"owned":true,"unbroken":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_screened","table":"orders"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `orders` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_screened', 'story_screened', 'users', 'story_screened', 'users', '1', 'live', '', '1', '1', '{"viewpoint":{"where":"tenant = 7","masks":{"card":"keep_last: 4","email":"email","name":"hash","notes":"redact"}},"owned":true,"loaded":1,"estimate":2}', '{"name":{"database":"story_screened","table":"users"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"tenant","kind":"integer","base":"int","type":"int","nullable":true,"size":10},{"name":"email","kind":"text","base":"varchar","type":"varchar(80)","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":320},{"name":"name","kind":"text","base":"varchar","type":"varchar(80)","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":320},{"name":"card","kind":"text","base":"varchar","type":"varchar(19)","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":76},{"name":"notes","kind":"text","base":"text","type":"text","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci","size":65535}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `users` (\\n  `id` int NOT NULL,\\n  `tenant` int DEFAULT NULL,\\n  `email` varchar(80) COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `name` varchar(80) COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `card` varchar(19) COLLATE utf8mb4_general_ci DEFAULT NULL,\\n  `notes` text COLLATE utf8mb4_general_ci,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}'),
('story_screened', 'story_screened', 'visits', 'story_screened', 'visits', '1', 'live', '', '2', '1', '{"viewpoint":{"deletes":"ignore","branch":true},"owned":true,"unbroken":true,"loaded":2,"estimate":2}', '{"name":{"database":"story_screened","table":"visits"},"columns":[{"name":"id","kind":"integer","base":"int","type":"int","size":10},{"name":"v","kind":"integer","base":"int","type":"int","nullable":true,"size":10}],"indexes":[{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]}],"key":{"name":"PRIMARY","unique":true,"type":"BTREE","parts":[{"column":0}]},"engine":"InnoDB","collation":"utf8mb4_general_ci","create":"CREATE TABLE `visits` (\\n  `id` int NOT NULL,\\n  `v` int DEFAULT NULL,\\n  PRIMARY KEY (`id`)\\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci"}');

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
