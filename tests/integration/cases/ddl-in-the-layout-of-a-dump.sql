-- It looks like the server's own wording, and has to be read as the user's.
CREATE TABLE anchor (id INT PRIMARY KEY);
-- tail
SET sql_mode = 'NO_BACKSLASH_ESCAPES';
CREATE TABLE `dumped` (
  `id` int NOT NULL COMMENT 'C:\',
  `e` enum('why?','a\b','c ') DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO dumped VALUES (1, 1), (2, 2), (3, 3);
ALTER TABLE dumped ADD KEY (e);
SET NAMES latin1;
CREATE TABLE `doubled` (
  `größe` enum('é') DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO doubled VALUES (1);
