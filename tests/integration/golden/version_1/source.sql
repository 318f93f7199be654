CREATE TABLE item (id INTEGER PRIMARY KEY, name varchar(40) NOT NULL, price decimal(8,2), weight real, seen datetime, photo blob);
CREATE INDEX item_name ON item (name);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12)
INSERT INTO item SELECT i, 'é' || printf('%.*c', i * 3, 'x'), i + 0.25, nullif(i, 3) / 8.0, '2024-01-01 00:00:' || (10 + i), zeroblob(i) FROM n;
