-- A column that is dropped, and later added again, has none of its old values.
CREATE TABLE coupon (id INT PRIMARY KEY, worth INT);
INSERT INTO coupon VALUES (1,5),(2,7);
-- tail
ALTER TABLE coupon DROP worth;
-- tail
ALTER TABLE coupon ADD worth INT;
