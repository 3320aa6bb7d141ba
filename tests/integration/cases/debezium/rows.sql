-- Run once before the snapshot and once after it, with another @n.
INSERT INTO numbers VALUES
  (@n + 1, -128, 255, 1, -32768, 65535, -8388608, 16777215, -2147483648, 4294967295, -9223372036854775808,
   18446744073709551615, 42, 1.5, 12345.5, 1e-7, -1234567890.05, 9999999999,
   -99999999999999999999999999999999999.999999999999999999999999999999, 1.5, 1, 257, 0x8000000000000001),
  (@n + 2, 127, 0, 0, 1, 2, 3, 4, 5, 6, 9223372036854775807, 9223372036854775807, 0, 1e10, -0.25, 123456789.125, 1.28, -128,
   0.000000000000000000000000000001, 0, 0, 0, 0),
  (@n + 3, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 100, 0, -129, 0, 0, 0, 1, 1);
INSERT INTO numbers (id) VALUES (@n + 4);
INSERT INTO strings VALUES
  (@n + 1, 'ab ', 'q"\\\n\t\Z😀 é', 'é€', '水', 't1', 't2', 't3', 't4', 0x0001, 0xFBFF00, 'a', 'bb', 'ccc', 0xFFFEFDFC, 'it''s', 'x,z', '{"a": [1, "é"]}'),
  (@n + 2, '', '', '', '', '', '', '', '', '', '', '', '', '', '', 'é', '', '"text"');
INSERT INTO strings (id) VALUES (@n + 3);
INSERT INTO times VALUES
  (@n + 1, 2024, '2024-02-29', '23:59:59', '01:02:03.456', '01:02:03.000007', '2024-02-29 12:00:05', '1969-12-31 23:59:59.999',
   '2024-02-29 12:00:05.1234', '2200-01-01 00:00:00.000001', '2024-02-29 12:00:05', '2038-01-19 03:14:07.25',
   '1970-01-01 00:00:01.000001', '1900-01-01', '2001-01-01', '2001-01-01'),
  (@n + 2, 1901, '0000-00-00', '00:00:00', '12:00:00.5', '12:00:00', '0000-00-00', '2024-00-00', '0000-00-00', '0000-00-00', '0000-00-00',
   NULL, NULL, '0000-00-00', '0000-00-00', '0000-00-00'),
  (@n + 3, NULL, '0012-03-04', NULL, NULL, NULL, '0088-01-02 03:04:05', NULL, NULL, NULL, NULL, NULL, NULL, '9999-12-31', '2001-01-01', '2001-01-01');
INSERT INTO shapes VALUES
  (@n + 1, POINT(1.5, -2), ST_GeomFromText('POINT(1 2)', 3857), ST_GeomFromText('LINESTRING(0 0, 1 1)'),
   ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))'), ST_GeomFromText('MULTIPOINT(1 1, 2 2)'), ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')),
  (@n + 2, ST_GeomFromText('POINT(10 20)', 4326), NULL, NULL, NULL, NULL, NULL);
INSERT INTO defaults (id, made, maybe_made, touched) VALUES (@n + 1, '2001-01-01', '2001-01-01', '2001-01-01 00:00:00.125');
INSERT INTO defaults VALUES (@n + 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'x', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  '0000-00-00', NULL, '2001-01-01', NULL, NULL, NULL, DEFAULT);
INSERT INTO mixed_key VALUES ('plain', '2020-01-01', 1.5, 100, 'a', @n), ('q"\\\n\Z😀é/', '2020-01-01', -1, 1e21, 0xFF, @n), ('x', '2020-01-02', 0, 0.0001, '', @n);
UPDATE mixed_key SET d = d + INTERVAL 9 DAY WHERE @n = 0;
INSERT INTO unique_key VALUES (1, @n + 1), (NULL, @n + 2);
INSERT INTO keyless VALUES (@n + 1, 'a'), (@n + 2, NULL);
INSERT INTO `odd näme-1` VALUES (@n + 1, 1), (@n + 2, 2);
INSERT INTO people VALUES (@n + 1, 'a@example.com', '0123456789', 'a long note', 'hidden', @n + 1), (@n + 2, NULL, NULL, NULL, NULL, @n + 2);
