-- The demo's shop, and the traffic that runs against it until `open` is emptied.
CREATE DATABASE shop CHARACTER SET utf8mb4;
CREATE DATABASE demo;
USE shop;

CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, city VARCHAR(40));
CREATE TABLE orders (
  id INT AUTO_INCREMENT PRIMARY KEY,
  customer INT NOT NULL,
  status ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new',
  total DECIMAL(8, 2) NOT NULL
);

CREATE TABLE demo.open (yes INT);
INSERT INTO demo.open VALUES (1);
CREATE TABLE demo.numbers (n INT PRIMARY KEY);
INSERT INTO demo.numbers
  WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 500) SELECT n FROM up;

INSERT INTO customers
  SELECT n, CONCAT('Customer ', n), ELT(1 + n % 4, 'São Paulo', 'Zürich', '東京', NULL)
  FROM demo.numbers;
INSERT INTO orders (customer, total)
  SELECT a.n, (a.n * b.n * 37 % 20000) / 100 FROM demo.numbers a, demo.numbers b WHERE b.n <= 200;

DELIMITER //
CREATE PROCEDURE traffic() BEGIN
  DECLARE pick INT;
  WHILE EXISTS (SELECT * FROM demo.open) DO
    SET pick = 1 + FLOOR(RAND() * 100000);
    INSERT INTO orders (customer, total) VALUES (1 + pick % 500, pick / 400);
    UPDATE orders SET status = IF(status = 'new', 'paid', 'shipped') WHERE id = pick;
    DELETE FROM orders WHERE id = 100001 - pick;
    DO SLEEP(0.01);
  END WHILE;
END//
